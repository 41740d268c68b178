//! Measures one point on both sides, turn about, and keeps each pair's ratio.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::interval;
use crate::analysis::figure::Figure;
use crate::commands::compare::Paired;
use crate::commands::measuring::grid_turns::{part_of, totals, turn_seconds};
use crate::commands::measuring::scheduler::{Arm, Scheduler, Turn};
use crate::measure::workload::Extent;
use crate::model::flaw::disturbance;
use crate::model::metric::Combine;
use crate::model::run_options::{RunLength, RunOptions, TURNS};
use crate::model::stats::Moments;

/// For a point and both its sides, without `--loops` or `--time`.
pub const BUDGET: Duration = Duration::from_secs(18);
/// A point ends sooner once each ratio is known to within this share.
const NARROW: f64 = 0.03;
/// Of `--time`. Short, since the two turns of a pair should meet the same drift.
const TURN_SECONDS: f64 = 0.1;
const FEWEST_PAIRS: usize = 3;
const MOST_PAIRS: u64 = 100;

pub struct Pairs<'a> {
    pub options: &'a RunOptions,
    /// The most timed passes of a side that writes.
    pub cap: Option<u64>,
    pub figures: &'a [Figure],
    /// How many ratios the whole command judges.
    pub judged: usize,
}

/// The two sides of a point in each round, and the serial numbers of the turns that are pairs.
#[derive(Default)]
pub struct PairedPoint {
    pub rounds: Vec<[usize; 2]>,
    serials: Vec<[usize; 2]>,
    has_stopped_early: bool,
}

impl Pairs<'_> {
    /// Takes the turns of one round of a point. `show` gets the share of them that is done.
    pub fn measure(
        &self,
        scheduler: &mut Scheduler,
        (point, round): (&mut PairedPoint, usize),
        show: impl Fn(f64) -> f64,
    ) {
        let (arms, mut start) = (point.rounds[round], None::<Instant>);
        let is_open_ended = self.options.length == RunLength::Auto;
        for taken in 0.. {
            let spent = start.map_or(0.0, |it| it.elapsed().div_duration_f64(BUDGET));
            let done = if is_open_ended { spent } else { taken as f64 / self.turns() as f64 };
            scheduler.progress = Some(show(done.min(1.0))..show(done.min(1.0)));
            let before = arms.map(|arm| scheduler.arms[arm].turns.len());
            let has_failed = arms.iter().any(|arm| scheduler.arms[*arm].has_failed());
            if has_failed || !scheduler.round(&arms, false, |arm| self.next_turn(arm)) {
                break;
            }
            // The first pair fills the files.
            start.get_or_insert_with(Instant::now);
            let new =
                |side: usize| Some(scheduler.arms[arms[side]].turns.get(before[side])?.serial);
            point.serials.extend(new(0).zip(new(1)).map(<[usize; 2]>::from));
            arms.iter().for_each(|arm| scheduler.look_for_fall(&[*arm]));
            let each = || self.figures.iter().filter_map(|it| point.ratios(scheduler, *it));
            let is_narrow =
                |it| interval::at_any_time(&it, self.judged).is_some_and(|it| it <= NARROW);
            point.has_stopped_early = is_open_ended && each().all(is_narrow);
            let has_enough =
                arms.iter().all(|it| scheduler.arms[*it].lasting(false).count() >= FEWEST_PAIRS);
            if point.has_stopped_early || (is_open_ended && spent >= 1.0 && has_enough) {
                break;
            }
        }
        scheduler.finish(&arms);
    }

    /// Over how many pairs `--loops` or `--time` are spread.
    fn turns(&self) -> u64 {
        match self.options.length {
            RunLength::Time(time) => {
                ((time.as_secs_f64() / TURN_SECONDS) as u64).clamp(TURNS, MOST_PAIRS)
            }
            _ => MOST_PAIRS.min(*self.options.pass_range().end()),
        }
    }

    fn next_turn(&self, arm: &Arm) -> Option<Extent> {
        let turn = if self.options.length == RunLength::Auto {
            let (done, cap) = (
                totals(arm, false).unwrap_or_default().0,
                self.cap.filter(|_| arm.step.point.op.writes()),
            );
            let passes = cap
                .map_or(u64::MAX, |cap| cap.saturating_sub(done).min(cap.div_ceil(MOST_PAIRS / 5)));
            let warmup = if arm.turns.is_empty() { self.options.warmup } else { 0 };
            Some(Extent { warmup, ..Extent::of(passes, Some(turn_seconds(arm))) })
                .filter(|_| passes > 0)?
        } else {
            let turns = self.turns().saturating_sub(arm.lasting(false).count() as u64).max(1);
            part_of(arm, false, (self.options, self.cap), (turns, false))?
        };
        // A side rests for as long as the other one's turn takes.
        let last = arm.turns.last().and_then(Turn::timing).map_or(0, |it| it.passes.count());
        let most = if matches!(self.options.length, RunLength::Loops(_)) { 1 } else { 2 * last };
        Some(Extent { lead_in: most.min(2 * last) as u32, ..turn })
    }

    pub fn judge(
        &self,
        scheduler: &Scheduler,
        point: &PairedPoint,
        figure: Figure,
    ) -> Option<Paired> {
        let pairs = point.ratios(scheduler, figure).filter(|pairs| pairs.count() > 0)?;
        let half_width = match point.has_stopped_early || scheduler.is_over() {
            true => interval::at_any_time(&pairs, self.judged),
            false => interval::at_the_end(&pairs, self.judged),
        };
        let interval = half_width.map(|half| [-half, half].map(|it| (pairs.mean() + it).exp()));
        Some(Paired { ratio: pairs.mean().exp(), interval })
    }
}

impl PairedPoint {
    /// The logarithms of B over A. `None` if the point does not go that way.
    fn ratios(&self, scheduler: &Scheduler, figure: Figure) -> Option<Moments> {
        let arms = self.rounds.iter().flatten().map(|arm| &scheduler.arms[*arm]);
        let op = arms.clone().next()?.step.point.op;
        op.directions().contains(&figure.direction).then_some(())?;
        let value = |turn: &Turn| {
            let (_, side) = turn.timing()?.by_direction(op).find(|it| it.0 == figure.direction)?;
            let passes = if figure.metric.combine == Combine::MedianPerPass {
                side.passes.count()
            } else {
                1
            };
            let is_sound = disturbance(&turn.measurement.warnings).is_none();
            Some((
                turn.serial,
                (figure.metric.of)(side).filter(|it| is_sound && *it > 0.0)? / passes as f64,
            ))
        };
        let values: HashMap<_, _> =
            arms.flat_map(|arm| arm.lasting(false)).filter_map(value).collect();
        let ratio = |[a, b]: &[usize; 2]| Some((values.get(b)? / values.get(a)?).ln());
        Some(self.serials.iter().filter_map(ratio).collect())
    }
}
