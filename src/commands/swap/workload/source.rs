//! One thread's requests in a batch: its slice of each file in turn.

use crate::engine::{Io, Next, Source};
use crate::measure::data::Data;
use crate::model::op::Direction;

/// The blocks of a thread's span that a batch goes through, round and round.
#[derive(Clone, Copy)]
pub struct Ring {
    pub block_size: u32,
    pub first_block: u32,
    pub blocks: u32,
}

pub struct BatchSource {
    direction: Direction,
    /// Each as its offset and length.
    extents: std::vec::IntoIter<(u64, u64)>,
    ring: Ring,
    /// What to stamp writes with, and how far apart the stamps are.
    stamps: (Data, usize),
    offset: u64,
    left: u64,
    block: u32,
    sent_bytes: u64,
    completed_bytes: u64,
}

impl BatchSource {
    pub fn new(
        direction: Direction,
        extents: Vec<(u64, u64)>,
        ring: Ring,
        stamps: (Data, usize),
    ) -> Self {
        let (offset, left, block, sent_bytes, completed_bytes) = Default::default();
        let extents = extents.into_iter();
        Self { direction, extents, ring, stamps, offset, left, block, sent_bytes, completed_bytes }
    }
}

impl Source for BatchSource {
    #[inline(always)]
    fn next(&mut self, _now_ns: u64) -> Next {
        while self.left == 0 {
            // DeepSpeed finishes one file before it begins the next.
            if self.completed_bytes < self.sent_bytes {
                return Next::Wait;
            }
            let Some(extent) = self.extents.next() else { return Next::Done };
            ((self.offset, self.left), self.block) = (extent, 0);
        }
        let (offset, len) = (self.offset, self.left.min(self.ring.block_size.into()));
        let buffer = self.ring.first_block + self.block;
        self.block = if self.block + 1 < self.ring.blocks { self.block + 1 } else { 0 };
        (self.offset, self.left) = (offset + len, self.left - len);
        self.sent_bytes += len;
        let direction = self.direction;
        Next::Io(Io { file: 0, offset, len: len as u32, direction, buffer, due_ns: None })
    }

    #[inline]
    fn fill(&mut self, io: &Io, bytes: &mut [u8]) {
        let (data, every) = self.stamps;
        Data { offset: io.offset, ..data }.restamp(bytes, every);
    }

    #[inline]
    fn completed(&mut self, [read, written]: [u64; 2], _now_ns: u64) {
        self.completed_bytes = read + written;
    }
}
