//! The turns of a grid: every point gets its share, and then the leaders are measured afresh.
//!
//! What comes next follows from the turns so far alone, so a resumed run goes on where it was.

use std::collections::HashMap;

use itertools::Itertools;

use super::leaders;
use super::scheduler::{Arm, Scheduler, Turn};
use super::turn_length::{OUTLASTING_BYTES, OUTLASTING_SECONDS, part_of, totals, turn_seconds};
use crate::measure::workload::Extent;
use crate::model::run_options::{FEWEST_AUTO_PASSES, RunLength, RunOptions, TURNS};
use crate::plan::Plan;

/// Fewer give no usable margin.
const FEWEST_TURNS: usize = FEWEST_AUTO_PASSES as usize;
const MOST_FRESH_TURNS: usize = 30;
/// Without `--loops` or `--time`, a turn has at most this part of the most passes of a point.
const TURNS_IN_MOST_PASSES: u64 = 8;
/// The rest of the time is for the leaders.
const GRID_SHARE: f64 = 0.87;

/// Measures the scheduler's arms, round after round and one operation after the other: reads
/// between writes would let the drive's write cache recover.
pub fn measure(scheduler: &mut Scheduler, plan: &Plan, with_leaders: bool) {
    scheduler.keeps_order = plan.request.keeps_points_apart;
    // An interrupted run that left only whole logs has had its leaders.
    let is_open = |arm: &Arm| !arm.is_finished || !arm.turns.is_empty();
    let key = |arm: &Arm| (arm.step.round, arm.step.point.op);
    let all = scheduler.arms.iter().enumerate().sorted_by_key(|(_, arm)| key(arm)).collect_vec();
    let mut groups = Vec::new();
    for alike in all.chunk_by(|left, right| key(left.1) == key(right.1)) {
        let arms = alike.iter().filter(|(_, arm)| is_open(arm)).map(|(at, _)| *at).collect_vec();
        let is_last = key(alike[0].1).0 == plan.request.rounds && arms.len() == alike.len();
        let has_leaders = with_leaders && is_last && arms.len() > 1 && plan.request.takes_turns();
        groups.extend((!arms.is_empty()).then_some((key(alike[0].1).1, arms, has_leaders)));
    }
    let count = groups.iter().map(|(_, arms, _)| arms.len()).sum::<usize>() as f64;
    for arm in groups.iter().flat_map(|(_, arms, _)| arms) {
        if !scheduler.arms[*arm].is_finished {
            scheduler.promise(*arm, Extent::whole(&plan.request.options));
        }
    }
    let (mut series, mut start) = (HashMap::<_, Vec<_>>::new(), 0.0);
    for (op, arms, has_leaders) in groups {
        let (series, width) = (series.entry(op).or_default(), arms.len() as f64 / count);
        series.extend(&arms);
        let progress = (count > 1.0).then_some((start, width));
        Group { plan, arms, series, has_leaders, progress }.measure(scheduler);
        start += width;
    }
}

/// The points of one operation in one round.
struct Group<'a> {
    plan: &'a Plan,
    arms: Vec<usize>,
    /// With those of earlier rounds.
    series: &'a [usize],
    has_leaders: bool,
    /// Where its part of the whole run starts, and how large that is.
    progress: Option<(f64, f64)>,
}

impl Group<'_> {
    fn measure(&self, scheduler: &mut Scheduler) {
        let mut is_changed = true;
        loop {
            scheduler.look_for_fall(self.series);
            if self.round(scheduler, &self.arms, false) {
                is_changed = true;
                continue;
            }
            if std::mem::take(&mut is_changed) {
                scheduler.share_spread(&self.arms);
                scheduler.finish(&self.arms);
            }
            let leaders = if self.has_leaders {
                leaders::among(&self.arms, self.series, scheduler)
            } else {
                Vec::new()
            };
            if self.round(scheduler, &leaders, true) {
                continue;
            }
            let has_enough =
                |arm: &usize| scheduler.arms[*arm].lasting(true).count() >= FEWEST_TURNS;
            if leaders.iter().all(has_enough) {
                scheduler.name_leaders(&leaders);
            }
            return;
        }
    }

    fn options(&self) -> &RunOptions {
        &self.plan.request.options
    }

    /// False if these arms need no more turns, or can have none.
    fn round(&self, scheduler: &mut Scheduler, arms: &[usize], is_fresh: bool) -> bool {
        let live =
            arms.iter().copied().filter(|at| !scheduler.arms[*at].has_failed()).collect_vec();
        let count = |arm: &Arm| arm.lasting(is_fresh).count();
        let Some(level) = live.iter().map(|arm| count(&scheduler.arms[*arm])).min() else {
            return false;
        };
        let (options, cap) = (self.options(), self.plan.cost.write_pass_cap);
        // An operation's only point has nothing to take turns with. Without a length it still
        // takes them, to outlast a burst.
        let op = scheduler.arms[live[0]].step.point.op;
        let is_alone = self.plan.request.points.iter().filter(|point| point.op == op).count() == 1
            && options.length != RunLength::Auto;
        if !self.plan.request.takes_turns() || is_alone {
            self.show(scheduler, 0.0, 1.0);
            let whole = |arm: &Arm| arm.turns.is_empty().then_some(Extent::whole(options));
            return scheduler.round(&live, false, whole);
        }
        if options.length != RunLength::Auto {
            let grid = if self.has_leaders { GRID_SHARE } else { 1.0 };
            let (start, width) = if is_fresh { (grid, 1.0 - grid) } else { (0.0, grid) };
            let turns = TURNS.min(*options.pass_range().end()).max(if is_fresh { 3 } else { 1 });
            let at = |level: usize| start + width * (level as f64 / turns as f64).min(1.0);
            self.show(scheduler, at(level), at(level + 1));
            return scheduler.round(&live, is_fresh, |arm| next_part(arm, is_fresh, options, cap));
        }

        let behind = live.iter().copied().filter(|it| count(&scheduler.arms[*it]) == level);
        let (behind, (used, per_turn)) = (behind.collect_vec(), self.time_used(scheduler));
        let after = used + per_turn * behind.len() as f64;
        let has_fresh = |arm: &usize| scheduler.arms[*arm].lasting(true).next().is_some();
        let fits = match is_fresh {
            true => after <= 1.0 && level < MOST_FRESH_TURNS,
            false => after <= GRID_SHARE && !self.arms.iter().any(has_fresh),
        };
        let is_due = fits || level < FEWEST_TURNS || behind.len() < live.len();
        // Leaders are worth beginning only if they get enough turns.
        let rounds = if is_fresh { FEWEST_TURNS.saturating_sub(level).max(1) } else { 1 };
        let Some(extent) = self.short_turn(scheduler, &behind, rounds).filter(|_| is_due) else {
            return false;
        };
        self.show(scheduler, used, if per_turn > 0.0 { after } else { GRID_SHARE / TURNS as f64 });
        scheduler.round(&behind, is_fresh, |arm| match arm.turns.is_empty() {
            true if !options.skips_warmup => {
                Some(Extent { warmup: options.warmup, lead_in: 0, ..extent })
            }
            _ => Some(extent),
        })
    }

    fn show(&self, scheduler: &mut Scheduler, from: f64, to: f64) {
        let within =
            |(start, width): (f64, f64)| start + width * from.min(1.0)..start + width * to.min(1.0);
        scheduler.progress = self.progress.map(within);
    }

    /// Of one point, timed or not.
    fn most_passes(&self, writes: bool) -> u64 {
        let cap = self.plan.cost.write_pass_cap.filter(|_| writes);
        cap.unwrap_or(*self.options().pass_range().end()) + u64::from(self.options().warmup)
    }

    /// `None` if so many `rounds` of these arms would write more than the plan has announced.
    fn short_turn(&self, scheduler: &Scheduler, arms: &[usize], rounds: usize) -> Option<Extent> {
        let (runner, point) =
            (&scheduler.runners[0], |arm: &usize| scheduler.arms[*arm].step.point);
        let bytes = |arms: &[usize], extent| {
            arms.iter().map(|arm| runner.most_written(&point(arm), extent) as f64).sum::<f64>()
        };
        let most = self.most_passes(point(&arms[0]).op.writes());
        let written = |arm: &usize| {
            let passes: f64 = scheduler.arms[*arm].turns.iter().map(Turn::passes).sum();
            passes * bytes(&[*arm], Extent::of(1, None))
        };
        let room =
            bytes(&self.arms, Extent::of(most, None)) - self.arms.iter().map(written).sum::<f64>();
        let is_first = arms.iter().all(|arm| scheduler.arms[*arm].turns.is_empty());
        let passes = ((most - u64::from(self.options().warmup)) / TURNS_IN_MOST_PASSES).max(1);
        let seconds = turn_seconds(&scheduler.arms[arms[0]]);
        let with = |lead_in| Extent { lead_in, ..Extent::of(passes, Some(seconds)) };
        let fits = |extent: &Extent| bytes(arms, *extent) * rounds as f64 <= room;
        [with(passes as u32), with(0)].into_iter().find(fits).or(is_first.then_some(with(0)))
    }

    /// Without `--loops` or `--time`, the points together get the time and the passes that each
    /// would have in one block. This is the share that is used, and what one more turn adds.
    fn time_used(&self, scheduler: &Scheduler) -> (f64, f64) {
        let arms = || self.arms.iter().map(|arm| &scheduler.arms[*arm]);
        let (mut seconds, mut passes, mut most) = (0.0, 0.0, 0.0);
        for arm in arms() {
            let Some((count, length)) = totals(arm, false).filter(|_| !arm.has_failed()) else {
                continue;
            };
            let (pass, all) = (length / count as f64, self.most_passes(arm.step.point.op.writes()));
            let own = all.min(self.options().passes_at(pass) + u64::from(self.options().warmup));
            seconds += own as f64 * pass;
            (passes, most) = (passes + own as f64, most + all as f64);
        }
        let turns = || arms().flat_map(|arm| arm.lasting(false).chain(arm.lasting(true)));
        let sum = |figure: fn(&Turn) -> f64| turns().map(figure).sum::<f64>();
        let (spent, moved) = (sum(|turn| turn.wall_seconds), sum(Turn::passes));
        let outlasting = (spent / OUTLASTING_SECONDS).max(sum(Turn::bytes) / OUTLASTING_BYTES);
        let used = (spent / seconds).max(moved / passes).min(outlasting).max(moved / most);
        if passes > 0.0 { (used, used / turns().count() as f64) } else { (0.0, 0.0) }
    }
}

/// The next of the turns over which `--loops` or `--time` are spread. `cap` is for writes.
fn next_part(arm: &Arm, is_fresh: bool, options: &RunOptions, cap: Option<u64>) -> Option<Extent> {
    let taken = arm.lasting(is_fresh).count() as u64;
    let fewest = if is_fresh { FEWEST_TURNS as u64 } else { 0 };
    part_of(arm, is_fresh, (options, cap), (TURNS.saturating_sub(taken).max(1), fewest > taken))
}
