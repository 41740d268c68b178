//! Replays a step's traffic on every rank at once.

mod rank;

use std::sync::atomic::Ordering;
use std::time::Instant;

pub use self::rank::memory_needed;
use self::rank::{Lap, Rank};
use super::audit::{Auditor, Claim};
use super::binding;
use super::depth::{Blocking, Serial};
use super::fill::Filling;
use super::runner::Setup;
use super::supervise::RunError;
use crate::commands::swap::traffic::{Stage, StepTime, Traffic};
use crate::engine::Tensor;
use crate::host;
use crate::model::measurement::Timing;
use crate::model::op::{Direction, Op};
use crate::model::passes::Pass;
use crate::model::point::{Pages, Point};
use crate::model::refusal::Refusal;
use crate::model::warning::Warning;

pub struct Replay<'a> {
    setup: Setup,
    point: Point,
    traffic: &'a Traffic,
    ranks: Vec<Rank>,
}

impl<'a> Replay<'a> {
    /// Takes the disk space. The ranks take turns among the folders.
    pub fn open(
        setup: Setup,
        point: Point,
        traffic: &'a Traffic,
        ranks: u32,
    ) -> Result<Self, Refusal> {
        setup.survey.check_writes(&Point { op: op_of(traffic), ..point })?;
        let targets = (0..).zip(setup.survey.targets.iter().cycle().take(ranks as usize));
        let open = |(number, target)| Rank::open(&setup, &point, traffic, target, number);
        let ranks = targets.map(open).collect::<Result<_, _>>()?;
        Ok(Self { setup, point, traffic, ranks })
    }

    /// Gives the self-check's warnings.
    pub fn run(
        &mut self,
        steps: u32,
        mut after_each: impl FnMut(&StepTime),
    ) -> Result<Vec<Warning>, RunError> {
        let op = op_of(self.traffic);
        let point = Point { op, ..self.point };
        let serial = Blocking::default().find(&point, self.traffic.starts_empty, &self.setup)?;
        let orders = self.ranks.iter().map(Rank::filling).filter(|_| !self.traffic.starts_empty);
        let filling = Filling::start(orders.collect(), self.ranks[0].file_size, &self.setup)?;
        self.ranks.iter_mut().try_for_each(Rank::prepare)?;
        filling.finish()?;
        let lacking = [self.lack_of_huge_pages(), self.lack_of_depth(serial)?];
        self.setup.continued.store(false, Ordering::Relaxed);
        let auditor = Auditor::new(&self.setup.survey.targets);
        let (mut watch, mut timing) = (auditor.watch(), Timing::default());
        for _ in 0..steps {
            self.ranks
                .iter_mut()
                .try_for_each(|rank| rank.begin_step(self.traffic.starts_empty))?;
            let (mut time, mut busy) = (StepTime::default(), Pass::default());
            for stage in self
                .traffic
                .stages
                .iter()
                .flat_map(|stage| std::iter::repeat_n(stage, stage.repeats as usize))
            {
                busy = busy.followed_by(self.play(stage, &mut time)?);
                watch.look();
            }
            timing.passes.add(busy);
            after_each(&time);
        }
        let evidence = watch.finish();
        timing.audit.cached_percent = self.ranks[0].cached_share().map(|share| 100.0 * share);
        evidence.record(
            &mut timing.audit,
            op.directions(),
            timing.passes.bytes(),
            timing.passes.seconds(),
        );
        let claim = Claim {
            setup: &self.setup,
            point: &point,
            cpus: host::machine().cpus.len(),
            timing: &timing,
        };
        let known = self.setup.survey.warnings.iter().cloned();
        Ok(known.chain(lacking.into_iter().flatten()).chain(evidence.warnings(&claim)).collect())
    }

    fn lack_of_depth(&mut self, serial: Option<Serial>) -> Result<Option<Warning>, RunError> {
        let (engine, depth) =
            (self.setup.survey.resolve(self.point.engine), self.point.queue_depth);
        let workers = self.ranks[0].kernel_workers()?;
        Ok(serial.and_then(|serial| Some(serial.limit(engine, depth, workers)?.1)))
    }

    fn lack_of_huge_pages(&self) -> Option<Warning> {
        if self.point.pages == Pages::Normal {
            return None;
        }
        let addresses: Vec<_> =
            self.ranks.iter().flat_map(Rank::buffers).map(Tensor::address).collect();
        let smallest = self.ranks.iter().flat_map(Rank::buffers).map(Tensor::capacity).min()?;
        binding::lack_of_huge_pages(host::memory::huge_page_share(&addresses)?, smallest)
    }

    /// Gives the bytes that really moved, and the time that was not computing.
    fn play(&mut self, stage: &Stage, time: &mut StepTime) -> Result<Pass, RunError> {
        let start = Instant::now();
        let laps: Vec<Result<Lap, RunError>> = std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for rank in &mut self.ranks {
                threads.push(
                    std::thread::Builder::new().spawn_scoped(scope, move || rank.play(stage)),
                );
            }
            let join = |thread: std::io::Result<std::thread::ScopedJoinHandle<_>>| match thread {
                Ok(thread) => thread
                    .join()
                    .unwrap_or_else(|_| Err(RunError::Stuck("a rank's thread crashed".into()))),
                Err(cause) => Err(RunError::no_thread(cause)),
            };
            threads.into_iter().map(join).collect()
        });
        let wall = start.elapsed().as_secs_f64();
        let (laps, halts): (Vec<_>, Vec<_>) = laps.into_iter().partition(Result::is_ok);
        let is_stuck = |halt: &RunError| matches!(halt, RunError::Stuck(_) | RunError::Abandoned);
        if let Some(worst) = halts.into_iter().filter_map(Result::err).max_by_key(is_stuck) {
            return Err(worst);
        }
        let laps: Vec<_> = laps.into_iter().flatten().collect();
        let sum = |figure: fn(&Lap) -> f64| laps.iter().map(figure).sum::<f64>();
        // The slowest rank ends a stage, but which round it is slow in is chance.
        let slowest = laps.iter().map(|lap| lap.seconds).fold(0.0, f64::max);
        time.seconds += slowest * sum(|lap| lap.weighted_seconds) / sum(|lap| lap.seconds);
        for (phase, seconds) in laps.iter().flat_map(|lap| &lap.phases) {
            *time.phases.entry(phase).or_default() += seconds / laps.len() as f64;
        }
        let seconds = wall - sum(|lap| lap.idle_seconds) / laps.len() as f64;
        Ok(Pass { start: 0.0, seconds, bytes: laps.iter().map(|lap| lap.bytes).sum() })
    }
}

fn op_of(traffic: &Traffic) -> Op {
    if traffic.bytes(Direction::Write) > 0 { Op::Mixed } else { Op::Read }
}
