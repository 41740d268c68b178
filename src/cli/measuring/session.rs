//! Carries out a plan: the common part of every command that measures.

use std::path::{Path, PathBuf};

use super::harvest::{Harvest, SharedHarvest};
use super::progress::Progress;
use super::watchdog::{self, Watchdog};
use super::{preview, ready};
use crate::bench::{Halt, Rig};
use crate::cli::console;
use crate::cli::failure::{Failure, Status};
use crate::logs::write::log_text;
use crate::model::measurement::Measurement;
use crate::model::prose::counted;
use crate::model::row::Row;
use crate::model::warning::CUT_SHORT;
use crate::plan::{Plan, Step};

/// Says what cut the work short after `progress`, and leaves at once if the kernel is stuck.
pub fn explain(halt: &Halt, watchdog: &Watchdog, progress: String) -> Status {
    let status = match halt {
        Halt::Stopped | Halt::Abandoned => watchdog.explain_stop(Some(progress)),
        Halt::Failed(_) | Halt::Stuck(_) => {
            console::failure(&Failure::failed(
                halt,
                "remove that cause; dmesg shows a drive's errors",
            ));
            Status::Failed
        }
    };
    if matches!(halt, Halt::Abandoned | Halt::Stuck(_)) {
        watchdog::leave_despite_the_kernel(status);
    }
    status
}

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

/// How a session ended. It keeps the rig, since letting go of that may take long.
pub struct Ending {
    session: Session,
    done: usize,
    planned: Option<usize>,
    has_failed_point: bool,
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
        (harvest, Ending { session: self, done, planned, has_failed_point })
    }
}

impl Ending {
    pub fn is_complete(&self) -> bool {
        !self.session.is_over()
    }

    /// As `conclude`, after further work that may have failed too.
    pub fn conclude_after(self, outcomes: impl IntoIterator<Item = Result<(), Failure>>) -> Status {
        let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
        failures.iter().for_each(console::failure);
        match self.conclude() {
            interrupted @ Status::Interrupted { .. } => interrupted,
            status => failures.iter().map(|failure| failure.status).fold(status, |worst, next| {
                std::cmp::max_by_key(worst, next, |status| status.code())
            }),
        }
    }

    /// Says why the session ended early, if it did. Call it after printing the results.
    pub fn conclude(self) -> Status {
        let Session { rig, watchdog, halt, failure, .. } = self.session;
        failure.iter().for_each(console::failure);
        let progress = match self.planned {
            Some(planned) => format!("{} of {planned} points", self.done),
            None => counted(self.done, "trial"),
        };
        let status = match &halt {
            Some(halt) => explain(halt, &watchdog, progress),
            None if self.has_failed_point => Status::Failed,
            None => Status::Done,
        };
        watchdog.leave(status, rig)
    }
}
