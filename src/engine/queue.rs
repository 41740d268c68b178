//! What the loop needs from an engine.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::model::op::Direction;
use crate::model::warning::Warning;

pub type Files = Arc<[Arc<File>]>;

/// Names a request while it is in flight. Always below the depth.
pub type Slot = u32;

#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Its place among the queue's files.
    pub file: u32,
    pub direction: Direction,
    pub offset: u64,
    pub memory: *mut u8,
    pub len: u32,
}

/// # Safety
/// `reap` yields a slot only once the kernel has let go of its memory.
pub unsafe trait Queue {
    /// Queues a request without a system call.
    ///
    /// # Safety
    /// The request's memory stays mapped and untouched until its slot is reaped.
    unsafe fn push(&mut self, slot: Slot, request: Request);

    /// Submits what was pushed and waits for `wait_for` completions. May return early.
    fn enter(&mut self, wait_for: usize, timeout: Option<Duration>) -> io::Result<()>;

    /// A completion that was there when `enter` returned: the bytes moved, or a negated errno.
    fn reap(&mut self) -> Option<(Slot, i64)>;

    /// Of a queue that is refilled as it goes. With libaio, DeepSpeed submits all that it has.
    fn largest_batch(&self, _depth: u32) -> u32 {
        u32::MAX
    }
}

/// What the kernel gave a queue.
pub struct Features {
    /// Those in use, for the log.
    pub names: Vec<&'static str>,
    /// What it had to be opened without.
    pub fallback: Option<Warning>,
    /// Whether all the CPU time of its requests shows on the process's clock.
    pub has_cpu_counted: bool,
    /// Whether `enter` can take a timeout.
    pub has_timeouts: bool,
    /// Otherwise each small page of a registered buffer is a segment of its own for the drive.
    pub registers_huge_pages_whole: bool,
    /// The most threads that the kernel starts for this queue's requests that block.
    pub kernel_workers: Option<u32>,
}

impl Features {
    /// Of an engine with no optional features.
    pub const PLAIN: Self = Self {
        names: Vec::new(),
        fallback: None,
        has_cpu_counted: true,
        has_timeouts: true,
        registers_huge_pages_whole: false,
        kernel_workers: None,
    };
}
