//! Files that exist already: the user's, which are only read, and scratch files a second time.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{Advice, Mode, OFlags, SeekFrom};
use rustix::io::Errno;

/// It keeps the file's access time too, which the kernel allows only to its owner.
pub fn open_read_only(path: &Path) -> io::Result<File> {
    match open(path, OFlags::RDONLY | OFlags::NOATIME) {
        Err(Errno::PERM) => open(path, OFlags::RDONLY),
        opened => opened,
    }
    .map_err(Into::into)
}

/// A file that this creates is for its owner alone.
pub(super) fn open(path: &Path, flags: OFlags) -> Result<File, Errno> {
    let open = || rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR);
    rustix::io::retry_on_intr(open).map(File::from)
}

/// The same file with or without `O_DIRECT`. It is opened anew, since GPFS ignores a later change.
pub fn reopen(file: &Arc<File>, is_direct: bool) -> io::Result<Arc<File>> {
    match rustix::fs::fcntl_getfl(file)?.contains(OFlags::DIRECT) == is_direct {
        true => Ok(Arc::clone(file)),
        false => open_again(file, is_direct).map(Arc::new),
    }
}

/// As `reopen`, but always anew, and so with a readahead of its own.
pub fn open_again(file: &File, is_direct: bool) -> io::Result<File> {
    let mut flags = rustix::fs::fcntl_getfl(file)? & (OFlags::ACCMODE | OFlags::NOATIME);
    flags.set(OFlags::DIRECT, is_direct);
    Ok(open(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref(), flags)?)
}

/// Doubles the readahead.
pub fn advise_sequential(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fadvise(file, 0, None, Advice::Sequential)?)
}

pub fn is_writable(file: &File) -> bool {
    rustix::fs::fcntl_getfl(file).is_ok_and(|flags| flags.contains(OFlags::RDWR))
}

/// Whether some of its first `len` bytes were never written, and so are read without the drive.
pub fn has_hole(file: &File, len: u64) -> bool {
    rustix::fs::seek(file, SeekFrom::Hole(0)).is_ok_and(|first| first < len)
}

/// Drops this file's pages alone, which takes no rights. Those that a process has mapped stay.
pub fn evict(file: &File) -> io::Result<()> {
    // Dirty pages would stay too. A read-only file system has none, and may refuse the flush.
    file.sync_data().or_else(|error| if is_writable(file) { Err(error) } else { Ok(()) })?;
    Ok(rustix::fs::fadvise(file, 0, None, Advice::DontNeed)?)
}
