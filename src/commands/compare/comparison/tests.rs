//! The gate's error rates, on seeded runs.

use super::*;
use crate::model::axis::Axis;
use crate::model::metric::Metric;
use crate::model::op::Direction;

/// Standard deviations: of a whole run, of a log, and of each of its three passes.
#[derive(Clone, Copy)]
struct Drive {
    points: u32,
    rounds: u32,
    noise: [f64; 3],
}

impl Drive {
    fn run(self, night: usize, scale: impl Fn(u32) -> f64, random: &mut fastrand::Rng) -> Vec<Row> {
        let mut noise = |level: usize| {
            let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
            (self.noise[level] * radius * (std::f64::consts::TAU * random.f64()).cos()).exp()
        };
        let shared = noise(0);
        let log = |(point, _): (u32, u32)| {
            let level = f64::from(point + 1) * scale(point) * shared * noise(1);
            let passes: Moments = (0..3).map(|_| level * noise(2)).collect();
            let mut row = Row { file: Some(format!("{night:03}/log").into()), ..Row::default() };
            *row.setting_mut(Axis::Op) = "read".into();
            *row.setting_mut(Axis::Threads) = point.into();
            *row.fact_mut(Fact::Passes) = 3u32.into();
            row.figures.set(Direction::Read, Metric::Speed, passes.mean());
            row.figures.set(Direction::Read, Metric::Margin, passes.margin_percent().unwrap());
            row
        };
        itertools::iproduct!(0..self.points, 0..self.rounds).map(log).collect()
    }

    /// In how many of 100 comparisons the last night fails. `scale` takes a night and a point.
    fn alarms(self, earlier: usize, scale: impl Fn(usize, u32) -> f64) -> usize {
        let mut random = fastrand::Rng::with_seed(7);
        let mut fails = || {
            let mut run = |night| self.run(night, |point| scale(night, point), &mut random);
            let old: Vec<_> = (0..earlier).flat_map(&mut run).collect();
            let new = run(earlier);
            let comparison = Comparison::of_runs([&old, &new], &JudgeArgs::gated(0.9));
            comparison.matches.iter().for_each(assert_fits_its_interval);
            comparison.matches.iter().any(|one| one.fails_gate)
        };
        (0..100).filter(|_| fails()).count()
    }

    /// False alarms, and catches of a drop on the last night.
    fn rates(self, earlier: usize, drop: impl Fn(u32) -> f64) -> (usize, usize) {
        let dropped = |night, point| if night == earlier { drop(point) } else { 1.0 };
        (self.alarms(earlier, |_, _| 1.0), self.alarms(earlier, dropped))
    }
}

fn assert_fits_its_interval(one: &Match) {
    let [low, high] = one.interval.unwrap();
    assert_eq!(one.verdict == Verdict::Slower, high < 1.0);
    assert_eq!(one.verdict == Verdict::Same, (0.9..=1.0).contains(&low) && high >= 1.0);
}

#[test]
fn identical_drives_rarely_fail_and_a_drop_in_one_point_is_caught() {
    for (rounds, noise) in [(1, [0.0, 0.0, 0.05]), (3, [0.0, 0.05, 0.005])] {
        let drive = Drive { points: 72, rounds, noise };
        let (wrong, caught) = drive.rates(1, |point| if point == 7 { 0.8 } else { 1.0 });
        assert!(wrong <= 5 && caught >= 90, "{rounds} rounds: {wrong} wrong, {caught} caught");
    }
}

#[test]
fn an_uneven_drop_in_all_points_is_not_taken_for_noise() {
    for rounds in [1, 3] {
        let drive = Drive { points: 72, rounds, noise: [0.0, 0.02, 0.005] };
        assert_eq!(drive.rates(1, |point| 1.0 - f64::from(point) / 144.0), (0, 100));
    }
}

#[test]
fn passes_that_agree_do_not_hide_the_noise_between_runs() {
    assert!(Drive { points: 72, rounds: 1, noise: [0.0, 0.05, 0.005] }.alarms(1, |_, _| 1.0) <= 5);
}

#[test]
fn five_earlier_runs_show_the_noise_that_all_points_and_repeats_of_a_night_share() {
    for (points, rounds, own) in [(1, 1, 0.01), (6, 3, 0.01), (36, 1, 0.08)] {
        let drive = Drive { points, rounds, noise: [0.06, own, 0.01] };
        let (wrong, caught) = drive.rates(5, |_| 0.75);
        assert!(wrong <= 5 && caught >= 90, "{points} points: {wrong} wrong, {caught} caught");
    }
}

#[test]
fn quiet_earlier_runs_let_a_small_drop_be_caught() {
    let drive = Drive { points: 12, rounds: 1, noise: [0.01, 0.01, 0.01] };
    assert_eq!(drive.rates(5, |point| if point == 7 { 0.85 } else { 1.0 }), (0, 100));
}

#[test]
fn a_slow_decline_is_neither_noise_nor_the_baseline() {
    for (shared, earlier, loss) in [(0.005, 3, 0.92f64), (0.05, 6, 0.92), (0.01, 20, 0.99)] {
        let drive = Drive { points: 6, rounds: 1, noise: [shared, 0.01, 0.01] };
        let caught = drive.alarms(earlier, |night, _| loss.powi(night as i32));
        assert!(caught >= 90, "after {earlier} runs: {caught} caught");
    }
}

#[test]
fn pairs_are_judged_by_the_ratio_and_interval_that_they_bring() {
    let drive = Drive { points: 1, rounds: 1, noise: [0.0; 3] };
    let run = drive.run(0, |_| 1.0, &mut fastrand::Rng::with_seed(7));
    for (ratio, interval, expected) in [
        (0.85, [0.8, 0.9], (Verdict::Slower, true)),
        (0.95, [0.92, 0.98], (Verdict::Slower, false)),
        (1.0, [0.95, 1.05], (Verdict::Same, false)),
        (1.0, [0.8, 1.25], (Verdict::Unsure, false)),
        (0.88, [0.7, 1.1], (Verdict::Unsure, true)),
    ] {
        let paired = |_: &Row, _| Some(Paired { ratio, interval: Some(interval) });
        let one = &Comparison::of_pairs([&run, &run], &paired, &JudgeArgs::gated(0.9)).matches[0];
        assert_eq!((one.verdict, one.fails_gate), expected, "{ratio}");
    }
}
