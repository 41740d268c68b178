//! Finds out whether a file system makes each request wait, inside the call, for the one before.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;

use io_uring::{IoUring, opcode, types};

use super::buffer::Buffer;
use crate::model::op::Direction;
use crate::model::point::Pages;
use crate::sys::aio::{self, Context, ControlBlock, Event};
use crate::sys::sleeps;

pub const BATCH: usize = 4;
pub const BATCHES: usize = 8;
/// A very fast drive, or a busy CPU, can also have a batch done when the call returns. But the
/// thread has then not slept in the call.
const FEWEST_WITH_SLEEP: usize = BATCHES / 2;

/// Uses native AIO, which unlike io_uring hands no request to another thread.
pub struct BlockingProbe(Context);

impl BlockingProbe {
    pub fn new() -> io::Result<Self> {
        Context::new(BATCH as u32).map(Self)
    }

    /// Sends batches until a call returns with two requests in flight. Each request goes to the
    /// `offset` of its number.
    pub fn blocks(
        &self,
        file: &File,
        direction: Direction,
        len: u32,
        offset: impl Fn(u64) -> u64,
    ) -> io::Result<bool> {
        let opcode = if direction == Direction::Read { aio::READ } else { aio::WRITE };
        let mut buffer = Buffer::new(BATCH * len as usize, Pages::Normal)?;
        fastrand::fill(buffer.bytes());
        let (mut with_sleep, mut events) = (0, [Event::default(); BATCH]);
        for batch in 0..BATCHES {
            // An early return leaks it, so that nothing frees what the kernel may still use.
            let span = ManuallyDrop::new(buffer.lend_whole());
            let blocks: [_; BATCH] = std::array::from_fn(|index| {
                let memory = span.memory().wrapping_add(index * len as usize);
                let offset = offset((batch * BATCH + index) as u64);
                ControlBlock::new(0, opcode, file.as_raw_fd(), memory, len, offset)
            });
            let before = sleeps::so_far();
            // SAFETY: the blocks outlive the call, and the span is kept until all events have come.
            let sent = unsafe { self.0.submit(&blocks.each_ref().map(std::ptr::from_ref)) }?;
            with_sleep += usize::from(sleeps::so_far() > before);
            let done_at_once = self.0.wait(0, &mut events, None)?;
            let mut done = done_at_once;
            while done < sent {
                match self.0.wait(sent - done, &mut events[done..], None) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    more => done += more?,
                }
            }
            drop(ManuallyDrop::into_inner(span));
            let are_whole = events[..done].iter().all(|event| event.result == i64::from(len));
            if done_at_once < BATCH - 1 || !are_whole {
                return Ok(false);
            }
        }
        Ok(with_sleep >= FEWEST_WITH_SLEEP)
    }
}

/// Whether io_uring makes reads that block in the submitting thread, and not in its workers. Older
/// kernels do so on a file system without a block device. The file holds a batch of `len` each.
pub fn uring_reads_inline(file: &File, len: u32) -> io::Result<bool> {
    let mut ring = IoUring::new(BATCH as u32)?;
    let mut buffer = Buffer::new(BATCH * len as usize, Pages::Normal)?;
    for _ in 0..BATCHES {
        let span = ManuallyDrop::new(buffer.lend_whole());
        for start in (0..span.len()).step_by(len as usize) {
            let memory = span.memory().wrapping_add(start);
            let read = opcode::Read::new(types::Fd(file.as_raw_fd()), memory, len);
            // SAFETY: the span is kept until all completions have come, and leaked otherwise.
            unsafe { ring.submission().push(&read.offset(start as u64).build()) }
                .map_err(io::Error::other)?;
        }
        ring.submit()?;
        let done_at_once = ring.completion().len();
        while ring.completion().len() < BATCH {
            match ring.submit_and_wait(BATCH) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                waited => _ = waited?,
            }
        }
        ring.completion().for_each(drop);
        drop(ManuallyDrop::into_inner(span));
        if done_at_once < BATCH {
            return Ok(false);
        }
    }
    Ok(true)
}
