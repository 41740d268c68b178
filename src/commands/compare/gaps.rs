//! What a run lacks of its own plan.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;

use crate::logs::ledger;
use crate::model::axis::AXES;
use crate::model::fact::Fact;
use crate::model::flaw::is_cut_short;
use crate::model::prose::{counted, first_few};
use crate::model::row::Row;

const MOST_NAMED: usize = 3;

/// A clause for each gap. `named` is the path that the rows came from: one log of a sweep, or one
/// rank's folder, is not held to the plan of the whole.
pub fn of(named: &Path, rows: &[Row]) -> Vec<String> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        folders.entry(row.folder().unwrap_or(named)).or_default().push(row);
    }
    // A report's JSON stands for the folders that its rows came from.
    let is_folder =
        named.is_dir() || folders.keys().any(|it| *it != named && it.starts_with(named));
    let mut gaps = Vec::new();
    for (folder, logs) in &folders {
        let missing = if is_folder { missing_logs(folder, logs) } else { None };
        let gaps_here = missing.into_iter().chain(cut_short(logs));
        gaps.extend(gaps_here.map(|gap| format!("{} {gap}", place(folder, logs))));
    }
    if is_folder && !folders.contains_key(named) {
        gaps.extend(missing_ranks(rows));
    }
    gaps
}

fn place(folder: &Path, logs: &[&Row]) -> String {
    let rank = |row: &&Row| {
        let (rank, host) = (row.membership.as_ref()?.rank, row.fact(Fact::Host));
        Some(format!("rank {rank} on {host}"))
    };
    logs.iter().find_map(rank).unwrap_or_else(|| format!("{folder:?}"))
}

fn missing_logs(folder: &Path, logs: &[&Row]) -> Option<String> {
    let stated = logs.iter().filter_map(|row| row.planned_logs).max().map(|count| count as usize);
    let planned = stated.or_else(|| Some(logs_in_plan(ledger::plans_in(folder).first()?)))?;
    let missing = planned.checked_sub(logs.len()).filter(|missing| *missing > 0)?;
    Some(format!("lacks {missing} of the {} that it planned", counted(planned, "log")))
}

/// A plan has a line such as `--threads 1,2` for each axis, and one for `--rounds`.
fn logs_in_plan(plan: &str) -> usize {
    let factor = |line: &str| match line.strip_prefix("--")?.split_once(' ')? {
        ("rounds", rounds) => rounds.parse().ok(),
        (flag, list) => {
            AXES.into_iter().any(|axis| axis.flag() == flag).then(|| list.split(',').count())
        }
    };
    plan.lines().filter_map(factor).fold(1, usize::saturating_mul)
}

fn cut_short(logs: &[&Row]) -> Option<String> {
    let short = logs.iter().filter(|row| is_cut_short(&row.warnings));
    let name = |row: &&Row| row.file.as_deref().and_then(Path::file_name).map(ToOwned::to_owned);
    let names = short.map(|row| name(row).unwrap_or_default().display().to_string()).collect_vec();
    let (count, first) = (counted(names.len(), "point"), first_few(&names, MOST_NAMED, ", "));
    (!names.is_empty()).then(|| format!("has {count} cut short ({first})"))
}

/// Rank 0 collects every rank's logs, so a folder without it is only one node's part.
fn missing_ranks(rows: &[Row]) -> Vec<String> {
    let mut jobs = BTreeMap::<_, BTreeSet<_>>::new();
    for member in rows.iter().filter_map(|row| row.membership.as_deref()) {
        jobs.entry((&member.run, member.ranks)).or_default().insert(member.rank);
    }
    jobs.retain(|(_, count), ranks| ranks.contains(&0) && ranks.len() < *count as usize);
    let gap = |((_, count), ranks): ((_, u32), BTreeSet<u32>)| {
        let first = (0..count).filter(|rank| !ranks.contains(rank)).take(MOST_NAMED + 1);
        let name = |(place, rank)| match place {
            MOST_NAMED => "...".to_owned(),
            _ => format!("rank {rank}"),
        };
        let missing = count as usize - ranks.len();
        format!(
            "{missing} of {count} ranks left no log ({})",
            first.enumerate().map(name).join(", ")
        )
    };
    jobs.into_iter().map(gap).collect()
}
