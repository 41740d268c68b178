//! How far each ratio may be off by chance. All figures here are logarithms of speeds.

use std::collections::BTreeMap;

use super::Match;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::stats::{Moments, quantile, student};

/// No two runs agree better than this.
const LEAST_ERROR: f64 = 0.005;
/// Fewer points say too little about each other.
const FEWEST_TO_POOL: usize = 8;
const MOST_NEIGHBOURS: usize = 100;
/// A point keeps its own variance if that is this many times the usual one.
const WILD: f64 = 9.0;
/// Where both runs have repeats, a scatter beyond this many times their noise is a real change.
const MOST_SCATTER: f64 = 3.0;
/// A long run's margin comes from ten batches.
const MOST_FREEDOM_WITHIN: f64 = 9.0;

/// A standard error, and its degrees of freedom.
#[derive(Clone, Copy)]
pub struct Noise {
    pub error: f64,
    pub freedom: f64,
}

pub fn logarithms(logs: &[&Row], direction: Direction) -> Moments {
    logs.iter()
        .filter_map(|row| row.speed(direction))
        .filter(|speed| *speed > 0.0)
        .map(f64::ln)
        .collect()
}

/// For each match. A run's own passes miss whatever changes more slowly than they last, but that
/// shows in how the points' ratios scatter.
pub fn of(matches: &[Match]) -> Vec<Option<Noise>> {
    let [old, new] = [0, 1].map(|side| {
        pooled(matches.iter().map(|one| own(&one.logs[side], one.direction)).collect())
    });
    let scatter = scatter(matches);
    let noise = |((old, new), one): ((Option<Noise>, Option<Noise>), &Match)| {
        let has_repeats = one.logs.iter().all(|logs| logarithms(logs, one.direction).count() > 1);
        // A run that says nothing about its noise is taken to be like the other.
        let stated = old.or(new).zip(new.or(old)).map(|(old, new)| old.plus(new));
        let noise = match (stated, scatter) {
            (Some(stated), Some(scatter)) if scatter.error > 1.25 * stated.error => {
                let most = if has_repeats { MOST_SCATTER * stated.error } else { f64::INFINITY };
                Noise { error: scatter.error.min(most), ..scatter }
            }
            (Some(stated), Some(scatter)) => {
                Noise { error: stated.error.max(scatter.error), ..stated }
            }
            _ => stated.or(scatter)?,
        };
        Some(Noise { error: noise.error.max(LEAST_ERROR), ..noise })
    };
    old.into_iter().zip(new).zip(matches).map(noise).collect()
}

/// The error that the logs themselves state for a ratio. A slow minute puts it on all points alike.
pub fn typical(matches: &[Match], way: Direction) -> Option<f64> {
    let stated = |one: &Match| {
        let errors = one.logs.iter().filter_map(|logs| Some(own(logs, way)?.1.error));
        errors.reduce(f64::hypot)
    };
    quantile(matches.iter().filter(|one| one.direction == way).filter_map(stated), 0.5)
}

/// From the repeats, or with only one from its passes; with the number of repeats.
fn own(logs: &[&Row], direction: Direction) -> Option<(u64, Noise)> {
    let repeats = logarithms(logs, direction);
    if let Some(deviation) = repeats.deviation() {
        let count = repeats.count() as f64;
        return Some((
            repeats.count(),
            Noise { error: deviation / count.sqrt(), freedom: count - 1.0 },
        ));
    }
    let only = logs.iter().find(|row| row.speed(direction).is_some())?;
    let freedom = (only.fact(Fact::Passes).as_number().unwrap_or(f64::INFINITY) - 1.0)
        .min(MOST_FREEDOM_WITHIN);
    Some((
        1,
        Noise {
            error: only.figure(direction, Metric::Margin)? / 100.0 / student(freedom, 0.975)?,
            freedom,
        },
    ))
}

/// Three repeats say little about one point's noise, but those of 72 points say much about all.
fn pooled(own: Vec<Option<(u64, Noise)>>) -> Vec<Option<Noise>> {
    let mut by_repeats = BTreeMap::<_, Vec<_>>::new();
    own.iter()
        .flatten()
        .for_each(|(repeats, noise)| by_repeats.entry(*repeats).or_default().push(*noise));
    let usual = |all: &Vec<Noise>| {
        let middle = quantile(all.iter().map(|noise| noise.error.powi(2)), 0.5)
            .filter(|_| all.len() >= FEWEST_TO_POOL)?;
        let tame: Vec<_> =
            all.iter().filter(|noise| noise.error.powi(2) <= WILD * middle).collect();
        let freedom: f64 = tame.iter().map(|noise| noise.freedom).sum();
        Some(Noise {
            error: (tame.iter().map(|noise| noise.error.powi(2) * noise.freedom).sum::<f64>()
                / freedom)
                .sqrt(),
            freedom,
        })
    };
    let usual: BTreeMap<_, _> =
        by_repeats.iter().map(|(repeats, all)| (*repeats, usual(all))).collect();
    let choose = |(repeats, own): (u64, Noise)| {
        usual[&repeats]
            .filter(|usual| own.error.powi(2) <= WILD * usual.error.powi(2))
            .unwrap_or(own)
    };
    own.into_iter().map(|own| own.map(choose)).collect()
}

/// From the closest quarter of all pairs within a direction (Rousseeuw and Croux's Qn), which
/// still lie close if half of the points have really changed.
fn scatter(matches: &[Match]) -> Option<Noise> {
    let (mut distances, mut count) = (Vec::new(), 0);
    for way in Direction::BOTH {
        let own = matches.iter().filter(|one| one.direction == way).filter_map(Match::sound_ratio);
        let ratios: Vec<_> = own.map(f64::ln).collect();
        count += ratios.len();
        for (place, ratio) in ratios.iter().enumerate() {
            distances.extend(
                ratios[place + 1..].iter().take(MOST_NEIGHBOURS).map(|other| (ratio - other).abs()),
            );
        }
    }
    // For normal noise, that quarter ends at 0.45 standard deviations.
    let error = quantile(distances, 0.25).filter(|_| count >= FEWEST_TO_POOL)? / 0.45;
    Some(Noise { error, freedom: count as f64 / 2.0 })
}

impl Noise {
    /// With Welch's degrees of freedom.
    fn plus(self, other: Self) -> Self {
        let error = self.error.hypot(other.error);
        let share = |part: Self| (part.error / error).powi(4) / part.freedom;
        let freedom = if error > 0.0 {
            1.0 / (share(self) + share(other))
        } else {
            self.freedom + other.freedom
        };
        Self { error, freedom }
    }
}
