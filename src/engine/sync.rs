//! The engine of last resort: one `pread` or `pwrite` at a time.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::driver::Driver;
use super::flight::{Gear, fly};
use super::job::{Fault, Job, Tally};
use super::queue::{Queue, Request, Slot};
use super::tensor::Span;
use crate::model::op::Direction;
use crate::model::point::Poll;

pub struct SyncQueue {
    file: Arc<File>,
    pushed: Option<(Slot, Request)>,
    done: Option<(Slot, i64)>,
}

impl SyncQueue {
    pub fn new(file: Arc<File>) -> Self {
        Self { file, pushed: None, done: None }
    }
}

impl Driver for SyncQueue {
    fn serves(&self, _depth: u32, _poll: Poll) -> bool {
        true
    }

    fn pass(&mut self, span: Span, job: &Job, gear: Gear) -> Result<Tally, Fault> {
        fly(self, span, job, gear)
    }
}

// SAFETY: a slot is yielded after its system call has returned.
unsafe impl Queue for SyncQueue {
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        assert!(self.pushed.replace((slot, request)).is_none(), "the sync engine has depth 1");
    }

    fn enter(&mut self, _wait_for: usize) -> io::Result<()> {
        let Some((slot, request)) = self.pushed.take() else { return Ok(()) };
        // SAFETY: `push`'s caller keeps this memory mapped and untouched until it is reaped.
        let bytes = unsafe { std::slice::from_raw_parts_mut(request.memory, request.len as usize) };
        let moved = match request.direction {
            Direction::Read => self.file.read_at(bytes, request.offset),
            Direction::Write => self.file.write_at(bytes, request.offset),
        };
        let result = match moved {
            Ok(moved) => moved as i64,
            Err(error) => -i64::from(error.raw_os_error().unwrap_or(libc::EIO)),
        };
        self.done = Some((slot, result));
        Ok(())
    }

    fn reap(&mut self) -> Option<(Slot, i64)> {
        self.done.take()
    }
}
