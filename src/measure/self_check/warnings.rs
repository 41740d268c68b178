//! Weighs what the counters saw against what a point claims.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use super::deltas::CounterDeltas;
use super::rate_limits::{Demand, demand};
use crate::host::block::{Device, distinct};
use crate::host::caches::is_remote;
use crate::measure::setup::Setup;
use crate::model::measurement::{DirTiming, Timing};
use crate::model::op::Direction;
use crate::model::point::{Point, Poll};
use crate::model::size::{GIB, KIB, MIB, Size};
use crate::model::storage::StorageInfo;
use crate::model::target::Target;
use crate::model::warning::{BEHIND_RATE, CPU_BOUND, NOT_DEVICE, Warning};

/// The bounds are listed in `docs/warnings.md`.
const LEAST_COUNTED: f64 = 0.9;
const MOST_CACHED_PERCENT: f64 = 25.0;
const MOST_FOREIGN: f64 = 0.05;
const FOREIGN_FLOOR: u64 = 4 * MIB;
/// What a file system may write of its own for each flush or allocation.
const JOURNAL_PER_PASS: u64 = 256 * KIB;
/// What one that copies on write may add to each request.
const METADATA_PER_COPY: u64 = 4 * KIB;
const LEAST_OF_A_RATE: f64 = 0.98;
const MOST_CPU_PERCENT: f64 = 90.0;
const MOST_CPU_WAIT_PERCENT: f64 = 40.0;
const NEAR_A_THROTTLE: f64 = 0.7;
const MOST_CPU_THROTTLED: f64 = 0.05;

/// What was measured, and how.
pub struct Measured<'a> {
    pub deltas: &'a CounterDeltas<'a>,
    pub setup: &'a Setup,
    pub point: &'a Point,
    /// How many the process may use.
    pub cpus: usize,
    pub workers: usize,
    /// Those of all workers.
    pub threads: usize,
    pub timing: &'a Timing,
}

impl Measured<'_> {
    /// Those that the look at the storage has not given already.
    pub fn warnings(&self) -> Vec<Warning> {
        [
            ("paused", self.paused()),
            (NOT_DEVICE, self.not_device()),
            ("over-link", self.over_link()),
            ("throttled", self.throttled()),
            ("foreign-io", self.foreign_io()),
            ("raid-busy", self.raid_busy()),
            (BEHIND_RATE, self.behind_rate()),
            (CPU_BOUND, self.cpu_bound()),
            ("pinned", self.pinned()),
            ("hot-drive", self.hot_drive()),
        ]
        .into_iter()
        .filter(|(code, _)| self.setup.storage.warnings.iter().all(|known| known.code != *code))
        .filter_map(|(code, message)| Some(Warning::new(code, message?)))
        .collect()
    }

    fn ways(&self) -> &[Direction] {
        self.point.op.directions()
    }

    fn paused(&self) -> Option<String> {
        let message = "the process was suspended meanwhile, so the speed may be far too low; \
                       measure again without suspending it";
        self.setup.continued.load(Ordering::Relaxed).then(|| message.into())
    }

    fn not_device(&self) -> Option<String> {
        let (kernel, bytes) = (&self.timing.kernel_stats, self.timing.passes.bytes() as f64);
        // Newer btrfs writes through the page cache to checksum, and waits for the drive. It then
        // drops only some of those pages, and direct reads pass the rest by.
        let mut targets = self.setup.storage.targets.iter();
        let is_written_through = targets.all(|it| it.file_system.as_deref() == Some("btrfs"))
            && self
                .deltas
                .metered_bytes(self.ways())
                .is_some_and(|seen| seen as f64 >= LEAST_COUNTED * bytes);
        let cached = kernel.cached_percent.filter(|_| !is_written_through);
        if let Some(cached) = cached.filter(|cached| *cached > MOST_CACHED_PERCENT) {
            return Some(format!(
                "{cached:.0}% of the file is in the page cache despite O_DIRECT, and the limit \
                 is {MOST_CACHED_PERCENT}%, so this is not a drive's speed; aiobench doctor \
                 shows what the folder lies on"
            ));
        }
        let storage = &self.setup.storage;
        if !self.point.is_direct() && file_systems(storage).any(|name| name == "zfs") {
            let message = "ZFS keeps a cache of its own, which aiobench can neither empty nor \
                           watch, so this is not a drive's speed; use --io direct";
            return Some(message.into());
        }
        let from_cache = kernel.from_cache_percent.filter(|it| 1.0 - it / 100.0 < LEAST_COUNTED);
        if let Some(percent) = from_cache {
            return Some(format!(
                "{percent:.0}% of the bytes came from the page cache, and the limit is {:.0}%, so \
                 this is not a drive's speed; end any program that has the file mapped",
                100.0 * (1.0 - LEAST_COUNTED)
            ));
        }
        let counted = kernel.process_bytes.filter(|_| !file_systems(storage).any(is_remote))?;
        let seen = counted.max(
            self.deltas
                .metered_bytes(self.ways())
                .filter(|_| counted == 0 && kernel.foreign_bytes.is_some())
                .unwrap_or(0),
        );
        let share = seen as f64 / bytes;
        (share < LEAST_COUNTED).then(|| {
            format!(
                "the kernel saw only {:.0}% of the bytes go to or come from storage, and \
                 {:.0}% are needed, so this is not a drive's speed; aiobench doctor shows what \
                 the folder lies on",
                100.0 * share,
                100.0 * LEAST_COUNTED
            )
        })
    }

    fn over_link(&self) -> Option<String> {
        let mut targets = self
            .deltas
            .stacks
            .iter()
            .zip(&self.setup.storage.targets)
            .zip(self.timing.dirs.iter().map(DirTiming::speed));
        targets.find_map(|((tops, target), speed)| {
            let ends = distinct(tops.iter().flat_map(Device::ends));
            let link = |end: &&Device| Some(end.links()?.current.bytes_per_second() / GIB as f64);
            let ceiling = ends.iter().map(link).sum::<Option<f64>>().filter(|sum| *sum > 0.0)?;
            (speed > ceiling).then(|| {
                format!(
                    "{speed:.2} GiB/s in {:?} is more than the {ceiling:.2} GiB/s that PCIe \
                     can carry there, so a cache answered; give a --file-size that is larger \
                     than that cache",
                    target.path
                )
            })
        })
    }

    fn throttled(&self) -> Option<String> {
        let memory = self.deltas.went_over_memory_high.then(|| {
            "a cgroup went over its memory.high, so the kernel may have held the process back; \
             raise that limit or lower --size"
                .into()
        });
        let causes = [self.io_limit(), self.cpu_quota(), memory];
        causes.into_iter().flatten().reduce(|first, next| format!("{first}; {next}"))
    }

    fn io_limit(&self) -> Option<String> {
        let throttles = self.deltas.throttles.iter().flatten();
        let demands =
            throttles.filter_map(|it| demand(it, self.deltas, (self.point.op, self.timing)));
        let near = demands.filter(|it| it.allowed_seconds >= NEAR_A_THROTTLE * it.seconds);
        let name = |Demand { throttle, device, .. }| format!("{throttle} on {}", device.name);
        let binding = Vec::from_iter(BTreeSet::from_iter(near.map(name)));
        (!binding.is_empty()).then(|| {
            format!(
                "a cgroup caps {}, so this is not the drive's own speed; raise the \
                 container's or the job's I/O limit to see that",
                binding.join(" and ")
            )
        })
    }

    fn cpu_quota(&self) -> Option<String> {
        let waited = self.deltas.cpu_throttled_seconds;
        (waited > MOST_CPU_THROTTLED * self.timing.passes.seconds()).then(|| {
            format!(
                "a cgroup's CPU quota held the process back for {waited:.2} s, so the \
                 drive may be faster; raise the container's or the job's CPU limit"
            )
        })
    }

    fn raid_busy(&self) -> Option<String> {
        let (array, action) = self.deltas.busy_array.as_ref()?;
        Some(format!(
            "{array} was busy with a {action} meanwhile; measure again when that has ended"
        ))
    }

    fn foreign_io(&self) -> Option<String> {
        let (options, passes) = (&self.setup.options, &self.timing.passes);
        let files = self.workers as u64;
        let journal = if options.fsync || options.fresh_file || !self.point.is_direct() {
            JOURNAL_PER_PASS * passes.count() * files
        } else {
            0
        };
        let copies = self.point.op.writes()
            && self.setup.storage.targets.iter().any(Target::copies_on_write);
        let metadata = if copies { METADATA_PER_COPY * self.timing.requests() } else { 0 };
        let bound =
            FOREIGN_FLOOR.max((MOST_FOREIGN * passes.bytes() as f64) as u64) + journal + metadata;
        let foreign = Size(self.timing.kernel_stats.foreign_bytes.filter(|bytes| *bytes > bound)?);
        Some(format!(
            "something else moved {} on the device meanwhile, beside our {}, and over {:.0}% \
             counts as a disturbance; measure again when it is idle",
            foreign.rounded(),
            Size(passes.bytes()).rounded(),
            100.0 * MOST_FOREIGN
        ))
    }

    fn behind_rate(&self) -> Option<String> {
        let point = self.point;
        let workers = self.timing.by_direction(point.op).map(|(way, side)| {
            (point.rate_of(way), if point.shares_queues() { self.timing } else { side })
        });
        let shares = workers.filter(|(rate, _)| rate.0 > 0).flat_map(|(rate, own)| {
            let asked = rate.0 as f64 * f64::from(point.procs) / GIB as f64;
            own.dirs.iter().map(move |dir| (dir.speed() / asked, rate))
        });
        let (share, rate) = shares.min_by(|left, right| left.0.total_cmp(&right.0))?;
        let flag = if rate == point.rate { "--rate" } else { "--write-rate" };
        (share < LEAST_OF_A_RATE).then(|| {
            format!(
                "the drive reached only {:.0}% of {flag} {rate}, where {:.0}% counts as keeping \
                 up, so the latencies may include a backlog that grows with the run's length; \
                 lower the rate, or raise --queue-depth or --threads",
                (100.0 * share).floor(),
                100.0 * LEAST_OF_A_RATE
            )
        })
    }

    fn cpu_bound(&self) -> Option<String> {
        let (thread, cpus) = (self.timing.kernel_stats.busiest_thread_percent, self.cpus);
        let all = 100.0 * self.timing.cpu_seconds.unwrap_or(0.0)
            / self.timing.passes.seconds()
            / cpus as f64;
        // The time that a quota withholds counts as waiting too, and is no other program's fault.
        let waited = self
            .timing
            .kernel_stats
            .cpu_wait_percent
            .filter(|_| self.cpu_quota().is_none())
            .unwrap_or(0.0);
        // Polling keeps a CPU busy whether or not there is work.
        lack_of_cpu(cpus, all, thread, waited).filter(|_| self.point.poll == Poll::None)
    }

    fn pinned(&self) -> Option<String> {
        let Self { cpus, threads, .. } = *self;
        (self.setup.is_pinned && cpus < threads).then(|| {
            format!(
                "the launcher has pinned this rank to {cpus} of the CPUs, fewer than its \
                 {threads} threads; use mpirun --bind-to none, or srun -c {threads}"
            )
        })
    }

    fn hot_drive(&self) -> Option<String> {
        let (drive, limit) = self.deltas.overheated?;
        Some(format!(
            "{drive} reached its warning temperature of {limit:.0} C, and may have slowed down to \
             cool; improve its airflow, or fit a heat sink"
        ))
    }
}

/// Network file systems need not keep the process's counters, and ZFS counts its cache in them.
pub fn counts_storage_io(storage: &StorageInfo) -> bool {
    !file_systems(storage).any(|name| is_remote(name) || name == "zfs")
}

fn file_systems(storage: &StorageInfo) -> impl Iterator<Item = &str> {
    storage.targets.iter().filter_map(|target| target.file_system.as_deref())
}

/// In percent of the time: how busy all CPUs and the busiest thread were, and the longest wait.
fn lack_of_cpu(cpus: usize, all: f64, thread: f64, waited: f64) -> Option<String> {
    let (what, fix) = if all > MOST_CPU_PERCENT {
        (
            format!("all {cpus} usable CPUs were busy over {MOST_CPU_PERCENT}% of the time"),
            "allow more CPUs, or use larger blocks",
        )
    } else if thread > MOST_CPU_PERCENT {
        (
            format!("an I/O thread was busy over {MOST_CPU_PERCENT}% of the time"),
            "use more threads or larger blocks",
        )
    } else if waited > MOST_CPU_WAIT_PERCENT && thread + waited > MOST_CPU_PERCENT {
        (
            format!(
                "an I/O thread waited for a CPU {waited:.0}% of the time, where the limit is \
                 {MOST_CPU_WAIT_PERCENT}%"
            ),
            "stop other programs, or use fewer threads",
        )
    } else {
        return None;
    };
    Some(format!("{what}, so the drive may be faster; {fix}"))
}

#[cfg(test)]
mod tests;
