//! Prices the loop with no device in the way: 4K writes at depth 32, latency histogram on.
//!
//! Prints the CPU nanoseconds per request for each case that is named. `null` is the loop alone,
//! over a queue that completes at once; an engine's name adds its system calls, onto `/dev/null`.

// The library keeps these private, so they are compiled in again.
#![allow(unused, unsafe_code)]

#[path = "../src/engine/mod.rs"]
mod engine;
#[path = "../src/model/mod.rs"]
mod model;
#[path = "../src/sys/mod.rs"]
mod sys;

use std::fs::File;
use std::io;
use std::time::Duration;

use engine::flight::{Gear, Slots, fly};
use engine::queue::{Queue, Request, Slot};
use engine::{Job, Latencies, Station, Tally, Tensor};
use model::op::Direction;
use model::point::{Pages, Poll};

const BLOCK: u32 = 4096;
const JOB: Job = Job { is_timed: true, ..Job::plain(Direction::Write, BLOCK, 32) };

struct NullQueue(Vec<(Slot, Request)>);

// SAFETY: it never touches a request's memory.
unsafe impl Queue for NullQueue {
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        self.0.push(std::hint::black_box((slot, request)));
    }

    fn enter(&mut self, _wait_for: usize) -> io::Result<()> {
        Ok(())
    }

    fn reap(&mut self) -> Option<(Slot, i64)> {
        self.0.pop().map(|(slot, request)| (slot, request.len.into()))
    }
}

fn nanoseconds_per_request(mut pass: impl FnMut() -> Tally) -> f64 {
    let (mut cpu, mut requests) = (Duration::ZERO, 0);
    while cpu < Duration::from_millis(500) {
        let tally = pass();
        cpu += tally.cpu_at_end - tally.cpu_at_start;
        requests += tally.bytes / u64::from(BLOCK);
    }
    cpu.as_nanos() as f64 / requests as f64
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut tensor, stop) = (Tensor::new(64 << 20, Pages::Huge)?, false.into());
    tensor.bytes().fill(1);
    for case in std::env::args().skip(1).filter(|argument| !argument.starts_with('-')) {
        let cost = if case == "null" {
            let (mut queue, mut slots, mut latencies) =
                (NullQueue(Vec::new()), Slots::default(), Latencies::default());
            nanoseconds_per_request(|| {
                let gear = Gear { slots: &mut slots, latencies: &mut latencies, stop: &stop };
                fly(&mut queue, tensor.lend_whole(), &JOB, gear).unwrap()
            })
        } else {
            let mut station = Station::new(File::options().write(true).open("/dev/null")?.into());
            station.select(case.parse()?, JOB.depth, Poll::None)?;
            // Without root this fails, and the pass goes unregistered as a user's would.
            let _ = station.register(&tensor.lend_whole());
            nanoseconds_per_request(|| station.pass(tensor.lend_whole(), &JOB, &stop).unwrap())
        };
        println!("{cost:.1}");
    }
    Ok(())
}
