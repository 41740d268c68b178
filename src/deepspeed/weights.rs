//! The sizes of a model's tensors: made up from a count, or read from safetensors headers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value as Json};

use crate::model::number::refuse_ambiguous;
use crate::model::text::read_text;

/// That of the format's own reader.
const LARGEST_HEADER: u64 = 100_000_000;
const MOST_PARAMETERS: u64 = 100_000_000_000_000;
const VOCABULARY: u64 = 32_000;

/// The elements of each tensor, in the order of the layers.
pub struct Weights {
    pub tensors: Vec<u64>,
    /// Integer tensors, which are indices or quantised and are not trained.
    pub left_out: usize,
}

/// Reads `7B`, `1.3b`, `350M`, `1T` or `1e9`. These count in thousands, unlike sizes.
pub fn count(text: &str) -> Result<u64, String> {
    // Nobody counts thousands of billions, so 1.235B has one meaning.
    refuse_ambiguous(text, |other| count(other).is_ok_and(|count| count < 1_000_000_000_000))?;
    let digits = text.trim().replace('_', "").to_lowercase();
    let units = [("k", 1e3), ("m", 1e6), ("b", 1e9), ("g", 1e9), ("t", 1e12), ("", 1.0)];
    let number = units.iter().find_map(|(unit, factor)| {
        Some(digits.strip_suffix(unit)?.trim_end().parse::<f64>().ok()? * factor)
    });
    (number
        .filter(|count| (1.0..=MOST_PARAMETERS as f64).contains(count))
        .map(|count| count.round() as u64))
    .ok_or_else(|| format!("{text:?} is not a count such as 350M, 7B or 1e9 (at most 100T)"))
}

impl Weights {
    /// A transformer of the usual proportions, with exactly this many parameters.
    pub fn like_a_transformer(parameters: u64) -> Self {
        // A layer has 12 times the width squared, and there is one for each 128 of the width.
        let width =
            ((parameters as f64 * 128.0 / 12.0).cbrt() as u64).next_multiple_of(128).max(1024);
        let layer = [1, 1, 1, 1, 4, 4].map(|squares| squares * width * width);
        let (mut tensors, mut left) = (Vec::new(), parameters);
        for elements in [(VOCABULARY * width).min(parameters / 4).max(layer[0])]
            .into_iter()
            .chain(layer.into_iter().cycle())
        {
            // A small remainder would stay in memory, and the step would lack its bytes.
            let taken = if left < elements + layer[0] { left } else { elements };
            tensors.push(taken);
            left -= taken;
            if left == 0 {
                break;
            }
        }
        Self { tensors, left_out: 0 }
    }

    /// Each path is a safetensors file, an index of such files, or a folder with either.
    pub fn read(paths: &[PathBuf]) -> Result<Self, (PathBuf, String)> {
        let mut shards = BTreeSet::new();
        for path in paths {
            shards.extend(shards_of(path).map_err(|cause| (path.clone(), cause))?);
        }
        // A name stands for one tensor only within its folder: two encoders share theirs.
        let mut by_folder = BTreeMap::<_, BTreeMap<_, _>>::new();
        for shard in shards {
            let folder = std::path::absolute(&shard)
                .ok()
                .and_then(|file| file.parent()?.canonicalize().ok());
            add_tensors(&shard, by_folder.entry(folder).or_default())
                .map_err(|cause| (shard, cause))?;
        }
        let all = || by_folder.values().flat_map(BTreeMap::values);
        let tensors: Vec<u64> = all().flatten().copied().collect();
        match tensors.iter().try_fold(0u64, |sum, elements| sum.checked_add(*elements)) {
            Some(1..=MOST_PARAMETERS) => {
                Ok(Self { left_out: all().count() - tensors.len(), tensors })
            }
            Some(0) => Err((paths[0].clone(), "it holds no floating-point tensor".into())),
            _ => Err((paths[0].clone(), "it has more than 100T parameters".into())),
        }
    }

    pub fn parameters(&self) -> u64 {
        self.tensors.iter().sum()
    }
}

fn shards_of(path: &Path) -> Result<Vec<PathBuf>, String> {
    let ends = |file: &Path, end: &str| {
        file.as_os_str().as_encoded_bytes().to_ascii_lowercase().ends_with(end.as_bytes())
    };
    if path.is_dir() {
        let entries = path.read_dir().map_err(|error| error.to_string())?.flatten();
        let visible =
            entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let files: BTreeSet<_> = visible.map(|entry| entry.path()).collect();
        // The index comes first, since some folders hold the model twice under other names.
        return match files.iter().find(|file| ends(file, ".safetensors.index.json")) {
            Some(index) => shards_of(index),
            None => {
                Some(Vec::from_iter(files.into_iter().filter(|file| ends(file, ".safetensors"))))
                    .filter(|all| !all.is_empty())
                    .ok_or("it holds no .safetensors file".into())
            }
        };
    }
    if !ends(path, ".json") {
        return Ok(vec![path.to_owned()]);
    }
    let text = read_text(open_regular(path)?, LARGEST_HEADER)?;
    let index: Json = serde_json::from_str(&text).map_err(|error| format!("bad JSON: {error}"))?;
    let names = index["weight_map"]
        .as_object()
        .ok_or("it has no weight_map, so it is no safetensors index")?;
    Ok(names.values().filter_map(Json::as_str).map(|name| path.with_file_name(name)).collect())
}

/// Sorts `layers.2` before `layers.10`.
type Name = Vec<(Option<u64>, String)>;

fn add_tensors(shard: &Path, by_name: &mut BTreeMap<Name, Option<u64>>) -> Result<(), String> {
    for (name, tensor) in header_of(shard)?.iter().filter(|(name, _)| *name != "__metadata__") {
        let sides = tensor["shape"].as_array().ok_or_else(|| format!("{name:?} has no shape"))?;
        let elements =
            sides.iter().try_fold(1u64, |product, side| product.checked_mul(side.as_u64()?));
        let elements = elements
            .ok_or_else(|| format!("{name:?} has the impossible shape {}", tensor["shape"]))?;
        let is_float = tensor["dtype"]
            .as_str()
            .is_some_and(|kind| kind.starts_with('F') || kind.starts_with("BF"));
        let key = name.split('.').map(|part| (part.parse().ok(), part.to_owned())).collect();
        let trained = is_float.then_some(elements);
        if by_name.insert(key, trained).is_some_and(|earlier| earlier != trained) {
            return Err(format!("another file in its folder has a different tensor {name:?}"));
        }
    }
    Ok(())
}

/// Opening a named pipe would wait for a writer.
fn open_regular(path: &Path) -> Result<File, String> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => Err("it is not a regular file".into()),
        _ => File::open(path).map_err(|error| error.to_string()),
    }
}

fn header_of(shard: &Path) -> Result<Map<String, Json>, String> {
    let (mut file, mut start) = (open_regular(shard)?, [0; 8]);
    file.read_exact(&mut start).map_err(|_| "it is too short to be a safetensors file")?;
    match (&start, u64::from_le_bytes(start)) {
        (b"version ", _) => Err("it is only a Git LFS pointer; run git lfs pull".into()),
        (_, len @ ..=LARGEST_HEADER) => {
            let header = std::io::BufReader::new(file.take(len));
            serde_json::from_reader(header)
                .map_err(|error| format!("its header is cut off or damaged: {error}"))
        }
        _ => Err("it is not a safetensors file".into()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn counts_go_by_thousands() {
        for text in ["1.5B", "1500m", "1.5e9", "1_500_000_000", " 0.0015 T"] {
            assert_eq!(count(text), Ok(1_500_000_000), "{text}");
        }
        assert!(
            ["", "0", "-1B", "7X", "nan", "1e30", "1,5B"].iter().all(|text| count(text).is_err())
        );
    }

    proptest! {
        #![proptest_config(crate::model::seeded_cases(200))]

        #[test]
        fn a_made_up_model_has_exactly_its_parameters(digits in 0.0..14.0f64) {
            let parameters = 10f64.powf(digits) as u64;
            let model = Weights::like_a_transformer(parameters);
            prop_assert!(model.parameters() == parameters && model.tensors.len() < 10_000);
        }
    }
}
