//! Measures the winner afresh, since the trials that chose it flatter it.

use std::time::Instant;

use super::trials::Trials;
use super::wishes::Wishes;
use crate::commands::tune::search::{Finals, Gain};
use crate::model::engine::Engine;
use crate::model::point::{Mode, Pages, Point, Submit};
use crate::model::run_options::RunLength;
use crate::model::size::{MIB, Size};
use crate::plan::Plan;

const PAIRS: std::ops::RangeInclusive<usize> = 3..=30;
/// Of the time that the search leaves; the rest is for the ceiling.
const PAIRS_SHARE: f64 = 0.72;
const CEILING_PASSES: usize = 3;

/// `None` if a trial failed, or the command is ending.
pub fn run(
    trials: &mut Trials,
    plan: &Plan,
    wishes: &Wishes,
    winner: Point,
    end: Instant,
) -> Option<Finals> {
    let size = plan.request.workload.size;
    trials.say(format_args!("measuring the winner afresh, with a tensor of {size}"));
    trials.session.runner.reshape(size, RunLength::Loops(1));
    let start = Instant::now();
    let mut finals = duel(trials, wishes, winner, start + (end - start).mul_f64(PAIRS_SHARE))?;
    if let Some(time) = wishes.confirm {
        trials.say(format_args!("confirming it for {time:?} in each direction"));
        trials.session.runner.reshape(size, RunLength::Time(time));
        finals.rows = trials.measure(&finals.point)?.rows.collect();
        trials.session.runner.reshape(size, RunLength::Loops(1));
    }
    let most_threads = plan.request.points.iter().map(|point| point.threads).max().unwrap_or(1);
    finals.ceiling_rows = ceiling(trials, finals.point, most_threads)?;
    Some(finals)
}

/// In turns, and in alternating order. The count never depends on the figures.
fn duel(trials: &mut Trials, wishes: &Wishes, winner: Point, end: Instant) -> Option<Finals> {
    let (baseline, is_users) = (wishes.baseline(), wishes.config_path.is_some());
    let (points, mut rows, mut pairs) = ([winner, baseline], [Vec::new(), Vec::new()], Vec::new());
    while pairs.len() < *PAIRS.start() || (pairs.len() < *PAIRS.end() && Instant::now() < end) {
        let mut speeds = [0.0; 2];
        for side in [pairs.len() % 2, 1 - pairs.len() % 2] {
            let outcome = trials.measure(&points[side])?;
            speeds[side] = outcome.speed;
            rows[side].extend(outcome.rows);
        }
        pairs.push(speeds.into());
    }
    let gain =
        Gain::of(&pairs).filter(|gain| winner != baseline && is_worth_a_change(gain, is_users));
    let ([own_rows, baseline_rows], point) = (rows, if gain.is_some() { winner } else { baseline });
    let rows = if gain.is_some() { own_rows } else { baseline_rows.clone() };
    Some(Finals { point, rows, baseline_rows, gain, ceiling_rows: Vec::new() })
}

/// Settings that somebody chose give way only to a gain beyond the noise.
fn is_worth_a_change(gain: &Gain, baseline_is_users: bool) -> bool {
    if baseline_is_users { gain.is_real() } else { gain.ratio > 1.0 }
}

/// The tuned engine, with the advised settings or with ones that suit most drives.
fn ceiling(trials: &mut Trials, advised: Point, most_threads: u32) -> Option<Vec<usize>> {
    let alike = Point { engine: Engine::Auto, pages: Pages::Huge, ..advised };
    let (submit, mode, threads) = (Submit::Block, Mode::Overlap, most_threads.min(4));
    let usual = Point { submit, mode, threads, queue_depth: 32, block_size: Size(MIB), ..alike };
    let best =
        if trials.measure(&alike)?.speed >= trials.measure(&usual)?.speed { alike } else { usual };
    let passes: Option<Vec<_>> =
        (0..CEILING_PASSES).map(|_| Some(trials.measure(&best)?.rows)).collect();
    Some(passes?.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_give_way_to_any_gain_and_a_users_config_only_to_a_real_one() {
        let changes = |speeds: [f64; 3]| {
            let gain = Gain::of(&speeds.map(|speed| (speed, 1.0))).unwrap();
            [false, true].map(|is_users| is_worth_a_change(&gain, is_users))
        };
        assert_eq!(changes([0.9, 0.95, 1.0]), [false, false]);
        assert_eq!(changes([0.9, 1.1, 1.3]), [true, false]);
        assert_eq!(changes([1.09, 1.1, 1.11]), [true, true]);
    }
}
