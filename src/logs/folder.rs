//! The folder that a command's logs go into.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub use super::runs::BOOKKEEPING;
use super::runs::new_dated_folder;
use crate::sys::atomic_file;

/// Holds a folder per run, unless `--log-dir` says otherwise.
pub const DEFAULT_ROOT: &str = "aiobench-logs";
/// Among the bookkeeping. Each run that writes in the folder holds a shared lock on it.
const LOCK: &str = "lock";

pub struct LogFolder {
    path: PathBuf,
    lock: File,
}

impl LogFolder {
    /// Makes a new folder in `root`, named after the time.
    pub fn create_dated(root: &Path) -> io::Result<Self> {
        Self::open(&new_dated_folder(root)?)
    }

    /// Makes the folder if need be, and finds out now whether it can be written.
    pub fn open(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path.join(BOOKKEEPING))?;
        rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?;
        let folder =
            Self { path: path.to_owned(), lock: open_to_lock(&path.join(BOOKKEEPING).join(LOCK))? };
        atomic_file::stage(&path.join(BOOKKEEPING), b"probe")?;
        // Where there are no locks, the second of two runs fails at a log that exists.
        let _ = folder.lock.lock_shared();
        Ok(folder)
    }

    /// Whether `open` can be expected to work, without making anything.
    pub fn could_open(path: &Path) -> io::Result<()> {
        let path = std::path::absolute(path)?;
        let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(&path);
        if !nearest.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        Ok(rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK)?)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether another process is writing logs here.
    pub fn is_shared(&self) -> bool {
        let is_shared = matches!(self.lock.try_lock(), Err(TryLockError::WouldBlock));
        let _ = self.lock.lock_shared();
        is_shared
    }

    /// The file appears whole or not at all, and never in place of another.
    pub fn save(&self, name: impl AsRef<Path>, text: &str) -> io::Result<PathBuf> {
        let path = self.path.join(name);
        atomic_file::stage(&self.path.join(BOOKKEEPING), text.as_bytes())?
            .persist_noclobber(&path)?;
        Ok(path)
    }

    /// For a file that this run, or the one that it resumes, has saved.
    pub fn save_again(&self, name: impl AsRef<Path>, text: &str) -> io::Result<PathBuf> {
        let path = self.path.join(name);
        atomic_file::stage(&self.path.join(BOOKKEEPING), text.as_bytes())?.persist(&path)?;
        Ok(path)
    }

    /// Moves those of these files that exist into the bookkeeping, and says where, if any did.
    pub fn set_aside(&self, names: impl Iterator<Item = String>) -> io::Result<Option<PathBuf>> {
        let taken: Vec<_> =
            names.filter(|name| self.path.join(name).symlink_metadata().is_ok()).collect();
        if taken.is_empty() {
            return Ok(None);
        }
        let archive = new_dated_folder(&self.path.join(BOOKKEEPING).join("replaced"))?;
        taken.iter().try_for_each(|name| fs::rename(self.path.join(name), archive.join(name)))?;
        Ok(Some(archive))
    }
}

pub(super) fn open_to_lock(path: &Path) -> io::Result<File> {
    // NFS locks only what is open for writing, which another user's file may not allow.
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let open = |writes| {
        File::options().read(true).write(writes).create(writes).custom_flags(flags).open(path)
    };
    open(true).or_else(|refusal| open(false).map_err(|_| refusal))
}
