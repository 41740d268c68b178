//! What machine and storage this is, and which limits hold here.

pub mod block;
pub mod caches;
mod cgroup;
pub mod counters;
pub mod cpus;
pub mod drive;
pub mod limits;
pub mod memory;
pub mod mount;
mod raid;
pub mod sysfs;
pub mod throttle;

use std::path::Path;
use std::str::FromStr;

use crate::model::target::Machine;

pub fn machine() -> Machine {
    let names = rustix::system::uname();
    Machine {
        // Slurm's name for a node is the one that its admin acts on.
        host: std::env::var("AIOBENCH_HOST")
            .or_else(|_| std::env::var("SLURMD_NODENAME"))
            .unwrap_or_else(|_| names.nodename().to_string_lossy().into_owned()),
        kernel: names.release().to_string_lossy().into_owned(),
        cpus: cpus::allowed(),
    }
}

pub fn has_nvidia_gpu() -> bool {
    Path::new("/dev/nvidiactl").exists()
}

/// The same for all processes under one running kernel, whatever their containers.
pub fn boot_id() -> Option<String> {
    read_value("/proc/sys/kernel/random/boot_id")
}

/// The single value in a file of `/proc` or `/sys`.
fn read_value<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    std::fs::read_to_string(path).ok()?.trim().parse().ok()
}
