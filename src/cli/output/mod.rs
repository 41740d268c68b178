//! Writes a document to `--output` or standard output, and its warnings to standard error.

mod destination;
mod screen;

use std::io::{self, Write};
use std::path::Path;

pub use self::destination::Destination;
use super::console;
use crate::commands::failure::{Failure, fix_for_writing};
use crate::logs::name::row_of_name;
use crate::logs::parse::rows_of_bytes;
use crate::logs::read::Reader;
use crate::model::fact::Fact;
use crate::output::formats::Style;
use crate::output::{Document, Format, OutputArgs, Replaces};

#[derive(Clone)]
pub struct Output {
    style: Style,
    destination: Destination,
    columns: Vec<String>,
}

impl Output {
    /// Refuses an `--output` that cannot be written, before any work is spent on it.
    pub fn open(args: &OutputArgs) -> Result<Self, Failure> {
        let destination = match &args.path {
            Some(path) => Destination::at(path).map_err(|error| {
                Failure::refused(
                    format!("--output {path:?} cannot be written: {error}"),
                    fix_for_writing(&error, "--output"),
                )
            })?,
            None => Destination::Stdout,
        };
        let is_terminal = screen::is_terminal(&destination);
        let (format, warning) = args.format(is_terminal);
        warning.iter().for_each(|warning| console::say(format_args!("warning: {warning}")));
        let is_piped_in = destination.find_among([Path::new("/dev/stdin")].into_iter()).is_some();
        if let Some(log) = destination.old_file().filter(|file| is_piped_in || is_log(file, format))
        {
            return Err(Failure::overwrites("the log", log));
        }
        if format != Format::Csv && args.has_csv_flags() {
            let cause = "--delimiter, --decimal-comma and --bom apply only to CSV";
            return Err(Failure::refused(cause, "add --format csv"));
        }
        if format.needs_logs() && !args.columns.is_empty() {
            let cause = format!("--format {} has fixed fields, and so no --columns", format.name());
            return Err(Failure::refused(cause, "leave out --columns, or use --format csv"));
        }
        if format == Format::Xlsx && is_terminal {
            let cause = "a workbook is not text, so a terminal cannot show it";
            return Err(Failure::refused(cause, "write it to a file with -o results.xlsx"));
        }
        let style = Style { format, dialect: args.dialect(), screen: screen::of(&destination) };
        Ok(Self { style, destination, columns: args.columns.clone() })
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
            Some(file) => Err(Failure::overwrites(what, file)),
            None => Ok(()),
        }
    }

    pub fn write(&self, mut document: Document) -> Result<(), Failure> {
        // A measurement is not lost for a wrong name: it is written with all its columns.
        let chosen = document.choose_columns(&self.columns).map_err(Failure::from);
        if chosen.is_err() && document.is_from_logs {
            return chosen;
        }
        console::warn(&document.warnings);
        if self.format() == Format::Summary {
            // What comes last stays on the screen.
            document.remarks.drain(..).for_each(console::say);
        }
        let written =
            if document.is_empty() { Ok(()) } else { self.for_document(&document).save(&document) };
        document.remarks.iter().for_each(console::say);
        // The process is about to end, and freeing each row would take a tenth of its time.
        std::mem::forget(document);
        written.and(chosen.map_err(|failure| Failure::failed(failure.cause, failure.fix)))
    }

    /// Itself, or standard output where the document must not go into the file.
    fn for_document(&self, document: &Document) -> Self {
        let mut instead = self.on_standard_output();
        if !document.has_form(self.format()) {
            console::say(format_args!(
                "note: this output cannot be written as {}, so it goes to standard output as \
                 plain text",
                self.format().name()
            ));
            instead.style.format = Format::Table;
        } else if let Some(old) = self.destination.old_file()
            && !self.may_replace(old, document.replaces)
        {
            console::say(format_args!(
                "note: {old:?} is left as it was, since this run has no valid result to put \
                 there; the output goes to standard output instead"
            ));
        } else {
            return self.clone();
        }
        instead
    }

    /// In place of its file. That may be a terminal, so it gets no workbook.
    fn on_standard_output(&self) -> Self {
        let format = if self.format() == Format::Xlsx { Format::Csv } else { self.format() };
        let style = Style { format, ..self.style };
        Self { style, destination: Destination::Stdout, ..self.clone() }
    }

    fn may_replace(&self, old: &Path, replaces: Replaces) -> bool {
        match replaces {
            Replaces::Any => true,
            Replaces::None => false,
            Replaces::Plan => {
                Reader::new(false).read(old).is_ok_and(|it| is_plan(it, self.format()))
            }
        }
    }

    /// A measurement that the file cannot take goes to standard output, so that it is not lost.
    fn save(&self, document: &Document) -> Result<(), Failure> {
        let error = match self.render(document) {
            // A reader such as `head` has all that it wants.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => error,
            _ => return Ok(()),
        };
        let is_printed = !document.is_from_logs
            && !matches!(self.destination, Destination::Stdout)
            && self.on_standard_output().render(document).is_ok();
        let instead = if is_printed { "; they are on standard output instead" } else { "" };
        Err(Failure::failed(
            format!("cannot write the results to {}: {error}{instead}", self.destination),
            fix_for_writing(&error, "--output"),
        ))
    }

    /// Excel garbles CSV that is not ASCII unless it starts with a byte order mark. Other programs
    /// may trip over the mark, so a file is written without it first, and again only if need be.
    fn render(&self, document: &Document) -> io::Result<()> {
        let (mut style, destination) = (self.style, &self.destination);
        let is_file = matches!(destination, Destination::File(_));
        if style.format == Format::Csv && is_file && !style.dialect.has_bom {
            match destination.write(|out| style.write(document, &mut OnlyAscii(out))) {
                Err(error) if error.kind() == NOT_ASCII => style.dialect.has_bom = true,
                written => return written,
            }
        }
        destination.write(|out| style.write(document, out))
    }
}

const NOT_ASCII: io::ErrorKind = io::ErrorKind::InvalidData;

struct OnlyAscii<'a>(&'a mut dyn Write);

impl Write for OnlyAscii<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_ascii() { self.0.write(bytes) } else { Err(NOT_ASCII.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// By how a dry run's output starts, unlike any results.
fn is_plan(text: &[u8], format: Format) -> bool {
    match format {
        Format::Json => text.starts_with(b"{\n  \"schema\": 1,\n  \"rows\": [],\n  \"plan\""),
        Format::Markdown => text.starts_with(b"```\nstorage: "),
        Format::Html => String::from_utf8_lossy(text).contains("</h1>\n<pre>storage: "),
        _ => text.starts_with(b"storage: "),
    }
}

/// The tuples of `--format deepspeed` can be read as logs, but that format may replace them.
fn is_log(file: &Path, format: Format) -> bool {
    let mut reader = Reader::new(false);
    let bytes = reader
        .read(file)
        .ok()
        .filter(|bytes| format != Format::Deepspeed || !bytes.starts_with(b"("));
    let rows = bytes.and_then(|bytes| rows_of_bytes(file, bytes).ok()).unwrap_or_default();
    let is_named_so = row_of_name(file).is_some();
    rows.iter().any(|row| {
        row.fact(Fact::Tool).is_known() && (is_named_so || !row.is_failed() || row.origin.is_some())
    })
}
