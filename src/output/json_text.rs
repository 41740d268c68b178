//! JSON that is small enough to be built whole, and what all JSON output shares.

use serde_json::Value as Json;

use crate::model::text::printable;
use crate::model::value::Value;

/// Rises when a field goes or changes its meaning, not when one is added.
pub(super) const SCHEMA: u32 = 1;

pub fn of_value(value: Value) -> Json {
    match value {
        Value::Count(count) => count.into(),
        Value::Bytes(size) => size.0.into(),
        Value::Real(real) => real.into(),
        Value::Text(text) => text.into(),
        Value::Unknown => Json::Null,
    }
}

/// The object with the schema's version in front, indented.
pub fn text(mut object: Json) -> String {
    if let Some(fields) = object.as_object_mut() {
        fields.shift_insert(0, "schema".into(), SCHEMA.into());
    }
    format!("{object:#}")
        .split('\n')
        .map(|line| safe_on_a_terminal(line.to_owned()) + "\n")
        .collect()
}

/// JSON itself escapes only the first 32 control characters.
pub(super) fn safe_on_a_terminal(json: String) -> String {
    if printable(&json) == json {
        return json;
    }
    let escape = |character: char| match character.to_string() {
        plain if printable(&plain) == plain => plain,
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    json.chars().map(escape).collect()
}
