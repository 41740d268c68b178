//! Each point that one drive of one host ran on several dates, for the page's history.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::point::{CHARTED, ChartPoint};
use crate::analysis::columns::label_text;
use crate::analysis::history::{Change, changes};
use crate::analysis::nodes::{Nodes, run_of};
use crate::model::metric::Metric;
use crate::model::row::Row;
use crate::model::text::printable;

struct Series<'a> {
    name: String,
    /// The oldest first.
    runs: Vec<Run<'a>>,
}

struct Run<'a> {
    date: f64,
    /// Its place among the page's points.
    point: usize,
    log: &'a Row,
    /// `None` where it failed, or its figure is flawed.
    speed: Option<f64>,
}

pub fn of(entries: &[ChartPoint], rows: &[Row]) -> Json {
    let mut all = series(entries, &Nodes::of(rows));
    all.retain(Series::is_a_history);
    let speeds: Vec<Vec<_>> =
        all.iter().map(|series| series.runs.iter().filter_map(|run| run.speed).collect()).collect();
    let history = |(series, changes): (&Series, Vec<Change>)| {
        let measured = series.runs.iter().filter(|run| run.speed.is_some());
        let points: Vec<_> = measured.map(|run| run.point).collect();
        let change = |change: &Change| {
            let since = change.is_gradual.then(|| points[0]);
            json!({"point": points[change.place], "ratio": change.ratio, "since": since})
        };
        let failing_since = series.runs.iter().rev().take_while(|run| run.speed.is_none()).last();
        json!({
            "host": series.name,
            "changes": changes.iter().map(change).collect::<Json>(),
            "points": points,
            "failing_since": failing_since.map(|run| run.point),
        })
    };
    all.iter().zip(changes(&speeds)).map(history).collect()
}

fn series<'a>(entries: &[ChartPoint<'a>], nodes: &Nodes) -> Vec<Series<'a>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (point, entry) in entries.iter().enumerate() {
        let (Some(date), log) = (entry.date, entry.line.first()) else { continue };
        let speed = entry.figure(Metric::Speed).filter(|speed| *speed > 0.0 && !entry.is_flawed());
        let shape = CHARTED.map(|axis| log.setting(axis).clone());
        let rank = nodes.local_rank(log).map(|rank| format!("local rank {rank}"));
        let name = named(&entry.host, rank);
        let runs = all.entry((&entry.op, shape, &entry.variant, name)).or_default();
        runs.push(Run { date, point, log, speed });
    }
    let sorted = |((.., name), mut runs): ((_, _, _, String), Vec<Run<'a>>)| {
        runs.sort_by(|left, right| left.date.total_cmp(&right.date));
        Series { name, runs }
    };
    all.into_iter().map(sorted).flat_map(Series::split_by_labels).collect()
}

fn named(name: &str, more: impl IntoIterator<Item = String>) -> String {
    let parts = [name.to_owned()].into_iter().chain(more).filter(|part| !part.is_empty());
    printable(&{ parts }.join(", ")).into()
}

impl Series<'_> {
    /// Labels that recur name drives, and split the series. Those that never come back name a night
    /// or a version, and do not.
    fn split_by_labels(self) -> Vec<Self> {
        if self.runs.iter().map(|run| &run.log.labels).dedup().all_unique() {
            return vec![self];
        }
        let mut apart = BTreeMap::<_, Vec<_>>::new();
        self.runs.into_iter().for_each(|run| apart.entry(&run.log.labels).or_default().push(run));
        let series = |(labels, runs): (&Vec<_>, _)| Self {
            name: named(&self.name, labels.iter().map(label_text)),
            runs,
        };
        apart.into_iter().map(series).collect()
    }

    /// One job is one run, even if its logs lie in several folders.
    fn is_a_history(&self) -> bool {
        let (first, last) = (&self.runs[0], &self.runs[self.runs.len() - 1]);
        first.date < last.date
            && run_of(first.log).is_none_or(|job| Some(job) != run_of(last.log))
            && self.runs.iter().any(|run| run.speed.is_some())
    }
}
