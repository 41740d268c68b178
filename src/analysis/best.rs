//! The best point, and the points that noise cannot tell from it.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use rayon::prelude::*;

use super::figure::Figure;
use super::line::Line;
use super::order;
use crate::model::fact::Fact;
use crate::model::flaw::Flaw;
use crate::model::geometry::Effective;
use crate::model::metric::{Better, Metric};
use crate::model::row::Row;
use crate::model::size::Size;
use crate::model::warning::Warning;

/// A point below this share of the best is never a tie. One stalled pass can widen a margin so far
/// that a much slower point overlaps the best.
const WIDEST_TIE: f64 = 0.75;
/// The cheapest of the ties is advice, so it must also have come this close.
const CLOSE_TIE: f64 = 0.95;

/// A point, judged by all its repeats.
pub struct Candidate<'a> {
    pub line: Line<'a>,
    /// As a table of summarised repeats shows it.
    pub listed: Estimate,
    /// Of a sweep's leader, from the turns that played no part in making it one.
    pub fresh: Option<Estimate>,
}

#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    /// The value of [`Figure::ranked_by`].
    score: f64,
    /// Half the width of its 95% confidence interval, in percent.
    pub margin: Option<f64>,
    pub flaw: Option<Flaw>,
}

pub struct Ranking<'a> {
    pub figure: Figure,
    /// It has a flaw only where every point has one, and must not be called best then.
    pub best: Candidate<'a>,
    /// The better first.
    pub others: Vec<Candidate<'a>>,
    /// How many points each flaw keeps out.
    pub left_out: BTreeMap<Flaw, usize>,
}

impl<'a> Ranking<'a> {
    /// `None` where no point has this figure.
    pub fn of(points: &[Line<'a>], figure: Figure) -> Option<Self> {
        let candidate = |line: &Line<'a>| {
            let fresh = fresh_log(line, figure).and_then(|row| row.fresh.as_deref());
            let fresh = fresh.and_then(|row| Estimate::of(&Line::of_log(row), figure));
            Some(Candidate { line: *line, listed: Estimate::of(line, figure)?, fresh })
        };
        // Another program's settings are nothing that a user could choose.
        let own = points.par_iter().filter(|line| !line.first().is_of_inference());
        let mut all: Vec<_> = own.filter_map(candidate).collect();
        let mildest = all.iter().map(|point| point.estimate().flaw.map(Reverse)).min()?;
        let mut left_out = BTreeMap::new();
        for point in all.extract_if(.., |point| point.estimate().flaw.map(Reverse) != mildest) {
            point.estimate().flaw.into_iter().for_each(|it| *left_out.entry(it).or_default() += 1);
        }
        let better_first = |left: Estimate, right: Estimate| match figure.ranked_by().metric.better
        {
            Better::Higher => right.score.total_cmp(&left.score),
            Better::Lower => left.score.total_cmp(&right.score),
        };
        all.par_sort_by(|left, right| better_first(left.listed, right.listed));
        // The leaders decide among the points of their own run, and not against any other log.
        let run = |point: &Candidate<'a>| {
            let row = point.line.side(figure.direction).first();
            (row.folder(), row.planned_logs)
        };
        let top = run(&all[0]);
        all.iter_mut().filter(|point| run(point) != top).for_each(|point| point.fresh = None);
        let leaders = all.iter().enumerate().filter_map(|(at, point)| Some((at, point.fresh?)));
        let best = leaders.min_by(|left, right| better_first(left.1, right.1));
        Some(Self { figure, best: all.remove(best.map_or(0, |it| it.0)), others: all, left_out })
    }

    /// Whether the best figure is a drive's.
    pub fn is_sound(&self) -> bool {
        self.best.estimate().flaw.is_none()
    }

    pub fn ties(&self) -> impl Iterator<Item = &Candidate<'a>> {
        self.others.iter().filter(|other| self.best.ties_with(other) == Some(true))
    }

    /// `best` or `tie` by [`Line::point`]. A figure that is not the drive's gets neither.
    pub fn marks(&self) -> HashMap<usize, &'static str> {
        let ties = self.ties().map(|point| (point.line.point, "tie"));
        let all = ties.chain([(self.best.line.point, "best")]);
        all.filter(|_| self.is_sound()).collect()
    }

    /// The logs that a point is judged by. A leader has the results of measuring it afresh.
    pub fn judged_logs(&self, point: &Candidate<'a>) -> Vec<Row> {
        match point.fresh.and(fresh_log(&point.line, self.figure)).and_then(Row::afresh) {
            Some(fresh) => vec![fresh],
            None => self.logs(point).cloned().collect(),
        }
    }

    /// The points that lack a usable margin, and so neither tie nor clearly lose.
    pub fn undecided(&self) -> usize {
        self.others.iter().filter(|other| self.best.ties_with(other).is_none()).count()
    }

    /// Of the leaders that tie with the best, and the best itself. `None` without leaders.
    pub fn cheapest(&self) -> Option<&Candidate<'a>> {
        let least = CLOSE_TIE * self.best.fresh?.score;
        let close = self.ties().filter(|it| it.fresh.is_some_and(|fresh| fresh.score >= least));
        let cost = |point: &Candidate| {
            let row = fresh_log(&point.line, self.figure)?;
            let [threads, depth, block] =
                [Fact::EffectiveThreads, Fact::EffectiveDepth, Fact::EffectiveBlockSize]
                    .map(|fact| row.fact(fact).as_number());
            let ran = Effective {
                threads: threads? as u32,
                depth: depth? as u32,
                block_size: Size(block? as u64),
            };
            Some(ran.cost(row.fresh.as_ref()?.figure(self.figure.direction, Metric::CpuPerGib)))
        };
        let all = [&self.best].into_iter().chain(close);
        all.min_by(|left, right| cost(left).partial_cmp(&cost(right)).unwrap_or(Ordering::Equal))
    }

    /// Those of the figure to go by.
    pub fn warnings(&self, point: &Candidate<'a>) -> impl Iterator<Item = &'a Warning> + use<'a> {
        let fresh = fresh_log(&point.line, self.figure).and_then(|row| row.fresh.as_deref());
        let fresh = fresh.filter(|_| point.fresh.is_some());
        let logs = self.logs(point).filter(move |_| fresh.is_none());
        fresh.into_iter().chain(logs).flat_map(|row| &row.warnings)
    }

    /// The logs that a point's figure comes from.
    pub fn logs(&self, point: &Candidate<'a>) -> impl Iterator<Item = &'a Row> + use<'a> {
        point.line.sources(self.figure)
    }
}

/// For each operation of a sweep, the logs of its best point and of the cheapest that ties with it.
pub fn of_each_op(sorted: &[Row]) -> Vec<[Vec<Row>; 2]> {
    let picks = |rows: &[Row]| {
        // Both directions move the same bytes, and the writes take longer.
        let figure = Figure { direction: *rows[0].directions().last()?, metric: Metric::Speed };
        let points = rows.chunk_by(order::are_repeats).map(Line::of).collect_vec();
        let ranking = Ranking::of(&points, figure).filter(Ranking::is_sound)?;
        let both = [&ranking.best, ranking.cheapest().unwrap_or(&ranking.best)];
        Some(both.map(|point| ranking.judged_logs(point)))
    };
    sorted.chunk_by(|left, right| order::op(left) == order::op(right)).filter_map(picks).collect()
}

/// Leaders are chosen by their speed, so they say nothing about the best by any other figure.
pub fn fresh_log<'a>(line: &Line<'a>, figure: Figure) -> Option<&'a Row> {
    let is_speed = figure.ranked_by().metric == Metric::Speed;
    line.logs_in(figure.direction).find(|row| is_speed && row.fresh.is_some())
}

impl Estimate {
    fn of(line: &Line, figure: Figure) -> Option<Self> {
        let (value, speed) = (line.figure(figure)?, Figure { metric: Metric::Speed, ..figure });
        let score = line.figure(figure.ranked_by()).or_else(|| line.figure(speed))?;
        let (margin, flaw) = (line.margin(figure), line.flaw(figure));
        let lasting = line.median(figure.direction, |row| row.lasting_speed(figure.direction));
        Some(match lasting.filter(|lasting| figure == speed && *lasting != value) {
            // The margin is that of the whole run, with its fall.
            Some(lasting) => Self { value: lasting, score: lasting, margin: None, flaw },
            None => Self { value, score, margin, flaw },
        })
    }
}

impl Candidate<'_> {
    /// The one to go by.
    pub fn estimate(&self) -> Estimate {
        self.fresh.unwrap_or(self.listed)
    }

    /// Whether the two confidence intervals overlap; `None` where their margins cannot tell.
    fn ties_with(&self, other: &Self) -> Option<bool> {
        // Only figures from the same minutes share the drive's drift.
        let (own, other) = self.fresh.zip(other.fresh).unwrap_or((self.listed, other.listed));
        let half_widths = (own.score * own.margin? + other.score * other.margin?) / 100.0;
        let (low, high) = (own.score.min(other.score), own.score.max(other.score));
        let overlaps = high - low <= half_widths;
        (!overlaps || low >= high * WIDEST_TIE).then_some(overlaps)
    }
}
