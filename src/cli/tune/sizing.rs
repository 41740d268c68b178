//! Fits the tensors and the candidates to the drive, the machine and the budget.

use std::time::Duration;

use crate::bench::Rig;
use crate::cli::failure::Failure;
use crate::cli::session;
use crate::cli::watchdog::Watchdog;
use crate::deepspeed::config::Config;
use crate::deepspeed::swapper::FULL;
use crate::host::{cpus, limits, memory, mount};
use crate::model::point::{Engine, Op, Point};
use crate::model::size::{GIB, MIB, Size};
use crate::model::workload::{Effort, Workload};
use crate::plan::{Request, Settings};
use crate::tune;

/// The largest block that is searched.
const SMALLEST: u64 = 16 * MIB;
/// A state file of a default config.
const LARGEST: u64 = 4 * GIB;
/// How many passes of each kind would fill the budget.
const FINAL_PASSES: f64 = 160.0;
const SEARCH_PASSES: f64 = 600.0;

/// The tensors of one rank.
pub struct Sizes {
    pub search: Size,
    pub search_loops: u32,
    finals: Size,
}

pub fn choose(
    request: &Request,
    typed: &Settings,
    config: &Config,
    budget: Duration,
    watchdog: &Watchdog,
) -> Result<Sizes, Failure> {
    let (lanes, dirs) = (request.most_lanes(), &request.dirs);
    let per_budget = rough_speed(request, budget, watchdog)? * budget.as_secs_f64()
        / (lanes * dirs.len() as u64) as f64;
    let rooms = dirs
        .iter()
        .filter_map(|dir| mount::free_space(dir))
        .chain(memory::available().map(|it| it.0));
    let room = rooms.min().map_or(u64::MAX, |room| room.0 / 4 / lanes / dirs.len() as u64);
    let given_file = if typed.has("file_size") { request.workload.file_size.0 } else { u64::MAX };
    let most = LARGEST.min(room).min(given_file).min(config.sub_group_size.saturating_mul(FULL));
    let in_whole_blocks =
        |bytes: f64, most: u64| ((bytes as u64).min(most) / SMALLEST).max(1) * SMALLEST;
    let finals = if typed.has("size") {
        request.workload.size.0
    } else {
        in_whole_blocks(per_budget / FINAL_PASSES, most)
    };
    let search = in_whole_blocks(per_budget / SEARCH_PASSES, finals).min(finals);
    let search_loops = (per_budget / SEARCH_PASSES / search as f64).clamp(1.0, 1000.0) as u32;
    Ok(Sizes { search: Size(search), search_loops, finals: Size(finals) })
}

/// In bytes per second. Should it fail, the trials will too, and say why.
fn rough_speed(request: &Request, budget: Duration, watchdog: &Watchdog) -> Result<f64, Failure> {
    let size = request.workload.size.min(Size(SMALLEST));
    let effort = Effort::Time((budget / 50).min(Duration::from_millis(300)));
    let workload =
        Workload { size, file_size: size, effort, warmup: 0, ..request.workload.clone() };
    let plan = session::survey(Request { workload, ..request.clone() })?;
    let mut rig = Rig::open(session::setup(&plan, watchdog), &plan.request.points)?;
    let timing = rig.measure(&plan.request.points[0], 1).ok().and_then(|it| it.outcome.ok());
    Ok(timing.map_or(0.0, |timing| timing.speed() * GIB as f64))
}

/// Only those whose queues a trial can fill, and that the machine has AIO slots for.
pub fn candidates(baseline: Point, ranks: u32, tensor: Size) -> Vec<Point> {
    let most_threads = (cpus::allowed().len() as u32 / ranks).max(1);
    let queues = u64::from(ranks * most_threads.max(baseline.threads))
        * baseline.op.directions().len() as u64;
    let deepest = limits::aio_slots()
        .map_or(u64::MAX, |(in_use, limit)| limit.saturating_sub(in_use) / queues);
    let mut points = tune::candidates(baseline, most_threads);
    points.retain(|point| {
        let in_flight = point.block_size.0 * u64::from(point.queue_depth * point.threads);
        in_flight <= tensor.0.max(64 << 10) && u64::from(point.queue_depth) <= deepest.max(1)
    });
    points
}

impl Sizes {
    /// One that covers every trial, so that all can be refused before the first.
    pub fn request(
        &self,
        mut request: Request,
        typed: &Settings,
        ops: &[Op],
        points: &[Point],
    ) -> Result<Request, Failure> {
        request.workload.size = self.finals;
        if !typed.has("file_size") {
            request.workload.file_size = self.finals;
        }
        (request.workload.warmup, request.workload.effort) = (0, Effort::Loops(1));
        request.points = ops
            .iter()
            .flat_map(|op| points.iter().map(|point| Point { op: *op, ..*point }))
            .collect();
        // For the ceiling.
        request.points.push(Point {
            engine: Engine::Auto,
            queue_depth: 32,
            block_size: Size(MIB),
            ..request.points[0]
        });
        request.check_limits()?;
        Ok(request)
    }
}
