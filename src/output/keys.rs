//! The columns that say which point a row of a summary is.

use itertools::Itertools;

use super::effective;
use crate::analysis::columns::{Column, Kind};
use crate::analysis::line::Line;
use crate::model::axis::Axis;
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::value::Value;

pub struct KeyColumn {
    pub name: String,
    pub kind: Kind,
    pub values: Vec<Value>,
    /// Such as `13 of 32`, where less ran than was asked for.
    pub(super) effective: Vec<Option<String>>,
}

impl KeyColumn {
    /// Each point is one direction of a log that has its settings.
    pub fn of(column: Column, points: &[(&Row, Direction)]) -> Self {
        let kind = column.kind;
        let value = |&(log, direction): &(&Row, Direction)| match kind {
            Kind::Axis(Axis::Op) => log.op_facing(direction),
            _ => column.of_log(log),
        };
        let values = points.iter().map(value).collect();
        let effective = points.iter().map(|(log, _)| effective::text(&Line::of_log(log), kind));
        Self { name: column.name, kind, values, effective: effective.collect() }
    }

    /// Whether a reader needs it to tell the points apart. The operation is always named.
    pub fn is_needed(&self) -> bool {
        self.kind == Kind::Axis(Axis::Op) || !self.values.iter().all_equal()
    }

    /// Such as `threads=4`.
    pub(super) fn setting(&self, place: usize) -> String {
        let value = self.effective[place].clone().unwrap_or(self.values[place].to_string());
        format!("{}={value}", self.name)
    }
}
