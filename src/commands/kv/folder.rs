//! The private folder of the tier's files. They need names, so they can outlive a killed run.
//!
//! Each name ends in a checksum of its start. That proves who made a file, and nothing else is
//! ever removed. A lock tells a live folder from one that was left behind.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use twox_hash::XxHash64;
use walkdir::WalkDir;

use crate::commands::Signals;

const PREFIX: &str = ".aiobench-kv-";
const CHECKSUM_DIGITS: usize = 16;
/// Another run may clear a new folder before it is locked.
const MOST_TRIES: usize = 8;

pub struct TierFolder {
    pub names: Names,
    lock: Option<File>,
    /// A file system that discards what is freed can take seconds to remove all files.
    signals: Signals,
}

/// Threads have only this, so that one that hangs does not keep the files.
#[derive(Clone)]
pub struct Names {
    path: PathBuf,
    seed: u64,
}

impl Names {
    /// As vLLM names and spreads its files, by a hash.
    pub fn file(&self, number: u64) -> PathBuf {
        let word = |salt| XxHash64::oneshot(self.seed ^ salt, &number.to_le_bytes());
        let hash = signed(&format!("{:016x}{:016x}{:016x}", word(1), word(2), word(3)), self.seed);
        self.path.join(format!("{}/{}_g0/{hash}.bin", &hash[..3], &hash[3..5]))
    }

    /// Where `file` is written before it gets its name.
    pub fn temporary(file: &Path) -> PathBuf {
        file.with_extension("tmp")
    }
}

impl TierFolder {
    pub fn create(dir: &Path, signals: &Signals) -> io::Result<Self> {
        for _ in 0..MOST_TRIES {
            let seed = fastrand::u64(..);
            let path = dir.join(format!("{PREFIX}{}", signed(&format!("{seed:016x}"), 0)));
            DirBuilder::new().mode(0o700).create(&path)?;
            let mut folder =
                Self { names: Names { path, seed }, lock: None, signals: signals.clone() };
            let lock = match folder.open_lock() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            // Where the file system has no locks, no other run can take one and clear it either.
            let is_taken = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
            if !is_taken && folder.lock_path().exists() {
                folder.lock = Some(lock);
                return Ok(folder);
            }
        }
        Err(io::Error::other("other runs keep removing the new folder"))
    }

    /// Removes what this user's killed runs have left in `dir`. Gives each such folder that stays.
    pub fn clear_abandoned(dir: &Path, signals: &Signals) -> Vec<PathBuf> {
        let entries = dir.read_dir().into_iter().flatten().flatten();
        let kept = entries.filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let seed = u64::from_str_radix(verified(name.strip_prefix(PREFIX)?, 0)?, 16).ok()?;
            let own = rustix::process::geteuid().as_raw();
            entry.metadata().ok().filter(|it| it.is_dir() && it.uid() == own)?;
            let mut folder = Self {
                names: Names { path: entry.path(), seed },
                lock: None,
                signals: signals.clone(),
            };
            match folder.open_lock().map(|lock| (lock.try_lock(), lock)) {
                Ok((Err(TryLockError::WouldBlock), _)) => return None,
                Ok((Ok(()), lock)) => folder.lock = Some(lock),
                _ => {}
            }
            drop(folder);
            entry.path().exists().then(|| entry.path())
        });
        kept.collect()
    }

    /// Removes those that exist, until a stop, and has the file system finish that.
    pub fn remove(&self, files: Range<u64>) -> io::Result<()> {
        let files = files.take_while(|_| !self.signals.stop.load(Ordering::Relaxed));
        files.for_each(|it| _ = self.signals.let_finish(|| fs::remove_file(self.names.file(it))));
        // The flush of an unchanged file would not commit the journal.
        let lock = self.lock.as_ref().expect("a new folder has it");
        lock.set_modified(SystemTime::now())
            .and_then(|()| self.signals.let_finish(|| lock.sync_all()))
    }

    fn lock_path(&self) -> PathBuf {
        self.names.path.join(signed("lock-", self.names.seed))
    }

    /// NFS gives an exclusive lock only on a file that is open for writing.
    fn open_lock(&self) -> io::Result<File> {
        let mut options = File::options();
        options.write(true).create(true).custom_flags(libc::O_NOFOLLOW).open(self.lock_path())
    }

    fn remove_files(&self) {
        let is_hex = |text: &str, digits| {
            text.len() == digits && text.bytes().all(|digit| digit.is_ascii_hexdigit())
        };
        let walk = WalkDir::new(&self.names.path).max_depth(3).same_file_system(true);
        for entry in walk.contents_first(true).into_iter().flatten() {
            let (name, kind) = (entry.file_name().to_string_lossy(), entry.file_type());
            let stem = name.strip_suffix(".bin").or(name.strip_suffix(".tmp"));
            let is_group = name.strip_suffix("_g0").is_some_and(|start| is_hex(start, 2));
            if kind.is_file() && stem.and_then(|stem| verified(stem, self.names.seed)).is_some() {
                let _ = self.signals.let_finish(|| fs::remove_file(entry.path()));
            } else if kind.is_dir() && (is_hex(&name, 3) || is_group) {
                let _ = self.signals.let_finish(|| fs::remove_dir(entry.path()));
            }
        }
    }
}

impl Drop for TierFolder {
    fn drop(&mut self) {
        if let Some(lock) = self.lock.take() {
            self.remove_files();
            let _ = fs::remove_file(self.lock_path());
            // NFS keeps a removed file under another name while it is open.
            drop(lock);
        }
        // This fails unless it is empty, and a live folder has its lock.
        let _ = fs::remove_dir(&self.names.path);
    }
}

fn signed(start: &str, seed: u64) -> String {
    format!("{start}{:016x}", XxHash64::oneshot(seed, start.as_bytes()))
}

/// The start of a name that [`signed`] has made.
fn verified(name: &str, seed: u64) -> Option<&str> {
    let start = name.get(..name.len().checked_sub(CHECKSUM_DIGITS)?)?;
    (signed(start, seed) == name).then_some(start)
}
