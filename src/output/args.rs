//! The flags that say how and where results are written.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, Command};
use itertools::Itertools;

use super::document::Document;
use super::format::Format;
use super::formats::csv::{DELIMITERS, Dialect};
use crate::analysis::QueryError;

const HEADING: &str = "Output";
const OTHER_SPREADSHEETS: [&str; 2] = ["xls", "ods"];
/// Only the rows can tell which of these columns there are.
const NAMED_BY_ROWS: [&str; 4] = ["label_", "dir_", "feature_", "fallback_"];

#[derive(clap::Args, Clone, Default)]
pub struct OutputArgs {
    /// How to print the results [default: summary on a terminal, or else table]
    #[arg(long, default_value = "table", hide_default_value = true, help_heading = HEADING)]
    #[arg(value_parser = Offered::with_a_summary(Format::general()))]
    format: Option<Choice>,
    /// Write to FILE, whose extension chooses the format: .csv, .xlsx, .json, .md or .html
    #[arg(id = "output", long = "output", short = 'o', value_name = "FILE")]
    #[arg(help_heading = HEADING)]
    pub path: Option<PathBuf>,
    /// Show these columns, such as op,block_size,speed_mb; brief is the dozen that people chart
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = HEADING)]
    pub columns: Vec<String>,
    /// Separate the cells of CSV with , ; | or tab [default: , or with --decimal-comma ;]
    #[arg(long, value_name = "CHAR", value_parser = delimiter, help_heading = HEADING)]
    delimiter: Option<u8>,
    /// Write 1,5 for 1.5 in CSV
    #[arg(long, help_heading = HEADING)]
    decimal_comma: bool,
    /// Start CSV with the mark that tells Excel that it is UTF-8 [default: in a file that is not
    /// all ASCII]
    #[arg(long, help_heading = HEADING)]
    bom: bool,
}

impl OutputArgs {
    /// As if only `--output` had been given.
    pub fn to_file(path: PathBuf) -> Self {
        let offered = Offered::with_a_summary(Format::general());
        let format = Some(Choice { format: Format::Table, is_default: true, offered });
        Self { format, path: Some(path), ..Self::default() }
    }

    /// `--format`, or without it the format that `--output`'s extension stands for, or that a
    /// terminal gets. The warning is for an extension that promises a format which the command does
    /// not offer.
    pub fn format(&self, is_for_a_terminal: bool) -> (Format, Option<String>) {
        let Some(Choice { format, is_default, offered }) = &self.format else {
            return (Format::Table, None);
        };
        if *is_default && is_for_a_terminal && self.columns.is_empty() {
            return (offered.on_a_terminal, None);
        }
        let extension = self.path.as_ref().and_then(|path| path.extension()?.to_str());
        let Some(extension) = extension.filter(|_| *is_default).map(str::to_lowercase) else {
            return (*format, None);
        };
        let is_implied = |format: &&Format| format.extension() == Some(&extension);
        if let Some(implied) = offered.formats.iter().find(is_implied) {
            return (*implied, None);
        }
        let is_known = Format::ALL.iter().any(|format| is_implied(&format))
            || OTHER_SPREADSHEETS.contains(&extension.as_str());
        let warning = format!(
            "this command writes no .{extension}, so the file will hold plain text; it knows .{}",
            offered.formats.iter().filter_map(|format| format.extension()).join(", .")
        );
        (*format, is_known.then_some(warning))
    }

    /// Finds a misspelt column before anything is measured. `empty` is the results without rows.
    pub fn check_columns(&self, mut empty: Document) -> Result<(), QueryError> {
        let is_fixed = |name: &&String| !NAMED_BY_ROWS.iter().any(|it| name.starts_with(it));
        empty.choose_columns(&self.columns.iter().filter(is_fixed).cloned().collect_vec())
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
    /// For a command that reads saved logs, and shows every row.
    pub fn offer_all(format: Arg) -> Arg {
        let offered = Offered { formats: Self::ALL.to_vec(), on_a_terminal: Self::Table };
        format.value_parser(offered).help("How to print the results [default: table]")
    }

    /// For a command that prints its log by default.
    pub fn offer_log(format: Arg) -> Arg {
        (format.value_parser(Offered::with_a_summary(Self::general().chain([Self::Log]))))
            .default_value(Self::Log.name())
            .help("How to print the results [default: summary on a terminal, or else log]")
    }
}

#[derive(Clone)]
struct Choice {
    format: Format,
    is_default: bool,
    offered: Offered,
}

#[derive(Clone)]
struct Offered {
    formats: Vec<Format>,
    on_a_terminal: Format,
}

impl Offered {
    fn with_a_summary(formats: impl Iterator<Item = Format>) -> Self {
        Self { formats: formats.collect(), on_a_terminal: Format::Summary }
    }
}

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
        let names = PossibleValuesParser::new(self.formats.iter().map(|format| format.name()));
        let name = names.parse_ref(command, arg, text)?;
        let format =
            *self.formats.iter().find(|format| format.name() == name).expect("clap checked it");
        Ok(Choice {
            format,
            is_default: source == ValueSource::DefaultValue,
            offered: self.clone(),
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.formats.iter().map(|format| PossibleValue::new(format.name()))))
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
