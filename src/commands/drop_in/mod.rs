//! DeepSpeed's two commands, with their own flags and defaults.

pub mod ds_io;
pub mod ds_nvme_tune;

use clap::{Arg, ArgMatches, Command};

use crate::commands::arg;
use crate::commands::failure::Failure;
use crate::model::refusal::Refusal;
use crate::plan::Settings;

/// The binary also answers when it is linked under these names.
pub const NAMES: [&str; 2] = [ds_io::NAME, ds_nvme_tune::NAME];

/// A flag that cannot be honoured, why, and what to do instead.
type Unsupported = (&'static str, &'static str, &'static str);

const NO_GPU: &str = "aiobench moves tensors to and from host memory only";
const WITHOUT_IT: &str = "leave it out to measure the storage alone";

/// Like Python's argparse, it takes a flag by any unambiguous start, and the last of two wins.
fn command(name: &'static str, unsupported: &[Unsupported]) -> Command {
    let hidden = unsupported.iter().map(|(flag, ..)| {
        Arg::new(flag).long(flag).num_args(0..=1).default_missing_value("").hide(true)
    });
    Command::new(name).infer_long_args(true).args_override_self(true).args(hidden)
}

fn option(name: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    arg::flag(name, value_name).allow_negative_numbers(true).help(help)
}

fn refuse_unsupported(matches: &ArgMatches, unsupported: &[Unsupported]) -> Result<(), Failure> {
    match unsupported.iter().find(|(flag, ..)| matches.contains_id(flag)) {
        Some((flag, why, fix)) => {
            Err(Failure::refused(format!("--{flag} cannot be honoured: {why}"), fix))
        }
        None => Ok(()),
    }
}

/// DeepSpeed's way of doing I/O, and these flags under our names for them.
fn settings(matches: &ArgMatches, flags: &[(&str, &'static str)]) -> Settings {
    let mut settings = Settings::default();
    settings.choose("engine", "libaio");
    settings.choose("pages", "normal");
    for (flag, name) in flags {
        if let Some(text) = matches.get_one::<String>(flag) {
            settings.set(name, text.clone(), format!("--{flag}"));
        }
    }
    settings
}

/// Our flags in a fix would be of no use here.
fn reworded(mut failure: Failure, own: &[(&str, &str)]) -> Failure {
    let shared = [
        ("--size, --file-size or --procs", "--io_size"),
        ("--size or --procs; --file-size keeps the file large with a small tensor", "--io_size"),
        ("--size and --file-size", "--io_size"),
        ("use --engine auto", "use aiobench sweep, which has other engines"),
        ("--size", "--io_size"),
        ("--file-size", "--io_size"),
    ];
    for (ours, theirs) in shared.iter().chain(own) {
        (failure.cause, failure.fix) =
            (failure.cause.replace(ours, theirs), failure.fix.replace(ours, theirs));
    }
    failure
}

fn bad_value(flag: &str, cause: String) -> Failure {
    Refusal::BadValue { origin: format!("--{flag}"), cause }.into()
}
