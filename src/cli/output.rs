//! `--format` and `--output`, for every command that prints results.

mod destination;
mod dialect;
mod remarks;
mod screen;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgMatches, value_parser};

use super::failure::Failure;
use crate::analysis::compare::Comparison;
use crate::analysis::query::{Query, Request};
use crate::model::row::Row;
pub use crate::render::Format;
use crate::render::{Report, Style, render};
pub use destination::Destination;
pub use remarks::remarks;

/// The first format is the default.
pub fn args(formats: &[Format]) -> Vec<Arg> {
    let offered = formats.to_vec();
    let parser = PossibleValuesParser::new(formats.iter().map(|format| format.word()))
        .try_map(move |word| offered.iter().copied().find(|it| it.word() == word).ok_or("unknown"));
    let mut args = vec![
        (Arg::new("format").long("format").value_name("FORMAT"))
            .value_parser(parser)
            .default_value(formats[0].word())
            .help("How to print the results"),
        (Arg::new("output").long("output").short('o').value_name("FILE"))
            .value_parser(value_parser!(PathBuf))
            .help("Write the results to FILE instead of standard output"),
    ];
    if formats.contains(&Format::Csv) {
        args.extend(dialect::args());
    }
    args
}

pub struct Output {
    style: Style,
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
        let format = *matches.get_one("format").expect("it has a default");
        let dialect = dialect::from_matches(matches, format)?;
        let csv_sums_nodes =
            matches!(matches.try_get_one::<String>("nodes"), Ok(Some(how)) if how != "list");
        Ok(Self {
            style: Style { format, dialect, csv_sums_nodes, screen: screen::of(&destination) },
            destination,
        })
    }

    pub fn format(&self) -> Format {
        self.style.format
    }

    /// The first of these files that writing the results would destroy.
    pub fn would_replace<'a>(&self, files: impl Iterator<Item = &'a Path>) -> Option<&'a Path> {
        self.destination.find_among(files)
    }

    pub fn text(&self, text: &str) -> Result<(), Failure> {
        self.write(|out| out.write_all(text.as_bytes()))
    }

    /// Prints reads and writes together. Failed rows do not make this fail.
    pub fn rows(&self, mut rows: Vec<Row>) -> Result<(), Failure> {
        let query = self.query(&Request::default(), &rows)?;
        self.report(&Report { query: &query, answer: query.answer(&mut rows), left_out: &[] })
    }

    /// What a request means in this format, for these rows.
    pub fn query(&self, request: &Request, rows: &[Row]) -> Result<Query, Failure> {
        Query::new(request, self.format().is_for_people(), rows)
            .map_err(|mistake| Failure::refused(mistake.cause, mistake.fix))
    }

    /// Prints the results, then their warnings and failures on standard error.
    pub fn report(&self, report: &Report) -> Result<(), Failure> {
        let written = self.write(|out| render(&self.style, report, out));
        remarks(report.answer.rows);
        written
    }

    pub fn comparison(&self, comparison: &Comparison, least: Option<f64>) -> Result<(), Failure> {
        self.write(|out| crate::render::comparison::write(&self.style, comparison, least, out))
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
