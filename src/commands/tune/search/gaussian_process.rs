//! Estimates every candidate's speed, tried or not, from the trials so far.
//!
//! A trial is the candidate's true speed, plus drift that depends only on when it ran, plus noise.
//! So neighbours share evidence, and a slow minute does not count against those tried in it.

use super::space::Coordinates;

/// In units of the top speed.
const PRIOR_MEAN: f64 = 0.7;
const DRIFT: f64 = 0.08;
/// The drift's correlation time, as a share of the whole search.
const DRIFT_TIME: f64 = 0.5;
/// A stall counts for no more than this many standard deviations.
const LARGEST_RESIDUAL: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Trial {
    pub candidate: usize,
    /// The share of the budget that was used before it.
    pub when: f64,
    pub speed: f64,
    pub log_cpu: f64,
}

/// Fixed for one fit.
#[derive(Clone, Copy)]
pub struct Hyperparameters {
    pub top_speed: f64,
    /// A trial's standard deviation over its speed.
    pub noise: f64,
    pub median_log_cpu: f64,
}

pub struct GaussianProcess<'a> {
    coordinates: &'a [Coordinates],
    params: Hyperparameters,
    observations: Vec<Observation>,
    /// By candidate, in units of the top speed.
    pub speeds: Vec<f64>,
    variances: Vec<f64>,
    pub log_cpus: Vec<f64>,
}

/// One trial's update to the posterior.
struct Observation {
    trial: Trial,
    /// Its row of the Cholesky factor of the trials' covariance.
    factor: Vec<f64>,
    /// How far each candidate's mean moves per unit of residual.
    loadings: Vec<f64>,
    /// Standardised, of speed and of log CPU time.
    residuals: [f64; 2],
}

impl<'a> GaussianProcess<'a> {
    pub fn new(coordinates: &'a [Coordinates], params: Hyperparameters) -> Self {
        Self {
            coordinates,
            params,
            observations: Vec::new(),
            speeds: vec![PRIOR_MEAN; coordinates.len()],
            variances: coordinates.iter().map(|own| own.covariance(own)).collect(),
            log_cpus: vec![params.median_log_cpu; coordinates.len()],
        }
    }

    pub fn observe(&mut self, trial: Trial) {
        let own = &self.coordinates[trial.candidate];
        let with = |other: &Trial| {
            let drift = DRIFT.powi(2) * (-(trial.when - other.when).abs() / DRIFT_TIME).exp();
            own.covariance(&self.coordinates[other.candidate]) + drift
        };
        let mut factor = Vec::with_capacity(self.observations.len() + 1);
        for (index, observation) in self.observations.iter().enumerate() {
            factor.push(
                (with(&observation.trial) - dot(&observation.factor, &factor))
                    / observation.factor[index],
            );
        }
        let deviation = (with(&trial) + self.params.noise.powi(2) - dot(&factor, &factor)).sqrt();
        let residual = |kind: usize, unexplained: f64| {
            let explained: f64 = self
                .observations
                .iter()
                .zip(&factor)
                .map(|(observation, weight)| observation.residuals[kind] * weight)
                .sum();
            (unexplained - explained) / deviation
        };
        let residuals = [
            residual(0, trial.speed / self.params.top_speed - PRIOR_MEAN)
                .clamp(-LARGEST_RESIDUAL, LARGEST_RESIDUAL),
            residual(1, trial.log_cpu - self.params.median_log_cpu),
        ];
        let mut loadings = self.posterior_covariances(trial.candidate, factor.iter().copied());
        for (candidate, loading) in loadings.iter_mut().enumerate() {
            *loading /= deviation;
            self.speeds[candidate] += *loading * residuals[0];
            self.log_cpus[candidate] += *loading * residuals[1];
            self.variances[candidate] -= loading.powi(2);
        }
        factor.push(deviation);
        self.observations.push(Observation { trial, factor, loadings, residuals });
    }

    /// For each candidate, the standard deviation of its difference from this one.
    pub fn deviations_from(&self, one: usize) -> Vec<f64> {
        let shared = self.posterior_covariances(
            one,
            self.observations.iter().map(|observation| observation.loadings[one]),
        );
        let deviation = |(variance, shared): (&f64, f64)| {
            (variance + self.variances[one] - 2.0 * shared).max(0.0).sqrt()
        };
        self.variances.iter().zip(shared).map(deviation).collect()
    }

    pub fn more_uncertain(&self, one: usize, other: usize) -> usize {
        if self.variances[one] >= self.variances[other] { one } else { other }
    }

    fn posterior_covariances(
        &self,
        candidate: usize,
        factors: impl Iterator<Item = f64>,
    ) -> Vec<f64> {
        let mut left: Vec<_> = self
            .coordinates
            .iter()
            .map(|own| own.covariance(&self.coordinates[candidate]))
            .collect();
        for (observation, weight) in self.observations.iter().zip(factors) {
            left.iter_mut()
                .zip(&observation.loadings)
                .for_each(|(left, loading)| *left -= weight * loading);
        }
        left
    }
}

/// Over the shorter of the two.
fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
