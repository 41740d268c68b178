//! `aiobench report`: turns logs into a sorted table.

mod question;

use clap::{ArgMatches, Command};

use crate::analysis::query::Query;
use crate::cli::output::{self, Format, Output};
use crate::commands::failure::{Failure, Status};
use crate::commands::input;
use crate::logs::load::Loaded;
use crate::model::prose::counted;
use crate::model::row::Row;
use crate::output::{Document, Report};

const EXAMPLES: &str = "\
Examples:
  aiobench report --metric read_speed
  aiobench report old/ new/ --format html --output report.html
  aiobench report logs/ --pivot block_size,queue_depth --where threads=4";

pub fn command() -> Command {
    Command::new("report")
        .about(
            "Turn the logs of aiobench, DeepSpeed and fio into a sorted table, CSV, JSON or a page",
        )
        .after_help(EXAMPLES)
        .args(input::args())
        .args(question::args())
        .args(output::args(Format::ALL))
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    let question = question::from_matches(matches, output.format())?;
    let loaded = input::read(matches)?;
    let strict = input::strict_verdict(matches, &loaded);
    let Loaded { mut rows, strays: mut left_out, .. } = loaded;
    output.spare("the log", rows.iter().filter_map(|row| row.file.as_deref()))?;
    let query = Query::new(&question, output.format().is_for_people(), &rows)
        .map_err(|error| Failure::refused(error.cause, error.fix))?;
    left_out.extend(rows.extract_if(.., |row| !query.concerns(row)).filter_map(|row| row.file));
    let has_direction = !rows.is_empty();
    rows.retain(|row| query.admits(row));
    let document = Document::of_report(query, rows, left_out, output.format());
    let outcome = check_usable(document.report().expect("it is one"), has_direction);
    output.write(document)?;
    outcome.and_then(|status| strict.map(|()| status))
}

fn check_usable(report: &Report, has_direction: bool) -> Result<Status, Failure> {
    let (lines, rows, figure) =
        (&report.selection.lines, report.selection.rows, report.query.figures[0]);
    let (cause, fix) = if !has_direction {
        let cause =
            format!("none of the logs is of a {}, so none has a {figure}", figure.direction);
        (cause, "leave out --metric to see the speeds that they have")
    } else if lines.is_empty() {
        ("no row meets every --where".to_owned(), "loosen or leave out a condition")
    } else if rows.iter().all(Row::is_failed) {
        let cause = format!("no usable log: {} failed", counted(rows.len(), "log"));
        (cause, "remove the causes above, and measure again")
    } else if report.query.names_figures && !report.has_figure() {
        (format!("none of the logs has a {figure}"), "name another metric, such as speed")
    } else {
        return Ok(Status::Done);
    };
    Err(Failure::failed(cause, fix))
}
