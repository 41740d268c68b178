//! One thread's part of a GPU's tensor, which lies at the same place as its span in the buffer.

use std::io;

use super::staged::Copier;
use crate::engine::buffer::Span;
use crate::engine::queue::Request;
use crate::engine::source::DEDUPLICATION_UNIT;
use crate::model::op::Direction;
use crate::sys::cuda::{DeviceMemory, Stream};
use crate::sys::cufile::RegisteredFile;

pub struct GpuSlice<'a> {
    stream: &'a Stream,
    memory: &'a DeviceMemory,
    /// The host's address of the whole buffer.
    buffer: usize,
    start: usize,
    len: usize,
    /// How much is written with the same stamps; `None` if it gets none.
    stamps_last: Option<usize>,
    /// What is left of that.
    stamped: usize,
}

impl<'a> GpuSlice<'a> {
    pub fn new(
        stream: &'a Stream,
        memory: &'a DeviceMemory,
        span: &Span,
        stamps_last: Option<usize>,
    ) -> Self {
        let (start, len) = (span.place(), span.len());
        let buffer = span.memory().addr() - start;
        Self { stream, memory, buffer, start, len, stamps_last, stamped: 0 }
    }

    /// Once in each pass, puts a new word into each run that storage could find a duplicate of.
    /// Says whether it has started that.
    fn stamp_for(&mut self, written: usize) -> io::Result<bool> {
        let Some(stamps_last) = self.stamps_last else { return Ok(false) };
        let is_due = self.stamped < written;
        if is_due {
            let (start, runs) =
                (self.memory.at(self.start, self.len), self.len.div_ceil(DEDUPLICATION_UNIT));
            self.stream.scatter(fastrand::u32(..), start, DEDUPLICATION_UNIT, runs)?;
            self.stamped = stamps_last;
        }
        self.stamped = self.stamped.saturating_sub(written);
        Ok(is_due)
    }

    /// One blocking call of cuFile's, with the result as `Queue::reap` gives it.
    pub fn transfer(&mut self, file: &RegisteredFile, request: Request) -> io::Result<i64> {
        let Request { direction, offset, memory, len, .. } = request;
        if direction == Direction::Write && self.stamp_for(len as usize)? {
            self.stream.finish()?;
        }
        let place = (self.memory, memory.addr() - self.buffer);
        Ok(file.transfer(direction, offset, place, len as usize))
    }
}

// SAFETY: every copy is on the one stream that `finish` waits for.
unsafe impl Copier for GpuSlice<'_> {
    unsafe fn start(&mut self, way: Direction, memory: *mut u8, len: usize) -> io::Result<()> {
        let gpu = self.memory.at(memory.addr() - self.buffer, len);
        if way == Direction::Read {
            // SAFETY: the caller vouches for the memory.
            return unsafe { self.stream.upload(gpu, memory, len) };
        }
        self.stamp_for(len)?;
        // SAFETY: as above.
        unsafe { self.stream.download(gpu, memory, len) }
    }

    fn finish(&mut self) -> io::Result<()> {
        self.stream.finish()
    }
}
