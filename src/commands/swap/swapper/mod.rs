//! The files that ZeRO-Infinity keeps on one rank's disk.

mod step;

use crate::deepspeed::config::Config;
use crate::model::size::MIB;

/// The bytes of an element of an optimizer state or gradient, and of a 16-bit weight.
pub const FULL: u64 = 4;
pub const HALF: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Offload {
    Optimizer,
    /// Training with the weights on disk.
    Parameters {
        and_optimizer: bool,
    },
    Inference,
    Checkpoint,
}

#[derive(Clone)]
pub struct Swapper<'a> {
    pub config: Config,
    /// The elements of each whole tensor.
    pub tensors: &'a [u64],
    pub world_size: u64,
    pub workload: Offload,
    /// For a sub-group of the largest size.
    pub compute_seconds: f64,
}

impl Offload {
    pub fn swaps_optimizer(self) -> bool {
        matches!(self, Self::Optimizer | Self::Parameters { and_optimizer: true })
    }

    pub fn swaps_weights(self) -> bool {
        matches!(self, Self::Parameters { .. } | Self::Inference)
    }
}

impl Swapper<'_> {
    pub fn parameters(&self) -> u64 {
        self.tensors.iter().sum()
    }

    /// This rank's elements of each tensor, by sub-group. One closes once it has reached its size.
    pub fn sub_groups(&self) -> Vec<Vec<u64>> {
        let (mut groups, mut elements) = (vec![Vec::new()], 0);
        for partition in self.tensors.iter().map(|whole| whole.div_ceil(self.world_size)) {
            if elements >= self.config.sub_group_size.max(1) {
                groups.push(Vec::new());
                elements = 0;
            }
            groups.last_mut().into_iter().for_each(|group| group.push(partition));
            elements += partition;
        }
        groups
    }

    /// In bytes. `None` for what is so small that it stays in memory.
    pub fn padded_file(&self, elements: u64, element: u64) -> Option<u64> {
        self.if_swapped(elements * element).map(|bytes| bytes.next_multiple_of(self.unit()))
    }

    /// The leading sub-groups whose 16-bit weights stay in memory, and their elements.
    pub fn kept_in_memory(&self) -> (usize, u64) {
        let room = if self.workload == Offload::Inference { 0 } else { self.config.max_in_cpu };
        let sums = self.sub_groups().into_iter().scan(0, |sum, group| {
            *sum += group.iter().sum::<u64>();
            Some(*sum)
        });
        (1..).zip(sums).take_while(|(_, sum)| *sum <= room).last().unwrap_or((0, 0))
    }

    /// For each tensor, the file of its 16-bit weights.
    fn weight_files(&self) -> Vec<Option<u64>> {
        let kept = if self.workload.swaps_weights() { self.kept_in_memory().0 } else { usize::MAX };
        let partitions = self
            .sub_groups()
            .into_iter()
            .enumerate()
            .flat_map(|(at, group)| group.into_iter().map(move |elements| (at, elements)));
        partitions
            .map(|(group, elements)| self.padded_file(elements, HALF).filter(|_| group >= kept))
            .collect()
    }

    fn unit(&self) -> u64 {
        1024 * u64::from(self.config.aio.threads)
    }

    fn if_swapped(&self, bytes: u64) -> Option<u64> {
        Some(bytes).filter(|bytes| *bytes >= MIB.max(self.config.aio.block_size.0))
    }
}
