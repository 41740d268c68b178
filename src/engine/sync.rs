//! One blocking call at a time: `pread` and `pwrite`, a copy to or from a mapping, or cuFile's.

use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use super::files;
use super::queue::{Files, Queue, Request, Slot};
use crate::model::op::Direction;
use crate::sys::mapping::Mapping;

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

/// The mappings end with it, since the page cache keeps whatever is mapped.
pub fn on_files(files: &Files, is_mapped: bool) -> io::Result<impl Queue> {
    let mapped = files.iter().filter(|_| is_mapped);
    let mappings = mapped.map(|file| Mapping::of(file, files::is_writable(file)));
    let mappings = mappings.collect::<io::Result<Vec<_>>>()?;
    Ok(SyncQueue::new(move |request: Request| {
        // SAFETY: `push`'s caller keeps this memory mapped and untouched until it is reaped.
        let bytes = unsafe { std::slice::from_raw_parts_mut(request.memory, request.len as usize) };
        let (file, offset) = (request.file as usize, request.offset);
        let moved = match (request.direction, mappings.get(file)) {
            (Direction::Read, None) => files[file].read_at(bytes, offset),
            (Direction::Write, None) => files[file].write_at(bytes, offset),
            (Direction::Read, Some(mapping)) => mapping.read_at(bytes, offset),
            (Direction::Write, Some(mapping)) => mapping.write_at(bytes, offset),
        };
        Ok(match moved {
            Ok(moved) => moved as i64,
            Err(error) => -i64::from(error.raw_os_error().unwrap_or(libc::EIO)),
        })
    }))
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
