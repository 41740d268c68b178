//! Whether the DIRs are the storage that training would use.

use std::path::{Path, PathBuf};

use crate::commands::failure::Failure;
use crate::deepspeed::config::ConfigFile;
use crate::host::mount::file_system_id;
use crate::model::warning::Warning;

/// Refuses to put settings for one drive into a config that swaps to another.
pub fn check_same_disk(dirs: &[PathBuf], config: &ConfigFile) -> Result<(), Failure> {
    let is_elsewhere = !config.folders.iter().any(|folder| shares_file_system(folder, dirs));
    match config.folders.iter().find(|folder| is_elsewhere && folder.exists()) {
        Some(folder) => Err(Failure::refused(
            format!(
                "--update would put settings for {:?} into a config whose nvme_path {folder:?} \
                 is on another file system",
                dirs[0]
            ),
            "leave out DIR to measure nvme_path, or change nvme_path first",
        )),
        None => Ok(()),
    }
}

pub fn folder_warnings(dirs: &[PathBuf], config: &ConfigFile) -> Vec<Warning> {
    let raid = "training takes one folder for nvme_path, so it gets the speed of several drives \
                only if they are joined in a RAID 0";
    let several = (dirs.len() > 1).then(|| Warning::new("several-dirs", raid));
    let is_elsewhere =
        |folder: &&PathBuf| !dirs.contains(folder) && !shares_file_system(folder, dirs);
    let elsewhere = config.folders.iter().filter(is_elsewhere).map(|folder| {
        let problem = match folder.exists() {
            true => "is on another file system; give that as DIR",
            false => "does not exist on this node; give DIR the folder that training will use",
        };
        let message =
            format!("this is about {:?}, but the config's nvme_path {folder:?} {problem}", dirs[0]);
        Warning::new("other-disk", message)
    });
    several.into_iter().chain(elsewhere).collect()
}

/// Whether `folder` is on the file system of a DIR. DeepSpeed creates a missing folder, but one
/// that would land on the root file system, outside every DIR, more likely lacks its mount.
fn shares_file_system(folder: &Path, dirs: &[PathBuf]) -> bool {
    let Ok(folder) = std::path::absolute(folder) else { return false };
    let Some(nearest) = folder.ancestors().find_map(|place| place.canonicalize().ok()) else {
        return false;
    };
    let file_system = file_system_id(&nearest);
    let is_doubtful = !folder.exists() && file_system == file_system_id(Path::new("/"));
    let mut alike = dirs.iter().filter(|dir| file_system_id(dir) == file_system);
    alike.any(|dir| !is_doubtful || dir.canonicalize().is_ok_and(|dir| nearest.starts_with(dir)))
}
