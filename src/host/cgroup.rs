//! The control groups whose limits bind this process.

use std::path::{Path, PathBuf};

use super::mount;

/// The folders of our own group and of each visible one above it, in version 2 and in the
/// version 1 hierarchy of this controller.
pub fn folders(v1_controller: &str) -> Vec<PathBuf> {
    let groups = procfs::process::Process::myself().and_then(|process| process.cgroups());
    let mounts = mount::all();
    let mut folders = Vec::new();
    for group in groups.into_iter().flatten() {
        let is_v2 = group.hierarchy == 0;
        if !is_v2 && !group.controllers.iter().any(|name| name == v1_controller) {
            continue;
        }
        let hierarchies = mounts.iter().filter(|mount| match is_v2 {
            true => mount.fs_type == "cgroup2",
            false => mount.fs_type == "cgroup" && mount.super_options.contains_key(v1_controller),
        });
        for mount in hierarchies {
            if let Ok(inside) = Path::new(&group.pathname).strip_prefix(&mount.root) {
                folders.extend(inside.ancestors().map(|group| mount.mount_point.join(group)));
            }
        }
    }
    folders
}

/// The value of `key` in a file with a key and a number on each line, such as `cpu.stat`.
pub fn statistic(group: &Path, file: &str, key: &str) -> Option<u64> {
    let text = std::fs::read_to_string(group.join(file)).ok()?;
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok())
}
