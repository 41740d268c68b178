//! Blocking copies to a GPU from any host memory, as a model's loader makes them.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::tensor::GpuTensor;
use crate::engine::{Buffer, Span};
use crate::model::point::Pages;
use crate::sys::cuda::Stream;
use crate::sys::mapping::Mapping;

/// Writes a GPU's tensor round and round.
pub struct Uploader {
    stream: Stream,
    tensor: Arc<GpuTensor>,
    used: usize,
}

impl Uploader {
    /// To the tensor that `span` is paired with.
    pub fn beside(span: &Span) -> io::Result<Self> {
        let tensor = Arc::clone(span.gpu().ok_or(io::ErrorKind::NotFound)?);
        Ok(Self { stream: Stream::new(tensor.memory.context)?, tensor, used: 0 })
    }

    /// New memory on huge pages, pinned. It is paired with this tensor if that is long enough.
    pub fn staging_buffer(&self, len: usize) -> io::Result<Buffer> {
        let (mut buffer, own) = (Buffer::new(len, Pages::Huge)?, &self.tensor.memory);
        buffer.pair_with(Some(match len <= own.len() {
            true => Arc::clone(&self.tensor),
            false => GpuTensor::in_context(own.context, len)?.into(),
        }));
        buffer.pin().map(|()| buffer)
    }

    /// Gives their length.
    pub fn upload(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: they are borrowed.
        unsafe { self.upload_from(bytes.as_ptr(), bytes.len()) }.map(|()| bytes.len())
    }

    /// The driver takes the page faults.
    pub fn upload_mapped(&mut self, mapping: &Mapping, bytes: Range<u64>) -> io::Result<usize> {
        let mut outcome = Ok(());
        let len =
            mapping.guarded(bytes.start, (bytes.end - bytes.start) as usize, |host, len| {
                // SAFETY: `guarded` gives that many mapped bytes.
                outcome = unsafe { self.upload_from(host, len) }
            })?;
        outcome.map(|()| len)
    }

    /// # Safety
    /// `len` bytes at `host` are mapped.
    unsafe fn upload_from(&mut self, host: *const u8, len: usize) -> io::Result<()> {
        let (memory, mut sent) = (&self.tensor.memory, 0);
        while sent < len {
            let piece = (len - sent).min(memory.len() - self.used);
            // SAFETY: the copy only reads them, and is waited for. After an error, the driver
            // does no more work for this process.
            unsafe { self.stream.upload(memory.at(self.used, piece), host.add(sent), piece) }
                .and_then(|()| self.stream.finish())
                .map_err(|cause| io::Error::other(format!("its copy to the GPU met {cause}")))?;
            (self.used, sent) = ((self.used + piece) % memory.len(), sent + piece);
        }
        Ok(())
    }
}
