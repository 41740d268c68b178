//! Many nodes' logs of each point as one line: the total, the median and the slow ones.

use std::collections::{BTreeMap, BTreeSet};

use super::figure::Figure;
use super::history::date_of;
use super::nodes::{Nodes, run_of};
use super::order::round;
use crate::model::axis::{self, AXES, Axis};
use crate::model::fact::{self, Fact};
use crate::model::flaw::Flaw;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::size::GIB;
use crate::model::stats::median;
use crate::model::value::Value;

/// Logs of so many hosts are summed up even if no job ran them together.
const MANY_HOSTS: usize = 17;
/// An outlier is below this share of the median and, among enough nodes to tell their scatter,
/// this many standard deviations below it.
const SLOW_SHARE: f64 = 0.8;
const SLOW_DEVIATIONS: f64 = 4.0;
const FEWEST_FOR_SCATTER: usize = 8;

pub struct Summary<'a> {
    pub direction: Direction,
    /// One of its logs, for the settings.
    pub example: &'a Row,
    /// The job's ranks, or else the nodes that have a log.
    pub expected: usize,
    /// The slowest first.
    pub speeds: Vec<Node>,
    /// How many of those are outliers.
    outliers: usize,
    pub failed: Vec<String>,
    /// The nodes that met other I/O in every repeat, and may be faster.
    pub disturbed: BTreeSet<String>,
    /// The nodes whose figures do not stand for a drive, and so are in none of the others here.
    pub left_out: Vec<(String, Flaw)>,
    /// Whether no node has a better figure than one through a cache that cannot be watched. Then
    /// those are summed up, since that may be all the storage there is.
    pub is_through_a_cache: bool,
    /// Only where the nodes started together; the median over the rounds.
    pub total: Option<f64>,
    pub codes: BTreeSet<&'a str>,
    /// Whether some node has older runs, which are left out.
    pub has_older_runs: bool,
}

pub struct Node {
    pub name: String,
    /// The median over its repeats.
    pub speed: f64,
}

pub fn is_of_many_nodes(rows: &[Row]) -> bool {
    let mut ranks = rows.iter().filter_map(|row| Some(row.membership.as_ref()?.rank));
    let mut hosts = BTreeSet::new();
    ranks.next().is_some_and(|first| ranks.any(|rank| rank != first))
        || rows
            .iter()
            .filter_map(|row| row.fact(Fact::Host).as_text())
            .any(|host| hosts.insert(host) && hosts.len() >= MANY_HOSTS)
}

/// Reads come before writes, each in the order of its settings.
pub fn summaries<'a>(rows: &'a [Row], figures: &[Figure]) -> Vec<Summary<'a>> {
    let mut points = BTreeMap::<_, Vec<&Row>>::new();
    for row in rows {
        // A node that fell back to another engine still took part in the same point.
        let is_asked = |axis: Axis| row.membership.is_none() || axis.role == axis::Role::Shape;
        let settings = AXES.into_iter().zip(&row.settings).filter(|(axis, _)| is_asked(*axis));
        let facts = Fact::with_role(fact::Role::Workload).map(|name| row.fact(name));
        let key: Vec<_> = settings.map(|(_, value)| value).chain(facts).collect();
        let asked = row.membership.as_ref().map(|member| member.point);
        let ways = Direction::BOTH
            .into_iter()
            .filter(|way| row.goes(*way) && figures.iter().any(|figure| figure.direction == *way));
        ways.for_each(|way| {
            points.entry((way, key.clone(), asked, run_of(row))).or_default().push(row)
        });
    }
    let names = Nodes::of(rows);
    points
        .into_iter()
        .map(|((direction, ..), logs)| Summary::of(direction, &logs, &names))
        .collect()
}

impl<'a> Summary<'a> {
    fn of(direction: Direction, logs: &[&'a Row], names: &Nodes) -> Self {
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        logs.iter().for_each(|row| nodes.entry(names.name(row)).or_default().push(*row));
        nodes.values_mut().for_each(keep_newest_run);
        let kept: Vec<_> = nodes.values().flatten().copied().collect();
        let (has_older_runs, logs) = (kept.len() < logs.len(), &kept[..]);
        let failed = nodes
            .iter()
            .filter(|(_, all)| all.iter().any(|row| row.speed(direction).is_none()))
            .map(|(name, _)| name.clone())
            .collect();
        let expected =
            logs[0].membership.as_ref().map_or(0, |member| member.ranks as usize).max(nodes.len());
        let flaws = || logs.iter().filter(|row| !row.is_failed()).map(|row| row.flaw());
        let allowed = Some(Flaw::UnseenCache)
            .filter(|cache| flaws().all(|it| it.is_some()) && flaws().any(|it| it == Some(*cache)));
        let counts = |row: &&Row| !row.is_failed() && row.flaw() == allowed;
        let (mut speeds, mut left_out, mut disturbed) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (name, all) in nodes {
            let sound = || all.iter().copied().filter(counts);
            let is_disturbed = sound().all(Row::is_disturbed);
            let best = sound().filter(|row| row.is_disturbed() == is_disturbed);
            match median(best.filter_map(|row| row.speed(direction))) {
                Some(speed) => {
                    disturbed.extend(is_disturbed.then(|| name.clone()));
                    speeds.push(Node { name, speed });
                }
                None => {
                    let measured = all.iter().filter(|row| !row.is_failed());
                    left_out
                        .extend(measured.filter_map(|row| row.flaw()).min().map(|it| (name, it)));
                }
            }
        }
        speeds.sort_by(|left, right| left.speed.total_cmp(&right.speed));
        let bound = slow_below(&speeds);
        Self {
            direction,
            example: logs.iter().find(|row| !row.is_failed()).unwrap_or(&logs[0]),
            expected,
            outliers: speeds.partition_point(|node| node.speed < bound),
            speeds,
            failed,
            disturbed,
            left_out,
            is_through_a_cache: allowed.is_some(),
            total: total(logs.iter().copied().filter(counts), direction),
            has_older_runs,
            codes: logs
                .iter()
                .flat_map(|row| row.warnings.iter().chain(&row.fallbacks))
                .map(|remark| &*remark.code)
                .collect(),
        }
    }

    pub fn slowest(&self) -> Option<&Node> {
        self.speeds.first()
    }

    pub fn outlying(&self) -> &[Node] {
        &self.speeds[..self.outliers]
    }

    pub fn median(&self) -> Option<f64> {
        median(self.speeds.iter().map(|node| node.speed))
    }
}

/// A median over many nights would hide that a node has become slow. The ranks of a job that ran
/// together have only one run, in however many folders. A run that is dated in the future has no
/// date, and so is never the newest.
fn keep_newest_run(logs: &mut Vec<&Row>) {
    let dated = logs.iter().filter_map(|row| Some((date_of(row)?, *row)));
    let newest = dated.max_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, row)| row);
    let ran_together =
        |row: &Row| row.membership.as_ref().is_some_and(|member| member.span_seconds.is_some());
    if let Some(newest) = newest.filter(|row| !ran_together(row)) {
        logs.retain(|row| row.folder() == newest.folder());
    }
}

fn slow_below(sorted: &[Node]) -> f64 {
    let Some(middle) = median(sorted.iter().map(|node| node.speed)) else { return 0.0 };
    let distance = median(sorted.iter().map(|node| (node.speed - middle).abs()))
        .filter(|_| sorted.len() >= FEWEST_FOR_SCATTER);
    // For normal noise, the median distance is 0.6745 standard deviations.
    (SLOW_SHARE * middle).min(middle - SLOW_DEVIATIONS * distance.unwrap_or(0.0) / 0.6745)
}

/// All bytes over the time from the barrier until the last node was done. Only the rounds that
/// have the most nodes count.
fn total<'a>(logs: impl Iterator<Item = &'a Row>, direction: Direction) -> Option<f64> {
    let mut rounds = BTreeMap::<&Value, BTreeMap<u32, (f64, f64)>>::new();
    for row in logs {
        let member = row.membership.as_ref()?;
        let bytes = row.fact(Fact::Bytes).as_number()? * share_of_bytes(row, direction)?;
        // A rank counts once, even if its log was copied to a second place.
        rounds.entry(round(row)).or_default().insert(member.rank, (bytes, member.span_seconds?));
    }
    let of_round = |ranks: &BTreeMap<_, (f64, f64)>| {
        ranks.values().map(|(bytes, _)| *bytes).sum::<f64>()
            / GIB as f64
            / ranks.values().map(|(_, span)| *span).fold(0.0, f64::max)
    };
    let most = rounds.values().map(BTreeMap::len).max()?;
    median(rounds.values().filter(|ranks| ranks.len() == most).map(of_round))
}

/// A log has the bytes of both directions together, and they need not be equal.
fn share_of_bytes(row: &Row, direction: Direction) -> Option<f64> {
    if row.directions().len() < 2 {
        return Some(1.0);
    }
    let moved = |way| Some(row.speed(way)? * row.figure(way, Metric::E2eLatency)?);
    Some(moved(direction)? / (moved(Direction::Read)? + moved(Direction::Write)?))
}
