//! One header row, one value per cell, plain numbers, and text that no spreadsheet runs.

use std::io::{self, Write};

use crate::model::size::Size;
use crate::model::text::printable;
use crate::model::value::Value;
use crate::output::{Document, chunks};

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
    let table = document.flat_table();
    dialect.write([table.names().cloned().map(Value::from)], out)?;
    chunks::write(table.length, out, |rows, text| dialect.write(rows.map(|it| table.row(it)), text))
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
