//! Replays the steps as turns, so that those before a fall of the drive's speed do not count.

use std::ops::RangeInclusive;

use super::workload::Replay;
use crate::commands::Context;
use crate::commands::measuring::scheduler::{Arm, Scheduler, Turn};
use crate::commands::measuring::turn_length::{OUTLASTING_BYTES, OUTLASTING_SECONDS};
use crate::deepspeed::traffic::StepTime;
use crate::measure::workload::Extent;
use crate::model::duration;
use crate::model::stats::median;

/// With more steps than this, a turn has several.
const MOST_TURNS: u64 = 100;
/// Shorter steps are no job that anyone waits for, and are not repeated to outlast a burst.
const SHORTEST_STEP: f64 = 0.1;
/// A last step that took this many times as long as the usual one may be the start of a fall.
const SLOWING: f64 = 1.3;

/// Gives the times of the steps that count.
pub fn take(
    scheduler: &mut Scheduler<Replay>,
    arm: usize,
    steps: RangeInclusive<u32>,
    context: &dyn Context,
) -> Vec<StepTime> {
    let ((fewest, most), mut times) = (steps.into_inner(), Vec::<Vec<StepTime>>::new());
    let (fewest, most) = (u64::from(fewest), u64::from(most));
    scheduler.promise(arm, Extent::of(fewest, None));
    loop {
        let done = times.iter().map(Vec::len).sum::<usize>() as u64;
        let extent = Extent::of(fewest.div_ceil(MOST_TURNS).min(most - done), None);
        let is_due = done < fewest || (done < most && !has_settled(&scheduler.arms[arm], fewest));
        let goes_on = is_due && scheduler.round(&[arm], false, |_| Some(extent));
        if scheduler.arms[arm].turns.len() > times.len() {
            times.push(std::mem::take(&mut scheduler.runners[0].workload.times));
            scheduler.look_for_fall(&[arm]);
        }
        let Some(turn) = times.last().filter(|it| goes_on && !it.is_empty()) else { break };
        let (done, seconds) = (done + turn.len() as u64, duration::rounded(turn[0].seconds));
        context.progress(format_args!("[{done}/{}] {seconds} per step", fewest.max(done)));
    }
    scheduler.finish(&[arm]);
    let early = times.len() - scheduler.arms[arm].lasting(false).count();
    times.into_iter().skip(early).flatten().collect()
}

fn has_settled(arm: &Arm, fewest: u64) -> bool {
    let seconds = |turn: &Turn| Some(turn.timing()?.passes.seconds());
    let lasting: Vec<_> = arm.lasting(false).filter_map(seconds).collect();
    let Some((last, earlier)) = lasting.split_last() else { return false };
    let has_outlasted = arm.turns.iter().filter_map(seconds).sum::<f64>() >= OUTLASTING_SECONDS
        || arm.turns.iter().map(Turn::bytes).sum::<f64>() >= OUTLASTING_BYTES;
    let is_slowing = median(earlier.iter().copied()).is_some_and(|it| *last > SLOWING * it);
    *last < SHORTEST_STEP || (lasting.len() as u64 >= fewest && has_outlasted && !is_slowing)
}
