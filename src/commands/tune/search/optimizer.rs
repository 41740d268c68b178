//! Picks each trial: the leader, or the challenger with the highest upper confidence bound.

use std::collections::BTreeMap;

use super::gaussian_process::{GaussianProcess, Hyperparameters, Trial};
use super::space::Coordinates;
use crate::model::point::Point;
use crate::model::stats::{noise_of_steps, quantile};

/// Drawn at random, before the first fit.
const INITIAL_TRIALS: usize = 12;
/// The cost of an update grows with the number of trials.
const MOST_TRIALS: usize = 1500;
/// Twice the threads or the bytes in flight must save this share of the CPU time.
const DOUBLING_COST: f64 = 0.05;
const DEFAULT_NOISE: f64 = 0.1;
/// The upper confidence bound, in standard deviations.
const UPPER_BOUND_SIGMAS: f64 = 3.0;
/// A candidate within this share of the leader's speed ties with it.
const TIE: f64 = 0.02;
/// Standard deviations taken off a candidate's speed before it is tested for a tie.
const TIE_SIGMAS: f64 = 0.3;
/// After this share of the budget, the cheapest of the near-leaders is tried too.
const TIE_BREAK_FROM: f64 = 0.75;

pub struct Sample {
    pub speed: f64,
    pub cpu_per_gib: f64,
}

/// Whatever points are tried on.
pub trait Objective {
    /// `None` if it failed; the point is then excluded.
    fn evaluate(&mut self, point: &Point) -> Option<Sample>;

    /// The share of the budget that is gone. The search ends at 1.
    fn budget_used(&self) -> f64;
}

/// `None` if no trial worked.
pub fn search(
    points: &[Point],
    objective: &mut impl Objective,
    random: &mut fastrand::Rng,
) -> Option<Point> {
    let coordinates: Vec<_> = points.iter().map(Coordinates::of).collect();
    let mut optimizer = Optimizer {
        coordinates: &coordinates,
        trials: Vec::new(),
        tries: vec![0; points.len()],
        has_failed: vec![false; points.len()],
        model: None,
    };
    while optimizer.trials.len() < MOST_TRIALS
        && (objective.budget_used() < 1.0 || optimizer.tries.iter().all(|count| *count == 0))
    {
        let when = objective.budget_used().max(optimizer.trials.len() as f64 / MOST_TRIALS as f64);
        let Some(candidate) = optimizer.next(when, random) else { break };
        optimizer.tries[candidate] += 1;
        match objective.evaluate(&points[candidate]) {
            // Below a millisecond per GiB, the differences are the clock's.
            Some(Sample { speed, cpu_per_gib }) => {
                optimizer.add(Trial { candidate, when, speed, log_cpu: cpu_per_gib.max(1e-3).ln() })
            }
            None => optimizer.has_failed[candidate] = true,
        }
    }
    optimizer.refit();
    optimizer.winner().map(|winner| points[winner])
}

struct Optimizer<'a> {
    coordinates: &'a [Coordinates],
    trials: Vec<Trial>,
    tries: Vec<u32>,
    has_failed: Vec<bool>,
    model: Option<GaussianProcess<'a>>,
}

impl Optimizer<'_> {
    fn add(&mut self, trial: Trial) {
        self.trials.push(trial);
        let count = self.trials.len();
        match &mut self.model {
            _ if count.is_multiple_of(INITIAL_TRIALS)
                && (count / INITIAL_TRIALS).is_power_of_two() =>
            {
                self.refit()
            }
            Some(model) => model.observe(trial),
            None => {}
        }
    }

    /// Fits the model again, with hyperparameters from all trials so far.
    fn refit(&mut self) {
        self.model = estimate_params(&self.trials).map(|params| {
            let mut model = GaussianProcess::new(self.coordinates, params);
            self.trials.iter().for_each(|trial| model.observe(*trial));
            model
        });
    }

    fn remaining(&self) -> impl Iterator<Item = usize> {
        (0..self.coordinates.len()).filter(|candidate| !self.has_failed[*candidate])
    }

    fn next(&self, when: f64, random: &mut fastrand::Rng) -> Option<usize> {
        let Some(model) = &self.model else {
            // With little in flight a trial can take twenty times as long, so those come later.
            let remaining: Vec<_> = self.remaining().collect();
            let drawn = (0..2).filter_map(|_| random.choice(&remaining).copied());
            return highest(drawn, |candidate| {
                self.coordinates[candidate].bytes_in_flight.min(23.0)
            });
        };
        let leader = highest(self.remaining(), |candidate| model.speeds[candidate])?;
        let deviations = model.deviations_from(leader);
        let upper_bound =
            |candidate: usize| model.speeds[candidate] + UPPER_BOUND_SIGMAS * deviations[candidate];
        let may_tie = |candidate: &usize| {
            when >= TIE_BREAK_FROM
                && model.speeds[*candidate] >= model.speeds[leader] * (1.0 - TIE / 2.0)
        };
        let cheapest =
            highest(self.remaining().filter(may_tie), |candidate| -self.cost(model, candidate));
        let challengers = self.remaining().filter(|candidate| *candidate != leader);
        let challenger = cheapest
            .filter(|cheap| *cheap != leader && !ties(model, &deviations, leader, *cheap))
            .or_else(|| highest(challengers, upper_bound));
        Some(model.more_uncertain(leader, challenger.unwrap_or(leader)))
    }

    fn winner(&self) -> Option<usize> {
        let model = self.model.as_ref()?;
        let tried = || self.remaining().filter(|candidate| self.tries[*candidate] > 0);
        let leader = highest(tried(), |candidate| model.speeds[candidate])?;
        let deviations = model.deviations_from(leader);
        highest(
            tried().filter(|candidate| ties(model, &deviations, leader, *candidate)),
            |candidate| -self.cost(model, candidate),
        )
    }

    fn cost(&self, model: &GaussianProcess, candidate: usize) -> f64 {
        let own = &self.coordinates[candidate];
        model.log_cpus[candidate] + DOUBLING_COST * (own.bytes_in_flight + own.threads)
    }
}

/// A tie needs evidence that the loss is small; a wide interval is not enough.
fn ties(model: &GaussianProcess, deviations: &[f64], leader: usize, candidate: usize) -> bool {
    model.speeds[candidate] - TIE_SIGMAS * deviations[candidate]
        >= model.speeds[leader] - TIE * model.speeds[leader].abs()
}

fn highest(candidates: impl Iterator<Item = usize>, score: impl Fn(usize) -> f64) -> Option<usize> {
    candidates.max_by(|left, right| score(*left).total_cmp(&score(*right)))
}

fn estimate_params(trials: &[Trial]) -> Option<Hyperparameters> {
    let mut last_speeds = BTreeMap::new();
    let steps: Vec<_> = trials
        .iter()
        .filter_map(|trial| {
            Some((trial.speed / last_speeds.insert(trial.candidate, trial.speed)?).ln())
        })
        .collect();
    let seen = noise_of_steps(steps.iter().copied()).filter(|_| steps.len() >= 10);
    Some(Hyperparameters {
        top_speed: quantile(trials.iter().map(|trial| trial.speed), 0.75)?,
        noise: seen.unwrap_or(DEFAULT_NOISE).max(0.02),
        median_log_cpu: quantile(trials.iter().map(|trial| trial.log_cpu), 0.5)?,
    })
}

#[cfg(test)]
mod tests {
    use super::super::candidates;
    use super::super::simulated::shortfall;
    use super::*;
    use crate::model::size::{KIB, MIB};

    struct Scripted<F>(u32, F);

    impl<F: FnMut(&Point, f64) -> Option<Sample>> Objective for Scripted<F> {
        fn evaluate(&mut self, point: &Point) -> Option<Sample> {
            self.0 += 1;
            let when = self.budget_used();
            self.1(point, when)
        }

        fn budget_used(&self) -> f64 {
            f64::from(self.0) / 200.0
        }
    }

    fn pick(script: impl FnMut(&Point, f64) -> Option<Sample>) -> Option<Point> {
        search(
            &candidates(Point::default(), 4),
            &mut Scripted(0, script),
            &mut fastrand::Rng::with_seed(3),
        )
    }

    #[test]
    fn simulated_drives_are_tuned_to_within_3_percent() {
        let misses = (0..20).filter(|seed| shortfall(*seed) > 0.03).count();
        assert!(misses <= 2, "{misses} of 20");
    }

    #[test]
    fn on_a_plateau_the_cheapest_point_wins() {
        let best = pick(|point, _| {
            let cpu_per_gib =
                f64::from(point.threads) * (1.0 + MIB as f64 / point.block_size.0 as f64);
            Some(Sample { speed: if point.queue_depth < 4 { 1.0 } else { 2.0 }, cpu_per_gib })
        });
        let best = best.unwrap();
        assert!(
            best.threads == 1
                && best.block_size.0 >= 2 * MIB
                && (4..=32).contains(&best.queue_depth),
            "{best:?}"
        );
    }

    #[test]
    fn a_drive_that_halves_its_speed_meanwhile_does_not_pick_the_winner() {
        let best = pick(|point, when| {
            let own = if point.block_size.0 == 512 * KIB { 1.15 } else { 1.0 };
            Some(Sample { speed: own * (2.0 - when), cpu_per_gib: 1.0 })
        });
        assert_eq!(best.unwrap().block_size.0, 512 * KIB);
    }

    #[test]
    fn a_point_that_fails_never_wins() {
        let best = pick(|point, _| {
            (point.threads < 4).then(|| Sample { speed: point.threads.into(), cpu_per_gib: 1.0 })
        });
        assert_eq!((best.unwrap().threads, pick(|_, _| None)), (2, None));
    }
}
