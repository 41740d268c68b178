//! Gives a regular file new contents, whole or not at all, and keeps its owner, group, mode, access
//! list and hard links.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{Access, FallocateFlags, access, fallocate, getxattr};
use rustix::io::Errno;
use tempfile::NamedTempFile;

/// More than a file system keeps in an inode, so that a full disk shows.
const PROBE: [u8; 8192] = [b'\n'; 8192];

/// Finds out now what would make [`file()`] fail later.
pub fn check(path: &Path) -> io::Result<()> {
    let mut draft = draft_for(path)?;
    draft.as_file_mut().write_all(&PROBE)?;
    draft.as_file().sync_data()
}

pub fn file(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let draft = draft_for(path)?;
    let old = fs::metadata(path).ok();
    // Before it holds anything, so that it is never more open than the old file.
    let can_rename = old.as_ref().is_none_or(|old| takes_the_place_of(draft.as_file(), path, old));
    fill(draft.as_file())?;
    // A network file system may report a full disk only here.
    draft.as_file().sync_data()?;
    if !can_rename {
        return copy_into(path, draft);
    }
    match draft.persist(path) {
        // A bind mount, or a folder that is not ours, cannot be renamed over.
        Err(refused) if old.is_some() => copy_into(path, refused.file),
        renamed => renamed.map(drop).map_err(|refused| refused.error),
    }
}

/// Whether a rename would lose nothing, once the draft has the old file's owner and mode.
fn takes_the_place_of(draft: &File, path: &Path, old: &Metadata) -> bool {
    let has_access_list = getxattr(path, "system.posix_acl_access", &mut [0u8; 0]).is_ok();
    let private = Permissions::from_mode(0o600);
    if old.nlink() > 1
        || has_access_list
        || fchown(draft, Some(old.uid()), Some(old.gid())).is_err()
    {
        let _ = draft.set_permissions(private);
        return false;
    }
    draft.set_permissions(old.permissions()).is_ok()
}

/// The room is taken first, so that a full disk leaves the old contents as they were.
fn copy_into(path: &Path, mut draft: NamedTempFile) -> io::Result<()> {
    let (mut file, draft) = (File::options().write(true).open(path)?, draft.as_file_mut());
    let length = draft.metadata()?.len();
    match fallocate(&file, FallocateFlags::KEEP_SIZE, 0, length.max(1)) {
        Ok(()) | Err(Errno::OPNOTSUPP) => {}
        Err(cause) => return Err(cause.into()),
    }
    draft.rewind()?;
    io::copy(draft, &mut file)?;
    file.set_len(length)?;
    file.sync_data()
}

fn draft_for(path: &Path) -> io::Result<NamedTempFile> {
    let (mut builder, folder) = (tempfile::Builder::new(), folder_of(path));
    builder.permissions(Permissions::from_mode(0o666));
    match access(folder, Access::WRITE_OK) {
        Ok(()) => builder.tempfile_in(folder),
        Err(_) if path.exists() => builder.tempfile(),
        Err(cause) => Err(cause.into()),
    }
    // Its own message would name a temporary file that the user never asked for.
    .map_err(|error| error.raw_os_error().map_or(error.kind().into(), io::Error::from_raw_os_error))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
