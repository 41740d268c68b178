//! An arm is one point in one place. Its log pools its turns.

use std::rc::Rc;

use crate::logs::folder::LogFolder;
use crate::measure::judge_passes;
use crate::model::measurement::{Measurement, Timing};
use crate::model::pooling::pool;
use crate::model::run_options::RunLength;
use crate::model::stats::median;
use crate::model::steady_state::SteadyState;
use crate::model::warning::{BEFORE_FALL, CUT_SHORT, Warning};
use crate::plan::Step;

/// Where a log is saved, and under what name.
pub type LogFile = (Rc<LogFolder>, String);

pub struct Arm {
    pub step: Step,
    /// Which of the scheduler's runners measures it.
    pub side: usize,
    pub turns: Vec<Turn>,
    /// Until then, its log says that it was cut short.
    pub is_finished: bool,
    /// Whether its log has its fresh turns. It has none until all leaders have had theirs.
    pub(super) is_leader: bool,
    pub(super) fall: Option<FallSeen>,
    /// Between the turns of the arms that it was measured with.
    pub(super) usual_spread: Option<f64>,
    pub(super) file: Option<LogFile>,
    pub(super) is_saved: bool,
    /// Whether there is a `--max-write`.
    pub(super) is_capped: bool,
    /// Its place in the results.
    pub(super) row: Option<usize>,
    /// The bytes of `--max-write` that are kept for its planned turns.
    pub(super) promised: u64,
}

pub struct Turn {
    /// Counts the turns of all arms.
    pub serial: usize,
    /// Whether it measures a leader afresh.
    pub is_fresh: bool,
    /// With the work before and after it.
    pub wall_seconds: f64,
    pub measurement: Measurement,
}

/// A fall of the drive's speed, by the turns' serial numbers.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct FallSeen {
    pub burst_end: usize,
    pub lasting_from: usize,
    pub after_gib: f64,
}

impl Turn {
    pub fn timing(&self) -> Option<&Timing> {
        self.measurement.outcome.as_ref().ok()
    }

    /// With the untimed ones.
    pub fn passes(&self) -> f64 {
        self.timing().map_or(0.0, |timing| timing.passes.count() as f64 + timing.warmup_passes)
    }

    /// With the untimed ones.
    pub fn bytes(&self) -> f64 {
        let per_pass = |it: &Timing| it.passes.bytes() as f64 / it.passes.count().max(1) as f64;
        self.timing().map_or(0.0, per_pass) * self.passes()
    }
}

impl Arm {
    pub(super) fn new(step: Step, side: usize, file: Option<LogFile>, is_capped: bool) -> Self {
        let (turns, is_finished, is_leader, fall, usual_spread, is_saved, row, promised) =
            Default::default();
        Self {
            step,
            side,
            turns,
            is_finished,
            is_leader,
            fall,
            usual_spread,
            file,
            is_saved,
            is_capped,
            row,
            promised,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.turns.last().is_some_and(|turn| turn.timing().is_none())
    }

    /// The turns that count: all of them, or those after the drive's speed fell.
    pub fn lasting(&self, is_fresh: bool) -> impl DoubleEndedIterator<Item = &Turn> + Clone {
        let from = self.fall.map_or(0, |fall| fall.lasting_from);
        self.turns.iter().filter(move |turn| turn.is_fresh == is_fresh && turn.serial >= from)
    }

    /// What its log says. `None` before its first turn.
    pub fn measurement(&self) -> Option<Measurement> {
        if self.has_failed() {
            return Some(self.turns.last()?.measurement.clone());
        }
        let mut whole = pooled(self.listed()).map(|it| self.in_context(it)).or_else(|| {
            let mut early = pooled(self.turns.iter().filter(|turn| !turn.is_fresh))?;
            let message = "the drive slowed down later in the run, and this point was not \
                           measured again after that, so its speed is one that does not last; \
                           measure fewer points, or raise --max-write";
            early.warnings.push(Warning::new(BEFORE_FALL, message));
            Some(early)
        })?;
        if let Some(warning) = self.early_end(&whole)
            && whole.warnings.iter().all(|own| own.code != warning.code && own.code != CUT_SHORT)
        {
            whole.warnings.push(warning);
        }
        let fresh = pooled(self.lasting(true).filter(|_| self.is_leader));
        whole.fresh = fresh.map(|fresh| self.in_context(fresh).into());
        Some(whole)
    }

    /// A fall that did not last has left more passes than `--loops` asks for.
    fn listed(&self) -> impl Iterator<Item = &Turn> {
        let mut passes = 0;
        self.lasting(false).take_while(move |turn| {
            let length = turn.measurement.options.length;
            let is_over = matches!(length, RunLength::Loops(loops) if passes >= u64::from(loops));
            passes += turn.timing().map_or(0, |timing| timing.passes.count());
            !is_over
        })
    }

    fn early_end(&self, whole: &Measurement) -> Option<Warning> {
        let (passes, options) = (&whole.outcome.as_ref().ok()?.passes, &whole.options);
        let is_short = match options.length {
            RunLength::Time(time) => passes.seconds() < time.as_secs_f64(),
            RunLength::Loops(loops) => passes.count() < loops.into(),
            RunLength::Auto => false,
        };
        let is_capped = self.is_capped && is_short && !options.steady && whole.point.op.writes();
        match self.is_finished {
            true => (is_capped && !whole.point.is_paced()).then(Warning::write_capped),
            false => Some(Warning::cut_short()),
        }
    }

    /// Adds what only all arms together can show.
    fn in_context(&self, mut lasting: Measurement) -> Measurement {
        let Ok(timing) = &mut lasting.outcome else { return lasting };
        let op = self.step.point.op;
        timing.each_side(op, |way, side| {
            side.usual_spread = self.usual_spread;
            let Some(fall) = self.fall else { return };
            let early = self.turns.iter().filter(|turn| turn.serial < fall.burst_end);
            let sides = early.filter_map(Turn::timing).flat_map(|it| it.by_direction(op));
            let speeds = sides.filter(|(own, _)| *own == way).map(|(_, it)| it.speed());
            side.steady_state = Some(SteadyState {
                burst_speed: median(speeds),
                steady_speed: Some(side.speed()),
                fall_after_gib: Some(fall.after_gib),
            });
        });
        lasting
    }
}

fn pooled<'a>(turns: impl Iterator<Item = &'a Turn>) -> Option<Measurement> {
    let mut whole = pool(&Vec::from_iter(turns.map(|turn| &turn.measurement)))?;
    judge_passes(&mut whole);
    Some(whole)
}
