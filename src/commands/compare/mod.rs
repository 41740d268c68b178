//! `aiobench compare`: says what got slower or faster, beyond the noise.

mod comparison;
mod summary;

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};

use self::comparison::Comparison;
use crate::analysis::figure::Figure;
use crate::cli::output::{self, Format, Output};
use crate::commands::arg::flag;
use crate::commands::failure::{Failure, Status};
use crate::commands::input::{existing, load_logs};
use crate::model::prose::counted;
use crate::model::redact::redact;
use crate::model::row::Row;

const EXAMPLES: &str = "\
Examples:
  aiobench compare last-week/ today/
  aiobench compare last-good/ tonight/ --fail-below 0.9";

pub fn command() -> Command {
    let run =
        |name, help| Arg::new(name).required(true).value_parser(value_parser!(PathBuf)).help(help);
    Command::new("compare")
        .about("Say what got slower or faster between two runs, beyond the noise")
        .args([
            run("OLD", "A log or a folder of logs, from aiobench, DeepSpeed or fio"),
            run("NEW", "The same for the later run"),
            flag("fail-below", "RATIO").value_parser(ratio).help(
                "Exit with 3 if a point really fell below this share of its old speed, such as 0.9",
            ),
            (flag("metric", "METRIC").default_value("speed"))
                .value_parser(["speed", "read_speed", "write_speed"])
                .help("Which speeds to compare"),
        ])
        .args(output::args(&[Format::Table]))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    let [old, new] =
        ["OLD", "NEW"].map(|name| existing(matches.get_one(name).expect("it is required")));
    let [old, new] = [old?, new?].map(|path| load_logs(&[path]));
    let (mut old, mut new) = (old?.rows, new?.rows);
    if output.format().is_redacted() {
        redact(old.iter_mut().chain(&mut new));
    }
    output.spare("the log", old.iter().chain(&new).filter_map(|row| row.file.as_deref()))?;
    let figures = Figure::named(matches.get_one::<String>("metric").expect("it has a default"));
    let (comparison, least) =
        (Comparison::of(&old, &new, &figures), matches.get_one("fail-below").copied());
    let mut document = summary::document(&comparison, least, output.format());
    let failed: Vec<Row> = old.iter().chain(&new).filter(|row| row.is_failed()).cloned().collect();
    document.remarks = crate::output::remarks(&failed);
    output.write(document)?;
    if let Some(cause) = least.and_then(|least| regression(&comparison, least)) {
        let fix = "look at what the runs differ in, and run aiobench doctor";
        return Err(Failure::of_gate(cause, fix));
    }
    let (cause, fix) = if comparison.matches.iter().all(|one| one.ratio().is_none()) {
        ("no point has a figure in both runs", "measure the same settings in both")
    } else if least.is_some() && comparison.overall().is_none() {
        (
            "the gate judged no point, since each was disturbed",
            "measure again when the drive is idle",
        )
    } else {
        return Ok(Status::Done);
    };
    Err(Failure::failed(cause, fix))
}

fn regression(comparison: &Comparison, least: f64) -> Option<String> {
    match comparison.matches.iter().filter(|one| one.fails_below(least)).count() {
        0 => {
            let (way, ratio) = comparison.broad_drop(least)?;
            Some(format!("the {way}s together fell to {ratio:.2} of their old speed"))
        }
        count => Some(format!(
            "{} fell below {least} of the old speed, failed, or came from a cache",
            counted(count, "figure")
        )),
    }
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    let ratio = text.trim().strip_suffix('%').map_or_else(
        || text.trim().parse(),
        |digits| digits.parse().map(|percent: f64| percent / 100.0),
    );
    ratio
        .ok()
        .filter(|ratio| *ratio > 0.0 && *ratio <= 1.0)
        .ok_or("give a ratio above 0 and up to 1, such as 0.9 or 90%")
}
