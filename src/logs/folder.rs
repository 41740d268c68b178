//! The folder that a command's logs go into.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Holds a folder per run, unless `--log-dir` says otherwise.
pub const DEFAULT_ROOT: &str = "aiobench-logs";
/// Holds all that is not a log, since DeepSpeed's parser reads every file beside the logs.
pub const BOOKKEEPING: &str = ".aiobench";

pub struct LogFolder {
    path: PathBuf,
    replace: bool,
}

impl LogFolder {
    /// Makes a new folder in `root`, such as `2026-01-31T09-30-00.250Z`. The names sort by time.
    pub fn create_dated(root: &Path) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        loop {
            let name = jiff::Timestamp::now().strftime("%Y-%m-%dT%H-%M-%S%.3fZ");
            let path = root.join(name.to_string());
            match fs::create_dir(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                created => created?,
            }
            return Self::open(&path, false);
        }
    }

    /// Makes the folder if need be, and finds out now whether it can be written.
    pub fn open(path: &Path, replace: bool) -> io::Result<Self> {
        fs::create_dir_all(path.join(BOOKKEEPING))?;
        rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?;
        let folder = Self { path: path.to_owned(), replace };
        folder.draft("probe")?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The log appears whole or not at all. Renaming never writes through a link.
    pub fn save(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let (draft, path) = (self.draft(text)?, self.path.join(name));
        if self.replace {
            draft.persist(&path)?;
        } else {
            draft.persist_noclobber(&path)?;
        }
        Ok(path)
    }

    fn draft(&self, text: &str) -> io::Result<tempfile::NamedTempFile> {
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(self.path.join(BOOKKEEPING))?;
        draft.as_file_mut().write_all(text.as_bytes())?;
        Ok(draft)
    }
}
