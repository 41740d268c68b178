//! What a thread counts while it runs a source, and the clocks that it reads.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// Requests that failed are in neither count.
#[derive(Clone, Copy, Debug)]
pub struct IoStats {
    pub end_ns: u64,
    /// The whole process's CPU clock, which includes io_uring's kernel workers.
    pub cpu_at_start: Duration,
    pub cpu_at_end: Duration,
    /// What this thread alone used in between.
    pub thread_cpu: Duration,
    /// By direction, as the completions gave them.
    pub bytes: [u64; 2],
    /// By direction. One that was continued or retried counts once.
    pub requests: [u64; 2],
}

impl IoStats {
    pub const NONE: Self = Self {
        end_ns: 0,
        cpu_at_start: Duration::MAX,
        cpu_at_end: Duration::ZERO,
        thread_cpu: Duration::ZERO,
        bytes: [0; 2],
        requests: [0; 2],
    };

    pub fn from_now() -> Self {
        Self { cpu_at_start: cpu_time(ClockId::ProcessCPUTime), ..Self::NONE }
    }

    pub fn add(&mut self, other: &Self) {
        *self = Self {
            end_ns: self.end_ns.max(other.end_ns),
            cpu_at_start: self.cpu_at_start.min(other.cpu_at_start),
            cpu_at_end: self.cpu_at_end.max(other.cpu_at_end),
            thread_cpu: self.thread_cpu + other.thread_cpu,
            bytes: [0, 1].map(|way| self.bytes[way] + other.bytes[way]),
            requests: [0, 1].map(|way| self.requests[way] + other.requests[way]),
        };
    }

    /// Includes what has happened since the last completion, such as a flush.
    pub fn until_now(self) -> Self {
        Self { end_ns: now_ns(), cpu_at_end: cpu_time(ClockId::ProcessCPUTime), ..self }
    }
}

/// A monotonic clock that all threads share.
#[inline]
pub fn now_ns() -> u64 {
    static ZERO: LazyLock<Instant> = LazyLock::new(Instant::now);
    ZERO.elapsed().as_nanos() as u64
}

pub(super) fn cpu_time(clock: ClockId) -> Duration {
    let time = clock_gettime(clock);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
