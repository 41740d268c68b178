//! The bytes in the files: a function of the run, the file, the offset and the generation.
//!
//! Each 512-byte sector is a stamp and a random body. The body stays with its place in the tensor,
//! so renewing touches one cache line in eight, gives the drive little rest, and still makes every
//! sector unlike any that it has seen. The stamp also says where and when its sector belongs.

use multiversion::multiversion;
use rayon::prelude::*;

use crate::engine::{Tensor, huge_page_size};
use crate::host::cpus;
use crate::model::placement::Place;

const SECTOR: usize = 512;
const STAMP: usize = 24;
/// What a thread takes on at a time.
const PIECE: usize = 2 << 20;
const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
/// Bodies that repeat sooner would be within a compressor's reach.
pub const SHORTEST_PERIOD: u64 = 16 << 20;
const SPOILED: u8 = 0xA5;

/// Names the data from some offset of a file onwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Data {
    pub seed: u64,
    pub file: u16,
    pub offset: u64,
    /// Counts the writes to the file.
    pub generation: u64,
    /// Bodies repeat after this many bytes.
    pub period: u64,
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
        self.in_pieces(bytes, fill_piece);
    }

    /// On this thread.
    pub fn fill_piece(self, bytes: &mut [u8]) {
        fill_piece(self, bytes);
    }

    /// As `fill`, for bytes that hold the same body.
    pub fn restamp(self, bytes: &mut [u8]) {
        self.in_pieces(bytes, |data, piece| {
            for (index, sector) in piece.as_chunks_mut::<SECTOR>().0.iter_mut().enumerate() {
                data.after(index * SECTOR).stamp(sector);
            }
        });
    }

    /// Gives the first sector that differs.
    pub fn check(self, bytes: &[u8]) -> Result<(), Mismatch> {
        let pieces = bytes.par_chunks(PIECE).enumerate();
        pieces
            .find_map_first(|(index, piece)| check_piece(self.after(index * PIECE), piece))
            .map_or(Ok(()), Err)
    }

    fn in_pieces(self, bytes: &mut [u8], work: impl Fn(Self, &mut [u8]) + Sync) {
        bytes
            .par_chunks_mut(PIECE)
            .enumerate()
            .for_each(|(index, piece)| work(self.after(index * PIECE), piece));
    }

    /// Data with the same body differs in its stamps only.
    pub fn body(self) -> u64 {
        self.offset % self.period
    }

    #[inline(always)]
    fn key(self, offset: u64) -> u64 {
        mix(self.seed ^ (u64::from(self.file) << 48 | (offset / SECTOR as u64)))
    }

    /// A counter through a keyed 32-bit mixer, which compiles to vector instructions.
    #[inline(always)]
    fn write(self, sector: &mut [u8; SECTOR]) {
        let key = self.key(self.body());
        let (low_key, high_key) = (key as u32, (key >> 32) as u32);
        for (index, word) in sector.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let mut bits = (index as u32).wrapping_mul(GOLDEN as u32) ^ low_key;
            bits = (bits ^ bits >> 16).wrapping_mul(0x85EB_CA6B).wrapping_add(high_key);
            bits = (bits ^ bits >> 13).wrapping_mul(0xC2B2_AE35);
            *word = (bits ^ bits >> 16).to_le_bytes();
        }
        self.stamp(sector);
    }

    /// A random word, then the place and the generation masked with it, so that they do not
    /// compress either.
    #[inline(always)]
    fn stamp(self, sector: &mut [u8; SECTOR]) {
        let nonce = mix(self.key(self.offset) ^ self.generation.wrapping_mul(GOLDEN));
        let [offset_mask, write_mask] = masks(nonce);
        let words = [
            nonce,
            self.offset ^ offset_mask,
            (self.generation << 16 | u64::from(self.file)) ^ write_mask,
        ];
        sector[..STAMP].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    }

    #[cold]
    fn diagnose(self, sector: &[u8; SECTOR]) -> Mismatch {
        let word = |index: usize| u64::from_le_bytes(sector.as_chunks().0[index]);
        let [offset_mask, write_mask] = masks(word(0));
        let write = word(2) ^ write_mask;
        let claimed = Self {
            offset: word(1) ^ offset_mask,
            file: write as u16,
            generation: write >> 16,
            ..self
        };
        let (offset, mut intact) = (self.offset, [0; SECTOR]);
        claimed.write(&mut intact);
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

/// Before a checked read, so that a read that does nothing cannot pass.
pub fn spoil(bytes: &mut [u8]) {
    bytes.par_chunks_mut(PIECE).for_each(|piece| piece.fill(SPOILED));
}

/// Makes each 4K block unlike all others, cheaply enough to be done on the clock.
pub fn mark_pages(bytes: &mut [u8]) {
    let nonce = fastrand::u64(..);
    for (index, page) in bytes.chunks_mut(4096).enumerate() {
        page[..8].copy_from_slice(&mix(nonce.wrapping_add(index as u64)).to_le_bytes());
    }
}

/// Takes the page faults now, off the clock and on the place's node.
pub fn touch(tensor: &mut Tensor, place: &Place) {
    let page = rustix::param::page_size();
    let touch_piece =
        |bytes: &mut [u8]| bytes.iter_mut().step_by(page).for_each(|byte| *byte = SPOILED);
    // Threads that fault on the same huge page each allocate one.
    let piece = PIECE.max(huge_page_size());
    match place.node.map(|node| tensor.prefer_node(node)) {
        // Containers often forbid that call. A page then goes where it is first touched.
        Some(Err(_)) => cpus::on(place.cpus.as_ref(), || touch_piece(tensor.bytes())),
        Some(Ok(())) | None => tensor.bytes().par_chunks_mut(piece).for_each(touch_piece),
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2", "x86_64+sse4.1"))]
fn fill_piece(data: Data, bytes: &mut [u8]) {
    for (index, sector) in bytes.as_chunks_mut::<SECTOR>().0.iter_mut().enumerate() {
        data.after(index * SECTOR).write(sector);
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2", "x86_64+sse4.1"))]
fn check_piece(data: Data, bytes: &[u8]) -> Option<Mismatch> {
    let mut expected = [0; SECTOR];
    for (index, sector) in bytes.as_chunks::<SECTOR>().0.iter().enumerate() {
        let data = data.after(index * SECTOR);
        data.write(&mut expected);
        if *sector != expected {
            return Some(data.diagnose(sector));
        }
    }
    None
}

#[inline(always)]
fn masks(nonce: u64) -> [u64; 2] {
    [mix(nonce), mix(!nonce)]
}

/// The finaliser of SplitMix64.
#[inline(always)]
fn mix(bits: u64) -> u64 {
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

    const DATA: Data =
        Data { seed: 7, file: 1, offset: 5 << 30, generation: 3, period: SHORTEST_PERIOD };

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
            DATA.after(SHORTEST_PERIOD as usize),
            Data { generation: 4, ..DATA },
            Data { seed: 1 << 60, ..DATA },
        ];
        let bytes = kinds.map(|data| bytes_of(data, 2 * PIECE)).concat();
        assert_eq!(bytes.chunks(SECTOR).collect::<HashSet<_>>().len(), bytes.len() / SECTOR);
    }

    #[test]
    fn restamping_equals_filling() {
        let (next, len) =
            (Data { generation: 4, ..DATA.after(SHORTEST_PERIOD as usize) }, PIECE + 3 * SECTOR);
        let mut bytes = bytes_of(DATA, len);
        next.restamp(&mut bytes);
        assert!(bytes == bytes_of(next, len));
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
