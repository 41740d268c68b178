//! Each ratio's 95% interval, which holds for all figures of the comparison at once.

use super::standard_error::{self, StandardError};
use super::{Match, earlier_runs};
use crate::model::stats::median;

/// The chance that the interval of any figure lies wholly below the true ratio.
const ONE_TAIL: f64 = 0.025;
/// A move that all figures share may be drift, up to this many standard errors of a usual one.
const MOST_DRIFT: f64 = 2.0;

/// `count` is the number of figures in all families.
pub(super) fn estimate(family: &mut [&mut Match], count: usize) {
    let tail = ONE_TAIL / count as f64;
    let errors = standard_error::of(family);
    let drift = drift(family, &errors);
    let predictions = earlier_runs::predictions(family);
    for ((one, error), prediction) in family.iter_mut().zip(errors).zip(predictions) {
        let within = error.and_then(|error| error.half_width(tail));
        let between = prediction.and_then(|earlier_runs::Prediction { shared, own }| {
            // Both are bounds. The shared noise is drawn once, not once for each figure.
            let apart = shared.half_width(ONE_TAIL / 2.0)? + own.half_width(tail / 2.0)?;
            Some(apart.min(shared.plus(own).floored().half_width(tail)?))
        });
        let half_width = match between {
            Some(between) => Some(between.max(within.unwrap_or(standard_error::LEAST_ERROR))),
            None => within.map(|within| within + drift),
        };
        // JSON has no infinity, which one degree of freedom could reach.
        let factor = half_width.map(|half_width| half_width.exp().min(1e3));
        one.interval = one.ratio.zip(factor).map(|(ratio, by)| [ratio / by, ratio * by]);
    }
}

/// One earlier run cannot show how far whole runs differ, but a drive whose points are noisy
/// also drifts.
fn drift(family: &[&mut Match], errors: &[Option<StandardError>]) -> f64 {
    let moves: Vec<_> = family.iter().filter_map(|one| one.sound_ratio()).map(f64::ln).collect();
    let shared = median(moves.iter().copied()).filter(|_| moves.len() > 1);
    let usual = median(errors.iter().flatten().map(|error| error.value));
    shared.zip(usual).map_or(0.0, |(shared, usual)| shared.abs().min(MOST_DRIFT * usual))
}
