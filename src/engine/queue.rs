//! What the loop needs from an engine.

use std::io;

use crate::model::op::Direction;

/// Names a request while it is in flight. Always below the depth.
pub type Slot = u32;

#[derive(Clone, Copy, Debug)]
pub struct Request {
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
    fn enter(&mut self, wait_for: usize) -> io::Result<()>;

    /// A completion that was there when `enter` returned: the bytes moved, or a negated errno.
    fn reap(&mut self) -> Option<(Slot, i64)>;
}
