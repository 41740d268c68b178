//! A model as a loader meets it: its files, and where the tensors lie in each.

use std::io::{Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value as Json;

use super::locate::{self, Found, about, ends, open_regular, place_in_set};
use super::shard::{Shard, Split, StoredTensor};
use super::{Unreadable, architecture, gguf, safetensors};
use crate::model::warning::Warning;

/// What Transformers 4 saves by default, and so most published models have.
const SHARD_BYTES: u64 = 5_000_000_000;
/// A header's entry for one tensor, roughly.
const HEADER_BYTES_PER_TENSOR: u64 = 112;

#[derive(Clone, Copy, PartialEq)]
pub enum FileFormat {
    Safetensors,
    Gguf,
}

pub struct Checkpoint {
    pub format: FileFormat,
    /// In the order in which they are loaded.
    pub shards: Vec<Shard>,
    /// For each shard. Empty where only a `config.json` has given the shapes.
    pub paths: Vec<PathBuf>,
    /// All the files that it was read from.
    pub sources: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
}

impl Checkpoint {
    /// Each path is a safetensors or GGUF file, an index, a `config.json`, a folder or a model id.
    pub fn read(paths: &[PathBuf]) -> Result<Self, Unreadable> {
        let mut found = Found::with_gguf();
        paths.iter().try_for_each(|path| found.add(path))?;
        let sources = found.sources().cloned().collect();
        if let Some(config) = found.configs.first().filter(|_| found.shards.is_empty()) {
            let (shards, warnings) =
                described(&locate::config(config)?.1).map_err(about(config))?;
            let (format, paths) = (FileFormat::Safetensors, Vec::new());
            return Ok(Self { format, shards, paths, sources, warnings });
        }
        let (files, warnings) = one_copy(found.shards.into_iter().collect())?;
        let read: Vec<_> = files.iter().map(|it| shard(it).map_err(about(it))).try_collect()?;
        let (formats, shards): (Vec<_>, Vec<_>) = read.into_iter().unzip();
        match formats.into_iter().all_equal_value() {
            Ok(format) => Ok(Self { format, shards, paths: files, sources, warnings }),
            Err(_) => Err(about(&paths[0])("it is not all safetensors files, or all GGUF files")),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.shards.iter().map(|shard| shard.len).sum()
    }
}

/// Whole sets of shards, each file once.
fn one_copy(files: Vec<PathBuf>) -> Result<(Vec<PathBuf>, Vec<Warning>), Unreadable> {
    let identity = |file: &PathBuf| {
        file.metadata().map(|status| (status.dev(), status.ino())).map_err(|_| file.clone())
    };
    let is_copy = |file: &PathBuf| locate::is_named_a_copy(&place_in_set(file).0);
    let has_original = !files.iter().all(is_copy);
    let (copies, files): (Vec<_>, Vec<_>) =
        files.into_iter().unique_by(identity).partition(|file| has_original && is_copy(file));
    let sets = files.iter().map(|it| ((it.parent(), place_in_set(it).0), &**it)).into_group_map();
    sets.values().try_for_each(|set| locate::check_whole(set))?;
    let names = copies.iter().map(|file| place_in_set(file).0).unique();
    Ok((files, names.map(|name| locate::second_copy(&name)).collect()))
}

fn shard(path: &Path) -> Result<(FileFormat, Shard), String> {
    let (mut file, mut magic) = (open_regular(path)?, Vec::new());
    let read = file.by_ref().take(4).read_to_end(&mut magic).and_then(|_| file.rewind());
    let len = read.and_then(|()| file.metadata()).map_err(|error| error.to_string())?.len();
    // Ollama's files have no extension. The other reader knows a Git LFS pointer.
    match magic == gguf::MAGIC || (ends(path, ".gguf") && magic != b"vers") {
        true => Ok((FileFormat::Gguf, gguf::shard(file, len)?)),
        false => Ok((FileFormat::Safetensors, safetensors::shard(file, len)?)),
    }
}

/// The files that Transformers would save.
pub fn described(config: &Json) -> Result<(Vec<Shard>, Vec<Warning>), String> {
    if config["quantization_config"].is_object() {
        return Err("it is quantised, so only its own files tell the sizes of its tensors".into());
    }
    let (weights, width) = (architecture::weights(config)?, element_bytes(config)?);
    let mut groups = vec![(0, Vec::new())];
    for tensor in &weights.tensors {
        let len = tensor.elements * width;
        if groups.last().is_some_and(|(full, _)| *full > 0 && full + len > SHARD_BYTES) {
            groups.push((0, Vec::new()));
        }
        let split = match (tensor.sides, tensor.splits_inputs) {
            (Some([_, outputs]), true) => Split::Runs(outputs),
            // Of the others, only norms and biases are small, and they make no difference.
            _ => Split::Runs(1),
        };
        let (full, tensors) = groups.last_mut().expect("it starts with one");
        tensors.push(StoredTensor { name: String::new(), bytes: *full..*full + len, split });
        *full += len;
    }
    let shard = |(len, mut tensors): (u64, Vec<StoredTensor>)| {
        let start = 8 + HEADER_BYTES_PER_TENSOR * tensors.len() as u64;
        tensors.iter_mut().for_each(|it| it.bytes = start + it.bytes.start..start + it.bytes.end);
        Shard::new(start, start + len, tensors)
    };
    Ok((groups.into_iter().map(shard).try_collect()?, weights.warnings))
}

fn element_bytes(config: &Json) -> Result<u64, String> {
    let places = [config, &config["text_config"]].into_iter();
    let mut named = places.flat_map(|it| [&it["dtype"], &it["torch_dtype"]]);
    match named.find_map(Json::as_str) {
        Some("bfloat16" | "float16") => Ok(2),
        Some("float32") | None => Ok(4),
        Some(other) => Err(format!("its dtype {other:?} is not bfloat16, float16 or float32")),
    }
}
