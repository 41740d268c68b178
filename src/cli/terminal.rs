//! Gives a command its [`Context`], and prints its [`Outcome`].

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use super::console;
use super::output::Output;
use super::progress::Progress;
use super::watchdog::{self, Phase, Watchdog};
use crate::commands::failure::{Failure, Status};
use crate::commands::{Context, Event, Outcome, Signals};
use crate::model::text::shell_word;
use crate::output::{Document, Format, OutputArgs};

/// A glob can give thousands of arguments, and each log has the command.
const LONGEST_COMMAND: usize = 1000;

#[derive(Default)]
pub struct Terminal {
    command_line: String,
    progress: Mutex<Progress>,
    output: OnceLock<Output>,
    watchdog: Watchdog,
}

impl Terminal {
    /// The first argument is the program's path, which would only tell where it is installed.
    pub fn new(arguments: &[OsString]) -> Self {
        let mut command_line = "aiobench".to_owned();
        for argument in arguments.iter().skip(1).map(|argument| argument.to_string_lossy()) {
            let word = shell_word(&argument);
            if command_line.len() + word.len() > LONGEST_COMMAND {
                command_line += " ...";
                break;
            }
            command_line.extend([" ", &word]);
        }
        Self { command_line, ..Self::default() }
    }

    pub fn conclude(&self, outcome: Outcome) -> Status {
        self.watchdog.enter(Phase::Printing);
        self.lock_progress().clear();
        let mut document = outcome.document.made_by(&self.command_line);
        document.remarks.retain(|remark| !self.lock_progress().notes.contains(remark));
        let written = self.output().and_then(|output| output.write(document));
        let mut status = outcome.status;
        for failure in written.err().iter().chain(&outcome.failures) {
            console::failure(failure);
            status = status.max(failure.status);
        }
        if outcome.stopped_after.is_some() {
            status = status.max(self.explain_stop(outcome.stopped_after));
        }
        if let Some(then) = outcome.then {
            status = self.conclude(then(self, status));
        }
        if outcome.is_stuck {
            watchdog::exit_while_stuck(status);
        }
        self.watchdog.enter(Phase::Freeing(status));
        drop(outcome.resources);
        self.watchdog.enter(Phase::Done);
        status
    }

    fn output(&self) -> Result<Output, Failure> {
        self.output.get().cloned().map_or_else(|| Output::open(&OutputArgs::default()), Ok)
    }

    fn lock_progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Context for Terminal {
    fn emit(&self, event: Event) {
        self.lock_progress().show(event);
    }

    fn command_line(&self) -> &str {
        &self.command_line
    }

    fn set_quiet(&self, is_quiet: bool) {
        self.lock_progress().is_quiet = is_quiet;
    }

    fn print(&self, text: &str) -> Result<(), Failure> {
        console::print(text)
    }

    fn wait_until_read(&self) {
        console::wait_until_read();
    }

    fn open_output(&self, args: &OutputArgs) -> Result<Format, Failure> {
        let output = Output::open(args)?;
        Ok(self.output.get_or_init(|| output).format())
    }

    fn spare_files(
        &self,
        what: &str,
        files: &mut dyn Iterator<Item = &Path>,
    ) -> Result<(), Failure> {
        self.output()?.spare(what, files)
    }

    fn watch(&self, timeout: Option<Duration>) -> Result<(), Failure> {
        self.watchdog.start(timeout)
    }

    fn signals(&self) -> &Signals {
        &self.watchdog.signals
    }

    fn explain_stop(&self, progress: Option<String>) -> Status {
        self.watchdog.explain_stop(progress)
    }

    fn on_hang(&self, partial: Box<dyn FnOnce() -> Document + Send>) {
        let output = self.output();
        self.watchdog.enter(Phase::Working(Some(Box::new(move || {
            if let Err(failure) = output.and_then(|output| output.write(partial())) {
                console::failure(&failure);
            }
        }))));
    }
}
