//! Prices the loop with no device in the way: 4K requests at depth 32, latency histogram on.
//!
//! Prints the CPU nanoseconds per request for each case that is named, or for all. A source's name
//! is that source over a queue that completes at once. An engine's name is `sequential-write`
//! with that engine's system calls, onto `/dev/null`.

// The library keeps these private, so they are compiled in again.
#![allow(unused, unsafe_code)]

#[path = "../src/commands/swap/workload/source.rs"]
mod batch;
#[path = "../src/engine/mod.rs"]
mod engine;
#[path = "../src/host/mod.rs"]
mod host;
#[path = "../src/measure"]
mod measure {
    pub mod data;
    pub mod paced;
    pub mod tensor_pass {
        pub mod barrier;
        pub mod file_map;
        pub mod order;
        pub mod source;
    }
}
#[path = "../src/model/mod.rs"]
mod model;
#[path = "../src/sys/mod.rs"]
mod sys;

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::io;
use std::sync::mpsc;
use std::time::Duration;

use batch::{BatchSource, Ring};
use engine::io_loop::{ThreadState, run};
use engine::queue::{Queue, Request, Slot};
use engine::{Buffer, Fault, IoStats, IoThread, QueueOptions, Source};
use measure::data::{DEDUPLICATION_UNIT, Data};
use measure::paced::{Paced, Schedule};
use measure::tensor_pass::barrier::PassBarrier;
use measure::tensor_pass::file_map::FileMap;
use measure::tensor_pass::source::{NextPass, Renewal, Sampling, Slice, SliceSource};
use model::geometry::Geometry;
use model::op::Direction::{self, Read, Write};
use model::point::{Pages, Poll};
use model::size::Size;

const CASES: [&str; 8] =
    ["sequential", "random", "paced", "swap", "sequential-write", "swap-write", "uring", "libaio"];
const BLOCK: u32 = 4096;
const TENSOR: u64 = 64 << 20;
const PASSES: u64 = 16;
const OPTIONS: QueueOptions = QueueOptions { is_timed: true, ..QueueOptions::untimed(BLOCK, 32) };
const DATA: Data = Data { seed: 1, file: 0, offset: 0, generation: 0 };
/// Every request is overdue, so that none is waited for.
const SCHEDULE: Schedule = Schedule {
    ns_per_byte: 1e-6,
    thread: 0,
    threads: 1,
    bytes: u64::MAX,
    length_ns: f64::INFINITY,
};

struct NullQueue(Vec<(Slot, u32)>);

// SAFETY: it never touches a request's memory.
unsafe impl Queue for NullQueue {
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        // One by one, as a real queue stores them: a copy of the whole would stall on those stores.
        black_box(request.offset);
        black_box(request.memory);
        black_box(request.direction);
        self.0.push((slot, black_box(request.len)));
    }

    fn enter(&mut self, _wait_for: usize, _timeout: Option<Duration>) -> io::Result<()> {
        Ok(())
    }

    fn reap(&mut self) -> Option<(Slot, i64)> {
        self.0.pop().map(|(slot, len)| (slot, len.into()))
    }
}

fn slice(direction: Direction, is_random: bool) -> SliceSource {
    let geometry = Geometry { alignment: Size(512), tensor: Size(TENSOR), regions: 100 };
    let slice = Slice {
        extents: None,
        read_len: if direction == Direction::Read { TENSOR as usize } else { 0 },
        map: FileMap { geometry, threads: 1, block_size: BLOCK as usize, is_scattered: is_random },
        range: 0..TENSOR as usize,
        shuffle_seed: is_random.then_some(1),
        earlier_passes: 0,
        renewal: Renewal::Stamps(DATA),
        next_pass: NextPass::WhenSent,
        sampling: Sampling::EachPass,
    };
    SliceSource::new(slice, PassBarrier::new(1, PASSES, u64::MAX).into(), 0, mpsc::channel().0)
}

fn batch(direction: Direction) -> BatchSource {
    let ring = Ring { block_size: BLOCK, first_block: 0, blocks: TENSOR as u32 / BLOCK };
    let files = vec![(0, TENSOR); PASSES as usize];
    BatchSource::new(direction, files, ring, (DATA, DEDUPLICATION_UNIT))
}

fn with_no_device(buffer: &mut Buffer, source: &mut impl Source) -> (IoStats, Result<(), Fault>) {
    let (queue, state) = (&mut NullQueue(Vec::new()), &mut ThreadState::default());
    run(queue, buffer.lend_whole(), source, OPTIONS, state, &false.into())
}

fn nanoseconds_per_request(case: &str, buffer: &mut Buffer) -> Result<f64, Box<dyn Error>> {
    let mut thread = IoThread::new(&[File::options().write(true).open("/dev/null")?.into()]);
    if let Ok(engine) = case.parse() {
        thread.select(engine, OPTIONS.depth, Poll::None)?;
        // Without root this fails, and the requests go unregistered as a user's would.
        let _ = thread.register(&buffer.lend_whole());
    }
    let (mut cpu, mut requests) = (Duration::ZERO, 0);
    while cpu < Duration::from_millis(500) {
        let (stats, outcome) = match case {
            "sequential" => with_no_device(buffer, &mut slice(Read, false)),
            "random" => with_no_device(buffer, &mut slice(Read, true)),
            "paced" => with_no_device(
                buffer,
                &mut Paced::new(&mut slice(Read, false), SCHEDULE, &false.into()),
            ),
            "swap" => with_no_device(buffer, &mut batch(Read)),
            "sequential-write" => with_no_device(buffer, &mut slice(Write, false)),
            "swap-write" => with_no_device(buffer, &mut batch(Write)),
            "uring" | "libaio" => {
                let source = &mut slice(Write, false);
                thread.run(buffer.lend_whole(), source, OPTIONS, &false.into())
            }
            _ => return Err(format!("{case} is none of {}", CASES.join(", ")).into()),
        };
        outcome?;
        cpu += stats.cpu_at_end - stats.cpu_at_start;
        requests += stats.requests.iter().sum::<u64>();
    }
    Ok(cpu.as_nanos() as f64 / requests as f64)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut buffer = Buffer::new(TENSOR as usize, Pages::Huge)?;
    buffer.bytes().fill(1);
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for case in if named.is_empty() { CASES.map(String::from).into() } else { named } {
        println!("{case} {:.1}", nanoseconds_per_request(&case, &mut buffer)?);
    }
    Ok(())
}
