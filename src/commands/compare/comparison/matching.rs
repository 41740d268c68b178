//! Finds each point of the old run in the new one.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Match, Quantity, Verdict};
use crate::analysis::columns::{label_text, spaced};
use crate::analysis::nodes::Nodes;
use crate::model::axis::{self, AXES, Axis};
use crate::model::fact::{FACTS, Fact};
use crate::model::metric::Metric;
use crate::model::row::Row;
use crate::model::value::Value;

type Sides<'a> = [Vec<&'a Row>; 2];

pub(super) fn pair_up<'a>(
    runs: [&'a [Row]; 2],
    quantities: &[Quantity],
) -> (Vec<Match<'a>>, Sides<'a>) {
    let (mut matches, mut unmatched) = (Vec::new(), Sides::default());
    let nodes = runs.map(Nodes::of);
    let environment = |side: usize, row: &Row| environment(row, &nodes[side]);
    let wanted = |row: &&Row| {
        row.directions().is_empty() || quantities.iter().any(|quantity| applies(*quantity, row))
    };
    for alike in grouped(runs.map(|run| run.iter().filter(wanted).collect()), |_, row| shape(row)) {
        let is_key = keys([0, 1].map(|side| {
            let measured = alike[side].iter().filter(|row| !row.is_failed());
            measured.map(|row| environment(side, row)).collect()
        }));
        let key = |side, row: &Row| {
            let values = environment(side, row).into_iter().zip(&is_key);
            values.filter(|(_, is_key)| **is_key).map(|(value, _)| value).collect()
        };
        for logs in grouped(alike, key) {
            let in_both = |quantity: &&Quantity| {
                logs.iter().all(|run| run.iter().any(|row| applies(**quantity, row)))
            };
            let shared = quantities.iter().filter(in_both).collect_vec();
            if shared.is_empty() {
                unmatched.iter_mut().zip(&logs).for_each(|(list, run)| list.extend(run.first()));
            }
            let local_rank = logs[1].first().and_then(|row| nodes[1].local_rank(row));
            let each = shared.into_iter().map(|it| matched(*it, logs.clone(), local_rank));
            matches.extend(each.filter(is_telling));
        }
    }
    (matches, unmatched)
}

fn applies(quantity: Quantity, row: &Row) -> bool {
    quantity.direction().map_or_else(|| quantity.of(row).is_some(), |way| row.goes(way))
}

/// Not every tool logs every metric, and a speed that never fell has no `fall_after`.
fn is_telling(one: &Match) -> bool {
    let is_expected = match one.quantity.like() {
        Metric::Speed => true,
        Metric::FallAfter => false,
        _ => one.values[0].is_some(),
    };
    is_expected || one.values[1].is_some() || one.logs[1].iter().all(|row| row.is_failed())
}

/// Which parts of the environment must match: those that one side has in several ways. Labels
/// that only the earlier runs vary in, and that the new run does not repeat, name a night or a
/// version.
fn keys([old, new]: [Vec<Vec<Value>>; 2]) -> Vec<bool> {
    let count = old.iter().chain(&new).next().map_or(0, Vec::len);
    let is_key = |place: usize| {
        let varies = |run: &[Vec<Value>]| !run.iter().map(|values| &values[place]).all_equal();
        let recurs =
            || new.first().is_some_and(|new| old.iter().any(|old| old[place] == new[place]));
        let is_labels = place == count - 1;
        varies(&new) || (varies(&old) && (!is_labels || recurs()))
    };
    (0..count).map(is_key).collect()
}

fn grouped<'a>(
    runs: Sides<'a>,
    key: impl Fn(usize, &Row) -> Vec<Value>,
) -> impl Iterator<Item = Sides<'a>> {
    let mut groups = BTreeMap::<_, Sides>::new();
    for (side, run) in runs.into_iter().enumerate() {
        run.into_iter().for_each(|row| groups.entry(key(side, row)).or_default()[side].push(row));
    }
    groups.into_values()
}

/// What must be equal in both runs. A setting that a tool does not log, as fio does not `submit`,
/// is taken at its default.
fn shape(row: &Row) -> Vec<Value> {
    let axes =
        AXES.into_iter().zip(&row.settings).filter(|(axis, _)| axis.role == axis::Role::Shape);
    let is_assumed =
        |axis: Axis| axis.is_optional() || (axis != Axis::Op && !axis.choices.is_empty());
    axes.map(|(axis, value)| {
        if !value.is_known() && is_assumed(axis) { axis.default_value() } else { value.clone() }
    })
    .chain([Fact::Workload, Fact::Loader].map(|fact| row.fact(fact).clone()))
    .collect()
}

/// What may differ between two runs of one point, as the machine may. The labels come last.
fn environment(row: &Row, nodes: &Nodes) -> Vec<Value> {
    let method = Axis::with_role(axis::Role::Method).map(|name| row.setting(name));
    let facts = FACTS.into_iter().filter(|fact| fact.is_identity()).map(|fact| row.fact(fact));
    let dirs = spaced(row.dir_paths());
    let labels = spaced(row.labels.iter().map(label_text));
    let rank = Value::from(nodes.local_rank(row).unwrap_or(0) as u64);
    method.chain(facts).cloned().chain([rank, dirs, labels]).collect()
}

fn matched(quantity: Quantity, mut logs: Sides<'_>, local_rank: Option<usize>) -> Match<'_> {
    for run in &mut logs {
        let grade = |row: &Row| (quantity.flaw(row).is_some(), row.is_disturbed());
        let best = run.iter().filter(|row| !row.is_failed()).map(|row| grade(row)).min();
        run.retain(|row| row.is_failed() || Some(grade(row)) == best);
    }
    let mut one = Match {
        quantity,
        logs,
        local_rank,
        old_runs: 0,
        values: [None; 2],
        ratio: None,
        interval: None,
        verdict: Verdict::Unsure,
        fails_gate: false,
    };
    one.average();
    one
}
