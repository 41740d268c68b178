//! A file per output format.

mod columns;
mod csv;
mod deepspeed;
pub mod json;
mod markdown;
mod python;
mod table;
mod view;

use std::io::{self, Write};
use std::path::PathBuf;

use crate::model::point::Direction;
use crate::model::row::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A log's own text, which only a command that measures has.
    Log,
    Table,
    Csv,
    Json,
    Markdown,
    Deepspeed,
}

impl Format {
    pub fn word(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Table => "table",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Markdown => "markdown",
            Self::Deepspeed => "deepspeed",
        }
    }
}

pub struct Report<'a> {
    /// Sorted.
    pub rows: &'a [Row],
    /// The speed that was asked for, or else whichever each row has.
    pub direction: Option<Direction>,
    /// The files that gave no row. DeepSpeed's parser lists them too.
    pub left_out: &'a [PathBuf],
}

pub fn render(format: Format, report: &Report, out: &mut dyn Write) -> io::Result<()> {
    match format {
        // A row cannot be turned back into its log.
        Format::Table | Format::Log => table::write(&view::View::of(report), out),
        Format::Markdown => markdown::write(&view::View::of(report), out),
        Format::Csv => csv::write(report.rows, out),
        Format::Json => json::write(report.rows, out),
        Format::Deepspeed => deepspeed::write(report, out),
    }
}

/// Such as `1 log` or `3 logs`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
