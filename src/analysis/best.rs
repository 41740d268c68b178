//! The fastest point, and the points that noise cannot tell from it.

use super::order::are_repeats;
use crate::model::point::Direction;
use crate::model::row::Row;
use crate::model::stats::Moments;

/// One stalled pass makes a margin so wide that a far slower point overlaps the best. That shows
/// no likeness, only that the point needs measuring again.
const SLOWEST_TIE: f64 = 0.75;

/// A point, judged by all its repeats.
pub struct Contender<'a> {
    /// The repeats that have a speed; never empty.
    pub rows: Vec<&'a Row>,
    pub failed_repeats: usize,
    /// GiB/s.
    pub speed: f64,
    /// Half the width of the speed's 95% confidence interval, in percent.
    pub margin: Option<f64>,
}

pub struct Ranking<'a> {
    pub best: Contender<'a>,
    /// Fastest first.
    pub others: Vec<Contender<'a>>,
}

impl<'a> Ranking<'a> {
    /// Takes sorted rows. `None` where none has a speed in this direction.
    pub fn of(rows: &'a [Row], direction: Direction) -> Option<Self> {
        let points = rows.chunk_by(are_repeats);
        let mut all: Vec<_> = points.filter_map(|rows| Contender::of(rows, direction)).collect();
        all.sort_by(|left, right| right.speed.total_cmp(&left.speed));
        (!all.is_empty()).then(|| Self { best: all.remove(0), others: all })
    }

    pub fn ties(&self) -> impl Iterator<Item = &Contender<'a>> {
        self.others.iter().filter(|other| self.best.ties_with(other) == Some(true))
    }

    /// The points that lack a usable margin, and so neither tie nor clearly lose.
    pub fn undecided(&self) -> usize {
        self.others.iter().filter(|other| self.best.ties_with(other).is_none()).count()
    }
}

impl<'a> Contender<'a> {
    fn of(repeats: &'a [Row], direction: Direction) -> Option<Self> {
        let rows: Vec<_> = repeats.iter().filter(|row| row.speed(direction).is_some()).collect();
        if rows.is_empty() {
            return None;
        }
        // Averaging the time per GiB, as a run does over its passes, gives a lucky repeat no
        // more weight than the time that it saved.
        let times = || rows.iter().filter_map(|row| row.speed(direction)).map(f64::recip);
        let speed = match rows[..] {
            [only] => only.speed(direction)?,
            _ => rows.len() as f64 / times().sum::<f64>(),
        };
        let between = times().collect::<Moments>().margin_percent().filter(|it| it.is_finite());
        // A few repeats can agree by chance, so never claim less than the noise within them.
        let margin = between.into_iter().chain(margin_within(&rows, direction)).reduce(f64::max);
        Some(Self { failed_repeats: repeats.len() - rows.len(), rows, speed, margin })
    }

    /// Whether the two confidence intervals overlap; `None` where their margins cannot tell.
    fn ties_with(&self, other: &Self) -> Option<bool> {
        let reach = (self.speed * self.margin? + other.speed * other.margin?) / 100.0;
        let overlaps = self.speed - other.speed <= reach;
        (!overlaps || other.speed >= self.speed * SLOWEST_TIE).then_some(overlaps)
    }

    pub fn has_warning(&self) -> bool {
        self.rows.iter().any(|row| !row.warnings.is_empty())
    }
}

/// The margin of the repeats' mean, were the noise within each run all that there is.
fn margin_within(rows: &[&Row], direction: Direction) -> Option<f64> {
    let squares = rows.iter().map(|row| Some(row.figure(direction, "margin")?.powi(2)));
    Some(squares.sum::<Option<f64>>()?.sqrt() / rows.len() as f64)
}
