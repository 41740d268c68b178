//! Tells apart the ranks and drives of one host, so that a slow one cannot hide behind another.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::columns::label_text;
use crate::model::fact::Fact;
use crate::model::row::Row;

/// By job, if any, and host.
pub struct Nodes<'a>(BTreeMap<(Option<&'a str>, &'a str), Host<'a>>);

#[derive(Default)]
struct Host<'a> {
    ranks: BTreeSet<u32>,
    dirs: BTreeSet<Vec<&'a str>>,
    labels: BTreeSet<&'a [(String, String)]>,
}

impl<'a> Nodes<'a> {
    pub fn of(rows: &'a [Row]) -> Self {
        let mut hosts = BTreeMap::<_, Host>::new();
        // A log that was cut off may lack its DIRs and labels.
        for row in rows.iter().filter(|row| !row.is_failed() || row.membership.is_some()) {
            let Some(name) = row.fact(Fact::Host).as_text() else { continue };
            let host = hosts.entry((run_of(row), name)).or_default();
            host.ranks.extend(rank_of(row));
            host.dirs.insert(row.dir_paths().collect());
            host.labels.insert(&row.labels);
        }
        Self(hosts)
    }

    /// The row's place among its host's ranks, if there are several. Unlike the rank, it is the
    /// same in every job.
    pub fn local_rank(&self, row: &Row) -> Option<usize> {
        let ranks = &self.0.get(&(run_of(row), row.fact(Fact::Host).as_text()?))?.ranks;
        (ranks.len() > 1).then(|| ranks.range(..rank_of(row).unwrap_or(0)).count())
    }

    /// The host, with its rank, DIRs or labels where it has several.
    pub fn name(&self, row: &Row) -> String {
        let Some(name) = row.fact(Fact::Host).as_text() else {
            return row.folder().map_or("unknown".into(), |folder| folder.display().to_string());
        };
        let Some(host) = self.0.get(&(run_of(row), name)) else { return name.to_owned() };
        let more = match rank_of(row).filter(|_| host.ranks.len() > 1) {
            Some(rank) => rank.to_string(),
            None => {
                let dirs = row.dir_paths().map(str::to_owned).filter(|_| host.dirs.len() > 1);
                let labels = row.labels.iter().map(label_text).filter(|_| host.labels.len() > 1);
                dirs.chain(labels).join(",")
            }
        };
        if more.is_empty() { name.to_owned() } else { format!("{name}:{more}") }
    }
}

/// The name of the job, for a log that a launcher's rank wrote.
pub fn run_of(row: &Row) -> Option<&str> {
    Some(&row.membership.as_ref()?.run)
}

fn rank_of(row: &Row) -> Option<u32> {
    Some(row.membership.as_ref()?.rank)
}
