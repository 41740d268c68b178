//! `--format` and `--output`, for every command that prints results.

mod choice;
mod destination;
mod dialect;
mod remarks;
mod replace;
mod screen;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches};

pub use self::destination::Destination;
pub use self::remarks::remarks;
use super::console;
use crate::analysis::compare::Comparison;
use crate::analysis::query::{Query, Question};
use crate::commands::arg::path_flag;
use crate::commands::failure::{Failure, fix_for_writing};
use crate::logs::name::row_of_name;
use crate::logs::parse::rows_of_bytes;
use crate::logs::read::Reader;
use crate::model::fact::Fact;
use crate::model::redact::redact;
use crate::model::row::Row;
use crate::output::Report;
use crate::output::comparison::Gated;
pub use crate::output::formats::Format;
use crate::output::formats::Style;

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

/// It may be called again, to write the same results elsewhere.
type Fill<'a> = &'a dyn Fn(&Style, &mut dyn Write) -> io::Result<()>;

/// What becomes of results that `--output` cannot take.
#[derive(Clone, Copy, PartialEq)]
enum Unsaved {
    /// They took a measurement, which must not be lost.
    Print,
    /// They can be made again from the logs.
    Drop,
}

impl Output {
    /// Refuses an `--output` that cannot be written, before any work is spent on it.
    pub fn from_matches(matches: &ArgMatches) -> Result<Self, Failure> {
        let destination = match matches.get_one::<PathBuf>("output") {
            Some(path) => Destination::at(path).map_err(|error| {
                Failure::refused(
                    format!("--output {path:?} cannot be written: {error}"),
                    fix_for_writing(&error, "--output"),
                )
            })?,
            None => Destination::Stdout,
        };
        let format = choice::from_matches(matches);
        let is_piped_in = destination.find_among([Path::new("/dev/stdin")].into_iter()).is_some();
        if let Some(log) = destination.old_file().filter(|file| is_piped_in || is_log(file, format))
        {
            return Err(overwrites("the log", log));
        }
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

    /// Takes out of the rows what this format must not reveal.
    pub fn redact<'a>(&self, rows: impl IntoIterator<Item = &'a mut Row>) {
        if self.format().is_passed_on {
            redact(rows);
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
        self.write(Unsaved::Print, &|_, out| out.write_all(text.as_bytes()))
    }

    /// Itself, or standard output where a result with no figure would replace a file.
    pub fn keeping_old_file_unless(&self, has_figure: bool) -> Self {
        let old = self.destination.old_file().filter(|_| !has_figure);
        if let Some(path) = old {
            console::say(format_args!(
                "note: {path:?} is left as it was, since there is no figure of a drive"
            ));
        }
        let destination =
            if old.is_some() { Destination::Stdout } else { self.destination.clone() };
        Self { style: self.style, destination }
    }

    /// For a dry run, whose plan replaces only an earlier plan: one that starts with `head`.
    pub fn keeping_old_file_unless_it_starts(&self, head: &str) -> Self {
        let starts =
            |file| Reader::new(false).read(file).is_ok_and(|old| old.starts_with(head.as_bytes()));
        self.keeping_old_file_unless(self.destination.old_file().is_none_or(starts))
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

    /// Prints measured reads and writes together. Failed rows do not make this fail.
    pub fn rows(&self, mut rows: Vec<Row>) -> Result<(), Failure> {
        self.redact(&mut rows);
        let output = self.keeping_old_file_unless(rows.iter().any(Row::is_an_answer));
        let query = self.query(&Question::default(), &rows)?;
        let report = Report { query: &query, answer: query.answer(&mut rows), left_out: &[] };
        output.write_report(&report, Unsaved::Print)
    }

    /// What a question means in this format, for these rows.
    pub fn query(&self, question: &Question, rows: &[Row]) -> Result<Query, Failure> {
        Query::new(question, self.format().is_for_people, rows)
            .map_err(|mistake| Failure::refused(mistake.cause, mistake.fix))
    }

    pub fn report(&self, report: &Report) -> Result<(), Failure> {
        self.write_report(report, Unsaved::Drop)
    }

    /// Prints the results, then their warnings and failures on standard error.
    fn write_report(&self, report: &Report, unsaved: Unsaved) -> Result<(), Failure> {
        // A monitor that kept the last good file would never learn that the drive has failed.
        let is_news = self.format() == Format::PROMETHEUS && !report.answer.lines.is_empty();
        let written = (self.keeping_old_file_unless(report.has_figure() || is_news))
            .write(unsaved, &|style, out| (style.format.write)(report, style, out));
        remarks(report.answer.rows);
        written
    }

    pub fn comparison(&self, comparison: &Comparison, least: Option<f64>) -> Result<(), Failure> {
        let write = self.format().write_comparison.expect("compare offers no other");
        (self.keeping_old_file_unless(!comparison.matches.is_empty()))
            .write(Unsaved::Drop, &|style, out| write(&Gated { comparison, least }, style, out))
    }

    fn write(&self, unsaved: Unsaved, fill: Fill) -> Result<(), Failure> {
        let error = match dialect::write(&self.destination, &self.style, fill) {
            // A reader such as `head` has all that it wants.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => error,
            _ => return Ok(()),
        };
        let is_printed = unsaved == Unsaved::Print
            && !matches!(self.destination, Destination::Stdout)
            && Destination::Stdout.write(|out| fill(&self.style, out)).is_ok();
        let instead = if is_printed { "; they are on standard output instead" } else { "" };
        Err(Failure::failed(
            format!("cannot write the results to {}: {error}{instead}", self.destination),
            fix_for_writing(&error, "--output"),
        ))
    }
}

/// The tuples of `--format deepspeed` can be read as logs, but that format may replace them.
fn is_log(file: &Path, format: Format) -> bool {
    let mut reader = Reader::new(false);
    let bytes = reader
        .read(file)
        .ok()
        .filter(|bytes| format != Format::DEEPSPEED || !bytes.starts_with(b"("));
    let rows = bytes.and_then(|bytes| rows_of_bytes(file, bytes).ok()).unwrap_or_default();
    let is_named_so = row_of_name(file).is_some();
    rows.iter().any(|row| {
        row.fact(Fact::Tool).is_known() && (is_named_so || !row.is_failed() || row.origin.is_some())
    })
}

pub fn overwrites(what: &str, file: &Path) -> Failure {
    Failure::refused(format!("--output would overwrite {what} {file:?}"), "name another file")
}
