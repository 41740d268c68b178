//! The host memory that one rank holds for as long as it runs.

use super::{Activity, FULL, Swapper};
use crate::deepspeed::config::{Config, Device};
use crate::model::size::MIB;

const CHECKPOINT_BUFFERS: u64 = 128 * MIB;

/// In bytes.
#[derive(Clone, Copy, Default)]
pub struct Memory {
    pub all: u64,
    /// The part of it that is pinned.
    pub locked: u64,
    /// The part of that which `ulimit -l` limits. CUDA pins the rest, and is not held to it.
    pub swap_buffers: u64,
}

impl Memory {
    fn add(&mut self, count: u64, bytes: u64, is_locked: bool) {
        self.all = self.all.saturating_add(count.saturating_mul(bytes));
        self.locked =
            self.locked.saturating_add(count.saturating_mul(bytes * u64::from(is_locked)));
    }

    fn add_swap_buffers(&mut self, count: u64, bytes: u64) {
        self.add(count, bytes, true);
        self.swap_buffers = self.swap_buffers.saturating_add(count.saturating_mul(bytes));
    }
}

impl Swapper<'_> {
    pub fn memory(&self) -> Memory {
        let mut memory = Memory::default();
        if self.activity == Activity::Checkpoint {
            memory.add_swap_buffers(1, CHECKPOINT_BUFFERS);
            return memory;
        }
        if self.config.optimizer != Device::Gpu {
            self.add_optimizer(&mut memory);
        }
        if self.config.parameters != Device::Gpu {
            self.add_weights(&mut memory);
        }
        memory
    }

    fn add_optimizer(&self, memory: &mut Memory) {
        let Config { pins_optimizer: pins, gradient_bytes, optimizer_states, .. } = self.config;
        let groups = self.sub_groups();
        for group in &groups {
            memory.add(group.elements, gradient_bytes, pins);
            if self.state_file(group).is_none() {
                // The 32-bit gradients, the master weights, and the moments.
                memory.add(group.elements, FULL, pins);
                memory.add(group.elements, FULL, pins && !group.has_weights_on_disk);
                memory.add(group.elements, FULL * (optimizer_states - 1), false);
            }
        }
        let largest = groups.iter().map(|group| group.elements).max();
        if let Some(largest) = largest.filter(|_| self.swaps_optimizer()) {
            memory.add_swap_buffers(self.config.optimizer_buffers, self.padded(largest * FULL));
        }
    }

    fn add_weights(&self, memory: &mut Memory) {
        let (config, groups) = (&self.config, self.sub_groups());
        let bytes = config.weight_bytes;
        // Each partition gets memory at the start, which is kept when it moves to the flat buffer.
        for tensor in (0..self.weights.tensors.len()).filter(|it| self.weight_file(*it).is_none()) {
            memory.add(self.partition(tensor), bytes, config.pins_parameters);
        }
        let flat = if self.swaps_weights() { config.max_in_cpu } else { u64::MAX };
        memory.add(flat.min(groups.iter().map(|group| group.elements).sum()), bytes, true);
        // With GDS, this pool is on the GPU.
        if self.swaps_weights() && !config.uses_gds {
            let buffer = self.padded(config.parameter_buffer_size.saturating_mul(bytes));
            memory.add_swap_buffers(config.parameter_buffers, buffer);
        }
        // The buffer for writing weights back has room for whole tensors, and not a rank's part.
        let largest = groups.iter().rev().max_by_key(|group| group.elements);
        let written_back = largest.filter(|_| groups.iter().any(|it| it.has_weights_on_disk));
        for tensor in written_back.into_iter().flat_map(|group| &group.tensors) {
            memory.add_swap_buffers(1, self.padded(self.weights.tensors[*tensor].elements * bytes));
        }
    }
}
