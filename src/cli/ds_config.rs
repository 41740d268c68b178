//! The user's DeepSpeed config, for the commands that read or update one.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches};

use super::arg::{flag, path_flag};
use super::console;
use super::failure::Failure;
use super::output::Destination;
use crate::deepspeed::aio_block::{
    Edit, {self},
};
use crate::deepspeed::config::Config;
use crate::host::mount;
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

/// Says where these DIRs are not the storage that training would use.
pub fn doubts_about(dirs: &[PathBuf], config: &Config) -> Vec<Warning> {
    let raid = "training takes one folder for nvme_path, so it gets the speed of several drives \
                only if they are joined in a RAID 0";
    let several = (dirs.len() > 1).then(|| Warning::new("several-dirs", raid));
    let measured: Vec<_> = dirs.iter().filter_map(|dir| mount::file_system_id(dir)).collect();
    let elsewhere = config.folders.iter().filter_map(|folder| {
        let (place, fix) = match future_file_system(folder) {
            Some(id) if measured.contains(&id) => return None,
            Some(_) => ("is on another file system", "give that as DIR"),
            None => ("does not exist on this node", "give DIR the folder that training will use"),
        };
        let message = format!(
            "this is about {:?}, but the config's nvme_path {folder:?} {place}; {fix}",
            dirs[0]
        );
        Some(Warning::new("other-disk", message))
    });
    several.into_iter().chain(elsewhere).collect()
}

/// DeepSpeed makes a folder that is missing. One right under `/` is rather a missing mount.
fn future_file_system(folder: &Path) -> Option<u64> {
    let folder = std::path::absolute(folder).ok()?;
    let mut places =
        folder.ancestors().filter(|place| place.parent().is_some() || *place == folder);
    places.find_map(mount::file_system_id)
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
            "correct it, or name a DeepSpeed config in UTF-8 that you may replace",
        )
    })
}

/// Reads the file anew, since it may have been edited meanwhile, and says what it changes.
pub fn update(path: &Path, point: &Point) -> Result<(), Failure> {
    let replace = |(file, edit): (Destination, Edit)| {
        if edit.changes.is_empty() {
            return Ok(format!("{} has these settings already", path.display()));
        }
        file.write(|out| out.write_all(edit.text.as_bytes())).map_err(|error| error.to_string())?;
        Ok(format!("updated {}: {}", path.display(), edit.changes.join(", ")))
    };
    updated(path, point).and_then(replace).map(console::say).map_err(|cause| {
        Failure::failed(
            format!("cannot update {path:?}, which is unchanged: {cause}"),
            "paste the block in yourself",
        )
    })
}

fn updated(path: &Path, point: &Point) -> Result<(Destination, Edit), String> {
    let file = Destination::at(path).map_err(|error| error.to_string())?;
    if !matches!(file, Destination::File(_)) {
        return Err("it is not a regular file".into());
    }
    Config::parse(&text_of(path)?)?;
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
    Ok((file, aio_block::put_into(&text, point)?))
}
