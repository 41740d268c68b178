//! The best point, and the points that noise cannot tell from it.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::figure::Figure;
use super::line::Line;
use crate::model::flaw::Flaw;
use crate::model::metric::{Better, Metric};
use crate::model::row::Row;

/// A point below this share of the best is never a tie. One stalled pass can widen a margin so far
/// that a much slower point overlaps the best.
const WIDEST_TIE: f64 = 0.75;

/// A point, judged by all its repeats.
pub struct Candidate<'a> {
    pub line: Line<'a>,
    /// The median, which is what a table of summarised repeats shows.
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
        let speed = Figure { metric: Metric::Speed, ..figure };
        let candidate = |line: &Line<'a>| {
            Some(Candidate {
                line: *line,
                value: line.figure(figure)?,
                score: line.figure(figure.ranked_by()).or_else(|| line.figure(speed))?,
                margin: line.margin(figure),
                flaw: line.flaw(figure),
            })
        };
        let mut all: Vec<_> = points.par_iter().filter_map(candidate).collect();
        let mildest = all.iter().map(|point| point.flaw.map(std::cmp::Reverse)).min()?;
        let mut left_out = BTreeMap::new();
        for point in all.extract_if(.., |point| point.flaw.map(std::cmp::Reverse) != mildest) {
            point.flaw.into_iter().for_each(|flaw| *left_out.entry(flaw).or_default() += 1);
        }
        all.par_sort_by(|left, right| match figure.ranked_by().metric.better {
            Better::Higher => right.score.total_cmp(&left.score),
            Better::Lower => left.score.total_cmp(&right.score),
        });
        Some(Self { figure, best: all.remove(0), others: all, left_out })
    }

    pub fn ties(&self) -> impl Iterator<Item = &Candidate<'a>> {
        self.others.iter().filter(|other| self.best.ties_with(other) == Some(true))
    }

    /// The points that lack a usable margin, and so neither tie nor clearly lose.
    pub fn undecided(&self) -> usize {
        self.others.iter().filter(|other| self.best.ties_with(other).is_none()).count()
    }

    /// The logs that a point's figure comes from.
    pub fn logs(&self, point: &Candidate<'a>) -> impl Iterator<Item = &'a Row> + use<'a> {
        point.line.sources(self.figure)
    }
}

impl Candidate<'_> {
    /// Whether the two confidence intervals overlap; `None` where their margins cannot tell.
    fn ties_with(&self, other: &Self) -> Option<bool> {
        let half_widths = (self.score * self.margin? + other.score * other.margin?) / 100.0;
        let (low, high) = (self.score.min(other.score), self.score.max(other.score));
        let overlaps = high - low <= half_widths;
        (!overlaps || low >= high * WIDEST_TIE).then_some(overlaps)
    }
}
