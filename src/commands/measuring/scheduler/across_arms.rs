//! What several arms' turns show together: which arm leads, the noise, and a fall of the speed.

use std::collections::HashMap;

use itertools::Itertools;

use super::Scheduler;
use super::arm::{Arm, FallSeen, Turn};
use crate::measure::workload::Workload;
use crate::model::flaw::disturbance;
use crate::model::measurement::BORROWED_FREEDOM;
use crate::model::point::Point;
use crate::model::series::{Fall, Observation, speeds_without_drift};
use crate::model::size::GIB;

/// Turns in the order in which they ran. A point's rounds are one arm here.
struct Series {
    serials: Vec<usize>,
    observations: Vec<Observation>,
    points: HashMap<Point, usize>,
}

impl Series {
    fn of<'a>(turns: impl Iterator<Item = &'a Turn>) -> Self {
        let (mut serials, mut observations, mut points) = (Vec::new(), Vec::new(), HashMap::new());
        for turn in turns.sorted_by_key(|turn| turn.serial) {
            let (Some(timing), next) = (turn.timing(), points.len()) else { continue };
            let arm = *points.entry(turn.measurement.point).or_insert(next);
            let (speed, seconds) = (timing.speed(), timing.passes.seconds());
            serials.push(turn.serial);
            observations.push(Observation { arm, speed, seconds });
        }
        Self { serials, observations, points }
    }
}

impl<W: Workload> Scheduler<'_, W> {
    /// From the lasting turns of arms that have one operation. They serve only to rank the points.
    pub fn speeds_without_drift(&self, arms: &[usize]) -> HashMap<Point, f64> {
        let series = Series::of(arms.iter().flat_map(|arm| self.arms[*arm].lasting(false)));
        let speeds = speeds_without_drift(&series.observations);
        series.points.into_iter().map(|(point, arm)| (point, speeds[&arm])).collect()
    }

    /// Lets the margins of these arms draw on the spread of them all, if they have enough turns.
    pub fn share_spread(&mut self, arms: &[usize]) {
        let own = |arm: &usize| {
            let timing = self.arms[*arm].measurement()?.outcome.ok()?;
            Some((timing.spread_between_turns()?, timing.turns.len() as f64 - 1.0))
        };
        let add = |(sum, all), (spread, freedom): (f64, f64)| {
            (sum + spread * spread * freedom, all + freedom)
        };
        let (sum, freedom): (f64, f64) = arms.iter().filter_map(own).fold((0.0, 0.0), add);
        let usual = (freedom >= 2.0 * BORROWED_FREEDOM).then(|| (sum / freedom).sqrt());
        for arm in arms {
            if std::mem::replace(&mut self.arms[*arm].usual_spread, usual) != usual {
                self.save(*arm);
            }
        }
    }

    /// Puts the fresh turns of these arms into their logs.
    pub fn name_leaders(&mut self, leaders: &[usize]) {
        for arm in leaders {
            self.arms[*arm].is_leader = true;
            self.save(*arm);
        }
    }

    /// Decides anew which turns of these arms count. They have one operation and one side.
    pub fn look_for_fall(&mut self, arms: &[usize]) {
        let turns = arms.iter().flat_map(|arm| &self.arms[*arm].turns);
        let Series { serials, observations, .. } =
            Series::of(turns.filter(|turn| disturbance(&turn.measurement.warnings).is_none()));
        let fall = Fall::find(&observations).map(|fall| {
            let (burst_end, first) = (serials[fall.burst_end], &self.arms[arms[0]]);
            let is_alike =
                |it: &&Arm| (it.side, it.step.point.op) == (first.side, first.step.point.op);
            let turns = self.arms.iter().filter(is_alike).flat_map(|arm| &arm.turns);
            let bytes: f64 = turns.filter(|turn| turn.serial < burst_end).map(Turn::bytes).sum();
            let lasting_from = serials[fall.lasting_from - 1] + 1;
            FallSeen { burst_end, lasting_from, after_gib: bytes / GIB as f64 }
        });
        for arm in arms {
            if std::mem::replace(&mut self.arms[*arm].fall, fall) != fall {
                self.save(*arm);
            }
        }
    }
}
