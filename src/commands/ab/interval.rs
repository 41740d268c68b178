//! Confidence intervals for a ratio from pairs of turns. Each sample is a ratio's logarithm.

use crate::model::stats::{Moments, student};

/// The chances that an interval misses: at any of the looks on the way, and at the planned end.
/// Together they stay below 5%, since the samples are not quite independent.
const EARLY_RISK: f64 = 0.01;
const FINAL_RISK: f64 = 0.02;

/// Half the width of an interval that holds however often it is looked at: the confidence sequence
/// of the t-test with a unit Gaussian prior on the effect size (Wang and Ramdas, 2023). `None`
/// while it is unbounded. `figures` is how many ratios the command judges.
pub fn at_any_time(pairs: &Moments, figures: usize) -> Option<f64> {
    let (count, risk) = (pairs.count() as f64, EARLY_RISK / figures as f64);
    let bound = (risk * risk / (count + 1.0)).powf(1.0 / count);
    let variance = pairs.deviation()?.powi(2) * (count - 1.0) / count;
    let room = Some(bound * (count + 1.0) - 1.0).filter(|room| *room > 0.0)?;
    Some((variance * (1.0 - bound) * (count + 1.0) / room).sqrt())
}

/// The same where the pairs ended whatever they showed.
pub fn at_the_end(pairs: &Moments, figures: usize) -> Option<f64> {
    let (count, risk) = (pairs.count() as f64, FINAL_RISK / figures as f64);
    Some(pairs.deviation()? / count.sqrt() * student(count - 1.0, 1.0 - risk / 2.0)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looking_after_every_pair_raises_no_more_alarms_than_stated_where_students_would() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut alarms = |half_width: fn(&Moments) -> Option<f64>| {
            let mut trial = || {
                let mut pairs = Moments::default();
                (0..100).any(|_| {
                    pairs.add((0..6).map(|_| random.f64() - 0.5).sum());
                    half_width(&pairs).is_some_and(|half_width| pairs.mean().abs() > half_width)
                })
            };
            (0..300).filter(|_| trial()).count()
        };
        assert!(alarms(|pairs| at_any_time(pairs, 1)) <= 3);
        assert!(alarms(|pairs| at_the_end(pairs, 1)) > 30);
    }

    #[test]
    fn the_sequence_is_unbounded_at_first_and_then_under_twice_as_wide_as_students() {
        let pairs = |count| (0..count).map(|at| f64::from(at % 2) * 0.1).collect::<Moments>();
        assert_eq!(at_any_time(&pairs(5), 1), None);
        let ratio = at_any_time(&pairs(30), 1).unwrap() / at_the_end(&pairs(30), 1).unwrap();
        assert!((1.3..2.0).contains(&ratio), "{ratio}");
    }
}
