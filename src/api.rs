//! The public way to read logs.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::analysis::order;
use crate::logs::load::load;
use crate::logs::read::STDIN;
use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::op::Direction;
use crate::model::row;
use crate::model::value::Value;

/// Reads the logs of aiobench, DeepSpeed and fio as `aiobench report` does: one row per run.
///
/// A path is a file, a folder to search, or `-` for standard input. Files that are not logs are
/// skipped, and so are copies of a run. A run that failed, or whose log is damaged, is a row with
/// an [`error`](Row::error). The rows are sorted by their settings. Nothing is printed.
///
/// # Errors
/// If a path does not exist, or a folder, link or file that may hold logs cannot be read.
///
/// ```no_run
/// for row in aiobench::read_logs(["aiobench-logs"])? {
///     if let Some(speed) = row.read_speed().filter(|_| row.is_valid()) {
///         println!("depth {:?}: {speed:.2} GiB/s", row.queue_depth());
///     }
/// }
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn read_logs(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> io::Result<Vec<Row>> {
    let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
    for path in paths.iter().filter(|path| path.as_os_str() != STDIN) {
        path.metadata().map_err(|error| {
            io::Error::new(error.kind(), format!("cannot read {path:?}: {error}"))
        })?;
    }
    // A pool of its own leaves rayon's global one to the calling program.
    let pool = rayon::ThreadPoolBuilder::new().build().map_err(io::Error::other)?;
    pool.install(|| {
        let mut loaded = load(&paths);
        if !loaded.problems.is_empty() {
            return Err(io::Error::other(loaded.problems.join("; ")));
        }
        order::sort(&mut loaded.rows);
        Ok(loaded.rows.into_iter().map(Row).collect())
    })
}

/// One run in a log. The accessors are named after the fields of `--format json`, and give `None`
/// for what the log does not say.
#[derive(Clone, Debug)]
pub struct Row(row::Row);

impl Row {
    /// The log that holds the run.
    pub fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }

    /// `aiobench`, `deepspeed` or `fio`.
    pub fn tool(&self) -> Option<&str> {
        self.0.fact(Fact::Tool).as_text()
    }

    /// The name of the node that measured.
    pub fn host(&self) -> Option<&str> {
        self.0.fact(Fact::Host).as_text()
    }

    /// When the run began.
    pub fn started(&self) -> Option<SystemTime> {
        let seconds = self.0.fact(Fact::Started).as_number()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)
    }

    /// `read`, `write` or `mixed`.
    pub fn op(&self) -> Option<&str> {
        self.0.setting(Axis::Op).as_text()
    }

    /// The one really used, such as `uring`, `libaio` or `sync`.
    pub fn engine(&self) -> Option<&str> {
        self.0.setting(Axis::Engine).as_text()
    }

    /// I/O threads per worker.
    pub fn threads(&self) -> Option<u64> {
        self.integer(Axis::Threads)
    }

    /// Independent workers per folder.
    pub fn procs(&self) -> Option<u64> {
        self.integer(Axis::Procs)
    }

    /// Requests in flight per thread.
    pub fn queue_depth(&self) -> Option<u64> {
        self.integer(Axis::QueueDepth)
    }

    /// Bytes per request.
    pub fn block_size(&self) -> Option<u64> {
        self.integer(Axis::BlockSize)
    }

    /// In GiB/s. Check [`is_valid`](Self::is_valid) before taking it for the drive's.
    pub fn read_speed(&self) -> Option<f64> {
        self.0.speed(Direction::Read)
    }

    /// In GiB/s. Check [`is_valid`](Self::is_valid) before taking it for the drive's.
    pub fn write_speed(&self) -> Option<f64> {
        self.0.speed(Direction::Write)
    }

    /// False if the run failed, was paused, or may have measured memory or a cache.
    pub fn is_valid(&self) -> bool {
        !self.0.is_failed() && self.0.flaw().is_none()
    }

    /// Why the run has no figures.
    pub fn error(&self) -> Option<&str> {
        self.0.error.as_deref()
    }

    /// Each as its code, such as `foreign-io`, and its message. The codes never change.
    pub fn warnings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.warnings.iter().map(|warning| (&*warning.code, &*warning.message))
    }

    /// Each as its key and value, as given to `--label`.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    fn integer(&self, axis: Axis) -> Option<u64> {
        match self.0.setting(axis) {
            Value::Count(count) => Some(*count),
            Value::Bytes(size) => Some(size.0),
            _ => None,
        }
    }
}
