//! The flags that suit CSV to a spreadsheet.

use std::io::{self, Write};

use clap::{Arg, ArgMatches};

use super::{Destination, Fill};
use crate::commands::arg::{flag, switch};
use crate::commands::failure::Failure;
use crate::output::formats::csv::{DELIMITERS, Dialect};
use crate::output::formats::{Format, Style};

pub fn args() -> [Arg; 3] {
    [
        (flag("delimiter", "CHAR").value_parser(delimiter))
            .help("CSV: what separates cells: , ; | or tab [default: , or with --decimal-comma ;]"),
        switch("decimal-comma", "CSV: write 1,5 for 1.5"),
        switch(
            "bom",
            "CSV: start with the mark that tells Excel that it is UTF-8 [default: in a file that \
             is not all ASCII]",
        ),
    ]
}

/// A command that offers no CSV has none of these flags.
pub fn from_matches(matches: &ArgMatches, format: Format) -> Result<Dialect, Failure> {
    let is_on = |name| matches!(matches.try_get_one(name), Ok(Some(true)));
    let (has_decimal_comma, has_bom) = (is_on("decimal-comma"), is_on("bom"));
    let given = matches.try_get_one::<u8>("delimiter").ok().flatten().copied();
    if format != Format::CSV && (given.is_some() || has_decimal_comma || has_bom) {
        let cause = "--delimiter, --decimal-comma and --bom apply only to CSV";
        return Err(Failure::refused(cause, "add --format csv"));
    }
    let delimiter = given.unwrap_or(if has_decimal_comma { b';' } else { b',' });
    Ok(Dialect { delimiter, has_decimal_comma, has_bom })
}

/// Excel garbles a CSV file that is not ASCII unless it starts with the mark. Other programs may
/// trip over the mark, so a file is first written without it, and again if that was not all ASCII.
pub(super) fn write(destination: &Destination, style: &Style, fill: Fill) -> io::Result<()> {
    let is_file = matches!(destination, Destination::File(_));
    if style.format != Format::CSV || style.dialect.has_bom || !is_file {
        return destination.write(|out| fill(style, out));
    }
    let mut is_ascii = true;
    let written =
        destination.write(|out| fill(style, &mut OnlyAscii { out, is_ascii: &mut is_ascii }));
    let marked = Style { dialect: Dialect { has_bom: true, ..style.dialect }, ..*style };
    if is_ascii { written } else { destination.write(|out| fill(&marked, out)) }
}

struct OnlyAscii<'a> {
    out: &'a mut dyn Write,
    is_ascii: &'a mut bool,
}

impl Write for OnlyAscii<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        *self.is_ascii &= bytes.is_ascii();
        if *self.is_ascii { self.out.write(bytes) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.parse() {
        Ok(character) if DELIMITERS.contains(&character) => Ok(character as u8),
        _ if text.eq_ignore_ascii_case("tab") || text == r"\t" => Ok(b'\t'),
        _ => Err("use ',', ';', '|' or tab"),
    }
}
