//! The flags that say how and where results are written.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, Command};
use itertools::Itertools;

use super::format::Format;
use super::formats::csv::{DELIMITERS, Dialect};

const SPREADSHEETS: [&str; 3] = ["xlsx", "xls", "ods"];

#[derive(clap::Args, Clone, Default)]
pub struct OutputArgs {
    /// How to print the results; --output's extension can imply it
    #[arg(long, value_parser = Offered(Format::general().collect()), default_value = "table")]
    format: Option<Choice>,
    /// Write the results to FILE instead of standard output
    #[arg(id = "output", long = "output", short = 'o', value_name = "FILE")]
    pub path: Option<PathBuf>,
    /// CSV: what separates cells: , ; | or tab [default: , or with --decimal-comma ;]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// CSV: write 1,5 for 1.5
    #[arg(long)]
    decimal_comma: bool,
    /// CSV: start with the mark that tells Excel that it is UTF-8 [default: in a file that is not
    /// all ASCII]
    #[arg(long)]
    bom: bool,
}

impl OutputArgs {
    /// `--format`, or without it the format that `--output`'s extension stands for. The warning is
    /// for an extension that promises a format which the command does not offer.
    pub fn format(&self) -> (Format, Option<String>) {
        let Some(Choice { format, is_default, offered }) = &self.format else {
            return (Format::Table, None);
        };
        let extension = self.path.as_ref().and_then(|path| path.extension()?.to_str());
        let Some(extension) = extension.filter(|_| *is_default).map(str::to_lowercase) else {
            return (*format, None);
        };
        let is_implied = |format: &&Format| format.extension() == Some(&extension);
        if let Some(implied) = offered.iter().find(is_implied) {
            return (*implied, None);
        }
        let is_known = Format::ALL.iter().any(|format| is_implied(&format))
            || SPREADSHEETS.contains(&extension.as_str());
        let warning = format!(
            "this command writes no .{extension}, so the file will hold plain text; it knows .{}",
            offered.iter().filter_map(|format| format.extension()).join(", .")
        );
        (*format, is_known.then_some(warning))
    }

    pub fn has_csv_flags(&self) -> bool {
        self.delimiter.is_some() || self.decimal_comma || self.bom
    }

    pub fn dialect(&self) -> Dialect {
        let delimiter = self.delimiter.unwrap_or(if self.decimal_comma { b';' } else { b',' });
        Dialect { delimiter, has_decimal_comma: self.decimal_comma, has_bom: self.bom }
    }
}

/// Changes to `--format`, for `#[command(mut_arg("format", ...))]`.
impl Format {
    /// For a command that reads saved logs.
    pub fn offer_all(format: Arg) -> Arg {
        format.value_parser(Offered(Self::ALL.to_vec()))
    }

    /// For a command that prints its log by default.
    pub fn offer_log(format: Arg) -> Arg {
        let offered = [Self::Log].into_iter().chain(Self::general()).collect();
        format.value_parser(Offered(offered)).default_value(Self::Log.name())
    }
}

#[derive(Clone)]
struct Choice {
    format: Format,
    is_default: bool,
    offered: Vec<Format>,
}

#[derive(Clone)]
struct Offered(Vec<Format>);

impl TypedValueParser for Offered {
    type Value = Choice;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, text: &OsStr) -> Parsed {
        self.parse_ref_(command, arg, text, ValueSource::CommandLine)
    }

    fn parse_ref_(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        text: &OsStr,
        source: ValueSource,
    ) -> Parsed {
        let names = PossibleValuesParser::new(self.0.iter().map(|format| format.name()));
        let name = names.parse_ref(command, arg, text)?;
        let format = *self.0.iter().find(|format| format.name() == name).expect("clap checked it");
        Ok(Choice {
            format,
            is_default: source == ValueSource::DefaultValue,
            offered: self.0.clone(),
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(|format| PossibleValue::new(format.name()))))
    }
}

type Parsed = Result<Choice, clap::Error>;

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.parse() {
        Ok(character) if DELIMITERS.contains(&character) => Ok(character as u8),
        _ if text.eq_ignore_ascii_case("tab") || text == r"\t" => Ok(b'\t'),
        _ => Err("use ',', ';', '|' or tab"),
    }
}
