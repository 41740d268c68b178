//! What one thread of a loader does with blocking calls and page faults.

use std::fs::File;
use std::hint::black_box;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::blocks::Blocks;
use super::files::ModelFile;
use super::loader::KEPT_AT_ONCE;
use crate::engine::{Buffer, Calls, Fault, Mapping, Span, files, now_ns};
use crate::model::op::Direction::Read;
use crate::model::point::Pages;
use crate::weights::shard::StoredTensor;

/// A stop is seen between two such pieces.
const PIECE: usize = 64 << 20;
/// `memcpy` reads the end of its source first. That fault would throw the readahead off, where
/// torch copies from front to back.
const COPIED_AT_ONCE: usize = 16 << 10;

pub struct Reader {
    pub model: Arc<[ModelFile]>,
    /// Its own, and their count.
    pub rank: (u32, u32),
    /// What direct reads are a multiple of.
    pub sector: u64,
    /// What a loader with blocks reads at once.
    pub block: u64,
    pub device: Device,
}

/// Touched memory that stands for the GPU's. It is written round and round.
pub struct Device {
    memory: Span,
    used: usize,
}

impl Device {
    pub fn new(memory: Span) -> Self {
        Self { memory, used: 0 }
    }

    /// `copy` gets each piece, and the offset of its start. Gives their length.
    fn fill(
        &mut self,
        bytes: Range<u64>,
        mut copy: impl FnMut(&mut [u8], u64) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let (memory, mut offset) = (self.memory.bytes(), bytes.start);
        while offset < bytes.end {
            let len =
                (memory.len() - self.used).min((bytes.end - offset) as usize).min(COPIED_AT_ONCE);
            at_least(len, copy(&mut memory[self.used..][..len], offset)?)?;
            (self.used, offset) = ((self.used + len) % memory.len(), offset + len as u64);
        }
        Ok((bytes.end - bytes.start) as usize)
    }

    fn copy(&mut self, source: &[u8]) -> io::Result<usize> {
        self.fill(0..source.len() as u64, |piece, offset| {
            piece.copy_from_slice(&source[offset as usize..][..piece.len()]);
            Ok(piece.len())
        })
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

impl Reader {
    /// safetensors: maps each file, and copies the rank's slice of each tensor out of it.
    pub fn map_and_copy(&mut self, calls: &mut Calls) -> Result<(), Fault> {
        for own in self.model.iter() {
            header(own, calls)?;
            let mapping = map(own)?;
            for tensor in &own.shard.tensors {
                take(tensor, self.rank, own, calls, |bytes| {
                    self.device.fill(bytes, |piece, offset| mapping.read_at(piece, offset))
                })?;
            }
            calls.include(|| drop(mapping))?;
        }
        Ok(())
    }

    /// vLLM's eager strategy: reads each file into new memory, and copies all tensors into more.
    /// Those of the file before are freed only then.
    pub fn read_whole(&mut self, calls: &mut Calls) -> Result<(), Fault> {
        let mut earlier = None;
        for own @ ModelFile { path, shard, .. } in self.model.iter() {
            let (file, mut read) = (open(own, false)?, allocate(own, shard.len)?);
            for (piece, offset) in read.bytes().chunks_mut(PIECE).zip((0..).step_by(PIECE)) {
                calls.read(path, || file.read_exact_at(piece, offset).map(|()| piece.len()))?;
            }
            let mut tensors = allocate(own, shard.len)?;
            for (to, from) in tensors.bytes().chunks_mut(PIECE).zip(read.bytes().chunks(PIECE)) {
                calls.include(|| to.copy_from_slice(from))?;
            }
            drop(read);
            let tensors = earlier.insert(tensors).bytes();
            for bytes in shard.tensors.iter().flat_map(|it| it.slice(self.rank.0, self.rank.1)) {
                let slice = &tensors[bytes.start as usize..bytes.end as usize];
                calls.transfer(Read, path, || self.device.copy(slice))?;
            }
        }
        calls.include(|| drop(earlier))
    }

    /// vLLM's prefetch: reads the rank's share of the files into the page cache, one on each
    /// thread, for as long as any rank is loading.
    pub fn prefetch(
        &mut self,
        next: &AtomicUsize,
        loading: &AtomicUsize,
        calls: &mut Calls,
    ) -> Result<(), Fault> {
        let (rank, ranks) = (self.rank.0 as usize, self.rank.1 as usize);
        while let Some(own) = self.model.get(rank + ranks * next.fetch_add(1, Ordering::Relaxed)) {
            let (file, mut buffer) = (open(own, false)?, allocate(own, self.block)?);
            for offset in (0..own.shard.len).step_by(buffer.capacity()) {
                if loading.load(Ordering::Relaxed) == 0 {
                    return Ok(());
                }
                calls.read(&own.path, || file.read_at(buffer.bytes(), offset))?;
            }
        }
        Ok(())
    }

    /// fastsafetensors: reads blocks into its own buffer, and copies each on. `opened` are the
    /// model's files.
    pub fn read_blocks(
        &mut self,
        blocks: &Blocks,
        opened: &[Arc<File>],
        calls: &mut Calls,
    ) -> Result<(), Fault> {
        // On ordinary pages, a virtual disk's speed would depend on how scattered they happen to
        // be, and those that the last load has freed are the worst.
        let buffer = Buffer::new((self.block + self.sector) as usize, Pages::Huge);
        let mut buffer = buffer.map_err(|cause| fault(&self.model[0], cause))?;
        while let Some((number, bytes)) = blocks.take() {
            let own = &self.model[number];
            if bytes.start == own.shard.data_start {
                header(own, calls)?;
            }
            calls.read(&own.path, || {
                self.device.copy(read_sectors(&opened[number], bytes, self.sector, buffer.bytes())?)
            })?;
        }
        Ok(())
    }

    /// What a queue of whole sectors leaves of each file.
    pub fn read_ends(&mut self, opened: &[Arc<File>], calls: &mut Calls) -> Result<(), Fault> {
        let own = self.model.iter().zip(opened).skip(self.rank.0 as usize);
        let mut buffer = allocate(&self.model[0], self.sector)?;
        for (ModelFile { path, shard, .. }, file) in own.step_by(self.rank.1 as usize) {
            let end = shard.len - shard.len % self.sector..shard.len;
            calls.read(path, || Ok(read_sectors(file, end, self.sector, buffer.bytes())?.len()))?;
        }
        Ok(())
    }

    /// llama.cpp's mapping, whose pages are all faulted in and then used where they are.
    pub fn populate(&mut self, calls: &mut Calls) -> Result<(), Fault> {
        let mut kept = Vec::new();
        for own @ ModelFile { path, shard, .. } in self.model.iter() {
            header(own, calls)?;
            let mapping = map(own)?;
            for start in (0..shard.len).step_by(PIECE) {
                let pages = start..shard.len.min(start + PIECE as u64);
                let mut pages = pages.step_by(rustix::param::page_size());
                // The compiler would leave out a read whose byte nobody looks at.
                let touch = |_, page| mapping.read_at(black_box(&mut [0]), page);
                calls.read(path, || pages.try_fold(0, touch))?;
            }
            kept.push(mapping);
        }
        Ok(())
    }

    /// llama.cpp without a mapping: reads each tensor into new memory. A direct read goes through
    /// a buffer that is allocated for it.
    pub fn read_tensors(&mut self, is_direct: bool, calls: &mut Calls) -> Result<(), Fault> {
        let (mut kept, mut used) = (allocate(&self.model[0], KEPT_AT_ONCE)?, 0);
        for own @ ModelFile { path, shard, .. } in self.model.iter() {
            header(own, calls)?;
            let file = open(own, is_direct)?;
            let pieces = shard.tensors.iter().flat_map(|it| pieces(&it.bytes, KEPT_AT_ONCE / 2));
            for bytes in pieces {
                let len = (bytes.end - bytes.start) as usize;
                if used + len > kept.capacity() {
                    (kept, used) = (allocate(own, KEPT_AT_ONCE)?, 0);
                }
                let tensor = &mut kept.bytes()[used..][..len];
                calls.read(path, || match is_direct {
                    true => {
                        let mut own = Buffer::new(len + 2 * self.sector as usize, Pages::Normal)?;
                        tensor.copy_from_slice(read_sectors(
                            &file,
                            bytes,
                            self.sector,
                            own.bytes(),
                        )?);
                        Ok(len)
                    }
                    false => file.read_exact_at(tensor, bytes.start).map(|()| len),
                })?;
                used += len;
            }
        }
        Ok(())
    }
}

/// Each loader begins a file with that, through the page cache.
pub fn header(own: &ModelFile, calls: &mut Calls) -> Result<(), Fault> {
    let (file, mut header) = (open(own, false)?, vec![0; own.shard.data_start as usize]);
    calls.read(&own.path, || file.read_exact_at(&mut header, 0).map(|()| header.len()))
}

/// A tensor is one request.
fn take(
    tensor: &StoredTensor,
    (rank, ranks): (u32, u32),
    own: &ModelFile,
    calls: &mut Calls,
    mut copy: impl FnMut(Range<u64>) -> io::Result<usize>,
) -> Result<(), Fault> {
    let since_ns = now_ns();
    for bytes in tensor.slice(rank, ranks).flat_map(|run| pieces(&run, PIECE as u64)) {
        calls.transfer(Read, &own.path, || copy(bytes))?;
    }
    calls.end_request(Read, since_ns);
    Ok(())
}

fn pieces(bytes: &Range<u64>, most: u64) -> impl Iterator<Item = Range<u64>> + use<> {
    let end = bytes.end;
    bytes.clone().step_by(most as usize).map(move |start| start..end.min(start + most))
}

/// Reads the sectors that hold `bytes`, and gives those.
fn read_sectors<'a>(
    file: &File,
    bytes: Range<u64>,
    sector: u64,
    buffer: &'a mut [u8],
) -> io::Result<&'a [u8]> {
    let start = bytes.start - bytes.start % sector;
    let [from, to, len] = [bytes.start, bytes.end, bytes.end.next_multiple_of(sector)]
        .map(|it| (it - start) as usize);
    let mut read = 0;
    while read < to {
        read += at_least(1, file.read_at(&mut buffer[read..len], start + read as u64)?)?;
    }
    Ok(&buffer[from..to])
}

/// Refuses a read that has met the file's end.
fn at_least(needed: usize, read: usize) -> io::Result<usize> {
    if read >= needed { Ok(read) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn open(own: &ModelFile, is_direct: bool) -> Result<File, Fault> {
    files::open_again(&own.file, is_direct).map_err(|cause| fault(own, cause))
}

fn map(own: &ModelFile) -> Result<Mapping, Fault> {
    let file = open(own, false)?;
    files::advise_sequential(&file).and_then(|()| Mapping::of(&file, false)).map_err(Fault::Mapping)
}

fn allocate(own: &ModelFile, len: u64) -> Result<Buffer, Fault> {
    Buffer::new(len as usize, Pages::Normal).map_err(|cause| fault(own, cause))
}

fn fault(own: &ModelFile, cause: io::Error) -> Fault {
    Fault::File { direction: Read, path: own.path.clone(), cause }
}
