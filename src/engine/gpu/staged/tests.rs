use std::cell::RefCell;

use proptest::prelude::*;

use super::*;
use crate::engine::fake::{FakeQueue, InjectedFaults, SECTOR};
use crate::engine::io_loop::{ThreadState, run};
use crate::engine::{Buffer, Fault, Io, Next, Source};
use crate::model::point::{Pages, Submit};

const ROUGH: InjectedFaults = InjectedFaults {
    short: 30,
    try_again: 5,
    interrupted_wait: 10,
    failure: None,
    broken_wait: false,
};

/// What the two stages have under way, whenever one of them is waited for.
#[derive(Default)]
struct Waits {
    at_disk: usize,
    /// For each wait for copies, the requests that the disk had then.
    during_copies: Vec<usize>,
    most_at_disk: usize,
}

/// Copies only when it is waited for, so that a byte which is used too early is wrong.
struct LateCopier<'a> {
    gpu: &'a mut [u8],
    buffer: usize,
    started: Vec<(Direction, *mut u8, usize)>,
    waits: &'a RefCell<Waits>,
}

// SAFETY: `finish` makes every copy itself.
unsafe impl Copier for LateCopier<'_> {
    unsafe fn start(&mut self, way: Direction, memory: *mut u8, len: usize) -> io::Result<()> {
        self.started.push((way, memory, len));
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        let waits = &mut *self.waits.borrow_mut();
        waits.during_copies.push(waits.at_disk);
        for (way, memory, len) in self.started.drain(..) {
            // SAFETY: `start`'s caller has kept the memory for us until now.
            let host = unsafe { std::slice::from_raw_parts_mut(memory, len) };
            let gpu = &mut self.gpu[memory.addr() - self.buffer..][..len];
            match way {
                Direction::Read => gpu.copy_from_slice(host),
                Direction::Write => host.copy_from_slice(gpu),
            }
        }
        Ok(())
    }
}

struct Watched<'a>(FakeQueue, &'a RefCell<Waits>);

// SAFETY: as that of the queue within.
unsafe impl Queue for Watched<'_> {
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        // SAFETY: our caller vouches for it.
        unsafe { self.0.push(slot, request) }
    }

    fn enter(&mut self, wait_for: usize, timeout: Option<Duration>) -> io::Result<()> {
        let waits = &mut *self.1.borrow_mut();
        waits.at_disk = self.0.unreaped();
        waits.most_at_disk = waits.most_at_disk.max(waits.at_disk);
        self.0.enter(wait_for, timeout)
    }

    fn reap(&mut self) -> Option<(Slot, i64)> {
        self.0.reap().inspect(|_| self.1.borrow_mut().at_disk -= 1)
    }
}

struct Blocks<I>(I);

impl<I: Iterator<Item = Io>> Source for Blocks<I> {
    fn next(&mut self, now_ns: u64) -> Next {
        Source::next(&mut self.0.next(), now_ns)
    }
}

struct Moved {
    outcome: Result<(), Fault>,
    gpu: Vec<u8>,
    disk: FakeQueue,
    waits: Waits,
}

fn moved(options: QueueOptions, direction: Direction, blocks: u32, disk: FakeQueue) -> Moved {
    let (len, waits) = (options.block_size, RefCell::default());
    let (mut gpu, mut disk) = (vec![0; disk.disk.len()], Watched(disk, &waits));
    fastrand::Rng::with_seed(1).fill(&mut gpu);
    let mut buffer = Buffer::new(gpu.len(), Pages::Normal).unwrap();
    let io = |buffer| Io {
        file: 0,
        offset: u64::from(buffer * len),
        len,
        direction,
        buffer,
        due_ns: None,
    };
    let (source, started) = (&mut Blocks((0..blocks).map(io)), Vec::new());
    let copier = LateCopier { gpu: &mut gpu, buffer: buffer.address(), started, waits: &waits };
    let largest_batch = options.largest_batch(source, &disk);
    let (mut queue, own) = Staged::new(&mut disk, copier, options, largest_batch);
    let (span, state) = (buffer.lend_whole(), &mut ThreadState::default());
    let (stats, outcome) = run(&mut queue, span, source, own, state, &false.into());
    assert!(outcome.is_err() || stats.bytes[direction as usize] == gpu.len() as u64);
    Moved { outcome, gpu, disk: disk.0, waits: waits.take() }
}

prop_compose! {
    fn cases()(
        blocks in 1..60u32, sectors in 1..9u32, depth in 1..12u32,
        [write, single, sequential]: [bool; 3],
    ) -> (QueueOptions, Direction, u32) {
        let options = QueueOptions {
            submit: if single { Submit::Single } else { Submit::Block },
            mode: if sequential { Mode::Sequential } else { Mode::Overlap },
            is_timed: true,
            ..QueueOptions::untimed(sectors * SECTOR as u32, depth)
        };
        (options, if write { Direction::Write } else { Direction::Read }, blocks)
    }
}

fn disk(options: QueueOptions, blocks: u32, faults: InjectedFaults, seed: u64) -> FakeQueue {
    FakeQueue::new((blocks * options.block_size) as usize / SECTOR, options.depth, faults, seed)
}

proptest! {
    #![proptest_config(crate::model::seeded_cases(300))]

    #[test]
    fn every_byte_arrives_once_despite_reordered_short_and_retried_completions(
        (options, direction, blocks) in cases(), seed in 2..u64::MAX,
    ) {
        let Moved { outcome, gpu, disk, .. } =
            moved(options, direction, blocks, disk(options, blocks, ROUGH, seed));
        outcome.unwrap();
        prop_assert!(gpu == disk.disk && disk.moves.iter().all(|moves| *moves == 1));
        let is_single = disk.calls.iter().all(|call| call.submitted <= 1);
        prop_assert!(is_single || options.submit == Submit::Block);
    }

    #[test]
    fn the_disk_gets_the_depth_that_was_asked_for(
        (options, direction, blocks) in cases(), seed: u64,
    ) {
        let disk = disk(options, blocks, InjectedFaults::default(), seed);
        let waits = moved(options, direction, blocks, disk).waits;
        prop_assert_eq!(waits.most_at_disk, options.depth.min(blocks) as usize);
    }

    #[test]
    fn a_failed_request_ends_the_run_with_nothing_left_in_flight(
        (options, direction, blocks) in cases(), seed: u64,
    ) {
        let failure = Some((seed % u64::from(blocks * options.block_size), (-libc::EIO).into()));
        let disk = disk(options, blocks, InjectedFaults { failure, ..ROUGH }, seed);
        let Moved { outcome, disk, .. } = moved(options, direction, blocks, disk);
        let has_failed = matches!(outcome, Err(Fault::Request { .. }));
        prop_assert!(has_failed && disk.unreaped() == 0);
    }
}

#[test]
fn at_depth_one_the_disk_works_during_every_copy_but_the_one_at_an_end() {
    let options = QueueOptions::untimed(SECTOR as u32, 1);
    let during = |direction| {
        let disk = disk(options, 5, InjectedFaults::default(), 2);
        moved(options, direction, 5, disk).waits.during_copies
    };
    assert_eq!(during(Direction::Read), [1, 1, 1, 1, 0]);
    assert_eq!(during(Direction::Write), [0, 1, 1, 1]);
}

#[test]
fn one_sequential_batch_is_read_whole_and_then_copied() {
    let options = QueueOptions { mode: Mode::Sequential, ..QueueOptions::untimed(4096, 9) };
    for direction in Direction::BOTH {
        let disk = disk(options, 9, InjectedFaults::default(), 2);
        assert_eq!(moved(options, direction, 9, disk).waits.during_copies, [0]);
    }
}
