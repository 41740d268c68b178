//! Takes any set of arms through turns in random order, and keeps each arm's log up to date.
//!
//! Every command that measures on one node is this scheduler with arms and turns of its own.

mod across_arms;
mod arm;
pub mod journal;
mod logs;
mod retries;
mod write_cap;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::Instant;

use itertools::Itertools;

pub use self::arm::{Arm, LogFile, Turn};
pub use self::journal::Journal;
pub use self::retries::Retries;
use super::prepare;
use super::results::{Results, SharedResults};
use crate::commands::failure::{Failure, Status};
use crate::commands::{Context, Event, Outcome};
use crate::logs::name::log_name;
use crate::measure::tensor_pass::TensorPass;
use crate::measure::workload::{Extent, Workload};
use crate::measure::{RunError, Runner};
use crate::model::flaw::is_cut_short;
use crate::model::measurement::Measurement;
use crate::model::prose::counted;
use crate::model::refusal::Refusal;
use crate::model::row::Row;
use crate::output::Document;
use crate::plan::{Plan, Step};

/// Arms are known by their place in `arms`.
pub struct Scheduler<'a, W = TensorPass> {
    /// One for each side.
    pub runners: Vec<Runner<W>>,
    pub arms: Vec<Arm>,
    pub results: SharedResults,
    pub retries: Retries,
    pub journal: Option<Journal>,
    /// Whether a round has its arms in the order given.
    pub keeps_order: bool,
    /// How many logs each side is to have, if that is known.
    pub planned_logs: Option<usize>,
    /// The part of the whole command that the next round is, if progress is to be shown.
    pub progress: Option<Range<f64>>,
    context: &'a dyn Context,
    fingerprints: Vec<String>,
    turns_taken: usize,
    last_turn_end: Instant,
    /// Why no more turns can be taken.
    error: Option<RunError>,
    /// The first failure to save a log. Its figure is in the results all the same.
    unsaved: Option<Failure>,
    noted_fallbacks: HashSet<String>,
}

impl<'a> Scheduler<'a> {
    /// A side for each plan. Takes the disk space, which can still be refused.
    pub fn open(plans: &[&Plan], context: &'a dyn Context) -> Result<Self, Refusal> {
        let open = |plan: &&Plan| Runner::open(prepare::setup(plan, context), &plan.request.points);
        Ok(Self::with_runners(plans.iter().map(open).try_collect()?, plans, context))
    }
}

impl<'a, W: Workload> Scheduler<'a, W> {
    pub fn with_runners(
        runners: Vec<Runner<W>>,
        plans: &[&Plan],
        context: &'a dyn Context,
    ) -> Self {
        Self {
            runners,
            arms: Vec::new(),
            results: SharedResults::default(),
            retries: Retries::few(),
            journal: None,
            keeps_order: false,
            planned_logs: None,
            progress: None,
            context,
            fingerprints: plans.iter().map(|plan| plan.identity().fingerprint()).collect(),
            turns_taken: 0,
            last_turn_end: Instant::now(),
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

    pub fn add(&mut self, step: Step, side: usize, file: Option<LogFile>) -> usize {
        self.arms.push(Arm::new(step, side, file, self.runners[side].setup.writes_left.is_some()));
        self.arms.len() - 1
    }

    /// Gives each arm the turn that it needs, if any, in random order. An arm that then needs no
    /// other is finished. Says whether any turn was taken.
    pub fn round(
        &mut self,
        arms: &[usize],
        is_fresh: bool,
        need: impl Fn(&Arm) -> Option<Extent>,
    ) -> bool {
        let (order, before) = (self.shuffled(arms), self.turns_taken);
        for (done, arm) in (1..).zip(&order) {
            let own = Some(&self.arms[*arm]).filter(|own| !own.has_failed() && !self.is_over());
            let Some(extent) = own.and_then(&need) else { continue };
            if !self.turn(*arm, extent, is_fresh) {
                continue;
            }
            let own = &self.arms[*arm];
            let is_whole =
                own.turns.last().is_some_and(|turn| !is_cut_short(&turn.measurement.warnings));
            let is_last = own.has_failed() || (is_whole && need(own).is_none());
            if is_last {
                self.mark_finished(*arm);
            }
            self.save(*arm);
            self.show_progress(*arm, f64::from(done) / order.len() as f64);
        }
        self.turns_taken > before && !self.is_over()
    }

    /// Arms stay together where changing between them is slow, or would let a volume save up
    /// credit: by operation, kind of pages, polling and use of the page cache.
    fn shuffled(&self, arms: &[usize]) -> Vec<usize> {
        let (mut order, mut groups) = (arms.to_vec(), HashMap::new());
        if !self.keeps_order {
            fastrand::shuffle(&mut order);
        }
        order.sort_by_cached_key(|arm| {
            let (point, next) = (self.arms[*arm].step.point, groups.len());
            let op = *groups.entry((point.op, None)).or_insert(next);
            (
                op,
                *groups
                    .entry((point.op, Some((point.pages, point.poll, point.io))))
                    .or_insert(next),
            )
        });
        order
    }

    /// False if it was stopped, or `--max-write` leaves no room for it.
    fn turn(&mut self, arm: usize, mut extent: Extent, is_fresh: bool) -> bool {
        let options = &self.runners[self.arms[arm].side].setup.options;
        if options.pauses() || options.warmup == 0 || !self.has_room(arm, extent) {
            extent.lead_in = 0;
        }
        let measured = self.has_room(arm, extent).then(|| self.measure_undisturbed(arm, extent));
        let Some(measurement) = measured.flatten() else { return false };
        self.note_fallbacks(&measurement);
        let passes = measurement.outcome.as_ref().map_or(0, |timing| timing.passes.count());
        self.release(arm, Extent { warmup: extent.warmup, ..Extent::of(passes, None) });

        // Filling the files is no part of the turn.
        let io = measurement.outcome.as_ref().map_or(0.0, |it| it.span_seconds + it.warmup_seconds);
        let since = std::mem::replace(&mut self.last_turn_end, Instant::now());
        let wall_seconds = since.elapsed().as_secs_f64().min(2.0 * io);
        let turn = Turn { serial: self.turns_taken, is_fresh, wall_seconds, measurement };
        let own = &mut self.arms[arm];
        if let Some((journal, (_, name))) = self.journal.as_mut().zip(own.file.as_ref()) {
            journal.add(name, &turn);
        }
        own.turns.push(turn);
        self.turns_taken += 1;
        true
    }

    /// The last try that ended, which is a disturbed one only if measuring again did not help.
    fn measure_undisturbed(&mut self, arm: usize, extent: Extent) -> Option<Measurement> {
        let (&Arm { step, side, .. }, mut last) = (&self.arms[arm], None);
        for tries in 1.. {
            let began = Instant::now();
            let measurement = match self.runners[side].measure(&step.point, step.round, extent) {
                Ok(measurement) if is_cut_short(&measurement.warnings) => {
                    self.error = Some(RunError::Stopped);
                    // A whole try or turn says more than part of the next.
                    return last.or(self.arms[arm].turns.is_empty().then_some(measurement));
                }
                Ok(measurement) => last.insert(measurement),
                Err(error) => {
                    self.error = Some(error);
                    break;
                }
            };
            let reason = self.retries.reason(&measurement.warnings, tries);
            let Some(reason) = reason.filter(|_| self.has_room(arm, extent)) else { break };
            let (name, code) = (self.name(arm), &reason.code);
            self.context.progress(format_args!(
                "note: measuring {name} again [{code}], since something else slowed it \
                 down"
            ));
            self.retries.wait(tries, began, &self.context.signals().stop);
        }
        last
    }

    /// These arms have had the turns that they were to get.
    pub fn finish(&mut self, arms: &[usize]) {
        for arm in arms {
            if !self.is_over() && !self.arms[*arm].is_finished {
                self.mark_finished(*arm);
                self.save(*arm);
            }
        }
    }

    fn mark_finished(&mut self, arm: usize) {
        self.release(arm, Extent::of(u64::MAX, None));
        self.arms[arm].is_finished = true;
    }

    /// `done` is the share of the round.
    fn show_progress(&self, arm: usize, done: f64) {
        let Arm { step, turns, .. } = &self.arms[arm];
        let Some(Range { start, end }) = self.progress else { return };
        let result = turns.last().and_then(Turn::timing).map_or("failed".into(), |timing| {
            let sides = timing.by_direction(step.point.op);
            sides.map(|(_, side)| format!("{:.2}", side.speed())).join(" and ") + " GiB/s"
        });
        let (share, latest) =
            (start + (end - start) * done, format!("{}: {result}", self.name(arm)));
        self.context.emit(Event::Advanced { share, latest: &latest });
    }

    pub fn name(&self, arm: usize) -> String {
        let Arm { step, side, .. } = &self.arms[arm];
        let of_log = || log_name(&step.point, step.round).trim_end_matches(".txt").to_owned();
        self.runners[*side].workload.name(&step.point).unwrap_or_else(of_log)
    }

    /// Each is noted once.
    fn note_fallbacks(&mut self, measurement: &Measurement) {
        let fallbacks = measurement.method.fallbacks.iter();
        let new = fallbacks.filter(|it| self.noted_fallbacks.insert(it.code.to_string()));
        new.for_each(|it| self.context.note(format_args!("{} [{}]", it.message, it.code)));
    }

    /// Whether a stop or a failure of a runner has ended it early.
    pub fn is_over(&self) -> bool {
        self.error.is_some()
    }

    /// The outcome still lacks its document.
    pub fn conclude(self) -> (Results, Outcome) {
        // A copy, since the watchdog needs them until the command has returned.
        let results = self.results.lock().clone();
        let has_failed = results.rows.iter().any(Row::is_failed);
        let mut outcome = Outcome::from(if has_failed { Status::Failed } else { Status::Done });
        outcome.failures.extend(self.unsaved);
        if let Some(error) = &self.error {
            let done = self.arms.iter().filter(|arm| arm.is_finished).count();
            let [done, all] = [done, self.arms.len()].map(|arms| arms / self.runners.len());
            let points = self.planned_logs.map(|_| format!("{done} of {all} points"));
            let turns = counted(self.turns_taken, "turn");
            outcome =
                outcome.halted(error, points.map_or(turns.clone(), |it| format!("{it} ({turns})")));
        } else if let Some(journal) = self.journal {
            journal.remove();
        }
        let resources = self.runners.into_iter().map(Runner::into_resources);
        (results, resources.fold(outcome, Outcome::keep))
    }
}
