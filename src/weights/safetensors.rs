//! The header of a safetensors file.

use std::io::{BufReader, Read};

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::Tensor;
use super::shard::{Shard, Split, StoredTensor};

/// That of the format's own reader.
pub const LARGEST_HEADER: u64 = 100_000_000;
/// The last words of tensors that are saved with a model, and are not its parameters.
const BUFFERS: [&str; 7] = [
    "masked_bias",
    "mask",
    "inv_freq",
    "running_mean",
    "running_var",
    "e_score_correction_bias",
    "weight_scale_inv",
];

/// Words in the names of the matrices that end a block. The others are divided by their outputs.
const DIVIDED_BY_INPUTS: [&str; 8] =
    ["o_proj", "down_proj", "out_proj", "dense", "dense_4h_to_h", "fc2", "w2", "wo"];
/// AWQ and GPTQ store a row for each input.
const TRANSPOSED: [&str; 3] = ["qweight", "qzeros", "scales"];
/// Routers, and the compression of latent attention.
const REPLICATED: [&str; 4] = ["gate", "router", "q_a_proj", "kv_a_proj_with_mqa"];

#[derive(Clone, Copy, PartialEq)]
pub enum Stored {
    Parameter(Tensor),
    /// Indices, or quantised weights.
    Integers,
    /// Such as an attention mask.
    Buffer,
}

/// Each tensor, by its name.
pub fn header(file: impl Read) -> Result<Vec<(String, Stored)>, String> {
    let (_, entries) = entries(file)?;
    entries.map(|(name, entry)| stored(&name, &entry).map(|stored| (name, stored))).collect()
}

/// `len` is that of the whole file. Loaders take the tensors in the order of their names.
pub fn shard(file: impl Read, len: u64) -> Result<Shard, String> {
    let (start, entries) = entries(file)?;
    let place = |(name, entry): (String, Json)| {
        let offsets = <[u64; 2]>::deserialize(&entry["data_offsets"]).ok();
        let [from, to] = offsets.filter(|[from, to]| from <= to).ok_or_else(|| {
            format!("{name:?} has the impossible data_offsets {}", entry["data_offsets"])
        })?;
        let (sides, elements) = shape(&name, &entry)?;
        // The smallest type has four bits.
        if elements.div_ceil(2) > to - from || (elements == 0 && from < to) {
            return Err(format!("{name:?} has {elements} elements in {} bytes", to - from));
        }
        let bytes = start.saturating_add(from)..start.saturating_add(to);
        Ok(StoredTensor { split: split(&name, &sides), name, bytes })
    };
    Shard::new(start, len, entries.sorted_by(|a, b| a.0.cmp(&b.0)).map(place).try_collect()?)
}

/// Where the data starts, and each tensor's entry.
fn entries(mut file: impl Read) -> Result<(u64, impl Iterator<Item = (String, Json)>), String> {
    let mut start = [0; 8];
    file.read_exact(&mut start).map_err(|_| "it is too short to be a safetensors file")?;
    let header: Map<String, Json> = match (&start, u64::from_le_bytes(start)) {
        (b"version ", _) => Err("it is only a Git LFS pointer; run git lfs pull".into()),
        (_, len @ ..=LARGEST_HEADER) => serde_json::from_reader(BufReader::new(file.take(len)))
            .map_err(|error| format!("its header is cut off or damaged: {error}")),
        (_, len) => Err(format!(
            "it is not a safetensors file, since its first 8 bytes claim a header of {len} bytes"
        )),
    }?;
    let tensors = header.into_iter().filter(|(name, _)| name != "__metadata__");
    Ok((8 + u64::from_le_bytes(start), tensors))
}

/// The sides, and their product.
fn shape(name: &str, entry: &Json) -> Result<(Vec<u64>, u64), String> {
    let shape = entry["shape"].as_array().ok_or_else(|| format!("{name:?} has no shape"))?;
    let impossible = || format!("{name:?} has the impossible shape {}", entry["shape"]);
    let sides: Vec<_> =
        shape.iter().map(Json::as_u64).collect::<Option<_>>().ok_or_else(impossible)?;
    let elements = sides.iter().copied().try_fold(1, u64::checked_mul).ok_or_else(impossible)?;
    Ok((sides, elements))
}

/// As vLLM divides it.
fn split(name: &str, sides: &[u64]) -> Split {
    let has = |words: &[&str]| name.split('.').any(|word| words.contains(&word));
    let [ref stacked @ .., rows, _] = *sides else { return Split::None };
    let matrices = stacked.iter().copied().fold(1, u64::saturating_mul);
    match has(&DIVIDED_BY_INPUTS) != has(&TRANSPOSED) {
        _ if has(&REPLICATED) => Split::None,
        true => Split::Runs(matrices.saturating_mul(rows)),
        false => Split::Runs(matrices),
    }
}

fn stored(name: &str, entry: &Json) -> Result<Stored, String> {
    let (sides, elements) = shape(name, entry)?;
    let is_float =
        entry["dtype"].as_str().is_some_and(|kind| kind.starts_with('F') || kind.starts_with("BF"));
    let layer = name.split('.').find_map(|word| word.parse().ok());
    Ok(match sides[..] {
        _ if BUFFERS.iter().any(|last| name.ends_with(last)) => Stored::Buffer,
        // GPT-2 and its successors call their causal mask a bias.
        [1, 1, _, _] if name.ends_with(".bias") => Stored::Buffer,
        _ if !is_float => Stored::Integers,
        [outputs, inputs] if layer.is_some() => {
            Stored::Parameter(Tensor { layer, ..Tensor::linear(inputs, outputs) })
        }
        _ => Stored::Parameter(Tensor { layer, ..Tensor::of(elements) }),
    })
}
