//! What a command returns: its results, and what decides its exit status.

use std::any::Any;

use super::context::Context;
use super::failure::{Failure, Status};
use crate::measure::RunError;
use crate::output::Document;

type FollowUp = Box<dyn FnOnce(&dyn Context, Status) -> Outcome>;

/// The caller deals with the fields in their order, and exits with the highest status among them.
#[derive(Default)]
pub struct Outcome {
    pub document: Document,
    pub failures: Vec<Failure>,
    pub status: Status,
    /// How far the work had got when a signal or the timeout stopped it, such as `3 of 8 points`.
    pub stopped_after: Option<String>,
    /// Work that must wait until the results are printed. It gets the status so far, and its own
    /// outcome replaces that.
    pub then: Option<FollowUp>,
    /// A thread hangs in the kernel, so the process must exit without waiting for it.
    pub is_stuck: bool,
    /// Dropped last, since freeing scratch files can take long or hang.
    pub resources: Vec<Box<dyn Any>>,
}

impl Outcome {
    pub fn check(mut self, result: Result<(), Failure>) -> Self {
        self.failures.extend(result.err());
        self
    }

    pub fn keep(mut self, resource: impl Any) -> Self {
        self.resources.push(Box::new(resource));
        self
    }

    pub fn then(self, work: impl FnOnce(&dyn Context, Status) -> Self + 'static) -> Self {
        Self { then: Some(Box::new(work)), ..self }
    }

    /// Records that the runner gave up after `progress`.
    pub fn halted(mut self, error: &RunError, progress: String) -> Self {
        self.is_stuck = matches!(error, RunError::Abandoned | RunError::Stuck(_));
        match error {
            RunError::Stopped | RunError::Abandoned => self.stopped_after = Some(progress),
            RunError::Failed(_) | RunError::Stuck(_) => {
                let fix = "remove that cause; dmesg shows a drive's errors";
                self.failures.push(Failure::failed(error, fix));
            }
        }
        self
    }
}

impl From<Document> for Outcome {
    fn from(document: Document) -> Self {
        Self { document, ..Self::default() }
    }
}

impl From<Status> for Outcome {
    fn from(status: Status) -> Self {
        Self { status, ..Self::default() }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::default().check(Err(failure))
    }
}
