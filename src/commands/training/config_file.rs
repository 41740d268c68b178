//! Reads the user's config from its file.

use std::path::Path;

use crate::commands::failure::Failure;
use crate::deepspeed::config::ConfigFile;
use crate::plan::config::text_of;

pub fn read_config(path: Option<&Path>) -> Result<ConfigFile, Failure> {
    let Some(path) = path else { return Ok(ConfigFile::default()) };
    parse(path).map_err(|cause| {
        Failure::refused(
            format!("cannot use the DeepSpeed config {path:?}: {cause}"),
            "correct it, or name the file that you give to DeepSpeed or to Accelerate",
        )
    })
}

pub(super) fn parse(path: &Path) -> Result<ConfigFile, String> {
    // Accelerate looks in the folder that it is started in, which is often that of its config.
    let follow = |named: &Path| {
        let found =
            if named.exists() { named.to_owned() } else { path.with_file_name("").join(named) };
        text_of(&found).map(|text| (found, text))
    };
    ConfigFile::parse(&text_of(path)?, follow)
}
