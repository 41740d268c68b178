//! Whether a job will run on a node, and the values that would.

use itertools::Itertools;
use serde_json::Value as Json;

use super::config::{BATCH, Config, DEFAULT_PARAMETER_BUFFERS, OPTIMIZER, PARAMETERS, ZERO};
use super::problem::{Problem, patch};
use super::swapper::{FULL, Memory, Swapper};
use crate::model::finding::Finding;
use crate::model::size::Size;

/// The rest is for the processes themselves and for the page tables.
const USABLE_MEMORY: f64 = 0.8;

/// What the node has. `None` is no limit, or an unknown one.
#[derive(Clone, Copy, Default)]
pub struct Node {
    pub ranks: u64,
    pub memory: Option<Size>,
    pub lock_limit: Option<Size>,
    pub free_disk: Option<Size>,
    pub lacks_cuda: bool,
}

pub struct Needs {
    /// For the whole node.
    pub disk: Size,
    pub memory: Size,
    pub locked_memory: Size,
    /// The least `offload_optimizer.buffer_count` that works, and so for `offload_param`.
    pub buffer_count: u64,
    pub parameter_buffer_count: u64,
    pub buffer_size: u64,
    /// The config's own if the job fits the memory, else the largest round one that does.
    pub sub_group_size: Option<u64>,
    /// It will run if there are none. Their patches are meant to be applied in this order.
    pub problems: Vec<Problem>,
}

impl Needs {
    pub fn of(swapper: &Swapper, node: &Node) -> Self {
        let mut mended = swapper.clone();
        let mut problems = mend_aborts(&mut mended);
        if node.lacks_cuda && (swapper.swaps_optimizer() || swapper.swaps_weights()) {
            let message = "DeepSpeed refuses aio.use_gds, since this node has no NVIDIA GPU".into();
            problems.extend(mend(&mut mended, "no-gpu", message, |it| it.uses_gds = false));
        }
        let (disk, Memory { all, locked, .. }) = (swapper.traffic().disk_bytes, swapper.memory());
        let [disk, memory, locked_memory] = [disk, all, locked].map(|it| node.of_all_ranks(it));
        let sub_group_size = fitting(&mended, node).map(|config| config.sub_group_size);
        let proviso = if problems.is_empty() { "" } else { "with the fixes above, " };
        problems.extend(lack_of_memory(&mended, node, proviso));
        problems.extend(lack_of_rights(&mended, node).into_iter().chain(node.lack_of_room(disk)));
        Self {
            disk,
            memory,
            locked_memory,
            buffer_count: swapper.optimizer_buffers_needed(),
            parameter_buffer_count: swapper.parameter_buffers_needed(),
            buffer_size: swapper.padded(largest_partition(swapper) * swapper.config.weight_bytes)
                / swapper.config.weight_bytes,
            sub_group_size,
            problems,
        }
    }

    pub fn lacks_memory(&self) -> bool {
        self.problems.iter().any(|problem| problem.finding.code == "locked-memory")
    }
}

impl Node {
    /// Whether its memory and disk have room for the job, once that has the buffers that it needs.
    /// `disk_bytes` are those of one rank.
    pub fn holds(&self, mut job: Swapper, disk_bytes: u64) -> bool {
        mend_aborts(&mut job);
        self.has_memory_for(&job) && self.lack_of_room(self.of_all_ranks(disk_bytes)).is_none()
    }

    fn of_all_ranks(&self, bytes: u64) -> Size {
        Size(bytes.saturating_mul(self.ranks))
    }

    fn has_memory_for(&self, swapper: &Swapper) -> bool {
        let needed = self.of_all_ranks(swapper.memory().all).0 as f64;
        self.memory.is_none_or(|memory| needed <= USABLE_MEMORY * memory.0 as f64)
    }

    fn lack_of_room(&self, disk: Size) -> Option<Problem> {
        let (needed, free) = (disk.rounded(), self.free_disk.filter(|it| disk > *it)?.rounded());
        let message = format!("the files need {needed} of disk space, and {free} is free");
        let fix = "free some space, add drives to the RAID 0, or use more nodes";
        Some(Finding::new("disk-space", message, fix).into())
    }
}

pub fn no_batch_size() -> Problem {
    let fix = format!("set {} to 1 or more, also if your program would add it", BATCH[1]);
    let finding = Finding::new("batch-size", "DeepSpeed refuses a config with no batch size", fix);
    Problem { finding, patch: Some(patch([(vec![BATCH[1]], 1.into())])) }
}

/// DeepSpeed's own check of the batch sizes.
pub fn batch_problem(config: &Config, world_size: u64) -> Option<Problem> {
    let [all, per_gpu, given] = config.batch;
    let (all, unit) = (all?, per_gpu.unwrap_or(1) * given.unwrap_or(1));
    let unit = unit.saturating_mul(world_size);
    let is_fixed = per_gpu.is_some() && given.is_some();
    let proper = if is_fixed { unit } else { all.next_multiple_of(unit) };
    let message = format!(
        "DeepSpeed refuses {}: {all}, since it is not the product of {}, {} and a --world-size of \
         {world_size}",
        BATCH[0], BATCH[1], BATCH[2]
    );
    let fix = format!("set it to {proper}, or give --ranks and --world-size the job's GPUs");
    let patch = Some(patch([(vec![BATCH[0]], proper.into())]));
    (all != proper).then(|| Problem { finding: Finding::new("batch-size", message, fix), patch })
}

/// Changes the config until DeepSpeed would not abort, and says why.
fn mend_aborts(job: &mut Swapper) -> Vec<Problem> {
    let (config, mut problems) = (job.config.clone(), Vec::new());
    let count = if job.swaps_optimizer() { job.optimizer_buffers_needed() } else { 0 };
    let message = format!(
        "DeepSpeed would abort: offload_optimizer.buffer_count is {}, and the optimizer needs \
         {count}{}",
        config.optimizer_buffers,
        if config.is_pipelined() { " with this pipelining" } else { "" }
    );
    let raise = |it: &mut Config| it.optimizer_buffers = count.max(it.optimizer_buffers);
    problems.extend(mend(job, "buffer-count", message, raise));
    if !job.swaps_weights() {
        return problems;
    }
    let size = largest_partition(job);
    let message = format!(
        "DeepSpeed would abort: a rank's part of the largest tensor has {size} elements, and \
         offload_param.buffer_size is {}",
        config.parameter_buffer_size
    );
    let is_swapped = job.weight_files().next().is_some();
    let size = size.max(config.parameter_buffer_size);
    let raise = |it: &mut Config| it.parameter_buffer_size = size;
    problems.extend(is_swapped.then(|| mend(job, "buffer-size", message, raise)).flatten());
    problems.extend(mend_weight_buffers(job));

    let groups = job.sub_groups();
    let largest = groups.iter().map(|group| job.padded(group.elements * FULL) / FULL).max();
    if groups.iter().any(|group| group.has_weights_on_disk && job.state_file(group).is_some())
        && let Some(largest) = largest.filter(|largest| *largest > size)
    {
        let message = format!(
            "DeepSpeed would abort: with fast_init, a sub-group's {largest} elements must fit \
             offload_param.buffer_size, which is {size}"
        );
        problems.extend(mend(job, "fast-init", message, |it| it.fast_init = false));
    }
    problems
}

fn mend_weight_buffers(job: &mut Swapper) -> Option<Problem> {
    let (count, needed) = (job.config.parameter_buffers, job.parameter_buffers_needed());
    if needed <= count {
        return None;
    }
    let prefetch_bucket_size =
        if job.recomputes_frozen_weights() { 0 } else { job.config.prefetch_bucket_size };
    let config = Config { max_reuse_distance: 0, prefetch_bucket_size, ..job.config.clone() };
    let least = Swapper { config, ..*job }.parameter_buffers_needed();
    let message = format!(
        "DeepSpeed would abort: offload_param.buffer_count is {count}, and the weights that are \
         held at once need {needed}"
    );
    let mut problem = mend(job, "weight-buffers", message, |it| {
        it.parameter_buffers =
            if least > count { least.max(DEFAULT_PARAMETER_BUFFERS) } else { count };
        if least < needed {
            (it.max_reuse_distance, it.prefetch_bucket_size) = (0, prefetch_bucket_size);
        }
    })?;
    if least < needed {
        problem.finding.fix += &format!(", or else offload_param.buffer_count to {needed}");
    }
    Some(problem)
}

/// A problem whose fix is `change`, unless that changes nothing.
fn mend(
    job: &mut Swapper,
    code: &'static str,
    message: String,
    change: impl FnOnce(&mut Config),
) -> Option<Problem> {
    let old = settings(&job.config);
    change(&mut job.config);
    let changes = settings(&job.config).into_iter().filter(|new| !old.contains(new)).collect_vec();
    let name = |(section, key, value): &(&str, &str, Json)| {
        format!(
            "{} to {value}",
            format!("{section}.{key}").trim_start_matches("zero_optimization.")
        )
    };
    let finding =
        Finding::new(code, message, format!("set {}", changes.iter().map(name).join(", ")));
    let paths = changes
        .iter()
        .map(|(section, key, value)| (section.split('.').chain([*key]).collect(), value.clone()));
    (!changes.is_empty()).then(|| Problem { finding, patch: Some(patch(paths)) })
}

/// Those that a fix may change.
fn settings(config: &Config) -> [(&'static str, &'static str, Json); 9] {
    [
        (ZERO, "sub_group_size", config.sub_group_size.into()),
        (ZERO, config.fetch_keys[0], config.max_reuse_distance.into()),
        (ZERO, config.fetch_keys[1], config.prefetch_bucket_size.into()),
        (OPTIMIZER, "buffer_count", config.optimizer_buffers.into()),
        (OPTIMIZER, "fast_init", config.fast_init.into()),
        (PARAMETERS, "buffer_count", config.parameter_buffers.into()),
        (PARAMETERS, "buffer_size", config.parameter_buffer_size.into()),
        (PARAMETERS, "max_in_cpu", config.max_in_cpu.into()),
        ("aio", "use_gds", config.uses_gds.into()),
    ]
}

fn largest_partition(swapper: &Swapper) -> u64 {
    swapper.weights.largest().div_ceil(swapper.world_size)
}

/// With the job's own `sub_group_size`, or else the largest round one below it that fits.
fn fitting(job: &Swapper, node: &Node) -> Option<Config> {
    let own = job.config.sub_group_size;
    let round = (6..12).rev().flat_map(|power| [5, 2, 1].map(|digit| digit * 10u64.pow(power)));
    [own].into_iter().chain(round.filter(|size| *size < own)).find_map(|sub_group_size| {
        let mut job = Swapper { config: Config { sub_group_size, ..job.config.clone() }, ..*job };
        // Mending takes longer than this check, and only adds memory.
        node.has_memory_for(&job).then(|| mend_aborts(&mut job))?;
        node.has_memory_for(&job).then_some(job.config)
    })
}

/// Its fix gives up one more comfort after another, until some `sub_group_size` fits.
fn lack_of_memory(job: &Swapper, node: &Node, proviso: &str) -> Option<Problem> {
    let available = node.memory.filter(|_| !node.has_memory_for(job))?.rounded();
    let Memory { all, locked, .. } = job.memory();
    let [all, locked] = [all, locked].map(|bytes| node.of_all_ranks(bytes).rounded());
    let message = format!(
        "{proviso}the job holds {all} of memory ({locked} locked), which is over {:.0}% of the \
         {available} that the node has available; aiobench leaves the rest for its processes",
        100.0 * USABLE_MEMORY
    );
    // `fitting` raises each to the least that works.
    let savings: [fn(&mut Swapper); 5] = [
        |_| {},
        |it| it.config.parameter_buffer_size *= u64::from(!it.swaps_weights()),
        |it| it.config.optimizer_buffers *= u64::from(!it.swaps_optimizer()),
        |it| {
            let most = if it.swaps_weights() { DEFAULT_PARAMETER_BUFFERS } else { u64::MAX };
            it.config.parameter_buffers = it.config.parameter_buffers.min(most);
        },
        |it| it.config.max_in_cpu *= u64::from(!it.swaps_weights()),
    ];
    let mut frugal = job.clone();
    let fits = savings.into_iter().find_map(|save| {
        save(&mut frugal);
        fitting(&frugal, node)
    });
    if let Some(fits) = fits {
        return mend(&mut job.clone(), "locked-memory", message, |config| *config = fits);
    }
    let rest = [
        (true, "spread the job over more nodes, or add memory"),
        (job.swaps_optimizer() && job.config.is_pipelined(), "turn pipelining off"),
        (!job.swaps_optimizer() && !job.sub_groups().is_empty(), "put the optimizer on NVMe"),
    ];
    let fix = rest.iter().filter(|(applies, _)| *applies).map(|(_, fix)| fix).join(", or ");
    Some(Finding::new("locked-memory", message, fix).into())
}

fn lack_of_rights(job: &Swapper, node: &Node) -> Option<Problem> {
    let locked = Size(job.memory().swap_buffers);
    let (limit, locked) = (node.lock_limit.filter(|it| locked > *it)?.rounded(), locked.rounded());
    let message = format!("each rank locks {locked} of swap buffers, and ulimit -l is {limit}");
    Some(Finding::memory_lock(message).into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::deepspeed::config::ConfigFile;
    use crate::deepspeed::problem::apply;
    use crate::deepspeed::swapper::Activity;
    use crate::model::size::GIB;
    use crate::weights::Weights;

    proptest! {
        #![proptest_config(crate::model::seeded_cases(100))]

        #[test]
        fn the_fixes_together_leave_no_problem_that_a_config_can_mend(
            billions in 1..30u64,
            gib in 10..300u64,
            ranks in 1..9u64,
            [pipelines, fast_init] in any::<[bool; 2]>(),
            buffers in 0..14u64,
            sizes in prop::array::uniform4(6..11u32),
        ) {
            let [group, reuse, buffer, in_cpu] = sizes.map(|power| 10u64.pow(power));
            let nvme = json!({"device": "nvme", "nvme_path": ".", "buffer_count": buffers});
            let mut json = json!({"bf16": {"enabled": true}, ZERO: {
                "stage": 3, "sub_group_size": group, "max_reuse_distance": reuse,
                "offload_optimizer": {"pipeline_read": pipelines, "fast_init": fast_init},
                "offload_param": {"buffer_size": buffer, "max_in_cpu": in_cpu},
            }});
            apply(&json!({ZERO: {"offload_optimizer": nvme, "offload_param": nvme}}), &mut json);
            let weights = &Weights::guessed(format!("{billions}B").parse().unwrap());
            let node = Node { ranks, memory: Some(Size(gib * GIB)), ..Node::default() };
            let problems = |json: &Json| {
                let file = ConfigFile::parse(&json.to_string(), |_| unreachable!()).unwrap();
                let (config, activity) = (file.config, Activity::Training);
                let (world_size, compute_seconds) = (ranks, 0.0);
                let job = Swapper { config, weights, world_size, activity, compute_seconds };
                [file.problems, Needs::of(&job, &node).problems].concat()
            };
            let before = problems(&json);
            before.iter().filter_map(|it| it.patch.as_ref()).for_each(|it| apply(it, &mut json));
            let unmended = before.iter().filter(|problem| problem.patch.is_none());
            let code = |problem: &Problem| problem.finding.code.clone();
            let after = problems(&json).iter().map(code).collect_vec();
            prop_assert_eq!(after, unmended.map(code).collect_vec());
        }
    }
}
