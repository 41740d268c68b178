//! Looks at several arms' turns together: which arm leads, and whether the drive's speed fell.

use std::collections::HashMap;

use itertools::Itertools;

use super::Scheduler;
use super::arm::{Arm, FallSeen, Turn};
use crate::measure::workload::Workload;
use crate::model::flaw::disturbance;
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
