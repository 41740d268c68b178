//! `aiobench report`: turns logs into a sorted table.

mod input;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgMatches, Command};

use super::failure::{Failure, Status};
use super::output::{self, Format, Output};
use crate::logs::load::Loaded;
use crate::model::point::Direction;
use crate::model::row::Row;
use crate::render::counted;

const FORMATS: &[Format] =
    &[Format::Table, Format::Csv, Format::Json, Format::Markdown, Format::Deepspeed];

pub fn command() -> Command {
    let speeds = PossibleValuesParser::new(Direction::BOTH.map(|way| format!("{way}_speed")))
        .try_map(|metric| metric.trim_end_matches("_speed").parse::<Direction>());
    Command::new("report")
        .about("Turn aiobench's and DeepSpeed's logs into a sorted table, CSV or JSON")
        .args(input::args())
        .arg(
            (Arg::new("metric").long("metric").value_name("METRIC").value_parser(speeds))
                .help("The speed to show [default: those that the logs have]"),
        )
        .args(output::args(FORMATS))
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    let direction = matches.get_one::<Direction>("metric").copied();
    let loaded = input::read(matches)?;
    let strict = input::strict_verdict(matches, &loaded);
    let Loaded { mut rows, strays: mut left_out, .. } = loaded;
    if let Some(log) = output.would_replace(rows.iter().filter_map(|row| row.file.as_deref())) {
        let cause = format!("--output would overwrite the log {log:?}");
        return Err(Failure::refused(cause, "name another file"));
    }
    if let Some(direction) = direction {
        let others = rows.extract_if(.., |row| row.op().is_some() && !row.goes(direction));
        left_out.extend(others.filter_map(|row| row.file));
    }
    let outcome = check_usable(&rows, direction);
    if !rows.is_empty() || output.format() == Format::Deepspeed {
        output.report(rows, direction, &left_out)?;
    }
    outcome.and_then(|status| strict.map(|()| status))
}

fn check_usable(rows: &[Row], direction: Option<Direction>) -> Result<Status, Failure> {
    match direction {
        Some(direction) if rows.is_empty() => Err(Failure::failed(
            format!("none of the logs is of a {direction}, so none has a {direction}_speed"),
            "leave out --metric to see the speeds that they have",
        )),
        _ if rows.iter().all(Row::is_failed) => Err(Failure::failed(
            format!("no usable log: {} failed", counted(rows.len(), "log")),
            "remove the causes above, and measure again",
        )),
        _ => Ok(Status::Done),
    }
}
