//! Tries points on the real drive, each as an ordinary log.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use super::wishes::Wishes;
use crate::cli::console;
use crate::commands::failure::Failure;
use crate::commands::measuring::progress::Progress;
use crate::commands::measuring::retries::Retries;
use crate::commands::measuring::session::Session;
use crate::commands::measuring::{ending, log_dir};
use crate::commands::tune::search::{Objective, Sample, search};
use crate::logs::folder::LogFolder;
use crate::logs::name::log_name;
use crate::model::op::Op;
use crate::model::point::Point;
use crate::model::run_options::RunLength;
use crate::model::size::{GIB, Size};
use crate::plan::Step;

/// More say that the drive has failed, and not some settings.
const MOST_FAILURES: u32 = 5;

pub struct Trials {
    pub session: Session,
    folder: LogFolder,
    /// What one trial consists of.
    ops: &'static [Op],
    rounds: HashMap<Point, u32>,
    raced: HashSet<Point>,
    failures: u32,
    is_file_size_chosen: bool,
    /// Why no advice can come of these trials.
    pub spoiled: Option<Failure>,
    search: Range<Instant>,
    /// The first trial fills the files, which a large `--file-size` makes longer than any budget.
    filling: Duration,
    fallbacks: Progress,
    is_quiet: bool,
}

/// All of one trial's operations together.
pub struct Outcome {
    /// In GiB/s.
    pub speed: f64,
    cpu_per_gib: f64,
    /// Its places in the results.
    pub rows: Range<usize>,
}

impl Trials {
    pub fn new(mut session: Session, folder: LogFolder, wishes: &Wishes, is_quiet: bool) -> Self {
        let (rounds, raced, failures, spoiled, filling) = Default::default();
        let (search, fallbacks) = (Instant::now()..Instant::now(), Progress::new(0, true));
        session.retries = Retries::many();
        Self {
            session,
            folder,
            ops: wishes.ops,
            rounds,
            raced,
            failures,
            is_file_size_chosen: wishes.request.workload.is_file_size_chosen,
            spoiled,
            search,
            filling,
            fallbacks,
            is_quiet,
        }
    }

    /// The time that went into filling the files, and into trials that were measured again.
    pub fn off_budget(&self) -> Duration {
        self.filling + self.session.retries.lost
    }

    pub fn race(
        &mut self,
        candidates: &[Point],
        size: Size,
        loops: u32,
        end: Instant,
    ) -> Option<Point> {
        self.say(format_args!("searching, with a tensor of {size}"));
        self.session.runner.reshape(size, RunLength::Loops(loops));
        self.search = Instant::now()..end;
        search(candidates, self, &mut fastrand::Rng::new()).filter(|_| !self.is_over())
    }

    /// How many different points the search tried.
    pub fn tried(&self) -> usize {
        self.raced.len()
    }

    pub fn say(&self, progress: impl std::fmt::Display) {
        if !self.is_quiet {
            console::say(progress);
        }
    }

    fn is_over(&self) -> bool {
        self.session.is_over() || self.failures >= MOST_FAILURES || self.spoiled.is_some()
    }

    /// `None` if it failed, or the command is ending.
    pub fn measure(&mut self, point: &Point) -> Option<Outcome> {
        let first_row = self.session.results.lock().rows.len();
        let (mut gib, mut seconds, mut cpu_seconds) = (0.0, 0.0, 0.0);
        for op in Some(self.ops).filter(|_| !self.is_over())? {
            let point = Point { op: *op, ..*point };
            let round = *self.rounds.entry(point).and_modify(|round| *round += 1).or_insert(1);
            let keep = |_: &_, log: &str| {
                log_dir::save(&self.folder, &log_name(&point, round), log).map(Some)
            };
            let measurement = self.session.step(&Step { point, round }, keep)?;
            self.fallbacks.note_fallbacks(&measurement);
            if measurement.outcome.is_ok() {
                self.spoiled = ending::no_advice(&measurement.warnings, self.is_file_size_chosen);
            }
            self.spoiled.is_none().then_some(())?;
            let timing = measurement.outcome.inspect_err(|_| self.failures += 1).ok()?;
            gib += timing.passes.bytes() as f64 / GIB as f64;
            seconds += timing.passes.seconds();
            cpu_seconds += timing.cpu_seconds.unwrap_or(0.0);
        }
        Some(Outcome {
            speed: gib / seconds,
            cpu_per_gib: cpu_seconds / gib,
            rows: first_row..first_row + self.ops.len(),
        })
    }
}

impl Objective for Trials {
    fn try_out(&mut self, point: &Point) -> Option<Sample> {
        let outcome = self.measure(point);
        if self.raced.is_empty() {
            self.filling = self.search.start.elapsed().saturating_sub(self.session.retries.lost);
        }
        self.raced.insert(*point);
        let Outcome { speed, cpu_per_gib, .. } = outcome?;
        Some(Sample { speed, cpu_per_gib })
    }

    fn spent(&self) -> f64 {
        let whole = (self.search.end - self.search.start).as_secs_f64();
        if self.is_over() || whole == 0.0 {
            1.0
        } else {
            self.search.start.elapsed().saturating_sub(self.off_budget()).as_secs_f64() / whole
        }
    }
}
