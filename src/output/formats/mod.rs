//! A file per output format.

pub mod csv;
mod deepspeed;
mod html;
pub mod json;
mod markdown;
mod pkb;
mod prometheus;
pub mod table;
mod xlsx;

use std::io::{self, Write};

use super::{Document, Format};

/// A format, and the choices within it.
#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    pub dialect: csv::Dialect,
    pub screen: table::Screen,
}

impl Style {
    pub fn write(&self, document: &Document, out: &mut dyn Write) -> io::Result<()> {
        match (self.format, document.report()) {
            (Format::Summary, _) => table::write_summary(document, self.screen, out),
            (Format::Table | Format::Log, _) => table::write(document, self.screen, out),
            (Format::Csv, _) => csv::write(document, self.dialect, out),
            (Format::Json, _) => json::write(document, out),
            (Format::Markdown, _) => markdown::write(document, out),
            (Format::Html, _) => html::write(document, out),
            (Format::Xlsx, _) => xlsx::write(document, out),
            (Format::Deepspeed, Some(report)) => deepspeed::write(report, out),
            (Format::Pkb, Some(report)) => pkb::write(report, out),
            (Format::Prometheus, Some(report)) => prometheus::write(report, out),
            (Format::Deepspeed | Format::Pkb | Format::Prometheus, None) => Ok(()),
        }
    }
}
