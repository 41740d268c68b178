//! One thread's requests: the blocks of its slice, pass after pass.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use super::barrier::{Admission, PassBarrier};
use super::file_map::FileMap;
use super::order::Order;
use crate::engine::{Io, Next, Source};
use crate::measure::data::{DEDUPLICATION_UNIT, Data};
use crate::model::existing::Extents;
use crate::model::op::Direction;

/// Shuffled requests have no neighbours for the kernel to merge.
const RANDOM_BATCH: u32 = 8;
const SAMPLE_INTERVAL_NS: u64 = 1_000_000;

/// What a thread is to do in a turn.
pub struct Slice {
    pub map: FileMap,
    pub extents: Option<Arc<Extents>>,
    /// Of the tensor.
    pub range: Range<usize>,
    /// So much of its start is read, in whole blocks or else all. The rest is written.
    pub read_len: usize,
    pub shuffle_seed: Option<u64>,
    /// How many passes its file has had in this direction.
    pub earlier_passes: u64,
    pub renewal: Renewal,
    pub next_pass: NextPass,
    pub sampling: Sampling,
}

impl Slice {
    pub fn writes(&self) -> bool {
        self.read_len < self.range.len()
    }
}

/// What a thread does to a write's data just before it sends it.
#[derive(Clone, Copy)]
pub enum Renewal {
    None,
    Stamps(Data),
    Whole(Data),
}

/// When a thread begins its next pass.
#[derive(Clone, Copy, PartialEq)]
pub enum NextPass {
    /// Once all threads have sent the last one.
    WhenSent,
    /// Once all threads have completed the last one, so that no batch has parts of two.
    WhenCompleted,
    /// So that one thread's stall holds up no other's schedule.
    AtOnce,
}

/// When a thread reports its progress.
#[derive(Clone, Copy, PartialEq)]
pub enum Sampling {
    EachPass,
    /// Every millisecond in which something has completed.
    ByTheClock,
    /// Only in `finish`.
    AtTheEnd,
}

/// One thread's part of a pass.
#[derive(Clone, Copy)]
pub struct Sample {
    pub task: usize,
    pub start_ns: u64,
    pub end_ns: u64,
    /// By direction.
    pub bytes: [u64; 2],
    pub is_whole: bool,
}

pub struct SliceSource {
    slice: Slice,
    /// By direction.
    orders: [Order; 2],
    read_blocks: u64,
    random: fastrand::Rng,
    barrier: Arc<PassBarrier>,
    has_arrived: bool,
    begun_passes: u64,
    /// The latest pass, modulo the file's regions.
    region_pass: u64,
    /// When the two passes that can be in flight began, by their number modulo 2.
    starts_ns: [u64; 2],
    completed_bytes: [u64; 2],
    sampled_ns: u64,
    sampled_bytes: [u64; 2],
    sent_samples: usize,
    task: usize,
    samples: Sender<Sample>,
}

impl SliceSource {
    /// `task` tells its samples from those of the other threads.
    pub fn new(
        slice: Slice,
        barrier: Arc<PassBarrier>,
        task: usize,
        samples: Sender<Sample>,
    ) -> Self {
        let [read_blocks, blocks] = [slice.read_len, slice.range.len()]
            .map(|len| len.div_ceil(slice.map.block_size) as u64);
        Self {
            orders: [read_blocks, blocks - read_blocks]
                .map(|it| Order::new(it, slice.shuffle_seed)),
            read_blocks,
            random: fastrand::Rng::new(),
            barrier,
            has_arrived: false,
            begun_passes: 0,
            region_pass: 0,
            starts_ns: [0; 2],
            completed_bytes: [0; 2],
            sampled_ns: 0,
            sampled_bytes: [0; 2],
            sent_samples: 0,
            task,
            samples,
            slice,
        }
    }

    /// Reports what no sample has had yet.
    pub fn finish(&mut self, end_ns: u64) {
        // A pass's sample can be a few requests ahead of one direction, and behind the other.
        let rest =
            [0, 1].map(|way| self.completed_bytes[way].saturating_sub(self.sampled_bytes[way]));
        if rest != [0; 2] {
            self.send_sample(rest, end_ns);
        }
    }

    fn pass_bytes(&self) -> [u64; 2] {
        [self.slice.read_len, self.slice.range.len() - self.slice.read_len].map(|len| len as u64)
    }

    /// Each direction keeps its own order, and chance decides whose turn it is.
    #[inline(always)]
    fn next_block(&mut self) -> Option<(Direction, u64)> {
        let [reads, writes] = self.orders.each_ref().map(Order::left);
        if writes == 0 || (reads > 0 && self.random.u64(..reads + writes) < reads) {
            Some((Direction::Read, self.orders[0].next()?))
        } else {
            Some((Direction::Write, self.read_blocks + self.orders[1].next()?))
        }
    }

    fn send_sample(&mut self, bytes: [u64; 2], end_ns: u64) {
        let is_whole = self.slice.sampling != Sampling::ByTheClock && bytes == self.pass_bytes();
        let start_ns = self.starts_ns[self.sent_samples % 2];
        self.sampled_bytes = [0, 1].map(|way| self.sampled_bytes[way] + bytes[way]);
        (self.sampled_ns, self.sent_samples) = (end_ns, self.sent_samples + 1);
        // Nobody listens once the turn has been abandoned.
        let _ = self.samples.send(Sample { task: self.task, start_ns, end_ns, bytes, is_whole });
    }

    /// Gives the answer for the loop if the pass cannot begin.
    #[cold]
    fn begin_pass(&mut self, now_ns: u64) -> Option<Next> {
        let (pass, Slice { next_pass, range, .. }) = (self.begun_passes, &self.slice);
        let has_completed = self.completed_bytes.iter().sum::<u64>() == pass * range.len() as u64;
        if *next_pass == NextPass::WhenCompleted && !has_completed {
            return Some(Next::Wait);
        }
        if pass == 0 || *next_pass != NextPass::AtOnce {
            if !std::mem::replace(&mut self.has_arrived, true) {
                self.barrier.arrive(now_ns);
            }
            match self.barrier.admission(pass) {
                Admission::Open(since_ns) if pass == 0 => self.starts_ns = [since_ns; 2],
                Admission::Open(since_ns) => self.starts_ns[pass as usize % 2] = since_ns,
                Admission::NotYet => return Some(Next::Wait),
                Admission::Never => return Some(Next::Done),
            }
        }
        (self.has_arrived, self.begun_passes) = (false, pass + 1);
        self.region_pass = (self.slice.earlier_passes + pass) % self.slice.map.geometry.regions;
        self.orders.iter_mut().for_each(|order| _ = order.start());
        None
    }
}

impl Source for SliceSource {
    #[inline(always)]
    fn next(&mut self, now_ns: u64) -> Next {
        let (direction, block) = loop {
            if let Some(block) = self.next_block() {
                break block;
            } else if let Some(answer) = self.begin_pass(now_ns) {
                return answer;
            }
        };
        let Slice { map, extents, range, .. } = &self.slice;
        let position = range.start + block as usize * map.block_size;
        let offset = map.offset(position, self.region_pass);
        let (file, offset) = extents.as_ref().map_or((0, offset), |it| it.locate(offset));
        Next::Io(Io {
            file,
            offset,
            len: map.block_size.min(range.end - position) as u32,
            direction,
            buffer: block as u32,
            due_ns: None,
        })
    }

    #[inline]
    fn fill(&mut self, io: &Io, bytes: &mut [u8]) {
        let generation = self.slice.earlier_passes + self.begun_passes;
        let here = |data| Data { offset: io.offset, generation, ..data };
        match self.slice.renewal {
            Renewal::None => {}
            Renewal::Stamps(data) => here(data).restamp(bytes, DEDUPLICATION_UNIT),
            Renewal::Whole(data) => here(data).fill_piece(bytes),
        }
    }

    #[inline]
    fn completed(&mut self, bytes: [u64; 2], now_ns: u64) {
        self.completed_bytes = bytes;
        let unsampled = bytes[0] + bytes[1] - self.sampled_bytes[0] - self.sampled_bytes[1];
        match self.slice.sampling {
            Sampling::EachPass if unsampled >= self.slice.range.len() as u64 => {
                self.send_sample(self.pass_bytes(), now_ns)
            }
            Sampling::ByTheClock if now_ns >= self.sampled_ns + SAMPLE_INTERVAL_NS => {
                self.finish(now_ns)
            }
            _ => {}
        }
    }

    fn wait(&mut self) {
        self.barrier.wait(self.begun_passes);
    }

    fn largest_batch(&self) -> u32 {
        if self.slice.shuffle_seed.is_some() { RANDOM_BATCH } else { u32::MAX }
    }
}

impl Drop for SliceSource {
    /// After a fault, the other threads must not wait for this one.
    fn drop(&mut self) {
        self.barrier.close();
    }
}
