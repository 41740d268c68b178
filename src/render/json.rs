//! `{"schema": 1, "rows": [...]}`, streamed with one row on each line.

use std::io::{self, Write};

use serde_json::{Value as Json, json};

use super::columns::{self, Cell, DIR_FIELDS};
use crate::model::row::{Dir, Row};
use crate::model::text::printable;
use crate::model::value::Value;

/// Rises when a field goes or changes its meaning, not when one is added.
const SCHEMA: u32 = 1;

pub fn write(rows: &[Row], out: &mut dyn Write) -> io::Result<()> {
    let columns = columns::all();
    write!(out, "{{\"schema\": {SCHEMA}, \"rows\": [")?;
    for (index, row) in rows.iter().enumerate() {
        let object: Json =
            columns.iter().map(|column| (&*column.name, of_cell(column.cell(row)))).collect();
        let separator = if index == 0 { "" } else { "," };
        write!(out, "{separator}\n{}", safe_on_a_terminal(object.to_string()))?;
    }
    writeln!(out, "\n]}}")
}

fn of_cell(cell: Cell) -> Json {
    match cell {
        Cell::One(value) => of_value(value),
        Cell::Words(words) => words.split_whitespace().collect(),
        Cell::Labels(labels) => labels.iter().cloned().collect(),
        Cell::Remarks(remarks) => {
            remarks.iter().map(|it| json!({"code": it.code, "message": it.message})).collect()
        }
        Cell::Dirs(dirs) => dirs.iter().map(of_dir).collect(),
    }
}

fn of_dir(dir: &Dir) -> Json {
    DIR_FIELDS.iter().map(|(name, get)| (*name, of_value(get(dir)))).collect()
}

pub fn of_value(value: Value) -> Json {
    match value {
        Value::Count(count) => count.into(),
        Value::Bytes(size) => size.0.into(),
        Value::Real(real) => real.into(),
        Value::Text(text) => text.into(),
        Value::Unknown => Json::Null,
    }
}

/// JSON itself escapes only the first 32 control characters.
fn safe_on_a_terminal(json: String) -> String {
    if printable(&json) == json {
        return json;
    }
    let escape = |character: char| match character.to_string() {
        plain if printable(&plain) == plain => plain,
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    json.chars().map(escape).collect()
}
