//! The command line. Only this module prints.

mod console;
mod output;
mod progress;
mod terminal;
mod usage;
mod watchdog;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::FromArgMatches;

use self::terminal::Terminal;
use crate::commands::failure::Status;
use crate::commands::{self, Command, Outcome, drop_in, help};

/// Runs the `aiobench` command line. The first argument is the program's name.
///
/// It is meant to be a program's `main`. A command that measures takes over SIGINT, SIGTERM and
/// SIGHUP for good, and ends the process itself if a request hangs in the kernel.
///
/// ```
/// use std::process::ExitCode;
///
/// let arguments = ["aiobench", "swap", "--params", "7B", "--ram=1T", "--format", "json"];
/// assert_eq!(aiobench::run(arguments.map(Into::into)), ExitCode::SUCCESS);
/// ```
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let mut arguments: Vec<_> = arguments.into_iter().collect();
    let program = arguments.first().and_then(|program| Path::new(program).file_name());
    if let Some(name) = drop_in::NAMES.into_iter().find(|name| program == Some(name.as_ref())) {
        arguments.splice(..1, ["aiobench".into(), name.into()]);
    }
    let mut all = commands::all();
    if arguments.len() < 2 {
        help::overview(&all).lines().for_each(console::say);
        return Status::Refused.into();
    }
    let matches = all.try_get_matches_from_mut(&arguments);
    let status = match matches.and_then(|matches| Command::from_arg_matches(&matches)) {
        Ok(command) => {
            watchdog::survive_file_size_limit();
            let terminal = Terminal::new(&arguments);
            terminal.conclude(command.run(&terminal).unwrap_or_else(Outcome::from))
        }
        Err(error) => {
            usage::print(error, arguments.get(1).and_then(|name| all.find_subcommand(name)))
        }
    };
    status.into()
}
