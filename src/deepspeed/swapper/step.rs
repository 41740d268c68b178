//! The order in which a step reads and writes those files, as `docs/swap.md` describes it.

use super::{Activity, FULL, SubGroup, Swapper};
use crate::deepspeed::config::Config;
use crate::deepspeed::traffic::{Action, Batch, Round, Stage, Traffic};
use crate::model::op::Direction::{self, Read, Write};
use crate::model::size::MIB;

const CHECKPOINT_BUFFER: u64 = 64 * MIB;

impl Swapper<'_> {
    pub fn traffic(&self) -> Traffic {
        if self.activity == Activity::Checkpoint {
            return self.checkpoint();
        }
        let (groups, fetches) = (self.groups(), self.fetches());
        let on_disk = groups.iter().flat_map(|group| group.states.iter().chain(&group.gradients));
        let disk_bytes = on_disk.copied().chain(self.weight_files()).fold(0, u64::saturating_add);
        let micro_batches = self.config.micro_batches(self.world_size);
        let repeats = micro_batches.filter(|_| self.activity == Activity::Training).unwrap_or(1);
        let mut stages = vec![
            self.weight_reads("forward: read weights", &fetches.forward, repeats),
            self.weight_reads("backward: read weights", &fetches.backward, repeats),
            gradient_writes(&groups),
            self.optimizer_step(&groups),
            self.weight_reads("optimizer: read persistent weights", &fetches.persistent, 1),
        ];
        stages.retain(|stage| stage.rounds.iter().any(|round| !round.actions.is_empty()));
        Traffic { stages, disk_bytes, starts_empty: false }
    }

    fn groups(&self) -> Vec<Group> {
        let (groups, weights) = (self.sub_groups(), self.used_weight_files());
        let largest = groups.iter().map(|group| group.elements).fold(1, u64::max);
        // A gradient's tail stays in memory, and so does the rest if it is then too small.
        let gradient = |tensor: &usize| {
            self.file_of(self.partition(*tensor) * FULL / self.unit() * self.unit())
        };
        let files = |group: &SubGroup| {
            let (state, count) = (self.state_file(group), self.config.optimizer_states as usize);
            Group {
                states: state.map_or(Vec::new(), |file| vec![file; count]),
                gradients: group.tensors.iter().filter_map(|it| state.and(gradient(it))).collect(),
                weights: group.tensors.iter().filter_map(|tensor| weights[*tensor]).collect(),
                compute_seconds: self.compute_seconds * group.elements as f64 / largest as f64,
            }
        };
        groups.iter().map(files).collect()
    }

    fn weight_reads(&self, phase: &'static str, files: &[u64], repeats: u64) -> Stage {
        let prefetched = files.chunks(self.config.parameter_buffers.max(1) as usize);
        Stage {
            rounds: prefetched.map(|files| round(awaited(0, phase, Read, files))).collect(),
            repeats: repeats as u32,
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

    /// The states and the weights, appended to one file and flushed, then read.
    fn checkpoint(&self) -> Traffic {
        let Config { optimizer_states, weight_bytes, .. } = self.config;
        let trained: u64 = self.sub_groups().iter().map(|group| group.elements).sum();
        let all: u64 = (0..self.weights.tensors.len()).map(|tensor| self.partition(tensor)).sum();
        let disk_bytes = self.padded(trained * optimizer_states * FULL + all * weight_bytes);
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
    use crate::deepspeed::config::Device::{Cpu, Gpu, Nvme};
    use crate::weights::{Tensor, Weights};

    const M: u64 = 1 << 20;

    fn traffic(tensors: &[u64], activity: Activity, config: Config, world_size: u64) -> Traffic {
        let tensors = tensors.iter().copied().map(Tensor::of).collect();
        let weights = &Weights { tensors, ..Weights::default() };
        Swapper { config, weights, world_size, activity, compute_seconds: 1.0 }.traffic()
    }

    #[test]
    fn each_workload_moves_its_bytes_per_parameter() {
        let config = Config {
            max_in_cpu: 0,
            max_reuse_distance: 0,
            prefetch_bucket_size: 0,
            batch: [None, None, Some(3)],
            sub_group_size: 25 * M,
            ..Config::default()
        };
        let cases = [
            (Activity::Training, Nvme, Gpu, [16, 16, 16]),
            (Activity::Training, Nvme, Nvme, [16 + 3 * 4, 18, 18]),
            (Activity::Training, Cpu, Nvme, [3 * 4, 2, 2]),
            (Activity::Inference, Nvme, Nvme, [2, 0, 2]),
            (Activity::Checkpoint, Nvme, Nvme, [14, 14, 14]),
        ];
        for ((activity, optimizer, parameters, each), ranks) in itertools::iproduct!(cases, [1, 4])
        {
            let config = Config { optimizer, parameters, ..config.clone() };
            let traffic = traffic(&[10 * M; 8], activity, config, ranks);
            let totals = [traffic.bytes(Read), traffic.bytes(Write), traffic.disk_bytes];
            assert_eq!(totals, each.map(|bytes| 80 * M / ranks * bytes), "{activity:?}");
        }
    }

    #[test]
    fn pipelining_reads_ahead_and_writes_behind() {
        let script = |pipeline_read, pipeline_write| {
            let config =
                Config { sub_group_size: 1, pipeline_read, pipeline_write, ..Config::default() };
            let traffic =
                traffic(&[M; 2], Activity::Training, Config { optimizer: Nvme, ..config }, 1);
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
