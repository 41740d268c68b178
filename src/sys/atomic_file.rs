//! Files that appear whole or not at all: written under a temporary name, then renamed.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

/// An empty temporary file in `folder`, with the mode that the umask gives any new file.
pub fn temp_file(folder: &Path) -> io::Result<NamedTempFile> {
    let file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
    // The crate's message would name a temporary file that the user never asked for.
    file.map_err(|error| {
        error.raw_os_error().map_or(error.kind().into(), io::Error::from_raw_os_error)
    })
}

/// A temporary file that holds `bytes`, for `persist` or `persist_noclobber` to rename. It is
/// closed, so NFS has sent its data, but not synced, which would load the drive under test.
pub fn stage(folder: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let mut file = temp_file(folder)?;
    file.as_file_mut().write_all(bytes)?;
    Ok(file.into_temp_path())
}
