//! The engine of last resort: one `pread` or `pwrite` at a time.

use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use super::queue::{Files, Queue, Request, Slot};
use crate::model::op::Direction;

pub struct SyncQueue {
    files: Files,
    pushed: Option<(Slot, Request)>,
    done: Option<(Slot, i64)>,
}

impl SyncQueue {
    pub fn new(files: Files) -> Self {
        Self { files, pushed: None, done: None }
    }
}

// SAFETY: a slot is yielded after its system call has returned.
unsafe impl Queue for SyncQueue {
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        assert!(self.pushed.replace((slot, request)).is_none(), "the sync engine has depth 1");
    }

    fn enter(&mut self, _wait_for: usize, _timeout: Option<Duration>) -> io::Result<()> {
        let Some((slot, request)) = self.pushed.take() else { return Ok(()) };
        // SAFETY: `push`'s caller keeps this memory mapped and untouched until it is reaped.
        let bytes = unsafe { std::slice::from_raw_parts_mut(request.memory, request.len as usize) };
        let file = &self.files[request.file as usize];
        let moved = match request.direction {
            Direction::Read => file.read_at(bytes, request.offset),
            Direction::Write => file.write_at(bytes, request.offset),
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
