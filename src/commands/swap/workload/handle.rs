//! The memory of one of DeepSpeed's aio handles.

use std::ops::Range;

use super::source::Ring;
use crate::model::geometry::Geometry;
use crate::model::op::Direction;
use crate::model::point::Point;
use crate::model::size::{MIB, Size};

/// A larger file goes round a handle's buffer several times, so that any model fits in memory.
const HANDLE_BYTES: u64 = 256 * MIB;

#[derive(Clone, Copy)]
pub struct Handle {
    ring: Ring,
    threads: usize,
    /// Two under `--verify`, where reads must not change the data that is to be written.
    rings_per_thread: u32,
}

impl Handle {
    pub fn new(largest_file: u64, point: &Point, alignment: Size, verifies: bool) -> Self {
        let tensor = Size(largest_file.max(1)).round_up(alignment);
        let longest =
            Geometry { alignment, tensor, regions: 1 }.slices(point.threads)[0].len() as u64;
        let block = point.block_size.0.min(longest);
        // Twice the queue, so that a slow request does not hold up the ones after it.
        let wanted =
            (HANDLE_BYTES / u64::from(point.threads) / block).max(2 * u64::from(point.queue_depth));
        let blocks = wanted.min(longest.div_ceil(block)) as u32;
        Self {
            ring: Ring { block_size: block as u32, first_block: 0, blocks },
            threads: point.threads as usize,
            rings_per_thread: 1 + u32::from(verifies),
        }
    }

    pub fn ring(&self, direction: Direction) -> Ring {
        let is_second = direction == Direction::Write && self.rings_per_thread > 1;
        Ring { first_block: if is_second { self.ring.blocks } else { 0 }, ..self.ring }
    }

    /// One ring over all of a thread's slice.
    pub fn whole_ring(&self) -> Ring {
        Ring { blocks: self.ring.blocks * self.rings_per_thread, ..self.ring }
    }

    pub fn slices(&self) -> Vec<Range<usize>> {
        let len = self.bytes().0 as usize / self.threads;
        (0..self.threads).map(|thread| thread * len..(thread + 1) * len).collect()
    }

    pub fn bytes(&self) -> Size {
        let Ring { block_size, blocks, .. } = self.whole_ring();
        Size(u64::from(block_size) * u64::from(blocks) * self.threads as u64)
    }
}
