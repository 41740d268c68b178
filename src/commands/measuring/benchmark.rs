//! Measures steps one by one, repeats the disturbed ones, and keeps their logs.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Instant;

use itertools::Itertools;

use super::prepare;
use super::results::{Results, SharedResults};
use super::retries::Retries;
use crate::commands::failure::{Failure, Status};
use crate::commands::{Context, Event, Outcome};
use crate::logs::name::log_name;
use crate::logs::write::log_text;
use crate::measure::tensor_pass::TensorPass;
use crate::measure::workload::Workload;
use crate::measure::{RunError, Runner};
use crate::model::measurement::Measurement;
use crate::model::prose::counted;
use crate::model::refusal::Refusal;
use crate::model::row::Row;
use crate::model::warning::CUT_SHORT;
use crate::output::Document;
use crate::plan::{Plan, Step};

/// The file that a log was saved as, if any.
pub type Saved = Result<Option<PathBuf>, Failure>;

pub struct Benchmark<'a, W = TensorPass> {
    pub runner: Runner<W>,
    pub results: SharedResults,
    pub retries: Retries,
    context: &'a dyn Context,
    fingerprint: String,
    /// Why the runner cannot go on.
    error: Option<RunError>,
    /// The first failure to save a log. Its figure is in the results all the same.
    unsaved: Option<Failure>,
    noted_fallbacks: HashSet<String>,
}

impl<'a> Benchmark<'a> {
    /// Takes the disk space, which can still be refused.
    pub fn open(plan: &Plan, context: &'a dyn Context) -> Result<Self, Refusal> {
        let runner = Runner::open(prepare::setup(plan, context), &plan.request.points)?;
        Ok(Self::with_runner(runner, plan, context))
    }
}

impl<'a, W: Workload> Benchmark<'a, W> {
    pub fn with_runner(runner: Runner<W>, plan: &Plan, context: &'a dyn Context) -> Self {
        Self {
            runner,
            results: SharedResults::default(),
            retries: Retries::few(),
            context,
            fingerprint: plan.identity().fingerprint(),
            error: None,
            unsaved: None,
            noted_fallbacks: HashSet::new(),
        }
    }

    /// Sets how the results so far are shown if the main thread hangs.
    pub fn on_hang(&self, document: impl FnOnce(Results) -> Document + Send + 'static) {
        let results = self.results.clone();
        self.context.on_hang(Box::new(move || document(results.take())));
    }

    /// Measures each step, with progress. `save` gets each log as soon as it exists.
    pub fn measure(&mut self, steps: &[Step], mut save: impl FnMut(&Measurement, &str) -> Saved) {
        self.context.emit(Event::StepsPlanned(steps.len()));
        for step in steps {
            let Some(measurement) = self.step(step, &mut save) else { break };
            let result = measurement.outcome.as_ref().map_or("failed".into(), |timing| {
                let sides = timing.by_direction(step.point.op);
                sides.map(|(_, side)| format!("{:.2}", side.speed())).join(" and ") + " GiB/s"
            });
            self.context.emit(Event::StepDone { name: &name_of(step), result: &result });
        }
    }

    /// `None` once the benchmark cannot go on.
    pub fn step(
        &mut self,
        step: &Step,
        save: impl FnOnce(&Measurement, &str) -> Saved,
    ) -> Option<Measurement> {
        let measurement = self.measure_undisturbed(step)?;
        let log = log_text(&measurement, &self.fingerprint);
        let file = save(&measurement, &log).unwrap_or_else(|failure| {
            self.unsaved.get_or_insert(failure);
            None
        });
        self.results.lock().add(file.as_deref(), &log);
        self.note_fallbacks(&measurement);
        if is_cut_short(&measurement) {
            self.error = Some(RunError::Stopped);
        }
        Some(measurement).filter(|_| self.error.is_none())
    }

    /// The last try that ended, which is a disturbed one only if measuring again did not help.
    fn measure_undisturbed(&mut self, step: &Step) -> Option<Measurement> {
        let mut last = None;
        for tries in 1.. {
            let began = Instant::now();
            let measurement = match self.runner.measure(&step.point, step.round) {
                // A whole try says more than part of the next.
                Ok(measurement) if is_cut_short(&measurement) && last.is_some() => {
                    self.error = Some(RunError::Stopped);
                    break;
                }
                Ok(measurement) => last.insert(measurement),
                Err(error) => {
                    self.error = Some(error);
                    break;
                }
            };
            let Some(reason) = self.retries.reason(&measurement.warnings, tries) else { break };
            if is_cut_short(measurement) || !self.runner.reserve_another_try(&step.point) {
                break;
            }
            let (name, code) = (name_of(step), &reason.code);
            self.context.progress(format_args!("note: measuring {name} again [{code}]"));
            self.retries.wait(tries, began, &self.context.signals().stop);
        }
        last
    }

    /// Each is noted once, and those that come together share a line.
    fn note_fallbacks(&mut self, measurement: &Measurement) {
        let fallbacks = measurement.method.fallbacks.iter();
        let new = fallbacks.filter(|it| self.noted_fallbacks.insert(it.code.to_string()));
        let messages = new.map(|fallback| &fallback.message).join("; ");
        if !messages.is_empty() {
            self.context.note(messages);
        }
    }

    /// Whether a stop or a failure of the runner has ended it early.
    pub fn is_over(&self) -> bool {
        self.error.is_some()
    }

    /// `planned` is the number of points, if that was known. The outcome still lacks its document.
    pub fn finish(self, planned: Option<usize>) -> (Results, Outcome) {
        // A copy, since the watchdog needs them until the command has returned.
        let results = self.results.lock().clone();
        let has_failed = results.rows.iter().any(Row::is_failed);
        let mut outcome = Outcome::from(if has_failed { Status::Failed } else { Status::Done });
        outcome.failures.extend(self.unsaved);
        if let Some(error) = &self.error {
            let done = results.rows.len();
            let progress =
                planned.map_or(counted(done, "trial"), |all| format!("{done} of {all} points"));
            outcome = outcome.halted(error, progress);
        }
        (results, outcome.keep(self.runner.into_resources()))
    }
}

fn name_of(step: &Step) -> String {
    log_name(&step.point, step.round).trim_end_matches(".txt").to_owned()
}

fn is_cut_short(measurement: &Measurement) -> bool {
    measurement.warnings.iter().any(|warning| warning.code == CUT_SHORT)
}
