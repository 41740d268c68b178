//! Holds each drive's best figures against the promised ones.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;

use super::doubts;
use super::item::{Item, Load};
use crate::analysis::each_dir::{self, Best};
use crate::analysis::figure::Figure;
use crate::analysis::nodes::Nodes;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::row::Row;

/// A node and folder, that folder's place among the DIRs, and the folder of the logs.
type Key = (String, usize, String);

/// One of a drive's logs, and its best figures.
type Found<'a> = (&'a Row, Vec<(Item, Best)>);

pub struct Drive {
    /// Its node and folder.
    pub place: String,
    pub model: Option<String>,
    pub firmware: Option<String>,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub item: Item,
    pub promised: Option<f64>,
    pub measured: Option<f64>,
    /// The log behind that figure.
    pub row: Option<Row>,
    /// `None` where nothing is promised.
    pub verdict: Option<Verdict>,
    /// Why the figure is no proof.
    pub doubt: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Pass,
    Fail,
    Unproven,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        ["pass", "fail", "unproven"][self as usize]
    }
}

impl Drive {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.lines.iter().filter(|line| line.verdict == Some(verdict)).count()
    }

    pub fn misses(&self) -> usize {
        self.count(Verdict::Fail) + self.count(Verdict::Unproven)
    }
}

impl Line {
    pub fn share(&self) -> Option<f64> {
        Some(self.item.share(self.measured?, self.promised?))
    }
}

/// Those with the most misses come first. Each folder of logs is judged by itself.
pub fn of_each_drive(sorted: &[Row], items: [(Item, Option<f64>); 6], least: f64) -> Vec<Drive> {
    let (nodes, mut found) = (Nodes::of(sorted), BTreeMap::<Key, Found>::new());
    // A drive whose logs all failed, or are of other loads, must not go unnoticed.
    for row in sorted.iter().filter(|row| !row.is_failed() || !row.dirs.is_empty()) {
        for dir in 0..row.dirs.len().max(1) {
            found.entry(key(&nodes, row, dir)).or_insert((row, Vec::new()));
        }
    }
    for (item @ Item(load, direction), _) in items {
        let metric = if load == Load::Random { Metric::Iops } else { Metric::Speed };
        for best in each_dir::best(sorted, Figure { direction, metric }, |it| item.is_shown_by(it))
        {
            found.entry(key(&nodes, &best.row, best.dir)).and_modify(|it| it.1.push((item, best)));
        }
    }
    let runs = found.keys().counts_by(|(place, dir, _)| (place, dir));
    let jobs =
        found.iter().filter_map(|((_, dir, _), (row, _))| device_in_a_job(row, *dir)).counts();
    let drive = |((place, dir, _), (row, bests)): (&Key, &Found)| {
        let folder = row.folder().filter(|_| runs[&(place, dir)] > 1);
        let [model, firmware] = row.drive_of(*dir);
        let is_shared = device_in_a_job(row, *dir).is_some_and(|device| jobs[&device] > 1);
        let line = |(item, promised): (Item, Option<f64>)| {
            let best = bests.iter().find(|it| it.0 == item).map(|it| &it.1);
            (best.is_some() || promised.is_some())
                .then(|| line(item, promised, best, (least, is_shared)))
        };
        Drive {
            place: folder.map_or(place.clone(), |it| format!("{place} in {}", it.display())),
            model,
            firmware,
            lines: items.into_iter().filter_map(line).collect(),
        }
    };
    let misses = |drive: &Drive| std::cmp::Reverse(drive.misses());
    found.iter().map(drive).filter(|it| !it.lines.is_empty()).sorted_by_key(misses).collect()
}

fn key(nodes: &Nodes, row: &Row, dir: usize) -> Key {
    let folder = row.folder().unwrap_or(Path::new("")).to_string_lossy();
    // DeepSpeed keeps a run's reads and writes in two folders.
    let is_deepspeeds = row.fact(Fact::Tool).as_text() == Some("deepspeed");
    let run = if is_deepspeeds { folder.replace("write", "read") } else { folder.into() };
    (each_dir::place(nodes, row, dir), dir, run)
}

fn device_in_a_job(row: &Row, dir: usize) -> Option<[&str; 3]> {
    let (job, device) = (&row.membership.as_ref()?.run, row.dirs.get(dir)?.device.as_ref()?);
    Some([job, row.fact(Fact::Host).as_text()?, device])
}

/// `is_shared` is whether several ranks had its drive.
fn line(
    item: Item,
    promised: Option<f64>,
    best: Option<&Best>,
    (least, is_shared): (f64, bool),
) -> Line {
    let measured = best.map(|best| item.figure_at(best.speed));
    let is_met = measured.zip(promised).map(|(it, promised)| item.share(it, promised) >= least);
    let doubt = best.map_or(Some("no log has this load".to_owned()), |best| {
        let of_a_miss =
            || doubts::of_a_miss(item.0, best, is_shared).filter(|_| is_met == Some(false));
        doubts::of_any_figure(best).or_else(of_a_miss)
    });
    let verdict = promised.map(|_| match (is_met, &doubt) {
        (Some(true), None) => Verdict::Pass,
        (Some(false), None) => Verdict::Fail,
        _ => Verdict::Unproven,
    });
    Line { item, promised, measured, row: best.map(|best| best.row.clone()), verdict, doubt }
}
