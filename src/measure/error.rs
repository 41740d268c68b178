//! Why a run has no figure, and a wait for threads that a hung request cannot block for ever.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::data::Mismatch;
use super::failure::with_lost_drive;
use crate::engine::Fault;

/// How often a thread that waits looks for a request to stop.
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long queues may take to drain after a stop.
const GRACE: Duration = Duration::from_millis(400);

/// Why a point has no figure.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The next point may work.
    #[error("{0}")]
    Failed(String),
    #[error("interrupted")]
    Stopped,
    /// Stopped, but the queues have not drained.
    #[error("interrupted, with requests still in the kernel")]
    Abandoned,
    /// Threads or memory are still with the kernel, so no other point can follow.
    #[error("{0}")]
    Stuck(String),
}

impl RunError {
    pub fn of_fault(fault: Fault, dir: &Path) -> Self {
        let describe = |fault| with_lost_drive(format!("{fault}, in {dir:?}"), dir);
        match fault {
            Fault::Stopped => Self::Stopped,
            Fault::Stuck(_) => Self::Stuck(describe(fault)),
            Fault::Request { .. } | Fault::File { .. } | Fault::Flush(_) | Fault::Mapping(_) => {
                Self::Failed(describe(fault))
            }
        }
    }

    pub fn of_mismatch(mismatch: Mismatch, dir: &Path) -> Self {
        Self::Failed(format!("verification found {mismatch}, in {dir:?}"))
    }

    /// The first of the gravest errors, if there is any.
    pub fn worst(errors: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        let rank = |error: &Self| match error {
            Self::Stuck(_) | Self::Abandoned => 0,
            Self::Failed(_) => 1,
            Self::Stopped => 2,
        };
        errors.into_iter().min_by_key(rank).map_or(Ok(()), Err)
    }

    pub fn no_thread(cause: std::io::Error) -> Self {
        Self::Failed(format!("cannot start a thread: {cause}; raise ulimit -u"))
    }
}

/// Waits for `count` answers.
pub fn gather<T>(
    answers: &Receiver<T>,
    count: usize,
    stop: &AtomicBool,
    mut meanwhile: impl FnMut(),
) -> Result<Vec<T>, RunError> {
    let mut gathered = Vec::with_capacity(count);
    let mut stopped_at = None;
    while gathered.len() < count {
        match answers.recv_timeout(POLL_INTERVAL) {
            Ok(answer) => gathered.push(answer),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(RunError::Stuck(
                    "an I/O thread crashed, which is a fault in aiobench; please report it".into(),
                ));
            }
            Err(RecvTimeoutError::Timeout) => meanwhile(),
        }
        if stop.load(Ordering::Relaxed)
            && stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE
        {
            return Err(RunError::Abandoned);
        }
    }
    Ok(gathered)
}
