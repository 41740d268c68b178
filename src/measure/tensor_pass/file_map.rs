//! Where in the file each block of the tensor goes in each pass, and which write a byte is from.
//!
//! A file is a row of regions, each the size of the tensor. A block keeps its position within a
//! region, so any run of as many passes as there are regions moves every byte of the file once.

use std::ops::Range;

use crate::measure::data::mix;
use crate::model::geometry::Geometry;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileMap {
    pub geometry: Geometry,
    pub threads: u32,
    pub block_size: usize,
    /// Whether each block has a region of its own, rather than all having the same.
    pub is_scattered: bool,
}

impl FileMap {
    /// For the block that starts at `position` in the tensor. `pass` is below the count of regions.
    #[inline]
    pub fn offset(&self, position: usize, pass: u64) -> u64 {
        let (region, regions) = (self.shift(position) + pass, self.geometry.regions);
        let region = if region < regions { region } else { region - regions };
        region * self.geometry.tensor.0 + position as u64
    }

    /// The blocks of all threads, as ranges of the tensor.
    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        let size = self.block_size;
        self.geometry.slices(self.threads).into_iter().flat_map(move |slice| {
            slice.clone().step_by(size).map(move |start| start..slice.end.min(start + size))
        })
    }

    #[inline]
    fn shift(&self, position: usize) -> u64 {
        let scaled = |bits: u64| (u128::from(bits) * u128::from(self.geometry.regions)) >> 64;
        if self.is_scattered { scaled(mix(position as u64)) as u64 } else { 0 }
    }
}

/// The passes that have written to a file since it was filled. Pass `n` writes generation `n + 1`.
#[derive(Default)]
pub struct WriteHistory(Vec<Writes>);

struct Writes {
    map: FileMap,
    slices: Vec<Range<usize>>,
    /// For each slice, how much of its start was read instead.
    read_lens: Vec<usize>,
    passes: Range<u64>,
}

impl WriteHistory {
    pub fn passes(&self) -> u64 {
        self.0.last().map_or(0, |last| last.passes.end)
    }

    pub fn add(&mut self, map: FileMap, read_lens: &[usize], count: u64) {
        let passes = self.passes()..self.passes() + count;
        match self.0.last_mut().filter(|last| last.map == map && last.read_lens == read_lens) {
            Some(last) => last.passes.end = passes.end,
            None => {
                let (slices, read_lens) = (map.geometry.slices(map.threads), read_lens.to_vec());
                self.0.push(Writes { map, slices, read_lens, passes })
            }
        }
        let last = &self.0[self.0.len() - 1].passes;
        if last.end - last.start >= map.geometry.regions && read_lens.iter().all(|it| *it == 0) {
            self.0.drain(..self.0.len() - 1);
        }
    }

    /// The generation of the byte at `offset`, and how many bytes from there surely share it.
    pub fn generation_at(&self, offset: u64) -> (u64, usize) {
        let mut len = usize::MAX;
        for Writes { map, slices, read_lens, passes } in self.0.iter().rev() {
            let Geometry { tensor, regions, .. } = map.geometry;
            let (region, position) = (offset / tensor.0, (offset % tensor.0) as usize);
            let thread = slices.partition_point(|slice| slice.end <= position);
            let slice = &slices[thread];
            let block = position - (position - slice.start) % map.block_size;
            len = len.min(slice.end.min(block + map.block_size) - position);
            // The block's region goes up by one with each pass.
            let passes_ago = (map.shift(block) + passes.end + regions - 1 - region) % regions;
            if passes_ago < passes.end - passes.start && block - slice.start >= read_lens[thread] {
                return (passes.end - passes_ago, len);
            }
        }
        (0, len)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::size::Size;

    proptest! {
        #![proptest_config(crate::model::seeded_cases(128))]

        #[test]
        fn each_sector_is_known_by_its_last_write_and_a_cycle_covers_the_file_once(
            sectors in 1..90u64,
            regions in 1..9u64,
            points in prop::collection::vec(
                (1..5u32, 1..12usize, any::<bool>(), 1..10u64, 0..3usize),
                1..6,
            ),
        ) {
            let geometry = Geometry { alignment: Size(512), tensor: Size(sectors * 512), regions };
            let mut file = vec![0; (sectors * regions) as usize];
            let mut history = WriteHistory::default();
            for (threads, block, is_scattered, count, reads) in points {
                let map = FileMap { geometry, threads, block_size: block * 512, is_scattered };
                let (first, slices) = (history.passes(), geometry.slices(threads));
                let read_len = reads * map.block_size;
                let is_read = |at| {
                    slices.iter().any(|it| it.contains(&at) && at < it.start + read_len)
                };
                for pass in first..first + count {
                    for block in map.blocks().filter(|block| !is_read(block.start)) {
                        let start = map.offset(block.start, pass % regions) as usize / 512;
                        for sector in &mut file[start..][..block.len() / 512] {
                            prop_assert!(*sector <= first || *sector + regions == pass + 1);
                            *sector = pass + 1;
                        }
                    }
                }
                history.add(map, &vec![read_len; slices.len()], count);
                for (sector, generation) in file.iter().enumerate() {
                    let (known, len) = history.generation_at(sector as u64 * 512);
                    prop_assert!(known == *generation && len >= 512);
                    prop_assert!(file[sector..].iter().take(len / 512).all(|it| *it == known));
                }
            }
        }
    }
}
