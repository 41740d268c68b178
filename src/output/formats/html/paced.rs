//! The curves of latency against a paced load: the point's own rate, or a background write's.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::point::ChartPoint;
use crate::model::axis::{AXES, Axis};
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::size::MIB;
use crate::model::text::printable;
use crate::model::value::Value;

/// A chart for each operation that was paced, and one for the reads under a background write.
pub fn of(entries: &[ChartPoint]) -> Json {
    let is_paced = |it: &ChartPoint| it.line.first().departs_in(Axis::Rate);
    let ops = entries.iter().filter(|it| is_paced(it)).map(|it| &it.op).unique();
    let own_rates = ops.map(|op| {
        let curves = curves(entries, Axis::Rate, |it| is_paced(it) && it.op == *op);
        (format!("{op} latency against --rate"), "--rate (MiB/s)", curves)
    });
    // Plain reads are the start of such a curve.
    let is_beside_a_write = |it: &ChartPoint| {
        let row = it.line.first();
        it.direction == Some(Direction::Read)
            && (row.departs_in(Axis::WriteRate) || row.op().is_some())
    };
    let background =
        entries.iter().any(|it| it.line.first().departs_in(Axis::WriteRate)).then(|| {
            let curves = curves(entries, Axis::WriteRate, is_beside_a_write);
            ("read latency under a background write".to_owned(), "--write-rate (MiB/s)", curves)
        });
    let charts = own_rates.chain(background).filter(|(.., curves)| !curves.is_empty());
    charts
        .map(|(caption, x, curves)| json!({"caption": caption, "x": x, "curves": curves}))
        .collect()
}

/// One for each set of points that differ only along `axis`.
fn curves(
    entries: &[ChartPoint],
    axis: Axis,
    is_wanted: impl Fn(&ChartPoint) -> bool,
) -> Vec<Json> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (place, entry) in entries.iter().enumerate().filter(|(_, it)| is_wanted(it)) {
        let mut settings = entry.line.first().settings.clone();
        (settings[axis as usize], settings[Axis::Op as usize]) = (Value::Unknown, Value::Unknown);
        let has_figure = entry.figure(Metric::LatencyP99).is_some() && !entry.is_flawed();
        all.entry((&entry.run, settings)).or_default().extend(has_figure.then_some((place, entry)));
    }
    all.retain(|_, points| points.len() > 1);
    let varies = |axis: &Axis| !all.keys().map(|key| &key.1[*axis as usize]).all_equal();
    let varying = AXES.into_iter().filter(varies).collect_vec();
    let dot = |(place, entry): &(usize, &ChartPoint)| {
        let rate = entry.line.first().setting(axis).as_number().unwrap_or(0.0) / MIB as f64;
        json!({"point": place, "rate": rate, "p50": entry.figure(Metric::LatencyP50)})
    };
    let curve = |((run, settings), points): (&(&String, [Value; AXES.len()]), &Vec<_>)| {
        let named = varying.iter().map(|axis| format!("{axis}={}", settings[*axis as usize]));
        let name =
            Some((*run).clone()).filter(|run| !run.is_empty()).into_iter().chain(named).join(", ");
        json!({"name": printable(&name), "dots": points.iter().map(dot).collect_vec()})
    };
    all.iter().map(curve).collect()
}
