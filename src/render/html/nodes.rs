//! Each node's speed at each point, for the page's map of a cluster.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::model::text::printable;
use crate::render::Report;
use crate::render::cluster::keys;

/// The nodes come with the slowest first, since the page has room for only some of a thousand.
pub fn of(report: &Report) -> Json {
    let points =
        Some(report).filter(|it| it.query.sums_nodes).map(Report::summaries).unwrap_or_default();
    let mut nodes = BTreeMap::<_, Vec<Option<f64>>>::new();
    for (place, point) in points.iter().enumerate() {
        let median = point.median().unwrap_or(f64::NAN);
        for (name, speed) in &point.speeds {
            nodes.entry(name).or_insert_with(|| vec![None; points.len()])[place] =
                Some((100.0 * speed / median).round());
        }
    }
    let mut nodes: Vec<_> = nodes.into_iter().collect();
    nodes.sort_by_cached_key(|(_, shares)| {
        shares.iter().map(|share| share.unwrap_or(0.0).min(100.0) as u64).sum::<u64>()
    });
    let mut varying = keys(&points);
    varying
        .retain(|(name, values)| *name == "op" || values.iter().any(|value| *value != values[0]));
    let name = |place: usize| {
        let prefix = |name| {
            [("threads", "t"), ("queue_depth", "d"), ("procs", "p")]
                .into_iter()
                .find(|it| it.0 == name)
                .map_or("", |it| it.1)
        };
        printable(
            &varying
                .iter()
                .map(|(name, values)| format!("{}{}", prefix(*name), values[place]))
                .collect::<Vec<_>>()
                .join(" "),
        )
        .into_owned()
    };
    json!({
        "points": (0..points.len()).map(name).collect::<Json>(),
        "names": nodes.iter().map(|it| printable(it.0)).collect::<Json>(),
        "percents": nodes.iter().map(|it| json!(it.1)).collect::<Json>(),
    })
}
