//! Measures one point on both sides, turn about, and keeps each pair's ratio.
//!
//! Two files on one drive can differ by a tenth, by where their blocks lie, and no number of turns
//! would show that as noise. So the files are made anew after each batch of a few pairs, and the
//! batches' ratios are the samples.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::interval;
use crate::analysis::figure::Figure;
use crate::commands::compare::Paired;
use crate::commands::measuring::scheduler::{Arm, Scheduler, Turn};
use crate::commands::measuring::turn_length::{part_of, totals, turn_seconds};
use crate::measure::workload::Extent;
use crate::model::flaw::disturbance;
use crate::model::metric::Combine;
use crate::model::run_options::{RunLength, RunOptions, TURNS};
use crate::model::stats::Moments;

/// For a point and both its sides, without `--loops` or `--time`. No batch begins after it.
pub const BUDGET: Duration = Duration::from_secs(18);
/// A point ends sooner once each ratio is known to within this share.
const NARROW: f64 = 0.03;
/// Of `--time`. Short, since the two turns of a pair should meet the same drift.
const TURN_SECONDS: f64 = 0.1;
const MOST_PAIRS: u64 = 100;
/// A batch ends with either, or sooner where a given length would make too few batches.
const PAIRS_IN_A_BATCH: u64 = 2;
const BATCH_TIME: Duration = Duration::from_millis(700);
const ENOUGH_BATCHES: u64 = 12;
const FEWEST_BATCHES: usize = 3;
/// A file of more tensors takes too long to fill again, and its passes meet many places anyway.
const MOST_RENEWED_REGIONS: u64 = 4;

pub struct Pairs<'a> {
    pub options: &'a RunOptions,
    /// The most timed passes of a side that writes.
    pub cap: Option<u64>,
    pub figures: &'a [Figure],
    /// How many ratios the whole command judges.
    pub judged: usize,
}

#[derive(Default)]
pub struct PairedPoint {
    /// The arms of its two sides in each round.
    pub rounds: Vec<[usize; 2]>,
    /// The serial numbers of each pair's turns.
    batches: Vec<Vec<[usize; 2]>>,
    has_stopped_early: bool,
}

pub fn renews_files(options: &RunOptions) -> bool {
    options.file_size.0 / options.size.0 <= MOST_RENEWED_REGIONS
}

impl Pairs<'_> {
    /// Takes the turns of one round of a point. `show` gets the share of them that is done.
    pub fn measure(
        &self,
        scheduler: &mut Scheduler,
        (point, round): (&mut PairedPoint, usize),
        show: impl Fn(f64) -> f64,
    ) {
        let (arms, start) = (point.rounds[round], Instant::now());
        let is_open_ended = self.options.length == RunLength::Auto;
        loop {
            let own = arms.map(|arm| &scheduler.arms[arm]);
            let (taken, spent) =
                (own[0].lasting(false).count(), start.elapsed().div_duration_f64(BUDGET));
            let is_spent = is_open_ended && spent >= 1.0 && taken >= FEWEST_BATCHES;
            let is_done = own.iter().all(|arm| self.next_turn(arm).is_none());
            if is_spent || is_done || own.iter().any(|arm| arm.has_failed()) {
                break;
            }
            let done = show(
                if is_open_ended { spent } else { taken as f64 / self.turns() as f64 }.min(1.0),
            );
            scheduler.progress = Some(done..done);
            let is_new = taken == 0
                || !renews_files(self.options)
                || scheduler.runners.iter_mut().all(|runner| runner.renew_files());
            if is_new || point.batches.is_empty() {
                point.batches.push(Vec::new());
            }
            if !self.batch(scheduler, arms, point.batches.last_mut().expect("there is one")) {
                break;
            }
            arms.iter().for_each(|arm| scheduler.look_for_fall(&[*arm]));
            let is_narrow =
                |it| interval::at_any_time(&it, self.judged).is_some_and(|it| it <= NARROW);
            let mut each =
                self.figures.iter().filter_map(|figure| point.ratios(scheduler, *figure));
            point.has_stopped_early = is_open_ended && each.all(is_narrow);
            if point.has_stopped_early {
                break;
            }
        }
        scheduler.finish(&arms);
    }

    /// False if no more turns can be taken.
    fn batch(
        &self,
        scheduler: &mut Scheduler,
        arms: [usize; 2],
        pairs: &mut Vec<[usize; 2]>,
    ) -> bool {
        let start = Instant::now();
        for _ in 0..(self.turns() / ENOUGH_BATCHES).clamp(1, PAIRS_IN_A_BATCH) {
            let before = arms.map(|arm| scheduler.arms[arm].turns.len());
            let goes_on = scheduler.round(&arms, false, |arm| self.next_turn(arm));
            let new =
                |side: usize| Some(scheduler.arms[arms[side]].turns.get(before[side])?.serial);
            pairs.extend(new(0).zip(new(1)).map(<[usize; 2]>::from));
            if !goes_on || start.elapsed() >= BATCH_TIME {
                return goes_on;
            }
        }
        true
    }

    /// Over how many pairs the length is spread.
    fn turns(&self) -> u64 {
        match self.options.length {
            RunLength::Time(time) => {
                ((time.as_secs_f64() / TURN_SECONDS) as u64).clamp(TURNS, MOST_PAIRS)
            }
            RunLength::Loops(loops) => MOST_PAIRS.min(loops.into()),
            RunLength::Auto => PAIRS_IN_A_BATCH * ENOUGH_BATCHES,
        }
    }

    fn next_turn(&self, arm: &Arm) -> Option<Extent> {
        let turn = if self.options.length == RunLength::Auto {
            let (done, cap) = (
                totals(arm, false).unwrap_or_default().0,
                self.cap.filter(|_| arm.step.point.op.writes()),
            );
            let passes = cap
                .map_or(u64::MAX, |cap| cap.saturating_sub(done).min(cap.div_ceil(self.turns())));
            let warmup = if arm.turns.is_empty() { self.options.warmup } else { 0 };
            Some(Extent { warmup, ..Extent::of(passes, Some(turn_seconds(arm))) })
                .filter(|_| passes > 0)?
        } else {
            let turns = self.turns().saturating_sub(arm.lasting(false).count() as u64).max(1);
            part_of(arm, false, (self.options, self.cap), (turns, false))?
        };
        // A side rests for as long as the other one's turn takes. What a cap spares is for
        // making the files anew.
        let last = arm.turns.last().and_then(Turn::timing).map_or(0, |it| it.passes.count());
        let lead_in = match self.options.length {
            _ if self.cap.is_some() && arm.step.point.op.writes() => 0,
            RunLength::Loops(_) => last.min(1),
            _ => 2 * last,
        };
        Some(Extent { lead_in: lead_in as u32, ..turn })
    }

    pub fn judge(
        &self,
        scheduler: &Scheduler,
        point: &PairedPoint,
        figure: Figure,
    ) -> Option<Paired> {
        let batches = point.ratios(scheduler, figure).filter(|batches| batches.count() > 0)?;
        let half_width = match point.has_stopped_early || scheduler.is_over() {
            true => interval::at_any_time(&batches, self.judged),
            false => interval::at_the_end(&batches, self.judged),
        };
        let interval = half_width.map(|half| [-half, half].map(|it| (batches.mean() + it).exp()));
        Some(Paired { ratio: batches.mean().exp(), interval })
    }
}

impl PairedPoint {
    /// For each batch, the logarithm of B over A. `None` if the point does not go that way.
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
        let batches =
            self.batches.iter().map(|pairs| Moments::from_iter(pairs.iter().filter_map(ratio)));
        Some(batches.filter(|pairs| pairs.count() > 0).map(|pairs| pairs.mean()).collect())
    }
}
