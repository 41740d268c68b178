//! Everything that aiobench knows about one point that it measured.

use std::borrow::Cow;

use super::engine::Engine;
use super::fact::Fact;
use super::geometry::Effective;
use super::kernel_stats::KernelStats;
use super::latency::Latency;
use super::op::{Direction, Op};
use super::passes::{Pass, Passes};
use super::point::{Pages, Point};
use super::run_options::RunOptions;
use super::size::{GIB, Size};
use super::stats::{Moments, student};
use super::steady_state::{SUSTAINED_SECONDS, SteadyState};
use super::target::{Machine, Target};
use super::value::Value;
use super::warning::Warning;

/// A few turns tell their own spread poorly, so that of the other points counts as this many more.
pub const BORROWED_FREEDOM: f64 = 12.0;

#[derive(Clone, Debug)]
pub struct Measurement {
    pub point: Point,
    /// Counted from 1.
    pub round: u32,
    pub started: jiff::Timestamp,
    pub options: RunOptions,
    /// The command line that measured it.
    pub command: String,
    pub machine: Machine,
    pub membership: Option<Membership>,
    pub targets: Vec<Target>,
    /// Those that the workload adds.
    pub facts: Vec<(Fact, Value)>,
    pub method: Method,
    pub warnings: Vec<Warning>,
    /// The figures, or why there are none.
    pub outcome: Result<Timing, String>,
    /// Of a sweep's leader: the turns in which it was measured afresh.
    pub fresh: Option<Box<Measurement>>,
}

/// One rank's place in a job of several.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Membership {
    /// The same for all its ranks.
    pub run: String,
    pub rank: u32,
    pub ranks: u32,
    /// Its place in the grid, which tells the point even where a rank fell back to another engine.
    pub point: u32,
    /// From the barrier's release until this rank's last completion; `None` with no barrier.
    pub span_seconds: Option<f64>,
}

/// How the point was really run, which may be less than was asked for.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Method {
    pub engine: Engine,
    pub pages: Pages,
    /// How much of the tensors is on huge pages, asked for or not.
    pub huge_page_percent: Option<f64>,
    pub features: Vec<Cow<'static, str>>,
    /// What was wanted and could not be had. The figure is right, but perhaps not the best.
    pub fallbacks: Vec<Warning>,
    pub effective: Effective,
    /// Added to the tensor to make it a multiple of the alignment; moved and counted with it.
    pub padding: Size,
    /// A whole number of padded tensors.
    pub file_size: Size,
}

/// The timed passes only.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Timing {
    pub passes: Passes,
    /// Each turn's passes as one, starting by the wall clock. Empty for a single turn.
    pub turns: Vec<Pass>,
    /// How much the turns of the points that were measured with it vary, over their mean.
    pub usual_spread: Option<f64>,
    /// The length and number of the untimed passes before them.
    pub warmup_seconds: f64,
    pub warmup_passes: f64,
    /// The part of the passes' time that a known rate limit needed beyond the I/O's own.
    pub credit_seconds: f64,
    /// From the signal to start until the last completion, with the time between the passes.
    pub span_seconds: f64,
    /// The I/O time of the slowest worker.
    pub task_seconds: f64,
    /// In the order of the targets.
    pub dirs: Vec<DirTiming>,
    pub cpu_seconds: Option<f64>,
    pub latency: Latency,
    /// Only for a point that ran by the clock, or in a run whose speed fell.
    pub steady_state: Option<SteadyState>,
    pub kernel_stats: KernelStats,
    /// For a point that goes both ways, each direction by itself, in the order of the operation's.
    pub sides: Vec<Timing>,
}

/// What was counted in one DIR.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct DirTiming {
    pub bytes: u64,
    pub requests: u64,
    /// The time in which it had requests to do.
    pub seconds: f64,
    /// That time over the bytes, in each whole pass, or with several turns in each of those.
    pub lengths: Moments,
    pub latency: Latency,
}

impl DirTiming {
    /// In GiB/s.
    pub fn speed(&self) -> f64 {
        self.bytes as f64 / GIB as f64 / self.seconds
    }
}

impl Timing {
    pub fn by_direction(&self, op: Op) -> impl Iterator<Item = (Direction, &Self)> {
        op.directions()
            .iter()
            .enumerate()
            .map(|(side, way)| (*way, self.sides.get(side).unwrap_or(self)))
    }

    pub fn each_side(&mut self, op: Op, mut change: impl FnMut(Direction, &mut Self)) {
        for (index, way) in op.directions().iter().enumerate() {
            change(*way, if self.sides.is_empty() { self } else { &mut self.sides[index] });
        }
    }

    pub fn written(&self, op: Op) -> u64 {
        let writes = self.by_direction(op).find(|(way, _)| *way == Direction::Write);
        writes.map_or(0, |(_, side)| side.passes.bytes())
    }

    /// In GiB/s, as are the other speeds.
    pub fn speed(&self) -> f64 {
        self.gib() / self.passes.seconds()
    }

    /// Half the width of the speed's 95% confidence interval. Passes in a row share the drive's
    /// drift, so where there are several turns it comes from those.
    pub fn margin_percent(&self) -> Option<f64> {
        let Some(own) = self.spread_between_turns() else { return self.passes.margin_percent() };
        let (count, usual) = (self.turns.len() as f64, self.usual_spread.unwrap_or(0.0));
        let borrowed = if self.usual_spread.is_some() { BORROWED_FREEDOM } else { 0.0 };
        let freedom = count - 1.0 + borrowed;
        let variance = ((count - 1.0) * own * own + borrowed * usual * usual) / freedom;
        Some(100.0 * student(freedom, 0.975)? * (variance / count).sqrt())
    }

    /// The standard deviation of the turns' time per byte, over its mean.
    pub fn spread_between_turns(&self) -> Option<f64> {
        let each = Moments::from_iter(self.turns.iter().map(|turn| 1.0 / turn.speed()));
        Some(each.spread_percent()? / 100.0)
    }

    /// Makes the passes take `seconds`, if that is longer.
    pub fn lengthen(&mut self, seconds: f64) {
        let factor = (seconds / self.passes.seconds()).max(1.0);
        self.credit_seconds += (factor - 1.0) * self.passes.seconds();
        self.passes.scale(factor);
        self.task_seconds *= factor;
        self.kernel_stats.busiest_thread_percent /= factor;
    }

    pub fn task_speed(&self) -> f64 {
        self.gib() / self.task_seconds
    }

    pub fn requests(&self) -> u64 {
        self.dirs.iter().map(|dir| dir.requests).sum()
    }

    pub fn cpu_per_gib(&self) -> Option<f64> {
        Some(self.cpu_seconds? / self.gib())
    }

    pub fn regime(&self) -> &'static str {
        if self.passes.seconds() < SUSTAINED_SECONDS { "burst" } else { "sustained" }
    }

    fn gib(&self) -> f64 {
        self.passes.bytes() as f64 / GIB as f64
    }
}
