//! Fits the tensors and the candidates to the drive, the machine and the budget.

use std::time::Duration;

use super::wishes::Wishes;
use crate::commands::failure::Failure;
use crate::commands::measuring::ready;
use crate::commands::measuring::watchdog::Watchdog;
use crate::commands::swap::swapper::FULL;
use crate::host::{cpus, limits, memory, mount};
use crate::measure::Runner;
use crate::model::engine::Engine;
use crate::model::point::Point;
use crate::model::run_options::{RunLength, RunOptions};
use crate::model::size::{GIB, MIB, Size};
use crate::model::warning::Warning;
use crate::plan::Request;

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

impl Sizes {
    pub fn choose(wishes: &Wishes, watchdog: &Watchdog) -> Result<Self, Failure> {
        let Wishes { request, typed, budget, .. } = wishes;
        let (lanes, dirs) = (request.most_lanes(), &request.dirs);
        let per_budget = rough_speed(request, *budget, watchdog)? * budget.as_secs_f64()
            / (lanes * dirs.len() as u64) as f64;
        let rooms = dirs
            .iter()
            .filter_map(|dir| mount::free_space(dir))
            .chain(memory::available().map(|(room, _)| room));
        let room = rooms.min().map_or(u64::MAX, |room| room.0 / 4 / lanes / dirs.len() as u64);
        let given_file =
            if typed.has("file_size") { request.workload.file_size.0 } else { u64::MAX };
        let most = state_file(wishes).min(room).min(given_file);
        let in_whole_blocks =
            |bytes: f64, most: u64| ((bytes as u64).min(most) / SMALLEST).max(1) * SMALLEST;
        let finals = if typed.has("size") {
            request.workload.size.0
        } else {
            in_whole_blocks(per_budget / FINAL_PASSES, most).min(given_file)
        };
        let search = in_whole_blocks(per_budget / SEARCH_PASSES, finals).min(finals);
        let search_loops = (per_budget / SEARCH_PASSES / search as f64).clamp(1.0, 1000.0) as u32;
        Ok(Self { search: Size(search), search_loops, finals: Size(finals) })
    }

    /// Only those whose queues a trial can fill, and that the machine has AIO slots for.
    pub fn candidates(&self, wishes: &Wishes) -> Vec<Point> {
        let (baseline, ranks) = (wishes.baseline(), wishes.ranks);
        let most_threads = (cpus::allowed().len() as u32 / ranks).max(1);
        let queues = u64::from(ranks * most_threads.max(baseline.threads))
            * baseline.op.directions().len() as u64;
        let deepest = limits::aio_slots()
            .map_or(u64::MAX, |(in_use, limit)| limit.saturating_sub(in_use) / queues);
        let mut points = super::search::candidates(baseline, most_threads);
        points.retain(|point| {
            point.bytes_in_flight() <= self.search.0.max(64 << 10)
                && u64::from(point.queue_depth) <= deepest.max(1)
        });
        points
    }

    /// Says if the baseline is measured with less in flight than training would give it.
    pub fn warning(&self, wishes: &Wishes) -> Option<Warning> {
        let needed = Size(wishes.baseline().bytes_in_flight().min(state_file(wishes) / 2));
        let message = format!(
            "a tensor of {} cannot fill the baseline's queue, so the gain may be too high; give \
             --size {needed} or more",
            self.finals
        );
        (self.finals < needed).then(|| Warning::new("small-tensor", message))
    }

    /// One that covers every trial, so that all can be refused before the first.
    pub fn request(&self, wishes: &Wishes, candidates: &[Point]) -> Result<Request, Failure> {
        let (mut request, points) =
            (wishes.request.clone(), [&[wishes.baseline()], candidates].concat());
        request.workload.size = self.finals;
        if !wishes.typed.has("file_size") {
            request.workload.file_size = self.finals;
        }
        (request.workload.warmup, request.workload.length) = (0, RunLength::Loops(1));
        request.points = wishes
            .ops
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

fn state_file(wishes: &Wishes) -> u64 {
    LARGEST.min(wishes.config.sub_group_size.saturating_mul(FULL))
}

/// In bytes per second. Should it fail, the trials will too, and say why.
fn rough_speed(request: &Request, budget: Duration, watchdog: &Watchdog) -> Result<f64, Failure> {
    let size = request.workload.size.min(Size(SMALLEST));
    let length = RunLength::Time((budget / 50).min(Duration::from_millis(300)));
    let workload =
        RunOptions { size, file_size: size, length, warmup: 0, ..request.workload.clone() };
    let plan = ready::survey(Request { workload, ..request.clone() })?;
    let mut runner = Runner::open(ready::setup(&plan, watchdog), &plan.request.points)?;
    let timing =
        runner.measure(&plan.request.points[0], 1).ok().and_then(|measured| measured.outcome.ok());
    Ok(timing.map_or(0.0, |timing| timing.speed() * GIB as f64))
}
