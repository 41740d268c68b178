//! Which weights one micro-batch reads, and how many swap buffers that takes.
//!
//! A weight keeps its buffer until it is released. It is not released while its next use is within
//! the reuse distance, or once the prefetcher has come to that use.

use itertools::{Itertools, izip};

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
    /// With those that reading ahead has taken.
    most_held: u64,
}

/// The tensors that are fetched and released together; mostly one.
#[derive(Default)]
struct Module {
    elements: u64,
    /// Each takes a buffer.
    files: Vec<u64>,
    layer: Option<u32>,
    is_trained: bool,
    /// Whether it has a tensor that does not stay whole on the GPU.
    is_partitioned: bool,
    has_buffers: bool,
    is_gathered: bool,
    /// Gathered ahead of its use.
    is_prefetched: bool,
}

#[derive(Clone, Copy)]
struct Use {
    module: usize,
    hold: Hold,
}

/// What becomes of a module after a use.
#[derive(Clone, Copy, PartialEq)]
enum Hold {
    ByDistance,
    UntilNextUse,
    /// It is then released, however soon it is needed again.
    UntilRecomputed,
    /// As `ByDistance`, for the first use after a recomputation.
    Resumed,
}

struct Coordinator<'a> {
    config: &'a Config,
    buffers: u64,
    modules: Vec<Module>,
    /// Forwards and then backwards.
    uses: Vec<Use>,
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
        let mut fetches = self.fetches_with(self.config.parameter_buffers);
        if self.recomputes_frozen_weights() && fetches.most_held > self.config.parameter_buffers {
            fetches.buffers_needed = self.fetches_with(u64::MAX).most_held;
        }
        fetches
    }

    /// Those are released behind the prefetcher, which then may leave no buffer to read them again.
    pub fn recomputes_frozen_weights(&self) -> bool {
        self.config.recomputes && self.weights.tensors.iter().any(|tensor| tensor.is_frozen)
    }

    fn fetches_with(&self, buffers: u64) -> Fetches {
        let files = self.used_weight_files();
        if files.iter().all(Option::is_none) {
            return Fetches::default();
        }
        let (modules, tied, persistent) = self.modules(files);
        let forward = (0..modules.len()).chain(tied).collect_vec();
        let trains = self.activity == Activity::Training;
        let backward = if trains { self.backward(&modules, &forward) } else { Vec::new() };
        let coordinator = Coordinator {
            config: &self.config,
            buffers,
            modules,
            uses: forward.iter().map(Use::of).chain(backward).collect(),
            forward_uses: forward.len(),
            queue: 0,
            held_buffers: if trains { persistent.len() as u64 } else { 0 },
            gathered: 0,
            prefetched: 0,
            fetches: Fetches::default(),
        };
        let mut fetches = coordinator.run();
        if trains {
            fetches.buffers_needed += persistent.len() as u64;
            fetches.persistent = persistent;
        }
        fetches
    }

    /// Also the one that is tied to the head, and the files of the tensors that stay on the GPU.
    fn modules(&self, files: Vec<Option<u64>>) -> (Vec<Module>, Option<usize>, Vec<u64>) {
        let (mut modules, mut tied, mut persistent) = (Vec::<Module>::new(), None, Vec::new());
        let (mut room, mut block) = (self.config.most_persistent, None);
        for (place, tensor, file) in izip!(0.., &self.weights.tensors, files) {
            let own = tensor.layer.filter(|_| tensor.is_in_block);
            if std::mem::replace(&mut block, own) != own || own.is_none() {
                modules.push(Module { layer: tensor.layer, ..Module::default() });
            }
            tied = tied.or((self.weights.tied == Some(place)).then(|| modules.len() - 1));
            let module = modules.last_mut().expect("just made");
            module.elements += tensor.elements;
            module.is_trained |= !tensor.is_frozen;
            if tensor.elements <= self.config.persistence_threshold.min(room) {
                room -= tensor.elements;
                persistent.extend(file);
            } else {
                module.is_partitioned = true;
                module.files.extend(file);
            }
        }
        (modules, tied, persistent)
    }

    fn backward(&self, modules: &[Module], forward: &[usize]) -> Vec<Use> {
        // No gradient flows through what comes before the first trained tensor.
        let first = modules.iter().position(|module| module.is_trained).unwrap_or(modules.len());
        let mut uses = Vec::new();
        for layer in
            forward.chunk_by(|left, right| modules[*left].layer == modules[*right].layer).rev()
        {
            let recomputes = self.config.recomputes && modules[layer[0]].layer.is_some();
            let last = layer.iter().rposition(|it| !modules[*it].files.is_empty());
            let last = last.filter(|_| recomputes);
            let is_frozen = |module: &usize| !modules[*module].is_trained;
            let again = |module: &usize| match is_frozen(module) {
                true => Use { module: *module, hold: Hold::UntilRecomputed },
                false => Use::of(module),
            };
            match last {
                Some(last) if is_frozen(&layer[last]) => uses.extend(layer.iter().map(again)),
                Some(last) => {
                    // The backward pass of this module starts the recomputation.
                    uses.push(Use { module: layer[last], hold: Hold::UntilNextUse });
                    uses.extend(layer[..last].iter().map(again));
                }
                None => {}
            }
            let resumed = uses.len();
            uses.extend(
                layer
                    .iter()
                    .rev()
                    .filter(|it| self.config.recomputes || **it >= first)
                    .map(Use::of),
            );
            if last.is_some() {
                uses[resumed].hold = Hold::Resumed;
            }
        }
        uses
    }
}

impl Use {
    fn of(&module: &usize) -> Self {
        Self { module, hold: Hold::ByDistance }
    }
}

impl Coordinator<'_> {
    fn run(mut self) -> Fetches {
        // The buffers that are held for reuse. Prefetching takes only those that are free.
        let (mut is_kept, mut kept) = (vec![false; self.modules.len()], 0);
        let mut recomputed = Vec::<usize>::new();
        for (now, next) in self.next_uses().into_iter().enumerate() {
            let Use { module, hold } = self.uses[now];
            if hold == Hold::Resumed {
                for module in recomputed.drain(..) {
                    kept -= self.modules[module].files.len() as u64;
                    is_kept[module] = false;
                    self.release(module);
                }
            }
            recomputed.extend((hold == Hold::UntilRecomputed).then_some(module));
            self.queue = self.queue.max(now + 1);
            if self.modules[module].is_partitioned {
                self.gather(now);
            }
            if std::mem::take(&mut self.modules[module].is_prefetched) {
                self.prefetched -= self.modules[module].elements;
            }
            self.prefetch();
            // A layer is a module too, with no weights of its own.
            let layer = |at: usize| self.modules[self.uses[at].module].layer;
            if layer(now) != layer(now.saturating_sub(1)) {
                self.prefetch();
            }
            let is_near = matches!(hold, Hold::UntilNextUse | Hold::UntilRecomputed)
                || next.is_some_and(|(_, between)| between < self.config.max_reuse_distance);
            let buffers = self.modules[module].files.len() as u64;
            kept -= buffers * u64::from(std::mem::replace(&mut is_kept[module], is_near));
            self.fetches.buffers_needed = self.fetches.buffers_needed.max(kept + buffers);
            kept += buffers * u64::from(is_near);
            if !is_near && next.is_none_or(|(next, _)| next >= self.queue) {
                self.release(module);
            }
        }
        self.fetches
    }

    /// For each use, the next one of that module, and the elements that are used in between.
    fn next_uses(&self) -> Vec<Option<(usize, u64)>> {
        let (mut later, mut after) = (vec![None; self.modules.len()], 0);
        let next = |(now, &Use { module, .. }): (usize, &Use)| {
            let elements = self.modules[module].elements;
            after += elements;
            later[module].replace((now, after)).map(|(next, then)| (next, after - elements - then))
        };
        let mut all = Vec::from_iter(self.uses.iter().enumerate().rev().map(next));
        all.reverse();
        all
    }

    /// Gathers the next weights as far as they are in memory, and then reads ahead of those.
    fn prefetch(&mut self) {
        let Config { prefetch_bucket_size, max_live_parameters, .. } = *self.config;
        if prefetch_bucket_size == 0 {
            return;
        }
        let room = prefetch_bucket_size.min(max_live_parameters.saturating_sub(self.gathered));
        let most = self.prefetched + room;
        while let Some(at) = self.uses.get(self.queue).filter(|_| self.prefetched < most) {
            let module = &mut self.modules[at.module];
            if !module.files.is_empty() && !module.has_buffers {
                break;
            } else if !module.is_gathered && module.is_partitioned {
                module.is_prefetched = true;
                self.prefetched += module.elements;
                self.gather(self.queue);
            }
            self.queue += 1;
        }
        let mut considered = 0;
        for ahead in (self.queue..self.uses.len()).take(MOST_LOOKED_AHEAD) {
            let module = &self.modules[self.uses[ahead].module];
            let buffers = self.held_buffers + module.files.len().max(1) as u64;
            if considered > 2 * self.prefetched || buffers > self.buffers {
                break;
            }
            considered += module.elements;
            self.read(ahead);
        }
    }

    fn gather(&mut self, at: usize) {
        self.read(at);
        let module = &mut self.modules[self.uses[at].module];
        if !std::mem::replace(&mut module.is_gathered, true) {
            self.gathered += module.elements;
        }
    }

    fn read(&mut self, at: usize) {
        let module = &mut self.modules[self.uses[at].module];
        if !std::mem::replace(&mut module.has_buffers, true) {
            let Fetches { forward, backward, .. } = &mut self.fetches;
            if at < self.forward_uses { forward } else { backward }.extend(&module.files);
            self.held_buffers += module.files.len() as u64;
            self.fetches.most_held = self.fetches.most_held.max(self.held_buffers);
        }
    }

    fn release(&mut self, module: usize) {
        let module = &mut self.modules[module];
        let buffers = module.files.len() as u64;
        self.held_buffers -= u64::from(std::mem::take(&mut module.has_buffers)) * buffers;
        self.gathered -= u64::from(std::mem::take(&mut module.is_gathered)) * module.elements;
    }
}
