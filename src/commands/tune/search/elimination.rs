//! Gives the settings turns in rounds, and drops the losers as the budget runs down.

use std::collections::HashSet;

use itertools::Itertools;

use super::space::{are_neighbours, is_coarse};
use crate::model::point::Point;

/// The share of the budget for the first turn of the settings that it starts with.
const OPENING_SHARE: f64 = 0.3;
const OPENING_BATCH: usize = 6;
/// Until this share, the leader's untried neighbours join each round, so many at a time.
const JOINING_UNTIL: f64 = 0.7;
const JOINING: usize = 6;
const FINALISTS: f64 = 3.0;
const MOST_ROUNDS: usize = 60;
/// Half the CPU time is worth 1% of the speed, so that the cheapest of equals wins.
const COST_WEIGHT: f64 = 0.015;

pub struct Standing {
    pub point: Point,
    pub speed: f64,
    /// On a logarithmic scale.
    pub cost: f64,
}

/// Whatever points are tried on.
pub trait Objective {
    /// Gives each a turn, in random order.
    fn round(&mut self, points: &[Point]);

    /// By all turns so far. A point that failed has none.
    fn standings(&self) -> Vec<Standing>;

    /// The share of the budget that is gone. The search ends at 1.
    fn budget_used(&self) -> f64;
}

/// `None` if no turn worked. `first` is tried in any case.
pub fn search(
    first: Point,
    points: &[Point],
    objective: &mut impl Objective,
    random: &mut fastrand::Rng,
) -> Option<Point> {
    let mut untried = points.iter().copied().filter(|point| *point != first).collect_vec();
    random.shuffle(&mut untried);
    let mut tried = HashSet::from([first]);
    objective.round(&[first]);
    while objective.budget_used() < OPENING_SHARE {
        let batch = untried.extract_if(.., |it| is_coarse(it)).take(OPENING_BATCH).collect_vec();
        if batch.is_empty() {
            break;
        }
        tried.extend(&batch);
        objective.round(&batch);
    }

    let (opening, start) = (tried.len() as f64, objective.budget_used().min(OPENING_SHARE));
    let mut field = tried;
    for _ in 0..MOST_ROUNDS {
        let (used, ranked) = (objective.budget_used(), ranked(objective));
        let Some(leader) = ranked.first().filter(|_| used < 1.0) else { break };
        // It shrinks by the same factor in each part of the budget.
        let left = ((1.0 - used) / (1.0 - start)).min(1.0);
        let size = FINALISTS * (opening / 2.0 / FINALISTS).max(1.0).powf(left);
        let count = if used < JOINING_UNTIL { JOINING } else { 0 };
        let joining = untried.extract_if(.., |it| are_neighbours(leader, it)).take(count);
        let next = ranked.iter().copied().take(size.ceil() as usize).chain(joining).collect_vec();
        objective.round(&next);
        field = next.into_iter().collect();
    }
    let ranked = ranked(objective);
    ranked.iter().find(|point| field.contains(point)).or(ranked.first()).copied()
}

/// The best first.
fn ranked(objective: &impl Objective) -> Vec<Point> {
    let worth = |it: &Standing| it.speed.ln() - COST_WEIGHT * it.cost;
    let all = objective.standings().into_iter();
    all.sorted_by(|left, right| worth(right).total_cmp(&worth(left))).map(|it| it.point).collect()
}

#[cfg(test)]
mod tests {
    use super::super::simulated::{pick, shortfall};
    use crate::model::size::{KIB, MIB};

    #[test]
    fn simulated_drives_are_tuned_to_within_3_percent() {
        let misses = (0..20).filter(|seed| shortfall(*seed) > 0.03).count();
        assert!(misses <= 2, "{misses} of 20");
    }

    #[test]
    fn on_a_plateau_the_cheapest_point_wins() {
        let best = pick(3, 200, |point, _| {
            let cpu = f64::from(point.threads) * (1.0 + MIB as f64 / point.block_size.0 as f64);
            Some((if point.queue_depth < 4 { 1.0 } else { 2.0 }, cpu))
        });
        let best = best.unwrap();
        assert!(best.threads == 1 && best.block_size.0 >= 2 * MIB, "{best:?}");
        assert!((4..=32).contains(&best.queue_depth), "{best:?}");
    }

    #[test]
    fn a_drive_that_halves_its_speed_meanwhile_does_not_pick_the_winner() {
        let best = pick(3, 200, |point, when| {
            let own = if point.block_size.0 == 256 * KIB { 1.15 } else { 1.0 };
            Some((own * (2.0 - when), 1.0))
        });
        assert_eq!(best.unwrap().block_size.0, 256 * KIB);
    }

    #[test]
    fn a_point_that_fails_never_wins() {
        let best = pick(3, 200, |it, _| (it.threads < 4).then(|| (it.threads.into(), 1.0)));
        assert_eq!((best.unwrap().threads, pick(3, 200, |_, _| None)), (2, None));
    }
}
