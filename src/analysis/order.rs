//! The order of rows, which also brings the repeats of a point together.

use std::path::Path;

use rayon::prelude::*;

use super::key::Key;
use crate::model::axis::Axis;
use crate::model::fact::{FACTS, Fact};
use crate::model::row::Row;
use crate::model::value::Value;

pub fn sort(rows: &mut [Row]) {
    rows.par_sort_by_cached_key(|row| {
        let mut key = Key::with_capacity(160);
        key.push(op(row));
        push_all_but_op(&mut key, row);
        key.push_path(series(row));
        key.push(round(row));
        key.push_path(row.file.as_deref().and_then(Path::file_name).map(Path::new));
        key
    });
}

/// The other axes, then all else that makes two runs measure different things.
pub(super) fn push_all_but_op(key: &mut Key, row: &Row) {
    let axes = row.settings.iter().enumerate().filter(|(index, _)| *index != Axis::Op as usize);
    axes.map(|(_, value)| value).chain(identity(row)).for_each(|value| key.push(value));
    row.dir_paths().for_each(|path| key.push_text(path));
    key.end_list();
    row.labels.iter().flat_map(|(name, value)| [name, value]).for_each(|text| key.push_text(text));
    key.end_list();
}

pub fn are_one_point(left: &Row, right: &Row) -> bool {
    left.settings == right.settings
        && identity(left).eq(identity(right))
        && left.dir_paths().eq(right.dir_paths())
        && left.labels == right.labels
}

pub fn are_repeats(left: &Row, right: &Row) -> bool {
    are_one_point(left, right)
        && series(left).map(Path::as_os_str) == series(right).map(Path::as_os_str)
}

pub fn op(row: &Row) -> &Value {
    row.setting(Axis::Op)
}

pub fn is_paced(row: &Row) -> bool {
    row.departs_in(Axis::Rate) || row.departs_in(Axis::WriteRate)
}

pub fn round(row: &Row) -> &Value {
    row.fact(Fact::Round)
}

/// Logs in different folders may come from different drives or days, so they are not repeats.
/// A log with no round number is never a repeat.
fn series(row: &Row) -> Option<&Path> {
    if round(row).is_known() { row.folder() } else { row.file.as_deref() }
}

fn identity(row: &Row) -> impl Iterator<Item = &Value> {
    FACTS.into_iter().filter(Fact::is_identity).map(|fact| row.fact(fact))
}
