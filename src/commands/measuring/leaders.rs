//! Which of a grid's points are measured afresh.

use itertools::Itertools;

use super::scheduler::Scheduler;
use crate::model::run_options::fastest_leaders;

/// A cheap point is a leader too, if it is this close to the fastest.
const NEAR_THE_TOP: f64 = 0.97;

struct Standing {
    arm: usize,
    without_drift: f64,
    listed: f64,
    cost: f64,
}

/// The fastest once the drift is taken out, the one that the table shows fastest, and the cheapest
/// near the top. `series` also has the arms of earlier rounds.
pub fn among(arms: &[usize], series: &[usize], scheduler: &Scheduler) -> Vec<usize> {
    let speeds = scheduler.speeds_without_drift(series);
    let standing = |&arm: &usize| {
        let measured = scheduler.arms[arm].measurement()?;
        let (timing, without_drift) = (measured.outcome.ok()?, *speeds.get(&measured.point)?);
        let cost = measured.method.effective.cost(timing.cpu_per_gib());
        Some(Standing { arm, without_drift, listed: timing.speed(), cost })
    };
    let mut all = arms.iter().filter_map(standing).collect_vec();
    all.sort_by(|left, right| right.without_drift.total_cmp(&left.without_drift));
    let near = all.iter().filter(|it| it.without_drift >= NEAR_THE_TOP * all[0].without_drift);
    let cheapest = near.min_by(|left, right| left.cost.total_cmp(&right.cost));
    let shown_fastest = all.iter().max_by(|left, right| left.listed.total_cmp(&right.listed));
    let fastest = all.iter().take(fastest_leaders(all.len()));
    fastest.chain(shown_fastest).chain(cheapest).map(|it| it.arm).unique().collect()
}
