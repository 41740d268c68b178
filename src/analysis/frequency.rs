//! Counts the warnings, labels or errors of many rows, so that each is reported once.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::row::Row;

pub struct Frequency<'a, T> {
    pub item: T,
    pub count: usize,
    pub first: &'a Row,
}

/// The distinct items, commonest first.
pub fn frequencies<'a, T: Ord, Items: IntoIterator<Item = T>>(
    rows: &'a [Row],
    items_of: impl Fn(&'a Row) -> Items,
) -> Vec<Frequency<'a, T>> {
    let mut counts = BTreeMap::new();
    for row in rows {
        for item in items_of(row) {
            counts.entry(item).or_insert((0, row)).0 += 1;
        }
    }
    let mut all: Vec<_> =
        counts.into_iter().map(|(item, (count, first))| Frequency { item, count, first }).collect();
    all.sort_by_key(|frequency| Reverse(frequency.count));
    all
}
