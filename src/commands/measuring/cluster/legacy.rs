//! For `grid.rs` until it has a `Context`. Delete it then.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Args as _, FromArgMatches};

pub use super::{RankInfo as Seat, Start, default_to_timed as go_by_the_clock};
use crate::cli::terminal::Terminal;
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::gate::Gate;
use crate::commands::{Context, Outcome};
use crate::output::OutputArgs;
use crate::plan::Request;

pub fn args() -> Vec<Arg> {
    super::Args::augment_args(clap::Command::new("")).get_arguments().cloned().collect()
}

pub fn start(matches: &ArgMatches) -> Result<Start, Failure> {
    let log_dir = matches.get_one::<PathBuf>("log-dir").map(PathBuf::as_path);
    super::start(&super::Args::from_arg_matches(matches).unwrap(), log_dir, &Terminal::default())
}

pub fn carry_out(seat: Seat, request: Request, matches: &ArgMatches) -> Result<Status, Failure> {
    if matches.get_flag("resume") {
        return Err(Failure::refused(
            "a job of several ranks cannot be resumed",
            "run it again with only the missing settings, and report both folders",
        ));
    }
    let (terminal, gate) = (Terminal::default(), Gate::from_matches(matches, &request.points)?);
    terminal.set_quiet(matches.get_flag("quiet"));
    let output = OutputArgs::from_arg_matches(matches).unwrap();
    let outcome = super::run(seat, request, gate, &output, matches.get_flag("force"), &terminal);
    Ok(terminal.conclude(outcome.unwrap_or_else(Outcome::from)))
}
