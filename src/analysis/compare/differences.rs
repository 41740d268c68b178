//! What differs between the two runs' machines and methods.

use std::collections::BTreeSet;

use itertools::chain;

use super::Match;
use crate::analysis::columns;
use crate::analysis::line::Line;
use crate::model::axis::{self, Axis};
use crate::model::fact::{self, Fact};
use crate::model::row::{ORIGIN_KEYS, Row};

const MOST_VALUES: usize = 4;

pub struct Difference {
    pub what: &'static str,
    /// In the old run and in the new one; `None` where its logs do not say.
    pub values: [Option<String>; 2],
}

pub(super) fn between(matches: &[Match]) -> Vec<Difference> {
    let difference = |what, value: &dyn Fn(&Row) -> Option<String>| {
        let [old, new] = [0, 1].map(|side| {
            let logs =
                matches.iter().flat_map(|one| &one.logs[side]).filter(|row| !row.is_failed());
            logs.filter_map(|row| value(row)).collect::<BTreeSet<_>>()
        });
        (old != new).then(|| Difference { what, values: [listed(&old, &new), listed(&new, &old)] })
    };
    let all = columns::all();
    let of_columns = telling_columns().filter_map(|name| {
        let column = all.iter().find(|column| column.name == name)?;
        difference(name, &|row| {
            Some(column.flat(&Line::of(std::slice::from_ref(row))))
                .filter(|cell| cell.is_known())
                .map(|cell| cell.to_string())
        })
    });
    let of_origin = ORIGIN_KEYS.iter().enumerate().filter_map(|(place, (_, name))| {
        difference(name, &|row| {
            Some(row.origin.as_ref()?[place].clone()).filter(|said| !said.is_empty())
        })
    });
    of_columns.chain(of_origin).collect()
}

fn telling_columns() -> impl Iterator<Item = &'static str> {
    chain!(
        ["tool", "host", "dirs", "device", "file_system"],
        Axis::with_role(axis::Role::Method).map(|each| each.name),
        ["features", "fallbacks"],
        Fact::with_role(fact::Role::Workload).map(|each| each.name),
        ["labels"],
    )
}

/// Of many, first those that the other run lacks.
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
