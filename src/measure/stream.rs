//! One tensor of a worker: its buffer on the host, its place on a GPU, and what they hold.

use std::io;
use std::sync::Arc;

use super::data::{self, Data};
use super::error::RunError;
use crate::engine::{Buffer, GpuTensor};
use crate::model::op::Direction;
use crate::model::placement::Place;
use crate::model::point::{Memory, Pages};
use crate::model::size::{GIB, Size};

/// The first copy is slow, and the median leaves it out.
const TIMED_COPIES: usize = 5;

/// A buffer that some threads share, each with a slice of it.
pub struct Stream {
    pub buffer: Buffer,
    /// How much of the buffers is on huge pages, once somebody has looked.
    pub huge_share: Option<f64>,
    /// Where the current point has the tensor.
    memory: Memory,
    is_touched: bool,
    /// Whether the host and the GPU hold sectors that only need new stamps to be written.
    has_data: [bool; 2],
    /// Whether [`Self::touch_on_one_cpu`] chose its pages, which a new buffer would not get again.
    keeps_pages: bool,
    /// Such a stream, while other pages are in use.
    set_aside: Option<Box<Self>>,
}

impl Stream {
    pub(super) fn new(len: usize, pages: Pages) -> io::Result<Self> {
        let (buffer, memory) = (Buffer::new(len, pages)?, Memory::Cpu);
        let (huge_share, is_touched, has_data, keeps_pages, set_aside) = Default::default();
        Ok(Self { buffer, huge_share, memory, is_touched, has_data, keeps_pages, set_aside })
    }

    /// Unless it keeps its pages, only one buffer has memory at a time.
    pub(super) fn use_pages(&mut self, pages: Pages) -> io::Result<()> {
        if self.buffer.pages() != pages {
            let mut next = match self.set_aside.take() {
                Some(kept) => Self { has_data: [false; 2], ..*kept },
                None => Self::new(self.buffer.capacity(), pages)?,
            };
            next.buffer.pair_with(self.buffer.gpu().cloned());
            let last = std::mem::replace(self, next);
            self.set_aside = last.keeps_pages.then(|| Box::new(last));
        }
        Ok(())
    }

    /// Pinning takes the page faults, so the buffer must have been touched.
    pub(super) fn use_memory(&mut self, memory: Memory) -> Result<(), RunError> {
        self.memory = memory;
        let (readied, what) = match (memory, self.buffer.gpu().map(Arc::as_ref)) {
            (Memory::Cpu, _) => return Ok(()),
            (Memory::Gpu, _) => (self.buffer.pin(), "pin the host's buffer for the GPU"),
            (Memory::Gds, gpu) => {
                (gpu.map_or(Ok(()), GpuTensor::register), "register the tensor with cuFile")
            }
        };
        let size = Size(self.buffer.capacity() as u64).rounded();
        readied.map_err(|cause| RunError::Failed(format!("cannot {what} ({size}): {cause}")))
    }

    /// Takes the page faults now, off the clock.
    pub(super) fn touch(&mut self, place: &Place) {
        if !std::mem::replace(&mut self.is_touched, true) {
            data::touch(&mut self.buffer, place);
        }
    }

    /// Takes the first page faults on one CPU, and keeps those pages.
    pub(super) fn touch_on_one_cpu(&mut self, most: usize, place: &Place) {
        data::touch_on_one_cpu(&mut self.buffer, most, place);
        self.keeps_pages = true;
    }

    pub(super) fn forget_data(&mut self) {
        self.has_data = [false; 2];
    }

    /// Must come before writes that only stamp the sectors. Reads of written data keep them valid.
    pub fn fill_once(&mut self) -> Result<(), RunError> {
        let place = usize::from(self.memory != Memory::Cpu);
        if !self.has_data[place] {
            let data = Data { seed: fastrand::u64(..), file: 0, offset: 0, generation: 0 };
            data.fill(self.buffer.bytes());
            self.copy(Direction::Read)?;
            (self.has_data[0], self.has_data[place]) = (true, true);
        }
        Ok(())
    }

    /// Makes the whole tensor. One on a GPU leaves nothing on the host that could pass for it.
    pub fn put(&mut self, make: impl FnOnce(&mut [u8])) -> Result<(), RunError> {
        self.forget_data();
        make(self.buffer.bytes());
        self.copy(Direction::Read).map(|()| self.spoil_the_hosts_copy())
    }

    /// Before a checked read, so that a read that does nothing cannot pass.
    pub fn spoil(&mut self) -> Result<(), RunError> {
        self.put(data::spoil)
    }

    /// What the tensor holds, wherever it is.
    pub fn get(&mut self) -> Result<&[u8], RunError> {
        self.spoil_the_hosts_copy();
        self.copy(Direction::Write).map(|()| &*self.buffer.bytes())
    }

    fn spoil_the_hosts_copy(&mut self) {
        if self.memory != Memory::Cpu {
            data::spoil(self.buffer.bytes());
        }
    }

    fn copy(&mut self, direction: Direction) -> Result<(), RunError> {
        match self.memory {
            Memory::Cpu => Ok(()),
            _ => copy_all(&mut [&mut self.buffer], direction).map(drop),
        }
    }

    /// In GiB/s, of copying all these tensors to or from their GPUs at once, each in one piece.
    pub(super) fn copy_speed(streams: &mut [&mut Self], way: Direction) -> Result<f64, RunError> {
        streams.iter_mut().for_each(|stream| stream.forget_data());
        let mut buffers = Vec::from_iter(streams.iter_mut().map(|stream| &mut stream.buffer));
        let bytes: usize = buffers.iter().map(|buffer| buffer.capacity()).sum();
        let each = (0..TIMED_COPIES).map(|_| copy_all(&mut buffers, way));
        let mut seconds = each.collect::<Result<Vec<_>, _>>()?;
        seconds.sort_by(f64::total_cmp);
        Ok(bytes as f64 / GIB as f64 / seconds[TIMED_COPIES / 2])
    }
}

/// A GPU that has failed takes no more work from this process.
fn copy_all(buffers: &mut [&mut Buffer], direction: Direction) -> Result<f64, RunError> {
    Buffer::copy_all(buffers, direction).map_err(|cause| {
        RunError::Stuck(format!("a copy to or from the GPU failed: {cause}; look in dmesg for Xid"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_chosen_pages_outlast_a_turn_on_other_pages() {
        for keeps_pages in [true, false] {
            let mut stream = Stream { keeps_pages, ..Stream::new(4096, Pages::Normal).unwrap() };
            stream.buffer.bytes()[0] = 7;
            for pages in [Pages::Huge, Pages::Normal, Pages::Huge, Pages::Normal] {
                stream.use_pages(pages).unwrap();
                assert_eq!(stream.buffer.pages(), pages);
                assert_eq!(stream.buffer.bytes()[0] == 7, keeps_pages && pages == Pages::Normal);
            }
        }
    }
}
