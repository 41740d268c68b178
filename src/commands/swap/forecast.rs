//! What a step of a job takes on one node: its bytes, and once it has been replayed, its time.

use std::path::PathBuf;

use super::needs::Needs;
use super::swapper::{Offload, Swapper};
use crate::commands::swap::traffic::{Phase, StepTime, Traffic};
use crate::model::flaw::Flaw;
use crate::model::op::Direction;
use crate::model::row::Row;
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
    /// That of the replay's log.
    pub row: Option<Row>,
    /// Those about the job, rather than the measurement.
    pub job_warnings: Vec<Warning>,
}

impl Forecast<'_> {
    pub fn title(&self) -> String {
        let Swapper { workload, config, .. } = &self.swapper;
        let what = match workload {
            Offload::Optimizer => "optimizer offload",
            Offload::Parameters { and_optimizer: true } => "parameter and optimizer offload",
            Offload::Parameters { and_optimizer: false } => "parameter offload",
            Offload::Inference => "inference",
            Offload::Checkpoint => "checkpoint",
        };
        let is_pipelined = workload.swaps_optimizer() && config.is_pipelined();
        format!("{what}{}", if is_pipelined { ", pipelined" } else { "" })
    }

    /// In a log, where it keeps replays of different traffic apart.
    pub fn name(&self) -> String {
        let (parameters, moved) = (self.swapper.parameters(), Size(self.traffic.moved_bytes()));
        let sample = self.sampled.map(|size| format!(", sample of {}", size.rounded()));
        let (title, moved, sample) = (self.title(), moved.rounded(), sample.unwrap_or_default());
        format!("swap: {title}, {parameters} parameters, {moved} per rank and step{sample}")
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let measured = self.row.iter().flat_map(|row| &row.warnings);
        self.job_warnings.iter().chain(measured).cloned().collect()
    }

    /// For the node and one step: as counted where a whole step was replayed, and else as planned.
    pub fn phase_bytes(&self, phase: &Phase) -> u64 {
        let step = self.times.first().filter(|_| self.sampled.is_none());
        let counted = step.and_then(|step| step.phases.get(phase.name));
        counted.map_or(phase.bytes.saturating_mul(self.ranks.into()), |total| total.bytes)
    }

    pub fn bytes(&self, direction: Direction) -> u64 {
        let phases = self.traffic.phases().into_iter().filter(|it| it.direction == direction);
        phases.fold(0, |sum, phase| sum.saturating_add(self.phase_bytes(&phase)))
    }

    /// Why the replay gives no time, if so. An unseen cache is no such cause: the files have the
    /// job's own sizes, so training would meet that cache too.
    pub fn voiding_flaw(&self) -> Option<(Flaw, &Warning)> {
        Flaw::among(&self.row.as_ref()?.warnings, true)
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
            .filter_map(|time| Some(time.phases.get(phase.name)?.seconds))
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
