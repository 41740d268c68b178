//! The flags that suit CSV to a spreadsheet.

use clap::{Arg, ArgMatches};

use crate::cli::arg::{flag, switch};
use crate::cli::failure::Failure;
use crate::render::formats::Format;
use crate::render::formats::csv::{DELIMITERS, Dialect};

pub fn args() -> [Arg; 3] {
    [
        (flag("delimiter", "CHAR").value_parser(delimiter))
            .help("CSV: what separates cells: , ; | or tab [default: , or with --decimal-comma ;]"),
        switch("decimal-comma", "CSV: write 1,5 for 1.5"),
        switch("bom", "CSV: start with the mark that tells Excel that it is UTF-8"),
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

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.parse() {
        Ok(character) if DELIMITERS.contains(&character) => Ok(character as u8),
        _ if text.eq_ignore_ascii_case("tab") || text == r"\t" => Ok(b'\t'),
        _ => Err("use ',', ';', '|' or tab"),
    }
}
