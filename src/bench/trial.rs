//! The passes of one point: warm-up, then timed and watched.

use std::time::{Duration, Instant};

use super::audit::{Auditor, Evidence};
use super::pass::Mover;
use super::supervise::Halt;
use super::timing::{Stopwatch, span_of};
use crate::engine::Latencies;
use crate::model::course::{Course, has_levelled};
use crate::model::measurement::Timing;
use crate::model::passes::Passes;
use crate::model::warning::{CUT_SHORT, Warning};
use crate::model::workload::Effort;

/// Asking a drive for its temperature takes milliseconds.
const SECONDS_BETWEEN_LOOKS: f64 = 1.0;
/// A point that is stopped any sooner is quickly measured again.
const SECONDS_WORTH_KEEPING: f64 = 10.0;

/// Is called after the warm-up with the length of its last pass, and returns when the timed passes
/// are to start. It may give them another time.
pub type Gate<'a> = &'a mut dyn FnMut(Option<f64>) -> Result<Option<Duration>, Halt>;

pub struct Trial<'a> {
    pub timing: Timing,
    pub evidence: Evidence<'a>,
    /// Why it did not end as it was meant to.
    pub ending: Option<Warning>,
}

pub fn run<'a>(mut mover: Mover, auditor: &'a Auditor, gate: Gate) -> Result<Trial<'a>, Halt> {
    let (setup, point) = (mover.setup, mover.point);
    let workload = &setup.workload;
    let (mut last_warmup, mut warmup_seconds) = (f64::INFINITY, 0.0);
    for _ in 0..workload.warmup {
        let (start, end) = span_of(&mover.pass(false)?);
        last_warmup = (end - start).as_secs_f64();
        warmup_seconds += last_warmup;
    }
    // A point that failed may have left some behind.
    mover.take_latencies()?;
    let effort = gate(Some(last_warmup).filter(|seconds| seconds.is_finite()))?
        .map_or(workload.effort, Effort::Time);
    let (released, mut last_end) = (Instant::now(), Instant::now());
    let (wanted, time) = match effort {
        Effort::Time(time) => (u64::MAX, Some(time.as_secs_f64())),
        Effort::Loops(_) | Effort::Auto => (workload.passes_at(last_warmup), None),
    };
    let most = wanted.min(setup.write_pass_cap.filter(|_| point.op.writes()).unwrap_or(u64::MAX));
    let is_over = |passes: &Passes| time.is_some_and(|time| passes.seconds() >= time);
    // A burst is level too, so the whole file must have been moved.
    let is_steady = |passes: &Passes| {
        workload.steady && passes.count() >= setup.geometry.stretches && has_levelled(passes)
    };

    mover.moved_bytes = 0;
    let ways = point.op.directions();
    let new_stopwatch = |lanes| Stopwatch::new(lanes, setup.survey.targets.len());
    let mut stopwatch = new_stopwatch(mover.lanes.len());
    let mut sides: Vec<_> = ways
        .iter()
        .filter(|_| ways.len() > 1)
        .map(|_| new_stopwatch(mover.lanes.len() / 2))
        .collect();
    let cpu_waits = mover.cpu_waits()?;
    let (mut watch, mut next_look, mut was_stopped) = (auditor.watch(), 0.0, false);
    while stopwatch.passes().count() < most && !is_over(stopwatch.passes()) {
        let seconds = stopwatch.passes().seconds();
        if seconds >= next_look && (time.is_some() || seconds >= SECONDS_BETWEEN_LOOKS) {
            next_look = seconds + SECONDS_BETWEEN_LOOKS;
            watch.look();
            if is_steady(stopwatch.passes()) {
                break;
            }
        }
        let tallies = match mover.pass(true) {
            Err(Halt::Stopped) if time.is_some() && seconds >= SECONDS_WORTH_KEEPING => {
                was_stopped = true;
                break;
            }
            passed => passed?,
        };
        stopwatch.add(&tallies);
        last_end = span_of(&tallies).1;
        sides
            .iter_mut()
            .zip(tallies.chunks(tallies.len().div_ceil(2)))
            .for_each(|(side, own)| side.add(own));
    }
    let evidence = watch.finish();
    let latencies = mover.take_latencies()?;
    let mut timing =
        stopwatch.finish(&latencies.iter().cloned().reduce(Latencies::merge).unwrap_or_default());
    (timing.warmup_seconds, timing.span_seconds) =
        (warmup_seconds, (last_end - released).as_secs_f64());
    timing.cpu_seconds = timing.cpu_seconds.filter(|_| mover.binding.has_cpu_counted);
    let course = |timing: &Timing| time.map(|_| Course::of(&timing.passes));
    timing.course = course(&timing);
    // The process has one CPU clock, and both sides move the same bytes.
    let cpu_seconds = timing.cpu_seconds.map(|all| all / 2.0);
    let sides = sides.into_iter().zip(&latencies).map(|(side, latencies)| side.finish(latencies));
    timing.sides =
        sides.map(|side| Timing { cpu_seconds, course: course(&side), ..side }).collect();
    let waited =
        mover.cpu_waits()?.into_iter().zip(cpu_waits).filter_map(|(now, then)| Some(now? - then?));
    timing.audit.cpu_wait_percent = waited
        .reduce(f64::max)
        .map(|seconds| (100.0 * seconds / timing.passes.seconds()).min(100.0));
    timing.audit.cached_percent = mover.cached_percent();
    evidence.record(&mut timing.audit, ways, mover.moved_bytes, timing.passes.seconds());
    timing.audit.foreign_bytes = timing.audit.foreign_bytes.filter(|_| !setup.shares_drives);
    let ending = match (time, is_steady(&timing.passes), is_over(&timing.passes)) {
        _ if was_stopped => {
            Some(Warning::new(CUT_SHORT, "the point was stopped before its --time"))
        }
        (Some(_), false, false) => {
            Some(Warning::new("write-capped", "--max-write ended the point before its --time"))
        }
        (Some(_), false, true) if workload.steady => Some(Warning::new(
            "not-steady",
            "--time ran out before the speed had levelled over the whole file; give it longer",
        )),
        _ => None,
    };
    Ok(Trial { timing, evidence, ending })
}
