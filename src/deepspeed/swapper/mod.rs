//! What ZeRO-Infinity keeps on one rank's disk, and in its memory.

mod fetches;
mod memory;
mod step;

pub use self::memory::Memory;
use crate::deepspeed::config::{Config, Device};
use crate::model::size::MIB;
use crate::weights::Weights;

/// The bytes of an element of an optimizer state, or of a gradient on the disk.
pub const FULL: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Training,
    Inference,
    Checkpoint,
}

#[derive(Clone)]
pub struct Swapper<'a> {
    pub config: Config,
    pub weights: &'a Weights,
    pub world_size: u64,
    pub activity: Activity,
    /// For a sub-group of the largest size.
    pub compute_seconds: f64,
}

/// The trained tensors that the optimizer takes at once.
pub struct SubGroup {
    /// Their places in the model.
    pub tensors: Vec<usize>,
    /// This rank's.
    pub elements: u64,
    /// Whether its weights are beyond `max_in_cpu`.
    pub has_weights_on_disk: bool,
}

impl Swapper<'_> {
    pub fn swaps_optimizer(&self) -> bool {
        self.activity == Activity::Training && self.config.optimizer == Device::Nvme
    }

    pub fn swaps_weights(&self) -> bool {
        self.activity != Activity::Checkpoint && self.config.parameters == Device::Nvme
    }

    /// The same job on so many ranks. Computing takes as long for each element.
    pub fn on(&self, world_size: u64) -> Self {
        let spread = Self { world_size, ..self.clone() };
        let largest = |job: &Self| job.sub_groups().iter().map(|it| it.elements).fold(1, u64::max);
        let share = largest(&spread) as f64 / largest(self) as f64;
        Self { compute_seconds: self.compute_seconds * share, ..spread }
    }

    /// This rank's elements of a tensor.
    pub fn partition(&self, tensor: usize) -> u64 {
        self.weights.tensors[tensor].elements.div_ceil(self.world_size)
    }

    /// One closes once it has reached its size.
    pub fn sub_groups(&self) -> Vec<SubGroup> {
        let (mut groups, mut so_far) = (Vec::<SubGroup>::new(), 0);
        let all = (0..self.weights.tensors.len()).filter(|_| self.activity != Activity::Inference);
        for tensor in all.filter(|tensor| !self.weights.tensors[*tensor].is_frozen) {
            if groups.last().is_none_or(|last| last.elements >= self.config.sub_group_size) {
                groups.push(SubGroup { tensors: vec![], elements: 0, has_weights_on_disk: false });
            }
            let (group, elements) = (groups.last_mut().expect("just made"), self.partition(tensor));
            so_far += elements;
            group.tensors.push(tensor);
            group.elements += elements;
            group.has_weights_on_disk = self.swaps_weights() && so_far > self.config.max_in_cpu;
        }
        groups
    }

    /// The size of each of a sub-group's state files, unless they stay in memory.
    pub fn state_file(&self, group: &SubGroup) -> Option<u64> {
        self.file_of(group.elements * FULL).filter(|_| self.swaps_optimizer())
    }

    /// The size of the file that a tensor gets at the start, even if it fits `max_in_cpu`.
    fn weight_file(&self, tensor: usize) -> Option<u64> {
        let bytes = self.partition(tensor) * self.config.weight_bytes;
        self.file_of(bytes).filter(|_| self.swaps_weights())
    }

    pub fn weight_files(&self) -> impl Iterator<Item = u64> {
        (0..self.weights.tensors.len()).filter_map(|tensor| self.weight_file(tensor))
    }

    /// For each tensor, its file if the weights stay there.
    fn used_weight_files(&self) -> Vec<Option<u64>> {
        let mut files =
            Vec::from_iter((0..self.weights.tensors.len()).map(|it| self.weight_file(it)));
        let kept = self.sub_groups().into_iter().filter(|group| !group.has_weights_on_disk);
        kept.flat_map(|group| group.tensors).for_each(|tensor| files[tensor] = None);
        files
    }

    /// `None` for what is so small that it stays in memory.
    fn file_of(&self, bytes: u64) -> Option<u64> {
        (bytes >= MIB.max(self.config.aio.block_size.0)).then(|| self.padded(bytes))
    }

    pub fn padded(&self, bytes: u64) -> u64 {
        bytes.div_ceil(self.unit()).saturating_mul(self.unit())
    }

    fn unit(&self) -> u64 {
        1024 * u64::from(self.config.aio.threads)
    }

    /// The least `offload_optimizer.buffer_count`: the states and the gradients, for each sub-group
    /// that is in memory at once.
    pub fn optimizer_buffers_needed(&self) -> u64 {
        let Config { pipeline_read, pipeline_write, optimizer_states, .. } = self.config;
        let groups = self.sub_groups();
        let swapped = groups.iter().filter(|group| self.file_of(group.elements * FULL).is_some());
        let at_once = swapped.take(1 + usize::from(pipeline_read) + usize::from(pipeline_write));
        ((optimizer_states + 1) * at_once.count() as u64).max(1)
    }

    /// The least `offload_param.buffer_count`.
    pub fn parameter_buffers_needed(&self) -> u64 {
        let has_files = self.weight_files().next().is_some();
        self.fetches().buffers_needed.max(has_files.into())
    }
}
