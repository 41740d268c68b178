//! Storage that is known, before any measurement, to answer from some memory.

use std::path::Path;

use super::block::{Device, Kind};
use super::mount;
use crate::model::finding::Finding;
use crate::model::warning::NOT_DEVICE;

const REMOTE_FILE_SYSTEMS: [&str; 15] = [
    "9p", "afs", "beegfs", "ceph", "cifs", "gpfs", "lustre", "nfs", "nfs4", "orangefs", "panfs",
    "pvfs2", "smb3", "virtiofs", "wekafs",
];

/// Whether another machine or program serves the files, so that this kernel cannot follow them.
pub fn is_remote(file_system: &str) -> bool {
    REMOTE_FILE_SYSTEMS.contains(&file_system) || file_system.starts_with("fuse")
}

/// `ignores_direct_io` is what trying a file in the folder showed.
pub fn behind(dir: &Path, devices: &[Device], ignores_direct_io: bool) -> Vec<Finding> {
    let file_system = mount::file_system(dir).unwrap_or_default();
    let drives: Vec<_> = devices.iter().flat_map(Device::drives).collect();
    let in_memory = |why: &str, fix: &str| {
        Finding::new(
            NOT_DEVICE,
            format!("{dir:?} {why}, so its figures are not a drive's speed"),
            fix,
        )
    };
    let mut findings = Vec::new();
    if file_system == "tmpfs" || drives.iter().any(|drive| drive.is_memory()) {
        findings.push(in_memory("is in memory", "measure a folder on a drive"));
    } else if ignores_direct_io && file_system == "zfs" {
        findings.push(in_memory(
            "is on a ZFS that sends O_DIRECT through its cache",
            "use OpenZFS 2.3 or later, with zfs_dio_enabled=1 and the dataset's direct=standard",
        ));
    } else if ignores_direct_io && !is_remote(&file_system) {
        findings.push(in_memory(
            "sends O_DIRECT through the page cache",
            "mount it without data=journal, or use another file system",
        ));
    }
    if is_remote(&file_system) || devices.iter().flat_map(Device::ends).any(Device::is_remote) {
        findings.push(Finding::new(
            "remote-cache",
            format!(
                "{dir:?} is not on a local drive ({}), and aiobench cannot see whether the \
                 server's cache answers",
                if is_remote(&file_system) { &file_system } else { "a disk on the network" }
            ),
            "use a --file-size that is larger than the server's memory, with a --time that covers \
             it",
        ));
    }
    let is_cached_loop =
        |drive: &&Device| drive.kind == Kind::Loop && drive.value("loop/dio") != Some(1);
    findings.extend(drives.into_iter().find(is_cached_loop).map(|device| {
        Finding::new(
            "loop-cache",
            format!("{dir:?} is on {}, whose image goes through the page cache", device.name),
            format!("as root run losetup --direct-io=on /dev/{}", device.name),
        )
    }));
    findings
}
