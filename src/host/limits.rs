//! The kernel's limits on this process. `None` means none, or none that can be seen.

use std::sync::LazyLock;

use memmap2::MmapMut;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::read_value;
use crate::model::size::Size;

/// Soft limits exist for programs that cannot cope with more; any user may lift them.
pub fn lift_soft_limits() {
    // Now, while no other thread could meet the limit that it lowers.
    LazyLock::force(&MAY_LOCK_ANY_AMOUNT);
    for resource in [Resource::Nofile, Resource::Memlock] {
        let maximum = getrlimit(resource).maximum;
        // If this fails, the checks of the plan meet the lower limit.
        let _ = setrlimit(resource, Rlimit { current: maximum, maximum });
    }
}

pub fn descriptors() -> Option<u64> {
    getrlimit(Resource::Nofile).current
}

pub fn file_size() -> Option<Size> {
    getrlimit(Resource::Fsize).current.map(Size)
}

pub fn locked_memory() -> Option<Size> {
    getrlimit(Resource::Memlock).current.map(Size)
}

/// The machine's native AIO slots: those in use, and the limit.
pub fn aio_slots() -> Option<(u64, u64)> {
    Some((read_value("/proc/sys/fs/aio-nr")?, read_value("/proc/sys/fs/aio-max-nr")?))
}

/// 1 bars ordinary users from io_uring, and 2 everyone.
pub fn io_uring_disabled() -> Option<u8> {
    read_value("/proc/sys/kernel/io_uring_disabled")
}

pub fn has_seccomp_filter() -> bool {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    status.is_ok_and(|status| status.seccomp == Some(libc::SECCOMP_MODE_FILTER))
}

pub fn ignores_signal(signal: i32) -> bool {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    status.is_ok_and(|status| status.sigign >> (signal - 1) & 1 == 1)
}

/// Root in a container often may not, and root in a user namespace never.
pub fn may_lock_any_amount() -> bool {
    *MAY_LOCK_ANY_AMOUNT
}

/// Tries a lock above the limit. That may be many GiB, so it is 0 for the moment.
static MAY_LOCK_ANY_AMOUNT: LazyLock<bool> = LazyLock::new(|| {
    let limit = getrlimit(Resource::Memlock);
    let has_locked = setrlimit(Resource::Memlock, Rlimit { current: Some(0), ..limit }).is_ok()
        && MmapMut::map_anon(1).and_then(|page| page.lock()).is_ok();
    let _ = setrlimit(Resource::Memlock, limit);
    has_locked
});
