//! The file system that holds a folder.

use std::path::Path;

use super::device;
use super::inspection::{Layer, MOUNT_OPTIONS};
use crate::host::block::{Device, distinct};
use crate::host::sysfs::Sysfs;
use crate::host::throttle::Groups;
use crate::host::{caches, mount};
use crate::model::finding::Finding;
use crate::model::size::{MIB, Size};

const NEARLY_FULL_PERCENT: f64 = 90.0;

pub fn examine(dir: &Path, findings: &mut Vec<Finding>) -> Layer {
    let (mount, devices) = (mount::holding(dir), Device::behind(&Sysfs::live(), dir));
    let (file_system, options) =
        mount.as_ref().map(|mount| (mount.fs_type.clone(), mount::options(mount))).unzip();
    findings.extend(caches::behind(dir, &devices, false));
    findings.extend(of_mount(
        dir,
        file_system.as_deref().unwrap_or_default(),
        options.as_deref().unwrap_or_default(),
    ));
    let throttles = throttles(&devices);
    findings.extend(throttles.iter().map(|throttle| {
        Finding::new(
            "throttled",
            format!("a cgroup caps {throttle}, so no measurement here can be faster"),
            "raise the container's or the job's I/O limit",
        )
    }));
    let facts = vec![
        ("file_system", file_system.into()),
        ("mount_point", mount.map(|mount| mount.mount_point.display().to_string()).into()),
        (MOUNT_OPTIONS, options.into()),
        ("free_space", mount::free_space(dir).map(|free| Size(free.0 / MIB * MIB)).into()),
        (
            "cgroup_io_limit",
            if throttles.is_empty() { "none".into() } else { throttles.join(", ").into() },
        ),
    ];
    let below = devices.iter().map(|device| device::examine(device, findings)).collect();
    Layer { name: dir.display().to_string(), facts, below }
}

fn throttles(devices: &[Device]) -> Vec<String> {
    let (stack, throttles) =
        (distinct(devices.iter().flat_map(Device::everything)), Groups::own().throttles());
    let on = |device: &Device| {
        let number = device.value::<String>("dev");
        let own =
            throttles.iter().filter(|throttle| Some(&throttle.device_number) == number.as_ref());
        own.map(|throttle| format!("{throttle} on {}", device.name)).collect::<Vec<_>>()
    };
    stack.into_iter().flat_map(on).collect()
}

fn of_mount(dir: &Path, file_system: &str, options: &str) -> impl Iterator<Item = Finding> {
    let has = |option| options.split(',').any(|own| own == option);
    let used = mount::used_percent(dir).unwrap_or(0.0);
    let cases = [
        (
            file_system == "btrfs" && !has("nodatacow") && !mount::is_exempt_from_copying(dir),
            "copy-on-write",
            "copies and checksums each write, which costs many times the CPU".to_owned(),
            "run chattr +C on the folder",
        ),
        (
            file_system == "overlay",
            "overlay",
            "is on an overlay, as a container's own files are, and so perhaps not on the drive \
             that you mean"
                .into(),
            "mount the drive's folder into the container as a volume, and name that",
        ),
        (
            has("sync"),
            "sync-mount",
            "is mounted with sync, so every write waits for a flush".into(),
            "mount it without sync",
        ),
        (
            used >= NEARLY_FULL_PERCENT,
            "nearly-full",
            format!(
                "is {used:.0}% full, and above {NEARLY_FULL_PERCENT}% files fragment and an SSD's \
                 write cache shrinks"
            ),
            "free some space, then run fstrim",
        ),
    ];
    let found = cases.into_iter().filter(|case| case.0);
    found.map(move |(_, code, problem, fix)| Finding::new(code, format!("{dir:?} {problem}"), fix))
}
