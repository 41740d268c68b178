//! Counts what many rows have to say, so that each thing is said once.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::row::Row;

pub struct Tally<'a, T> {
    pub item: T,
    pub count: usize,
    pub first: &'a Row,
}

/// The distinct items, commonest first.
pub fn tally<'a, T: Ord, Items: IntoIterator<Item = T>>(
    rows: &'a [Row],
    items_of: impl Fn(&'a Row) -> Items,
) -> Vec<Tally<'a, T>> {
    let mut counts = BTreeMap::new();
    for row in rows {
        for item in items_of(row) {
            counts.entry(item).or_insert((0, row)).0 += 1;
        }
    }
    let mut tallies: Vec<_> =
        counts.into_iter().map(|(item, (count, first))| Tally { item, count, first }).collect();
    tallies.sort_by_key(|tally| Reverse(tally.count));
    tallies
}
