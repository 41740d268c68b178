//! What one rank does on its disk in one step.

mod sample;

use std::collections::HashMap;

use itertools::Itertools;

use crate::model::op::Direction;
use crate::model::size::{MIB, Size};

/// All ranks start each stage together.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub stages: Vec<Stage>,
    pub disk_bytes: u64,
    /// Whether each step appends to an empty file, rather than overwriting.
    pub starts_empty: bool,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub rounds: Vec<Round>,
    /// How often it runs in a row.
    pub repeats: u32,
}

/// Such as one sub-group's turn.
#[derive(Clone, Debug)]
pub struct Round {
    /// How many times its own length it stands for; 1 unless it is sampled.
    pub weight: f64,
    pub actions: Vec<Action>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// On a handle that has nothing else under way.
    Start {
        handle: usize,
        batch: Batch,
    },
    /// Nothing happens if the handle is idle.
    Wait {
        handle: usize,
    },
    Compute {
        seconds: f64,
    },
    /// Its time counts for this phase.
    Flush {
        phase: &'static str,
    },
}

/// Whole files that a handle moves one after another.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub phase: &'static str,
    pub direction: Direction,
    /// Their sizes.
    pub files: Vec<u64>,
}

/// The batches of one name, together.
#[derive(Clone, Debug, PartialEq)]
pub struct Phase {
    pub name: &'static str,
    pub direction: Direction,
    pub bytes: u64,
}

/// For a sample, these are the estimates for the whole.
#[derive(Clone, Default)]
pub struct StepTime {
    pub seconds: f64,
    pub phases: HashMap<&'static str, PhaseTotal>,
}

#[derive(Clone, Copy, Default)]
pub struct PhaseTotal {
    /// The time that its requests were under way, as the mean of the ranks.
    pub seconds: f64,
    /// What all ranks really moved, even in a sample.
    pub bytes: u64,
}

impl Traffic {
    /// Each with the times that it runs.
    fn actions(&self) -> impl Iterator<Item = (&Action, u32)> {
        self.stages.iter().flat_map(|stage| {
            stage
                .rounds
                .iter()
                .flat_map(|round| &round.actions)
                .map(|action| (action, stage.repeats))
        })
    }

    fn batches(&self) -> impl Iterator<Item = (usize, &Batch, u32)> {
        self.actions().filter_map(|(action, times)| match action {
            Action::Start { handle, batch } => Some((*handle, batch, times)),
            _ => None,
        })
    }

    /// In the order of their first batches.
    pub fn phases(&self) -> Vec<Phase> {
        let mut phases: Vec<Phase> = Vec::new();
        for (_, batch, times) in self.batches() {
            let bytes = batch.bytes().saturating_mul(times.into());
            match phases.iter_mut().find(|phase| phase.name == batch.phase) {
                Some(phase) => phase.bytes = phase.bytes.saturating_add(bytes),
                None => phases.push(Phase { name: batch.phase, direction: batch.direction, bytes }),
            }
        }
        phases
    }

    pub fn bytes(&self, direction: Direction) -> u64 {
        self.phases()
            .iter()
            .filter(|phase| phase.direction == direction)
            .fold(0, |sum, phase| sum.saturating_add(phase.bytes))
    }

    pub fn moved_bytes(&self) -> u64 {
        self.bytes(Direction::Read).saturating_add(self.bytes(Direction::Write))
    }

    pub fn compute_seconds(&self) -> f64 {
        let seconds = |(action, times): (&Action, u32)| match action {
            Action::Compute { seconds } => seconds * f64::from(times),
            _ => 0.0,
        };
        self.actions().map(seconds).fold(0.0, |sum, seconds| sum + seconds)
    }

    /// Where `ranks` share so many bytes a second for reads and for writes. The drive takes one
    /// batch after another, so pipelining hides only the computing.
    pub fn seconds_at(&self, speeds: [f64; 2], ranks: u64) -> f64 {
        let speeds = speeds.map(|speed| speed / ranks as f64);
        let once = |stage: &Stage| {
            let (mut now, mut idle_at, mut ends) = (0.0, 0.0, HashMap::new());
            for action in stage.rounds.iter().flat_map(|round| &round.actions) {
                match action {
                    Action::Start { handle, batch } => {
                        let seconds = batch.bytes() as f64 / speeds[batch.direction as usize];
                        idle_at = f64::max(idle_at, now) + seconds;
                        ends.insert(handle, idle_at);
                    }
                    Action::Wait { handle } => {
                        now = ends.get(handle).map_or(now, |it| now.max(*it))
                    }
                    Action::Compute { seconds } => now += seconds,
                    Action::Flush { .. } => {}
                }
            }
            f64::max(now, idle_at)
        };
        self.stages.iter().fold(0.0, |sum, stage| sum + once(stage) * f64::from(stage.repeats))
    }

    /// Half of the bytes are moved in files of this size or more.
    pub fn typical_file(&self) -> Option<u64> {
        let sizes =
            self.batches().flat_map(|(_, it, times)| it.files.iter().map(move |it| (*it, times)));
        let mut left = self.moved_bytes() / 2;
        sizes.sorted().rev().find_map(|(size, times)| {
            left = left.saturating_sub(size.saturating_mul(times.into()));
            (left == 0).then_some(size)
        })
    }

    pub fn file_sizes(&self) -> impl Iterator<Item = u64> {
        self.batches().flat_map(|(_, batch, _)| batch.files.iter().copied())
    }

    /// Of a rank's scratch file, with room to start each of the model's files on a sector.
    pub fn scratch_size(&self, alignment: Size) -> Size {
        let unit = MIB.max(alignment.0);
        let needed = self.file_sizes().fold(self.disk_bytes, u64::max);
        Size(needed.next_multiple_of(unit) + unit)
    }

    /// For each handle.
    pub fn largest_files(&self) -> Vec<u64> {
        let mut largest = Vec::new();
        for (handle, batch, _) in self.batches() {
            largest.resize(largest.len().max(handle + 1), 0);
            largest[handle] = batch.files.iter().copied().fold(largest[handle], u64::max);
        }
        largest
    }
}

impl Batch {
    pub fn bytes(&self) -> u64 {
        self.files.iter().sum()
    }
}
