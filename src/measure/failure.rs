//! Names the cause when the storage under test fails.

use std::io;
use std::path::Path;

use crate::engine::{explain, is_storage_failure};
use crate::host::caches::is_remote;
use crate::host::mount;
use crate::model::refusal::Refusal;

/// For an error in making or first writing a scratch file.
pub fn refusal(dir: &Path, cause: io::Error) -> Refusal {
    let is_read_only = cause.kind() == io::ErrorKind::ReadOnlyFilesystem;
    let (is_failure, dir) = (is_storage_failure(&cause), dir.to_owned());
    // After an error, a file system refuses writes while its mount still says `rw`. So does a
    // server that exports it read-only.
    let has_turned = || {
        mount::holding(&dir)
            .is_some_and(|it| it.mount_options.contains_key("rw") && !is_remote(&it.fs_type))
    };
    match (is_failure || is_read_only).then(|| mount::lost_drive(&dir)).flatten() {
        Some(lost) => lost,
        None if is_failure => Refusal::Failing { dir, cause: explain(&cause) },
        None if is_read_only && has_turned() => Refusal::TurnedReadOnly { dir },
        None => Refusal::Unwritable { dir, cause },
    }
}

/// Adds to the text of a failed request that the drive is gone, if it is.
pub fn with_lost_drive(failure: String, dir: &Path) -> String {
    match mount::lost_drive(dir) {
        Some(lost) => format!("{failure}; {lost}"),
        None => failure,
    }
}
