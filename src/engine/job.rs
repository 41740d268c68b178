//! What a thread is asked to do in a pass, and what comes of it.

use std::io;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::errors::explain;
use crate::model::op::Direction;
use crate::model::point::{Mode, Submit};

/// One thread's part of a pass.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub direction: Direction,
    /// Where the span's first byte lies in the file.
    pub file_offset: u64,
    pub block_size: u32,
    pub depth: u32,
    pub submit: Submit,
    pub mode: Mode,
    pub shuffle_seed: Option<u64>,
    /// Whether its latencies count.
    pub is_timed: bool,
}

impl Job {
    /// Untimed, from the file's start, and in the default way.
    pub const fn plain(direction: Direction, block_size: u32, depth: u32) -> Self {
        let (submit, mode) = (Submit::Block, Mode::Overlap);
        Self {
            direction,
            file_offset: 0,
            block_size,
            depth,
            submit,
            mode,
            shuffle_seed: None,
            is_timed: false,
        }
    }

    /// The kernel holds a call's requests back until it has seen all, so as to merge neighbours.
    /// Shuffled ones have none, and the drive would only wait.
    pub(super) fn largest_batch(&self) -> u32 {
        match (self.submit, self.mode, self.shuffle_seed) {
            (Submit::Single, ..) => 1,
            (Submit::Block, Mode::Overlap, Some(_)) => 8,
            (Submit::Block, ..) => u32::MAX,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tally {
    pub start: Instant,
    pub end: Instant,
    /// The whole process's CPU clock, which includes io_uring's kernel workers.
    pub cpu_at_start: Duration,
    pub cpu_at_end: Duration,
    /// What this thread alone used in between.
    pub thread_cpu: Duration,
    /// As the completions gave them.
    pub bytes: u64,
    /// One for each block, however often it was sent.
    pub requests: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{direction} of {len} bytes at offset {offset} failed: {}", explain(.cause))]
    Request { direction: Direction, offset: u64, len: u32, cause: io::Error },
    #[error("fsync failed: {}", explain(.0))]
    Flush(io::Error),
    #[error("interrupted")]
    Stopped,
    /// The span is leaked, and the queue must not be used again.
    #[error("the kernel stopped answering with requests in flight: {0}")]
    Stuck(io::Error),
}

impl Tally {
    /// Takes in what has happened since the last completion, such as a flush.
    pub fn until_now(self) -> Self {
        Self { end: Instant::now(), cpu_at_end: cpu_time(ClockId::ProcessCPUTime), ..self }
    }
}

pub(super) fn cpu_time(clock: ClockId) -> Duration {
    let time = clock_gettime(clock);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
