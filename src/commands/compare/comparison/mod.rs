//! What got slower or faster between two runs, beyond the noise.

mod differences;
mod matching;
mod standard_error;

use self::differences::Difference;
use crate::analysis::figure::Figure;
use crate::model::flaw::Flaw;
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::stats::{Moments, student};

/// The chance that any of all the points is called slower by mistake.
const FALSE_POSITIVE_RATE: f64 = 0.04;

pub struct Comparison<'a> {
    pub matches: Vec<Match<'a>>,
    /// One log for each point that only the old run has, and only the new one.
    pub unmatched: [Vec<&'a Row>; 2],
    pub differences: Vec<Difference>,
}

/// One direction of a point that both runs have.
pub struct Match<'a> {
    pub direction: Direction,
    /// The old and the new repeats; at least one each.
    pub logs: [Vec<&'a Row>; 2],
    /// The geometric means of those that did not fail.
    pub speeds: [Option<f64>; 2],
    /// The ratio's 95% confidence interval.
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Slower,
    Faster,
    Same,
    /// Nothing tells how large the noise is.
    Unsure,
    /// The new run has no figure.
    Failed,
    /// Only the old run has none.
    Recovered,
    /// A cache answered in either run, or may have.
    NotDevice,
    /// Either run was paused or met other I/O, so its figure may be too low.
    Disturbed,
}

impl<'a> Comparison<'a> {
    pub fn of(old: &'a [Row], new: &'a [Row], figures: &[Figure]) -> Self {
        let (mut matches, unmatched) = matching::pair_up([old, new], figures);
        let (errors, count) = (standard_error::of(&matches), matches.len() as f64);
        for (one, error) in matches.iter_mut().zip(errors) {
            let half_width = |share: f64| {
                error
                    .and_then(|error| Some(error.value * student(error.degrees_of_freedom, share)?))
            };
            one.interval = one
                .ratio()
                .zip(half_width(0.975))
                .map(|(ratio, half_width)| [ratio / half_width.exp(), ratio * half_width.exp()]);
            one.verdict = match (one.ratio(), half_width(1.0 - FALSE_POSITIVE_RATE / count)) {
                _ if one.speeds[1].is_none() => Verdict::Failed,
                _ if one.is_cached() => Verdict::NotDevice,
                (Some(_), _) if one.is_disturbed() => Verdict::Disturbed,
                (None, _) => Verdict::Recovered,
                (_, None) => Verdict::Unsure,
                (Some(ratio), Some(half_width)) if ratio.ln().abs() <= half_width => Verdict::Same,
                (Some(ratio), _) if ratio < 1.0 => Verdict::Slower,
                _ => Verdict::Faster,
            };
        }
        Self { differences: differences::between(&matches), matches, unmatched }
    }

    /// A direction whose points together really fell below `least`, and their geometric mean. An
    /// uneven drop widens the scatter, and so can hide each single point.
    pub fn broad_drop(&self, least: f64) -> Option<(Direction, f64)> {
        Direction::BOTH.into_iter().find_map(|way| {
            let own = self.matches.iter().filter(|one| one.direction == way);
            let logs: Moments = own.filter_map(Match::sound_ratio).map(f64::ln).collect();
            let count = logs.count() as f64;
            let shared = standard_error::typical(&self.matches, way).unwrap_or(0.0);
            let half_width =
                (logs.deviation()? / count.sqrt()).hypot(shared) * student(count - 1.0, 0.995)?;
            (logs.mean() + half_width < 0.0 && logs.mean().exp() < least)
                .then(|| (way, logs.mean().exp()))
        })
    }

    /// The geometric mean of the ratios between two figures of a drive.
    pub fn overall(&self) -> Option<f64> {
        let logs: Vec<_> =
            self.matches.iter().filter_map(Match::sound_ratio).map(f64::ln).collect();
        (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
    }
}

impl Match<'_> {
    /// New over old.
    pub fn ratio(&self) -> Option<f64> {
        Some(self.speeds[1]? / self.speeds[0]?)
    }

    /// `None` also where either figure is flawed, or the old one may be too low to show a drop.
    fn sound_ratio(&self) -> Option<f64> {
        let has_baseline = !self.logs[0].iter().any(|row| row.is_disturbed() && !row.is_failed());
        self.ratio().filter(|_| has_baseline && self.measured().all(|row| row.flaw().is_none()))
    }

    fn measured(&self) -> impl Iterator<Item = &Row> {
        self.logs.iter().flatten().copied().filter(|row| !row.is_failed())
    }

    fn is_cached(&self) -> bool {
        self.measured().any(|row| row.flaw().is_some_and(|flaw| flaw != Flaw::Paused))
    }

    fn is_disturbed(&self) -> bool {
        self.measured().any(Row::is_disturbed)
    }

    pub fn fails_below(&self, least: f64) -> bool {
        match self.verdict {
            Verdict::Failed | Verdict::NotDevice => true,
            Verdict::Slower | Verdict::Unsure | Verdict::Disturbed => {
                self.ratio().is_some_and(|ratio| ratio < least)
            }
            Verdict::Faster | Verdict::Same | Verdict::Recovered => false,
        }
    }
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Same => "same",
            Self::Unsure => "unsure",
            Self::Failed => "failed",
            Self::Recovered => "recovered",
            Self::NotDevice => "not-device",
            Self::Disturbed => "disturbed",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::axis::Axis;
    use crate::model::fact::Fact;
    use crate::model::metric::Metric;

    /// 72 points. Each log has three passes; `between` is the noise that they share.
    fn run(
        rounds: u32,
        between: f64,
        within: f64,
        drop: f64,
        random: &mut fastrand::Rng,
    ) -> Vec<Row> {
        let mut normal = || {
            (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
        };
        let log = |(point, _): (u32, u32)| {
            let (mut row, level) = (
                Row::default(),
                f64::from(point + 1)
                    * if point == 7 { drop } else { 1.0 }
                    * (1.0 + between * normal()),
            );
            let passes: Moments = (0..3).map(|_| level * (1.0 + within * normal())).collect();
            (
                *row.setting_mut(Axis::Op),
                *row.setting_mut(Axis::Threads),
                *row.fact_mut(Fact::Passes),
            ) = ("read".into(), point.into(), 3u32.into());
            row.figures.set(Direction::Read, Metric::Speed, passes.mean());
            row.figures.set(Direction::Read, Metric::Margin, passes.margin_percent().unwrap());
            row
        };
        (0..72).flat_map(|point| (0..rounds).map(move |round| (point, round))).map(log).collect()
    }

    /// Of 200 comparisons.
    fn alarms(rounds: u32, between: f64, within: f64, drop: f64) -> usize {
        let mut random = fastrand::Rng::with_seed(7);
        let mut fails = || {
            let [old, new] =
                [1.0, drop].map(|drop| run(rounds, between, within, drop, &mut random));
            let comparison = Comparison::of(&old, &new, &Figure::both(Metric::Speed));
            comparison
                .matches
                .iter()
                .enumerate()
                .any(|(point, one)| one.fails_below(0.9) && (drop == 1.0 || point == 7))
        };
        (0..200).filter(|_| fails()).count()
    }

    #[test]
    fn identical_drives_rarely_fail_and_a_drop_in_one_point_is_caught() {
        for (rounds, between, within) in [(1, 0.0, 0.05), (3, 0.05, 0.005)] {
            let (wrong, caught) =
                (alarms(rounds, between, within, 1.0), alarms(rounds, between, within, 0.8));
            assert!(
                wrong < 10 && caught >= 190,
                "{rounds} rounds: {wrong} false alarms, {caught} caught"
            );
        }
    }

    #[test]
    fn an_uneven_drop_in_all_points_is_not_taken_for_noise() {
        for rounds in [1, 3] {
            let mut random = fastrand::Rng::with_seed(7);
            let [old, same, mut new] = [(); 3].map(|()| run(rounds, 0.02, 0.005, 1.0, &mut random));
            for (place, row) in (0..).zip(&mut new) {
                let speed =
                    row.speed(Direction::Read).unwrap() * (1.0 - f64::from(place / rounds) / 144.0);
                row.figures.set(Direction::Read, Metric::Speed, speed);
            }
            let comparison = Comparison::of(&old, &new, &Figure::both(Metric::Speed));
            assert!(
                comparison.broad_drop(0.9).is_some_and(|(_, ratio)| (ratio - 0.74).abs() < 0.02)
            );
            assert!(rounds == 1 || comparison.matches[70].fails_below(0.9));
            assert_eq!(
                Comparison::of(&old, &same, &Figure::both(Metric::Speed)).broad_drop(0.9),
                None
            );
        }
    }

    #[test]
    fn passes_that_agree_do_not_hide_the_noise_between_runs() {
        assert!(alarms(1, 0.05, 0.005, 1.0) < 10);
    }
}
