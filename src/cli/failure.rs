//! How a command ends.

use std::fmt::Display;
use std::process::ExitCode;

use crate::model::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done,
    /// Some of the work failed.
    Failed,
    /// Nothing was started.
    Refused,
    Interrupted {
        signal: u8,
    },
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Done => 0,
            Status::Failed => 1,
            Status::Refused => 2,
            Status::Interrupted { signal } => 128 + signal,
        })
    }
}

/// An error that ends a command. It always names the fix.
#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    pub cause: String,
    pub fix: String,
}

impl Failure {
    pub fn refused(cause: impl Display, fix: impl Display) -> Self {
        Self { status: Status::Refused, cause: cause.to_string(), fix: fix.to_string() }
    }

    pub fn failed(cause: impl Display, fix: impl Display) -> Self {
        Self { status: Status::Failed, ..Self::refused(cause, fix) }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::refused(&refusal, refusal.fix())
    }
}
