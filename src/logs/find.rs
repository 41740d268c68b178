//! Finds the files that may be logs.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::folder::BOOKKEEPING;

#[derive(Default)]
pub struct Found {
    pub files: Vec<PathBuf>,
    /// Why a folder or link could not be followed.
    pub problems: Vec<String>,
}

/// Every regular file under the paths that are folders, and every other path as it is.
pub fn files_under(paths: &[PathBuf]) -> Found {
    let mut found = Found::default();
    for path in paths {
        if !path.is_dir() {
            found.files.push(path.clone());
            continue;
        }
        let walk = WalkDir::new(path).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != BOOKKEEPING) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => found.files.push(entry.into_path()),
                Ok(_) => {}
                Err(error) => found.problems.push(error.to_string()),
            }
        }
    }
    found.files.sort_unstable();
    found
}

/// The folders in `root`, newest first.
pub fn runs_newest_first(root: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    let mut runs: Vec<_> = (entries.filter(|entry| entry.file_name() != BOOKKEEPING))
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect();
    runs.sort_by_cached_key(|run| std::cmp::Reverse(start_time(run)));
    runs
}

/// A dated name outlives copying; a folder that the user named has only its last change.
fn start_time(run: &Path) -> Option<OsString> {
    let name = run.file_name()?;
    let day = name.to_str().and_then(|name| name.split_once('T')).map(|(day, _)| day);
    if day.is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok()) {
        return Some(name.to_owned());
    }
    let changed = jiff::Timestamp::try_from(run.metadata().ok()?.modified().ok()?).ok()?;
    Some(changed.strftime("%Y-%m-%dT%H-%M-%S%.3fZ").to_string().into())
}
