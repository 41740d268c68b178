//! What differs between the two runs' machines and methods.

use std::collections::BTreeSet;

use itertools::chain;

use super::Match;
use crate::analysis::columns::{Column, Field};
use crate::model::axis::{self, Axis};
use crate::model::fact::{self, Fact};
use crate::model::redact::harmless_origin;
use crate::model::row::{ORIGIN_KEYS, Row};

const MOST_VALUES: usize = 4;

/// `None` where a run's logs do not say.
#[derive(serde::Serialize)]
pub struct Difference {
    pub what: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

pub(super) fn between(matches: &[Match]) -> Vec<Difference> {
    let difference = |what: &str, value: &dyn Fn(&Row) -> Option<String>| {
        let [old, new] = [0, 1].map(|side| {
            let logs =
                matches.iter().flat_map(|one| &one.logs[side]).filter(|row| !row.is_failed());
            logs.filter_map(|row| value(row)).collect::<BTreeSet<_>>()
        });
        let what = what.to_owned();
        (old != new).then(|| Difference { what, old: listed(&old, &new), new: listed(&new, &old) })
    };
    let of_columns = compared_columns().filter_map(|column| {
        difference(&column.name, &|row| {
            Some(column.of_log(row)).filter(|cell| cell.is_known()).map(|cell| cell.to_string())
        })
    });
    let is_read_back =
        matches.iter().flat_map(|it| it.logs.iter().flatten()).any(|it| it.is_read_back);
    let said = |key, row: &Row| match is_read_back {
        true => harmless_origin(key, row),
        false => row.origin_of(key).map(str::to_owned),
    };
    let of_origin = (ORIGIN_KEYS.iter().filter(|(key, _)| *key != "command"))
        .filter_map(|(key, name)| difference(name, &|row| said(*key, row)));
    of_columns.chain(of_origin).collect()
}

fn compared_columns() -> impl Iterator<Item = Column> {
    chain!(
        [Fact::Tool, Fact::Host].map(Column::of_fact),
        [Field::Dirs, Field::Device, Field::FileSystem].map(Column::of_field),
        Axis::with_role(axis::Role::Method).map(Column::of_axis),
        [Field::Features, Field::Fallbacks].map(Column::of_field),
        Fact::with_role(fact::Role::Workload).map(Column::of_fact),
        [Column::of_field(Field::Labels)],
    )
}

/// A run's first few values, starting with those that the other run lacks.
fn listed(own: &BTreeSet<String>, other: &BTreeSet<String>) -> Option<String> {
    let first: Vec<_> = own
        .difference(other)
        .chain(own.intersection(other))
        .take(MOST_VALUES)
        .map(String::as_str)
        .collect();
    let more = if own.len() > first.len() { ", ..." } else { "" };
    (!own.is_empty()).then(|| first.join(", ") + more)
}
