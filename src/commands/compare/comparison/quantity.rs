//! What can be compared: a metric in a direction, or the step time of `swap`.

use std::fmt;

use crate::analysis::figure::Figure;
use crate::model::fact::Fact;
use crate::model::flaw::Flaw;
use crate::model::metric::{Better, Metric};
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::stats::Moments;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Quantity {
    Figure(Figure),
    Step,
}

impl Quantity {
    /// Without its direction.
    pub fn name(self) -> &'static str {
        match self {
            Self::Figure(figure) => figure.metric.name,
            Self::Step => Fact::StepSeconds.name,
        }
    }

    /// The metric whose unit, digits and sense of better it has.
    pub fn like(self) -> Metric {
        match self {
            Self::Figure(figure) => figure.metric,
            Self::Step => Metric::E2eLatency,
        }
    }

    pub fn direction(self) -> Option<Direction> {
        match self {
            Self::Figure(figure) => Some(figure.direction),
            Self::Step => None,
        }
    }

    /// Zero has no ratio, so it counts as unknown.
    pub fn of(self, row: &Row) -> Option<f64> {
        let value = match self {
            Self::Figure(figure) => figure.of(row),
            Self::Step => row.fact(Fact::StepSeconds).as_number(),
        };
        value.filter(|value| *value > 0.0)
    }

    pub fn logarithms(self, logs: &[&Row]) -> Moments {
        logs.iter().filter_map(|row| self.of(row)).map(f64::ln).collect()
    }

    /// The log's margin in percent, where that holds for this quantity.
    pub fn margin(self, row: &Row) -> Option<f64> {
        let way = match self {
            Self::Figure(figure) => figure.follows_the_passes().then_some(figure.direction)?,
            Self::Step => Direction::Read,
        };
        row.figure(way, Metric::Margin)
    }

    pub fn flaw(self, row: &Row) -> Option<Flaw> {
        match self {
            Self::Figure(figure) => figure.flaw(row),
            Self::Step => row.flaw(),
        }
    }

    /// Turns a ratio of new to old so that below 1 is worse.
    pub fn merit(self, ratio: f64) -> f64 {
        if self.like().better == Better::Higher { ratio } else { 1.0 / ratio }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Figure(figure) => figure.fmt(f),
            Self::Step => f.write_str(self.name()),
        }
    }
}
