//! The order in which a step reads and writes those files, as `docs/swap.md` describes it.

use super::{FULL, HALF, Offload, Swapper};
use crate::commands::swap::traffic::{Action, Batch, Round, Stage, Traffic};
use crate::deepspeed::config::Config;
use crate::model::op::Direction::{self, Read, Write};
use crate::model::size::MIB;

/// The master weights and Adam's two moments.
const STATES: usize = 3;
const CHECKPOINT_BUFFER: u64 = 64 * MIB;

impl Swapper<'_> {
    pub fn traffic(&self) -> Traffic {
        if self.workload == Offload::Checkpoint {
            return self.checkpoint();
        }
        let (groups, weights) = (self.groups(), self.weight_files());
        let forward: Vec<_> = weights.iter().flatten().copied().collect();
        let on_disk = groups.iter().flat_map(|group| group.states.iter().chain(&group.gradients));
        let disk_bytes = on_disk.chain(&forward).sum();
        let mut stages = vec![self.weight_reads("forward: read weights", &forward)];
        if self.workload != Offload::Inference {
            stages.push(self.weight_reads("backward: read weights", &self.read_again(&weights)));
            stages.push(gradient_writes(&groups));
            stages.push(self.optimizer_step(&groups));
        }
        stages.retain(|stage| stage.rounds.iter().any(|round| !round.actions.is_empty()));
        Traffic { stages, disk_bytes, starts_empty: false }
    }

    fn groups(&self) -> Vec<Group> {
        let (groups, mut weights) = (self.sub_groups(), self.weight_files().into_iter());
        let largest = groups.iter().map(|group| group.iter().sum::<u64>()).max().unwrap_or(1);
        let group = |partitions: &Vec<u64>| {
            let elements: u64 = partitions.iter().sum();
            let state =
                self.padded_file(elements, FULL).filter(|_| self.workload.swaps_optimizer());
            // A gradient's tail stays in memory.
            let gradient = |elements: &u64| {
                Some(self.if_swapped(elements * FULL)? / self.unit() * self.unit())
            };
            Group {
                states: state.into_iter().flat_map(|file| [file; STATES]).collect(),
                gradients: partitions
                    .iter()
                    .filter(|_| state.is_some())
                    .filter_map(gradient)
                    .filter(|bytes| *bytes > 0)
                    .collect(),
                weights: weights.by_ref().take(partitions.len()).flatten().collect(),
                compute_seconds: self.compute_seconds * elements as f64 / largest as f64,
            }
        };
        groups.iter().map(group).collect()
    }

    /// The last weights of the forward pass are still there when the backward pass needs them.
    fn read_again(&self, weights: &[Option<u64>]) -> Vec<u64> {
        let mut distance = 0;
        let backward = self.tensors.iter().zip(weights).rev().filter_map(|(whole, file)| {
            let is_released = distance >= self.config.max_reuse_distance;
            distance += 2 * whole;
            file.filter(|_| is_released)
        });
        backward.collect()
    }

    fn weight_reads(&self, phase: &'static str, files: &[u64]) -> Stage {
        let prefetched = files.chunks(self.config.parameter_buffers.max(1) as usize);
        let repeats =
            if self.workload == Offload::Inference { 1 } else { self.config.micro_batches };
        Stage {
            rounds: prefetched.map(|files| round(awaited(0, phase, Read, files))).collect(),
            repeats,
        }
    }

    fn optimizer_step(&self, groups: &[Group]) -> Stage {
        let Config { pipeline_read, pipeline_write, .. } = self.config;
        let is_pipelined = pipeline_read || pipeline_write;
        let [reads, writes, weights] = if is_pipelined { [0, 1, 2] } else { [0; 3] };
        let read = |group: &Group| {
            start(
                reads,
                "optimizer: read states and gradients",
                Read,
                &[&group.states[..], &group.gradients].concat(),
            )
        };
        let turn = |(index, group): (usize, &Group)| {
            let mut actions = Vec::new();
            if is_pipelined {
                actions.extend(read(group).filter(|_| index == 0 || !pipeline_read));
                actions.push(Action::Wait { handle: reads });
                actions.extend(groups.get(index + 1).filter(|_| pipeline_read).and_then(read));
            } else {
                actions.extend(awaited(reads, "optimizer: read states", Read, &group.states));
                actions.extend(awaited(reads, "optimizer: read gradients", Read, &group.gradients));
            }
            actions.extend(
                (group.compute_seconds > 0.0)
                    .then_some(Action::Compute { seconds: group.compute_seconds }),
            );
            actions.extend(awaited(weights, "optimizer: write weights", Write, &group.weights));
            actions.push(Action::Wait { handle: writes });
            actions.extend(start(writes, "optimizer: write states", Write, &group.states));
            actions.extend(
                (!pipeline_write || index + 1 == groups.len())
                    .then_some(Action::Wait { handle: writes }),
            );
            round(actions)
        };
        Stage { rounds: groups.iter().enumerate().map(turn).collect(), repeats: 1 }
    }

    /// The states and the 16-bit weights, appended to one file and flushed, then read.
    fn checkpoint(&self) -> Traffic {
        let elements: u64 = self.sub_groups().iter().flatten().sum();
        let disk_bytes = (elements * (STATES as u64 * FULL + HALF)).next_multiple_of(self.unit());
        let chunks: Vec<_> = (0..disk_bytes)
            .step_by(CHECKPOINT_BUFFER as usize)
            .map(|at| CHECKPOINT_BUFFER.min(disk_bytes - at))
            .collect();
        // A round for each chunk of a huge model would not fit the memory.
        let per_round = chunks.len().div_ceil(100_000).max(1);
        let stage = |phase, direction| Stage {
            rounds: chunks
                .chunks(per_round)
                .map(|some| round(awaited(0, phase, direction, some)))
                .collect(),
            repeats: 1,
        };
        let mut save = stage("checkpoint: write and flush", Write);
        save.rounds.push(round(vec![Action::Flush { phase: "checkpoint: write and flush" }]));
        Traffic {
            stages: vec![save, stage("checkpoint: load", Read)],
            disk_bytes,
            starts_empty: true,
        }
    }
}

/// A sub-group's files.
struct Group {
    states: Vec<u64>,
    gradients: Vec<u64>,
    weights: Vec<u64>,
    compute_seconds: f64,
}

fn gradient_writes(groups: &[Group]) -> Stage {
    let swapped = groups.iter().rev().filter(|group| !group.gradients.is_empty());
    Stage {
        rounds: swapped
            .map(|group| round(awaited(0, "backward: write gradients", Write, &group.gradients)))
            .collect(),
        repeats: 1,
    }
}

fn round(actions: Vec<Action>) -> Round {
    Round { weight: 1.0, actions }
}

fn start(
    handle: usize,
    phase: &'static str,
    direction: Direction,
    files: &[u64],
) -> Option<Action> {
    (!files.is_empty())
        .then(|| Action::Start { handle, batch: Batch { phase, direction, files: files.to_vec() } })
}

fn awaited(handle: usize, phase: &'static str, direction: Direction, files: &[u64]) -> Vec<Action> {
    start(handle, phase, direction, files)
        .into_iter()
        .flat_map(|start| [start, Action::Wait { handle }])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::point::Point;
    use crate::model::size::Size;

    const M: u64 = 1 << 20;

    fn swapper(tensors: &[u64], workload: Offload, config: Config) -> Swapper<'_> {
        Swapper { config, tensors, world_size: 1, workload, compute_seconds: 1.0 }
    }

    /// Read, written and on disk, in MiB.
    fn totals(swapper: &Swapper) -> [u64; 3] {
        let traffic = swapper.traffic();
        [traffic.bytes(Read), traffic.bytes(Write), traffic.disk_bytes].map(|bytes| bytes / MIB)
    }

    #[test]
    fn each_workload_moves_its_bytes_per_parameter() {
        let config = Config {
            max_in_cpu: 0,
            max_reuse_distance: 0,
            micro_batches: 3,
            sub_group_size: 25 * M,
            ..Config::default()
        };
        for (workload, expected) in [
            (Offload::Optimizer, [16, 16, 16]),
            (Offload::Parameters { and_optimizer: true }, [16 + 3 * 4, 18, 18]),
            (Offload::Parameters { and_optimizer: false }, [3 * 4, 2, 2]),
            (Offload::Inference, [2, 0, 2]),
            (Offload::Checkpoint, [14, 14, 14]),
        ] {
            let whole = swapper(&[10 * M; 8], workload, config.clone());
            assert_eq!(totals(&whole), expected.map(|bytes| 80 * bytes), "{workload:?}");
            assert_eq!(
                totals(&Swapper { world_size: 4, ..whole }),
                expected.map(|bytes| 20 * bytes)
            );
        }
    }

    #[test]
    fn what_is_small_or_fits_in_memory_or_is_needed_again_soon_is_not_moved() {
        let tensors = [10 * M, 10 * M, 10 * M, 1000, 10 * M];
        let config = Config {
            max_in_cpu: 25 * M,
            max_reuse_distance: M,
            sub_group_size: 15 * M,
            ..Config::default()
        };
        let weights_only =
            swapper(&tensors, Offload::Parameters { and_optimizer: false }, config.clone());
        assert_eq!(weights_only.sub_groups(), [&tensors[..2], &tensors[2..]]);
        assert_eq!(totals(&weights_only), [40 + 20, 40, 40]);
        let aio = Point { block_size: Size(64 * MIB), ..config.aio };
        assert_eq!(
            totals(&swapper(&tensors, Offload::Optimizer, Config { aio, ..config })),
            [480; 3]
        );
    }

    #[test]
    fn pipelining_reads_ahead_and_writes_behind() {
        let script = |pipeline_read, pipeline_write| {
            let config =
                Config { sub_group_size: 1, pipeline_read, pipeline_write, ..Config::default() };
            let traffic = swapper(&[M; 2], Offload::Optimizer, config).traffic();
            let letter = |action: &Action| match action {
                Action::Start { batch, .. } => {
                    if batch.direction == Read {
                        'R'
                    } else {
                        'W'
                    }
                }
                Action::Wait { handle } => char::from(b'0' + *handle as u8),
                _ => 'c',
            };
            traffic.stages[1]
                .rounds
                .iter()
                .map(|round| String::from_iter(round.actions.iter().map(letter)))
                .collect::<Vec<_>>()
        };
        assert_eq!(script(false, false), ["R0R0c0W0"; 2]);
        assert_eq!(script(true, false), ["R0Rc1W1", "0c1W1"]);
        assert_eq!(script(false, true), ["R0c1W", "R0c1W1"]);
        assert_eq!(script(true, true), ["R0Rc1W", "0c1W1"]);
    }
}
