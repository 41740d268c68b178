//! A file per output format.

pub mod checkup;
mod chunks;
mod cluster;
pub mod comparison;
mod context;
pub mod csv;
mod deepspeed;
mod html;
pub mod json;
mod markdown;
mod pkb;
mod prometheus;
mod python;
mod shade;
pub mod table;
mod tags;
mod view;

use std::io::{self, Write};
use std::path::PathBuf;

use crate::analysis::columns::{self, Column};
use crate::analysis::query::{Answer, Layout, Query};
pub use view::with_unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A log's own text, which only a command that measures has.
    Log,
    Table,
    Csv,
    Json,
    Markdown,
    Deepspeed,
    Html,
    Pkb,
    Prometheus,
}

impl Format {
    pub fn is_for_people(self) -> bool {
        matches!(self, Self::Log | Self::Table | Self::Markdown | Self::Html)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Table => "table",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Markdown => "markdown",
            Self::Deepspeed => "deepspeed",
            Self::Html => "html",
            Self::Pkb => "pkb",
            Self::Prometheus => "prometheus",
        }
    }
}

pub struct Report<'a> {
    pub query: &'a Query,
    pub answer: Answer<'a>,
    /// The files that gave no row. DeepSpeed's parser lists them too.
    pub left_out: &'a [PathBuf],
}

/// A format, and the choices within it.
pub struct Style {
    pub format: Format,
    pub dialect: csv::Dialect,
    pub screen: table::Screen,
    /// CSV keeps a row per log unless this was asked for.
    pub csv_sums_nodes: bool,
}

impl Report<'_> {
    fn summaries(&self) -> Vec<crate::analysis::cluster::Summary<'_>> {
        crate::analysis::cluster::summaries(self.answer.rows, &self.query.figures)
    }

    /// The columns of the formats that programs read.
    fn columns(&self) -> Vec<Column> {
        let mut all = columns::all();
        if self.query.summarises || self.query.layout == Layout::Joined {
            all.extend(columns::of_merged_lines(&self.query.figures));
        }
        all
    }
}

pub fn render(style: &Style, report: &Report, out: &mut dyn Write) -> io::Result<()> {
    match style.format {
        // A row cannot be turned back into its log.
        Format::Table | Format::Log => table::write(&view::View::of(report), style.screen, out),
        Format::Markdown => markdown::write(&view::View::of(report), out),
        Format::Csv if style.csv_sums_nodes => {
            style.dialect.write(cluster::records(&report.summaries()), out)
        }
        Format::Csv => csv::write(report, style.dialect, out),
        Format::Json => json::write(report, out),
        Format::Deepspeed => deepspeed::write(report, out),
        Format::Html => html::write(report, out),
        Format::Pkb => pkb::write(report, out),
        Format::Prometheus => prometheus::write(report, out),
    }
}

/// Such as `1 log` or `3 logs`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
