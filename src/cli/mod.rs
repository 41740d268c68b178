//! The commands. Only this module prints.

mod cluster;
mod compare;
mod console;
mod doctor;
mod drop_in;
mod ds_config;
mod failure;
mod flags;
mod gate;
mod log_dir;
mod manual;
mod measure;
mod output;
mod preview;
mod progress;
mod report;
mod run;
mod session;
mod swap;
mod sweep;
mod tune;
mod watchdog;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Command;

use drop_in::{ds_io, ds_nvme_tune};
use failure::{Failure, Status};

/// Runs the `aiobench` command line. The first argument is the program's name.
///
/// It is meant to be a program's `main`. A command that measures takes over SIGINT, SIGTERM and
/// SIGHUP for good, and ends the process itself if a request hangs in the kernel.
///
/// ```
/// use std::process::ExitCode;
///
/// let arguments = ["aiobench", "swap", "--params", "7B", "--dry-run", "--format", "json"];
/// assert_eq!(aiobench::run(arguments.map(Into::into)), ExitCode::SUCCESS);
/// ```
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let mut arguments: Vec<_> = arguments.into_iter().collect();
    let program = arguments.first().and_then(|program| Path::new(program).file_name());
    if let Some(name) = drop_in::NAMES.into_iter().find(|name| program == Some(name.as_ref())) {
        arguments.splice(..1, ["aiobench".into(), name.into()]);
    }
    let matches = match command().try_get_matches_from(arguments) {
        Ok(matches) => matches,
        Err(usage) => return console::usage(usage).into(),
    };
    let outcome = match matches.subcommand() {
        Some(("sweep", matches)) => sweep::run(matches),
        Some(("run", matches)) => run::run(matches),
        Some(("report", matches)) => start_helper_threads().and_then(|()| report::run(matches)),
        Some(("tune", matches)) => tune::run(matches),
        Some(("swap", matches)) => swap::run(matches),
        Some(("compare", matches)) => start_helper_threads().and_then(|()| compare::run(matches)),
        Some(("doctor", matches)) => doctor::run(matches),
        Some(("completions", matches)) => manual::completions(matches),
        Some(("man", matches)) => manual::man(matches),
        Some((ds_io::NAME, matches)) => ds_io::run(matches),
        Some((ds_nvme_tune::NAME, matches)) => ds_nvme_tune::run(matches),
        _ => unreachable!("clap requires one of the commands above"),
    };
    let status: Status = outcome.unwrap_or_else(|failure| {
        console::failure(&failure);
        failure.status
    });
    status.into()
}

fn command() -> Command {
    Command::new("aiobench")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(
            [
                sweep::command(),
                run::command(),
                report::command(),
                tune::command(),
                swap::command(),
                compare::command(),
                doctor::command(),
            ]
            .map(accept_underscores),
        )
        .subcommands([ds_io::command(), ds_nvme_tune::command()])
.subcommands([manual::completions_command(), manual::man_command()])
.after_help("Examples:\n  aiobench sweep /nvme\n  aiobench report --metric read_speed\n  aiobench tune /nvme --ranks 8")
}

/// DeepSpeed's users type `--log_dir`.
fn accept_underscores(command: Command) -> Command {
    command.mut_args(|arg| match arg.get_long() {
        Some(long) if long.contains('-') => {
            let alias = long.replace('-', "_");
            arg.alias(alias)
        }
        _ => arg,
    })
}

/// Left to itself, rayon panics at its first use if it cannot start them.
fn start_helper_threads() -> Result<(), Failure> {
    use std::error::Error;
    match rayon::ThreadPoolBuilder::new().build_global() {
        // An error without a source says that they are running already.
        Err(error) if error.source().is_some() => Err(Failure::refused(
            format!("cannot start a thread for each CPU: {error}"),
            "raise ulimit -u or the cgroup's pids.max, or set RAYON_NUM_THREADS=1",
        )),
        _ => Ok(()),
    }
}
