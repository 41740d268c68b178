//! Tries points on the real drive, each as an ordinary log.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use super::request::TuneRequest;
use super::search::{Objective, Sample, search};
use crate::commands::failure::Failure;
use crate::commands::measuring::benchmark::Benchmark;
use crate::commands::measuring::retries::Retries;
use crate::commands::measuring::{flaws, log_dir};
use crate::logs::folder::LogFolder;
use crate::logs::name::log_name;
use crate::model::point::Point;
use crate::model::row::Row;
use crate::model::run_options::RunLength;
use crate::model::size::{GIB, Size};
use crate::plan::Step;

/// This many failed trials mean that the drive has failed, and not just some settings.
const MOST_FAILURES: u32 = 5;

pub struct Trials<'a> {
    pub benchmark: Benchmark<'a>,
    folder: LogFolder,
    pub request: &'a TuneRequest,
    rounds: HashMap<Point, u32>,
    /// The points that the search has tried.
    pub searched: HashSet<Point>,
    failures: u32,
    /// Why no advice can come of these trials.
    pub no_advice: Option<Failure>,
    search: Range<Instant>,
    /// The first trial fills the files, which a large `--file-size` makes longer than any budget.
    filling: Duration,
}

/// All of one trial's operations together.
pub struct TrialResult {
    /// In GiB/s.
    pub speed: f64,
    cpu_per_gib: f64,
    pub rows: Vec<Row>,
}

impl<'a> Trials<'a> {
    pub fn new(mut benchmark: Benchmark<'a>, folder: LogFolder, request: &'a TuneRequest) -> Self {
        benchmark.retries = Retries::many();
        Self {
            benchmark,
            folder,
            request,
            rounds: HashMap::new(),
            searched: HashSet::new(),
            failures: 0,
            no_advice: None,
            search: Instant::now()..Instant::now(),
            filling: Duration::ZERO,
        }
    }

    /// The time that went into filling the files, and into trials that were measured again.
    pub fn off_budget(&self) -> Duration {
        self.filling + self.benchmark.retries.lost
    }

    pub fn search(
        &mut self,
        candidates: &[Point],
        size: Size,
        loops: u32,
        end: Instant,
    ) -> Option<Point> {
        self.benchmark.runner.reshape(size, RunLength::Loops(loops));
        self.search = Instant::now()..end;
        search(candidates, self, &mut fastrand::Rng::new()).filter(|_| !self.is_over())
    }

    fn is_over(&self) -> bool {
        self.benchmark.is_over() || self.failures >= MOST_FAILURES || self.no_advice.is_some()
    }

    /// `None` if it failed, or the command is ending.
    pub fn measure(&mut self, point: &Point) -> Option<TrialResult> {
        let first_row = self.benchmark.results.lock().rows.len();
        let (mut gib, mut seconds, mut cpu_seconds) = (0.0, 0.0, 0.0);
        let is_file_size_chosen = self.request.file_size.is_some();
        for op in Some(self.request.goal.ops()).filter(|_| !self.is_over())? {
            let point = Point { op: *op, ..*point };
            let round = *self.rounds.entry(point).and_modify(|round| *round += 1).or_insert(1);
            let save = |_: &_, log: &str| {
                log_dir::save(&self.folder, &log_name(&point, round), log).map(Some)
            };
            let measurement = self.benchmark.step(&Step { point, round }, save)?;
            if measurement.outcome.is_ok() {
                self.no_advice = flaws::no_advice(&measurement.warnings, is_file_size_chosen);
            }
            self.no_advice.is_none().then_some(())?;
            let timing = measurement.outcome.inspect_err(|_| self.failures += 1).ok()?;
            gib += timing.passes.bytes() as f64 / GIB as f64;
            seconds += timing.passes.seconds();
            cpu_seconds += timing.cpu_seconds.unwrap_or(0.0);
        }
        let rows = self.benchmark.results.lock().rows[first_row..].to_vec();
        Some(TrialResult { speed: gib / seconds, cpu_per_gib: cpu_seconds / gib, rows })
    }
}

impl Objective for Trials<'_> {
    fn evaluate(&mut self, point: &Point) -> Option<Sample> {
        let result = self.measure(point);
        if self.searched.is_empty() {
            self.filling = self.search.start.elapsed().saturating_sub(self.benchmark.retries.lost);
        }
        self.searched.insert(*point);
        let TrialResult { speed, cpu_per_gib, .. } = result?;
        Some(Sample { speed, cpu_per_gib })
    }

    fn budget_used(&self) -> f64 {
        let whole = (self.search.end - self.search.start).as_secs_f64();
        if self.is_over() || whole == 0.0 {
            1.0
        } else {
            self.search.start.elapsed().saturating_sub(self.off_budget()).as_secs_f64() / whole
        }
    }
}
