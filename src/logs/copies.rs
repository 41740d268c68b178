//! Finds the rows that are one run read twice: a log and its copy, its gzip, or a list of results
//! that was made from it. They would pass for repeats that agree perfectly.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::name::row_of_name;
use crate::model::axis::{AXES, Axis};
use crate::model::fact::Fact;
use crate::model::metric::METRICS;
use crate::model::op::Direction;
use crate::model::redact::harmless_origin;
use crate::model::row::{ORIGIN_KEYS, Row};
use crate::model::value::Value;

/// Different runs rarely share a speed, so a row is compared with only the last few that do.
const MOST_COMPARED: usize = 32;

/// The sorted indices of all but the row that says most about each run.
pub fn find(rows: &[Row]) -> Vec<usize> {
    let speed = |row: &Row| row.speed(Direction::Read).or(row.speed(Direction::Write));
    let keyed = |(index, row)| Some((speed(row)?.to_bits(), index));
    let mut by_speed: Vec<_> = rows.par_iter().enumerate().filter_map(keyed).collect();
    by_speed.par_sort_unstable();
    let mut copies = Vec::new();
    for alike in by_speed.chunk_by_mut(|left, right| left.0 == right.0).filter(|all| all.len() > 1)
    {
        alike.sort_by_cached_key(|(_, index)| {
            let row = &rows[*index];
            let is_unnamed = row.file.as_deref().and_then(row_of_name).is_none();
            (Reverse(detail(row)), is_unnamed, row.labels.len())
        });
        let mut kept = Vec::<&Row>::new();
        for (row, index) in alike.iter().map(|(_, index)| (&rows[*index], *index)) {
            match kept.iter().rev().take(MOST_COMPARED).any(|fuller| is_copy(row, fuller)) {
                true => copies.push(index),
                false => kept.push(row),
            }
        }
    }
    copies.sort_unstable();
    copies
}

fn figures(row: &Row) -> impl Iterator<Item = Option<f64>> {
    let of = move |way| METRICS.into_iter().map(move |metric| row.figures.get(way, metric));
    Direction::BOTH.into_iter().flat_map(of)
}

fn detail(row: &Row) -> (usize, usize, usize) {
    let values = row.settings.iter().filter(|value| value.is_known());
    let said = row.origin.iter().flat_map(|origin| origin.iter().map(String::len)).sum();
    (figures(row).flatten().count(), values.count() + row.known_facts().count(), said)
}

/// Whether `fuller` has all of `row`'s values, and they are too precise to match by chance.
fn is_copy(row: &Row, fuller: &Row) -> bool {
    let has_many_digits = |figure: f64| format!("{figure:.8e}").parse() != Ok(figure);
    (has_its_settings(row, fuller) && has_its_facts(row, fuller) && has_its_origin(row, fuller))
        && figures(row)
            .zip(figures(fuller))
            .all(|(own, other)| own.is_none_or(|own| is_near(own, other)))
        && (row.fact(Fact::Started).is_known() || figures(row).flatten().any(has_many_digits))
}

/// A report's JSON has a sum over the passes divided by their number, which rounds.
fn is_near(own: f64, other: Option<f64>) -> bool {
    other.is_some_and(|other| (own - other).abs() <= own * 1e-14)
}

fn is_within(own: &Value, other: &Value) -> bool {
    !own.is_known() || own == other
}

fn has_its_settings(row: &Row, fuller: &Row) -> bool {
    // Where only a name gives them, the two may have been taken the wrong way round.
    let is_swapped = !row.setting(Axis::Engine).is_known()
        && (row.setting(Axis::Threads), row.setting(Axis::Procs))
            == (fuller.setting(Axis::Procs), fuller.setting(Axis::Threads));
    AXES.into_iter().zip(row.settings.iter().zip(&fuller.settings)).all(|(axis, (own, other))| {
        is_within(own, other) || (is_swapped && matches!(axis, Axis::Threads | Axis::Procs))
    })
}

fn has_its_facts(row: &Row, fuller: &Row) -> bool {
    // The other tools' repeats are numbered here, and tuples do not say whose logs they sum up.
    let says_all = row.origin.is_some();
    row.known_facts().all(|(fact, own)| {
        own == fuller.fact(fact) || (!says_all && matches!(fact, Fact::Round | Fact::Tool))
    })
}

fn has_its_origin(row: &Row, fuller: &Row) -> bool {
    // A bare word comes from the file's name, as the `copy` in `log copy.txt` does.
    let mut labels = row.labels.iter().filter(|(_, value)| !value.is_empty());
    let rank = |row: &Row| row.membership.as_ref().map(|member| member.rank);
    let agrees = |(key, _): &(&str, _)| match row.is_read_back {
        true => harmless_origin(key, row) == harmless_origin(key, fuller),
        false => row.origin_of(key) == fuller.origin_of(key),
    };
    labels.all(|label| fuller.labels.binary_search(label).is_ok())
        && (row.origin.is_none()
            || (ORIGIN_KEYS.iter().all(agrees) && rank(row) == rank(fuller))
                && row.dir_paths().eq(fuller.dir_paths()))
}
