//! The folders that are named after the time when a run began.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::model::date;

/// Holds all that is not a log, since DeepSpeed's parser reads every file beside the logs.
pub const BOOKKEEPING: &str = ".aiobench";
/// Such as `2026-01-31T09-30-00.250Z`. The names sort by time.
const DATED_NAME: &str = "%Y-%m-%dT%H-%M-%S%.3fZ";

/// The folders in `root`, newest first. Those that are dated in the future come last.
pub fn runs_newest_first(root: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    let mut runs: Vec<_> = (entries.filter(|entry| entry.file_name() != BOOKKEEPING))
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect();
    let latest = OsString::from(date::latest_possible().strftime(DATED_NAME).to_string());
    runs.sort_by_cached_key(|run| {
        let start = start_time(run);
        std::cmp::Reverse((start.as_ref() <= Some(&latest), start))
    });
    runs
}

/// The date in the name, which copying keeps, or else the folder's modification time.
fn start_time(run: &Path) -> Option<OsString> {
    let name = run.file_name()?;
    let day = name.to_str().and_then(|name| name.split_once('T')).map(|(day, _)| day);
    if day.is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok()) {
        return Some(name.to_owned());
    }
    let changed = jiff::Timestamp::try_from(run.metadata().ok()?.modified().ok()?).ok()?;
    Some(changed.strftime(DATED_NAME).to_string().into())
}

pub fn new_dated_folder(root: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(root)?;
    loop {
        let path = root.join(jiff::Timestamp::now().strftime(DATED_NAME).to_string());
        match fs::create_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return created.map(|()| path),
        }
    }
}
