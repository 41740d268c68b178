//! Why a command that measures has ended, and its exit status.

pub use super::flaws::*;
use super::watchdog::{self, Watchdog};
use crate::cli::console;
use crate::commands::failure::{Failure, Status};
use crate::measure::{RunError, Runner};
use crate::model::prose::counted;

/// It keeps the runner, since letting go of that may take long.
pub struct Ending {
    pub(super) runner: Runner,
    pub(super) watchdog: Watchdog,
    pub(super) halt: Option<RunError>,
    pub(super) unsaved: Option<Failure>,
    pub(super) no_drive: Option<Failure>,
    pub(super) done: usize,
    pub(super) planned: Option<usize>,
    pub(super) has_failed_point: bool,
}

impl Ending {
    pub fn is_complete(&self) -> bool {
        self.halt.is_none()
    }

    /// For a command that says in its own words that no figure is a drive's.
    pub fn without_no_drive(self) -> Self {
        Self { no_drive: None, ..self }
    }

    /// As `conclude`, after further work that may have failed too.
    pub fn conclude_after(self, outcomes: impl IntoIterator<Item = Result<(), Failure>>) -> Status {
        let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
        failures.iter().for_each(console::failure);
        match self.conclude() {
            interrupted @ Status::Interrupted { .. } => interrupted,
            status => failures.iter().map(|failure| failure.status).fold(status, |worst, next| {
                std::cmp::max_by_key(worst, next, |status| status.code())
            }),
        }
    }

    /// Says why the session ended early, if it did. Call it after printing the results.
    pub fn conclude(self) -> Status {
        let Self { runner, watchdog, halt, unsaved, no_drive, .. } = self;
        let failures: Vec<_> = unsaved.into_iter().chain(no_drive).collect();
        failures.iter().for_each(console::failure);
        let progress = match self.planned {
            Some(planned) => format!("{} of {planned} points", self.done),
            None => counted(self.done, "trial"),
        };
        let status = match &halt {
            Some(halt) => explain(halt, &watchdog, progress),
            None if self.has_failed_point || !failures.is_empty() => Status::Failed,
            None => Status::Done,
        };
        watchdog.leave(status, runner)
    }
}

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
