//! Small file systems of a test's own, taken down when dropped.

use std::sync::LazyLock;

use super::{Sandbox, is_root};

pub const MOUNTING: &str = "root, with the right to mount loop devices";

pub fn can_mount() -> bool {
    static CAN_MOUNT: LazyLock<bool> = LazyLock::new(|| {
        let script = "mount -t tmpfs none . && umount -l \"$PWD\" && losetup -f";
        is_root() && Sandbox::new().shell(script).code == Some(0)
    });
    *CAN_MOUNT
}

/// Mounted on the sandbox's folder `m`.
pub struct Mount<'a> {
    sandbox: &'a Sandbox,
    pub device: Option<String>,
}

impl<'a> Mount<'a> {
    /// Takes the arguments of `mount` before the folder.
    pub fn new(sandbox: &'a Sandbox, arguments: &str) -> Self {
        sandbox.shell(&format!("mkdir -p m && mount {arguments} m")).exits(0);
        Self { sandbox, device: None }
    }

    /// On a loop device over the sandbox's sparse file `image`.
    pub fn on_loop(
        sandbox: &'a Sandbox,
        size: &str,
        sector: u32,
        mkfs: &str,
        options: &str,
    ) -> Self {
        let attached = sandbox.shell(&format!(
            "truncate -s {size} image && losetup -f --show --direct-io=on -b {sector} image"
        ));
        let device = attached.exits(0).stdout.trim().to_owned();
        let mount = Self { sandbox, device: Some(device.clone()) };
        sandbox
            .shell(&format!("{mkfs} {device} && mkdir -p m && mount -o {options} {device} m"))
            .exits(0);
        mount
    }

    pub fn ext4(sandbox: &'a Sandbox, sector: u32) -> Self {
        Self::on_loop(
            sandbox,
            "64M",
            sector,
            "mkfs.ext4 -q -b 4096 -O ^has_journal",
            "errors=continue",
        )
    }
}

impl Drop for Mount<'_> {
    fn drop(&mut self) {
        // Lazily, since a ring lets go of its file a moment after its process has ended.
        let detach = self.device.iter().map(|device| format!("; losetup -d {device}"));
        self.sandbox.shell(&format!("umount -l m{}", detach.collect::<String>()));
    }
}
