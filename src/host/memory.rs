//! How much memory there is, and which pages a mapping got.

use std::path::Path;

use procfs::Current;

use super::sysfs::chosen;
use super::{cgroup, read_value};
use crate::model::size::Size;

/// The tightest limit, and what sets it.
pub fn available() -> Option<(Size, &'static str)> {
    let machine = procfs::Meminfo::current().ok().and_then(|memory| memory.mem_available);
    let groups = cgroup::folders("memory").into_iter().filter_map(|group| room_in(&group));
    let in_groups = groups.map(|room| (Size(room), "the cgroup's memory limit"));
    in_groups.chain(machine.map(|room| (Size(room), "the machine's free memory"))).min()
}

pub fn group_limit() -> Option<Size> {
    cgroup::folders("memory").iter().filter_map(|group| limit_of(group)).min().map(Size)
}

/// Above `memory.high` the kernel slows the process down, and the drive would look slow.
fn limit_of(group: &Path) -> Option<u64> {
    // Version 1 spells "no limit" as a huge number.
    const NONE: u64 = 1 << 60;
    let files = ["memory.max", "memory.high", "memory.limit_in_bytes"].into_iter();
    files.filter_map(|file| read_value(group.join(file))).filter(|bytes| *bytes < NONE).min()
}

fn room_in(group: &Path) -> Option<u64> {
    let limit = limit_of(group)?;
    let versions = [("memory.current", ""), ("memory.usage_in_bytes", "total_")];
    versions.iter().find_map(|(usage, prefix)| {
        let usage: u64 = read_value(group.join(usage))?;
        // The kernel reclaims cached files before it enforces the limit.
        let cached = |list| cgroup::statistic(group, "memory.stat", &format!("{prefix}{list}"));
        let cache: u64 = ["active_file", "inactive_file"].into_iter().filter_map(cached).sum();
        Some(limit.saturating_sub(usage.saturating_sub(cache)))
    })
}

/// The share of the touched memory at these addresses that lies on huge pages.
pub fn huge_page_share(addresses: &[usize]) -> Option<f64> {
    let maps = procfs::process::Process::myself().ok()?.smaps().ok()?;
    let total = |field: &str| -> u64 {
        let holds = |(start, end): (u64, u64)| {
            addresses.iter().any(|at| (start..end).contains(&(*at as u64)))
        };
        maps.iter()
            .filter(|map| holds(map.address))
            .filter_map(|map| map.extension.map.get(field))
            .sum()
    };
    let resident = total("Rss");
    (resident > 0).then(|| total("AnonHugePages") as f64 / resident as f64)
}

/// `always`, `madvise` or `never`.
pub fn huge_page_mode() -> Option<String> {
    chosen(&read_value::<String>("/sys/kernel/mm/transparent_hugepage/enabled")?)
}

pub fn huge_pages_are_off() -> bool {
    huge_page_mode().is_none_or(|mode| mode == "never")
}
