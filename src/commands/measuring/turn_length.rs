//! How long an arm's next turn is.

use super::scheduler::{Arm, Turn};
use crate::measure::workload::Extent;
use crate::model::measurement::Timing;
use crate::model::run_options::{RunLength, RunOptions};
use crate::model::size::GIB;

/// Without `--loops` or `--time`, a turn lasts until it has moved so many GiB, within these bounds
/// in seconds. On a slow volume, a single request would be much of a shorter one.
const TURN_GIB: f64 = 1.0 / 32.0;
const TURN_SECONDS: [f64; 2] = [0.07, 0.25];
/// A short run on a slow volume goes on until it has either, so that a short burst can end.
pub const OUTLASTING_SECONDS: f64 = 10.0;
pub const OUTLASTING_BYTES: f64 = GIB as f64;

pub fn turn_seconds(arm: &Arm) -> f64 {
    let speed = arm.turns.last().and_then(Turn::timing).map_or(f64::INFINITY, Timing::speed);
    (TURN_GIB / speed).clamp(TURN_SECONDS[0], TURN_SECONDS[1])
}

/// What a turn must move for the moment before it to be a small part of it, at so many bytes a
/// second.
pub fn least_turn_bytes(speed: f64) -> f64 {
    (TURN_GIB * GIB as f64).min(TURN_SECONDS[1] * speed)
}

/// The timed passes and seconds of its lasting turns, if it has any.
pub fn totals(arm: &Arm, is_fresh: bool) -> Option<(u64, f64)> {
    let each = arm.lasting(is_fresh).filter_map(Turn::timing);
    let totals = each.map(|timing: &Timing| (timing.passes.count(), timing.passes.seconds()));
    totals.reduce(|all, own| (all.0 + own.0, all.1 + own.1))
}

/// An equal part of what `--loops` or `--time` leave for so many `turns`, after the warm-up or a
/// lead-in. If nothing is left but the turn `is_needed`, it is one pass.
pub fn part_of(
    arm: &Arm,
    is_fresh: bool,
    (options, cap): (&RunOptions, Option<u64>),
    (turns, is_needed): (u64, bool),
) -> Option<Extent> {
    let (passes, seconds) = totals(arm, is_fresh).unwrap_or_default();
    let most = cap.filter(|_| arm.step.point.op.writes()).unwrap_or(*options.pass_range().end());
    let (passes_left, seconds_left) = match options.length {
        RunLength::Time(time) => (most.saturating_sub(passes), Some(time.as_secs_f64() - seconds)),
        _ => (most.saturating_sub(passes), None),
    };
    let part = match passes_left > 0 && seconds_left.is_none_or(|left| left > 0.0) {
        true => Extent::of(passes_left.div_ceil(turns), seconds_left.map(|it| it / turns as f64)),
        false => is_needed.then_some(Extent::of(1, None))?,
    };
    let (warmup, lead_in) = if arm.turns.is_empty() { (options.warmup, 0) } else { (0, 1) };
    Some(Extent { warmup, lead_in, ..part })
}
