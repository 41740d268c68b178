//! A file per output format, and the one list that `--format` takes them from.

pub mod csv;
mod deepspeed;
mod html;
pub mod json;
mod markdown;
mod pkb;
mod prometheus;
pub mod table;

use std::io::{self, Write};

use super::{Document, Report};

#[derive(Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    /// An `--output` that ends in it needs no `--format`.
    pub extension: Option<&'static str>,
    /// Repeats are then summarised, unless the user says otherwise.
    pub is_for_people: bool,
    /// Whether it can show `--pivot`.
    pub has_grids: bool,
    /// Whether it can give a point's nodes as one line.
    pub sums_nodes: bool,
    /// Whether it is made to be passed on, and so names no serial number or server.
    pub is_redacted: bool,
    writer: Writer,
}

#[derive(Clone, Copy)]
enum Writer {
    Document(fn(&Document, &Style, &mut dyn Write) -> io::Result<()>),
    /// An export of saved logs, which only `report` offers.
    Logs(fn(&Report, &mut dyn Write) -> io::Result<()>),
}

/// A format, and the choices within it.
#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    pub dialect: csv::Dialect,
    pub screen: table::Screen,
}

impl Format {
    pub const ALL: &[Self] = &[
        Self::TABLE,
        Self::CSV,
        Self::JSON,
        Self::MARKDOWN,
        Self::DEEPSPEED,
        Self::HTML,
        Self::export("pkb", None, pkb::write),
        Self::PROMETHEUS,
    ];
    pub const TABLE: Self = Self {
        name: "table",
        extension: None,
        is_for_people: true,
        has_grids: true,
        sums_nodes: true,
        is_redacted: false,
        writer: Writer::Document(table::write),
    };
    /// The logs' own text, which `run` adds to its document.
    pub const LOG: Self = Self { name: "log", ..Self::TABLE };
    pub const CSV: Self = Self { is_for_people: false, ..Self::file("csv", "csv", csv::write) };
    pub const JSON: Self = Self {
        is_for_people: false,
        is_redacted: false,
        ..Self::file("json", "json", json::write)
    };
    const MARKDOWN: Self = Self::file("markdown", "md", markdown::write);
    const HTML: Self = Self { has_grids: false, ..Self::file("html", "html", html::write) };
    pub const PROMETHEUS: Self = Self::export("prometheus", Some("prom"), prometheus::write);
    pub const DEEPSPEED: Self = Self::export("deepspeed", None, deepspeed::write);

    const fn file(
        name: &'static str,
        extension: &'static str,
        write: fn(&Document, &Style, &mut dyn Write) -> io::Result<()>,
    ) -> Self {
        let (extension, writer) = (Some(extension), Writer::Document(write));
        Self { name, extension, is_redacted: true, writer, ..Self::TABLE }
    }

    const fn export(
        name: &'static str,
        extension: Option<&'static str>,
        write: fn(&Report, &mut dyn Write) -> io::Result<()>,
    ) -> Self {
        Self {
            name,
            extension,
            is_for_people: false,
            has_grids: false,
            sums_nodes: false,
            is_redacted: true,
            writer: Writer::Logs(write),
        }
    }

    /// Those that render any document.
    pub fn general() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|format| matches!(format.writer, Writer::Document(_)))
    }
}

impl Style {
    pub fn write(&self, document: &Document, out: &mut dyn Write) -> io::Result<()> {
        match self.format.writer {
            Writer::Document(write) => write(document, self, out),
            Writer::Logs(write) => document.report().map_or(Ok(()), |report| write(report, out)),
        }
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}
