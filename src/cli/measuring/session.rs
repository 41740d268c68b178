//! Carries out a plan: the common part of every command that measures.

use std::path::{Path, PathBuf};

use super::ending::Ending;
use super::harvest::{Harvest, SharedHarvest};
use super::progress::Progress;
use super::watchdog::Watchdog;
use super::{preview, ready};
use crate::bench::{Halt, Rig};
use crate::cli::console;
use crate::cli::failure::Failure;
use crate::logs::write::log_text;
use crate::model::measurement::Measurement;
use crate::model::row::Row;
use crate::model::warning::CUT_SHORT;
use crate::plan::{Plan, Step};

pub struct Session {
    pub rig: Rig,
    watchdog: Watchdog,
    fingerprint: String,
    is_quiet: bool,
    pub harvest: SharedHarvest,
    /// Why the rig is of no more use.
    halt: Option<Halt>,
    /// Why the rest of the plan was not measured.
    failure: Option<Failure>,
}

impl Session {
    /// Takes the disk space, which can still be refused.
    pub fn open(plan: &Plan, watchdog: Watchdog, is_quiet: bool) -> Result<Self, Failure> {
        let setup = ready::setup(plan, &watchdog);
        let (rig, fingerprint) =
            (Rig::open(setup, &plan.request.points)?, plan.identity().fingerprint());
        let (harvest, halt, failure) = Default::default();
        Ok(Self { rig, watchdog, fingerprint, is_quiet, harvest, halt, failure })
    }

    pub fn announce(&self, plan: &Plan, log_dir: Option<&Path>) {
        if !self.is_quiet {
            preview::summary(plan).iter().for_each(console::say);
            log_dir
                .iter()
                .for_each(|path| console::say(format_args!("logs:    {}", path.display())));
        }
    }

    /// Starts from `earlier`, and has `print` show the harvest should the main thread hang.
    pub fn gather(&self, earlier: Harvest, print: impl FnOnce(Harvest) + Send + 'static) {
        let harvest = self.harvest.clone();
        *harvest.lock() = earlier;
        self.watchdog.on_hang(move || print(harvest.take()));
    }

    /// `keep` gets each log as soon as it exists, and says where it put it.
    pub fn measure(
        mut self,
        steps: &[Step],
        mut keep: impl FnMut(&Measurement, &str) -> Result<Option<PathBuf>, Failure>,
    ) -> (Harvest, Ending) {
        let planned = self.harvest.lock().rows.len() + steps.len();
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
        let mut measurement = self
            .rig
            .measure(&step.point, step.round)
            .map_err(|halt| self.halt = Some(halt))
            .ok()?;
        let log = log_text(&measurement, &self.fingerprint);
        match keep(&measurement, &log) {
            Ok(file) => self.harvest.lock().add(file.as_deref(), &log),
            Err(failure) => {
                // Nobody could check or resume a figure that has no log.
                measurement.outcome = Err(failure.cause.clone());
                self.harvest.lock().add(None, &log_text(&measurement, &self.fingerprint));
                self.failure = Some(failure);
                return None;
            }
        }
        if measurement.warnings.iter().any(|warning| warning.code == CUT_SHORT) {
            self.halt = Some(Halt::Stopped);
        }
        Some(measurement).filter(|_| self.halt.is_none())
    }

    pub fn is_over(&self) -> bool {
        self.halt.is_some() || self.failure.is_some()
    }

    pub fn finish(self, planned: Option<usize>) -> (Harvest, Ending) {
        self.watchdog.stand_down();
        let harvest = self.harvest.take();
        let (done, has_failed_point) =
            (harvest.rows.len(), harvest.rows.iter().any(Row::is_failed));
        let Self { rig, watchdog, halt, failure, .. } = self;
        (harvest, Ending { rig, watchdog, halt, failure, done, planned, has_failed_point })
    }
}
