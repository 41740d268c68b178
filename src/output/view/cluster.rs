//! What people are shown of many nodes: a line per point, and the slow nodes by name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::figures::{figure_text, most_decimals, with_unit};
use super::{NO_VALUE, Parts, key_column};
use crate::analysis::cluster::Summary;
use crate::model::axis::Axis;
use crate::model::flaw::Flaw;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::prose::counted;
use crate::model::stats::median;
use crate::output::Report;
use crate::output::block::{Paragraph, Priority, Table, TableColumn};
use crate::output::cluster::{fastest, keys};
use crate::output::keys::KeyColumn;

/// So that a line fits a screen however many there are.
const OUTLIERS_IN_A_LINE: usize = 2;
const MOST_NAMED: usize = 10;

pub fn of<'a>(report: &'a Report) -> Parts<'a> {
    let points: Arc<[_]> = report.summaries().into();
    let (mut shared, mut columns) = (Vec::new(), Vec::new());
    for key in keys(&points).iter().filter(|_| !points.is_empty()) {
        if key.is_needed() || !key.effective.iter().all_equal() {
            columns.push(key_column(key));
        } else if key.values[0].is_known() && key.values[0].as_number() != Some(0.0) {
            shared.push(key.setting(0));
        }
    }
    let decimals = most_decimals(
        Metric::Speed,
        points.iter().filter_map(|point| Some(point.slowest()?.speed)),
    );
    let mut add =
        |heading: &[&str], is_number, cell: Box<dyn Fn(&Summary) -> String + Send + Sync + 'a>| {
            let points = Arc::clone(&points);
            let cell = move |place: usize| cell(&points[place]);
            columns.push(TableColumn::new(heading, Priority::Normal, cell).aligned(is_number));
        };
    let speed = move |figure: fn(&Summary) -> Option<f64>| {
        Box::new(move |point: &Summary| {
            figure_text(figure(point), decimals, || {
                point.speeds.is_empty() && point.left_out.is_empty()
            })
        })
    };
    add(&["nodes"], true, Box::new(node_count));
    add(&["total", "GiB/s"], true, speed(|point| point.total));
    add(&["median", "GiB/s"], true, speed(|point| point.median()));
    add(&["slowest", "GiB/s"], true, speed(|point| Some(point.slowest()?.speed)));
    add(
        &["slowest", "node"],
        false,
        Box::new(|point| point.slowest().map_or(NO_VALUE.into(), |node| node.name.clone())),
    );
    add(&["outliers"], false, Box::new(outliers));
    let above =
        Vec::from_iter((!shared.is_empty()).then(|| format!("All rows: {}", shared.join(", "))));
    (above, vec![Table { title: None, columns, length: points.len() }], findings(&points))
}

/// Below the table, and at the top of the page.
pub fn findings(points: &[Summary]) -> Vec<Paragraph> {
    let best = Direction::BOTH.into_iter().filter_map(|way| best(points, way));
    let older = points.iter().any(|point| point.has_older_runs).then(|| Paragraph {
        lead: "only each node's newest run of a point is counted; --nodes list shows all runs"
            .into(),
        details: Vec::new(),
    });
    best.chain(
        [slow_nodes(points), left_out_nodes(points), failed_nodes(points), older]
            .into_iter()
            .flatten(),
    )
    .collect()
}

fn node_count(point: &Summary) -> String {
    match point.speeds.len() {
        all if all == point.expected => all.to_string(),
        some => format!("{some}/{}", point.expected),
    }
}

fn outliers(point: &Summary) -> String {
    let named = point.outlying().iter().take(OUTLIERS_IN_A_LINE).map(|node| node.name.clone());
    let more = point.outlying().len().saturating_sub(OUTLIERS_IN_A_LINE);
    named.chain((more > 0).then(|| format!("+{more}"))).join(" ")
}

fn best(points: &[Summary], direction: Direction) -> Option<Paragraph> {
    let (place, speed) = fastest(points, direction)?;
    let (best, settings) = (&points[place], settings_of(points, place));
    let (has_total, is_through_a_cache) = (best.total.is_some(), best.is_through_a_cache);
    let kind = if has_total { "total" } else { "median" };
    let warned = (!best.codes.is_empty()).then(|| {
        format!(
            "it has a warning on some nodes: {}",
            Vec::from_iter(best.codes.iter().copied()).join(", ")
        )
    });
    let short = (best.speeds.len() < best.expected).then(|| {
        format!("only {} of the {} nodes have a figure there", best.speeds.len(), best.expected)
    });
    let apart = (!has_total).then(|| {
        "there is no total, since the nodes did not start together, or had --verify or --fresh-file"
            .to_owned()
    });
    let title = match is_through_a_cache {
        true => format!("top {kind} {direction}_speed through a cache"),
        false => format!("best {kind} {direction}_speed"),
    };
    let behind = is_through_a_cache
        .then(|| format!("for the storage behind it, {}", Flaw::UnseenCache.fix()));
    Some(Paragraph {
        lead: format!("{title}: {} at {settings}", with_unit(Metric::Speed, speed)),
        details: behind.into_iter().chain(short).chain(warned).chain(apart).collect(),
    })
}

/// Those that a sweep varies by default, the engine, and all else that varies here.
fn settings_of(points: &[Summary], place: usize) -> String {
    let is_named = |key: &&KeyColumn| match key.kind.axis() {
        Some(Axis::Op) => points[place].example.directions().len() > 1,
        Some(axis) if axis == Axis::Engine || axis.is_swept => true,
        _ => key.is_needed(),
    };
    keys(points).iter().filter(is_named).map(|key| key.setting(place)).join(", ")
}

fn slow_nodes(points: &[Summary]) -> Option<Paragraph> {
    let (mut shares, mut disturbed) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, usize>::new());
    for (point, median) in points.iter().filter_map(|point| Some((point, point.median()?))) {
        for node in point.outlying() {
            shares.entry(&node.name).or_default().push(node.speed / median);
            *disturbed.entry(&node.name).or_default() +=
                usize::from(point.disturbed.contains(&node.name));
        }
    }
    let mut nodes: Vec<_> = shares
        .into_iter()
        .filter_map(|(name, all)| Some((all.len(), median(all)?, name)))
        .collect();
    nodes.sort_by(|left, right| right.0.cmp(&left.0).then(left.1.total_cmp(&right.1)));
    let line = |(count, share, name): &(usize, f64, &String)| {
        let other_io = match disturbed[name] {
            0 => String::new(),
            some => format!("; in {some} it shared its drive with other I/O"),
        };
        format!(
            "{name}: an outlier in {count} of {}, at {:.0}% of the median node's speed{other_io}",
            counted(points.len(), "point"),
            100.0 * share
        )
    };
    listed("slow", nodes.iter().map(line).collect())
}

fn left_out_nodes(points: &[Summary]) -> Option<Paragraph> {
    let mut nodes = BTreeMap::<_, (usize, Flaw)>::new();
    for (name, flaw) in points.iter().flat_map(|point| &point.left_out) {
        let (count, worst) = nodes.entry(name).or_insert((0, *flaw));
        (*count, *worst) = (*count + 1, *flaw.min(worst));
    }
    let line = |(name, (count, flaw)): (&String, (usize, Flaw))| {
        let all = counted(points.len(), "point");
        format!("{name}: left out of {count} of {all}, since {}", flaw.cause())
    };
    let mut paragraph = listed("uncounted", nodes.into_iter().map(line).collect())?;
    paragraph.details.push("aiobench report --nodes list shows what they measured".into());
    Some(paragraph)
}

fn failed_nodes(points: &[Summary]) -> Option<Paragraph> {
    listed(
        "failed",
        BTreeSet::from_iter(points.iter().flat_map(|point| point.failed.iter().cloned()))
            .into_iter()
            .collect(),
    )
}

fn listed(kind: &str, mut details: Vec<String>) -> Option<Paragraph> {
    let lead = format!("{}:", counted(details.len(), &format!("{kind} node")));
    if details.len() > MOST_NAMED {
        details.splice(MOST_NAMED.., ["... (--format json has all)".to_owned()]);
    }
    (!details.is_empty()).then_some(Paragraph { lead, details })
}
