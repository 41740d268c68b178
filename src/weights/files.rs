//! Makes one model of the files and folders that a user names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::locate::{
    self, Found, about, folder_of, is_named_a_copy, json_of, open_regular, place_in_set,
};
use super::safetensors::{self, Stored};
use super::{Tensor, Unreadable, Weights, architecture};
use crate::model::warning::Warning;

/// Sorts the embedding first, the head last, and `layers.2` before `layers.10`.
type Name = (u8, Vec<(Option<u64>, String)>);
type Tensors = BTreeMap<Name, Stored>;

impl Weights {
    /// Each path is a safetensors file, their index, a `config.json`, a folder or a model id.
    pub fn read(paths: &[PathBuf]) -> Result<Self, Unreadable> {
        let mut found = Found::default();
        paths.iter().try_for_each(|path| found.add(path))?;
        let (mut parts, mut adapter) = found.read()?;
        if parts.is_empty() && !adapter.is_empty() {
            found.add(&base_of(&found.shards)?)?;
            (parts, adapter) = found.read()?;
        }
        let mut whole = parts.into_iter().reduce(Self::followed_by).unwrap_or_default();
        whole.sources.extend(found.sources().cloned());
        if !adapter.is_empty() {
            whole = whole.with_adapters(|at, _| if at == 0 { adapter.clone() } else { Vec::new() });
        }
        whole.checked().map_err(about(&paths[0]))
    }

    fn followed_by(mut self, next: Self) -> Self {
        self.tensors.extend(next.tensors);
        self.sources.extend(next.sources);
        self.warnings.extend(next.warnings);
        self
    }
}

impl Found {
    /// The model of each folder, and the sizes of a LoRA adapter's tensors. A name stands for one
    /// tensor only within its folder, since two encoders share theirs.
    fn read(&self) -> Result<(Vec<Weights>, Vec<u64>), Unreadable> {
        let mut folders = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for shard in &self.shards {
            let (set, _) = place_in_set(shard);
            folders.entry(folder_of(shard)).or_default().entry(set).or_default().push(&**shard);
        }
        let (mut parts, mut adapter) = (Vec::new(), Vec::new());
        for (folder, sets) in &folders {
            let (mut models, mut has_adapter) = (Vec::new(), false);
            for (name, shards) in sets {
                let tensors = read_set(shards)?;
                if tensors.keys().flat_map(|it| &it.1).any(|it| it.1.starts_with("lora_")) {
                    has_adapter = true;
                    adapter.extend(parameters(&tensors).map(|tensor| tensor.elements));
                } else {
                    models.push((name.as_str(), tensors));
                }
            }
            if !(has_adapter && models.is_empty()) {
                parts.push((folder.clone(), in_one_folder(folder, models)?));
            }
        }
        for config in &self.configs {
            if parts.iter().all(|(folder, _)| *folder != folder_of(config)) {
                let weights = architecture::weights(&json_of(config)?).map_err(about(config))?;
                parts.push((folder_of(config), weights));
            }
        }
        Ok((parts.into_iter().map(|(_, weights)| weights).collect(), adapter))
    }
}

fn read_set(shards: &[&Path]) -> Result<Tensors, Unreadable> {
    locate::check_whole(shards)?;
    let mut tensors = Tensors::new();
    for shard in shards {
        let header = open_regular(shard).and_then(safetensors::header).map_err(about(shard))?;
        let named = header.into_iter().map(|(name, stored)| (sort_key(&name), stored));
        merge(&mut tensors, named).map_err(about(shard))?;
    }
    Ok(tensors)
}

fn merge(all: &mut Tensors, more: impl IntoIterator<Item = (Name, Stored)>) -> Result<(), String> {
    for (name, stored) in more {
        if *all.entry(name.clone()).or_insert(stored) != stored {
            let name = name.1.iter().map(|(_, word)| word).join(".");
            return Err(format!("another file in its folder has a different tensor {name:?}"));
        }
    }
    Ok(())
}

fn in_one_folder(folder: &Path, mut sets: Vec<(&str, Tensors)>) -> Result<Weights, Unreadable> {
    sets.sort_by_key(|(name, _)| is_named_a_copy(name));
    let (mut all, mut layouts, mut warnings) = (Tensors::new(), Vec::new(), Vec::new());
    for (name, tensors) in &sets {
        let layout = sizes_by_layer(tensors);
        let is_copy = (is_named_a_copy(name) && !is_named_a_copy(sets[0].0))
            || (layouts.contains(&layout) && layout.iter().any(|(layer, _)| *layer > Some(0)));
        if is_copy {
            warnings.push(locate::second_copy(name));
        } else {
            merge(&mut all, tensors.clone()).map_err(about(&folder.join(name)))?;
            layouts.push(layout);
        }
    }
    if let count @ 1.. = all.values().filter(|stored| **stored == Stored::Integers).count() {
        let message = format!("{count} tensors are left out, since integers are not trained");
        warnings.push(Warning::new("integer-tensors", message));
    }
    let stored = Weights { tensors: parameters(&all).collect(), ..Weights::default() };
    // A header tells neither the order in which the model holds its tensors, nor what is tied.
    let config = folder.join("config.json");
    let described = json_of(&config).ok().and_then(|json| architecture::weights(&json).ok());
    warnings.extend(described.iter().flat_map(|it| it.warnings.clone()));
    let weights = described.filter(|it| it.parameters() == stored.parameters()).unwrap_or(stored);
    Ok(Weights { warnings, sources: vec![config], ..weights })
}

fn parameters(tensors: &Tensors) -> impl Iterator<Item = Tensor> {
    tensors.values().filter_map(|it| if let Stored::Parameter(it) = it { Some(*it) } else { None })
}

/// What two copies have in common, whatever they call their tensors.
fn sizes_by_layer(tensors: &Tensors) -> Vec<(Option<u32>, u64)> {
    parameters(tensors).map(|tensor| (tensor.layer, tensor.elements)).sorted().collect()
}

fn sort_key(name: &str) -> Name {
    let words = name.split('.').map(|word| (word.parse().ok(), word.to_owned())).collect_vec();
    let place = match words.iter().any(|(number, _)| number.is_some()) {
        false if ["embed", "wte", "wpe"].iter().any(|word| name.contains(word)) => 0,
        true => 1,
        false => 2,
    };
    (place, words)
}

/// The model that an adapter was trained on.
fn base_of(shards: &BTreeSet<PathBuf>) -> Result<PathBuf, Unreadable> {
    let adapter = shards.first().expect("an adapter was read");
    let config = json_of(&adapter.with_file_name("adapter_config.json")).ok();
    (config.and_then(|json| Some(json["base_model_name_or_path"].as_str()?.into())))
        .ok_or_else(|| about(adapter)("it is only a LoRA adapter; name its base model too"))
}
