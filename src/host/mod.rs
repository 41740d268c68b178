//! What machine and storage this is, and which limits hold here.

pub mod block;
pub mod caches;
mod cgroup;
pub mod checkup;
pub mod counters;
pub mod cpus;
pub mod drive;
pub mod limits;
pub mod memory;
pub mod mount;
pub mod sysfs;
pub mod throttle;

use std::path::Path;
use std::str::FromStr;

use crate::model::measurement::Machine;

pub fn machine() -> Machine {
    let names = rustix::system::uname();
    Machine {
        host: names.nodename().to_string_lossy().into_owned(),
        kernel: names.release().to_string_lossy().into_owned(),
        cpus: cpus::allowed(),
    }
}

/// The single value in a file of `/proc` or `/sys`.
fn read_value<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    std::fs::read_to_string(path).ok()?.trim().parse().ok()
}
