//! Tries settings on the real drive. A setting is an arm for each operation of the objective.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::request::TuneRequest;
use super::search::{Objective, Standing, search};
use crate::commands::failure::Failure;
use crate::commands::measuring::flaws;
use crate::commands::measuring::scheduler::{Retries, Scheduler, Turn};
use crate::logs::folder::LogFolder;
use crate::logs::name::log_name;
use crate::measure::workload::Extent;
use crate::model::point::Point;
use crate::model::row::Row;
use crate::model::run_options::RunLength;
use crate::model::size::Size;
use crate::plan::Step;

/// This many failed settings mean that the drive has failed.
const MOST_FAILURES: usize = 5;

/// Each has logs of its own, as a round has.
#[derive(Clone, Copy)]
pub enum Phase {
    Search = 1,
    Fresh = 2,
    Confirm = 3,
}

pub struct Trials<'a> {
    pub scheduler: Scheduler<'a>,
    pub request: &'a TuneRequest,
    folder: Rc<LogFolder>,
    arms: HashMap<Step, usize>,
    /// The settings that the search has tried.
    pub searched: Vec<Point>,
    /// Why no advice can come of these trials.
    pub no_advice: Option<Failure>,
    search: Range<Instant>,
    search_turn: Extent,
    /// The bytes that the search may write, and those that it leaves for later.
    search_writes: Option<(u64, u64)>,
    /// The first turn fills the files, which a large `--file-size` makes longer than any budget.
    filling: Duration,
}

impl<'a> Trials<'a> {
    pub fn new(mut scheduler: Scheduler<'a>, folder: LogFolder, request: &'a TuneRequest) -> Self {
        scheduler.retries = Retries::many();
        Self {
            scheduler,
            request,
            folder: folder.into(),
            arms: HashMap::new(),
            searched: Vec::new(),
            no_advice: None,
            search: Instant::now()..Instant::now(),
            search_turn: Extent::default(),
            search_writes: None,
            filling: Duration::ZERO,
        }
    }

    /// The time that went into filling the files, and into turns that were measured again.
    pub fn off_budget(&self) -> Duration {
        self.filling + self.scheduler.retries.lost
    }

    /// A turn has `loops` passes of `size`. The search leaves `kept` bytes of `--max-write`.
    pub fn search(
        &mut self,
        candidates: &[Point],
        (size, loops): (Size, u64),
        (end, kept): (Instant, u64),
    ) -> Option<Point> {
        let runner = &mut self.scheduler.runners[0];
        runner.reshape(size, RunLength::Auto);
        self.search_writes = runner.setup.writes_left.map(|it| (it.0.saturating_sub(kept), kept));
        let lead_in = if self.search_writes.is_some() { 0 } else { loops as u32 };
        self.search_turn = Extent { lead_in, ..Extent::of(loops, None) };
        self.search = Instant::now()..end;
        let first = self.request.baseline();
        let winner = search(first, candidates, self, &mut fastrand::Rng::new());
        self.scheduler.finish(&self.arms.values().copied().collect_vec());
        winner.filter(|_| !self.is_over())
    }

    pub fn is_over(&self) -> bool {
        let failures = self.scheduler.arms.iter().filter(|arm| arm.has_failed()).count();
        self.scheduler.is_over() || failures >= MOST_FAILURES || self.no_advice.is_some()
    }

    fn steps(&self, point: Point, phase: Phase) -> impl Iterator<Item = Step> + use<> {
        let ops = self.request.goal.ops().iter();
        ops.map(move |op| Step { point: Point { op: *op, ..point }, round: phase as u32 })
    }

    /// One for each operation that it has been given a turn in.
    pub fn arms(&self, point: Point, phase: Phase) -> Vec<usize> {
        self.steps(point, phase).filter_map(|step| self.arms.get(&step).copied()).collect()
    }

    /// Gives each of `points` a turn in each operation, unless `deadline` passes first. Says
    /// whether any was taken, and more can follow.
    pub fn measure(
        &mut self,
        points: &[Point],
        (phase, extent): (Phase, Extent),
        deadline: Option<Instant>,
    ) -> bool {
        let steps =
            points.iter().flat_map(|point| self.steps(*point, phase)).unique().collect_vec();
        let mut arms = Vec::new();
        for step in steps {
            let file = (Rc::clone(&self.folder), log_name(&step.point, step.round));
            let add = || self.scheduler.add(step, 0, Some(file));
            arms.push(*self.arms.entry(step).or_insert_with(add));
        }
        let is_in_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
        let has_turns = !self.is_over()
            && self.scheduler.round(&arms, false, |_| is_in_time().then_some(extent));
        let latest = arms.iter().filter_map(|arm| self.scheduler.arms[*arm].turns.last());
        let is_chosen = self.request.file_size.is_some();
        let mut measured = latest.filter(|turn| turn.timing().is_some());
        self.no_advice = (self.no_advice.take()).or_else(|| {
            measured.find_map(|it| flaws::no_advice(&it.measurement.warnings, is_chosen))
        });
        self.of_each_op(phase).iter().for_each(|arms| self.scheduler.look_for_fall(arms));
        has_turns && !self.is_over()
    }

    fn of_each_op(&self, phase: Phase) -> Vec<Vec<usize>> {
        let own = self.arms.iter().filter(|(step, _)| step.round == phase as u32);
        own.map(|(step, arm)| (step.point.op, *arm)).into_group_map().into_values().collect()
    }

    /// The score of each of its lasting turns, the latest first.
    pub fn scores(&self, point: Point, phase: Phase) -> Vec<f64> {
        let arms = self.arms(point, phase).into_iter().map(|arm| &self.scheduler.arms[arm]);
        let mut turns = arms.map(|arm| arm.lasting(false).rev()).collect_vec();
        let mut next = || {
            let each = turns.iter_mut().map(|own| Some(own.next()?.timing()?.speed()));
            self.request.score(&point, &each.collect::<Option<Vec<_>>>()?)
        };
        std::iter::from_fn(&mut next).collect()
    }

    /// `None` if an operation failed or had no turn.
    pub fn rows(&self, point: Point, phase: Phase) -> Option<Vec<Row>> {
        let row = |step| self.scheduler.row(*self.arms.get(&step)?).filter(|it| !it.is_failed());
        self.steps(point, phase).map(row).collect()
    }
}

impl Objective for Trials<'_> {
    fn round(&mut self, points: &[Point]) {
        let is_first = self.searched.is_empty();
        self.searched = self.searched.iter().chain(points).copied().unique().collect();
        let deadline = (!is_first).then(|| self.search.end + self.off_budget());
        let kept = self.search_writes.filter(|_| !is_first).map_or(0, |(_, kept)| kept);
        self.scheduler.runners[0].setup.promised_writes += kept;
        let has_turns = self.measure(points, (Phase::Search, self.search_turn), deadline);
        self.scheduler.runners[0].setup.promised_writes -= kept;
        if is_first {
            let turns = self.scheduler.arms.iter().flat_map(|arm| &arm.turns);
            let busy = Duration::from_secs_f64(turns.map(|turn| turn.wall_seconds).sum());
            self.filling = self.search.start.elapsed().saturating_sub(busy + self.off_budget());
        } else if !has_turns {
            self.search.end = self.search.start;
        }
    }

    fn standings(&self) -> Vec<Standing> {
        let each = self.of_each_op(Phase::Search).into_iter();
        let speeds: HashMap<_, _> =
            each.flat_map(|it| self.scheduler.speeds_without_drift(&it)).collect();
        let standing = |point: &Point| {
            let arms =
                self.arms(*point, Phase::Search).into_iter().map(|it| &self.scheduler.arms[it]);
            let own = arms
                .clone()
                .map(|arm| speeds.get(&arm.step.point).filter(|_| !arm.has_failed()).copied());
            let speed = self.request.score(point, &own.collect::<Option<Vec<_>>>()?)?;
            let turns = arms.flat_map(|arm| &arm.turns).collect_vec();
            let cpu = |turn: &&Turn| turn.timing()?.cpu_per_gib();
            let cpu =
                turns.iter().map(cpu).sum::<Option<f64>>().map(|sum| sum / turns.len() as f64);
            Some(Standing {
                point: *point,
                speed,
                cost: turns[0].measurement.method.effective.cost(cpu),
            })
        };
        self.searched.iter().filter_map(standing).collect()
    }

    fn budget_used(&self) -> f64 {
        let whole = (self.search.end - self.search.start).as_secs_f64();
        if self.is_over() || whole == 0.0 {
            return 1.0;
        }
        let left = self.scheduler.runners[0].setup.writes_left.zip(self.search_writes);
        let of_writes =
            left.filter(|_| self.request.goal.writes()).map_or(0.0, |(left, (all, kept))| {
                1.0 - left.0.saturating_sub(kept) as f64 / all.max(1) as f64
            });
        of_writes.max(
            self.search.start.elapsed().saturating_sub(self.off_budget()).as_secs_f64() / whole,
        )
    }
}
