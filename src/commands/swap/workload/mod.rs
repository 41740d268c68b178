//! The workload of `swap`: every rank replays a step's traffic, and each step is a pass.

mod handle;
mod rank;
mod source;

use self::handle::Handle;
use self::rank::Rank;
use crate::deepspeed::traffic::{Stage, StepTime, Traffic};
use crate::engine::{Buffer, resident_share};
use crate::measure::recorder::Recorder;
use crate::measure::worker::Worker;
use crate::measure::workload::{Job, Layout, Workload};
use crate::measure::{RunError, Runner, Setup};
use crate::model::engine::Engine;
use crate::model::fact::Fact;
use crate::model::geometry::{Effective, Geometry};
use crate::model::op::Direction;
use crate::model::passes::Passes;
use crate::model::point::Point;
use crate::model::refusal::Refusal;
use crate::model::run_options::{RunLength, RunOptions};
use crate::model::size::Size;
use crate::model::stats::Moments;
use crate::model::value::Value;
use crate::model::warning::Warning;

pub struct Replay<'a> {
    traffic: &'a Traffic,
    ranks: u32,
    /// What the log calls it.
    name: String,
    handles: Vec<Handle>,
    /// Over all tries, so that no two steps write the same data.
    begun_steps: u64,
    /// Of a turn: the steps of the latest try that ended, or else the whole ones of the first.
    pub times: Vec<StepTime>,
}

impl<'a> Replay<'a> {
    pub fn new(
        traffic: &'a Traffic,
        ranks: u32,
        name: String,
        (setup, point): (&Setup, &Point),
    ) -> Self {
        let (alignment, verifies) = (setup.geometry.alignment, setup.options.verify);
        let handle = |largest| Handle::new(largest, point, alignment, verifies);
        let handles = traffic.largest_files().into_iter().map(handle).collect();
        Self { traffic, ranks, name, handles, begun_steps: 0, times: Vec::new() }
    }

    /// For all ranks.
    pub fn memory(&self, point: &Point) -> Size {
        let memory = |handle: &Handle| Buffer::memory_for(handle.bytes().0 as usize, point.pages);
        Size(
            (self.handles.iter().map(memory).sum::<usize>() as u64)
                .saturating_mul(self.ranks.into()),
        )
    }

    /// Takes the disk space. The ranks take turns among the DIRs.
    pub fn open(
        self,
        mut setup: Setup,
        point: &Point,
        length: RunLength,
    ) -> Result<Runner<Self>, Refusal> {
        let (starts_empty, alignment) = (self.traffic.starts_empty, setup.geometry.alignment);
        let size = self.traffic.scratch_size(alignment);
        setup.storage.check_writes(point)?;
        setup.storage.targets.truncate(self.ranks as usize);
        setup.geometry = Geometry { alignment, tensor: size, regions: 1 };
        setup.needs_filling = !starts_empty;
        setup.options = RunOptions {
            size,
            file_size: size,
            length,
            warmup: 0,
            fsync: starts_empty,
            fresh_file: starts_empty,
            ..setup.options
        };
        let buffers: Vec<_> = self.handles.iter().map(Handle::bytes).collect();
        let open = |rank| Worker::open(&setup, rank, size.0, &buffers, point.pages);
        let workers = (0..self.ranks as usize).map(open).collect::<Result<_, _>>()?;
        Ok(Runner::new(setup, workers, self))
    }

    fn step(&mut self, job: &mut Job, recorder: &mut Recorder) -> Result<StepTime, RunError> {
        for Worker { file, path, .. } in job.workers.iter().filter(|_| self.traffic.starts_empty) {
            file.set_len(0).map_err(|cause| {
                RunError::Failed(format!("cannot empty the scratch file in {path:?}: {cause}"))
            })?;
        }
        self.begun_steps += 1;
        let (shared, options) = ((job.setup, job.pool), job.queue_options(true));
        let rank = |worker| Rank::new(shared, worker, &self.handles, options, self.begun_steps);
        let (mut ranks, mut time): (Vec<_>, _) =
            (job.workers.iter_mut().map(rank).collect(), StepTime::default());
        let stages = self.traffic.stages.iter();
        let ran = stages.flat_map(|it| std::iter::repeat_n(it, it.repeats as usize)).try_for_each(
            |stage| {
                time.seconds += run_on_all(&mut ranks, stage)?;
                recorder.sample();
                Ok(())
            },
        );

        let mut intervals: Vec<_> =
            ranks.iter().flat_map(|rank| &rank.intervals).copied().collect();
        recorder.add_pass(&mut intervals, ran.is_ok());
        let stats = ranks.iter().flat_map(|rank| &rank.stats).map(|((id, _), stats)| (*id, *stats));
        recorder.add_stats(&Vec::from_iter(stats));
        for (phase, own) in ranks.iter().flat_map(|rank| &rank.phases) {
            let total = time.phases.entry(phase).or_default();
            total.seconds += own.seconds / f64::from(self.ranks);
            total.bytes += own.bytes;
        }
        ran?;
        let mut stats = Vec::new();
        let verified = ranks
            .iter_mut()
            .filter(|_| job.setup.options.verify)
            .try_for_each(|it| it.verify(&mut stats));
        recorder.add_untimed(&stats);
        verified.map(|()| time)
    }
}

/// Gives the seconds that the stage stands for.
fn run_on_all(ranks: &mut [Rank], stage: &Stage) -> Result<f64, RunError> {
    let (mut times, mut errors) = (Vec::new(), Vec::new());
    std::thread::scope(|scope| {
        let spawn =
            |rank| std::thread::Builder::new().spawn_scoped(scope, || Rank::run(rank, stage));
        for thread in Vec::from_iter(ranks.iter_mut().map(spawn)) {
            match thread.map(|thread| thread.join()) {
                Ok(Ok(Ok(time))) => times.push(time),
                Ok(Ok(Err(error))) => errors.push(error),
                Ok(Err(_)) => errors.push(RunError::Stuck("a rank's thread crashed".into())),
                Err(cause) => errors.push(RunError::no_thread(cause)),
            }
        }
    });
    RunError::worst(errors)?;
    // The slowest rank ends a stage, but which round it is slow in is chance.
    let (seconds, weighted): (Vec<f64>, Vec<f64>) = times.into_iter().unzip();
    let weight = weighted.iter().sum::<f64>() / seconds.iter().sum::<f64>();
    Ok(seconds.into_iter().fold(0.0, f64::max) * weight)
}

impl Workload for Replay<'_> {
    fn layout(&self, _setup: &Setup, point: &Point, engine: Engine) -> Layout {
        let rings = || self.handles.iter().map(|handle| handle.ring(Direction::Read));
        let blocks = rings().map(|ring| ring.blocks).max().unwrap_or(1);
        Layout {
            workers: self.ranks as usize,
            slices: self.handles.iter().map(Handle::slices).collect(),
            effective: Effective {
                threads: point.threads,
                depth: engine.reachable_depth(point.queue_depth).min(blocks),
                block_size: Size(rings().map(|ring| ring.block_size).max().unwrap_or(1).into()),
            },
            appends: self.traffic.starts_empty,
        }
    }

    fn written_per_pass(&self, _setup: &Setup, _point: &Point) -> u64 {
        self.traffic.bytes(Direction::Write).saturating_mul(self.ranks.into())
    }

    fn run(
        &mut self,
        job: &mut Job,
        _length: RunLength,
        recorder: &mut Recorder,
    ) -> Result<Option<Warning>, RunError> {
        let mut times = Vec::new();
        for _ in 0..job.limit.map_or(1, |limit| limit.passes) {
            times.push(self.step(job, recorder).inspect_err(|_| {
                // After a whole try, the runner's caller keeps that one.
                if self.times.is_empty() {
                    self.times = times.clone();
                }
            })?);
        }
        self.times = times;
        Ok(None)
    }

    fn lengthen(&mut self, factors: [f64; 2]) {
        for (time, phase) in itertools::iproduct!(0..self.times.len(), self.traffic.phases()) {
            let StepTime { seconds, phases } = &mut self.times[time];
            let Some(total) = phases.get_mut(phase.name) else { continue };
            let more = total.seconds * (factors[phase.direction as usize] - 1.0);
            (total.seconds, *seconds) = (total.seconds + more, *seconds + more);
        }
    }

    fn keeps_stopped_run(&self, _length: RunLength, _passes: &Passes) -> bool {
        true
    }

    fn cached_share(&self, _setup: &Setup, worker: &Worker) -> Option<f64> {
        resident_share(&worker.file, 0, worker.file_size as usize)
    }

    fn facts(&self, _point: &Point) -> Vec<(Fact, Value)> {
        let steps: Moments = self.times.iter().map(|time| time.seconds).collect();
        let seconds = (steps.count() > 0).then(|| steps.mean());
        vec![(Fact::Workload, self.name.clone().into()), (Fact::StepSeconds, seconds.into())]
    }
}
