//! What a running command may ask of its caller, since it never prints or exits by itself.

use std::fmt::Display;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::failure::{Failure, Status};
use crate::model::warning::Warning;
use crate::output::{Document, Format, OutputArgs};

const LONGEST_STEP: Duration = Duration::from_secs(10);
const UNTIL_NEXT_STEP: Duration = Duration::from_millis(500);

/// A message for the user, apart from the results.
pub enum Event<'a> {
    Info(&'a dyn Display),
    Note(&'a dyn Display),
    Warning(&'a dyn Display),
    /// A failure that does not end the command.
    Error(&'a Failure),
    /// A line of the plan or of progress. `--quiet` hides it, and the one below.
    Progress(&'a dyn Display),
    /// So much of the work is done, and this was its latest result.
    Advanced {
        share: f64,
        latest: &'a str,
    },
}

pub trait Context: Sync {
    fn emit(&self, event: Event);

    /// As a shell would take it.
    fn command_line(&self) -> &str;

    fn set_quiet(&self, is_quiet: bool);

    /// Writes to standard output at once, ahead of the results.
    fn print(&self, text: &str) -> Result<(), Failure>;

    /// Waits briefly until a launcher has read all output, which it drops at an abort.
    fn wait_until_read(&self);

    /// Chooses where the results go, and refuses a place that cannot take them. Without this call
    /// they go to standard output as text.
    fn open_output(&self, args: &OutputArgs) -> Result<Format, Failure>;

    /// Refuses to write the results over one of these files, each of which is `what`.
    fn spare_files(
        &self,
        what: &str,
        files: &mut dyn Iterator<Item = &Path>,
    ) -> Result<(), Failure>;

    /// From here on, a signal or the timeout sets `signals().stop`. Call it before starting any
    /// thread, since threads inherit the signal mask.
    fn watch(&self, timeout: Option<Duration>) -> Result<(), Failure>;

    fn signals(&self) -> &Signals;

    /// Says why the command was stopped, after `progress` such as `3 of 8 points`.
    fn explain_stop(&self, progress: Option<String>) -> Status;

    /// Sets the results to print if the command still hangs soon after a stop.
    fn on_hang(&self, partial: Box<dyn FnOnce() -> Document + Send>);
}

impl dyn Context + '_ {
    pub fn info(&self, message: impl Display) {
        self.emit(Event::Info(&message));
    }

    pub fn note(&self, message: impl Display) {
        self.emit(Event::Note(&message));
    }

    pub fn warn(&self, message: impl Display) {
        self.emit(Event::Warning(&message));
    }

    pub fn warnings(&self, warnings: &[Warning]) {
        for Warning { code, message } in warnings {
            self.warn(format_args!("{message} [{code}]"));
        }
    }

    pub fn error(&self, failure: &Failure) {
        self.emit(Event::Error(failure));
    }

    pub fn progress(&self, message: impl Display) {
        self.emit(Event::Progress(&message));
    }

    pub fn spare<'a>(
        &self,
        what: &str,
        files: impl IntoIterator<Item = &'a Path>,
    ) -> Result<(), Failure> {
        self.spare_files(what, &mut files.into_iter())
    }
}

/// The flags that signal handlers set.
#[derive(Clone, Default)]
pub struct Signals {
    pub stop: Arc<AtomicBool>,
    /// Set when the process goes on after Ctrl-Z or a scheduler's suspension.
    pub continued: Arc<AtomicBool>,
    /// The signal that set `stop`; 0 if it was the timeout.
    pub number: Arc<AtomicUsize>,
    /// Until when a stopped command is not taken to hang.
    excused_until: Arc<Mutex<Option<Instant>>>,
}

impl Signals {
    /// Runs a step that a stop must not cut off, such as the removal of a file.
    pub fn let_finish<T>(&self, step: impl FnOnce() -> T) -> T {
        let excuse =
            |time| self.excused_until.lock().map(|mut it| *it = Some(Instant::now() + time));
        let _ = excuse(LONGEST_STEP);
        let result = step();
        let _ = excuse(UNTIL_NEXT_STEP);
        result
    }

    pub fn is_excused(&self) -> bool {
        self.excused_until.lock().is_ok_and(|until| *until > Some(Instant::now()))
    }

    /// The exit status of a command that was stopped.
    pub fn status(&self) -> Status {
        match self.number.load(Ordering::SeqCst) as u8 {
            0 => Status::Failed,
            signal => Status::Interrupted { signal },
        }
    }
}
