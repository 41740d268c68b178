//! `aiobench compare`: says what got slower or faster, beyond the noise.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};

use super::failure::{Failure, Status};
use super::output::{self, Format, Output};
use super::report::input::{existing, load_logs};
use crate::analysis::compare::Comparison;
use crate::analysis::figure::Figure;
use crate::model::row::Row;
use crate::render::counted;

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
            Arg::new("fail-below").long("fail-below").value_name("RATIO").value_parser(ratio).help(
                "Exit with 3 if a point really fell below this share of its old speed, such as 0.9",
            ),
            (Arg::new("metric").long("metric").value_name("METRIC").default_value("speed"))
                .value_parser(["speed", "read_speed", "write_speed"])
                .help("Which speeds to compare"),
        ])
        .args(output::args(&[Format::Table, Format::Csv, Format::Json, Format::Markdown]))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    let [old, new] =
        ["OLD", "NEW"].map(|name| existing(matches.get_one(name).expect("it is required")));
    let [old, new] = [old?, new?].map(|path| load_logs(&[path]));
    let (old, new) = (old?.rows, new?.rows);
    if let Some(log) =
        output.would_replace(old.iter().chain(&new).filter_map(|row| row.file.as_deref()))
    {
        return Err(Failure::refused(
            format!("--output would overwrite the log {log:?}"),
            "name another file",
        ));
    }
    let figures = Figure::named(matches.get_one::<String>("metric").expect("it has a default"));
    let (comparison, least) =
        (Comparison::of(&old, &new, &figures), matches.get_one("fail-below").copied());
    output.comparison(&comparison, least)?;
    output::remarks(
        &old.iter().chain(&new).filter(|row| row.is_failed()).cloned().collect::<Vec<Row>>(),
    );
    let failing =
        comparison.matches.iter().filter(|one| least.is_some_and(|least| one.fails_below(least)));
    match (failing.count(), least, least.and_then(|least| comparison.broad_drop(least))) {
        (count @ 1.., Some(least), _) => Err(Failure::of_gate(
            format!(
                "{} fell below {least} of the old speed, failed, or came from no drive",
                counted(count, "figure")
            ),
            "look at what the runs differ in, and run aiobench doctor",
        )),
        (_, _, Some((way, ratio))) => Err(Failure::of_gate(
            format!("the {way}s together fell to {ratio:.2} of their old speed"),
            "look at what the runs differ in, and run aiobench doctor",
        )),
        _ if comparison.overall().is_none() => Err(Failure::failed(
            "no point has a figure in both runs",
            "measure the same settings in both",
        )),
        _ => Ok(Status::Done),
    }
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    let ratio = text
        .trim()
        .strip_suffix('%')
        .map_or_else(|| text.trim().parse(), |it| it.parse().map(|it: f64| it / 100.0));
    ratio
        .ok()
        .filter(|ratio| *ratio > 0.0 && *ratio <= 1.0)
        .ok_or("give a ratio above 0 and up to 1, such as 0.9 or 90%")
}
