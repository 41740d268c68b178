//! The passes of one point: warm-up, then timed and watched.

use std::time::{Duration, Instant};

use super::audit::{Auditor, Evidence, Watch};
use super::pass::Mover;
use super::runner::Setup;
use super::supervise::RunError;
use super::timing::{Stopwatch, span_of};
use crate::engine::{Latencies, Tally};
use crate::model::measurement::Timing;
use crate::model::passes::Passes;
use crate::model::run_options::RunLength;
use crate::model::steady_state::{SteadyState, has_levelled};
use crate::model::warning::{CUT_SHORT, Warning};

/// Asking a drive for its temperature takes milliseconds.
const SECONDS_BETWEEN_LOOKS: f64 = 1.0;
/// A point that is stopped any sooner is quickly measured again.
const SECONDS_WORTH_KEEPING: f64 = 10.0;

/// Is called after the warm-up with the length of its last pass, and returns when the timed passes
/// are to start. It may give them another time.
pub type Gate<'a> = &'a mut dyn FnMut(Option<f64>) -> Result<Option<Duration>, RunError>;

pub struct Trial<'a> {
    pub timing: Timing,
    pub evidence: Evidence<'a>,
    /// Why it did not end as it was meant to.
    pub ending: Option<Warning>,
}

/// When a point's timed passes end.
struct Goal<'a> {
    setup: &'a Setup,
    most_passes: u64,
    /// Only for a point that runs by the clock.
    seconds: Option<f64>,
}

/// The whole point's stopwatch, and for one that goes both ways that of each direction.
struct Clocks {
    whole: Stopwatch,
    sides: Vec<Stopwatch>,
    released: Instant,
    last_end: Instant,
}

pub fn run<'a>(mut mover: Mover, auditor: &'a Auditor, gate: Gate) -> Result<Trial<'a>, RunError> {
    let (setup, ways) = (mover.setup, mover.point.op.directions());
    let (last_warmup, warmup_seconds) = warm_up(&mut mover)?;
    let length = gate(last_warmup)?.map_or(setup.workload.length, RunLength::Time);
    let mut clocks = Clocks::start(&mover);
    let goal = Goal::new(&mover, length, last_warmup);

    let waits_before = mover.cpu_waits()?;
    let mut watch = auditor.watch();
    let ending = time_passes(&mut mover, &goal, &mut clocks, &mut watch)?;
    let evidence = watch.finish();

    let mut timing = Timing { warmup_seconds, ..clocks.finish(&mut mover, &goal)? };
    let (audit, seconds) = (&mut timing.audit, timing.passes.seconds());
    let waits = mover.cpu_waits()?.into_iter().zip(waits_before);
    let longest_wait = waits.filter_map(|(now, then)| Some(now? - then?)).reduce(f64::max);
    audit.cpu_wait_percent = longest_wait.map(|wait| (100.0 * wait / seconds).min(100.0));
    audit.cached_percent = mover.cached_percent();
    evidence.record(audit, ways, mover.moved_bytes, seconds);
    audit.foreign_bytes = audit.foreign_bytes.filter(|_| !setup.shares_drives);
    // The kernel has also counted a part of the pass that was stopped, whose time is left out.
    if ending.as_ref().is_some_and(|ending| ending.code == CUT_SHORT) {
        let one_pass = mover.moved_bytes / timing.passes.count();
        audit.foreign_bytes = audit.foreign_bytes.map(|bytes| bytes.saturating_sub(one_pass));
        (audit.loads, audit.cpu_wait_percent) = (Vec::new(), None);
    }
    Ok(Trial { timing, evidence, ending })
}

/// Gives the length of the last pass, and of all together.
fn warm_up(mover: &mut Mover) -> Result<(Option<f64>, f64), RunError> {
    let (mut last, mut all) = (None, 0.0);
    for _ in 0..mover.setup.workload.warmup {
        let (start, end) = span_of(&mover.pass(false)?);
        all += *last.insert((end - start).as_secs_f64());
    }
    // A point that failed may have left some behind.
    mover.take_latencies()?;
    mover.moved_bytes = 0;
    Ok((last, all))
}

/// Says why they did not end as they were meant to.
fn time_passes(
    mover: &mut Mover,
    goal: &Goal,
    clocks: &mut Clocks,
    watch: &mut Watch,
) -> Result<Option<Warning>, RunError> {
    let (is_by_the_clock, mut next_look) = (goal.seconds.is_some(), 0.0);
    while clocks.passes().count() < goal.most_passes && !goal.is_time_up(clocks.passes()) {
        let seconds = clocks.passes().seconds();
        if seconds >= next_look && (is_by_the_clock || seconds >= SECONDS_BETWEEN_LOOKS) {
            next_look = seconds + SECONDS_BETWEEN_LOOKS;
            watch.look();
            if goal.is_steady(clocks.passes()) {
                break;
            }
        }
        match mover.pass(true) {
            Err(RunError::Stopped) if is_by_the_clock && seconds >= SECONDS_WORTH_KEEPING => {
                return Ok(Some(Warning::new(
                    CUT_SHORT,
                    "the point was stopped before its --time",
                )));
            }
            passed => clocks.add(&passed?),
        }
    }
    Ok(goal.shortfall(clocks.passes()))
}

impl<'a> Goal<'a> {
    fn new(mover: &Mover<'a>, length: RunLength, last_warmup: Option<f64>) -> Self {
        let setup = mover.setup;
        let (wanted, seconds) = match length {
            RunLength::Time(time) => (u64::MAX, Some(time.as_secs_f64())),
            RunLength::Loops(_) | RunLength::Auto => {
                (setup.workload.passes_at(last_warmup.unwrap_or(f64::INFINITY)), None)
            }
        };
        let cap = setup.write_pass_cap.filter(|_| mover.point.op.writes());
        Self { setup, most_passes: wanted.min(cap.unwrap_or(u64::MAX)), seconds }
    }

    fn is_time_up(&self, passes: &Passes) -> bool {
        self.seconds.is_some_and(|seconds| passes.seconds() >= seconds)
    }

    /// A burst is level too, so the whole file must have been moved.
    fn is_steady(&self, passes: &Passes) -> bool {
        let Setup { workload, geometry, .. } = self.setup;
        workload.steady && passes.count() >= geometry.regions && has_levelled(passes)
    }

    fn shortfall(&self, passes: &Passes) -> Option<Warning> {
        if self.seconds.is_none() || self.is_steady(passes) {
            None
        } else if !self.is_time_up(passes) {
            Some(Warning::new("write-capped", "--max-write ended the point before its --time"))
        } else {
            let message =
                "--time ran out before the speed had levelled over the whole file; give it longer";
            self.setup.workload.steady.then(|| Warning::new("not-steady", message))
        }
    }
}

impl Clocks {
    fn start(mover: &Mover) -> Self {
        let (released, lanes) = (Instant::now(), mover.lanes.len());
        let stopwatch = |lanes| Stopwatch::new(lanes, mover.setup.survey.targets.len());
        let sides = match mover.point.op.directions() {
            [_] => Vec::new(),
            both => both.iter().map(|_| stopwatch(lanes / 2)).collect(),
        };
        Self { whole: stopwatch(lanes), sides, released, last_end: released }
    }

    fn passes(&self) -> &Passes {
        self.whole.passes()
    }

    fn add(&mut self, tallies: &[Tally]) {
        self.whole.add(tallies);
        (_, self.last_end) = span_of(tallies);
        for (side, own) in self.sides.iter_mut().zip(tallies.chunks(tallies.len().div_ceil(2))) {
            side.add(own);
        }
    }

    fn finish(self, mover: &mut Mover, goal: &Goal) -> Result<Timing, RunError> {
        let latencies = mover.take_latencies()?;
        let merged = latencies.iter().cloned().reduce(Latencies::merge).unwrap_or_default();
        let whole = self.whole.finish(&merged);
        let steady_state = |timing: &Timing| goal.seconds.map(|_| SteadyState::of(&timing.passes));
        let cpu_seconds = whole.cpu_seconds.filter(|_| mover.binding.has_cpu_counted);
        let side = |(side, latencies): (Stopwatch, &Latencies)| {
            let side = side.finish(latencies);
            // The process has one CPU clock, and both sides move the same bytes.
            Timing {
                cpu_seconds: cpu_seconds.map(|all| all / 2.0),
                steady_state: steady_state(&side),
                ..side
            }
        };
        Ok(Timing {
            span_seconds: (self.last_end - self.released).as_secs_f64(),
            cpu_seconds,
            steady_state: steady_state(&whole),
            sides: self.sides.into_iter().zip(&latencies).map(side).collect(),
            ..whole
        })
    }
}
