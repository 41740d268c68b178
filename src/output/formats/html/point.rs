//! One direction of one line, as the page's charts and table get it.

use serde_json::{Value as Json, json};

use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::model::axis::Axis;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::row::{Row, warning_codes};
use crate::model::text::printable;
use crate::output::effective;

/// The charts lay these out; whatever else varies makes another set of charts.
pub const CHARTED: [Axis; 3] = [Axis::Threads, Axis::QueueDepth, Axis::BlockSize];
const FIGURES: [Metric; 5] =
    [Metric::Speed, Metric::Margin, Metric::Iops, Metric::LatencyP99, Metric::CpuPerGib];

pub struct ChartPoint<'a> {
    pub line: Line<'a>,
    pub direction: Option<Direction>,
    pub op: String,
    /// Where and when it ran, as far as that varies.
    pub run: String,
    /// The part of `run` that stays the same from night to night.
    pub host: String,
    /// The other settings that vary and are not charted.
    pub variant: String,
    pub date: Option<f64>,
    /// Whether the page names it as the best of its direction.
    pub is_best: bool,
}

impl ChartPoint<'_> {
    pub fn figure(&self, metric: Metric) -> Option<f64> {
        self.line.figure(Figure { direction: self.direction?, metric })
    }

    pub fn is_flawed(&self) -> bool {
        let speed = self.direction.map(|direction| Figure { direction, metric: Metric::Speed });
        speed.and_then(|speed| self.line.flaw(speed)).is_some()
    }

    pub fn json(&self) -> Json {
        let logs = || self.line.logs().filter(|row| self.direction.is_none_or(|way| row.goes(way)));
        let codes = warning_codes(logs());
        let notes: Vec<_> = codes
            .map(str::to_owned)
            .chain(effective::notes(&self.line))
            .chain(logs().any(Row::is_merged).then(|| "merged".into()))
            .chain(logs().find_map(|row| Some(format!("failed: {}", row.error.as_ref()?))))
            .collect();
        let mut point = json!({
            "run": self.run,
            "variant": self.variant,
            "op": self.op,
            "date": self.date,
            "best": if self.is_best { "best" } else { "" },
            "notes": printable(&notes.join(" ")),
        });
        CHARTED
            .into_iter()
            .for_each(|axis| point[axis.name] = json!(self.line.first().setting(axis)));
        // More digits would only make the file larger.
        let rounded = |figure: f64| match figure < 1e4 {
            true => format!("{figure:.4e}").parse().ok(),
            false => Some(figure.round()),
        };
        FIGURES
            .into_iter()
            .for_each(|metric| point[metric.name] = self.figure(metric).and_then(rounded).into());
        point
    }
}
