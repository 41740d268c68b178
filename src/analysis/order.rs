//! The order of rows, which also brings the repeats of a point together.

use std::cmp::Ordering;
use std::path::Path;

use rayon::slice::ParallelSliceMut;

use crate::model::fact::{FACTS, Role};
use crate::model::row::Row;
use crate::model::value::Value;

pub fn sort(rows: &mut [Row]) {
    rows.par_sort_unstable_by(|left, right| {
        by_point(left, right)
            .then_with(|| series(left).cmp(&series(right)))
            .then_with(|| left.fact("round").cmp(right.fact("round")))
            .then_with(|| left.file.cmp(&right.file))
    });
}

/// By the axes, then by all else that makes two runs measure different things.
pub fn by_point(left: &Row, right: &Row) -> Ordering {
    (left.settings.cmp(&right.settings))
        .then_with(|| identity(left).cmp(identity(right)))
        .then_with(|| dir_paths(left).cmp(dir_paths(right)))
        .then_with(|| left.labels.cmp(&right.labels))
}

pub fn are_repeats(left: &Row, right: &Row) -> bool {
    by_point(left, right).is_eq() && series(left) == series(right)
}

/// Logs in different folders may come from different drives or days, so they are not repeats.
/// A log with no round has a name that says nothing, and stands alone.
fn series(row: &Row) -> Option<&Path> {
    if row.fact("round").is_known() { row.folder() } else { row.file.as_deref() }
}

fn identity(row: &Row) -> impl Iterator<Item = &Value> {
    let facts = FACTS.iter().zip(&row.facts);
    facts.filter(|(fact, _)| fact.role == Role::Identity).map(|(_, value)| value)
}

fn dir_paths(row: &Row) -> impl Iterator<Item = &Option<String>> {
    row.dirs.iter().map(|dir| &dir.path)
}
