//! Fits the tensors and the candidates to the drive, the machine and the budget.

use std::time::Duration;

use super::request::TuneRequest;
use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::commands::measuring::prepare;
use crate::commands::measuring::turn_length::least_turn_bytes;
use crate::deepspeed::swapper::FULL;
use crate::host::{cpus, limits, memory, mount};
use crate::measure::Runner;
use crate::measure::workload::Extent;
use crate::model::engine::Engine;
use crate::model::op::Op;
use crate::model::point::Point;
use crate::model::run_options::{RunLength, RunOptions};
use crate::model::size::{GIB, MIB, Size};
use crate::model::warning::Warning;
use crate::plan::Request;

/// The largest block that is searched.
const SMALLEST: u64 = 16 * MIB;
/// A state file of a default config.
const LARGEST: u64 = 4 * GIB;
/// How many turns of each kind would fill the budget.
const VALIDATION_PASSES: f64 = 160.0;
const SEARCH_PASSES: f64 = 600.0;

/// The tensors of one rank.
pub struct Sizes {
    pub search: Size,
    validation: Size,
    /// The passes of a turn.
    pub search_loops: u64,
    pub validation_loops: u64,
}

impl Sizes {
    /// `speed` is in bytes per second.
    pub fn choose(request: &TuneRequest, speed: f64) -> Self {
        let TuneRequest { base, budget, .. } = request;
        let (tensors, dirs) = (base.most_workers(), &base.dirs);
        let cap = request.max_write.filter(|_| request.goal.writes());
        let bytes = (speed * budget.as_secs_f64()).min(cap.map_or(f64::MAX, |cap| cap.0 as f64));
        let per_budget = bytes / (tensors * dirs.len() as u64) as f64;
        let spaces = dirs
            .iter()
            .filter_map(|dir| mount::free_space(dir))
            .chain(memory::available().map(|(space, _)| space));
        let space =
            spaces.min().map_or(u64::MAX, |space| space.0 / 4 / tensors / dirs.len() as u64);
        let given_file = request.file_size.map_or(u64::MAX, |size| size.0);
        let file = swap_file(request);
        let most = file.min(space).min(given_file);
        let in_whole_blocks =
            |bytes: f64, most: u64| ((bytes as u64).min(most) / SMALLEST).max(1) * SMALLEST;
        let validation = match request.size {
            Some(size) => size.0,
            None => in_whole_blocks(per_budget / VALIDATION_PASSES, most).min(given_file).min(file),
        };
        let search = in_whole_blocks(per_budget / SEARCH_PASSES, validation).min(validation);
        let loops =
            |turns: f64, size: u64| (per_budget / turns / size as f64).clamp(1.0, 1000.0) as u64;
        let least = if cap.is_some() { 0.0 } else { least_turn_bytes(speed) };
        let least_loops = (least / (validation * tensors * dirs.len() as u64) as f64).ceil() as u64;
        Self {
            search: Size(search),
            validation: Size(validation),
            search_loops: loops(SEARCH_PASSES, search),
            validation_loops: loops(VALIDATION_PASSES, validation).max(least_loops),
        }
    }

    /// Only those whose queues a trial can fill, and that the machine has AIO slots for.
    pub fn candidates(&self, request: &TuneRequest) -> Vec<Point> {
        let (baseline, ranks) = (request.baseline(), request.ranks);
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
    pub fn warning(&self, request: &TuneRequest) -> Option<Warning> {
        let needed = Size(request.baseline().bytes_in_flight().min(swap_file(request) / 2));
        let message = format!(
            "a tensor of {} cannot fill the queue of your config or of DeepSpeed's defaults, \
             so the gain may be too high; give --size {needed} or more",
            self.validation
        );
        (self.validation < needed).then(|| Warning::new("small-tensor", message))
    }

    /// A request that covers every trial, so that all are checked before the first.
    pub fn covering_request(
        &self,
        request: &TuneRequest,
        candidates: &[Point],
    ) -> Result<Request, Failure> {
        let (mut all, points) =
            (request.base.clone(), [&[request.baseline()], candidates].concat());
        all.options.size = self.validation;
        all.options.file_size = request.file_size.unwrap_or(self.validation);
        all.options.skips_warmup = true;
        all.points = (request.goal.ops().iter())
            .flat_map(|op| points.iter().map(|point| Point { op: *op, ..*point }))
            .collect();
        // For the ceiling.
        let (engine, queue_depth, block_size) = (Engine::Auto, 32, Size(MIB));
        all.points.push(Point { engine, queue_depth, block_size, ..all.points[0] });
        all.check_limits()?;
        Ok(all)
    }
}

/// DeepSpeed's queues run empty after each file, so the tensor is no larger than the job's files.
fn swap_file(request: &TuneRequest) -> u64 {
    let typical = request.step.as_ref().and_then(|step| step.own_traffic().typical_file());
    let state_file = request.job.file.config.sub_group_size.saturating_mul(FULL).max(SMALLEST);
    LARGEST.min(typical.map_or(state_file, |size| size.next_multiple_of(MIB)))
}

/// The most that finding the rough speed writes. It reads if the writes are capped.
pub fn probe_writes(request: &TuneRequest) -> u64 {
    probe(request).options.size.0 * u64::from(request.ranks)
}

fn probe(TuneRequest { base, budget, max_write, .. }: &TuneRequest) -> Request {
    let size = base.options.size.min(Size(SMALLEST));
    let length = RunLength::Time((*budget / 50).min(Duration::from_millis(300)));
    let options = RunOptions { size, file_size: size, length, warmup: 0, ..base.options.clone() };
    let op = if max_write.is_some() { Op::Read } else { base.points[0].op };
    Request { options, points: vec![Point { op, ..base.points[0] }], ..base.clone() }
}

/// In bytes per second. Should it fail, the trials will too, and say why.
pub fn rough_speed(request: &TuneRequest, context: &dyn Context) -> Result<f64, Failure> {
    let plan = prepare::plan(probe(request))?;
    let mut runner = Runner::open(prepare::setup(&plan, context), &plan.request.points)?;
    let measured = runner.measure(&plan.request.points[0], 1, Extent::default()).ok();
    Ok(measured.and_then(|it| it.outcome.ok()).map_or(0.0, |timing| timing.speed() * GIB as f64))
}
