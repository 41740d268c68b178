//! Where a point's speed changed from run to run: steps by circular binary segmentation (Olshen
//! and others, 2004), and a gradual change by the Mann-Kendall test with Sen's slope.

use itertools::Itertools;

use crate::model::date;
use crate::model::fact::Fact;
use crate::model::row::Row;
use crate::model::stats::{Moments, median, noise_of_steps};

/// A change must be this many standard errors, since every split of hundreds of series is tried.
const LEAST_Z_SCORE: f64 = 4.5;
const LEAST_CHANGE: f64 = 0.05;
const LEAST_NOISE: f64 = 0.005;
/// With fewer runs a real change can make up half of the steps, and would pass for their noise.
const FEWEST_FOR_OWN_NOISE: usize = 6;
/// So their noise counts as at most this, at which a halving is still marked.
const MOST_NOISE_OF_FEW: f64 = 0.09;
/// Of Mann and Kendall's statistic. It takes seven runs to reach.
const LEAST_TREND_SCORE: f64 = 3.0;
/// This many runs show a trend too, if each goes the same way and the whole change is large.
const FEWEST_FOR_TREND: usize = 5;
const LARGE_CHANGE: f64 = 0.2;

/// A run that is the first at a new level, or the last of a gradual change.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub place: usize,
    /// The new level over the old one.
    pub ratio: f64,
    /// Whether it built up over all the runs.
    pub is_gradual: bool,
}

/// In Unix seconds. A log that does not say may lie in a folder that is named after its day.
/// A date in the future is unknown.
pub fn date_of(row: &Row) -> Option<f64> {
    let day = |name: &str| {
        let mut windows = (0..name.len())
            .filter_map(|at| name.get(at..at + 10))
            .filter(|window| window.as_bytes()[4] == b'-');
        let midnight =
            windows.find_map(|day| format!("{day}T00:00:00Z").parse::<jiff::Timestamp>().ok())?;
        Some(midnight.as_second() as f64)
    };
    row.fact(Fact::Started)
        .as_number()
        .or_else(|| row.folder()?.iter().rev().find_map(|name| day(name.to_str()?)))
        .filter(|date| *date <= date::latest_possible().as_second() as f64)
}

/// For each series of speeds, oldest first. The steps between runs, of all series, give the noise.
pub fn changes(series: &[Vec<f64>]) -> Vec<Vec<Change>> {
    let logarithms: Vec<Vec<_>> =
        series.iter().map(|speeds| speeds.iter().map(|speed| speed.ln()).collect()).collect();
    let usual = noise_of_steps(logarithms.iter().flat_map(|runs| steps(runs))).unwrap_or(0.0);
    let of_one = |own: &Vec<f64>| {
        let slope = trend(own);
        let level = (0..).zip(own).map(|(at, run)| run - slope.unwrap_or(0.0) * f64::from(at));
        let level = level.collect_vec();
        let noise = match own.len() {
            ..FEWEST_FOR_OWN_NOISE => usual.min(MOST_NOISE_OF_FEW),
            _ => usual.max(noise_of_steps(steps(&level)).unwrap_or(0.0)),
        };
        let gradual = slope.map(|slope| {
            let place = own.len() - 1;
            Change { place, ratio: (slope * place as f64).exp(), is_gradual: true }
        });
        let all = jumps(&level, noise.max(LEAST_NOISE)).into_iter().chain(gradual);
        all.filter(|change| change.ratio.ln().abs() >= LEAST_CHANGE).collect()
    };
    logarithms.iter().map(of_one).collect()
}

fn steps(runs: &[f64]) -> impl Iterator<Item = f64> {
    runs.windows(2).map(|pair| pair[1] - pair[0])
}

fn jumps(runs: &[f64], noise: f64) -> Vec<Change> {
    let mut edges = vec![0, runs.len()];
    split(runs, 0, noise, &mut edges);
    edges.sort_unstable();
    let change = |three: &[usize]| Change {
        place: three[1],
        ratio: (mean(&runs[three[1]..three[2]]) - mean(&runs[three[0]..three[1]])).exp(),
        is_gradual: false,
    };
    edges.windows(3).map(change).collect()
}

/// The change from one run to the next, if the series has a trend that no single step explains.
fn trend(runs: &[f64]) -> Option<f64> {
    let count = Some(runs.len()).filter(|count| *count >= FEWEST_FOR_TREND)?;
    let pairs = (0..count).flat_map(|late| (0..late).map(move |early| (early, late)));
    let slopes = pairs.map(|(early, late)| (runs[late] - runs[early]) / (late - early) as f64);
    let signs = slopes.clone().map(|slope| i64::from(slope > 0.0) - i64::from(slope < 0.0));
    let (score, n) = (signs.sum::<i64>().abs() as f64, count as f64);
    // Ties would lower this variance, so leaving them out errs towards no trend.
    let variance = n * (n - 1.0) * (2.0 * n + 5.0) / 18.0;
    let is_clear = (score - 1.0) / variance.sqrt() >= LEAST_TREND_SCORE;
    let is_unbroken = score == n * (n - 1.0) / 2.0;
    let slope = (is_clear || is_unbroken).then(|| median(slopes))??;
    let line = (0..).zip(runs).map(|(at, run)| run - slope * f64::from(at)).collect_vec();
    let fits_best = (1..count).all(|at| misfit(&line) < misfit(&runs[..at]) + misfit(&runs[at..]));
    let least = if is_clear { LEAST_CHANGE } else { LARGE_CHANGE };
    (fits_best && slope.abs() * (n - 1.0) >= least).then_some(slope)
}

/// The sum of squares around the mean.
fn misfit(values: &[f64]) -> f64 {
    let deviation = Moments::from_iter(values.iter().copied()).deviation().unwrap_or(0.0);
    deviation.powi(2) * (values.len() - 1) as f64
}

/// Looks for the range of runs that differs most from the rest, so that a past dip is found too.
fn split(part: &[f64], offset: usize, noise: f64, edges: &mut Vec<usize>) {
    let (count, all) = (part.len(), part.iter().sum::<f64>());
    let mut best = (LEAST_Z_SCORE, None);
    for start in 1..count {
        let mut inside = 0.0;
        for end in start + 1..=count {
            inside += part[end - 1];
            let (within, without) = ((end - start) as f64, (count - end + start) as f64);
            let score = (inside / within - (all - inside) / without).abs()
                / noise
                / (1.0 / within + 1.0 / without).sqrt();
            if score > best.0 {
                best = (score, Some((start, end)));
            }
        }
    }
    let Some((start, end)) = best.1 else { return };
    edges.extend([start, end].into_iter().filter(|edge| *edge < count).map(|edge| offset + edge));
    for range in [0..start, start..end, end..count] {
        split(&part[range.clone()], offset + range.start, noise, edges);
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_a_dip_and_last_night_are_marked_and_noise_is_not() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut nights = |level: &dyn Fn(usize) -> f64| {
            (0..30).map(|night| level(night) * (0.96 + 0.08 * random.f64())).collect()
        };
        let mut series: Vec<Vec<f64>> = (0..200).map(|_| nights(&|_| 3.0)).collect();
        series.push(nights(&|night| if night < 12 { 3.0 } else { 2.4 }));
        series.push(nights(&|night| if (10..13).contains(&night) { 2.0 } else { 3.0 }));
        series.push(nights(&|night| if night < 29 { 3.0 } else { 2.0 }));
        let found = changes(&series);
        let places: Vec<Vec<_>> =
            found.iter().map(|all| all.iter().map(|change| change.place).collect()).collect();
        assert_eq!(places[200..], [vec![12], vec![10, 13], vec![29]]);
        assert!(
            places[..200].iter().all(Vec::is_empty) && (found[200][0].ratio - 0.8).abs() < 0.02
        );
    }

    #[test]
    fn a_halving_in_the_last_of_few_runs_is_marked_even_if_every_point_has_it() {
        for runs in [vec![4.0, 2.0], vec![4.0, 4.1, 2.0], vec![4.0, 4.1, 3.9, 2.0]] {
            for found in changes(&[runs.clone(), runs.clone()]) {
                let [Change { place, ratio, is_gradual: false }] = found[..] else { panic!() };
                assert!(place == runs.len() - 1 && (ratio - 0.5).abs() < 0.01);
            }
        }
        assert_eq!(changes(&[vec![4.0, 3.6], vec![4.0, 4.3, 3.8]]), [[], []]);
    }

    #[test]
    fn a_slow_decline_is_one_gradual_change() {
        let mut random = fastrand::Rng::with_seed(2);
        for (count, loss) in [(5, 0.92f64), (10, 0.92), (60, 0.995)] {
            let run = |night| loss.powi(night) * (0.98 + 0.04 * random.f64());
            let found = changes(&[(0..count).map(run).collect()]).remove(0);
            let [Change { ratio, is_gradual: true, .. }] = found[..] else { panic!("{found:?}") };
            assert!((ratio - loss.powi(count - 1)).abs() < 0.03, "{ratio}");
        }
    }

    #[test]
    fn a_folder_named_after_a_day_dates_its_logs() {
        let row = Row { file: Some("old/sweep-1970-01-03é/read/x.txt".into()), ..Row::default() };
        assert_eq!((date_of(&row), date_of(&Row::default())), (Some(172_800.0), None));
    }
}
