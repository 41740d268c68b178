//! A small part of a step that stands for all of it.

use super::{Action, Batch, Round, Stage, Traffic};
use crate::model::op::Direction;

/// Of a stage with more, the sample has this many rounds even if they must shrink to fit.
const FEWEST_ROUNDS: usize = 8;
const SAMPLED_UNIT: u64 = 64 << 10;

impl Traffic {
    /// About `bytes` of it, with weights that make its time stand for that of the whole.
    pub fn sample(&self, bytes: u64) -> Self {
        let once: u64 = self.stages.iter().map(|stage| bytes_of(&stage.rounds)).sum();
        let share = (bytes as f64 / once as f64).min(1.0);
        let stages = self.stages.iter().map(|stage| stage.sample(share)).collect();
        let sample = Self { stages, ..*self };
        let disk_bytes =
            Direction::BOTH.map(|way| sample.bytes(way)).into_iter().max().unwrap_or(0);
        Self { disk_bytes, ..sample }
    }
}

impl Stage {
    /// Keeps rounds at their size where there are many, and shrinks them where there are few. The
    /// first and the last two fill and drain a pipeline, so they stand only for themselves.
    fn sample(&self, share: f64) -> Self {
        if let [rest @ .., last] = &self.rounds[..]
            && matches!(last.actions[..], [Action::Flush { .. }])
        {
            // It takes no slot, or less would be written than a later stage reads.
            let mut sample = Self { rounds: rest.to_vec(), ..*self }.sample(share);
            // A flush takes longer the more there is to flush.
            sample.rounds.push(Round { weight: f64::from(self.repeats) / share, ..last.clone() });
            return sample;
        }
        let count = self.rounds.len();
        let wanted = ((count as f64 * share) as usize).max(FEWEST_ROUNDS);
        let mut rounds = self.rounds.clone();
        if wanted < count {
            let middle = &self.rounds[1..count - 2];
            let mut kept: Vec<_> = (0..wanted - 3)
                .map(|at| middle[(2 * at + 1) * middle.len() / (2 * (wanted - 3))].clone())
                .collect();
            let weight = bytes_of(middle) as f64 / bytes_of(&kept).max(1) as f64;
            kept.iter_mut().for_each(|round| round.weight *= weight);
            rounds.splice(1..count - 2, kept);
        }
        let shrink = (share * bytes_of(&self.rounds) as f64 / bytes_of(&rounds) as f64).min(1.0);
        for round in &mut rounds {
            round.weight *= f64::from(self.repeats) / shrink;
            for action in &mut round.actions {
                match action {
                    Action::Start { batch, .. } => batch.shrink(shrink),
                    Action::Compute { seconds } => *seconds *= shrink,
                    Action::Wait { .. } | Action::Flush { .. } => {}
                }
            }
        }
        Self { rounds, repeats: 1 }
    }
}

impl Batch {
    /// Fewer files of their real sizes say more than all of them made small.
    fn shrink(&mut self, share: f64) {
        let mut left = ((self.bytes() as f64 * share / SAMPLED_UNIT as f64).round() as u64).max(1)
            * SAMPLED_UNIT;
        if share < 1.0 {
            fastrand::Rng::with_seed(self.bytes()).shuffle(&mut self.files);
            self.files.retain_mut(|file| {
                *file = left.min(*file);
                left -= *file;
                *file > 0
            });
        }
    }
}

fn bytes_of(rounds: &[Round]) -> u64 {
    let bytes =
        |action: &Action| if let Action::Start { batch, .. } = action { batch.bytes() } else { 0 };
    rounds.iter().flat_map(|round| &round.actions).map(bytes).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::size::{GIB, MIB};

    proptest! {
        #![proptest_config(crate::model::seeded_cases(100))]

        #[test]
        fn a_sample_reads_back_just_what_it_has_flushed(chunks in 9..2000usize, mib in 1..500u64) {
            let round = |action| Round { weight: 1.0, actions: vec![action] };
            let [mut save, load] = [Direction::Write, Direction::Read].map(|direction| {
                let batch = Batch {
                    phase: if direction == Direction::Read { "load" } else { "save" },
                    direction,
                    files: vec![64 * MIB],
                };
                Stage {
                    rounds: vec![round(Action::Start { handle: 0, batch }); chunks],
                    repeats: 1,
                }
            });
            save.rounds.push(round(Action::Flush { phase: "save" }));
            let sample =
                Traffic { stages: vec![save, load], ..Traffic::default() }.sample(mib * MIB);
            prop_assert_eq!(sample.bytes(Direction::Read), sample.bytes(Direction::Write));
        }

        #[test]
        fn a_sample_is_as_small_as_asked_and_its_weights_add_up_to_the_whole(
            rounds in prop::collection::vec(prop::collection::vec(64..4000u64, 1..6), 1..200),
            repeats in 1..9u32,
        ) {
            let round = |files: &Vec<u64>| {
                let batch = Batch {
                    phase: "all",
                    direction: Direction::Read,
                    files: files.iter().map(|mib| mib * MIB).collect(),
                };
                Round {
                    weight: 1.0,
                    actions: vec![Action::Start { handle: 0, batch }, Action::Wait { handle: 0 }],
                }
            };
            let stage = Stage { rounds: rounds.iter().map(round).collect(), repeats };
            let whole = Traffic { stages: vec![stage], ..Traffic::default() };
            let sample = whole.sample(GIB);
            let weighted =
                |round: &Round| round.weight * bytes_of(std::slice::from_ref(round)) as f64;
            let stands_for: f64 = sample.stages[0].rounds.iter().map(weighted).sum();
            prop_assert!(
                sample.moved_bytes() <= GIB + GIB / 100
                    && sample.disk_bytes == sample.moved_bytes()
            );
            prop_assert!((stands_for / whole.moved_bytes() as f64 - 1.0).abs() < 0.01);
        }
    }
}
