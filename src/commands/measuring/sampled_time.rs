//! Estimates a plan's time from a short sample of its small blocks. Drives differ tenfold in how
//! many requests they take, so no reference figure would do.

use std::collections::HashMap;

use super::prepare;
use crate::commands::Context;
use crate::measure::Runner;
use crate::measure::workload::Extent;
use crate::model::point::Point;
use crate::model::run_options::{RunLength, RunOptions};
use crate::model::size::{GIB, KIB, Size};
use crate::model::stats::median;
use crate::plan::{Plan, Request};

const LARGEST_SMALL_BLOCK: Size = Size(32 * KIB);
const SAMPLE: Size = Size::mib(8);
/// With a smaller tensor, the sample would be a large part of the work.
const SMALLEST_TENSOR: Size = Size::mib(64);
const MOST_POINTS: usize = 16;
const MOST_PASSES: u32 = 4;
const SECONDS_PER_POINT: f64 = 0.03;

pub struct SampledTime {
    pub seconds: f64,
    pub written: Size,
}

/// `None` where it has no small blocks, where writes are capped, or where the sample failed. The
/// measurement then fails too, and says why.
pub fn of(plan: &Plan, context: &dyn Context) -> Option<SampledTime> {
    let is_small = |point: &Point| point.block_size <= LARGEST_SMALL_BLOCK && !point.is_paced();
    let small = Vec::from_iter(plan.request.points.iter().copied().filter(is_small));
    if small.is_empty()
        || plan.geometry.tensor < SMALLEST_TENSOR
        || plan.request.max_write.is_some()
    {
        return None;
    }
    let options = RunOptions {
        size: SAMPLE,
        file_size: SAMPLE,
        length: RunLength::Loops(MOST_PASSES),
        ..plan.request.options.clone()
    };
    let points = fastrand::choose_multiple(small, MOST_POINTS);
    let request = Request { options, points, rounds: 1, ..plan.request.clone() };
    let own = Plan::new(request, plan.storage.clone()).ok()?;
    let mut runner = Runner::open(prepare::setup(&own, context), &own.request.points).ok()?;
    let extent = Extent { warmup: 1, ..Extent::of(MOST_PASSES.into(), Some(SECONDS_PER_POINT)) };
    let dirs = own.storage.targets.len() as u64;
    let (mut passes, mut written) = (HashMap::new(), own.cost.disk_per_dir.0 * dirs);
    for point in &own.request.points {
        let timing = runner.measure(point, 1, extent).ok()?.outcome.ok()?;
        let bytes = plan.geometry.tensor.0 * point.workers() * dirs;
        passes.insert(*point, bytes as f64 / GIB as f64 / timing.speed());
        written += timing.written(point.op) + runner.most_written(point, Extent::of(1, None));
    }
    let usual = median(passes.iter().map(|(point, pass)| pass / plan.reference_pass(point)))?;
    let pass = |point: &Point| match passes.get(point) {
        Some(pass) => *pass,
        None => plan.reference_pass(point) * if is_small(point) { usual } else { 1.0 },
    };
    Some(SampledTime { seconds: plan.seconds(pass), written: Size(written) })
}
