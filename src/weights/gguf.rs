//! The header of a GGUF file, in versions 2 and 3.

use std::io::{self, BufReader, Read};

use itertools::Itertools;

use super::MOST_TENSORS;
use super::shard::{Shard, Split, StoredTensor};

pub const MAGIC: &[u8; 4] = b"GGUF";
/// The largest vocabularies take a tenth of this.
const LARGEST_HEADER: u64 = 256 << 20;
const DEFAULT_ALIGNMENT: u64 = 32;
const MOST_DIMENSIONS: u64 = 4;
/// The format's own limit is that of a key.
const LONGEST_NAME: u64 = 65_535;
const STRING: u64 = 8;
const ARRAY: u64 = 9;
const LAYER: [&str; 9] = [
    "attn_norm",
    "attn_q",
    "attn_k",
    "attn_v",
    "attn_output",
    "ffn_norm",
    "ffn_gate",
    "ffn_down",
    "ffn_up",
];

/// For each kind of tensor by its number, the elements and the bytes of a block. Others are newer,
/// or were never released.
#[rustfmt::skip]
const BLOCKS: [(u64, u64, u64); 33] = [
    (0, 1, 4), (1, 1, 2), (2, 32, 18), (3, 32, 20), (6, 32, 22), (7, 32, 24),
    (8, 32, 34), (10, 256, 84), (11, 256, 110), (12, 256, 144), (13, 256, 176), (14, 256, 210),
    (15, 256, 292), (16, 256, 66), (17, 256, 74), (18, 256, 98), (19, 256, 50), (20, 32, 18),
    (21, 256, 110), (22, 256, 82), (23, 256, 136), (24, 1, 1), (25, 1, 2), (26, 1, 4),
    (27, 1, 8), (28, 1, 8), (29, 256, 56), (30, 1, 2), (34, 256, 54), (35, 256, 66),
    (39, 32, 17), (40, 64, 36), (41, 128, 18),
];

struct Reader<R> {
    bytes: io::Take<BufReader<R>>,
    /// Of the file or the limit, whichever is less.
    len: u64,
}

/// `len` is that of the whole file.
pub fn shard(file: impl Read, len: u64) -> Result<Shard, String> {
    let most = len.min(LARGEST_HEADER);
    let mut reader = Reader { bytes: BufReader::new(file).take(most), len: most };
    let (mut tensors, alignment) =
        reader.header().map_err(|cause| format!("at byte {}, {cause}", reader.position()))?;
    let start = reader.position().next_multiple_of(alignment);
    for StoredTensor { bytes, .. } in &mut tensors {
        *bytes = bytes.start.saturating_add(start)..bytes.end.saturating_add(start);
    }
    // A tensor of an unknown kind is taken to end where the next begins.
    let starts = tensors.iter().map(|tensor| tensor.bytes.start).sorted().collect_vec();
    for StoredTensor { bytes, .. } in tensors.iter_mut().filter(|it| it.bytes.is_empty()) {
        let next = starts.get(starts.partition_point(|start| *start <= bytes.start));
        bytes.end = next.copied().unwrap_or(len).max(bytes.start);
    }
    tensors.sort_by_cached_key(|tensor| place_in_model(&tensor.name));
    Shard::new(start, len, tensors)
}

/// llama.cpp loads layer by layer, whatever the order in the file.
fn place_in_model(name: &str) -> (Option<u64>, usize) {
    let layer = name.split('.').find_map(|word| word.parse().ok());
    let part = LAYER.iter().position(|part| name.split('.').any(|word| word == *part));
    (layer, part.unwrap_or(LAYER.len()))
}

impl<R: Read> Reader<R> {
    /// The tensors, counted from the start of the data, and the alignment of that.
    fn header(&mut self) -> Result<(Vec<StoredTensor>, u64), String> {
        if self.number(4)? != u64::from(u32::from_le_bytes(*MAGIC)) {
            return Err("it is not a GGUF file".into());
        }
        let version = self.number(4)?;
        if !(2..=3).contains(&version) {
            return Err(format!("its version is {version}, not a little-endian 2 or 3"));
        }
        let (tensors, keys, mut alignment) = (self.number(8)?, self.number(8)?, DEFAULT_ALIGNMENT);
        if tensors > MOST_TENSORS as u64 {
            return Err(format!("it claims {tensors} tensors, over the limit of {MOST_TENSORS}"));
        }
        for _ in 0..keys {
            let (key, kind) = (self.name()?, self.number(4)?);
            match key.as_str() {
                "general.alignment" => alignment = self.number(4)?,
                _ => self.skip_value(kind).map_err(|cause| format!("in {key:?}, {cause}"))?,
            }
        }
        if !alignment.is_power_of_two() {
            return Err(format!("its alignment of {alignment} is no power of two"));
        }
        Ok(((0..tensors).map(|_| self.tensor()).try_collect()?, alignment))
    }

    fn tensor(&mut self) -> Result<StoredTensor, String> {
        let (name, dimensions) = (self.name()?, self.number(4)?);
        if dimensions > MOST_DIMENSIONS {
            return Err(format!("{name:?} has {dimensions} dimensions, not {MOST_DIMENSIONS}"));
        }
        let sides: Vec<_> = (0..dimensions).map(|_| self.number(8)).try_collect()?;
        let elements = sides.into_iter().fold(1, u64::saturating_mul);
        let (kind, offset) = (self.number(4)?, self.number(8)?);
        let block = BLOCKS.iter().find(|(known, ..)| *known == kind);
        let len = block.map_or(0, |(_, each, bytes)| (elements / each).saturating_mul(*bytes));
        Ok(StoredTensor { name, bytes: offset..offset.saturating_add(len), split: Split::None })
    }

    fn skip_value(&mut self, kind: u64) -> Result<(), String> {
        let (kind, count) =
            if kind == ARRAY { (self.number(4)?, self.number(8)?) } else { (kind, 1) };
        let width: u64 = match kind {
            0 | 1 | 7 => 1,
            2 | 3 => 2,
            4..=6 => 4,
            10..=12 => 8,
            STRING => {
                return (0..count).try_for_each(|_| self.number(8).and_then(|len| self.skip(len)));
            }
            _ => return Err(format!("a value has the unknown type {kind}")),
        };
        self.skip(width.saturating_mul(count))
    }

    fn name(&mut self) -> Result<String, String> {
        let len = self.number(8)?;
        if len > LONGEST_NAME {
            return Err(format!("a name claims {len} bytes, over the limit of {LONGEST_NAME}"));
        }
        let mut name = vec![0; len as usize];
        self.fill(&mut name).map(|()| String::from_utf8_lossy(&name).into())
    }

    fn number(&mut self, width: usize) -> Result<u64, String> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..width]).map(|()| u64::from_le_bytes(bytes))
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), String> {
        self.check_left(bytes.len() as u64)?;
        self.bytes.read_exact(bytes).map_err(|error| error.to_string())
    }

    fn skip(&mut self, len: u64) -> Result<(), String> {
        self.check_left(len)?;
        let skipped = io::copy(&mut self.bytes.by_ref().take(len), &mut io::sink());
        skipped.map(drop).map_err(|error| error.to_string())
    }

    fn check_left(&self, len: u64) -> Result<(), String> {
        match (len <= self.bytes.limit(), self.len < LARGEST_HEADER) {
            (true, _) => Ok(()),
            (_, true) => Err("its header goes past the end of the file".into()),
            _ => Err(format!("its header goes past the limit of {}M", LARGEST_HEADER >> 20)),
        }
    }

    fn position(&self) -> u64 {
        self.len - self.bytes.limit()
    }
}
