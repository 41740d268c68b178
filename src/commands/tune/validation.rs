//! Measures the winner afresh, since the trials that selected it are biased upwards.

use std::time::Instant;

use super::gain::Gain;
use super::trials::Trials;
use crate::commands::Context;
use crate::model::engine::Engine;
use crate::model::point::{Mode, Pages, Point, Submit};
use crate::model::row::Row;
use crate::model::run_options::RunLength;
use crate::model::size::{MIB, Size};
use crate::plan::Plan;

const PAIRS: std::ops::RangeInclusive<usize> = 3..=30;
/// Of the time that the search leaves; the rest is for the ceiling.
const PAIRS_SHARE: f64 = 0.72;
const CEILING_PASSES: usize = 3;

/// The advised point, and the trials that support it.
pub struct Validation {
    pub point: Point,
    pub rows: Vec<Row>,
    pub baseline_rows: Vec<Row>,
    /// `None` where the advice is to keep the baseline.
    pub gain: Option<Gain>,
    pub ceiling_rows: Vec<Row>,
}

/// `None` if a trial failed, or the command is ending.
pub fn run(
    trials: &mut Trials,
    plan: &Plan,
    winner: Point,
    end: Instant,
    context: &dyn Context,
) -> Option<Validation> {
    let size = plan.request.options.size;
    context.progress(format_args!("measuring the winner afresh, with a tensor of {size}"));
    trials.benchmark.runner.reshape(size, RunLength::Loops(1));
    let start = Instant::now();
    let mut validation = paired_trials(trials, winner, start + (end - start).mul_f64(PAIRS_SHARE))?;
    if let Some(time) = trials.request.confirm {
        context.progress(format_args!("confirming it for {time:?} in each direction"));
        trials.benchmark.runner.reshape(size, RunLength::Time(time));
        validation.rows = trials.measure(&validation.point)?.rows;
        trials.benchmark.runner.reshape(size, RunLength::Loops(1));
    }
    let most_threads = plan.request.points.iter().map(|point| point.threads).max().unwrap_or(1);
    validation.ceiling_rows = ceiling(trials, validation.point, most_threads)?;
    Some(validation)
}

/// Measures the winner and the baseline in pairs, in alternating order. The count never depends
/// on the figures, since stopping on them would bias the gain.
fn paired_trials(trials: &mut Trials, winner: Point, end: Instant) -> Option<Validation> {
    let (baseline, has_user_config) =
        (trials.request.baseline(), trials.request.config_path.is_some());
    let (points, mut rows, mut pairs) = ([winner, baseline], [Vec::new(), Vec::new()], Vec::new());
    while pairs.len() < *PAIRS.start() || (pairs.len() < *PAIRS.end() && Instant::now() < end) {
        let mut speeds = [0.0; 2];
        for side in [pairs.len() % 2, 1 - pairs.len() % 2] {
            let result = trials.measure(&points[side])?;
            speeds[side] = result.speed;
            rows[side].extend(result.rows);
        }
        pairs.push(speeds.into());
    }
    let gain = Gain::of(&pairs)
        .filter(|gain| winner != baseline && is_worth_a_change(gain, has_user_config));
    let ([own_rows, baseline_rows], point) = (rows, if gain.is_some() { winner } else { baseline });
    let rows = if gain.is_some() { own_rows } else { baseline_rows.clone() };
    Some(Validation { point, rows, baseline_rows, gain, ceiling_rows: Vec::new() })
}

/// The user's own settings are replaced only for a gain beyond the noise.
fn is_worth_a_change(gain: &Gain, has_user_config: bool) -> bool {
    if has_user_config { gain.is_real } else { gain.ratio > 1.0 }
}

/// Measures the fastest engine and pages, with the advised settings or with common ones.
fn ceiling(trials: &mut Trials, advised: Point, most_threads: u32) -> Option<Vec<Row>> {
    let alike = Point { engine: Engine::Auto, pages: Pages::Huge, ..advised };
    let (submit, mode, threads) = (Submit::Block, Mode::Overlap, most_threads.min(4));
    let usual = Point { submit, mode, threads, queue_depth: 32, block_size: Size(MIB), ..alike };
    let best =
        if trials.measure(&alike)?.speed >= trials.measure(&usual)?.speed { alike } else { usual };
    let passes: Option<Vec<_>> =
        (0..CEILING_PASSES).map(|_| Some(trials.measure(&best)?.rows)).collect();
    Some(passes?.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_give_way_to_any_gain_and_a_users_config_only_to_a_real_one() {
        let changes = |speeds: [f64; 3]| {
            let gain = Gain::of(&speeds.map(|speed| (speed, 1.0))).unwrap();
            [false, true].map(|has_user_config| is_worth_a_change(&gain, has_user_config))
        };
        assert_eq!(changes([0.9, 0.95, 1.0]), [false, false]);
        assert_eq!(changes([0.9, 1.1, 1.3]), [true, false]);
        assert_eq!(changes([1.09, 1.1, 1.11]), [true, true]);
    }
}
