//! A folder per command, and their one list.

mod ab;
mod compare;
mod completions;
mod context;
mod datasheet;
mod doctor;
pub mod drop_in;
mod ds_io;
mod ds_nvme_tune;
pub mod failure;
pub mod help;
mod input;
mod kv;
mod load;
mod man;
pub(crate) mod measuring;
mod outcome;
mod report;
mod run;
mod swap;
mod sweep;
mod threads;
mod training;
mod tune;

use clap::{Arg, Subcommand};

pub use self::context::{Context, Event, Signals};
use self::failure::Failure;
pub use self::outcome::Outcome;

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    Sweep(sweep::Args),
    Run(run::Args),
    Report(report::Args),
    Tune(tune::Args),
    Swap(swap::Args),
    Load(load::Args),
    Kv(kv::Args),
    Compare(compare::Args),
    Ab(ab::Args),
    Doctor(doctor::Args),
    DsIo(ds_io::Args),
    DsNvmeTune(ds_nvme_tune::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    pub fn run(self, context: &dyn Context) -> Result<Outcome, Failure> {
        match self {
            Self::Sweep(args) => sweep::run(args, context),
            Self::Run(args) => run::run(args, context),
            Self::Report(args) => report::run(args, context),
            Self::Tune(args) => tune::run(args, context),
            Self::Swap(args) => swap::run(args, context),
            Self::Load(args) => load::run(args, context),
            Self::Kv(args) => kv::run(args, context),
            Self::Compare(args) => compare::run(args, context),
            Self::Ab(args) => ab::run(args, context),
            Self::Doctor(args) => doctor::run(args, context),
            Self::DsIo(args) => ds_io::run(args, context),
            Self::DsNvmeTune(args) => ds_nvme_tune::run(args, context),
            Self::Completions(args) => completions::run(args, all(), context),
            Self::Man(args) => man::run(args, all()),
        }
    }
}

const EXAMPLES: &str = "\
Examples:
  aiobench sweep /nvme
  aiobench report --metric read_speed
  aiobench tune /nvme --ranks 8";

/// Every command's flags, for parsing, help, completions and man pages.
pub fn all() -> clap::Command {
    Command::augment_subcommands(clap::Command::new("aiobench"))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .mut_subcommands(|command| help::shorten(command.mut_args(relax)))
        .after_help(EXAMPLES)
}

/// Adds the spellings that every flag accepts.
fn relax(arg: Arg) -> Arg {
    let Some(long) = arg.get_long() else { return arg };
    // DeepSpeed's users type `--log_dir`.
    let alias = long.contains('-').then(|| long.replace('-', "_"));
    // `-1` is then refused as a bad value, rather than as an unknown flag.
    let takes_values = arg.get_action().takes_values();
    arg.aliases(alias).allow_negative_numbers(takes_values)
}
