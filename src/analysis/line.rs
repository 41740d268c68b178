//! A line of a report: one log, or the repeats of a point, perhaps with reads beside writes.

use std::slice;

use super::figure::Figure;
use super::order::round;
use crate::model::axis::Axis;
use crate::model::flaw::Flaw;
use crate::model::metric::{Combine, Metric};
use crate::model::op::Direction;
use crate::model::row::{Row, warning_codes};
use crate::model::stats::{Moments, median, quantile};
use crate::model::value::Value;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Never empty.
    own: &'a [Row],
    /// The writes that were joined to these reads.
    joined: &'a [Row],
    /// The only direction that it shows, in a table with reads above writes.
    pub direction: Option<Direction>,
    /// The index of its point. Listed repeats share it.
    pub point: usize,
}

impl<'a> Line<'a> {
    pub fn of(repeats: &'a [Row]) -> Self {
        Self { own: repeats, joined: &[], direction: None, point: 0 }
    }

    pub fn of_log(log: &'a Row) -> Self {
        Self::of(slice::from_ref(log))
    }

    pub(super) fn beside(self, writes: Self) -> Self {
        Self { joined: writes.own, ..self }
    }

    /// Of a joined line, only the logs that go this way.
    pub fn side(self, way: Direction) -> Self {
        let own =
            if way == Direction::Write && !self.joined.is_empty() { self.joined } else { self.own };
        Self { own, joined: &[], ..self }
    }

    /// A line for each repeat. Reads and writes stay together where their rounds are equal.
    pub(super) fn listed(self) -> impl Iterator<Item = Self> {
        let (mut own, mut joined) = (self.own.iter().peekable(), self.joined.iter().peekable());
        std::iter::from_fn(move || {
            let read =
                own.next_if(|row| joined.peek().is_none_or(|write| round(row) <= round(write)));
            let write = joined.next_if(|row| read.is_none_or(|read| round(row) == round(read)));
            let partner = read.and(write).map_or(&[][..], slice::from_ref);
            Some(Self { own: slice::from_ref(read.or(write)?), joined: partner, ..self })
        })
    }

    pub fn first(&self) -> &'a Row {
        &self.own[0]
    }

    pub fn logs(&self) -> impl Iterator<Item = &'a Row> + Clone + use<'a> {
        self.own.iter().chain(self.joined)
    }

    /// The logs that moved bytes this way, or were meant to.
    pub fn logs_in(&self, way: Direction) -> impl Iterator<Item = &'a Row> + Clone + use<'a> {
        self.logs().filter(move |row| row.goes(way))
    }

    pub fn is_failed(&self) -> bool {
        self.logs().all(Row::is_failed)
    }

    /// The value that all its logs share. A failed log that lacks the value is ignored.
    pub fn common(&self, value_of: impl Fn(&Row) -> Value) -> Value {
        if let ([only], []) = (self.own, self.joined) {
            return value_of(only);
        }
        let mut values = (self.logs()).filter_map(|row| {
            Some(value_of(row)).filter(|value| value.is_known() || !row.is_failed())
        });
        let first = values.next().unwrap_or_default();
        if values.all(|value| value == first) { first } else { Value::Unknown }
    }

    /// The repeats' median or maximum, as the metric asks. Their margin is that of all together.
    pub fn figure(&self, figure: Figure) -> Option<f64> {
        let each = || self.sources(figure).filter_map(|row| figure.of(row));
        match (self.own, self.joined) {
            _ if self.direction.is_some_and(|way| way != figure.direction) => None,
            ([only], []) => figure.of(only),
            _ if figure.metric == Metric::Margin => {
                self.margin(Figure { metric: Metric::Speed, ..figure })
            }
            _ if figure.metric.combine == Combine::Largest => each().reduce(f64::max),
            _ => median(each()),
        }
    }

    /// The median over the repeats that its speed in this direction comes from.
    pub fn median(
        &self,
        direction: Direction,
        number_of: impl Fn(&Row) -> Option<f64>,
    ) -> Option<f64> {
        match (self.own, self.joined) {
            ([only], []) => number_of(only),
            _ => quantile(
                self.sources(Figure { direction, metric: Metric::Speed }).filter_map(number_of),
                0.5,
            ),
        }
    }

    /// The logs that a figure comes from: those that have it, less the flawed or disturbed ones
    /// where there are better.
    pub fn sources(&self, figure: Figure) -> impl Iterator<Item = &'a Row> + use<'a> {
        let measured = self.logs().filter(move |row| figure.of(row).is_some());
        let grade = move |row: &Row| (figure.flaw(row).is_some(), row.is_disturbed());
        let best = measured.clone().map(grade).min();
        measured.filter(move |row| Some(grade(row)) == best)
    }

    /// Why this figure does not stand for the drive, if so.
    pub fn flaw(&self, figure: Figure) -> Option<Flaw> {
        self.sources(figure).filter_map(|row| figure.flaw(row)).min()
    }

    /// Its warnings' codes, and `merged` if these figures have IOPS that the drive did not get.
    pub fn codes(&self, figures: &[Figure]) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_merged = figures.iter().any(|figure| self.flaw(*figure) == Some(Flaw::Merged));
        warning_codes(self.logs()).chain(is_merged.then_some("merged"))
    }

    /// The least value of this axis that ran, where that is less than was asked for.
    pub fn effective(&self, axis: Axis) -> Option<&'a Value> {
        self.logs().filter_map(|row| row.effective(axis)).min()
    }

    /// How many logs this figure comes from.
    pub fn count(&self, figure: Figure) -> usize {
        self.sources(figure).count()
    }

    /// The repeats' standard deviation over their mean, in percent.
    pub fn spread(&self, figure: Figure) -> Option<f64> {
        self.moments(figure).spread_percent().filter(|spread| spread.is_finite())
    }

    /// Half the width of the figure's 95% confidence interval, in percent.
    pub fn margin(&self, figure: Figure) -> Option<f64> {
        if figure.metric.combine == Combine::Largest {
            return None;
        }
        let between = self.moments(figure).margin_percent().filter(|margin| margin.is_finite());
        // A few repeats can agree by chance, so never claim less than the noise within them.
        between.into_iter().chain(self.margin_within(figure)).reduce(f64::max)
    }

    fn moments(&self, figure: Figure) -> Moments {
        self.sources(figure).filter_map(|row| figure.of(row)).collect()
    }

    /// The margin that the noise within each run would give alone.
    fn margin_within(&self, figure: Figure) -> Option<f64> {
        let (count, margin) = (self.count(figure), Figure { metric: Metric::Margin, ..figure });
        let squares =
            self.sources(figure).map(|row| Some(margin.of(row)?.powi(2))).sum::<Option<f64>>()?;
        (count > 0 && figure.follows_the_passes()).then(|| squares.sqrt() / count as f64)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::fact::Fact;

    fn repeats(mut rounds: Vec<u32>) -> Vec<Row> {
        rounds.sort_unstable();
        let mut rows = vec![Row::default(); rounds.len()];
        rows.iter_mut()
            .zip(rounds)
            .for_each(|(row, round)| *row.fact_mut(Fact::Round) = round.into());
        rows
    }

    proptest! {
        #![proptest_config(crate::model::seeded_cases(256))]
        #[test]
        fn listing_keeps_each_log_once_and_pairs_only_equal_rounds(
            reads in prop::collection::vec(1..5u32, 1..6),
            writes in prop::collection::vec(1..5u32, 1..6),
        ) {
            let (reads, writes) = (repeats(reads), repeats(writes));
            let lines: Vec<_> = Line::of(&reads).beside(Line::of(&writes)).listed().collect();
            for row in reads.iter().chain(&writes) {
                let same = lines.iter().flat_map(Line::logs).filter(|log| std::ptr::eq(*log, row));
                prop_assert_eq!(same.count(), 1);
            }
            prop_assert!(lines.iter().all(|line| line.common(|row| round(row).clone()).is_known()));
        }
    }
}
