//! What a series of turns by several arms says about the arms, and about the drive over time.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;

use super::stats::{median, quantile};
use super::steady_state::{SHORTEST_AFTERMATH, SHORTEST_BURST};

/// The turns on each side of a turn that tell how fast the drive was just then.
const NEIGHBOURS: usize = 3;
const FITTING_STEPS: usize = 6;
/// One stalled turn may cost an arm no more than this, as a logarithm.
const WORST_STALL: f64 = 0.25;
/// In a fall, all but the fastest tenth of the later turns are this far below all but the slowest
/// tenth of the earlier ones. A shared disk drifts by a quarter, but not so cleanly.
const FALL_GAP: f64 = 0.85;
/// A steep one counts sooner, lest a run end on it. The turns that it calls for then prove it.
const STEEP_FALL_GAP: f64 = 0.6;
const SHORTEST_STEEP_AFTERMATH: f64 = 0.25;
const FEWEST_AFTER_A_FALL: usize = 2;

/// One turn. A series has them in the order in which they ran.
#[derive(Clone, Copy)]
pub struct Observation {
    pub arm: usize,
    pub speed: f64,
    pub seconds: f64,
}

/// Each arm's speed as if the drive had not drifted. It serves to rank arms, and is never shown.
pub fn speeds_without_drift(series: &[Observation]) -> BTreeMap<usize, f64> {
    let logs: Vec<_> = series.iter().map(|turn| turn.speed.ln()).collect();
    let (mut effects, mut drift) = (BTreeMap::new(), logs.clone());
    for _ in 0..FITTING_STEPS {
        let level = |at: usize| logs[at] - effects.get(&series[at].arm).unwrap_or(&0.0);
        for (at, drift) in drift.iter_mut().enumerate() {
            let near = at.saturating_sub(NEIGHBOURS)..series.len().min(at + NEIGHBOURS + 1);
            *drift = median(near.filter(|other| *other != at).map(level)).unwrap_or(logs[at]);
        }
        let effect = |own: &[f64]| {
            let least = median(own.iter().copied()).unwrap_or(0.0) - WORST_STALL;
            own.iter().map(|it| it.max(least)).sum::<f64>() / own.len() as f64
        };
        effects = by_arm(series.iter().enumerate().map(|(at, it)| (it, logs[at] - drift[at])))
            .into_iter()
            .map(|(arm, own)| (arm, effect(&own)))
            .collect();
    }
    let level = median(drift).unwrap_or(0.0);
    effects.into_iter().map(|(arm, effect)| (arm, (level + effect).exp())).collect()
}

/// Where the drive's speed fell for good, as places in the series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fall {
    /// The first turn that did not have the burst throughout.
    pub burst_end: usize,
    /// The first turn after the last fall.
    pub lasting_from: usize,
}

impl Fall {
    pub fn find(series: &[Observation]) -> Option<Self> {
        let (split, is_straddled) = split(series)?;
        // The turn in which the speed fell has some of both.
        let (burst_end, from) = (split - usize::from(is_straddled), split + 1);
        let earlier = Self::find(&series[..burst_end]).map(|fall| fall.burst_end);
        let later = Self::find(&series[from..]).map_or(0, |fall| fall.lasting_from);
        Some(Self { burst_end: earlier.unwrap_or(burst_end), lasting_from: from + later })
    }
}

/// The first of the slower turns, and whether the one before it had begun to fall.
fn split(series: &[Observation]) -> Option<(usize, bool)> {
    let split = likeliest_step(series)?;
    let seconds = |part: &[Observation]| part.iter().map(|turn| turn.seconds).sum::<f64>();
    let gap = match seconds(&series[split..]) {
        _ if seconds(&series[..split]) < SHORTEST_BURST => return None,
        SHORTEST_AFTERMATH.. => FALL_GAP,
        SHORTEST_STEEP_AFTERMATH.. => STEEP_FALL_GAP,
        _ => return None,
    };
    // Only arms with turns on both sides can tell a fall from a run of slow settings.
    let [early, late] = [&series[..split], &series[split..]].map(medians);
    let step = median(early.iter().filter_map(|(arm, own)| Some(own - late.get(arm)?)))?;
    let levels = over_own_median(series, split, step);
    // An arm's only turn is its usual one, whatever the drive did.
    let counts = series.iter().counts_by(|turn| turn.arm);
    let telling = |range: Range<usize>| {
        Vec::from_iter(range.filter(|at| counts[&series[*at].arm] > 1).map(|at| levels[at]))
    };
    let (mut burst, mut rest) = (telling(0..split), telling(split..series.len()));
    let is_straddled = split > 1 && levels[split - 1] < median(burst.iter().copied())? - 0.05;
    burst.truncate(burst.len() - usize::from(burst.len() > 2));
    rest.drain(..usize::from(rest.len() > 1));
    (quantile(rest, 0.9)? <= quantile(burst, 0.1)? + gap.ln()).then_some((split, is_straddled))
}

/// Where a step down explains the most, by least squares with a level for each arm.
fn likeliest_step(series: &[Observation]) -> Option<usize> {
    let all = by_arm(series.iter().map(|turn| (turn, turn.speed.ln())));
    let of_arm =
        |own: Vec<f64>| (own.iter().sum::<f64>() / own.len() as f64, own.len() as f64, 0.0);
    let mut arms: BTreeMap<_, _> = all.into_iter().map(|(arm, own)| (arm, of_arm(own))).collect();
    let (mut excess, mut weight, mut best) = (0.0, 0.0, None::<(f64, usize)>);
    for (split, turn) in (1..).zip(&series[..series.len().checked_sub(FEWEST_AFTER_A_FALL)?]) {
        let (mean, count, before) = arms.get_mut(&turn.arm)?;
        // An arm weighs as much as its turns before times those after, over all of them.
        weight += (*count - 2.0 * *before - 1.0) / *count;
        excess += turn.speed.ln() - *mean;
        *before += 1.0;
        let score = excess / weight.sqrt();
        if weight > 0.1 && best.is_none_or(|(highest, _)| score > highest) {
            best = Some((score, split));
        }
    }
    Some(best?.1)
}

/// The logarithm of each turn's speed over its arm's usual one. To find that, the turns from
/// `split` on are raised by `step`.
fn over_own_median(series: &[Observation], split: usize, step: f64) -> Vec<f64> {
    let raised = |(at, turn): (usize, &Observation)| Observation {
        speed: turn.speed * if at < split { 1.0 } else { step.exp() },
        ..*turn
    };
    let usual = medians(&Vec::from_iter(series.iter().enumerate().map(raised)));
    series.iter().map(|turn| turn.speed.ln() - usual[&turn.arm]).collect()
}

/// Of the logarithms of each arm's speeds.
fn medians(series: &[Observation]) -> BTreeMap<usize, f64> {
    let all = by_arm(series.iter().map(|turn| (turn, turn.speed.ln())));
    all.into_iter().filter_map(|(arm, own)| Some((arm, median(own)?))).collect()
}

fn by_arm<'a>(values: impl Iterator<Item = (&'a Observation, f64)>) -> BTreeMap<usize, Vec<f64>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    values.for_each(|(turn, value)| all.entry(turn.arm).or_default().push(value));
    all
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Shuffled rounds of turns of 0.2 s with 3% noise. `speed` takes the arm and the turn's place.
    fn series(
        (arms, rounds): (usize, usize),
        seed: u64,
        speed: impl Fn(f64, usize) -> f64,
    ) -> Vec<Observation> {
        let (mut random, mut all) = (fastrand::Rng::with_seed(seed), Vec::new());
        for _ in 0..rounds {
            let mut order = Vec::from_iter(0..arms);
            random.shuffle(&mut order);
            for arm in order {
                let speed = speed(arm as f64, all.len()) * (0.97 + 0.06 * random.f64());
                all.push(Observation { arm, speed, seconds: 0.2 });
            }
        }
        all
    }

    fn waves(at: usize) -> f64 {
        1.0 + 0.25 * (at as f64 / 6.0).sin()
    }

    proptest! {
        #![proptest_config(crate::model::seeded_cases(200))]

        #[test]
        fn a_fall_is_found_in_any_round_however_the_arms_differ(
            at in 4..96usize,
            left in 0.1..0.7,
            seed: u64,
        ) {
            let level = |arm: f64, turn| (1.0 + arm / 9.0) * if turn < at { 1.0 } else { left };
            let fall = Fall::find(&series((36, 3), seed, level));
            let is_near = |it: Fall| it.burst_end <= at && (at..at + 4).contains(&it.lasting_from);
            prop_assert!(fall.is_some_and(is_near), "{fall:?}");
        }

        #[test]
        fn drift_slow_arms_and_a_dip_that_ends_are_no_fall(rounds in 3..7usize, seed: u64) {
            let drifting = series((36, rounds), seed, |arm, at| (1.0 + arm) * waves(at));
            prop_assert_eq!(Fall::find(&drifting), None);
            let dip = |_, at| if (40..60).contains(&at) { 0.3 } else { 1.0 };
            prop_assert_eq!(Fall::find(&series((36, 3), seed, dip)), None);
        }

        #[test]
        fn an_arm_that_is_8_percent_faster_leads_through_drift_of_25(seed: u64) {
            let level = |arm, at| if arm == 7.0 { 1.08 } else { 1.0 } * waves(at);
            let speeds = speeds_without_drift(&series((36, 5), seed, level));
            prop_assert!(speeds.values().filter(|speed| **speed > speeds[&7]).count() <= 1);
        }
    }

    #[test]
    fn a_steep_fall_in_the_last_few_turns_is_found_and_a_gentle_one_must_last() {
        let find = |left| Fall::find(&series((4, 10), 1, |_, at| if at < 37 { 1.0 } else { left }));
        assert_eq!((find(0.4).map(|fall| fall.burst_end), find(0.7)), (Some(37), None));
    }

    #[test]
    fn of_two_falls_the_first_ends_the_burst_and_the_last_starts_the_lasting_speed() {
        let level = |_, at| [6.0, 3.0, 1.0][at / 30];
        let fall = Fall::find(&series((3, 30), 1, level)).unwrap();
        assert_eq!(fall, Fall { burst_end: 30, lasting_from: 61 });
    }
}
