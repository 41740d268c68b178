//! The passes of one point: warm-up, then timed and watched.

use super::audit::{Auditor, Evidence};
use super::pass::Mover;
use super::supervise::Halt;
use super::timing::{Stopwatch, span_of};
use crate::model::course::{Course, has_levelled};
use crate::model::measurement::Timing;
use crate::model::passes::Passes;
use crate::model::point::Direction;
use crate::model::warning::Warning;
use crate::model::workload::Effort;

/// Asking a drive for its temperature takes milliseconds.
const SECONDS_BETWEEN_LOOKS: f64 = 1.0;

pub struct Trial<'a> {
    pub timing: Timing,
    pub evidence: Evidence<'a>,
    /// Why it did not end as it was meant to.
    pub ending: Option<Warning>,
}

pub fn run<'a>(mut mover: Mover, auditor: &'a Auditor) -> Result<Trial<'a>, Halt> {
    let (setup, point) = (mover.setup, mover.point);
    let workload = &setup.workload;
    let (mut last_warmup, mut warmup_seconds) = (f64::INFINITY, 0.0);
    for _ in 0..workload.warmup {
        let (start, end) = span_of(&mover.pass(false)?);
        last_warmup = (end - start).as_secs_f64();
        warmup_seconds += last_warmup;
    }
    let (wanted, time) = match workload.effort {
        Effort::Time(time) => (u64::MAX, Some(time.as_secs_f64())),
        Effort::Loops(_) | Effort::Auto => (workload.passes_at(last_warmup), None),
    };
    let most = wanted
        .min(setup.write_pass_cap.filter(|_| point.op == Direction::Write).unwrap_or(u64::MAX));
    let is_over = |passes: &Passes| time.is_some_and(|time| passes.seconds() >= time);
    // A burst is level too, so the whole file must have been moved.
    let is_steady = |passes: &Passes| {
        workload.steady && passes.count() >= setup.geometry.stretches && has_levelled(passes)
    };
    // A point that failed may have left some behind.
    mover.take_latencies()?;
    mover.moved_bytes = 0;
    let mut stopwatch = Stopwatch::new(mover.lanes.len(), setup.survey.targets.len());
    let (mut watch, mut next_look) = (auditor.watch(), 0.0);
    while stopwatch.passes().count() < most && !is_over(stopwatch.passes()) {
        let seconds = stopwatch.passes().seconds();
        if seconds >= next_look && (time.is_some() || seconds >= SECONDS_BETWEEN_LOOKS) {
            next_look = seconds + SECONDS_BETWEEN_LOOKS;
            watch.look();
            if is_steady(stopwatch.passes()) {
                break;
            }
        }
        stopwatch.add(&mover.pass(true)?);
    }
    let evidence = watch.finish();
    let mut timing = stopwatch.finish(&mover.take_latencies()?);
    timing.warmup_seconds = warmup_seconds;
    timing.cpu_seconds = timing.cpu_seconds.filter(|_| mover.binding.has_cpu_counted);
    timing.course = time.map(|_| Course::of(&timing.passes));
    timing.audit.cached_percent = mover.cached_percent();
    evidence.record(&mut timing.audit, &[point.op], mover.moved_bytes, timing.passes.seconds());
    let ending = match (time, is_steady(&timing.passes), is_over(&timing.passes)) {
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
