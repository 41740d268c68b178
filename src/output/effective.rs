//! Shows people the threads, depth and block size that ran, where more were asked for.

use crate::analysis::columns::Kind;
use crate::analysis::line::Line;
use crate::model::axis::AXES;
use crate::model::row::Row;

pub const LEGEND: &str = "A setting such as \"13 of 32\" ran at 13, though 32 was asked for";

/// Such as `13 of 32`; `None` where the setting ran as it was asked for.
pub fn text(line: &Line, column: Kind) -> Option<String> {
    let axis = column.axis()?;
    Some(format!("{} of {}", line.effective(axis)?, line.first().setting(axis)))
}

/// Such as `queue_depth=13`, for a place that is laid out by the values asked for.
pub fn notes<'a>(line: &'a Line) -> impl Iterator<Item = String> + 'a {
    AXES.into_iter().filter_map(|axis| Some(format!("{}={}", axis.name, line.effective(axis)?)))
}

pub fn ran_with_less(row: &Row) -> bool {
    AXES.into_iter().any(|axis| row.effective(axis).is_some())
}
