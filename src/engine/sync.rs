//! One blocking call at a time: `pread` and `pwrite`, or a copy to or from a mapping.

use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use super::files;
use super::queue::{Files, Queue, Request, Slot};
use crate::model::op::Direction;
use crate::sys::mapping::Mapping;

pub struct SyncQueue<'a> {
    files: &'a Files,
    /// For each file, or for none.
    mappings: Vec<Mapping>,
    pushed: Option<(Slot, Request)>,
    done: Option<(Slot, i64)>,
}

impl<'a> SyncQueue<'a> {
    /// The mappings end with it, since the page cache keeps whatever is mapped.
    pub fn new(files: &'a Files, is_mapped: bool) -> io::Result<Self> {
        let mapped = files.iter().filter(|_| is_mapped);
        let mappings = mapped.map(|file| Mapping::of(file, files::is_writable(file)));
        Ok(Self { files, mappings: mappings.collect::<io::Result<_>>()?, pushed: None, done: None })
    }
}

// SAFETY: a slot is yielded after its call has returned.
unsafe impl Queue for SyncQueue<'_> {
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        assert!(self.pushed.replace((slot, request)).is_none(), "the sync engine has depth 1");
    }

    fn enter(&mut self, _wait_for: usize, _timeout: Option<Duration>) -> io::Result<()> {
        let Some((slot, request)) = self.pushed.take() else { return Ok(()) };
        // SAFETY: `push`'s caller keeps this memory mapped and untouched until it is reaped.
        let bytes = unsafe { std::slice::from_raw_parts_mut(request.memory, request.len as usize) };
        let (file, offset) = (request.file as usize, request.offset);
        let moved = match (request.direction, self.mappings.get(file)) {
            (Direction::Read, None) => self.files[file].read_at(bytes, offset),
            (Direction::Write, None) => self.files[file].write_at(bytes, offset),
            (Direction::Read, Some(mapping)) => mapping.read_at(bytes, offset),
            (Direction::Write, Some(mapping)) => mapping.write_at(bytes, offset),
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
