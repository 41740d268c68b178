//! Whether the DIRs are the storage that training would use.

use std::path::{Path, PathBuf};

use crate::deepspeed::config::Config;
use crate::host::mount::file_system_id;
use crate::model::warning::Warning;

pub fn doubts_about(dirs: &[PathBuf], config: &Config) -> Vec<Warning> {
    let raid = "training takes one folder for nvme_path, so it gets the speed of several drives \
                only if they are joined in a RAID 0";
    let several = (dirs.len() > 1).then(|| Warning::new("several-dirs", raid));
    let elsewhere = config.folders.iter().filter(|folder| !lies_with(folder, dirs)).map(|folder| {
        let trouble = match folder.exists() {
            true => "is on another file system; give that as DIR",
            false => "does not exist on this node; give DIR the folder that training will use",
        };
        let message =
            format!("this is about {:?}, but the config's nvme_path {folder:?} {trouble}", dirs[0]);
        Warning::new("other-disk", message)
    });
    several.into_iter().chain(elsewhere).collect()
}

/// DeepSpeed makes a folder that is missing. But one that would land on the system's disk, outside
/// every DIR, is rather a mount that is missing.
fn lies_with(folder: &Path, dirs: &[PathBuf]) -> bool {
    let Ok(folder) = std::path::absolute(folder) else { return false };
    let Some(nearest) = folder.ancestors().find_map(|place| place.canonicalize().ok()) else {
        return false;
    };
    let file_system = file_system_id(&nearest);
    let is_doubtful = !folder.exists() && file_system == file_system_id(Path::new("/"));
    let mut alike = dirs.iter().filter(|dir| file_system_id(dir) == file_system);
    alike.any(|dir| !is_doubtful || dir.canonicalize().is_ok_and(|dir| nearest.starts_with(dir)))
}
