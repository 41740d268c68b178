//! Holds each drive's best figures against the promised ones.

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;

use super::item::{Item, Load};
use crate::analysis::each_dir::{self, Best};
use crate::analysis::figure::Figure;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::row::Row;
use crate::model::value::Value;

/// With one of these, a drive that falls short may not be at fault.
const OTHER_LIMITS: [&str; 7] =
    ["cpu-bound", "throttled", "foreign-io", "raid-busy", "serial-io", "pinned", "cut-short"];

/// A node and folder, that folder's place among the DIRs, and the folder of the logs.
type Key = (String, usize, Option<PathBuf>);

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
    pub fn has(&self, is_wanted: impl Fn(Verdict) -> bool) -> Vec<&Line> {
        self.lines.iter().filter(|line| line.verdict.is_some_and(&is_wanted)).collect()
    }
}

impl Line {
    pub fn share(&self) -> Option<f64> {
        Some(self.item.share(self.measured?, self.promised?))
    }
}

/// Those with the most misses come first. Each folder of logs is judged by itself.
pub fn of_each_drive(sorted: &[Row], items: [(Item, Option<f64>); 6], least: f64) -> Vec<Drive> {
    let mut found = BTreeMap::<Key, Vec<_>>::new();
    for (item @ Item(load, direction), _) in items {
        let metric = if load == Load::Random { Metric::Iops } else { Metric::Speed };
        for best in each_dir::best(sorted, Figure { direction, metric }, |it| item.is_shown_by(it))
        {
            let key = (best.place.clone(), best.dir, best.row.folder().map(ToOwned::to_owned));
            found.entry(key).or_default().push((item, best));
        }
    }
    let runs = found.keys().map(|(place, dir, _)| (place.clone(), *dir)).counts();
    let drive = |((place, dir, folder), bests): (Key, Vec<(Item, Best)>)| {
        let folder = folder.filter(|_| runs[&(place.clone(), dir)] > 1);
        let [model, firmware] = bests[0].1.row.drive_of(dir);
        let line = |(item, promised): (Item, Option<f64>)| {
            let best = bests.iter().find(|it| it.0 == item).map(|it| &it.1);
            (best.is_some() || promised.is_some()).then(|| line(item, promised, best, least))
        };
        Drive {
            place: folder.map_or(place.clone(), |it| format!("{place} in {}", it.display())),
            model,
            firmware,
            lines: items.into_iter().filter_map(line).collect(),
        }
    };
    let misses = |drive: &Drive| std::cmp::Reverse(drive.has(|it| it != Verdict::Pass).len());
    found.into_iter().map(drive).sorted_by_key(misses).collect()
}

fn line(item: Item, promised: Option<f64>, best: Option<&Best>, least: f64) -> Line {
    let measured = best.map(|best| item.figure_at(best.speed));
    let is_met = measured.zip(promised).map(|(it, promised)| item.share(it, promised) >= least);
    let doubt = match best {
        None => Some("no log has this load".to_owned()),
        Some(Best { flaw: Some(flaw), .. }) => Some(flaw.cause().to_owned()),
        Some(best) => {
            many_drives(best).or_else(|| other_limit(&best.row).filter(|_| is_met == Some(false)))
        }
    };
    let verdict = promised.map(|_| match (is_met, &doubt) {
        (Some(true), None) => Verdict::Pass,
        (Some(false), None) => Verdict::Fail,
        _ => Verdict::Unproven,
    });
    Line { item, promised, measured, row: best.map(|best| best.row.clone()), verdict, doubt }
}

fn many_drives(Best { row, dir, .. }: &Best) -> Option<String> {
    let count = row.dirs.get(*dir)?.drives;
    (count > 1).then(|| format!("the folder spans {count} drives, and a data sheet is about one"))
}

fn other_limit(row: &Row) -> Option<String> {
    let is_on = |fact: &Fact| *row.fact(*fact) == Value::Count(1);
    let switch = [Fact::Fsync, Fact::FreshFile].into_iter().find(is_on);
    let warning = row.warnings.iter().find(|warning| OTHER_LIMITS.contains(&&*warning.code));
    (warning.map(|it| format!("{} [{}]", it.message, it.code)))
        .or(switch.map(|fact| format!("it was measured with {fact}, which a data sheet is not")))
}
