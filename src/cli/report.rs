//! `aiobench report`: turns logs into a sorted table.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::console::say;
use super::failure::{Failure, Status};
use super::output::{self, Format, Output};
use crate::logs::find::runs_newest_first;
use crate::logs::folder::DEFAULT_ROOT;
use crate::logs::load::{Loaded, load};
use crate::model::point::Direction;
use crate::model::row::Row;
use crate::render::counted;

const FORMATS: &[Format] =
    &[Format::Table, Format::Csv, Format::Json, Format::Markdown, Format::Deepspeed];

pub fn command() -> Command {
    let paths = |id| Arg::new(id).action(ArgAction::Append).value_parser(value_parser!(PathBuf));
    let speeds = PossibleValuesParser::new(Direction::BOTH.map(|way| format!("{way}_speed")))
        .try_map(|metric| metric.trim_end_matches("_speed").parse::<Direction>());
    Command::new("report")
        .about("Turn aiobench's and DeepSpeed's logs into a sorted table, CSV or JSON")
        .arg(paths("paths").value_name("PATH").help(format!(
            "Logs, or folders to search for logs [default: the newest run in {DEFAULT_ROOT}/]"
        )))
        .arg(paths("log-dir").long("log-dir").value_name("DIR").help("The same as a PATH"))
        .arg(
            (Arg::new("metric").long("metric").value_name("METRIC").value_parser(speeds))
                .help("The speed to show [default: those that the logs have]"),
        )
        .args(output::args(FORMATS))
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let output = Output::from_matches(matches)?;
    let direction = matches.get_one::<Direction>("metric").copied();
    let Loaded { mut rows, strays: mut left_out, .. } = load_logs(&given_paths(matches)?)?;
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
    outcome
}

fn given_paths(matches: &ArgMatches) -> Result<Vec<PathBuf>, Failure> {
    let given = ["paths", "log-dir"].into_iter().filter_map(|id| matches.get_many::<PathBuf>(id));
    let check = |path: &PathBuf| match path.metadata() {
        Ok(_) => Ok(path.clone()),
        Err(error) => Err(Failure::refused(
            format!("cannot read {path:?}: {error}"),
            "name a log, or a folder that holds logs",
        )),
    };
    given.flatten().map(check).collect()
}

/// Yields at least one row.
fn load_logs(paths: &[PathBuf]) -> Result<Loaded, Failure> {
    let loaded = if paths.is_empty() { load_newest_run() } else { load(paths) };
    for problem in &loaded.problems {
        say(format_args!("warning: {problem}"));
    }
    match &loaded.strays[..] {
        [] => {}
        [only] => say(format_args!("warning: skipped {}, which is not a log", only.display())),
        all @ [first, ..] => say(format_args!(
            "warning: skipped {} files that are not logs, such as {}",
            all.len(),
            first.display()
        )),
    }
    if loaded.rows.is_empty() {
        let places: Vec<_> = paths.iter().map(|path| format!("{path:?}")).collect();
        let places = if paths.is_empty() { format!("{DEFAULT_ROOT}/") } else { places.join(", ") };
        let fix = "run `aiobench sweep` first, or name a folder that holds logs";
        return Err(Failure::failed(format!("found no logs in {places}"), fix));
    }
    Ok(loaded)
}

fn load_newest_run() -> Loaded {
    let root = Path::new(DEFAULT_ROOT);
    // The root itself holds the logs after `--log-dir aiobench-logs`.
    for run in runs_newest_first(root).into_iter().chain(root.is_dir().then(|| root.to_owned())) {
        let loaded = load(std::slice::from_ref(&run));
        // A run that cannot be read must not be passed over for an older one in silence.
        if !loaded.rows.is_empty() || !loaded.problems.is_empty() {
            say(format_args!("reading {}", run.display()));
            return loaded;
        }
    }
    Loaded::default()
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
