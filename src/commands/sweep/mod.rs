//! `aiobench sweep`: measures every point of a grid.

use clap::{ArgMatches, Command};

use crate::cli::output::{self, Format};
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::flags::{self, Scope};
use crate::commands::measuring::grid;
use crate::commands::measuring::log_dir::DefaultLogs;

const EXAMPLES: &str = "\
Examples:
  aiobench sweep /nvme
  aiobench sweep /nvme --op read --threads 1,4 --block-size 256K,2M --rounds 3
  aiobench sweep /nvme0 /nvme1 --procs 4 --max-write 300G --dry-run";

pub fn command() -> Command {
    Command::new("sweep")
        .about(
            "Measure every point of a grid, write a log for each, and print the table and the best",
        )
        .args(flags::args(Scope::Grid))
        .args(output::args(&vec![Format::TABLE]))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    grid::carry_out(flags::request(matches, Scope::Grid)?, matches, DefaultLogs::DatedFolder)
}
