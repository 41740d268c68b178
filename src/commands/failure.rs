//! Errors and exit statuses.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::ExitCode;

use crate::analysis::QueryError;
use crate::model::refusal::Refusal;
use crate::model::setting::Spelling;

/// In the order of their exit codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Done,
    /// Some of the work failed.
    Failed,
    /// Nothing was started.
    Refused,
    GateFailed,
    Interrupted {
        signal: u8,
    },
}

impl Status {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Refused => 2,
            Self::GateFailed => 3,
            Self::Interrupted { signal } => 128 + signal,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        status.code().into()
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

    /// Words a refusal with a command's own names for its settings.
    pub fn spelled(refusal: &Refusal, spelling: Spelling) -> Self {
        Self::refused(refusal.cause_in(spelling), refusal.fix_in(spelling))
    }

    pub fn overwrites(what: &str, file: &Path) -> Self {
        Self::refused(format!("--output would overwrite {what} {file:?}"), "name another file")
    }

    pub fn no_thread(cause: impl Display) -> Self {
        Self::refused(format!("cannot start a thread: {cause}"), "raise ulimit -u")
    }

    pub fn of_gate(cause: impl Display, fix: impl Display) -> Self {
        Self { status: Status::GateFailed, ..Self::refused(cause, fix) }
    }

    pub fn failed(cause: impl Display, fix: impl Display) -> Self {
        Self { status: Status::Failed, ..Self::refused(cause, fix) }
    }
}

impl From<QueryError> for Failure {
    fn from(QueryError { cause, fix }: QueryError) -> Self {
        Self::refused(cause, fix)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::spelled(&refusal, Spelling::default())
    }
}

/// What to do about a file that `flag` names, or that lies in its folder, and cannot be written.
pub fn fix_for_writing(cause: &io::Error, flag: &str) -> String {
    let first = match cause.kind() {
        ErrorKind::StorageFull => "free some space there",
        ErrorKind::QuotaExceeded => "free some of your quota there",
        ErrorKind::FileTooLarge => "raise ulimit -f",
        ErrorKind::ReadOnlyFilesystem => "see in dmesg why the file system is read-only",
        ErrorKind::PermissionDenied => "get the permission to write there",
        ErrorKind::NotFound => {
            return format!("make the folder, or give {flag} a place in an existing folder");
        }
        ErrorKind::AlreadyExists => "keep other runs out of that folder",
        _ if cause.raw_os_error() == Some(libc::EIO) => "look for drive errors in dmesg",
        _ => return format!("give {flag} a place that you may write to"),
    };
    format!("{first}, or give {flag} another place that you may write to")
}
