//! Where a loader puts the weights: on a GPU, or in touched memory that stands for one.

use std::io;
use std::ops::Range;

use crate::engine::{Buffer, Mapping, Span, Uploader};
use crate::model::point::Pages;

/// `memcpy` reads the end of its source first. That fault would throw the readahead off, where
/// torch copies from front to back.
const COPIED_AT_ONCE: usize = 16 << 10;

/// A file's bytes.
#[derive(Clone, Copy)]
pub enum Contents<'a> {
    Mapped(&'a Mapping),
    Read(&'a [u8]),
}

pub struct Device {
    /// It is written round and round. Beside a GPU, it holds what has yet to be sent.
    memory: Span,
    used: usize,
    gpu: Option<Uploader>,
}

impl Device {
    pub fn new(memory: Span, gpu: Option<Uploader>) -> Self {
        Self { memory, used: 0, gpu }
    }

    pub fn is_gpu(&self) -> bool {
        self.gpu.is_some()
    }

    /// A new buffer for direct reads, which is pinned if there is a GPU.
    pub fn staging_buffer(&self, len: usize) -> io::Result<Buffer> {
        match &self.gpu {
            Some(gpu) => gpu.staging_buffer(len),
            None => Buffer::new(len, Pages::Huge),
        }
    }

    /// Gives the length of `bytes`.
    pub fn copy(&mut self, source: Contents, bytes: Range<u64>) -> io::Result<usize> {
        let len = (bytes.end - bytes.start) as usize;
        match (&mut self.gpu, source) {
            (None, _) => self.gather(source, bytes),
            (Some(gpu), Contents::Mapped(file)) => at_least(len, gpu.upload_mapped(file, bytes)?),
            (Some(gpu), Contents::Read(all)) => gpu.upload(&all[bytes.start as usize..][..len]),
        }
    }

    pub fn copy_all(&mut self, source: &[u8]) -> io::Result<usize> {
        self.copy(Contents::Read(source), 0..source.len() as u64)
    }

    /// As `copy`, but a GPU gets the bytes only with `send_gathered`.
    pub fn gather(&mut self, source: Contents, bytes: Range<u64>) -> io::Result<usize> {
        let mut offset = bytes.start;
        while offset < bytes.end {
            let free = &mut self.memory.bytes()[self.used..];
            let len = free.len().min((bytes.end - offset) as usize).min(COPIED_AT_ONCE);
            let (is_last, piece) = (len == free.len(), &mut free[..len]);
            match source {
                Contents::Mapped(file) => _ = at_least(len, file.read_at(piece, offset)?)?,
                Contents::Read(all) => piece.copy_from_slice(&all[offset as usize..][..len]),
            }
            (self.used, offset) = (self.used + len, offset + len as u64);
            if is_last {
                self.send_gathered()?;
                self.used = 0;
            }
        }
        Ok((bytes.end - bytes.start) as usize)
    }

    pub fn send_gathered(&mut self) -> io::Result<()> {
        let Some(gpu) = &mut self.gpu else { return Ok(()) };
        gpu.upload(&self.memory.bytes()[..std::mem::take(&mut self.used)]).map(drop)
    }

    /// For data that lies in memory which the kernel still has.
    pub fn copy_within(&mut self, mut len: usize) {
        let memory = self.memory.bytes();
        let half = memory.len() / 2;
        while len > 0 {
            let piece = len.min(half - self.used);
            memory.copy_within(self.used..self.used + piece, half + self.used);
            (self.used, len) = ((self.used + piece) % half, len - piece);
        }
    }
}

/// Refuses a read that has met the file's end.
pub fn at_least(needed: usize, read: usize) -> io::Result<usize> {
    if read >= needed { Ok(read) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
