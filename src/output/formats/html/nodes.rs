//! Each node's speed at each point, for the page's map of a cluster.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::analysis::cluster::Node;
use crate::model::stats::Moments;
use crate::model::text::printable;
use crate::model::value::Value;
use crate::output::Report;
use crate::output::cluster::keys;
use crate::output::keys::KeyColumn;

/// The nodes come with the slowest first, since the page has room for only some of a thousand.
pub fn of(report: &Report) -> Json {
    let points = Some(report)
        .filter(|report| report.query.sums_nodes)
        .map(Report::summaries)
        .unwrap_or_default();
    let mut nodes = BTreeMap::<_, Vec<Option<f64>>>::new();
    for (place, point) in points.iter().enumerate() {
        let median = point.median().unwrap_or(f64::NAN);
        for Node { name, speed } in &point.speeds {
            nodes.entry(name).or_insert_with(|| vec![None; points.len()])[place] =
                Some((100.0 * speed / median).round());
        }
    }
    let mut nodes: Vec<_> = nodes.into_iter().collect();
    // A point that a node lacks says nothing about its speed.
    let mean = |shares: &[Option<f64>]| {
        shares.iter().flatten().map(|share| share.min(100.0)).collect::<Moments>().mean()
    };
    nodes.sort_by(|left, right| mean(&left.1).total_cmp(&mean(&right.1)));
    let mut varying = keys(&points);
    varying.retain(KeyColumn::is_needed);
    let name = |place: usize| {
        let words = varying.iter().map(|key| word(key, place));
        printable(&words.format(" ").to_string()).into_owned()
    };
    json!({
        "points": (0..points.len()).map(name).collect::<Json>(),
        "names": nodes.iter().map(|(name, _)| printable(name)).collect::<Json>(),
        "percents": nodes.iter().map(|(_, shares)| json!(shares)).collect::<Json>(),
    })
}

/// A count gets its letter, as in a log's name: `t4`.
fn word(key: &KeyColumn, place: usize) -> String {
    let value = &key.values[place];
    match (key.kind.axis().map(|axis| axis.in_name.prefix()), value) {
        (Some(prefix), Value::Count(count)) => format!("{prefix}{count}"),
        _ => value.to_string(),
    }
}
