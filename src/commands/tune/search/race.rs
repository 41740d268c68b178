//! Spends the trials on the leader and on whichever candidate may still beat it.

use std::collections::BTreeMap;

use super::belief::{Belief, Scale, Trial};
use super::space::Place;
use crate::model::point::Point;
use crate::model::stats::{noise_of_steps, quantile};

/// Spread over the candidates before any is preferred.
const OPENING_TRIALS: usize = 12;
/// Each costs more to learn from than the last.
const MOST_TRIALS: usize = 1500;
/// Twice the threads or the bytes in flight must save this share of the CPU time.
const DOUBLING_COST: f64 = 0.05;
const USUAL_NOISE: f64 = 0.1;
/// The standard deviations by which a rival is hoped to be better than it seems.
const OPTIMISM: f64 = 3.0;
/// A tie is this close to the leader,
const TIE: f64 = 0.02;
/// even if it is this many standard deviations worse than it seems.
const TIE_CAUTION: f64 = 0.3;
/// After this share of the budget, the thriftiest of the near-leaders is raced too.
const THRIFT_FROM: f64 = 0.75;

pub struct Sample {
    pub speed: f64,
    pub cpu_per_gib: f64,
}

/// Whatever points are tried on.
pub trait Objective {
    /// `None` if it failed; the point is then out.
    fn try_out(&mut self, point: &Point) -> Option<Sample>;

    /// The share of the budget that is gone. The search ends at 1.
    fn spent(&self) -> f64;
}

/// `None` if no trial worked.
pub fn search(
    points: &[Point],
    course: &mut impl Objective,
    random: &mut fastrand::Rng,
) -> Option<Point> {
    let places: Vec<_> = points.iter().map(Place::of).collect();
    let mut race = Race {
        places: &places,
        trials: Vec::new(),
        tries: vec![0; points.len()],
        is_out: vec![false; points.len()],
        belief: None,
    };
    while race.trials.len() < MOST_TRIALS
        && (course.spent() < 1.0 || race.tries.iter().all(|count| *count == 0))
    {
        let when = course.spent().max(race.trials.len() as f64 / MOST_TRIALS as f64);
        let Some(candidate) = race.next(when, random) else { break };
        race.tries[candidate] += 1;
        match course.try_out(&points[candidate]) {
            // Below a millisecond per GiB, the differences are the clock's.
            Some(Sample { speed, cpu_per_gib }) => {
                race.add(Trial { candidate, when, speed, log_cpu: cpu_per_gib.max(1e-3).ln() })
            }
            None => race.is_out[candidate] = true,
        }
    }
    race.reconsider();
    race.winner().map(|winner| points[winner])
}

struct Race<'a> {
    places: &'a [Place],
    trials: Vec<Trial>,
    tries: Vec<u32>,
    is_out: Vec<bool>,
    belief: Option<Belief<'a>>,
}

impl Race<'_> {
    fn add(&mut self, trial: Trial) {
        self.trials.push(trial);
        let count = self.trials.len();
        match &mut self.belief {
            _ if count.is_multiple_of(OPENING_TRIALS)
                && (count / OPENING_TRIALS).is_power_of_two() =>
            {
                self.reconsider()
            }
            Some(belief) => belief.learn(trial),
            None => {}
        }
    }

    /// Starts the belief anew, from what is now known of the top speed and the noise.
    fn reconsider(&mut self) {
        self.belief = scale_of(&self.trials).map(|scale| {
            let mut belief = Belief::new(self.places, scale);
            self.trials.iter().for_each(|trial| belief.learn(*trial));
            belief
        });
    }

    fn runners(&self) -> impl Iterator<Item = usize> {
        (0..self.places.len()).filter(|candidate| !self.is_out[*candidate])
    }

    fn next(&self, when: f64, random: &mut fastrand::Rng) -> Option<usize> {
        let Some(belief) = &self.belief else {
            // With little in flight a trial can take twenty times as long, so those come later.
            let runners: Vec<_> = self.runners().collect();
            let drawn = (0..2).filter_map(|_| random.choice(&runners).copied());
            return highest(drawn, |candidate| self.places[candidate].bytes_in_flight.min(23.0));
        };
        let leader = highest(self.runners(), |candidate| belief.speeds[candidate])?;
        let doubts = belief.doubts_against(leader);
        let hope = |candidate: usize| belief.speeds[candidate] + OPTIMISM * doubts[candidate];
        let may_tie = |candidate: &usize| {
            when >= THRIFT_FROM
                && belief.speeds[*candidate] >= belief.speeds[leader] * (1.0 - TIE / 2.0)
        };
        let thriftiest =
            highest(self.runners().filter(may_tie), |candidate| -self.cost(belief, candidate));
        let rivals = self.runners().filter(|candidate| *candidate != leader);
        let rival = thriftiest
            .filter(|thrifty| *thrifty != leader && !ties(belief, &doubts, leader, *thrifty))
            .or_else(|| highest(rivals, hope));
        Some(belief.less_known(leader, rival.unwrap_or(leader)))
    }

    fn winner(&self) -> Option<usize> {
        let belief = self.belief.as_ref()?;
        let tried = || self.runners().filter(|candidate| self.tries[*candidate] > 0);
        let leader = highest(tried(), |candidate| belief.speeds[candidate])?;
        let doubts = belief.doubts_against(leader);
        highest(
            tried().filter(|candidate| ties(belief, &doubts, leader, *candidate)),
            |candidate| -self.cost(belief, candidate),
        )
    }

    fn cost(&self, belief: &Belief, candidate: usize) -> f64 {
        let place = &self.places[candidate];
        belief.log_cpus[candidate] + DOUBLING_COST * (place.bytes_in_flight + place.threads)
    }
}

/// Not being told apart is not enough: it must be likely to lose little.
fn ties(belief: &Belief, doubts: &[f64], leader: usize, candidate: usize) -> bool {
    belief.speeds[candidate] - TIE_CAUTION * doubts[candidate]
        >= belief.speeds[leader] - TIE * belief.speeds[leader].abs()
}

fn highest(candidates: impl Iterator<Item = usize>, score: impl Fn(usize) -> f64) -> Option<usize> {
    candidates.max_by(|left, right| score(*left).total_cmp(&score(*right)))
}

fn scale_of(trials: &[Trial]) -> Option<Scale> {
    let mut last_speeds = BTreeMap::new();
    let steps: Vec<_> = trials
        .iter()
        .filter_map(|trial| {
            Some((trial.speed / last_speeds.insert(trial.candidate, trial.speed)?).ln())
        })
        .collect();
    let seen = noise_of_steps(steps.iter().copied()).filter(|_| steps.len() >= 10);
    Some(Scale {
        top_speed: quantile(trials.iter().map(|trial| trial.speed), 0.75)?,
        noise: seen.unwrap_or(USUAL_NOISE).max(0.02),
        usual_log_cpu: quantile(trials.iter().map(|trial| trial.log_cpu), 0.5)?,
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
        fn try_out(&mut self, point: &Point) -> Option<Sample> {
            self.0 += 1;
            let when = self.spent();
            self.1(point, when)
        }

        fn spent(&self) -> f64 {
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
    fn on_a_plateau_the_thriftiest_point_wins() {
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
