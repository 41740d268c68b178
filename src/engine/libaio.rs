//! The native AIO engine: what DeepSpeed uses, and what is left where io_uring is blocked.

use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::time::Duration;

use super::queue::{Files, Queue, Request, Slot};
use crate::model::op::Direction;
use crate::sys::aio::{self, Context, ControlBlock, Event};

pub struct AioQueue {
    context: Context,
    files: Files,
    blocks: Box<[ControlBlock]>,
    unsubmitted: Vec<Slot>,
    /// Room for the argument of `io_submit`.
    pointers: Vec<*const ControlBlock>,
    in_kernel: usize,
    events: Box<[Event]>,
    unreaped: Range<usize>,
}

impl AioQueue {
    pub fn new(files: Files, depth: u32) -> io::Result<Self> {
        let slots = depth as usize;
        Ok(Self {
            context: Context::new(depth)?,
            files,
            blocks: vec![ControlBlock::default(); slots].into(),
            unsubmitted: Vec::with_capacity(slots),
            pointers: Vec::with_capacity(slots),
            in_kernel: 0,
            events: vec![Event::default(); slots].into(),
            unreaped: 0..0,
        })
    }

    pub fn serves(&self, depth: u32) -> bool {
        self.blocks.len() >= depth as usize
    }

    fn submit(&mut self) {
        self.pointers.clear();
        self.pointers
            .extend(self.unsubmitted.iter().map(|slot| &raw const self.blocks[*slot as usize]));
        let mut taken = 0;
        while taken < self.pointers.len() {
            // SAFETY: the pointers are into `blocks`, and `push`'s caller vouches for the memory.
            match unsafe { self.context.submit(&self.pointers[taken..]) } {
                Ok(count @ 1..) => {
                    (taken, self.in_kernel) = (taken + count, self.in_kernel + count)
                }
                // The kernel refuses a request here that io_uring would complete with an error.
                refused => {
                    let errno = refused.err().and_then(|error| error.raw_os_error());
                    let tag = self.unsubmitted[taken].into();
                    self.events[self.unreaped.end] =
                        Event::failed(tag, errno.unwrap_or(libc::EAGAIN));
                    self.unreaped.end += 1;
                    taken += 1;
                }
            }
        }
        self.unsubmitted.clear();
    }
}

// SAFETY: a slot is yielded for an event from the kernel, or for a request that it never took.
unsafe impl Queue for AioQueue {
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        let opcode = match request.direction {
            Direction::Read => aio::READ,
            Direction::Write => aio::WRITE,
        };
        let Request { file, memory, len, offset, .. } = request;
        let file = self.files[file as usize].as_raw_fd();
        self.blocks[slot as usize] =
            ControlBlock::new(slot.into(), opcode, file, memory, len, offset);
        self.unsubmitted.push(slot);
    }

    fn enter(&mut self, wait_for: usize, timeout: Option<Duration>) -> io::Result<()> {
        if self.unreaped.is_empty() {
            self.unreaped = 0..0;
        }
        self.submit();
        let at_least = wait_for.min(self.in_kernel);
        if at_least > 0 {
            let count =
                self.context.wait(at_least, &mut self.events[self.unreaped.end..], timeout)?;
            self.unreaped.end += count;
            self.in_kernel -= count;
        }
        Ok(())
    }

    fn reap(&mut self) -> Option<(Slot, i64)> {
        let event = self.events[self.unreaped.next()?];
        Some((event.tag as Slot, event.result))
    }
}
