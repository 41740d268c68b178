//! Why a command that measures has ended, and its exit status.

pub use super::flaws::*;
use super::watchdog::{self, Watchdog};
use crate::cli::console;
use crate::commands::failure::{Failure, Status};
use crate::measure::RunError;

/// Says what cut the work short after `progress`, and leaves at once if the kernel is stuck.
pub fn explain(halt: &RunError, watchdog: &Watchdog, progress: String) -> Status {
    let status = match halt {
        RunError::Stopped | RunError::Abandoned => watchdog.explain_stop(Some(progress)),
        RunError::Failed(_) | RunError::Stuck(_) => {
            console::failure(&Failure::failed(
                halt,
                "remove that cause; dmesg shows a drive's errors",
            ));
            Status::Failed
        }
    };
    if matches!(halt, RunError::Abandoned | RunError::Stuck(_)) {
        watchdog::leave_despite_the_kernel(status);
    }
    status
}
