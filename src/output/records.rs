//! A plain table of typed values, as CSV, a workbook and `--columns` have it.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::keys::KeyColumn;
use crate::analysis::QueryError;
use crate::analysis::columns::{Column, speed_behind};
use crate::analysis::line::Line;
use crate::model::speed::in_megabytes;
use crate::model::value::Value;

/// In `--columns`, it stands for the columns that people chart.
pub const BRIEF: &str = "brief";

type Cells<'a> = Arc<dyn Fn(usize) -> Value + Send + Sync + 'a>;

/// Its cells are made on demand, so that a format can stream them.
#[derive(Clone)]
pub struct Records<'a> {
    columns: Vec<(String, Cells<'a>)>,
    pub length: usize,
    /// The names that [`BRIEF`] stands for.
    brief: Vec<String>,
}

impl<'a> Records<'a> {
    /// `brief` names those of `more` that people chart.
    pub fn new(
        keys: Vec<KeyColumn>,
        more: impl IntoIterator<Item = (String, Vec<Value>)>,
        brief: &[&str],
    ) -> Self {
        let needed = keys.iter().filter(|key| key.is_needed()).map(|key| key.name.as_str());
        let brief = needed.chain(brief.iter().copied()).map(str::to_owned).collect();
        let all = keys.into_iter().map(|key| (key.name, key.values)).chain(more).collect_vec();
        let length = all.first().map_or(0, |(_, values)| values.len());
        let column = |(name, values): (_, Vec<Value>)| -> (_, Cells) {
            (name, Arc::new(move |row| values[row].clone()))
        };
        Self { columns: all.into_iter().map(column).collect(), length, brief }
    }

    /// Each row has a value for each name.
    pub(super) fn of_rows(names: Vec<String>, rows: Vec<Vec<Value>>) -> Self {
        let (length, rows) = (rows.len(), Arc::new(rows));
        let column = |(place, name): (usize, &String)| -> (_, Cells) {
            let rows = Arc::clone(&rows);
            (name.clone(), Arc::new(move |row| rows[row][place].clone()))
        };
        Self { columns: names.iter().enumerate().map(column).collect(), length, brief: names }
    }

    pub(super) fn of_lines(columns: Vec<Column>, lines: &'a [Line]) -> Self {
        let column = |column: Column| -> (_, Cells) {
            (column.name.clone(), Arc::new(move |row| column.flat(&lines[row])))
        };
        let columns = columns.into_iter().map(column).collect();
        Self { columns, length: lines.len(), brief: Vec::new() }
    }

    /// Only these columns, in this order; or all if none is named.
    pub(super) fn chosen(self, names: &[String]) -> Result<Self, QueryError> {
        if names.is_empty() {
            return Ok(self);
        }
        let each = names.iter().flat_map(|name| match name.as_str() {
            BRIEF => &self.brief[..],
            _ => std::slice::from_ref(name),
        });
        let column = |name: &String| {
            self.find(name).ok_or_else(|| QueryError {
                cause: format!("this table has no column {name:?}"),
                fix: format!("use {BRIEF}, or some of {}", self.names().join(", ")),
            })
        };
        Ok(Self { columns: each.unique().map(column).try_collect()?, ..self })
    }

    fn find(&self, name: &str) -> Option<(String, Cells<'a>)> {
        if let Some(column) = self.columns.iter().find(|(own, _)| own == name) {
            return Some(column.clone());
        }
        let (_, speeds) = self.find(speed_behind(name)?)?;
        Some((name.into(), Arc::new(move |row| speeds(row).as_number().map(in_megabytes).into())))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().map(|(name, _)| name)
    }

    pub(super) fn cell(&self, row: usize, column: usize) -> Value {
        self.columns[column].1(row)
    }

    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = Value> {
        self.columns.iter().map(move |(_, cells)| cells(row))
    }

    pub fn objects(&self) -> impl Iterator<Item = Json> {
        (0..self.length).map(|row| self.names().zip(self.row(row).map(|it| json!(it))).collect())
    }
}
