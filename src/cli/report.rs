//! `aiobench report`: turns logs into a sorted table.

use clap::{ArgMatches, Command};

use super::failure::{Failure, Status};

pub fn command() -> Command {
    Command::new("report")
}

pub fn run(_matches: &ArgMatches) -> Result<Status, Failure> {
    Err(Failure::refused("report is not built yet", "wait"))
}
