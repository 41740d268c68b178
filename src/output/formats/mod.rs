//! A file per output format, and the one list that `--format` takes them from.

pub mod csv;
mod deepspeed;
mod html;
pub mod json;
pub(super) mod markdown;
mod pkb;
mod prometheus;
pub mod table;

use std::io::{self, Write};

use super::Report;
use super::comparison::{self, Gated};

#[derive(Clone, Copy)]
pub struct Format {
    pub word: &'static str,
    /// An `--output` that ends in it needs no `--format`.
    pub extension: Option<&'static str>,
    /// Repeats are then summarised, unless the user says otherwise.
    pub is_for_people: bool,
    /// Whether it can show `--pivot`.
    pub has_grids: bool,
    /// Whether it can give a point's nodes as one line.
    pub sums_nodes: bool,
    /// Whether `run` and `sweep` offer it too, and not only `report`.
    pub follows_measuring: bool,
    /// Whether it is made for other people, and so names no serial number or server.
    pub is_passed_on: bool,
    pub write: Writer,
    /// `compare` offers those that have one.
    pub write_comparison: Option<ComparisonWriter>,
}

type Writer = fn(&Report, &Style, &mut dyn Write) -> io::Result<()>;
type ComparisonWriter = fn(&Gated, &Style, &mut dyn Write) -> io::Result<()>;

/// A format, and the choices within it.
#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    pub dialect: csv::Dialect,
    pub screen: table::Screen,
    /// CSV keeps a row per log unless this was asked for.
    pub csv_sums_nodes: bool,
}

impl Format {
    /// Those of `report`.
    pub const ALL: &[Self] = &[
        Self::TABLE,
        Self::CSV,
        Self::JSON,
        Self::MARKDOWN,
        Self::DEEPSPEED,
        Self::new("html", html::write).in_files("html").for_people().summing_nodes(),
        Self::new("pkb", pkb::write),
        Self::PROMETHEUS,
    ];
    pub const TABLE: Self = Self::new("table", table::write)
        .revealing_all()
        .for_people()
        .with_grids()
        .summing_nodes()
        .after_measuring()
        .comparing(comparison::table);
    pub const CSV: Self = Self::new("csv", csv::write)
        .in_files("csv")
        .with_grids()
        .summing_nodes()
        .after_measuring()
        .comparing(comparison::csv);
    pub const JSON: Self = Self::new("json", json::write)
        .revealing_all()
        .in_files("json")
        .with_grids()
        .summing_nodes()
        .after_measuring()
        .comparing(comparison::json);
    const MARKDOWN: Self = Self::new("markdown", markdown::write)
        .in_files("md")
        .for_people()
        .with_grids()
        .summing_nodes()
        .after_measuring()
        .comparing(comparison::markdown);
    pub const PROMETHEUS: Self = Self::new("prometheus", prometheus::write).in_files("prom");
    pub const DEEPSPEED: Self = Self::new("deepspeed", deepspeed::write);
    /// A log's own text, which only `run` has. Rows cannot be turned back into it, and get a table.
    pub const LOG: Self = Self { word: "log", ..Self::TABLE };

    pub fn all_that(is_offered: fn(&Self) -> bool) -> Vec<Self> {
        Self::ALL.iter().copied().filter(is_offered).collect()
    }

    const fn new(word: &'static str, write: Writer) -> Self {
        Self {
            word,
            extension: None,
            is_for_people: false,
            has_grids: false,
            sums_nodes: false,
            follows_measuring: false,
            is_passed_on: true,
            write,
            write_comparison: None,
        }
    }

    const fn in_files(self, extension: &'static str) -> Self {
        Self { extension: Some(extension), ..self }
    }

    const fn for_people(self) -> Self {
        Self { is_for_people: true, ..self }
    }

    const fn revealing_all(self) -> Self {
        Self { is_passed_on: false, ..self }
    }

    const fn after_measuring(self) -> Self {
        Self { follows_measuring: true, ..self }
    }

    const fn comparing(self, write: ComparisonWriter) -> Self {
        Self { write_comparison: Some(write), ..self }
    }

    const fn summing_nodes(self) -> Self {
        Self { sums_nodes: true, ..self }
    }

    const fn with_grids(self) -> Self {
        Self { has_grids: true, ..self }
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.word == other.word
    }
}
