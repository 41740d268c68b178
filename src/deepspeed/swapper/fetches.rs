//! Which weights one micro-batch reads, and how many swap buffers that takes.
//!
//! A weight keeps its buffer until it is released. It is not released while its next use is within
//! the reuse distance, or once the prefetcher has come to that use.

use super::{Activity, Swapper};
use crate::deepspeed::config::Config;

/// The prefetcher passes over any number of small tensors, which a huge model makes slow to follow.
const MOST_LOOKED_AHEAD: usize = 64;

#[derive(Default)]
pub struct Fetches {
    /// The sizes of the files that are read for each pass.
    pub forward: Vec<u64>,
    pub backward: Vec<u64>,
    /// Of the weights that are read only once a step.
    pub persistent: Vec<u64>,
    pub buffers_needed: u64,
}

#[derive(Clone, Copy, Default)]
struct Weight {
    elements: u64,
    file: Option<u64>,
    has_buffer: bool,
    is_gathered: bool,
    /// Gathered ahead of its use.
    is_prefetched: bool,
}

struct Coordinator<'a> {
    config: &'a Config,
    weights: Vec<Weight>,
    /// The tensor of each use, forwards and then backwards.
    uses: Vec<usize>,
    forward_uses: usize,
    /// The first use that the prefetcher has not come to.
    queue: usize,
    held_buffers: u64,
    /// In elements.
    gathered: u64,
    prefetched: u64,
    fetches: Fetches,
}

impl Swapper<'_> {
    pub(super) fn fetches(&self) -> Fetches {
        let (files, tensors) = (self.used_weight_files(), &self.weights.tensors);
        if files.iter().all(Option::is_none) {
            return Fetches::default();
        }
        let is_persistent = self.persistent();
        let forward = Vec::from_iter((0..tensors.len()).chain(self.weights.tied));
        // No gradient flows through what comes before the first trained tensor.
        let first_trained = tensors.iter().position(|tensor| !tensor.is_frozen);
        let from = first_trained.filter(|_| self.activity == Activity::Training);
        let recomputes = self.config.recomputes && from.is_some();
        let layers = forward.chunk_by(|left, right| tensors[*left].layer == tensors[*right].layer);
        let backward = layers.rev().flat_map(|layer| {
            let again = layer.iter().filter(|it| recomputes && tensors[**it].layer.is_some());
            again.chain(layer.iter().rev())
        });
        let backward = backward.filter(|it| recomputes || from.is_some_and(|from| **it >= from));
        let weight = |at: usize| Weight {
            elements: tensors[at].elements,
            file: files[at].filter(|_| !is_persistent[at]),
            ..Weight::default()
        };
        let coordinator = Coordinator {
            config: &self.config,
            weights: (0..tensors.len()).map(weight).collect(),
            uses: forward.iter().chain(backward).copied().collect(),
            forward_uses: forward.len(),
            queue: 0,
            held_buffers: 0,
            gathered: 0,
            prefetched: 0,
            fetches: Fetches::default(),
        };
        let mut fetches = coordinator.run(&is_persistent);
        if fetches.buffers_needed > 0 {
            // A layer's last module holds its weights while the layer is computed again.
            let at_once = 1 + u64::from(self.weights.has_joined_experts) + u64::from(recomputes);
            fetches.buffers_needed = fetches.buffers_needed.max(at_once);
        }
        if self.activity == Activity::Training {
            let persistent = files.iter().zip(&is_persistent).filter(|(_, is_so)| **is_so);
            fetches.persistent = persistent.filter_map(|(file, _)| *file).collect();
            fetches.buffers_needed += fetches.persistent.len() as u64;
        }
        fetches
    }

    /// For each tensor, whether it stays whole on the GPU.
    fn persistent(&self) -> Vec<bool> {
        let mut room = self.config.most_persistent;
        let stays = |elements: u64| {
            let stays = elements <= self.config.persistence_threshold.min(room);
            room -= if stays { elements } else { 0 };
            stays
        };
        self.weights.tensors.iter().map(|tensor| tensor.elements).map(stays).collect()
    }
}

impl Coordinator<'_> {
    fn run(mut self, is_persistent: &[bool]) -> Fetches {
        // The buffers that are held for reuse. Prefetching takes only those that are free.
        let (mut is_kept, mut kept) = (vec![false; self.weights.len()], 0);
        for (now, next) in self.next_uses().into_iter().enumerate() {
            let tensor = self.uses[now];
            self.queue = self.queue.max(now + 1);
            if !is_persistent[tensor] {
                self.gather(now);
            }
            if std::mem::take(&mut self.weights[tensor].is_prefetched) {
                self.prefetched -= self.weights[tensor].elements;
            }
            self.prefetch(is_persistent);
            let is_near = next.is_some_and(|(_, between)| between < self.config.max_reuse_distance);
            if self.weights[tensor].file.is_some() {
                kept -= u64::from(std::mem::replace(&mut is_kept[tensor], is_near));
                self.fetches.buffers_needed = self.fetches.buffers_needed.max(kept + 1);
                kept += u64::from(is_near);
            }
            if !is_near && next.is_none_or(|(next, _)| next >= self.queue) {
                self.release(tensor);
            }
        }
        self.fetches
    }

    /// For each use, the next one of that tensor, and the elements that are used in between.
    fn next_uses(&self) -> Vec<Option<(usize, u64)>> {
        let (mut later, mut after) = (vec![None; self.weights.len()], 0);
        let next = |(now, &tensor): (usize, &usize)| {
            let elements = self.weights[tensor].elements;
            after += elements;
            later[tensor].replace((now, after)).map(|(next, then)| (next, after - elements - then))
        };
        let mut all = Vec::from_iter(self.uses.iter().enumerate().rev().map(next));
        all.reverse();
        all
    }

    /// Gathers the next weights as far as they are in memory, and then reads ahead of those.
    fn prefetch(&mut self, is_persistent: &[bool]) {
        let Config { prefetch_bucket_size, max_live_parameters, parameter_buffers, .. } =
            *self.config;
        if prefetch_bucket_size == 0 {
            return;
        }
        let room = prefetch_bucket_size.min(max_live_parameters.saturating_sub(self.gathered));
        let most = self.prefetched + room;
        while let Some(&tensor) = self.uses.get(self.queue).filter(|_| self.prefetched < most) {
            let weight = self.weights[tensor];
            if weight.file.is_some() && !weight.has_buffer {
                break;
            } else if !weight.is_gathered && !is_persistent[tensor] {
                self.gather(self.queue);
                self.weights[tensor].is_prefetched = true;
                self.prefetched += weight.elements;
            }
            self.queue += 1;
        }
        let mut considered = 0;
        for ahead in (self.queue..self.uses.len()).take(MOST_LOOKED_AHEAD) {
            if considered > 2 * self.prefetched || self.held_buffers >= parameter_buffers {
                break;
            }
            self.read(ahead);
            considered += self.weights[self.uses[ahead]].elements;
        }
    }

    fn gather(&mut self, at: usize) {
        self.read(at);
        let weight = &mut self.weights[self.uses[at]];
        if !std::mem::replace(&mut weight.is_gathered, true) {
            self.gathered += weight.elements;
        }
    }

    fn read(&mut self, at: usize) {
        let weight = &mut self.weights[self.uses[at]];
        if let Some(file) = weight.file.filter(|_| !weight.has_buffer) {
            let Fetches { forward, backward, .. } = &mut self.fetches;
            if at < self.forward_uses { forward } else { backward }.push(file);
            weight.has_buffer = true;
            self.held_buffers += 1;
        }
    }

    fn release(&mut self, tensor: usize) {
        let weight = &mut self.weights[tensor];
        self.held_buffers -= u64::from(std::mem::take(&mut weight.has_buffer));
        self.gathered -= u64::from(std::mem::take(&mut weight.is_gathered)) * weight.elements;
    }
}
