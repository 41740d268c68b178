//! For `swap` until it flattens [`Args`]. Delete it then.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Args as _, FromArgMatches};

pub use super::folder_warnings as doubts_about;
use super::{Args, Config, Failure};

fn all() -> Vec<Arg> {
    Args::augment_args(clap::Command::new("")).get_arguments().cloned().collect()
}

pub fn dirs_arg() -> Arg {
    all().remove(0)
}

pub fn args() -> Vec<Arg> {
    all().split_off(1)
}

pub fn ranks(matches: &ArgMatches) -> u32 {
    Args::from_arg_matches(matches).unwrap().ranks
}

pub fn dirs(matches: &ArgMatches, config: &Config) -> Vec<PathBuf> {
    Args::from_arg_matches(matches).unwrap().dirs(config)
}

pub fn missing_folder(matches: &ArgMatches, config: &Config) -> Option<Failure> {
    Args::from_arg_matches(matches).unwrap().missing_folder(config)
}
