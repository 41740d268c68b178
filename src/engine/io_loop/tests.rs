use proptest::prelude::*;

use super::*;
use crate::engine::Buffer;
use crate::engine::fake::{FakeQueue, InjectedFaults, SECTOR};
use crate::model::point::Pages;

const ROUGH: InjectedFaults = InjectedFaults {
    short: 30,
    try_again: 5,
    interrupted_wait: 10,
    failure: None,
    broken_wait: false,
};

#[derive(Clone, Copy, Debug)]
struct Case {
    options: QueueOptions,
    direction: Direction,
    file_offset: u64,
    sectors: usize,
    largest_batch: u32,
    seed: u64,
}

struct Listed {
    ios: std::vec::IntoIter<Io>,
    largest_batch: u32,
}

struct Finished {
    stats: IoStats,
    outcome: Result<(), Fault>,
    queue: FakeQueue,
    buffer: Buffer,
    latencies: [Latencies; 2],
}

impl Source for Listed {
    fn next(&mut self, now_ns: u64) -> Next {
        Source::next(&mut self.ios.next(), now_ns)
    }

    fn largest_batch(&self) -> u32 {
        self.largest_batch
    }
}

impl Case {
    /// Each block of the buffer once, in order.
    fn ios(&self) -> Vec<Io> {
        let (all, block) = ((self.sectors * SECTOR) as u32, self.options.block_size);
        let io = |buffer| Io {
            file: 0,
            offset: self.file_offset + u64::from(buffer * block),
            len: block.min(all - buffer * block),
            direction: self.direction,
            buffer,
            due_ns: None,
        };
        (0..all.div_ceil(block)).map(io).collect()
    }

    fn first_sector(&self) -> usize {
        self.file_offset as usize / SECTOR
    }

    fn run(&self, ios: Vec<Io>, faults: InjectedFaults, stop: bool) -> Finished {
        let Self { options, sectors, largest_batch, seed, .. } = *self;
        let mut queue = FakeQueue::new(self.first_sector() + sectors, options.depth, faults, seed);
        let mut buffer = Buffer::new(sectors * SECTOR, Pages::Normal).unwrap();
        fastrand::Rng::with_seed(!seed).fill(buffer.bytes());
        let (span, mut state) = (buffer.lend_whole(), ThreadState::default());
        let source = &mut Listed { ios: ios.into_iter(), largest_batch };
        let (stats, outcome) = run(&mut queue, span, source, options, &mut state, &stop.into());
        Finished { stats, outcome, queue, buffer, latencies: state.latencies }
    }
}

prop_compose! {
    fn cases()(
        sectors in 1..300usize, skipped in 0..9u64, block in 1..20u32, depth in 1..12u32,
        [write, single, sequential, small_batches]: [bool; 4], seed: u64,
    ) -> Case {
        let options = QueueOptions {
            block_size: block * SECTOR as u32,
            is_mapped: false,
            depth,
            submit: if single { Submit::Single } else { Submit::Block },
            mode: if sequential { Mode::Sequential } else { Mode::Overlap },
            is_timed: true,
        };
        Case {
            options,
            direction: if write { Direction::Write } else { Direction::Read },
            file_offset: skipped * SECTOR as u64,
            sectors,
            largest_batch: if small_batches { 8 } else { u32::MAX },
            seed,
        }
    }
}

proptest! {
    #![proptest_config(crate::model::seeded_cases(300))]

    #[test]
    fn every_byte_arrives_once_despite_reordered_short_and_retried_completions(case in cases()) {
        let Finished { stats, outcome, queue, mut buffer, latencies } =
            case.run(case.ios(), ROUGH, false);
        outcome.unwrap();
        prop_assert_eq!(stats.bytes[case.direction as usize] as usize, case.sectors * SECTOR);
        prop_assert!(buffer.bytes() == &queue.disk[case.file_offset as usize..]);
        let (before, inside) = queue.moves.split_at(case.first_sector());
        prop_assert!(
            before.iter().all(|moves| *moves == 0) && inside.iter().all(|moves| *moves == 1)
        );
        prop_assert_eq!(latencies[case.direction as usize].requests() as usize, case.ios().len());
    }

    /// The fake queue fails the test if two requests in flight share memory.
    #[test]
    fn requests_that_reuse_memory_wait_and_each_direction_is_counted_apart(case in cases()) {
        let (mut random, mut ios) = (fastrand::Rng::with_seed(case.seed), case.ios());
        let whole_blocks = (ios.len() as u32 - 1).clamp(1, 5);
        for io in &mut ios {
            io.direction = Direction::BOTH[random.usize(..2)];
            io.buffer = random.u32(..whole_blocks);
        }
        let finished = case.run(ios.clone(), ROUGH, false);
        finished.outcome.unwrap();
        for way in Direction::BOTH {
            let own = ios.iter().filter(|io| io.direction == way).map(|io| u64::from(io.len));
            let expected = (own.clone().count() as u64, own.sum());
            let IoStats { requests, bytes, .. } = finished.stats;
            prop_assert_eq!((requests[way as usize], bytes[way as usize]), expected);
            prop_assert_eq!(finished.latencies[way as usize].requests(), expected.0);
        }
    }

    #[test]
    fn the_depth_is_held_and_submit_and_mode_shape_the_calls(case in cases()) {
        let (mut unsent, mut drained) = (case.ios().len(), true);
        for call in case.run(case.ios(), InjectedFaults::default(), false).queue.calls {
            unsent -= call.submitted;
            if call.waited && unsent > 0 {
                let in_flight = call.submitted + call.already_in_kernel;
                prop_assert_eq!(in_flight, case.options.depth as usize);
            }
            match case.options.submit {
                Submit::Single => prop_assert!(call.submitted <= 1),
                Submit::Block
                    if case.largest_batch == 8 && case.options.mode == Mode::Overlap =>
                {
                    prop_assert!(call.submitted == 8 || (call.waited && call.submitted < 8))
                }
                Submit::Block => prop_assert!(call.waited),
            }
            if case.options.mode == Mode::Sequential && drained {
                prop_assert_eq!(call.already_in_kernel, 0);
            }
            drained = call.waited;
        }
        prop_assert_eq!(unsent, 0);
    }

    #[test]
    fn a_failed_request_is_named_and_the_queue_drains(
        case in cases(),
        place: prop::sample::Index,
        result in prop::sample::select(vec![-5, 0, 1 << 20]),
    ) {
        let bad_offset = case.file_offset + (place.index(case.sectors) * SECTOR) as u64;
        let faults = InjectedFaults { failure: Some((bad_offset, result)), ..ROUGH };
        let mut finished = case.run(case.ios(), faults, false);
        let Err(Fault::Request { direction, offset, len, cause }) = finished.outcome else {
            panic!("{:?}", finished.outcome);
        };
        prop_assert_eq!(direction, case.direction);
        prop_assert!((offset..offset + u64::from(len)).contains(&bad_offset));
        prop_assert_eq!(cause.raw_os_error(), (result == -5).then_some(libc::EIO));
        prop_assert_eq!(finished.queue.unreaped(), 0);
        prop_assert_eq!(finished.buffer.bytes().len(), case.sectors * SECTOR);
    }

    #[test]
    fn nothing_is_sent_after_a_stop(case in cases()) {
        let finished = case.run(case.ios(), ROUGH, true);
        prop_assert!(
            matches!(finished.outcome, Err(Fault::Stopped)) && finished.queue.calls.is_empty()
        );
    }
}

proptest! {
    #![proptest_config(crate::model::seeded_cases(4))]

    #[test]
    fn a_request_goes_no_sooner_than_it_is_due_and_a_late_one_counts_its_wait(case in cases()) {
        let (overdue_ns, mut ios) = (now_ns(), case.ios());
        std::thread::sleep(Duration::from_millis(5));
        let due_ns = now_ns() + 5_000_000;
        ios.iter_mut().for_each(|io| io.due_ns = Some(overdue_ns));
        ios.push(Io { due_ns: Some(due_ns), ..ios[0] });
        let finished = case.run(ios, InjectedFaults::default(), false);
        prop_assert!(finished.stats.end_ns >= due_ns);
        let latency = finished.latencies[case.direction as usize].summary();
        prop_assert!(latency.quantile_us(1.0) >= 5000.0);
    }

    #[test]
    fn memory_that_the_kernel_may_still_use_never_comes_back(case in cases()) {
        let faults = InjectedFaults { broken_wait: true, ..ROUGH };
        let mut finished = case.run(case.ios(), faults, false);
        prop_assert!(matches!(finished.outcome, Err(Fault::Stuck(_))));
        let touch = std::panic::AssertUnwindSafe(|| finished.buffer.bytes().len());
        prop_assert!(std::panic::catch_unwind(touch).is_err());
    }
}
