//! Counts work that is made of blocking calls, such as `open`, `pread` and `rename`.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::time::ClockId;

use super::errors::Fault;
use super::latency::Latencies;
use super::stats::{IoStats, cpu_time, now_ns};
use crate::model::op::Direction;

pub struct Calls<'a> {
    stats: IoStats,
    latencies: &'a mut [Latencies; 2],
    stop: &'a AtomicBool,
}

impl<'a> Calls<'a> {
    /// The counts hold after a fault too.
    pub(super) fn count(
        latencies: &'a mut [Latencies; 2],
        stop: &'a AtomicBool,
        work: impl FnOnce(&mut Calls) -> Result<(), Fault>,
    ) -> (IoStats, Result<(), Fault>) {
        let thread_at_start = cpu_time(ClockId::ThreadCPUTime);
        let mut calls = Self { stats: IoStats::from_now(), latencies, stop };
        let outcome = work(&mut calls);
        calls.stats.thread_cpu = cpu_time(ClockId::ThreadCPUTime) - thread_at_start;
        calls.stats.cpu_at_end = cpu_time(ClockId::ProcessCPUTime);
        (calls.stats, outcome)
    }

    /// Runs calls on one file that give the bytes which they moved, unless a stop was asked for.
    pub fn transfer(
        &mut self,
        direction: Direction,
        path: &Path,
        calls: impl FnOnce() -> io::Result<usize>,
    ) -> Result<(), Fault> {
        if self.stop.load(Ordering::Relaxed) {
            return Err(Fault::Stopped);
        }
        let moved = calls().map_err(|cause| Fault::File { direction, path: path.into(), cause })?;
        self.stats.bytes[direction as usize] += moved as u64;
        self.stats.end_ns = now_ns();
        Ok(())
    }

    /// Runs work that moves no bytes of a file, and takes time that counts.
    pub fn include(&mut self, work: impl FnOnce()) -> Result<(), Fault> {
        self.transfer(Direction::Read, Path::new(""), || {
            work();
            Ok(0)
        })
    }

    /// The transfers since the last call were one request, whose latency counts from `since_ns`.
    pub fn end_request(&mut self, direction: Direction, since_ns: u64) {
        self.stats.requests[direction as usize] += 1;
        self.latencies[direction as usize].record(now_ns().saturating_sub(since_ns), 1);
    }

    /// A read that is a request by itself.
    pub fn read(
        &mut self,
        path: &Path,
        calls: impl FnOnce() -> io::Result<usize>,
    ) -> Result<(), Fault> {
        let since_ns = now_ns();
        self.transfer(Direction::Read, path, calls)?;
        self.end_request(Direction::Read, since_ns);
        Ok(())
    }
}
