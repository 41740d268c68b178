//! Carries out a plan: the common part of every command that measures.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::ending::{self, Ending};
use super::progress::Progress;
use super::results::{Results, SharedResults};
use super::retries::Retries;
use super::watchdog::Watchdog;
use super::{preview, ready};
use crate::cli::console;
use crate::commands::failure::Failure;
use crate::logs::name::log_name;
use crate::logs::write::log_text;
use crate::measure::{RunError, Runner};
use crate::model::measurement::Measurement;
use crate::model::row::Row;
use crate::model::warning::CUT_SHORT;
use crate::plan::{Plan, Step};

pub struct Session {
    pub runner: Runner,
    watchdog: Watchdog,
    fingerprint: String,
    is_quiet: bool,
    pub results: SharedResults,
    /// Why the runner is of no more use.
    halt: Option<RunError>,
    /// The first failure to save a log, whose figure is in the results all the same.
    unsaved: Option<Failure>,
    pub retries: Retries,
}

impl Session {
    /// Takes the disk space, which can still be refused.
    pub fn open(plan: &Plan, watchdog: Watchdog, is_quiet: bool) -> Result<Self, Failure> {
        let setup = ready::setup(plan, &watchdog);
        let (runner, fingerprint) =
            (Runner::open(setup, &plan.request.points)?, plan.identity().fingerprint());
        let (results, halt, unsaved) = Default::default();
        let retries = Retries::few();
        Ok(Self { runner, watchdog, fingerprint, is_quiet, results, halt, unsaved, retries })
    }

    pub fn announce(&self, plan: &Plan, log_dir: Option<&Path>) {
        if !self.is_quiet {
            preview::summary(plan).iter().for_each(console::say);
            log_dir
                .iter()
                .for_each(|path| console::say(format_args!("logs:    {}", path.display())));
        }
    }

    /// Starts from `earlier`, and has `print` show the results should the main thread hang.
    pub fn gather(&self, earlier: Results, print: impl FnOnce(Results) + Send + 'static) {
        let results = self.results.clone();
        *results.lock() = earlier;
        self.watchdog.on_hang(move || print(results.take()));
    }

    /// `keep` gets each log as soon as it exists, and says where it put it.
    pub fn measure(
        mut self,
        steps: &[Step],
        mut keep: impl FnMut(&Measurement, &str) -> Result<Option<PathBuf>, Failure>,
    ) -> (Results, Ending) {
        let planned = self.results.lock().rows.len() + steps.len();
        let mut progress = Progress::new(steps.len(), self.is_quiet);
        for step in steps {
            let Some(measurement) = self.step(step, &mut keep) else { break };
            progress.advance(&measurement);
        }
        drop(progress);
        self.finish(Some(planned))
    }

    /// `None` once the session cannot go on.
    pub fn step(
        &mut self,
        step: &Step,
        keep: impl FnOnce(&Measurement, &str) -> Result<Option<PathBuf>, Failure>,
    ) -> Option<Measurement> {
        let measurement = self.measure_undisturbed(step)?;
        let log = log_text(&measurement, &self.fingerprint);
        let file = keep(&measurement, &log).unwrap_or_else(|failure| {
            self.unsaved.get_or_insert(failure);
            None
        });
        self.results.lock().add(file.as_deref(), &log);
        if is_cut_short(&measurement) {
            self.halt = Some(RunError::Stopped);
        }
        Some(measurement).filter(|_| self.halt.is_none())
    }

    /// The last try that ended, which is a disturbed one only if measuring again did not help.
    fn measure_undisturbed(&mut self, step: &Step) -> Option<Measurement> {
        let mut last = None;
        for tries in 1.. {
            let began = Instant::now();
            let measurement = match self.runner.measure(&step.point, step.round) {
                Ok(measurement) => last.insert(measurement),
                Err(halt) => {
                    self.halt = Some(halt);
                    break;
                }
            };
            let Some(reason) = self.retries.reason(&measurement.warnings, tries) else { break };
            if is_cut_short(measurement) || !self.runner.reserve_another_try(&step.point) {
                break;
            }
            if !self.is_quiet {
                let name = log_name(&step.point, step.round);
                let name = name.trim_end_matches(".txt");
                console::say(format_args!("note: measuring {name} again [{}]", reason.code));
            }
            self.retries.wait(tries, began, &self.watchdog.stop);
        }
        last
    }

    pub fn is_over(&self) -> bool {
        self.halt.is_some()
    }

    pub fn finish(self, planned: Option<usize>) -> (Results, Ending) {
        self.watchdog.stand_down();
        let results = self.results.take();
        let (done, has_failed_point) =
            (results.rows.len(), results.rows.iter().any(Row::is_failed));
        let Self { runner, watchdog, halt, unsaved, .. } = self;
        let no_drive = ending::no_drive(&results.rows);
        (
            results,
            Ending { runner, watchdog, halt, unsaved, no_drive, done, planned, has_failed_point },
        )
    }
}

fn is_cut_short(measurement: &Measurement) -> bool {
    measurement.warnings.iter().any(|warning| warning.code == CUT_SHORT)
}
