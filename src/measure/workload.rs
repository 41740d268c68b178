//! What the runner needs from a workload.

use std::ops::Range;

use super::error::RunError;
use super::pool::{Pool, ThreadId};
use super::recorder::Recorder;
use super::setup::Setup;
use super::worker::Worker;
use crate::engine::QueueOptions;
use crate::model::engine::Engine;
use crate::model::fact::Fact;
use crate::model::geometry::Effective;
use crate::model::passes::Passes;
use crate::model::point::{IoPath, Point};
use crate::model::run_options::{RunLength, RunOptions};
use crate::model::value::Value;
use crate::model::warning::Warning;

/// Gives the I/O threads their sources, in an order of its own, and tells the recorder what they
/// did. The runner adds the files, memory, queues, latencies and self-check.
pub trait Workload {
    fn layout(&self, setup: &Setup, point: &Point, engine: Engine) -> Layout;

    /// The bytes that one pass of `point` writes.
    fn written_per_pass(&self, setup: &Setup, point: &Point) -> u64;

    /// So many untimed passes before the timed ones, which may be a part of one.
    fn warm_up(&mut self, _job: &mut Job, _passes: f64, _: &mut Recorder) -> Result<(), RunError> {
        Ok(())
    }

    /// The timed I/O. A warning says why it did not end as planned. After `RunError::Stopped`, the
    /// recorder has all that was moved.
    fn run(
        &mut self,
        job: &mut Job,
        length: RunLength,
        recorder: &mut Recorder,
    ) -> Result<Option<Warning>, RunError>;

    /// Whether a run that was stopped after these passes still gives figures.
    fn keeps_stopped_run(&self, length: RunLength, passes: &Passes) -> bool;

    /// How much of what this worker moved last is in the page cache.
    fn cached_share(&self, setup: &Setup, worker: &Worker) -> Option<f64>;

    /// A warning of the self-check as it applies to this point, if it does.
    fn adapt(&self, _point: &Point, warning: Warning) -> Option<Warning> {
        Some(warning)
    }

    /// For people, where the name of its log would tell them nothing.
    fn name(&self, _point: &Point) -> Option<String> {
        None
    }

    /// Hears that a rate limit made each direction of its latest run so many times as long.
    fn lengthen(&mut self, _factors: [f64; 2]) {}

    /// What it adds to the log of its latest run.
    fn facts(&self, _point: &Point) -> Vec<(Fact, Value)> {
        Vec::new()
    }
}

/// How much of a point one turn measures.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    /// Untimed passes first.
    pub warmup: u32,
    /// The most untimed passes that may use up what a volume saved while it rested.
    pub lead_in: u32,
    /// `None` for all that the options ask for.
    pub limit: Option<Limit>,
}

/// A turn ends with whichever it reaches first.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub passes: u64,
    pub seconds: Option<f64>,
}

impl Extent {
    /// The whole point in one turn.
    pub fn whole(options: &RunOptions) -> Self {
        Self { warmup: options.warmup, ..Self::default() }
    }

    pub fn of(passes: u64, seconds: Option<f64>) -> Self {
        Self { limit: Some(Limit { passes, seconds }), ..Self::default() }
    }
}

/// What a point uses of the runner's workers.
pub struct Layout {
    /// It uses the first so many.
    pub workers: usize,
    /// For each stream of a worker, the part of its buffer that each thread has.
    pub slices: Vec<Vec<Range<usize>>>,
    pub effective: Effective,
    /// Whether each write makes its file longer.
    pub appends: bool,
}

impl Layout {
    /// In sorted order.
    pub fn threads(&self) -> Vec<ThreadId> {
        ThreadId::all(self.workers, &self.slices)
    }
}

/// A point that is ready to run.
pub struct Job<'a> {
    pub setup: &'a Setup,
    pub point: &'a Point,
    pub layout: &'a Layout,
    pub limit: Option<Limit>,
    /// Whether a cgroup limits the rate, whose credit the runner accounts for.
    pub has_known_limit: bool,
    pub workers: &'a mut [Worker],
    pub pool: &'a Pool,
}

impl Job<'_> {
    pub fn queue_options(&self, is_timed: bool) -> QueueOptions {
        let Point { submit, mode, io, .. } = *self.point;
        let Effective { block_size, depth, .. } = self.layout.effective;
        let (block_size, is_mapped) = (block_size.0 as u32, io == IoPath::Mmap);
        QueueOptions { block_size, depth, submit, mode, is_mapped, is_timed }
    }
}
