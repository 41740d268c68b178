//! The user's DeepSpeed config, for the commands that read or update one.

mod folders;
mod update;

use std::path::PathBuf;

use clap::{Arg, ArgMatches};

pub use self::folders::{check_same_disk, dirs, doubts_about, missing_folder};
pub use self::update::{check_update, update};
use super::arg::{flag, path_flag};
use super::failure::Failure;
use super::measuring::flags;
use crate::deepspeed::config::Config;
use crate::model::axis::count;
use crate::plan::config::text_of;

pub fn dirs_arg() -> Arg {
    let help = "The folder that training will swap to [default: the config's nvme_path, or else .]";
    flags::dirs_arg(help).hide_default_value(true)
}

pub fn args() -> [Arg; 2] {
    let config = path_flag("ds-config", "FILE");
    let ranks = flag("ranks", "N").value_parser(count).default_value("1");
    [
        config.help("Your DeepSpeed config [default: DeepSpeed's defaults]"),
        ranks.help("The GPUs on this node, each with its own rank"),
    ]
}

pub fn ranks(matches: &ArgMatches) -> u32 {
    *matches.get_one("ranks").expect("it has a default")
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
