//! How the speed of a long run changes: a burst, perhaps a fall, then a steady speed.

use super::passes::{Pass, Passes};
use super::size::GIB;
use super::stats::quantile;

/// Less I/O than this says nothing about what a drive does once its cache is full.
pub const SUSTAINED_SECONDS: f64 = 30.0;
/// Longer than the slices in which throttles hand out their budget.
const SHORTEST_WINDOW: f64 = 0.2;
const MOST_WINDOWS: f64 = 1000.0;
/// A smaller drop is not told from drift.
const FALL_TO: f64 = 0.8;
pub const SHORTEST_BURST: f64 = 0.5;
pub const SHORTEST_AFTERMATH: f64 = 1.5;
const SHORTEST_LEVEL_SECONDS: f64 = 5.0;
const LEVEL_WINDOWS: usize = 5;
/// Over the mean: the most that the windows may differ, and that their trend line may move.
const LEVEL_RANGE: f64 = 0.2;
const LEVEL_SLOPE: f64 = 0.1;

/// Speeds are in GiB/s.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SteadyState {
    /// Before the first fall. Unknown for a point that had no turn by then.
    pub burst_speed: Option<f64>,
    /// After the last fall. Unknown for a short run that neither fell nor levelled.
    pub steady_speed: Option<f64>,
    pub fall_after_gib: Option<f64>,
}

impl SteadyState {
    /// A ramp or a slight sag is no fall, but it still sets the two ends apart.
    pub fn without_fall(passes: &Passes) -> Self {
        let all = even_windows(passes);
        let is_steady = passes.seconds() >= SUSTAINED_SECONDS || has_levelled(passes);
        Self {
            burst_speed: Some(speed(&all[..all.len().div_ceil(3)])),
            steady_speed: tail(passes).filter(|_| is_steady).map(speed),
            fall_after_gib: None,
        }
    }

    /// Of one turn's passes.
    pub fn of(passes: &Passes) -> Self {
        let all = even_windows(passes);
        let Some(split) = fall(&all) else { return Self::without_fall(passes) };
        let (mut burst, mut steady) = all.split_at(split);
        while let Some(earlier) = fall(burst) {
            burst = &burst[..earlier];
        }
        while let Some(later) = fall(steady) {
            steady = &steady[later..];
        }
        // The window on either side of a fall may hold some of the other speed.
        let spare = |windows: &[Pass]| usize::from(windows.len() > 2);
        Self {
            burst_speed: Some(speed(&burst[..burst.len() - spare(burst)])),
            steady_speed: Some(speed(&steady[spare(steady)..])),
            fall_after_gib: Some(total(burst).bytes as f64 / GIB as f64),
        }
    }
}

fn even_windows(passes: &Passes) -> Vec<Pass> {
    windows(passes.entries(), SHORTEST_WINDOW.max(passes.seconds() / MOST_WINDOWS))
}

/// The last third of the run, and at least its last five seconds.
fn tail(passes: &Passes) -> Option<&[Pass]> {
    let span = SHORTEST_LEVEL_SECONDS.max(passes.seconds() / 3.0);
    let (entries, mut covered) = (passes.entries(), 0.0);
    let first = entries.iter().rposition(|entry| {
        covered += entry.seconds;
        covered >= span
    });
    first.map(|first| &entries[first.min(entries.len().saturating_sub(LEVEL_WINDOWS))..])
}

pub fn has_levelled(passes: &Passes) -> bool {
    let Some(tail) = tail(passes).filter(|tail| tail.len() >= LEVEL_WINDOWS) else { return false };
    let count = tail.len();
    let edge = |window: usize| window * count / LEVEL_WINDOWS;
    let speeds: [f64; LEVEL_WINDOWS] =
        std::array::from_fn(|at| speed(&tail[edge(at)..edge(at + 1)]));
    let (least, most) = (quantile(speeds, 0.0), quantile(speeds, 1.0));
    // The least-squares line through five evenly spaced points moves this far from first to last.
    let trend = 0.4 * (2.0 * (speeds[4] - speeds[0]) + speeds[3] - speeds[1]);
    most.zip(least).is_some_and(|(most, least)| most - least <= LEVEL_RANGE * speed(tail))
        && trend.abs() <= LEVEL_SLOPE * speed(tail)
}

/// Joins neighbours until each lasts at least `width` seconds.
pub fn windows(entries: &[Pass], width: f64) -> Vec<Pass> {
    let mut windows: Vec<Pass> = Vec::new();
    for entry in entries {
        match windows.last_mut() {
            Some(last) if last.seconds < width => *last = last.followed_by(*entry),
            _ => windows.push(*entry),
        }
    }
    if let [.., before, last] = &mut windows[..]
        && last.seconds < width
    {
        *before = before.followed_by(*last);
        windows.pop();
    }
    windows
}

/// The first window of the slower part, at the split that explains the most.
fn fall(windows: &[Pass]) -> Option<usize> {
    let last_split = windows.len().checked_sub((windows.len() / 10).max(2))?;
    let (all, mut before, mut best) = (total(windows), Pass::default(), None::<(f64, usize)>);
    for split in 1..=last_split {
        before = before.followed_by(windows[split - 1]);
        let after =
            Pass { seconds: all.seconds - before.seconds, bytes: all.bytes - before.bytes, ..all };
        let score = (before.speed() - after.speed()) * (before.seconds * after.seconds).sqrt();
        if before.seconds >= SHORTEST_BURST
            && after.seconds >= SHORTEST_AFTERMATH
            && best.is_none_or(|(highest, _)| score > highest)
        {
            best = Some((score, split));
        }
    }
    let (before, after) = windows.split_at(best?.1);
    // By quantiles, so that neither a stall nor one fast window passes for a fall.
    let at = |part: &[Pass], share| quantile(part.iter().map(|window| window.speed()), share);
    let is_fall =
        at(after, 0.5)? <= FALL_TO * at(before, 0.5)? && at(after, 0.75)? < at(before, 0.25)?;
    is_fall.then_some(before.len())
}

fn total(windows: &[Pass]) -> Pass {
    windows.iter().copied().fold(Pass::default(), Pass::followed_by)
}

fn speed(windows: &[Pass]) -> f64 {
    total(windows).speed()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Passes of a quarter GiB with 10% noise. Each stage is its GiB and its speed.
    fn run(stages: &[(u32, f64)], seed: u64) -> Passes {
        let (mut passes, mut random) = (Passes::default(), fastrand::Rng::with_seed(seed));
        for speed in stages.iter().flat_map(|(gib, speed)| vec![*speed; 4 * *gib as usize]) {
            let seconds = 0.25 / speed * (0.9 + 0.2 * random.f64());
            passes.add(Pass { start: passes.seconds(), seconds, bytes: GIB / 4 });
        }
        passes
    }

    fn is_near(found: f64, truth: f64, share: f64) -> bool {
        (found / truth - 1.0).abs() <= share
    }

    proptest! {
        #![proptest_config(crate::model::seeded_cases(60))]

        #[test]
        fn a_full_cache_shows_as_the_fall(
            cache in 20..300u32,
            rest in 60..2000u32,
            slow in 0.5..3.0,
            seed: u64,
        ) {
            let state = SteadyState::of(&run(&[(cache, 5.0), (rest, slow)], seed));
            prop_assert!(is_near(state.burst_speed.unwrap(), 5.0, 0.03), "{state:?}");
            prop_assert!(is_near(state.steady_speed.unwrap(), slow, 0.03), "{state:?}");
            prop_assert!(is_near(state.fall_after_gib.unwrap(), cache.into(), 0.25), "{state:?}");
        }

        #[test]
        fn noise_and_a_stall_are_no_fall(before in 5..200u32, after in 30..200u32, seed: u64) {
            let stalled = run(&[(before, 3.0), (1, 0.5), (after, 3.0)], seed);
            prop_assert_eq!(SteadyState::of(&stalled).fall_after_gib, None);
        }
    }

    #[test]
    fn of_two_falls_the_first_ends_the_burst_and_the_last_starts_the_steady_speed() {
        let state = SteadyState::of(&run(&[(60, 6.0), (120, 3.0), (60, 1.0)], 1));
        assert!(is_near(state.burst_speed.unwrap(), 6.0, 0.03), "{state:?}");
        assert!(is_near(state.steady_speed.unwrap(), 1.0, 0.03), "{state:?}");
        assert!(is_near(state.fall_after_gib.unwrap(), 60.0, 0.05), "{state:?}");
    }

    #[test]
    fn a_burst_of_one_pass_and_a_ramp_keep_their_own_speeds() {
        let mut passes = Passes::default();
        [0.6, 1.74, 2.16, 2.31]
            .into_iter()
            .for_each(|seconds| passes.add(Pass { start: 0.0, seconds, bytes: 3 * GIB }));
        assert_eq!(SteadyState::of(&passes).burst_speed, Some(5.0));
        let ramp = SteadyState::of(&run(&[(4, 1.0), (15, 2.5)], 1));
        assert!(
            is_near(ramp.burst_speed.unwrap(), 1.0, 0.05)
                && is_near(ramp.steady_speed.unwrap(), 2.5, 0.03),
            "{ramp:?}"
        );
    }

    #[test]
    fn a_run_is_level_only_after_five_flat_seconds() {
        assert!(!has_levelled(&run(&[(8, 2.0)], 1)) && has_levelled(&run(&[(12, 2.0)], 1)));
        assert!(!has_levelled(&run(&[(12, 2.0), (2, 1.0)], 1)));
        assert!(has_levelled(&run(&[(12, 2.0), (6, 1.0)], 1)));
        assert_eq!(SteadyState::of(&run(&[(8, 2.0)], 1)).steady_speed, None);
    }
}
