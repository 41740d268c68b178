//! What the trials so far say about every candidate, tried or not: a Gaussian process.
//!
//! A trial is the candidate's true speed, plus drift that depends only on when it ran, plus noise.
//! Neighbours so share their evidence, and a slow minute is not held against those tried in it.

use super::space::Place;

/// In units of the top speed.
const PRIOR_MEAN: f64 = 0.7;
const DRIFT: f64 = 0.08;
/// The share of the whole search over which drift forgets itself.
const DRIFT_SPAN: f64 = 0.5;
/// A stall counts for no more than this many standard deviations.
const WILDEST: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Trial {
    pub candidate: usize,
    /// From 0 to 1.
    pub when: f64,
    pub speed: f64,
    pub log_cpu: f64,
}

/// What is taken as known while a belief lasts.
#[derive(Clone, Copy)]
pub struct Scale {
    pub top_speed: f64,
    /// A trial's standard deviation over its speed.
    pub noise: f64,
    pub usual_log_cpu: f64,
}

pub struct Belief<'a> {
    places: &'a [Place],
    scale: Scale,
    lessons: Vec<Lesson>,
    /// By candidate, in units of the top speed.
    pub speeds: Vec<f64>,
    variances: Vec<f64>,
    pub log_cpus: Vec<f64>,
}

/// What one trial added to the earlier ones.
struct Lesson {
    trial: Trial,
    /// Its row of the Cholesky factor of the trials' covariance.
    factor: Vec<f64>,
    /// How far each candidate moves per unit of surprise.
    reach: Vec<f64>,
    /// In speed and in CPU.
    surprise: [f64; 2],
}

impl<'a> Belief<'a> {
    pub fn new(places: &'a [Place], scale: Scale) -> Self {
        Self {
            places,
            scale,
            lessons: Vec::new(),
            speeds: vec![PRIOR_MEAN; places.len()],
            variances: places.iter().map(|place| place.covariance(place)).collect(),
            log_cpus: vec![scale.usual_log_cpu; places.len()],
        }
    }

    pub fn learn(&mut self, trial: Trial) {
        let place = &self.places[trial.candidate];
        let with = |other: &Trial| {
            let drift = DRIFT.powi(2) * (-(trial.when - other.when).abs() / DRIFT_SPAN).exp();
            place.covariance(&self.places[other.candidate]) + drift
        };
        let mut factor = Vec::with_capacity(self.lessons.len() + 1);
        for (index, lesson) in self.lessons.iter().enumerate() {
            factor
                .push((with(&lesson.trial) - dot(&lesson.factor, &factor)) / lesson.factor[index]);
        }
        let deviation = (with(&trial) + self.scale.noise.powi(2) - dot(&factor, &factor)).sqrt();
        let surprise = |kind: usize, unexplained: f64| {
            let explained: f64 = self
                .lessons
                .iter()
                .zip(&factor)
                .map(|(lesson, weight)| lesson.surprise[kind] * weight)
                .sum();
            (unexplained - explained) / deviation
        };
        let surprise = [
            surprise(0, trial.speed / self.scale.top_speed - PRIOR_MEAN).clamp(-WILDEST, WILDEST),
            surprise(1, trial.log_cpu - self.scale.usual_log_cpu),
        ];
        let mut reach = self.unexplained_covariances(trial.candidate, factor.iter().copied());
        for (candidate, reach) in reach.iter_mut().enumerate() {
            *reach /= deviation;
            self.speeds[candidate] += *reach * surprise[0];
            self.log_cpus[candidate] += *reach * surprise[1];
            self.variances[candidate] -= reach.powi(2);
        }
        factor.push(deviation);
        self.lessons.push(Lesson { trial, factor, reach, surprise });
    }

    /// For each candidate, the standard deviation of its difference from this one.
    pub fn doubts_against(&self, one: usize) -> Vec<f64> {
        let shared =
            self.unexplained_covariances(one, self.lessons.iter().map(|lesson| lesson.reach[one]));
        let doubt = |(variance, shared): (&f64, f64)| {
            (variance + self.variances[one] - 2.0 * shared).max(0.0).sqrt()
        };
        self.variances.iter().zip(shared).map(doubt).collect()
    }

    pub fn less_known(&self, one: usize, other: usize) -> usize {
        if self.variances[one] >= self.variances[other] { one } else { other }
    }

    fn unexplained_covariances(
        &self,
        candidate: usize,
        weights: impl Iterator<Item = f64>,
    ) -> Vec<f64> {
        let mut left: Vec<_> =
            self.places.iter().map(|place| place.covariance(&self.places[candidate])).collect();
        for (lesson, weight) in self.lessons.iter().zip(weights) {
            left.iter_mut().zip(&lesson.reach).for_each(|(left, reach)| *left -= weight * reach);
        }
        left
    }
}

/// Over the shorter of the two.
fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
