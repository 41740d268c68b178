//! Where, when and how rows were measured, so that a result that is passed on stands alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::block::Labelled;
use crate::analysis::history::date_of;
use crate::analysis::nodes::run_of;
use crate::model::fact::Fact;
use crate::model::prose::first_few;
use crate::model::redact::harmless_origin;
use crate::model::row::{MACHINE_KEYS, ORIGIN_KEYS, Row};

const MOST_VALUES: usize = 6;

pub struct Provenance {
    /// Each thing that the logs say about their machines, with its distinct values.
    machine: Vec<(&'static str, BTreeSet<String>)>,
    /// The newest first.
    pub runs: Vec<Run>,
}

/// The logs that one command left in one folder, or those of one job of several ranks.
#[derive(Serialize)]
pub struct Run {
    pub name: Option<String>,
    /// In UTC.
    pub date: Option<String>,
    pub command: Option<String>,
}

impl Provenance {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let (mut said, mut runs) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::new());
        let mut seen = BTreeSet::new();
        for row in rows {
            let (folder, command) = (row.folder().and_then(Path::to_str), row.origin_of("command"));
            let run = run_of(row).map_or((folder, command), |job| (Some(job), None));
            let (first, _) = runs.entry(run).or_insert((None, command));
            *first = date_of(row).into_iter().chain(*first).reduce(f64::min);
            let drives = row.dirs.iter().map(|dir| (&dir.path, &dir.device)).collect_vec();
            let [host, tool] = [Fact::Host, Fact::Tool].map(|fact| row.fact(fact).as_text());
            if seen.insert((host, tool, drives, &row.origin)) {
                for (key, value) in about_its_machine(row) {
                    said.entry(key).or_default().extend(value);
                }
            }
        }
        let runs = runs.into_iter().map(|((name, _), (date, command))| {
            let date = date.and_then(|date| jiff::Timestamp::from_second(date as i64).ok());
            let (name, command) = (name.map(str::to_owned), command.map(str::to_owned));
            Run { name, date: date.map(|date| date.to_string()), command }
        });
        let mut runs = runs.collect_vec();
        runs.retain(|run| run.date.is_some() || run.command.is_some());
        runs.sort_by(|left, right| right.date.cmp(&left.date));
        let machine = said.into_iter().map(|((_, name), values)| (name, values));
        Self { machine: machine.filter(|(_, values)| !values.is_empty()).collect(), runs }
    }

    /// Each with its first few values.
    pub fn machine_facts(&self) -> impl Iterator<Item = Labelled> {
        (self.machine.iter())
            .map(|(name, values)| Labelled::new(name, first_few(values, MOST_VALUES, ", ")))
    }

    /// The machine, and the newest few runs.
    pub fn facts(&self) -> impl Iterator<Item = Labelled> {
        let run = |run: &Run| {
            let date = run.date.iter().map(|date| format!("on {date}"));
            let by = run.command.iter().map(|command| format!("by {command}"));
            Labelled::new("measured", date.chain(by).join(" "))
        };
        let older = self.runs.len().checked_sub(MOST_VALUES).filter(|count| *count > 0);
        (self.machine_facts().chain(self.runs.iter().take(MOST_VALUES).map(run)))
            .chain(older.map(|count| Labelled::new("older runs", count)))
    }

    pub fn machine_json(&self) -> Json {
        let key = |name: &str| name.to_lowercase().replace(' ', "_");
        self.machine.iter().map(|(name, values)| (key(name), json!(values))).collect()
    }
}

/// Each name comes with its place in the list.
fn about_its_machine(row: &Row) -> impl Iterator<Item = ((usize, &'static str), Vec<String>)> {
    let text = |fact| Vec::from_iter(row.fact(fact).as_text().map(str::to_owned));
    let dirs = || row.dirs.iter().cloned();
    let own = [
        ("host", text(Fact::Host)),
        ("tool", text(Fact::Tool)),
        ("folder", dirs().filter_map(|dir| dir.path).collect()),
        ("device", dirs().filter_map(|dir| dir.device).collect()),
        ("file system", dirs().filter_map(|dir| dir.file_system).collect()),
    ];
    let of_origin = ORIGIN_KEYS[..MACHINE_KEYS].iter();
    let of_origin = of_origin.map(|(key, name)| (*name, Vec::from_iter(harmless_origin(key, row))));
    own.into_iter().chain(of_origin).enumerate().map(|(at, (name, values))| ((at, name), values))
}
