//! Measures the winner afresh, since the trials that selected it are biased upwards.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::gain::Gain;
use super::trials::{Phase, Trials};
use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::commands::measuring::scheduler::Turn;
use crate::measure::workload::Extent;
use crate::model::engine::Engine;
use crate::model::flaw::Flaw;
use crate::model::point::{Mode, Pages, Point, Submit};
use crate::model::row::Row;
use crate::model::run_options::RunLength;
use crate::model::size::{MIB, Size};
use crate::model::warning::LIMIT_CREDIT;
use crate::plan::Plan;

const ROUNDS: RangeInclusive<usize> = 3..=30;
/// The turns that `--max-write` must allow in each direction: the fewest rounds of four settings.
pub const FEWEST_TURNS: u64 = 12;
/// In turns. A change of direction follows a rest that is longer than one.
const MOST_LEAD_IN: u64 = 4;
/// A shorter budget may end before a rate limit's credit does.
const OUTLASTS_CREDIT: Duration = Duration::from_secs(1);
/// After so many rounds, only the faster of the two settings for the ceiling goes on.
const CEILING_ROUNDS: usize = 2;

/// The advised point, and the trials that support it. Each list has a row for each operation.
pub struct Validation {
    pub point: Point,
    pub rows: Vec<Row>,
    pub baseline_rows: Vec<Row>,
    /// `None` where the advice is to keep the baseline.
    pub gain: Option<Gain>,
    /// Never slower than `rows`: where nothing was faster, it has their row.
    pub ceiling_rows: Vec<Row>,
}

impl Validation {
    /// Whether the drive was faster with settings that DeepSpeed does not have.
    pub fn has_headroom(&self) -> bool {
        self.ceiling_rows.iter().zip(&self.rows).any(|(it, best)| it.settings != best.settings)
    }
}

/// Gives the winner, the baseline and the ceiling turns of `loops` passes. Their count never
/// depends on the figures, since stopping on them would bias the gain. `None` if a turn failed, or
/// the command is ending.
pub fn run(
    trials: &mut Trials,
    plan: &Plan,
    (winner, loops): (Point, u64),
    end: Instant,
    context: &dyn Context,
) -> Option<Validation> {
    let (size, baseline) = (plan.request.options.size, trials.request.baseline());
    context.progress(format_args!("measuring the fastest settings again, with a tensor of {size}"));
    trials.scheduler.runners[0].reshape(size, RunLength::Auto);
    let mut ceilings = ceilings(winner, plan).to_vec();
    let (confirms, cap) = (trials.request.confirm.is_some(), trials.request.max_write);
    for round in 0..2 * ROUNDS.end() {
        let (lasting, runner) =
            (trials.scores(winner, Phase::Fresh).len(), &trials.scheduler.runners[0]);
        let per_turn = trials.request.written_per_pass(size) * loops;
        // Only whole rounds give pairs, and the confirmation needs its part.
        let kept = cap.filter(|_| confirms).map_or(0, |cap| cap.0 / 4);
        let has_room = |turns: u64| runner.setup.has_room_for(per_turn * turns + kept);
        let is_due = lasting < *ROUNDS.end() && Instant::now() < end && has_room(FEWEST_TURNS);
        if lasting >= *ROUNDS.start() && !is_due {
            break;
        }
        if round == CEILING_ROUNDS {
            let speed = |point: &Point| trials.scores(*point, Phase::Fresh).iter().sum::<f64>();
            ceilings =
                Vec::from_iter(ceilings.into_iter().max_by(|a, b| speed(a).total_cmp(&speed(b))));
        }
        let lead_in = if has_room(FEWEST_TURNS * (1 + MOST_LEAD_IN)) { MOST_LEAD_IN } else { 0 };
        let turn = Extent { lead_in: (lead_in * loops) as u32, ..Extent::of(loops, None) };
        if !trials.measure(
            &[&[winner, baseline], &ceilings[..]].concat(),
            (Phase::Fresh, turn),
            None,
        ) {
            break;
        }
    }
    let mut turns =
        trials.scheduler.arms.iter().flat_map(|arm| &arm.turns).filter_map(Turn::timing);
    if trials.request.budget < OUTLASTS_CREDIT && turns.any(|it| it.credit_seconds > 0.0) {
        let cause = format!("no advice, since {} [{LIMIT_CREDIT}]", Flaw::LimitCredit.cause());
        trials.no_advice.get_or_insert(Failure::failed(cause, "give a --budget of 1s or more"));
    }
    finish(trials)?;

    let [new, old] = [winner, baseline].map(|point| trials.scores(point, Phase::Fresh));
    let gain = Gain::of(&new.into_iter().zip(old).collect_vec()).filter(|gain| {
        winner != baseline && is_worth_a_change(gain, trials.request.config_path.is_some())
    });
    let point = if gain.is_some() { winner } else { baseline };
    let mut rows = trials.rows(point, Phase::Fresh)?;
    if let Some(time) = trials.request.confirm {
        context.progress(format_args!("confirming it for {time:?} in each direction"));
        let runner = &mut trials.scheduler.runners[0];
        runner.reshape(size, RunLength::Time(time));
        let per_pass = trials.request.written_per_pass(size);
        runner.setup.write_pass_cap =
            runner.setup.writes_left.and_then(|it| it.0.checked_div(per_pass)).map(|it| it.max(1));
        trials.measure(&[point], (Phase::Confirm, Extent::default()), None);
        finish(trials)?;
        rows = trials.rows(point, Phase::Confirm)?;
    }
    let ceiling = trials.rows(*ceilings.first()?, Phase::Fresh)?;
    let ceiling_rows = ceiling.into_iter().zip(&rows).map(|(it, best)| faster(it, best)).collect();
    let baseline_rows = trials.rows(baseline, Phase::Fresh)?;
    Some(Validation { point, rows, baseline_rows, gain, ceiling_rows })
}

/// `None` if there is to be no advice.
fn finish(trials: &mut Trials) -> Option<()> {
    trials.scheduler.finish(&Vec::from_iter(0..trials.scheduler.arms.len()));
    (!trials.is_over()).then_some(())
}

/// The user's own settings are replaced only for a gain beyond the noise.
fn is_worth_a_change(gain: &Gain, has_user_config: bool) -> bool {
    if has_user_config { gain.is_real } else { gain.ratio > 1.0 }
}

/// The fastest engine and pages, with the winner's settings and with common ones.
fn ceilings(winner: Point, plan: &Plan) -> [Point; 2] {
    let most_threads = plan.request.points.iter().map(|point| point.threads).max().unwrap_or(1);
    let alike = Point { engine: Engine::Auto, pages: Pages::Huge, ..winner };
    let (submit, mode, threads) = (Submit::Block, Mode::Overlap, most_threads.min(4));
    [alike, Point { submit, mode, threads, queue_depth: 32, block_size: Size(MIB), ..alike }]
}

fn faster(ceiling: Row, best: &Row) -> Row {
    let has_headroom = |way: &_| ceiling.speed(*way) > best.speed(*way) && ceiling.flaw().is_none();
    if best.directions().iter().all(has_headroom) { ceiling } else { best.clone() }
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
