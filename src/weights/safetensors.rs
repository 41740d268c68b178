//! The header of a safetensors file.

use std::io::{BufReader, Read};

use serde_json::{Map, Value as Json};

use super::Tensor;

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

#[derive(Clone, Copy, PartialEq)]
pub enum Stored {
    Parameter(Tensor),
    /// Indices, or quantised weights.
    Integers,
    /// Such as an attention mask.
    Buffer,
}

/// Each tensor, by its name.
pub fn header(mut file: impl Read) -> Result<Vec<(String, Stored)>, String> {
    let mut start = [0; 8];
    file.read_exact(&mut start).map_err(|_| "it is too short to be a safetensors file")?;
    let header: Map<String, Json> = match (&start, u64::from_le_bytes(start)) {
        (b"version ", _) => Err("it is only a Git LFS pointer; run git lfs pull".into()),
        (_, len @ ..=LARGEST_HEADER) => serde_json::from_reader(BufReader::new(file.take(len)))
            .map_err(|error| format!("its header is cut off or damaged: {error}")),
        _ => Err("it is not a safetensors file".into()),
    }?;
    let tensors = header.into_iter().filter(|(name, _)| name != "__metadata__");
    tensors.map(|(name, entry)| stored(&name, &entry).map(|stored| (name, stored))).collect()
}

fn stored(name: &str, entry: &Json) -> Result<Stored, String> {
    let shape = entry["shape"].as_array().ok_or_else(|| format!("{name:?} has no shape"))?;
    let impossible = || format!("{name:?} has the impossible shape {}", entry["shape"]);
    let sides: Vec<_> =
        shape.iter().map(Json::as_u64).collect::<Option<_>>().ok_or_else(impossible)?;
    let elements = sides.iter().copied().try_fold(1, u64::checked_mul).ok_or_else(impossible)?;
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
