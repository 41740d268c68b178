//! Finds a model by its id in the local Hugging Face cache.

use std::env::var_os;
use std::fs;
use std::path::{Path, PathBuf};

/// The folder of `NAME` or `OWNER/NAME` at the main branch, or why there is none.
pub fn snapshot(id: &Path) -> Result<PathBuf, String> {
    let is_word = |word: &str| {
        word.starts_with(char::is_alphanumeric)
            && word.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    let id = id.to_str().filter(|id| id.splitn(2, '/').all(is_word));
    let id = id.ok_or("there is no such file or folder")?;
    let (cache, name) = (cache(), format!("models--{}", id.replace('/', "--")));
    let commit = fs::read_to_string(cache.join(&name).join("refs/main")).map_err(|_| {
        format!(
            "it is no file or folder, and no model in the Hugging Face cache {cache:?}; for a \
             model id, `hf download {id} config.json` puts enough there"
        )
    })?;
    Ok(cache.join(name).join("snapshots").join(commit.trim()))
}

fn cache() -> PathBuf {
    let places = [
        ("HF_HUB_CACHE", ""),
        ("HUGGINGFACE_HUB_CACHE", ""),
        ("HF_HOME", "hub"),
        ("XDG_CACHE_HOME", "huggingface/hub"),
        ("HOME", ".cache/huggingface/hub"),
    ];
    let place = |(variable, below)| {
        Some(PathBuf::from(var_os(variable).filter(|it| !it.is_empty())?).join(below))
    };
    places.into_iter().find_map(place).unwrap_or_default()
}
