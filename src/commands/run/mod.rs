//! `aiobench run`: measures one point.

use clap::{ArgMatches, Command};

use crate::cli::output::{self, Format};
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::flags::{self, Scope};
use crate::commands::measuring::grid;
use crate::commands::measuring::log_dir::DefaultLogs;

const EXAMPLES: &str = "\
Examples:
  aiobench run /nvme
  aiobench run /nvme --op write --threads 4 --block-size 8M --time 10s --verify";

pub fn command() -> Command {
    let of_rows = vec![Format::TABLE];
    Command::new("run")
        .about("Measure one point and print its log")
        .args(flags::args(Scope::Point))
        .args(output::args(&[vec![Format::LOG], of_rows].concat()))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let request = flags::request(matches, Scope::Point)?;
    if let points @ 2.. = request.points.len() {
        let cause = format!("run measures one point, but these settings make {points}");
        return Err(Failure::refused(cause, "give each setting one value, or use aiobench sweep"));
    }
    grid::carry_out(request, matches, DefaultLogs::Nowhere)
}
