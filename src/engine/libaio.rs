//! The native AIO engine: what DeepSpeed uses, and what is left where io_uring is blocked.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use super::driver::Driver;
use super::flight::{Gear, fly};
use super::job::{Fault, Job, Tally};
use super::queue::{Queue, Request, Slot};
use super::tensor::Span;
use crate::model::op::Direction;
use crate::model::point::Poll;
use crate::sys::aio::{self, Context, ControlBlock, Event};

pub struct AioQueue {
    context: Context,
    file: Arc<File>,
    blocks: Box<[ControlBlock]>,
    unsubmitted: Vec<Slot>,
    /// Room for the argument of `io_submit`.
    pointers: Vec<*const ControlBlock>,
    in_kernel: usize,
    events: Box<[Event]>,
    unreaped: Range<usize>,
}

impl AioQueue {
    pub fn new(file: Arc<File>, depth: u32) -> io::Result<Self> {
        let slots = depth as usize;
        Ok(Self {
            context: Context::new(depth)?,
            file,
            blocks: vec![ControlBlock::default(); slots].into(),
            unsubmitted: Vec::with_capacity(slots),
            pointers: Vec::with_capacity(slots),
            in_kernel: 0,
            events: vec![Event::default(); slots].into(),
            unreaped: 0..0,
        })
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

impl Driver for AioQueue {
    fn serves(&self, depth: u32, _poll: Poll) -> bool {
        self.blocks.len() >= depth as usize
    }

    fn pass(&mut self, span: Span, job: &Job, gear: Gear) -> Result<Tally, Fault> {
        fly(self, span, job, gear)
    }
}

// SAFETY: a slot is yielded for an event from the kernel, or for a request that it never took.
unsafe impl Queue for AioQueue {
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        let opcode = match request.direction {
            Direction::Read => aio::READ,
            Direction::Write => aio::WRITE,
        };
        let Request { memory, len, offset, .. } = request;
        self.blocks[slot as usize] =
            ControlBlock::new(slot.into(), opcode, self.file.as_raw_fd(), memory, len, offset);
        self.unsubmitted.push(slot);
    }

    fn enter(&mut self, wait_for: usize) -> io::Result<()> {
        if self.unreaped.is_empty() {
            self.unreaped = 0..0;
        }
        self.submit();
        let at_least = wait_for.min(self.in_kernel);
        if at_least > 0 {
            let count = self.context.wait(at_least, &mut self.events[self.unreaped.end..])?;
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
