//! File operations that are safe on NFS.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::sys::atomic_file;

/// `None` if another process holds it. A file system without locks gives it to all.
pub fn try_lock(path: &Path) -> io::Result<Option<File>> {
    path.parent().map(fs::create_dir_all).transpose()?;
    // NFS locks only what is open for writing.
    let file = (File::options().write(true).create(true).truncate(false))
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)?;
    let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    // Its last holder may have removed it since it was opened.
    Ok((!is_taken && file.metadata()?.nlink() > 0).then_some(file))
}

pub fn names_in(folder: &Path) -> HashSet<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// The file appears whole or not at all.
pub fn put(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    Ok(atomic_file::stage(folder, bytes)?.persist(folder.join(name))?)
}

pub fn fetch(folder: &Path, name: &str) -> Option<Vec<u8>> {
    // Opening the folder makes NFS forget that the name was missing.
    File::open(folder).ok()?;
    fs::read(folder.join(name)).ok()
}
