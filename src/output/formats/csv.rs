//! One header row, one value per cell, plain numbers, and text that no spreadsheet runs.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};

use itertools::Itertools;
use serde_json::Value as Json;

use crate::analysis::catalog;
use crate::analysis::columns::{Column, Field, Kind, spaced};
use crate::analysis::line::Line;
use crate::model::size::Size;
use crate::model::text::printable;
use crate::model::value::Value;
use crate::output::settings::Settings;
use crate::output::{Document, Records, Report, chunks, cluster};

/// All that a spreadsheet may split cells at, whichever of them the file was written with.
pub const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub has_decimal_comma: bool,
    pub has_bom: bool,
}

pub fn write(document: &Document, dialect: Dialect, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(if dialect.has_bom { "\u{feff}" } else { "" }.as_bytes())?;
    match (&document.records, document.report()) {
        (Some(records), _) => write_records(records, dialect, out),
        (None, Some(report)) => write_report(report, dialect, out),
        (None, None) => {
            let mut records = vec![["field", "value"].map(Value::from)];
            for (name, section) in &document.sections {
                flatten(name.clone(), section, &mut records);
            }
            dialect.write(records, out)
        }
    }
}

fn write_records(records: &Records, dialect: Dialect, out: &mut dyn Write) -> io::Result<()> {
    dialect.write([records.names().cloned().map(Value::from)], out)?;
    dialect.write(records.rows().map(Iterator::cloned), out)
}

/// A record for each value, named by its path, such as `dirs.0.alignment`.
fn flatten(path: String, json: &Json, records: &mut Vec<[Value; 2]>) {
    let mut nested = |key: &dyn Display, json| flatten(format!("{path}.{key}"), json, records);
    let value = match json {
        Json::Object(fields) => return fields.iter().for_each(|(key, json)| nested(key, json)),
        Json::Array(items) => return (0..).zip(items).for_each(|(key, json)| nested(&key, json)),
        Json::Number(number) => number.as_u64().map_or(number.as_f64().into(), Value::from),
        Json::Bool(is_so) => u32::from(*is_so).into(),
        other => other.as_str().map(str::to_owned).into(),
    };
    records.push([path.into(), value]);
}

fn write_report(report: &Report, dialect: Dialect, out: &mut dyn Write) -> io::Result<()> {
    if report.query.asks_to_sum_nodes {
        return write_records(&cluster::records(&report.summaries()), dialect, out);
    } else if let Some(axes) = &report.query.pivot {
        return write_grids(report, axes, dialect, out);
    }
    let (columns, lines) = (single_valued(report), report.selection.shown());
    dialect.write([columns.iter().map(|column| column.name.clone().into())], out)?;
    chunks::write(lines.len(), out, |places, text| {
        dialect.write(
            lines[places].iter().map(|line| columns.iter().map(|column| column.flat(line))),
            text,
        )
    })
}

/// Each list gives way to a column per item, and those come last so that the others keep their
/// places. Only `warnings` stays a list.
fn single_valued(report: &Report) -> Vec<Column> {
    let is_single = |column: &Column| match column.kind {
        Kind::Field(Field::Warnings) => true,
        Kind::Field(Field::Device | Field::FileSystem) => false,
        kind => !kind.is_list(),
    };
    let rows = report.selection.rows;
    (report.columns().into_iter().filter(is_single))
        .chain(catalog::per_dir(rows))
        .chain(catalog::per_label(rows))
        .chain(catalog::per_feature(rows))
        .chain(catalog::per_fallback(rows))
        .collect()
}

/// The grids lie one below the other under one header, with columns in front to tell them apart.
fn write_grids(
    report: &Report,
    axes: &[Column; 2],
    dialect: Dialect,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (others, grids) = Settings::of(report).into_grids(report, axes);
    let (lines, fallbacks) =
        (report.selection.shown(), catalog::per_fallback(report.selection.rows));
    let across: BTreeSet<_> = grids.iter().flat_map(|grid| &grid.across).collect();
    let header = (others.iter().map(|column| column.name.clone()))
        .chain(["metric".to_owned(), axes[0].name.clone()])
        .chain(across.iter().map(|value| format!("{}={value}", axes[1].name)))
        .chain(["failed_logs".to_owned(), "warnings".to_owned()])
        .chain(fallbacks.iter().map(|column| column.name.clone()));
    dialect.write([header.map(Value::from)], out)?;
    let rows = grids.iter().flat_map(|grid| grid.rows.iter().map(move |row| (grid, row)));
    let records = rows.map(|(grid, row)| {
        let own = || row.cells.values().map(|place| &lines[*place]);
        let logs = || own().flat_map(Line::logs);
        let figure = |value: &&Value| lines[*row.cells.get(*value)?].figure(grid.figure);
        let mut record = grid.others.clone();
        record.extend([grid.figure.to_string().into(), row.down.clone()]);
        record.extend(across.iter().map(figure).map(Value::from));
        record.push((logs().filter(|row| row.is_failed()).count() as u64).into());
        record.push(spaced(own().flat_map(|line| line.codes(&[grid.figure])).unique()));
        record.extend(
            fallbacks.iter().map(|column| own().map(|line| column.flat(line)).max().into()),
        );
        record
    });
    dialect.write(records, out)
}

impl Dialect {
    fn write(
        self,
        records: impl IntoIterator<Item = impl IntoIterator<Item = Value>>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut writer = csv::WriterBuilder::new().delimiter(self.delimiter).from_writer(out);
        let (mut field, mut fields) = (Vec::new(), csv::ByteRecord::new());
        for record in records {
            fields.clear();
            for value in record {
                field.clear();
                self.spell(value, &mut field)?;
                fields.push_field(&field);
            }
            writer.write_byte_record(&fields).map_err(io_error)?;
        }
        writer.flush()
    }

    fn spell(self, value: Value, field: &mut Vec<u8>) -> io::Result<()> {
        match value {
            Value::Bytes(Size(count)) | Value::Count(count) => write!(field, "{count}")?,
            Value::Real(real) => {
                write!(field, "{real}")?;
                if self.has_decimal_comma {
                    field.iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = b',');
                }
            }
            Value::Text(text) => defuse(&printable(&text), field),
            Value::Unknown => {}
        }
        Ok(())
    }
}

/// Puts `'` wherever a formula could start, even in a file that is opened with another delimiter.
fn defuse(text: &str, field: &mut Vec<u8>) {
    if text.bytes().all(|byte| byte.is_ascii() && !FORMULA_STARTS.contains(&byte.into())) {
        return field.extend(text.as_bytes());
    }
    for part in text.split_inclusive(DELIMITERS) {
        let start = part.trim_start_matches(|sign: char| sign.is_whitespace() || sign == '"');
        field.extend(start.starts_with(FORMULA_STARTS).then_some(b'\''));
        field.extend(part.as_bytes());
    }
}

/// The crate's own conversion would hide that a pipe was closed.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded_cases(512))]
        #[test]
        fn no_cell_is_a_formula_whatever_delimiter_opens_the_file(
            text in "[-=+@,;|\"\t\r\n a]{0,8}",
            written in 0..DELIMITERS.len(),
            opened in 0..DELIMITERS.len(),
        ) {
            let delimiter = DELIMITERS[written] as u8;
            let dialect = Dialect { delimiter, has_decimal_comma: false, has_bom: false };
            let mut file = Vec::new();
            dialect.write([[text.clone(), text].map(Value::from)], &mut file).unwrap();
            let mut reader = csv::ReaderBuilder::new();
            reader.has_headers(false).delimiter(DELIMITERS[opened] as u8);
            for record in reader.from_reader(&file[..]).records() {
                prop_assert!(
                    record.unwrap().iter().all(|cell| !cell.trim().starts_with(FORMULA_STARTS))
                );
            }
        }
    }
}
