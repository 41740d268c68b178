//! Finds a model's files from the files, folders and model ids that a user names.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value as Json;

use super::safetensors::LARGEST_HEADER;
use super::{Unreadable, hub_cache};
use crate::model::text::read_text;
use crate::model::warning::Warning;

/// What the paths lead to.
#[derive(Default)]
pub(super) struct Found {
    pub shards: BTreeSet<PathBuf>,
    /// Those that stand in for their weights.
    pub configs: BTreeSet<PathBuf>,
    indexes: Vec<PathBuf>,
    takes_gguf: bool,
}

impl Found {
    pub fn with_gguf() -> Self {
        Self { takes_gguf: true, ..Self::default() }
    }

    pub fn sources(&self) -> impl Iterator<Item = &PathBuf> {
        self.shards.iter().chain(&self.configs).chain(&self.indexes)
    }

    pub fn add(&mut self, path: &Path) -> Result<(), Unreadable> {
        if path.symlink_metadata().is_err() {
            return self.add_folder(&hub_cache::snapshot(path).map_err(about(path))?);
        } else if path.is_dir() {
            return self.add_folder(path);
        } else if !ends(path, ".json") {
            self.shards.insert(path.into());
            // llama.cpp is given the first file of a set, and finds the others.
            if self.takes_gguf && ends(path, ".gguf") {
                let beside = files_in(&folder_of(path))?.into_iter();
                let set = beside.filter(|file| place_in_set(file).0 == place_in_set(path).0);
                self.shards.extend(set.filter_map(|it| Some(path.with_file_name(it.file_name()?))));
            }
        } else if let Some(shards) = shards_in(path)? {
            self.shards.extend(shards);
            self.indexes.push(path.into());
        } else {
            self.configs.insert(path.into());
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<(), Unreadable> {
        let files = files_in(folder)?;
        let (adapters, shards): (Vec<_>, Vec<_>) = (files.iter())
            .filter(|file| ends(file, ".safetensors"))
            .cloned()
            .partition(|file| ends(file, "adapter_model.safetensors"));
        let index = files.iter().rfind(|file| ends(file, ".safetensors.index.json"));
        let config = files.iter().find(|file| ends(file, "/config.json"));
        let is_gguf = |file: &&PathBuf| self.takes_gguf && ends(file, ".gguf");
        let ggufs = files.iter().filter(is_gguf).unique_by(|it| place_in_set(it).0).collect_vec();
        match (shards.is_empty(), index, config) {
            (true, ..) if ggufs.len() == 1 => self.add(ggufs[0])?,
            (true, ..) if ggufs.len() > 1 => {
                return Err(about(folder)("it holds several GGUF models, so one must be named"));
            }
            (true, _, Some(config)) => _ = self.configs.insert(config.clone()),
            (_, Some(index), _) => self.add(index)?,
            (true, ..) if adapters.is_empty() => {
                return Err(about(folder)("it holds no .safetensors file and no config.json"));
            }
            _ => self.shards.extend(shards),
        }
        self.shards.extend(adapters);
        Ok(())
    }
}

/// The `config.json` that `path` is, or that its folder or model id has.
pub fn config(path: &Path) -> Result<(PathBuf, Json), Unreadable> {
    let file = match path.symlink_metadata() {
        Err(_) => hub_cache::snapshot(path).map_err(about(path))?.join("config.json"),
        Ok(_) if path.is_dir() => path.join("config.json"),
        Ok(_) if ends(path, ".safetensors") => path.with_file_name("config.json"),
        Ok(_) if ends(path, ".gguf") => return Err(about(path)("it is no config.json")),
        Ok(_) => path.into(),
    };
    let (mut json, beside) = (json_of(&file)?, file.with_file_name("hf_quant_config.json"));
    // Older versions of NVIDIA's ModelOpt write that.
    if json.is_object() && json["quantization_config"].is_null() && beside.exists() {
        json["quantization_config"] = json_of(&beside)?;
    }
    Ok((file, json))
}

/// Sorted, and without the hidden ones.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Unreadable> {
    let entries = folder.read_dir().map_err(about(folder))?.flatten();
    let visible = entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    Ok(visible.map(|entry| entry.path()).sorted().collect())
}

/// Refuses a set of numbered shards that lacks one.
pub(super) fn check_whole(shards: &[&Path]) -> Result<(), Unreadable> {
    let places = shards.iter().filter_map(|shard| place_in_set(shard).1).collect_vec();
    // Some exporters count from 0, and then the last number is one lower or not.
    let first = if places.iter().any(|(number, _)| *number == 0) { 0 } else { 1 };
    if let Some((_, count)) = places.first()
        && let Some(gap) = (first..first + count).find(|it| !places.contains(&(*it, *count)))
    {
        return Err(about(shards[0])(format!("shard {gap} of {count} is missing")));
    }
    Ok(())
}

/// Mistral publishes its models twice, and calls the copy with its own names that.
pub(super) fn is_named_a_copy(name: &str) -> bool {
    name.starts_with("consolidated")
}

pub(super) fn second_copy(name: &str) -> Warning {
    Warning::new("second-copy", format!("{name} is left out, as a second copy of the weights"))
}

/// Its name without the numbers of `-00002-of-00003`, and those numbers.
pub(super) fn place_in_set(shard: &Path) -> (String, Option<(u32, u32)>) {
    let name = shard.file_name().unwrap_or_default().to_string_lossy();
    let numbered = || {
        let (before, after) = name.rsplit_once("-of-")?;
        let ((stem, number), (count, end)) = (before.rsplit_once('-')?, after.split_once('.')?);
        let place = (number.parse().ok()?, count.parse::<u16>().ok()?.into());
        Some((format!("{stem}-*-of-{count}.{end}"), Some(place)))
    };
    numbered().unwrap_or((name.to_string(), None))
}

/// `None` if it is no index.
fn shards_in(index: &Path) -> Result<Option<BTreeSet<PathBuf>>, Unreadable> {
    let json = json_of(index)?;
    let names = json["weight_map"].as_object().map(|map| map.values().filter_map(Json::as_str));
    Ok(names.map(|names| names.unique().map(|name| index.with_file_name(name)).collect()))
}

pub(super) fn json_of(path: &Path) -> Result<Json, Unreadable> {
    let text = open_regular(path).and_then(|file| read_text(file, LARGEST_HEADER));
    let parse = |text: String| serde_json::from_str(&text).map_err(|it| format!("bad JSON: {it}"));
    text.and_then(parse).map_err(about(path))
}

/// Opening a named pipe would wait for a writer.
pub(super) fn open_regular(path: &Path) -> Result<File, String> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => Err("it is not a regular file".into()),
        _ => File::open(path).map_err(|error| error.to_string()),
    }
}

pub(super) fn folder_of(file: &Path) -> PathBuf {
    let folder = std::path::absolute(file).ok().and_then(|it| it.parent()?.canonicalize().ok());
    folder.unwrap_or_default()
}

pub(super) fn ends(file: &Path, end: &str) -> bool {
    file.as_os_str().as_encoded_bytes().to_ascii_lowercase().ends_with(end.as_bytes())
}

pub(super) fn about<C: ToString>(path: &Path) -> impl Fn(C) -> Unreadable {
    move |cause| Unreadable { path: path.into(), cause: cause.to_string() }
}
