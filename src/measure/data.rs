//! The bytes in the files. They neither compress nor deduplicate, and each sector can be checked.
//!
//! A 512-byte sector is a key, a stamp, and a random body that follows from the key. The stamp says
//! where and when the sector belongs. A write renews only stamps, which is cheap enough to be done
//! while other requests are in flight.

use std::ops::Range;

use multiversion::multiversion;
use rayon::prelude::*;

use crate::engine::{Buffer, huge_page_size};
use crate::host::cpus;
use crate::model::placement::{NumberSet, Place};

pub const SECTOR: usize = 512;
/// Storage finds duplicates in runs of this many bytes or more.
pub const DEDUPLICATION_UNIT: usize = 4096;
const KEY: usize = 8;
const STAMP: Range<usize> = KEY..KEY + 24;
/// What a thread takes on at a time.
const PIECE: usize = 2 << 20;
const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
const SPOILED: u8 = 0xA5;

/// Names the data from some offset of a file onwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Data {
    pub seed: u64,
    pub file: u16,
    pub offset: u64,
    /// Counts the writes to the file.
    pub generation: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    #[error("wrong data at offset {offset}")]
    Wrong { offset: u64 },
    #[error("no data arrived for offset {offset}")]
    Missing { offset: u64 },
    #[error("stale data at offset {offset}: it is from write {found}, not from write {expected}")]
    Stale { offset: u64, found: u64, expected: u64 },
    #[error(
        "misplaced data at offset {offset}: it belongs at offset {home} of scratch file {file}"
    )]
    Misplaced { offset: u64, home: u64, file: u16 },
}

impl Data {
    pub fn after(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as u64, ..self }
    }

    /// On all cores.
    pub fn fill(self, bytes: &mut [u8]) {
        let pieces = bytes.par_chunks_mut(PIECE).enumerate();
        pieces.for_each(|(index, piece)| fill_piece(self.after(index * PIECE), piece));
    }

    /// On this thread.
    pub fn fill_piece(self, bytes: &mut [u8]) {
        fill_piece(self, bytes);
    }

    /// Stamps one sector in `every` bytes, which were filled before. `check` needs all stamped.
    #[inline]
    pub fn restamp(self, bytes: &mut [u8], every: usize) {
        // Exactly a page apart, all stamps would compete for one set of the CPU's cache.
        let step = (every - SECTOR).max(SECTOR);
        for place in (0..(bytes.len() + step).saturating_sub(every).max(1)).step_by(step) {
            self.after(place).stamp(&mut bytes[place..]);
        }
    }

    /// Gives the first sector that differs.
    pub fn check(self, bytes: &[u8]) -> Result<(), Mismatch> {
        let pieces = bytes.par_chunks(PIECE).enumerate();
        pieces
            .find_map_first(|(index, piece)| check_piece(self.after(index * PIECE), piece))
            .map_or(Ok(()), Err)
    }

    #[inline(always)]
    fn key(self) -> u64 {
        let place = u64::from(self.file) << 48 | (self.offset / SECTOR as u64);
        mix(self.seed ^ place ^ self.generation.wrapping_mul(GOLDEN))
    }

    /// A counter through a keyed 32-bit mixer, which compiles to vector instructions.
    #[inline(always)]
    fn write(self, key: u64, sector: &mut [u8; SECTOR]) {
        let (low_key, high_key) = (key as u32, (key >> 32) as u32);
        for (index, word) in sector.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let mut bits = (index as u32).wrapping_mul(GOLDEN as u32) ^ low_key;
            bits = (bits ^ bits >> 16).wrapping_mul(0x85EB_CA6B).wrapping_add(high_key);
            bits = (bits ^ bits >> 13).wrapping_mul(0xC2B2_AE35);
            *word = (bits ^ bits >> 16).to_le_bytes();
        }
        sector[..KEY].copy_from_slice(&key.to_le_bytes());
        self.stamp(sector);
    }

    /// A random word, then the place and the generation masked with it, so that they do not
    /// compress either.
    #[inline(always)]
    fn stamp(self, sector: &mut [u8]) {
        let nonce = !self.key();
        let [offset_mask, write_mask] = masks(nonce);
        let words = [
            nonce,
            self.offset ^ offset_mask,
            (self.generation << 16 | u64::from(self.file)) ^ write_mask,
        ];
        sector[STAMP].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    }

    #[cold]
    fn diagnose(self, sector: &[u8; SECTOR]) -> Mismatch {
        let word = |index| word(sector, index);
        let [offset_mask, write_mask] = masks(word(1));
        let write = word(3) ^ write_mask;
        let claimed = Self {
            offset: word(2) ^ offset_mask,
            file: write as u16,
            generation: write >> 16,
            ..self
        };
        let (offset, mut intact) = (self.offset, [0; SECTOR]);
        claimed.write(word(0), &mut intact);
        if sector.iter().all(|byte| *byte == SPOILED) {
            Mismatch::Missing { offset }
        } else if *sector != intact {
            Mismatch::Wrong { offset }
        } else if (claimed.file, claimed.offset) == (self.file, offset) {
            Mismatch::Stale { offset, found: claimed.generation, expected: self.generation }
        } else {
            Mismatch::Misplaced { offset, home: claimed.offset, file: claimed.file }
        }
    }
}

pub fn spoil(bytes: &mut [u8]) {
    bytes.par_chunks_mut(PIECE).for_each(|piece| piece.fill(SPOILED));
}

/// Takes the page faults now, off the clock and on the place's node.
pub fn touch(buffer: &mut Buffer, place: &Place) {
    // Threads that fault on the same huge page each allocate one.
    let piece = PIECE.max(huge_page_size());
    match place.node.map(|node| buffer.prefer_node(node)) {
        // Containers often forbid that call. A page then goes where it is first touched.
        Some(Err(_)) => cpus::on(place.cpus.as_ref(), || touch_piece(buffer.bytes())),
        Some(Ok(())) | None => buffer.bytes().par_chunks_mut(piece).for_each(touch_piece),
    }
}

/// Up to `most` bytes, and always on the same CPU of a place, since each has its own free pages.
pub fn touch_on_one_cpu(buffer: &mut Buffer, most: usize, place: &Place) {
    let all = place.cpus.clone().unwrap_or_else(cpus::allowed);
    let first = NumberSet(all.0.into_iter().take(1).collect());
    // Where that is forbidden, the CPU decides the node.
    let _ = place.node.map(|node| buffer.prefer_node(node));
    let len = most.min(buffer.capacity());
    cpus::on(Some(&first), || touch_piece(&mut buffer.bytes()[..len]));
}

fn touch_piece(bytes: &mut [u8]) {
    bytes.iter_mut().step_by(rustix::param::page_size()).for_each(|byte| *byte = SPOILED);
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2", "x86_64+sse4.1"))]
fn fill_piece(data: Data, bytes: &mut [u8]) {
    for (index, sector) in bytes.as_chunks_mut::<SECTOR>().0.iter_mut().enumerate() {
        let data = data.after(index * SECTOR);
        data.write(data.key(), sector);
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2", "x86_64+sse4.1"))]
fn check_piece(data: Data, bytes: &[u8]) -> Option<Mismatch> {
    let mut expected = [0; SECTOR];
    for (index, sector) in bytes.as_chunks::<SECTOR>().0.iter().enumerate() {
        let data = data.after(index * SECTOR);
        data.write(word(sector, 0), &mut expected);
        if *sector != expected {
            return Some(data.diagnose(sector));
        }
    }
    None
}

#[inline(always)]
fn word(sector: &[u8; SECTOR], index: usize) -> u64 {
    u64::from_le_bytes(sector.as_chunks().0[index])
}

#[inline(always)]
fn masks(nonce: u64) -> [u64; 2] {
    [nonce.wrapping_mul(GOLDEN).rotate_left(32), nonce.swap_bytes().wrapping_mul(GOLDEN)]
}

/// The finaliser of SplitMix64.
#[inline(always)]
pub(super) fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ bits >> 31
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    const DATA: Data = Data { seed: 7, file: 1, offset: 5 << 30, generation: 3 };

    fn bytes_of(data: Data, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        data.fill(&mut bytes);
        bytes
    }

    #[test]
    fn data_does_not_compress() {
        let bytes = bytes_of(DATA, 1 << 20);
        let mut encoder =
            flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(&bytes).unwrap();
        assert!(encoder.finish().unwrap().len() >= bytes.len());
    }

    #[test]
    fn no_sector_repeats_across_offsets_files_generations_or_runs() {
        let kinds = [
            DATA,
            Data { file: 2, ..DATA },
            DATA.after(2 * PIECE),
            Data { generation: 4, ..DATA },
            Data { seed: 1 << 60, ..DATA },
        ];
        let bytes = kinds.map(|data| bytes_of(data, 2 * PIECE)).concat();
        assert_eq!(bytes.chunks(SECTOR).collect::<HashSet<_>>().len(), bytes.len() / SECTOR);
    }

    #[test]
    fn restamped_data_checks_out_at_its_new_place_and_repeats_no_run_of_4k() {
        let (next, old) = (Data { generation: 4, ..DATA.after(PIECE) }, bytes_of(DATA, 64 << 10));
        let mut bytes = old.clone();
        next.restamp(&mut bytes, DEDUPLICATION_UNIT);
        let runs = |bytes: &[u8]| -> HashSet<_> {
            bytes.windows(DEDUPLICATION_UNIT).step_by(SECTOR).map(<[u8]>::to_vec).collect()
        };
        assert!(runs(&old).is_disjoint(&runs(&bytes)));
        next.restamp(&mut bytes, SECTOR);
        assert_eq!(next.check(&bytes), Ok(()));
    }

    proptest! {
        #![proptest_config(crate::model::seeded_cases(128))]
        #[test]
        fn each_kind_of_damage_is_found_and_named(index in 0..16usize, bit in 0..SECTOR * 8) {
            let here = DATA.after(index * SECTOR);
            let (offset, good) = (here.offset, bytes_of(here, SECTOR));
            let with = |sector: &[u8]| {
                let mut bytes = bytes_of(DATA, 16 * SECTOR);
                bytes[index * SECTOR..][..SECTOR].copy_from_slice(sector);
                DATA.check(&bytes)
            };
            let from = |data| with(&bytes_of(data, SECTOR));
            let mut flipped = good.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            prop_assert_eq!(with(&good), Ok(()));
            prop_assert_eq!(with(&flipped), Err(Mismatch::Wrong { offset }));
            prop_assert_eq!(with(&[0; SECTOR]), Err(Mismatch::Wrong { offset }));
            prop_assert_eq!(with(&[SPOILED; SECTOR]), Err(Mismatch::Missing { offset }));
            prop_assert_eq!(
                from(Data { generation: 2, ..here }),
                Err(Mismatch::Stale { offset, found: 2, expected: 3 })
            );
            prop_assert_eq!(
                from(Data { offset: 512, ..here }),
                Err(Mismatch::Misplaced { offset, home: 512, file: 1 })
            );
            prop_assert_eq!(
                from(Data { file: 0, ..here }),
                Err(Mismatch::Misplaced { offset, home: offset, file: 0 })
            );
        }
    }
}
