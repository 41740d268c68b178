//! Rows that are not logs, for CSV and JSON.

use serde_json::{Value as Json, json};

use super::keys::KeyColumn;
use crate::model::value::Value;

/// Named columns of equal length.
pub struct Records(Vec<(String, Vec<Value>)>);

impl Records {
    pub fn new(keys: Vec<KeyColumn>, more: impl IntoIterator<Item = (String, Vec<Value>)>) -> Self {
        Self(keys.into_iter().map(|key| (key.name, key.values)).chain(more).collect())
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(name, _)| name)
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = &Value>> {
        let length = self.0.first().map_or(0, |(_, values)| values.len());
        (0..length).map(|row| self.0.iter().map(move |(_, values)| &values[row]))
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = Json> {
        self.rows().map(|row| self.names().zip(row.map(|value| json!(value))).collect())
    }
}
