//! What several earlier runs show about a family: its noise from run to run, and a decline.
//! A run is a folder of logs. All figures here are logarithms.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;

use super::standard_error::{StandardError, pooled};
use super::{Match, Quantity};
use crate::analysis::history::date_of;
use crate::model::row::Row;
use crate::model::stats::{Moments, student};

/// The chance of taking noise for a decline.
const FALSE_DECLINE_RATE: f64 = 0.005;
/// After a decline, the oldest of this many parts of the runs is the baseline.
const BASELINE_PARTS: usize = 4;

type Run<'a> = Option<&'a Path>;

/// How far one more run may lie from the mean of the earlier ones.
pub struct Prediction {
    /// What moves all points of a run alike.
    pub shared: StandardError,
    pub own: StandardError,
}

/// Each run counts once, however many repeats it has.
pub fn by_run<'a>(logs: &[&'a Row], quantity: Quantity) -> BTreeMap<Run<'a>, f64> {
    let mut runs = BTreeMap::<_, Moments>::new();
    for (row, value) in logs.iter().filter_map(|row| Some((row, quantity.of(row)?))) {
        runs.entry(row.folder()).or_default().add(value.ln());
    }
    runs.into_iter().map(|(run, repeats)| (run, repeats.mean())).collect()
}

/// For each figure, how far each run lies from the mean of all.
fn deviations<'a>(family: &[&mut Match<'a>]) -> Vec<BTreeMap<Run<'a>, f64>> {
    let of_one = |one: &&mut Match<'a>| {
        let mut runs = by_run(&one.logs[0], one.quantity);
        let mean = Moments::from_iter(runs.values().copied()).mean();
        runs.values_mut().for_each(|value| *value -= mean);
        if runs.len() > 1 { runs } else { BTreeMap::new() }
    };
    family.iter().map(of_one).collect()
}

/// Each run's mean deviation.
fn levels<'a>(deviations: &[BTreeMap<Run<'a>, f64>]) -> BTreeMap<Run<'a>, f64> {
    let mut levels = BTreeMap::<_, Moments>::new();
    for (run, deviation) in deviations.iter().flatten() {
        levels.entry(*run).or_default().add(*deviation);
    }
    levels.into_iter().map(|(run, all)| (run, all.mean())).collect()
}

/// One for each figure that several runs have.
pub fn predictions(family: &[&mut Match]) -> Vec<Option<Prediction>> {
    let deviations = deviations(family);
    let levels = levels(&deviations);
    let error = |samples: Moments| {
        let count = samples.count() as f64;
        let value = samples.deviation()? * (1.0 + 1.0 / count).sqrt();
        Some((samples.count(), StandardError { value, degrees_of_freedom: count - 1.0 }))
    };
    let shared = error(levels.values().copied().collect());
    let own = deviations
        .iter()
        .map(|runs| error(runs.iter().map(|(run, value)| value - levels[run]).collect()));
    let prediction = |own| Some(Prediction { shared: shared?.1, own: own? });
    pooled(own.collect(), 2).into_iter().map(prediction).collect()
}

/// If the runs got steadily worse, up to and with the new one, keeps only the oldest as the
/// baseline. The later ones would lower it, and pass the decline off as noise.
pub fn leave_out_decline(family: &mut [&mut Match]) -> bool {
    let levels = levels(&deviations(family));
    let ratios: Moments = family.iter().filter_map(|one| one.sound_ratio()).map(f64::ln).collect();
    if levels.len() < 2 || ratios.count() == 0 {
        return false;
    }
    let runs = oldest_first(family, levels.keys().copied());
    let series = runs.iter().map(|run| levels[run]).chain([ratios.mean()]);
    if !falls(&series.map(|level| family[0].quantity.merit(level.exp()).ln()).collect_vec()) {
        return false;
    }
    let oldest = BTreeSet::from_iter(&runs[..runs.len().div_ceil(BASELINE_PARTS)]);
    for one in family {
        let is_kept = |row: &&Row| oldest.contains(&row.folder());
        if one.logs[0].iter().any(|row| is_kept(row) && one.quantity.of(row).is_some()) {
            one.logs[0].retain(is_kept);
            one.average();
        }
    }
    true
}

/// By date, and where that is unknown by name.
fn oldest_first<'a>(
    family: &[&mut Match<'a>],
    runs: impl Iterator<Item = Run<'a>>,
) -> Vec<Run<'a>> {
    let logs = family.iter().flat_map(|one| &one.logs[0]);
    let dates: BTreeMap<_, _> =
        logs.filter_map(|row| Some((row.folder(), date_of(row)?))).collect();
    let date = |run: &Run| dates.get(run).copied().unwrap_or(f64::INFINITY);
    runs.sorted_by(|left, right| date(left).total_cmp(&date(right))).collect()
}

/// The t-test of a straight line's slope.
fn falls(series: &[f64]) -> bool {
    let (count, mean) = (series.len() as f64, Moments::from_iter(series.iter().copied()).mean());
    let centred = || (0..).zip(series).map(|(x, y)| (f64::from(x) - (count - 1.0) / 2.0, y - mean));
    let squares: f64 = centred().map(|(x, _)| x * x).sum();
    let slope = centred().map(|(x, y)| x * y).sum::<f64>() / squares;
    let residue: f64 = centred().map(|(x, y)| (y - slope * x).powi(2)).sum();
    // Rounding must not make a decline of equal runs.
    let error = (residue / (count - 2.0) / squares).sqrt().max(1e-6);
    student(count - 2.0, 1.0 - FALSE_DECLINE_RATE).is_some_and(|least| -slope > least * error)
}
