//! The main thread's wait for other threads, which a hung request must not block for ever.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::failure::with_lost_drive;
use crate::engine::Fault;

pub(super) const LOOK_FOR_A_STOP: Duration = Duration::from_millis(100);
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
    pub(super) fn no_thread(cause: std::io::Error) -> Self {
        Self::Failed(format!("cannot start a thread: {cause}; raise ulimit -u"))
    }
}

/// Waits for `count` answers.
pub fn gather<T>(
    answers: &Receiver<T>,
    count: usize,
    stop: &AtomicBool,
) -> Result<Vec<T>, RunError> {
    let mut gathered = Vec::with_capacity(count);
    let mut stopped_at = None;
    while gathered.len() < count {
        match answers.recv_timeout(LOOK_FOR_A_STOP) {
            Ok(answer) => gathered.push(answer),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(RunError::Stuck("an I/O thread crashed".into()));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if stop.load(Ordering::Relaxed)
            && stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE
        {
            return Err(RunError::Abandoned);
        }
    }
    Ok(gathered)
}

/// All the threads' results, or the worst of their faults with the folder that it was in.
pub fn settle<'a, T>(
    outcomes: impl Iterator<Item = (&'a Path, Result<T, Fault>)>,
) -> Result<Vec<T>, RunError> {
    let (mut results, mut first_halt) = (Vec::new(), None);
    for (dir, outcome) in outcomes {
        let describe = |fault| with_lost_drive(format!("{fault}, in {dir:?}"), dir);
        match outcome {
            Ok(result) => results.push(result),
            Err(fault @ Fault::Stuck(_)) => return Err(RunError::Stuck(describe(fault))),
            Err(Fault::Stopped) => _ = first_halt.get_or_insert(RunError::Stopped),
            Err(fault) => _ = first_halt.get_or_insert(RunError::Failed(describe(fault))),
        }
    }
    first_halt.map_or(Ok(results), Err)
}
