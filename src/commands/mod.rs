//! A file or folder per command, and their one list.

pub mod arg;
mod compare;
mod doctor;
pub mod drop_in;
mod ds_config;
pub mod failure;
mod input;
mod manual;
mod measuring;
mod report;
mod run;
mod stdin;
pub mod swap;
mod sweep;
mod threads;
mod tune;

use clap::{ArgMatches, Command};

use self::drop_in::{ds_io, ds_nvme_tune};
use self::failure::{Failure, Status};

/// A command's flags, and what carries it out.
type Entry = (fn() -> Command, fn(&ArgMatches) -> Result<Status, Failure>);

const COMMANDS: &[Entry] = &[
    (sweep::command, sweep::run),
    (run::command, run::run),
    (report::command, report::run),
    (tune::command, tune::run),
    (swap::command, swap::run),
    (compare::command, compare::run),
    (doctor::command, doctor::run),
    (ds_io::command, ds_io::run),
    (ds_nvme_tune::command, ds_nvme_tune::run),
    (manual::completions_command, manual::completions),
    (manual::man_command, manual::man),
];

const EXAMPLES: &str = "\
Examples:
  aiobench sweep /nvme
  aiobench report --metric read_speed
  aiobench tune /nvme --ranks 8";

pub fn all() -> Command {
    Command::new("aiobench")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(COMMANDS.iter().map(|(command, _)| accept_underscores(command())))
        .after_help(EXAMPLES)
}

/// `matches` must come from `all`, whose subcommands are in the order of `COMMANDS`.
pub fn run(all: &Command, matches: &ArgMatches) -> Result<Status, Failure> {
    let (name, own) = matches.subcommand().expect("one is required");
    let chosen = all.get_subcommands().zip(COMMANDS).find(|(each, _)| each.get_name() == name);
    let (_, (_, run)) = chosen.expect("clap knows only these");
    run(own)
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
