//! The kernel's settings and this process's limits.

use super::inspection::Facts;
use crate::host::sysfs::Sysfs;
use crate::host::throttle::Groups;
use crate::host::{self, limits, memory};
use crate::model::finding::Finding;
use crate::model::run_options::DEFAULT_SIZE;
use crate::model::size::{MIB, Size};
use crate::model::value::Value;

pub fn examine(findings: &mut Vec<Finding>) -> Facts {
    let (machine, quota) = (host::machine(), Groups::own().cpu_quota());
    let locked = limits::locked_memory();
    if let Some(limit) =
        locked.filter(|limit| *limit < DEFAULT_SIZE && !limits::may_lock_any_amount())
    {
        findings.push(Finding::memory_lock(format!(
            "ulimit -l is {}, so neither io_uring nor DeepSpeed can lock a tensor of \
             {DEFAULT_SIZE} in memory",
            limit.rounded()
        )));
    }
    if memory::huge_pages_are_off() {
        findings.push(Finding::new(
            "no-huge-pages",
            "transparent huge pages are off, so large requests cost several times the CPU",
            "as root write madvise to /sys/kernel/mm/transparent_hugepage/enabled",
        ));
    }
    if let Some(quota) = quota.filter(|quota| *quota < machine.cpus.len() as f64) {
        findings.push(Finding::new(
            "cpu-quota",
            format!(
                "a cgroup limits this process to the time of {quota:.1} CPUs, and pauses it \
                 whenever it uses more"
            ),
            "raise the container's or the job's CPU limit",
        ));
    }
    let or_none = |limit: Value| if limit.is_known() { limit } else { "none".into() };
    let slots = limits::aio_slots();
    vec![
        ("host", machine.host.into()),
        ("kernel", machine.kernel.into()),
        ("cpus", machine.cpus.to_string().into()),
        ("numa_nodes", Some(Sysfs::live().nodes().len() as u64).filter(|count| *count > 0).into()),
        ("available_memory", memory::available().map(|(room, _)| Size(room.0 / MIB * MIB)).into()),
        ("huge_pages", memory::huge_page_mode().into()),
        ("memory_lock_limit", or_none(locked.into())),
        ("cgroup_memory_limit", or_none(memory::group_limit().into())),
        ("cgroup_cpu_limit", or_none(quota.into())),
        ("aio_slots", slots.map(|(_, limit)| limit).into()),
        ("aio_slots_in_use", slots.map(|(in_use, _)| in_use).into()),
    ]
}
