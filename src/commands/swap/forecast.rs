//! What a step of a job takes on one node: its bytes, and once it has been replayed, its time.

use std::path::PathBuf;

use super::planning::{DAY, Hardware, Life, Purchase};
use crate::deepspeed::needs::Needs;
use crate::deepspeed::swapper::{Activity, Swapper};
use crate::deepspeed::traffic::{Phase, StepTime, Traffic};
use crate::model::flaw::Flaw;
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::size::Size;
use crate::model::stats::Moments;
use crate::model::warning::Warning;

pub struct Forecast<'a> {
    pub swapper: Swapper<'a>,
    /// On this node.
    pub ranks: u32,
    pub folders: Vec<PathBuf>,
    pub hardware: Hardware,
    pub target_seconds: Option<f64>,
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
        let job = &self.swapper;
        let what = match (job.activity, job.swaps_weights(), job.swaps_optimizer()) {
            (Activity::Inference, ..) => "inference",
            (Activity::Checkpoint, ..) => "checkpoint",
            (_, false, true) => "optimizer offload",
            (_, true, true) => "parameter and optimizer offload",
            (_, true, false) => "parameter offload",
            (_, false, false) => "no offload to NVMe",
        };
        let is_pipelined = job.swaps_optimizer() && job.config.is_pipelined();
        format!("{what}{}", if is_pipelined { ", pipelined" } else { "" })
    }

    /// In a log, where it keeps replays of different traffic apart.
    pub fn name(&self) -> String {
        let (parameters, moved) =
            (self.swapper.weights.parameters(), Size(self.traffic.moved_bytes()));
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
            _ if self.hardware.is_planned => {
                Some(self.traffic.seconds_at(self.hardware.speeds?, self.ranks.into()))
            }
            _ => (!self.sound_times().is_empty()).then(|| self.steps().mean()),
        }
    }

    /// The node's bytes a second, by direction, that would give the replay's time.
    pub fn replayed_speeds(&self) -> Option<[f64; 2]> {
        let (mut seconds, step) = ([0.0; 2], self.seconds()?);
        for phase in self.traffic.phases() {
            seconds[phase.direction as usize] += self.io_seconds(&phase)?;
        }
        // Phases leave out the waits between them, and those that overlap count twice.
        let hides_compute = self.swapper.config.is_pipelined();
        let busy = step - if hides_compute { 0.0 } else { self.traffic.compute_seconds() };
        let stretch = match busy / (seconds[0] + seconds[1]) {
            stretch if hides_compute => stretch.min(1.0),
            stretch => stretch,
        };
        Some(Direction::BOTH.map(|way| match self.bytes(way) {
            0 => f64::INFINITY,
            bytes => bytes as f64 / (seconds[way as usize] * stretch),
        }))
    }

    pub fn purchase(&self) -> Option<Purchase> {
        Some(Purchase::of(&self.swapper, self.traffic, &self.hardware, self.target_seconds?))
    }

    pub fn life(&self) -> Option<Life> {
        let repeats = self.swapper.activity != Activity::Checkpoint;
        let seconds = self.seconds().filter(|_| repeats).or(self.target_seconds);
        Life::of(&self.hardware, self.bytes(Direction::Write), seconds)
    }

    /// Whether the time is no measurement of a whole step.
    pub fn is_estimate(&self) -> bool {
        self.sampled.is_some() || (self.hardware.is_planned && self.hardware.speeds.is_some())
    }

    pub fn node_name(&self) -> &'static str {
        if self.hardware.is_planned { "such a node" } else { "this node" }
    }

    pub fn io_seconds(&self, phase: &Phase) -> Option<f64> {
        if self.hardware.is_planned {
            let speed = self.hardware.speeds?[phase.direction as usize];
            return Some(self.phase_bytes(phase) as f64 / speed);
        }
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
            .filter(|seconds| *seconds > 0.0 && self.swapper.activity != Activity::Checkpoint)?;
        Some(self.bytes(Direction::Write) as f64 / 1e12 * DAY / seconds)
    }
}
