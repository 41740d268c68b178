//! One blocking call at a time: `pread` and `pwrite` as the engine of last resort, or cuFile's.

use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use super::queue::{Files, Queue, Request, Slot};
use crate::model::op::Direction;

pub struct SyncQueue<F> {
    /// Makes a request, and gives its result as `reap` does.
    call: F,
    pushed: Option<(Slot, Request)>,
    done: Option<(Slot, i64)>,
}

impl<F: FnMut(Request) -> io::Result<i64>> SyncQueue<F> {
    pub fn new(call: F) -> Self {
        Self { call, pushed: None, done: None }
    }
}

pub fn on_files(files: &Files) -> impl Queue {
    SyncQueue::new(|request: Request| {
        // SAFETY: `push`'s caller keeps this memory mapped and untouched until it is reaped.
        let bytes = unsafe { std::slice::from_raw_parts_mut(request.memory, request.len as usize) };
        let file = &files[request.file as usize];
        let moved = match request.direction {
            Direction::Read => file.read_at(bytes, request.offset),
            Direction::Write => file.write_at(bytes, request.offset),
        };
        Ok(match moved {
            Ok(moved) => moved as i64,
            Err(error) => -i64::from(error.raw_os_error().unwrap_or(libc::EIO)),
        })
    })
}

// SAFETY: a slot is yielded after its call has returned.
unsafe impl<F: FnMut(Request) -> io::Result<i64>> Queue for SyncQueue<F> {
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        assert!(self.pushed.replace((slot, request)).is_none(), "the sync engine has depth 1");
    }

    fn enter(&mut self, _wait_for: usize, _timeout: Option<Duration>) -> io::Result<()> {
        if let Some((slot, request)) = self.pushed.take() {
            self.done = Some((slot, (self.call)(request)?));
        }
        Ok(())
    }

    fn reap(&mut self) -> Option<(Slot, i64)> {
        self.done.take()
    }
}
