//! Finds each point of the old run in the new one.

use std::collections::BTreeMap;

use super::{Match, Verdict};
use crate::analysis::columns::{label_text, spaced};
use crate::analysis::figure::Figure;
use crate::model::axis::{self, AXES, Axis};
use crate::model::fact::{FACTS, Fact};
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::value::Value;

type Sides<'a> = [Vec<&'a Row>; 2];

pub(super) fn pair_up<'a>(runs: [&'a [Row]; 2], figures: &[Figure]) -> (Vec<Match<'a>>, Sides<'a>) {
    let (mut matches, mut unmatched) = (Vec::new(), Sides::default());
    let wanted = |row: &&Row| {
        row.directions().is_empty() || figures.iter().any(|figure| row.goes(figure.direction))
    };
    for alike in grouped(runs.map(|run| run.iter().filter(wanted).collect()), shape) {
        // Where one run has a shape in several ways, those ways must match too.
        let count = environment(&Row::default()).len();
        let varies = |place: usize| {
            alike.iter().any(|run| {
                let mut values = run
                    .iter()
                    .filter(|row| !row.is_failed())
                    .map(|row| environment(row).swap_remove(place));
                values.next().is_some_and(|first| values.any(|value| value != first))
            })
        };
        let varying: Vec<_> = (0..count).map(varies).collect();
        let key = |row: &Row| {
            environment(row)
                .into_iter()
                .zip(&varying)
                .filter(|(_, is_key)| **is_key)
                .map(|(value, _)| value)
                .collect()
        };
        for logs in grouped(alike.clone(), key) {
            let ways = figures
                .iter()
                .map(|figure| figure.direction)
                .filter(|way| logs.iter().all(|run| run.iter().any(|row| row.goes(*way))));
            let before = matches.len();
            matches.extend(ways.map(|direction| matched(direction, logs.clone())));
            if matches.len() == before {
                unmatched.iter_mut().zip(&logs).for_each(|(list, run)| list.extend(run.first()));
            }
        }
    }
    (matches, unmatched)
}

fn grouped<'a>(
    runs: Sides<'a>,
    key: impl Fn(&Row) -> Vec<Value>,
) -> impl Iterator<Item = Sides<'a>> {
    let mut groups = BTreeMap::<_, Sides>::new();
    for (side, run) in runs.into_iter().enumerate() {
        run.into_iter().for_each(|row| groups.entry(key(row)).or_default()[side].push(row));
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
    .chain([row.fact(Fact::Workload).clone()])
    .collect()
}

/// What may differ between two runs of one point, as the machine may.
fn environment(row: &Row) -> Vec<Value> {
    let method = Axis::with_role(axis::Role::Method).map(|name| row.setting(name));
    let facts = FACTS.into_iter().filter(|fact| fact.is_identity()).map(|fact| row.fact(fact));
    let dirs = spaced(row.dir_paths());
    let labels = spaced(row.labels.iter().map(label_text));
    method.chain(facts).cloned().chain([dirs, labels]).collect()
}

fn matched(direction: Direction, mut logs: Sides<'_>) -> Match<'_> {
    for run in &mut logs {
        let grade = |row: &Row| (row.flaw().is_some(), row.is_disturbed());
        let best = run.iter().filter(|row| !row.is_failed()).map(|row| grade(row)).min();
        run.retain(|row| row.is_failed() || Some(grade(row)) == best);
    }
    let speeds = logs.each_ref().map(|run| {
        let logarithms = super::standard_error::logarithms(run, direction);
        (logarithms.count() > 0).then(|| logarithms.mean().exp())
    });
    Match { direction, logs, speeds, interval: None, verdict: Verdict::Unsure }
}
