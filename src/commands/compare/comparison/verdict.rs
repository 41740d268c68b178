//! The word for each figure, and which figures fail the gate.

use super::{JudgeArgs, Match};
use crate::model::stats::{Moments, quantile};

/// Without `--fail-below`, `same` needs an interval that stays above this.
pub const DEFAULT_LEAST: f64 = 0.9;
/// Noise excuses a family's mean down to this share of the gate, however wide the intervals are.
const LEAST_EXCUSED: f64 = 0.92;
/// A drop stands out at this many times the move that a quarter of the other figures exceed.
/// For normal noise that is 4.6 standard deviations.
const STANDING_OUT: f64 = 4.0;
/// Where earlier runs give the noise, a few other figures add nothing to it.
const FEWEST_RUNS_TO_TRUST: usize = 3;
const FEWEST_OTHERS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Worse, in any metric.
    Slower,
    Faster,
    Same,
    /// The interval holds both no change and a drop below the gate, or there is none.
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

impl Verdict {
    fn of(one: &Match, least: f64) -> Self {
        let merits = one.interval.map(|ends| ends.map(|end| one.quantity.merit(end)));
        match merits.map(|[one, other]| (one.min(other), one.max(other))) {
            _ if one.values[1].is_none() => Self::Failed,
            _ if one.is_cached() => Self::NotDevice,
            _ if one.ratio.is_none() => Self::Recovered,
            _ if one.is_disturbed() => Self::Disturbed,
            Some((_, best)) if best < 1.0 => Self::Slower,
            Some((worst, _)) if worst > 1.0 => Self::Faster,
            Some((worst, _)) if worst >= least => Self::Same,
            _ => Self::Unsure,
        }
    }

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

pub(super) fn judge(family: &mut [&mut Match], args: &JudgeArgs) {
    for one in family.iter_mut() {
        one.verdict = Verdict::of(one, args.fail_below.unwrap_or(DEFAULT_LEAST));
    }
    let Some(least) = args.fail_below else { return };
    let excused = if args.is_confirming { least } else { least * LEAST_EXCUSED };
    let moves: Vec<_> =
        family.iter().map(|one| Some(one.quantity.merit(one.sound_ratio()?).ln())).collect();
    let fell_together = Moments::from_iter(moves.iter().flatten().copied()).mean() < excused.ln();
    for (place, one) in family.iter_mut().enumerate() {
        let merit = one.ratio.map_or(1.0, |ratio| one.quantity.merit(ratio));
        // Among many noisy figures, chance alone puts some below the gate.
        let stands_out = || {
            let others = moves[..place].iter().chain(&moves[place + 1..]).flatten();
            let usual = quantile(others.clone().map(|other| other.abs()), 0.75).unwrap_or(0.0);
            (one.old_runs < FEWEST_RUNS_TO_TRUST || others.count() >= FEWEST_OTHERS)
                && -merit.ln() > STANDING_OUT * usual
        };
        one.fails_gate = match one.verdict {
            Verdict::Failed | Verdict::NotDevice => true,
            Verdict::Faster | Verdict::Same | Verdict::Recovered => false,
            Verdict::Slower | Verdict::Disturbed => merit < least,
            Verdict::Unsure => {
                merit < least && (one.interval.is_none() || fell_together || stands_out())
            }
        };
    }
}
