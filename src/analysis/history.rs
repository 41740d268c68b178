//! Where a point's speed changed from run to run.

use crate::model::date;
use crate::model::fact::Fact;
use crate::model::row::Row;
use crate::model::stats::noise_of_steps;

/// A change must be this many standard errors, since every split of hundreds of series is tried.
const LEAST_Z_SCORE: f64 = 4.5;
const LEAST_CHANGE: f64 = 0.05;
const LEAST_NOISE: f64 = 0.005;

/// A run that is the first at a new level.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub place: usize,
    /// The new level over the old one.
    pub ratio: f64,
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
    let noise = |of: &[Vec<f64>]| {
        let steps = of.iter().flat_map(|runs| runs.windows(2)).map(|pair| pair[1] - pair[0]);
        noise_of_steps(steps).unwrap_or(0.0)
    };
    let usual = noise(&logarithms).max(LEAST_NOISE);
    let of_one = |own: &Vec<f64>| {
        let own_noise = if own.len() >= 6 { noise(std::slice::from_ref(own)) } else { 0.0 };
        let mut edges = vec![0, own.len()];
        split(own, 0, usual.max(own_noise), &mut edges);
        edges.sort_unstable();
        let change = |three: &[usize]| Change {
            place: three[1],
            ratio: (mean(&own[three[1]..three[2]]) - mean(&own[three[0]..three[1]])).exp(),
        };
        edges
            .windows(3)
            .map(change)
            .filter(|change| change.ratio.ln().abs() >= LEAST_CHANGE)
            .collect()
    };
    logarithms.iter().map(of_one).collect()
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
    fn a_folder_named_after_a_day_dates_its_logs() {
        let row = Row { file: Some("old/sweep-1970-01-03é/read/x.txt".into()), ..Row::default() };
        assert_eq!((date_of(&row), date_of(&Row::default())), (Some(172_800.0), None));
    }
}
