//! What a worker's file holds, and the making and checking of a whole tensor between passes.

use rayon::prelude::*;

use super::file_map::{FileMap, WriteHistory};
use crate::measure::data::{Data, Mismatch};
use crate::model::geometry::Geometry;
use crate::model::op::Direction;

pub struct FileContents {
    /// As it was filled.
    pub data: Data,
    read_passes: u64,
    writes: WriteHistory,
    /// A region that the latest turn has moved some of, and how much of it.
    pub latest_region: (u64, f64),
}

impl FileContents {
    pub fn new(data: Data) -> Self {
        Self { data, read_passes: 0, writes: WriteHistory::default(), latest_region: (0, 1.0) }
    }

    pub fn passes(&self, direction: Direction) -> u64 {
        if direction == Direction::Read { self.read_passes } else { self.writes.passes() }
    }

    /// After a turn that moved `bytes`. Its last pass counts even if it was not finished.
    pub fn advance(&mut self, direction: Direction, map: FileMap, read_lens: &[usize], bytes: u64) {
        let Geometry { tensor, regions, .. } = map.geometry;
        let (before, passes) = (self.passes(direction), bytes.div_ceil(tensor.0));
        match direction {
            Direction::Read => self.read_passes += passes,
            Direction::Write => self.writes.add(map, read_lens, passes),
        }
        let extent = if map.is_scattered { tensor.0 * regions } else { tensor.0 };
        let last_whole = before + (bytes / tensor.0).saturating_sub(1);
        self.latest_region = (last_whole % regions, (bytes as f64 / extent as f64).min(1.0));
    }

    /// Puts into `tensor` what the next write pass is to write.
    pub fn fill(&self, mut tensor: &mut [u8], map: &FileMap) {
        let pass = self.writes.passes();
        let blocks = map.blocks().map(|block| {
            (block.start, tensor.split_off_mut(..block.len()).expect("the blocks tile the tensor"))
        });
        blocks.par_bridge().for_each(|(position, bytes)| {
            let offset = map.offset(position, pass % map.geometry.regions);
            Data { offset, generation: pass + 1, ..self.data }.fill(bytes);
        });
    }

    /// Checks a `tensor` that was read from where the latest pass in `direction` went.
    pub fn check(
        &self,
        tensor: &[u8],
        map: &FileMap,
        direction: Direction,
    ) -> Result<(), Mismatch> {
        let pass = (self.passes(direction) - 1) % map.geometry.regions;
        let mismatches = map.blocks().par_bridge().filter_map(|block| {
            let (position, mut bytes) = (block.start, &tensor[block]);
            let mut offset = map.offset(position, pass);
            while !bytes.is_empty() {
                let (generation, len) = self.writes.generation_at(offset);
                let run = bytes.split_off(..len.min(bytes.len()))?;
                if let Err(mismatch) = (Data { offset, generation, ..self.data }).check(run) {
                    return Some((position, mismatch));
                }
                offset += run.len() as u64;
            }
            None
        });
        mismatches.min_by_key(|(position, _)| *position).map_or(Ok(()), |(_, first)| Err(first))
    }
}
