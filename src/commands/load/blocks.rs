//! Parts of several files, cut into blocks that threads take one after the other.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use crate::engine::{Io, Next, Source};
use crate::model::op::Direction;

pub struct Blocks {
    /// Each with the number of its first block, and its file.
    parts: Vec<(u64, usize, Range<u64>)>,
    size: u64,
    next: AtomicU64,
    end: u64,
}

impl Blocks {
    /// Share number `share` of `shares`, which are contiguous and as equal as can be.
    pub fn new(
        parts: impl IntoIterator<Item = (usize, Range<u64>)>,
        size: u64,
        (share, shares): (u32, u32),
    ) -> Self {
        let mut count = 0;
        let number = |(file, bytes): (usize, Range<u64>)| {
            let first = count;
            count += (bytes.end - bytes.start).div_ceil(size);
            (first, file, bytes)
        };
        let parts = parts.into_iter().map(number).collect();
        let [start, end] = [share, share + 1].map(|it| count * u64::from(it) / u64::from(shares));
        Self { parts, size, next: start.into(), end }
    }

    pub fn left(&self) -> u64 {
        self.end.saturating_sub(self.next.load(Ordering::Relaxed))
    }

    /// A file, and the bytes of it.
    pub fn take(&self) -> Option<(usize, Range<u64>)> {
        let number = Some(self.next.fetch_add(1, Ordering::Relaxed)).filter(|it| *it < self.end)?;
        let (first, file, bytes) = &self.parts[self.parts.partition_point(|it| it.0 <= number) - 1];
        let start = bytes.start + (number - first) * self.size;
        Some((*file, start..bytes.end.min(start + self.size)))
    }
}

/// Keeps a queue full of them.
pub struct BlockSource {
    blocks: Arc<Blocks>,
    buffers: std::iter::Cycle<Range<u32>>,
    /// Hears how many bytes have arrived each time.
    arrivals: Option<mpsc::Sender<u64>>,
    completed: u64,
}

impl BlockSource {
    pub fn new(blocks: Arc<Blocks>, buffers: u32, arrivals: Option<mpsc::Sender<u64>>) -> Self {
        Self { blocks, buffers: (0..buffers).cycle(), arrivals, completed: 0 }
    }
}

impl Source for BlockSource {
    fn next(&mut self, _now_ns: u64) -> Next {
        let Some(((file, bytes), buffer)) = self.blocks.take().zip(self.buffers.next()) else {
            return Next::Done;
        };
        let (file, offset, len) = (file as u32, bytes.start, (bytes.end - bytes.start) as u32);
        Next::Io(Io { file, offset, len, direction: Direction::Read, buffer, due_ns: None })
    }

    fn completed(&mut self, [read, _]: [u64; 2], _now_ns: u64) {
        let new = read - std::mem::replace(&mut self.completed, read);
        self.arrivals.iter().for_each(|copier| _ = copier.send(new));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded_cases(128))]
        #[test]
        fn the_shares_have_each_byte_once(
            parts in prop::collection::vec((0..9u64, 0..30u64), 0..6),
            (size, shares) in (1..12u64, 1..7u32),
        ) {
            let parts = || parts.iter().map(|(start, len)| *start..start + len).enumerate();
            let bytes = |(file, bytes): (usize, Range<u64>)| bytes.map(move |byte| (file, byte));
            let taken = (0..shares).flat_map(|share| {
                let blocks = Blocks::new(parts(), size, (share, shares));
                std::iter::from_fn(move || blocks.take())
            });
            prop_assert!(taken.flat_map(bytes).eq(parts().flat_map(bytes)));
        }
    }
}
