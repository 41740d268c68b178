use proptest::prelude::*;

use super::*;
use crate::engine::Tensor;
use crate::engine::fake::{FakeQueue, Mischief, SECTOR};
use crate::model::op::Direction;
use crate::model::point::{Pages, Submit};

const ROUGH: Mischief =
    Mischief { short: 30, try_again: 5, interrupted_wait: 10, failure: None, broken_wait: false };

#[derive(Clone, Copy, Debug)]
struct Case {
    job: Job,
    sectors: usize,
    seed: u64,
}

struct Landed {
    outcome: Result<Tally, Fault>,
    queue: FakeQueue,
    tensor: Tensor,
    latencies: Latencies,
}

impl Case {
    fn blocks(&self) -> usize {
        (self.sectors * SECTOR).div_ceil(self.job.block_size as usize)
    }

    fn first_sector(&self) -> usize {
        self.job.file_offset as usize / SECTOR
    }

    fn fly(&self, mischief: Mischief, stop: bool) -> Landed {
        let mut queue =
            FakeQueue::new(self.first_sector() + self.sectors, self.job.depth, mischief, self.seed);
        let mut tensor = Tensor::new(self.sectors * SECTOR, Pages::Normal).unwrap();
        fastrand::Rng::with_seed(!self.seed).fill(tensor.bytes());
        let (span, mut latencies) = (tensor.lend_whole(), Latencies::default());
        let gear =
            Gear { slots: &mut Slots::default(), latencies: &mut latencies, stop: &stop.into() };
        let outcome = fly(&mut queue, span, &self.job, gear);
        Landed { outcome, queue, tensor, latencies }
    }
}

prop_compose! {
    fn cases()(
        sectors in 1..300usize, skipped in 0..9u64, block in 1..20u32, depth in 1..12u32,
        [write, single, sequential, random]: [bool; 4], seed: u64,
    ) -> Case {
        let job = Job {
            direction: if write { Direction::Write } else { Direction::Read },
            file_offset: skipped * SECTOR as u64,
            block_size: block * SECTOR as u32,
            depth,
            submit: if single { Submit::Single } else { Submit::Block },
            mode: if sequential { Mode::Sequential } else { Mode::Overlap },
            shuffle_seed: random.then_some(seed),
            is_timed: true,
        };
        Case { job, sectors, seed }
    }
}

proptest! {
    #![proptest_config(crate::model::seeded_cases(300))]

    #[test]
    fn every_byte_arrives_once_despite_reordered_short_and_retried_completions(case in cases()) {
        let Landed { outcome, queue, mut tensor, latencies } = case.fly(ROUGH, false);
        prop_assert_eq!(outcome.unwrap().bytes as usize, case.sectors * SECTOR);
        prop_assert!(tensor.bytes() == &queue.disk[case.job.file_offset as usize..]);
        let (before, inside) = queue.moves.split_at(case.first_sector());
        prop_assert!(
            before.iter().all(|moves| *moves == 0) && inside.iter().all(|moves| *moves == 1)
        );
        prop_assert_eq!(latencies.requests() as usize, case.blocks());
    }

    #[test]
    fn the_depth_is_held_and_submit_and_mode_shape_the_calls(case in cases()) {
        let (mut unsent, mut drained) = (case.blocks(), true);
        for call in case.fly(Mischief::default(), false).queue.calls {
            unsent -= call.submitted;
            if call.waited && unsent > 0 {
                prop_assert_eq!(call.submitted + call.already_in_kernel, case.job.depth as usize);
            }
            match case.job.submit {
                Submit::Single => prop_assert!(call.submitted <= 1),
                Submit::Block
                    if case.job.shuffle_seed.is_some() && case.job.mode == Mode::Overlap =>
                {
                    prop_assert!(call.submitted == 8 || (call.waited && call.submitted < 8))
                }
                Submit::Block => prop_assert!(call.waited),
            }
            if case.job.mode == Mode::Sequential && drained {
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
        let bad_offset = case.job.file_offset + (place.index(case.sectors) * SECTOR) as u64;
        let mut landed = case.fly(Mischief { failure: Some((bad_offset, result)), ..ROUGH }, false);
        let Err(Fault::Request { direction, offset, len, cause }) = landed.outcome else {
            panic!("{:?}", landed.outcome);
        };
        prop_assert_eq!(direction, case.job.direction);
        prop_assert!((offset..offset + u64::from(len)).contains(&bad_offset));
        prop_assert_eq!(cause.raw_os_error(), (result == -5).then_some(libc::EIO));
        prop_assert_eq!(landed.queue.unreaped(), 0);
        prop_assert_eq!(landed.tensor.bytes().len(), case.sectors * SECTOR);
    }

    #[test]
    fn nothing_is_sent_after_a_stop(case in cases()) {
        let landed = case.fly(ROUGH, true);
        prop_assert!(
            matches!(landed.outcome, Err(Fault::Stopped)) && landed.queue.calls.is_empty()
        );
    }
}

proptest! {
    #![proptest_config(crate::model::seeded_cases(4))]

    #[test]
    fn memory_that_the_kernel_may_still_use_never_comes_back(case in cases()) {
        let mut landed = case.fly(Mischief { broken_wait: true, ..ROUGH }, false);
        prop_assert!(matches!(landed.outcome, Err(Fault::Stuck(_))));
        let touch = std::panic::AssertUnwindSafe(|| landed.tensor.bytes().len());
        prop_assert!(std::panic::catch_unwind(touch).is_err());
    }
}
