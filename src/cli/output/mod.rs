//! `--format` and `--output`, for every command that prints results.

mod choice;
mod destination;
mod dialect;
mod remarks;
mod screen;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches};

pub use self::destination::Destination;
pub use self::remarks::remarks;
use super::arg::path_flag;
use super::console;
use super::failure::Failure;
use crate::analysis::compare::Comparison;
use crate::analysis::query::{Query, Question};
use crate::model::row::Row;
use crate::render::Report;
use crate::render::comparison::Gated;
pub use crate::render::formats::Format;
use crate::render::formats::Style;

/// The first format is the default.
pub fn args(formats: &[Format]) -> Vec<Arg> {
    let output = path_flag("output", "FILE")
        .short('o')
        .help("Write the results to FILE instead of standard output");
    let mut args = vec![choice::arg(formats), output];
    if formats.contains(&Format::CSV) {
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
        let format = choice::from_matches(matches);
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

    /// Refuses to write the results over one of these files, each of which is `what`.
    pub fn spare<'a>(
        &self,
        what: &str,
        files: impl IntoIterator<Item = &'a Path>,
    ) -> Result<(), Failure> {
        match self.destination.find_among(files.into_iter()) {
            Some(file) => Err(overwrites(what, file)),
            None => Ok(()),
        }
    }

    /// For a result whose only forms are text and JSON.
    pub fn text_or_json<T>(
        &self,
        result: &T,
        text: fn(&T) -> String,
        json: fn(&T) -> String,
    ) -> Result<(), Failure> {
        self.text(&if self.format() == Format::JSON { json(result) } else { text(result) })
    }

    pub fn text(&self, text: &str) -> Result<(), Failure> {
        self.write(|out| out.write_all(text.as_bytes()))
    }

    /// For plain text, which must not replace a file that is named as another format.
    pub fn instead_of_results(&self, text: &str) -> Result<(), Failure> {
        if self.format().extension.is_none() {
            return self.text(text);
        }
        console::say(format_args!(
            "note: this has no {} form, so it goes to standard output as text",
            self.format().word
        ));
        console::print(text)
    }

    /// Prints reads and writes together. Failed rows do not make this fail.
    pub fn rows(&self, mut rows: Vec<Row>) -> Result<(), Failure> {
        let query = self.query(&Question::default(), &rows)?;
        self.report(&Report { query: &query, answer: query.answer(&mut rows), left_out: &[] })
    }

    /// What a question means in this format, for these rows.
    pub fn query(&self, question: &Question, rows: &[Row]) -> Result<Query, Failure> {
        Query::new(question, self.format().is_for_people, rows)
            .map_err(|mistake| Failure::refused(mistake.cause, mistake.fix))
    }

    /// Prints the results, then their warnings and failures on standard error.
    pub fn report(&self, report: &Report) -> Result<(), Failure> {
        let written = self.write(|out| (self.format().write)(report, &self.style, out));
        remarks(report.answer.rows);
        written
    }

    pub fn comparison(&self, comparison: &Comparison, least: Option<f64>) -> Result<(), Failure> {
        let write = self.format().write_comparison.expect("compare offers no other");
        self.write(|out| write(&Gated { comparison, least }, &self.style, out))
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

pub fn overwrites(what: &str, file: &Path) -> Failure {
    Failure::refused(format!("--output would overwrite {what} {file:?}"), "name another file")
}
