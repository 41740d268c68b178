//! A metric in a direction, such as `read_speed`.

use std::fmt;

use crate::model::fact::Fact;
use crate::model::flaw::Flaw;
use crate::model::metric::{Combine, METRICS, Metric};
use crate::model::op::Direction;
use crate::model::row::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Figure {
    pub direction: Direction,
    pub metric: Metric,
}

impl Figure {
    pub fn both(metric: Metric) -> [Self; 2] {
        Direction::BOTH.map(|direction| Self { direction, metric })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        METRICS.into_iter().flat_map(Self::both)
    }

    /// A name without a direction stands for both.
    pub fn named(name: &str) -> Vec<Self> {
        let name = name.trim().replace('-', "_").to_lowercase();
        Self::all()
            .filter(|figure| figure.metric.name == name || figure.to_string() == name)
            .collect()
    }

    pub fn of(self, row: &Row) -> Option<f64> {
        let logged = self.as_logged(row)?;
        match self.metric.combine {
            Combine::MedianPerPass => {
                Some(logged / row.fact(Fact::Passes).as_number().unwrap_or(1.0).max(1.0))
            }
            Combine::Median | Combine::Largest => Some(logged),
        }
    }

    /// The figure that decides which point is best by this one. Passes differ in their bytes, so a
    /// shorter one need not be faster; the time per byte tells, and that is the speed.
    pub fn ranked_by(self) -> Self {
        match self.metric {
            Metric::E2eLatency => Self { metric: Metric::Speed, ..self },
            Metric::TaskLatency => Self { metric: Metric::TaskSpeed, ..self },
            _ => self,
        }
    }

    pub fn as_logged(self, row: &Row) -> Option<f64> {
        row.figures.get(self.direction, self.metric)
    }

    /// Why this figure of the row does not stand for the drive, if so.
    pub fn flaw(self, row: &Row) -> Option<Flaw> {
        row.flaw().or((self.metric == Metric::Iops && row.is_merged()).then_some(Flaw::Merged))
    }

    /// Whether a log's margin, which is that of the passes' lengths, holds for this figure.
    pub fn follows_the_passes(self) -> bool {
        matches!(self.metric, Metric::Speed | Metric::Iops | Metric::E2eLatency)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.direction, self.metric.name)
    }
}
