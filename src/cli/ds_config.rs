//! The user's DeepSpeed config, for the commands that read or update one.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches};

use super::arg::{flag, path_flag};
use super::console;
use super::failure::Failure;
use super::output::Destination;
use crate::deepspeed::aio_block;
use crate::deepspeed::config::Config;
use crate::model::axis::count;
use crate::model::point::Point;
use crate::model::warning::Warning;
use crate::plan::config::text_of;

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

pub fn several_dirs(dirs: &[PathBuf]) -> Option<Warning> {
    let message = "training takes one folder for nvme_path, so it gets the speed of several \
                   drives only if they are joined in a RAID 0";
    (dirs.len() > 1).then(|| Warning::new("several-dirs", message))
}

pub fn warn(warnings: &[Warning]) {
    warnings.iter().for_each(|warning| {
        console::say(format_args!("warning: {} [{}]", warning.message, warning.code))
    });
}

/// Refuses a file that could not be updated, before any work is spent.
pub fn check_update(path: &Path) -> Result<(), Failure> {
    updated(path, &aio_block::defaults()).map(drop).map_err(|cause| {
        Failure::refused(
            format!("cannot update {path:?}: {cause}"),
            "name a DeepSpeed config in UTF-8 that you may replace",
        )
    })
}

/// Reads the file anew, since it may have been edited meanwhile.
pub fn update(path: &Path, point: &Point) -> Result<(), Failure> {
    let replace = |(file, text): (Destination, String)| {
        file.write(|out| Write::write_all(out, text.as_bytes())).map_err(|error| error.to_string())
    };
    updated(path, point).and_then(replace).map_err(|cause| {
        Failure::failed(
            format!("cannot update {path:?}, which is unchanged: {cause}"),
            "paste the block in yourself",
        )
    })
}

fn updated(path: &Path, point: &Point) -> Result<(Destination, String), String> {
    let file = Destination::at(path).map_err(|error| error.to_string())?;
    if !matches!(file, Destination::File(_)) {
        return Err("it is not a regular file".into());
    }
    Config::parse(&text_of(path)?)?;
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
    Ok((file, aio_block::put_into(&text, point)?))
}
