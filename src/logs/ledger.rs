//! The plans that were started in a log folder, kept among its bookkeeping.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use super::folder::{BOOKKEEPING, LogFolder, open_to_lock};
use super::read::Reader;
use super::write::PLAN_KEY;

const PREFIX: &str = "plan-";

/// A lock on a plan in a folder, held until it is dropped or the process ends.
pub struct Claim(#[expect(dead_code, reason = "it holds the lock")] File);

/// The newest first.
pub fn plans_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder.join(BOOKKEEPING)).into_iter().flatten().flatten();
    let mut plans: Vec<_> = entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()))
        .collect();
    plans.sort_by_cached_key(|plan| {
        std::cmp::Reverse(plan.metadata().and_then(|metadata| metadata.modified()).ok())
    });
    plans.iter().filter_map(|plan| text_of(&plan.path())).collect()
}

/// Records the plan. `None` if another process is carrying it out here.
pub fn claim(folder: &LogFolder, fingerprint: &str, plan: &str) -> io::Result<Option<Claim>> {
    let name = Path::new(BOOKKEEPING).join(format!("{PREFIX}{fingerprint}"));
    match folder.save(&name, plan) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let file = open_to_lock(&folder.path().join(&name))?;
    let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    Ok((!is_taken).then_some(Claim(file)))
}

/// The log's text, if that plan wrote it or a crash of the machine has left it empty.
pub fn log_of_plan(path: &Path, fingerprint: &str) -> Option<String> {
    let line = format!("{PLAN_KEY} = {fingerprint}");
    text_of(path)
        .filter(|text| text.trim_matches('\0').is_empty() || text.lines().any(|own| own == line))
}

fn text_of(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(|metadata| metadata.is_file())?;
    Some(String::from_utf8_lossy(Reader::new(false).read(path).ok()?).into_owned())
}
