//! The file system and device behind a folder.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use procfs::process::MountInfo;
use rustix::fs::{AtFlags, CWD, StatxFlags};

use crate::model::refusal::Refusal;
use crate::model::size::Size;

/// A line that cannot be parsed hides no other.
pub(super) fn all() -> Vec<MountInfo> {
    let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    let lines = String::from_utf8_lossy(&table);
    lines.lines().filter_map(|line| MountInfo::from_line(line).ok()).collect()
}

/// With links resolved.
pub fn existing_folder(dir: &Path) -> Result<PathBuf, Refusal> {
    let dir = dir.to_owned();
    match dir.canonicalize().and_then(|path| Ok((path.clone(), path.metadata()?.is_dir()))) {
        Ok((path, true)) => Ok(path),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Err(Refusal::NoSuchFolder { dir }),
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
            Err(Refusal::Unwritable { dir, cause })
        }
        // XFS answers so to every call once it has shut down.
        Err(cause) if cause.raw_os_error() == Some(libc::EIO) => {
            Err(lost_drive(&dir).unwrap_or(Refusal::Failing { dir, cause: cause.to_string() }))
        }
        _ => Err(Refusal::NotAFolder { dir }),
    }
}

/// Call it only after an I/O error: a container may hide a device that works.
pub fn lost_drive(dir: &Path) -> Option<Refusal> {
    let mount = holding(dir).filter(|mount| !mount.fs_type.starts_with("fuse"))?;
    let device = mount.mount_source?;
    let folder = match mount.majmin.starts_with("0:") {
        false => Path::new("/sys/dev/block").join(&mount.majmin),
        // btrfs has a number of its own that names no device.
        true => Path::new("/sys/class/block")
            .join(device.strip_prefix("/dev/").filter(|name| !name.contains('/'))?),
    };
    let is_gone = folder.parent()?.exists() && !folder.exists();
    is_gone.then(|| Refusal::DriveGone { dir: dir.into(), device })
}

pub fn holding(dir: &Path) -> Option<MountInfo> {
    let status = rustix::fs::statx(CWD, dir, AtFlags::empty(), StatxFlags::MNT_ID).ok();
    let mut mounts = all().into_iter();
    match status.filter(|status| status.stx_mask & StatxFlags::MNT_ID.bits() != 0) {
        Some(status) => mounts.find(|mount| mount.mnt_id as u64 == status.stx_mnt_id),
        // Before Linux 5.8, or if it has failed: the innermost mount above it, and of equals the
        // latest.
        None => {
            let dir = dir.canonicalize().or_else(|_| std::path::absolute(dir)).ok()?;
            let above = mounts.filter(|mount| dir.starts_with(&mount.mount_point));
            above.max_by_key(|mount| mount.mount_point.as_os_str().len())
        }
    }
}

/// The kernel's name for the block device, since a mount's source may be just `/dev/root`.
pub fn device_name(mount: &MountInfo) -> Option<String> {
    let node = Path::new("/sys/dev/block").join(&mount.majmin);
    let mapped =
        super::read_value::<String>(node.join("dm/name")).map(|name| format!("/dev/mapper/{name}"));
    let plain = || Some(format!("/dev/{}", node.read_link().ok()?.file_name()?.to_str()?));
    mapped.or_else(plain).or_else(|| mount.mount_source.clone())
}

/// Folders with the same id share their free space.
pub fn file_system_id(dir: &Path) -> Option<u64> {
    dir.metadata().ok().map(|metadata| metadata.dev())
}

pub fn free_space(dir: &Path) -> Option<Size> {
    // Some FUSE and network file systems report no size at all.
    let status = rustix::fs::statvfs(dir).ok().filter(|status| status.f_blocks > 0)?;
    Some(Size(status.f_bavail.saturating_mul(status.f_frsize)))
}

/// The type of the one that holds new files there, which for an overlay is its upper layer's.
pub fn file_system(dir: &Path) -> Option<String> {
    let mount = holding(dir)?;
    Some(upper_layer(&mount).and_then(|upper| holding(&upper)).unwrap_or(mount).fs_type)
}

/// Where an overlay puts new files. Inside a container that folder cannot be seen.
pub fn upper_layer(mount: &MountInfo) -> Option<PathBuf> {
    let upper =
        mount.super_options.get("upperdir").filter(|_| mount.fs_type == "overlay")?.as_ref()?;
    Some(upper.replace("\\040", " ").into())
        .filter(|upper: &PathBuf| upper.is_absolute() && upper.exists())
}

/// Sorted, since the kernel's order is lost. Paths, addresses and names are left out.
pub fn options(mount: &MountInfo) -> String {
    const PRIVATE: [&str; 7] = ["dir", "addr", "name", "secret", "domain", "context", "pass"];
    let all = mount.mount_options.iter().chain(&mount.super_options);
    let spelled = all
        .filter(|(key, value)| value.is_none() || !PRIVATE.iter().any(|word| key.contains(word)))
        .map(|(key, value)| match value {
            Some(value) => format!("{key}={value}"),
            None => key.clone(),
        });
    spelled.sorted().dedup().join(",")
}

/// Of all the space that a user could have.
pub fn used_percent(dir: &Path) -> Option<f64> {
    let status = rustix::fs::statvfs(dir).ok().filter(|status| status.f_blocks > 0)?;
    let used = status.f_blocks.saturating_sub(status.f_bfree) as f64;
    Some(100.0 * used / (used + status.f_bavail as f64))
}

/// Whether `chattr +C` is set on the folder.
pub fn is_exempt_from_copying(dir: &Path) -> bool {
    let flags = std::fs::File::open(dir).ok().and_then(|dir| rustix::fs::ioctl_getflags(dir).ok());
    flags.is_some_and(|flags| flags.contains(rustix::fs::IFlags::NOCOW))
}
