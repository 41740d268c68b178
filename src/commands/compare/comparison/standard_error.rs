//! The standard error of each ratio, as far as the noise within runs shows it. All figures here
//! are logarithms.

use std::collections::BTreeMap;

use super::{Match, Quantity};
use crate::model::fact::Fact;
use crate::model::measurement::BORROWED_FREEDOM;
use crate::model::row::Row;
use crate::model::stats::{median, quantile, student};

/// No two runs agree better than this.
pub const LEAST_ERROR: f64 = 0.005;
/// Fewer points give no usable pooled variance or scatter.
const FEWEST_TO_POOL: usize = 8;
const MOST_NEIGHBOURS: usize = 100;
/// A point keeps its own variance if that is this many times the usual one.
const OUTLIER_VARIANCE_RATIO: f64 = 9.0;
/// Where both runs have repeats, a scatter beyond this many times their noise is a real change.
const MOST_SCATTER: f64 = 3.0;
/// A long run's margin comes from ten batches.
const MOST_FREEDOM_WITHIN: f64 = 9.0;

#[derive(Clone, Copy)]
pub struct StandardError {
    pub value: f64,
    pub degrees_of_freedom: f64,
}

/// One for each match. The variance of a run's passes misses slow drift, so the scatter of all
/// points' ratios is a second estimate, and the larger one counts.
pub fn of(family: &[&mut Match]) -> Vec<Option<StandardError>> {
    let [old, new] = [0, 1].map(|side| {
        // The logs of several runs are no repeats of each other.
        let of_one = |one: &&mut Match| {
            own(&one.logs[side], one.quantity).filter(|_| side == 1 || one.old_runs == 1)
        };
        pooled(family.iter().map(of_one).collect(), FEWEST_TO_POOL)
    });
    let scatter = scatter(family);
    let error =
        |((old, new), one): ((Option<StandardError>, Option<StandardError>), &&mut Match)| {
            if one.old_runs > 1 {
                return new.map(StandardError::floored);
            }
            let has_repeats = one.logs.iter().all(|logs| one.quantity.logarithms(logs).count() > 1);
            // A run that says nothing about its noise is taken to be like the other.
            let stated = old.or(new).zip(new.or(old)).map(|(old, new)| old.plus(new));
            let error = match (stated, scatter) {
                (Some(stated), Some(scatter)) if scatter.value > 1.25 * stated.value => {
                    let most =
                        if has_repeats { MOST_SCATTER * stated.value } else { f64::INFINITY };
                    StandardError { value: scatter.value.min(most), ..scatter }
                }
                (Some(stated), Some(scatter)) => {
                    StandardError { value: stated.value.max(scatter.value), ..stated }
                }
                _ => stated.or(scatter)?,
            };
            Some(error.floored())
        };
    old.into_iter().zip(new).zip(family).map(error).collect()
}

/// The number of repeats, and the error from their variance or, with only one, from its margin.
fn own(logs: &[&Row], quantity: Quantity) -> Option<(u64, StandardError)> {
    let repeats = quantity.logarithms(logs);
    if let Some(deviation) = repeats.deviation() {
        let count = repeats.count() as f64;
        return Some((
            repeats.count(),
            StandardError { value: deviation / count.sqrt(), degrees_of_freedom: count - 1.0 },
        ));
    }
    let only = logs.iter().find(|row| quantity.of(row).is_some())?;
    let count = |fact| only.fact(fact).as_number();
    let freedom = match count(Fact::Turns) {
        Some(turns) if turns > 1.0 => turns - 1.0 + BORROWED_FREEDOM,
        _ => (count(Fact::Passes).unwrap_or(f64::INFINITY) - 1.0).min(MOST_FREEDOM_WITHIN),
    };
    Some((
        1,
        StandardError {
            value: quantity.margin(only)? / 100.0 / student(freedom, 0.975)?,
            degrees_of_freedom: freedom,
        },
    ))
}

/// Pools the variance of points with as many repeats, since a few repeats estimate it poorly.
pub fn pooled(own: Vec<Option<(u64, StandardError)>>, fewest: usize) -> Vec<Option<StandardError>> {
    let mut by_repeats = BTreeMap::<_, Vec<_>>::new();
    own.iter()
        .flatten()
        .for_each(|(repeats, error)| by_repeats.entry(*repeats).or_default().push(*error));
    let usual = |all: &Vec<StandardError>| {
        let middle =
            median(all.iter().map(|error| error.value.powi(2))).filter(|_| all.len() >= fewest)?;
        let typical: Vec<_> = all
            .iter()
            .filter(|error| error.value.powi(2) <= OUTLIER_VARIANCE_RATIO * middle)
            .collect();
        let freedom: f64 = typical.iter().map(|error| error.degrees_of_freedom).sum();
        Some(StandardError {
            value: (typical
                .iter()
                .map(|error| error.value.powi(2) * error.degrees_of_freedom)
                .sum::<f64>()
                / freedom)
                .sqrt(),
            degrees_of_freedom: freedom,
        })
    };
    let usual: BTreeMap<_, _> =
        by_repeats.iter().map(|(repeats, all)| (*repeats, usual(all))).collect();
    let choose = |(repeats, own): (u64, StandardError)| {
        usual[&repeats]
            .filter(|usual| own.value.powi(2) <= OUTLIER_VARIANCE_RATIO * usual.value.powi(2))
            .unwrap_or(own)
    };
    own.into_iter().map(|own| own.map(choose)).collect()
}

/// From the closest quarter of all pairs (Rousseeuw and Croux's Qn), which
/// still lie close if half of the points have really changed.
fn scatter(family: &[&mut Match]) -> Option<StandardError> {
    let ratios: Vec<_> = family.iter().filter_map(|one| one.sound_ratio()).map(f64::ln).collect();
    let count = ratios.len();
    let distances = ratios.iter().enumerate().flat_map(|(place, ratio)| {
        ratios[place + 1..].iter().take(MOST_NEIGHBOURS).map(move |other| (ratio - other).abs())
    });
    // For normal noise, that quarter ends at 0.45 standard deviations.
    let error = quantile(distances, 0.25).filter(|_| count >= FEWEST_TO_POOL)? / 0.45;
    Some(StandardError { value: error, degrees_of_freedom: count as f64 / 2.0 })
}

impl StandardError {
    /// How far chance reaches to one side, except in a share `tail` of all cases.
    pub fn half_width(self, tail: f64) -> Option<f64> {
        Some(self.value * student(self.degrees_of_freedom, 1.0 - tail)?)
    }

    pub fn floored(self) -> Self {
        Self { value: self.value.max(LEAST_ERROR), ..self }
    }

    /// With Welch's degrees of freedom.
    pub fn plus(self, other: Self) -> Self {
        let error = self.value.hypot(other.value);
        let share = |part: Self| (part.value / error).powi(4) / part.degrees_of_freedom;
        let freedom = if error > 0.0 {
            1.0 / (share(self) + share(other))
        } else {
            self.degrees_of_freedom + other.degrees_of_freedom
        };
        Self { value: error, degrees_of_freedom: freedom }
    }
}
