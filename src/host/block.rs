//! The block devices behind a folder, down to the drives.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use procfs::process::MountInfo;

use super::sysfs::{Sysfs, chosen, entries, name_of};
use super::{mount, read_value};

/// sysfs counts in these, whatever the device's own sector size.
pub const SECTOR: u64 = 512;
/// Ends the walk if loop devices or overlays ever lead in a circle.
const DEEPEST_STACK: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Partition,
    Raid,
    /// LVM, encryption and whatever else the device mapper does.
    Mapper,
    Loop,
    /// One drive that is reached through several path devices.
    Multipath,
    Disk,
}

#[derive(Clone, Debug)]
pub struct Device {
    pub name: String,
    pub kind: Kind,
    /// Its folder in sysfs, with links resolved.
    pub folder: PathBuf,
    pub below: Vec<Device>,
}

impl Device {
    /// Those that the folder's file system lies on; none for memory or a network.
    pub fn behind(sysfs: &Sysfs, dir: &Path) -> Vec<Self> {
        Walk { sysfs, depth: 0 }.behind(dir)
    }

    #[cfg(test)]
    pub fn named(sysfs: &Sysfs, name: &str) -> Option<Self> {
        Walk { sysfs, depth: 0 }.device(&sysfs.join("block").join(name))
    }

    /// The devices at the bottom of the stack.
    pub fn ends(&self) -> Vec<&Self> {
        self.down_to(&|_| false)
    }

    /// The devices that serve its requests. A loop device's requests reach the disk below it as
    /// another file's, and the paths to a namespace are one drive.
    pub fn drives(&self) -> Vec<&Self> {
        self.down_to(&|device| matches!(device.kind, Kind::Loop | Kind::Multipath))
    }

    /// The lowest devices that see each of its bytes once, so that their counters show other I/O.
    pub fn meters(&self) -> Vec<&Self> {
        self.down_to(&|device| match device.kind {
            Kind::Raid => {
                !matches!(device.value::<String>("md/level").as_deref(), Some("raid0" | "linear"))
            }
            // Several members may be a mirror or a cache. dm-integrity writes through a journal.
            Kind::Mapper => {
                let uuid = device.value::<String>("dm/uuid").unwrap_or_default();
                device.below.len() > 1
                    || ["INTEGRITY-", "CRYPT-SUBDEV-"].iter().any(|word| uuid.contains(word))
            }
            Kind::Loop | Kind::Multipath => true,
            Kind::Partition | Kind::Disk => false,
        })
    }

    /// Itself and all below it, down to the drives.
    pub fn stack(&self) -> Vec<&Self> {
        let below =
            self.below.iter().filter(|_| !matches!(self.kind, Kind::Loop | Kind::Multipath));
        std::iter::once(self).chain(below.flat_map(Self::stack)).collect()
    }

    /// As `stack`, but also through loop devices and paths.
    pub fn everything(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.below.iter().flat_map(Self::everything)).collect()
    }

    fn down_to(&self, is_last: &dyn Fn(&Self) -> bool) -> Vec<&Self> {
        match self.below.is_empty() || is_last(self) {
            true => vec![self],
            false => self.below.iter().flat_map(|device| device.down_to(is_last)).collect(),
        }
    }

    pub fn value<T: std::str::FromStr>(&self, file: &str) -> Option<T> {
        read_value(self.folder.join(file))
    }

    /// A partition has no queue of its own.
    pub fn queue_value<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        let disk = if self.kind == Kind::Partition { self.folder.parent()? } else { &self.folder };
        read_value(disk.join("queue").join(name))
    }

    pub fn scheduler(&self) -> Option<String> {
        chosen(&self.queue_value::<String>("scheduler")?)
    }

    pub fn can_poll(&self) -> bool {
        self.queue_value("io_poll") == Some(1)
            || (self.kind == Kind::Multipath && self.below.iter().all(Self::can_poll))
    }

    /// The node that all its drives are attached to, if there is one.
    pub fn numa_node(devices: &[Self]) -> Option<u32> {
        let attached = |drive: &Self| {
            drive.folder.ancestors().find_map(|parent| read_value::<u32>(parent.join("numa_node")))
        };
        let mut nodes = devices.iter().flat_map(Self::ends).map(attached);
        let first = nodes.next()?;
        first.filter(|_| nodes.all(|node| node == first))
    }
}

/// Each of them once, in the order of their first appearance.
pub fn distinct<'a>(devices: impl IntoIterator<Item = &'a Device>) -> Vec<&'a Device> {
    devices.into_iter().unique_by(|device| &device.name).collect()
}

#[derive(Clone, Copy)]
struct Walk<'a> {
    sysfs: &'a Sysfs,
    depth: u32,
}

impl Walk<'_> {
    fn deeper(self) -> Option<Self> {
        (self.depth < DEEPEST_STACK).then_some(Self { depth: self.depth + 1, ..self })
    }

    fn behind(self, path: &Path) -> Vec<Device> {
        let (Some(walk), Some(mount)) = (self.deeper(), mount::holding(path)) else {
            return Vec::new();
        };
        if let Some(upper) = mount::upper_layer(&mount) {
            return walk.behind(&upper);
        }
        walk.folders_of(&mount).iter().filter_map(|folder| walk.device(folder)).collect()
    }

    fn folders_of(self, mount: &MountInfo) -> Vec<PathBuf> {
        let by_number = |number: &str| {
            Some(self.sysfs.join("dev/block").join(number)).filter(|folder| folder.exists())
        };
        // btrfs has a number of its own that names no device.
        let by_source = || {
            let node = Path::new(mount.mount_source.as_ref()?).metadata().ok();
            let number = node.filter(|node| node.file_type().is_block_device())?.rdev();
            by_number(&format!("{}:{}", rustix::fs::major(number), rustix::fs::minor(number)))
        };
        let Some(folder) = by_number(&mount.majmin)
            .or_else(by_source)
            .and_then(|folder| folder.canonicalize().ok())
        else {
            return Vec::new();
        };
        let pools =
            entries(&self.sysfs.join("fs/btrfs")).into_iter().map(|pool| pool.join("devices"));
        let pool = pools
            .filter(|_| mount.fs_type == "btrfs")
            .find(|pool| pool.join(name_of(&folder)).exists());
        pool.map_or_else(|| vec![folder], |pool| entries(&pool))
    }

    fn device(self, link: &Path) -> Option<Device> {
        let (walk, folder) = (self.deeper()?, link.canonicalize().ok()?);
        let all = |folders: Vec<PathBuf>| {
            folders.iter().filter_map(|folder| walk.device(folder)).collect()
        };
        let (members, paths) = (entries(&folder.join("slaves")), nvme_paths(&folder));
        let (kind, below) = if folder.join("partition").exists() {
            (Kind::Partition, all(folder.parent().map(Path::to_owned).into_iter().collect()))
        } else if let Some(image) = read_value::<PathBuf>(folder.join("loop/backing_file")) {
            // The image may have been deleted since.
            let nearest = image.ancestors().find(|path| path.exists());
            (Kind::Loop, nearest.map(|path| walk.behind(path)).unwrap_or_default())
        } else if !paths.is_empty() {
            (Kind::Multipath, all(paths))
        } else if read_value::<String>(folder.join("dm/uuid"))
            .is_some_and(|uuid| uuid.starts_with("mpath-"))
        {
            (Kind::Multipath, all(members))
        } else if folder.join("md").exists() {
            (Kind::Raid, all(members))
        } else if members.is_empty() {
            (Kind::Disk, Vec::new())
        } else {
            (Kind::Mapper, all(members))
        };
        Some(Device { name: name_of(&folder), kind, folder, below })
    }
}

/// The head `nvme0n1` lies in its subsystem's folder, beside links to the controllers, and each
/// of those holds a path such as `nvme0c2n1`.
fn nvme_paths(head: &Path) -> Vec<PathBuf> {
    let name = name_of(head);
    let subsystem = head.parent().filter(|parent| name_of(parent).starts_with("nvme-subsys"));
    let (Some(subsystem), Some((instance, namespace))) = (subsystem, name.rsplit_once('n')) else {
        return Vec::new();
    };
    let is_path = |path: &PathBuf| {
        let name = name_of(path);
        name.starts_with(&format!("{instance}c")) && name.ends_with(&format!("n{namespace}"))
    };
    let is_controller = |path: &PathBuf| {
        name_of(path).strip_prefix("nvme").is_some_and(|number| number.parse::<u32>().is_ok())
    };
    entries(subsystem)
        .into_iter()
        .filter(is_controller)
        .flat_map(|controller| entries(&controller))
        .filter(is_path)
        .collect()
}
