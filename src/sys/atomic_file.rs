//! Files that appear whole or not at all: written under a temporary name, then renamed.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{Access, FallocateFlags, access, fallocate, getxattr};
use rustix::io::Errno;
use tempfile::{NamedTempFile, TempPath};

/// More than a file system keeps in an inode, so that a full disk shows.
const PROBE: [u8; 8192] = [b'\n'; 8192];

/// An empty temporary file in `folder`, with the mode that the umask gives any new file.
fn temp_file(folder: &Path) -> io::Result<NamedTempFile> {
    // Unlike `tempfile_in`, this keeps the errno, and names no temporary file in the error.
    tempfile::Builder::new().make_in(folder, |path| File::create_new(path))
}

/// A temporary file that holds `bytes`, for `persist` or `persist_noclobber` to rename. It is
/// closed, so NFS has sent its data, but not synced, which would load the drive under test.
pub fn stage(folder: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let mut file = temp_file(folder)?;
    file.as_file_mut().write_all(bytes)?;
    Ok(file.into_temp_path())
}

/// Finds out now what would make [`replace`] fail later.
pub fn check_replace(path: &Path) -> io::Result<()> {
    let mut temp = temp_file_for(path)?;
    temp.as_file_mut().write_all(&PROBE)?;
    temp.as_file().sync_data()
}

/// Gives a regular file new contents, synced. It keeps its owner, group, mode, ACL and hard links.
pub fn replace(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let temp = temp_file_for(path)?;
    let old = fs::metadata(path).ok();
    // Before it holds anything, so that it is never more open than the old file.
    let can_rename = old.as_ref().is_none_or(|old| copy_metadata(temp.as_file(), path, old));
    fill(temp.as_file())?;
    // A network file system may report a full disk only here.
    temp.as_file().sync_data()?;
    if !can_rename {
        return copy_into(path, temp);
    }
    match temp.persist(path) {
        // A bind mount, or a folder that is not ours, cannot be renamed over.
        Err(refused) if old.is_some() => copy_into(path, refused.file),
        renamed => renamed.map(drop).map_err(|refused| refused.error),
    }
}

/// Gives `temp` the old file's owner and mode. False if a rename would still lose something.
fn copy_metadata(temp: &File, path: &Path, old: &Metadata) -> bool {
    let has_access_list = getxattr(path, "system.posix_acl_access", &mut [0u8; 0]).is_ok();
    let private = Permissions::from_mode(0o600);
    if old.nlink() > 1 || has_access_list || fchown(temp, Some(old.uid()), Some(old.gid())).is_err()
    {
        let _ = temp.set_permissions(private);
        return false;
    }
    temp.set_permissions(old.permissions()).is_ok()
}

/// The space is allocated first, so that a full disk leaves the old contents as they were.
fn copy_into(path: &Path, mut temp: NamedTempFile) -> io::Result<()> {
    let (mut file, temp) = (File::options().write(true).open(path)?, temp.as_file_mut());
    let length = temp.metadata()?.len();
    match fallocate(&file, FallocateFlags::KEEP_SIZE, 0, length.max(1)) {
        Ok(()) | Err(Errno::OPNOTSUPP) => {}
        Err(cause) => return Err(cause.into()),
    }
    temp.rewind()?;
    io::copy(temp, &mut file)?;
    file.set_len(length)?;
    file.sync_data()
}

fn temp_file_for(path: &Path) -> io::Result<NamedTempFile> {
    match access(folder_of(path), Access::WRITE_OK) {
        Ok(()) => temp_file(folder_of(path)),
        // The file itself may still be writable, and is then filled in place.
        Err(_) if path.exists() => temp_file(&std::env::temp_dir()),
        Err(cause) => Err(cause.into()),
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
