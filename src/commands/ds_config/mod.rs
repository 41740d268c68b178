//! The user's DeepSpeed config, for the commands that read or update one.

mod folders;
mod update;

use std::path::PathBuf;

pub use self::folders::{check_same_disk, folder_warnings};
pub use self::update::{check_update, update};
use super::failure::Failure;
use crate::deepspeed::config::Config;
use crate::model::axis::count;
use crate::plan::config::text_of;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The folder that training will swap to [default: the config's nvme_path, or else .]
    #[arg(value_name = "DIR", help_heading = None)]
    dirs: Vec<PathBuf>,
    /// Your DeepSpeed config [default: DeepSpeed's defaults]
    #[arg(long, value_name = "FILE")]
    pub ds_config: Option<PathBuf>,
    /// The GPUs on this node, each with its own rank
    #[arg(long, value_name = "N", value_parser = count, default_value = "1")]
    pub ranks: u32,
}

impl Args {
    /// Those that were given, or else the config's `nvme_path`: the optimizer's, if it has two.
    pub fn dirs(&self, config: &Config) -> Vec<PathBuf> {
        match self.dirs.is_empty() {
            true => vec![config.folders.first().cloned().unwrap_or(".".into())],
            false => self.dirs.clone(),
        }
    }

    /// The refusal to measure, where the config's `nvme_path` is the DIR and is not there.
    pub fn missing_folder(&self, config: &Config) -> Option<Failure> {
        let folder = config.folders.first().filter(|it| self.dirs.is_empty() && !it.is_dir())?;
        Some(Failure::refused(
            format!("the config's nvme_path {folder:?} is not a folder on this node"),
            "make it, or give DIR a folder on the drive that training will use",
        ))
    }
}

pub fn read(path: Option<&PathBuf>) -> Result<Config, Failure> {
    let Some(path) = path else { return Ok(Config::default()) };
    text_of(path).and_then(|text| Config::parse(&text)).map_err(|cause| {
        Failure::refused(
            format!("cannot use the DeepSpeed config {path:?}: {cause}"),
            "correct it, or name the JSON file that you give to DeepSpeed",
        )
    })
}
