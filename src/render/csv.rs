//! One header row, plain numbers at full precision, and text that no spreadsheet runs.

use std::io::{self, Write};

use super::columns;
use crate::model::row::Row;
use crate::model::text::printable;
use crate::model::value::Value;

pub fn write(rows: &[Row], out: &mut dyn Write) -> io::Result<()> {
    let columns: Vec<_> = columns::all().into_iter().chain(columns::per_dir(rows)).collect();
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(columns.iter().map(|column| &column.name)).map_err(io_error)?;
    for row in rows {
        let fields = columns.iter().map(|column| field(column.flat(row)));
        writer.write_record(fields).map_err(io_error)?;
    }
    writer.flush()
}

fn field(value: Value) -> String {
    match value {
        Value::Bytes(size) => size.0.to_string(),
        Value::Text(text) => without_formulas(&printable(&text)),
        Value::Unknown => String::new(),
        number => number.to_string(),
    }
}

/// Where the decimal mark is a comma, a spreadsheet also starts a cell after each `;`.
fn without_formulas(text: &str) -> String {
    let defuse = |part: &str| {
        let start = part.trim_start_matches(|it: char| it.is_whitespace() || it == '"');
        format!("{}{part}", if start.starts_with(['=', '+', '-', '@']) { "'" } else { "" })
    };
    text.split_inclusive(';').map(defuse).collect()
}

/// The crate's own conversion would hide that a pipe was closed.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
