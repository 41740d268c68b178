//! What a step of a job takes on one node: its bytes, and once it has been replayed, its time.

use std::path::PathBuf;

use super::needs::Needs;
use super::swapper::{Offload, Swapper};
use crate::commands::swap::traffic::{Phase, StepTime, Traffic};
use crate::model::flaw::Flaw;
use crate::model::op::Direction;
use crate::model::size::Size;
use crate::model::stats::Moments;
use crate::model::warning::Warning;

const DAY: f64 = 86_400.0;

pub struct Forecast<'a> {
    pub swapper: Swapper<'a>,
    /// On this node.
    pub ranks: u32,
    pub folders: Vec<PathBuf>,
    /// False in a dry run whose folder is not on this node.
    pub is_disk_judged: bool,
    /// Of one rank, in full.
    pub traffic: &'a Traffic,
    pub needs: Needs,
    /// What a step really moved, if that was only a sample.
    pub sampled: Option<Size>,
    /// Empty where nothing was replayed.
    pub times: Vec<StepTime>,
    pub warnings: Vec<Warning>,
}

impl Forecast<'_> {
    pub fn for_the_node(&self, bytes: u64) -> u64 {
        bytes.saturating_mul(self.ranks.into())
    }

    pub fn bytes(&self, direction: Direction) -> u64 {
        self.for_the_node(self.traffic.bytes(direction))
    }

    /// Why the replay gives no time, if so. An unseen cache is no such cause: the files have the
    /// job's own sizes, so training would meet that cache too.
    pub fn voiding_flaw(&self) -> Option<(Flaw, &Warning)> {
        Flaw::among(&self.warnings, true)
    }

    /// The steps that stand for the storage.
    pub fn sound_times(&self) -> &[StepTime] {
        if self.voiding_flaw().is_some() { &[] } else { &self.times }
    }

    pub fn steps(&self) -> Moments {
        self.sound_times().iter().map(|time| time.seconds).collect()
    }

    pub fn seconds(&self) -> Option<f64> {
        match self.traffic.moved_bytes() {
            0 => Some(self.traffic.compute_seconds()),
            _ => (!self.sound_times().is_empty()).then(|| self.steps().mean()),
        }
    }

    pub fn io_seconds(&self, phase: &Phase) -> Option<f64> {
        let each: Moments = self
            .sound_times()
            .iter()
            .filter_map(|time| time.phases.get(phase.name).copied())
            .collect();
        (each.count() > 0).then(|| each.mean())
    }

    /// In the decimal unit of a drive's rated endurance.
    pub fn terabytes_per_day(&self) -> Option<f64> {
        let seconds = self
            .seconds()
            .filter(|seconds| *seconds > 0.0 && self.swapper.workload != Offload::Checkpoint)?;
        Some(self.bytes(Direction::Write) as f64 / 1e12 * DAY / seconds)
    }
}
