//! Whether a config will run on a node, and the values that would.

use itertools::Itertools;

use super::swapper::{FULL, HALF, Offload, Swapper};
use crate::deepspeed::config::Config;
use crate::model::finding::Finding;
use crate::model::size::Size;

/// The rest is for the processes themselves and for the page tables.
const LOCKABLE_SHARE: f64 = 0.8;

type Setting = fn(&mut Config) -> &mut u64;

/// What the node has. `None` is no limit, or an unknown one.
pub struct Node {
    pub ranks: u64,
    pub memory: Option<Size>,
    pub lock_limit: Option<Size>,
    pub free_disk: Option<Size>,
}

pub struct Needs {
    /// For the whole node.
    pub disk: Size,
    pub locked_memory: Size,
    /// The least `offload_optimizer.buffer_count` and `offload_param.buffer_size` that work.
    pub buffer_count: u64,
    pub buffer_size: u64,
    /// The config's own if its buffers fit the memory, else the largest round one that does.
    pub sub_group_size: Option<u64>,
    /// It will run if there are none.
    pub problems: Vec<Finding>,
}

impl Needs {
    pub fn of(swapper: &Swapper, disk_per_rank: u64, node: &Node) -> Self {
        let config = &swapper.config;
        let buffer_count = config.optimizer_buffers_needed();
        let partitions = swapper.sub_groups().into_iter().flatten();
        let buffer_size = partitions
            .filter_map(|elements| swapper.padded_file(elements, HALF))
            .max()
            .unwrap_or(HALF)
            / HALF;
        let mut needs = Self {
            disk: Size(disk_per_rank.saturating_mul(node.ranks)),
            locked_memory: Size(locked_per_rank(swapper).saturating_mul(node.ranks)),
            buffer_count,
            buffer_size,
            sub_group_size: None,
            problems: Vec::new(),
        };
        needs.sub_group_size = fitting_sub_group_size(swapper, &needs.workable(config), node);
        needs.problems = [needs.aborts(swapper), needs.lacks(swapper, node)].concat();
        needs
    }

    /// The config, with enough buffers that DeepSpeed does not abort.
    fn workable(&self, config: &Config) -> Config {
        Config {
            optimizer_buffers: self.buffer_count.max(config.optimizer_buffers),
            parameter_buffer_size: self.buffer_size.max(config.parameter_buffer_size),
            ..config.clone()
        }
    }

    fn aborts(&self, swapper: &Swapper) -> Vec<Finding> {
        let (config, mut problems) = (&swapper.config, Vec::new());
        if swapper.workload.swaps_optimizer() && config.optimizer_buffers < self.buffer_count {
            let message = format!(
                "DeepSpeed would abort: offload_optimizer.buffer_count is {}, and Adam needs {} \
                 with this pipelining",
                config.optimizer_buffers, self.buffer_count
            );
            problems.push(Finding::new(
                "buffer-count",
                message,
                format!("set it to {}", self.buffer_count),
            ));
        }
        let largest = if swapper.workload.swaps_weights() { self.buffer_size } else { 0 };
        // DeepSpeed pads its buffers as it does the files.
        if largest
            > config.parameter_buffer_size.saturating_add(512 * u64::from(config.aio.threads) - 1)
        {
            let message = format!(
                "DeepSpeed would abort: a rank's part of the largest tensor has {largest} \
                 elements, and offload_param.buffer_size is {}",
                config.parameter_buffer_size
            );
            problems.push(Finding::new(
                "buffer-size",
                message,
                format!("set it to {largest} or more"),
            ));
        }
        problems
    }

    /// Gives up one more comfort after another, until some `sub_group_size` fits.
    fn fix_for_memory(&self, swapper: &Swapper, node: &Node) -> String {
        if let Some(size) = self.sub_group_size {
            return format!("set sub_group_size to {size}");
        }
        let (mut config, mut savings) = (self.workable(&swapper.config), Vec::new());
        let (optimizer, weights) =
            (swapper.workload.swaps_optimizer(), swapper.workload.swaps_weights());
        let levers: [(bool, &str, Setting, u64); 3] = [
            (
                weights,
                "offload_param.buffer_size",
                |config| &mut config.parameter_buffer_size,
                self.buffer_size,
            ),
            (
                optimizer,
                "offload_optimizer.buffer_count",
                |config| &mut config.optimizer_buffers,
                self.buffer_count,
            ),
            (weights, "offload_param.max_in_cpu", |config| &mut config.max_in_cpu, 0),
        ];
        for (applies, key, setting, least) in levers {
            if applies && std::mem::replace(setting(&mut config), least) > least {
                savings.push(format!("{key} to {least}"));
                if let Some(size) = fitting_sub_group_size(swapper, &config, node) {
                    return format!("set sub_group_size to {size}, {}", savings.join(", "));
                }
            }
        }
        let is_pipelined = optimizer && config.is_pipelined();
        let rest = [
            (true, "use more nodes with fewer ranks on each"),
            (weights, "lower offload_param.buffer_count"),
            (is_pipelined, "turn pipelining off"),
        ];
        rest.iter().filter(|(applies, _)| *applies).map(|(_, fix)| fix).join(", or ")
    }

    fn lacks(&self, swapper: &Swapper, node: &Node) -> Vec<Finding> {
        let mut problems = Vec::new();
        let locked = self.locked_memory;
        if let Some(memory) = node.memory.filter(|_| !is_within(locked.0, node.memory)) {
            let message = format!(
                "the buffers lock {} of memory, and this node has {} available",
                locked.rounded(),
                memory.rounded()
            );
            let fix = self.fix_for_memory(swapper, node);
            problems.push(Finding::new("locked-memory", message, fix));
        }
        let per_rank = Size(locked.0 / node.ranks);
        if let Some(limit) = node.lock_limit.filter(|limit| per_rank > *limit) {
            let message = format!(
                "each rank locks {} of memory, and ulimit -l is {}",
                per_rank.rounded(),
                limit.rounded()
            );
            problems.push(Finding::memory_lock(message));
        }
        if let Some(free) = node.free_disk.filter(|free| self.disk > *free) {
            let message = format!(
                "the files need {} of disk space, and {} is free",
                self.disk.rounded(),
                free.rounded()
            );
            problems.push(Finding::new(
                "disk-space",
                message,
                "free some space, add drives to the RAID 0, or use more nodes",
            ));
        }
        problems
    }
}

/// The config's own, or else the largest round one below it.
fn fitting_sub_group_size(swapper: &Swapper, config: &Config, node: &Node) -> Option<u64> {
    let fits = |sub_group_size: &u64| {
        let config = Config { sub_group_size: *sub_group_size, ..config.clone() };
        let per_rank = locked_per_rank(&Swapper { config, ..*swapper });
        is_within(per_rank.saturating_mul(node.ranks), node.memory)
    };
    let round_sizes =
        (6..12).rev().flat_map(|power| [5, 2, 1].map(|digit| digit * 10u64.pow(power)));
    let smaller = round_sizes.filter(|size| *size < config.sub_group_size);
    [config.sub_group_size].into_iter().chain(smaller).find(fits)
}

fn is_within(locked: u64, memory: Option<Size>) -> bool {
    memory.is_none_or(|memory| locked as f64 <= LOCKABLE_SHARE * memory.0 as f64)
}

fn locked_per_rank(swapper: &Swapper) -> u64 {
    let (config, workload) = (&swapper.config, swapper.workload);
    let states = swapper
        .sub_groups()
        .into_iter()
        .filter_map(|group| swapper.padded_file(group.iter().sum(), FULL));
    let optimizer = states.max().unwrap_or(0).saturating_mul(config.optimizer_buffers);
    let elements = config.parameter_buffers.saturating_mul(config.parameter_buffer_size);
    let weights = elements.saturating_add(swapper.kept_in_memory().1).saturating_mul(HALF);
    let if_so = |is_so: bool, bytes: u64| if is_so { bytes } else { 0 };
    if_so(workload.swaps_optimizer(), optimizer)
        .saturating_add(if_so(workload.swaps_weights(), weights))
        .saturating_add(if_so(workload == Offload::Checkpoint, 128 << 20))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deepspeed::weights::Weights;
    use crate::model::size::GIB;

    #[test]
    fn where_no_sub_group_size_is_enough_the_fix_names_all_that_it_takes() {
        let weights = Weights::like_a_transformer(7_000_000_000);
        let node =
            Node { ranks: 8, memory: Some(Size(20 * GIB)), lock_limit: None, free_disk: None };
        let needs = |config| {
            let workload = Offload::Parameters { and_optimizer: true };
            let tensors = &weights.tensors;
            Needs::of(
                &Swapper { config, tensors, world_size: 8, workload, compute_seconds: 0.0 },
                0,
                &node,
            )
        };
        let greedy = needs(Config { parameter_buffer_size: 1_000_000_000, ..Config::default() });
        let fix = &greedy.problems[0].fix;
        let numbers = fix.split([' ', ',']).filter_map(|word| word.parse().ok());
        let [sub_group_size, parameter_buffer_size, max_in_cpu] = numbers.collect::<Vec<u64>>()[..]
        else {
            panic!("{fix}");
        };
        let mended = needs(Config {
            sub_group_size,
            parameter_buffer_size,
            max_in_cpu,
            ..Config::default()
        });
        assert_eq!((greedy.sub_group_size, mended.problems), (None, vec![]));
    }
}
