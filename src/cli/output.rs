//! `--format` and `--output`, for every command that prints results.

mod destination;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgMatches, value_parser};

use super::console::say;
use super::failure::Failure;
use crate::analysis::order;
use crate::analysis::tally::{Tally, tally};
use crate::model::point::Direction;
use crate::model::row::Row;
pub use crate::render::Format;
use crate::render::{Report, counted, render};
use destination::Destination;

/// The first format is the default.
pub fn args(formats: &[Format]) -> Vec<Arg> {
    let offered = formats.to_vec();
    let parser = PossibleValuesParser::new(formats.iter().map(|format| format.word()))
        .try_map(move |word| offered.iter().copied().find(|it| it.word() == word).ok_or("unknown"));
    vec![
        (Arg::new("format").long("format").value_name("FORMAT"))
            .value_parser(parser)
            .default_value(formats[0].word())
            .help("How to print the results"),
        (Arg::new("output").long("output").short('o').value_name("FILE"))
            .value_parser(value_parser!(PathBuf))
            .help("Write the results to FILE instead of standard output"),
    ]
}

pub struct Output {
    format: Format,
    destination: Destination,
}

impl Output {
    /// Refuses an `--output` that cannot be written, before any work is spent on it.
    pub fn from_matches(matches: &ArgMatches) -> Result<Self, Failure> {
        let destination = match matches.get_one::<PathBuf>("output") {
            Some(path) => Destination::at(path).map_err(|error| {
                Failure::refused(
                    format!("--output {path:?} cannot be written: {error}"),
                    "name a file in an existing folder that you may write to",
                )
            })?,
            None => Destination::Stdout,
        };
        Ok(Self { format: *matches.get_one("format").expect("it has a default"), destination })
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// The first of these files that writing the results would destroy.
    pub fn would_replace<'a>(&self, files: impl Iterator<Item = &'a Path>) -> Option<&'a Path> {
        self.destination.find_among(files)
    }

    pub fn text(&self, text: &str) -> Result<(), Failure> {
        self.write(|out| out.write_all(text.as_bytes()))
    }

    /// Prints reads and writes together. Failed rows do not make this fail.
    pub fn rows(&self, rows: Vec<Row>) -> Result<(), Failure> {
        self.report(rows, None, &[])
    }

    /// Sorts and prints the rows, then their warnings and failures on standard error.
    pub fn report(
        &self,
        mut rows: Vec<Row>,
        direction: Option<Direction>,
        left_out: &[PathBuf],
    ) -> Result<(), Failure> {
        order::sort(&mut rows);
        let report = Report { rows: &rows, direction, left_out };
        let written = self.write(|out| render(self.format, &report, out));
        remarks(&rows);
        written
    }

    fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
        match self.destination.write(fill) {
            // A reader such as `head` has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome.map_err(|error| {
                Failure::failed(
                    format!("cannot write the results to {}: {error}", self.destination),
                    "free some space there, or name another file with --output",
                )
            }),
        }
    }
}

/// Says each distinct warning and failure once, on standard error.
pub fn remarks(rows: &[Row]) {
    for tally in tally(rows, |row| &row.warnings) {
        let warning = tally.item;
        say(format_args!("warning: {} [{}] ({})", warning.message, warning.code, seen(&tally)));
    }
    for tally in tally(rows, |row| &row.error) {
        say(format_args!("failed: {} ({})", tally.item, seen(&tally)));
    }
}

fn seen<T>(tally: &Tally<T>) -> impl Display {
    let logs = counted(tally.count, "log");
    match &tally.first.file {
        Some(file) if tally.count == 1 => format!("{logs}: {}", file.display()),
        Some(file) => format!("{logs}, such as {}", file.display()),
        None => logs,
    }
}
