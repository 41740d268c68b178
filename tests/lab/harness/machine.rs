//! What a guest is made of, and QEMU's command for it.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use super::{Drive, FileSystem, Guest, Kernel, Stack};
use crate::common::Sandbox;

/// It has two CPUs and no network but its own loopback.
#[derive(Clone, Debug)]
pub struct Machine {
    pub kernel: Kernel,
    /// Such as `nvme.poll_queues=2`.
    pub kernel_arguments: &'static str,
    pub memory_mib: u64,
    pub drives: Vec<Drive>,
    /// With `file_system`, what is at `/mnt` after the boot.
    pub stack: Stack,
    pub file_system: FileSystem,
}

impl Machine {
    /// ext4 on one drive without a rate.
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            kernel_arguments: "",
            memory_mib: 1024,
            drives: vec![Drive::PLAIN],
            stack: Stack::Plain,
            file_system: FileSystem::Ext4,
        }
    }

    pub fn boot(&self) -> Guest {
        // A guest whose drives have a rate runs alone, so that the CPUs keep up with them.
        let sandbox = Sandbox::new();
        let turn = File::create(sandbox.path().with_file_name("lab.lock")).unwrap();
        let has_rate = self.drives.iter().any(|drive| drive.rate.is_some());
        if has_rate { turn.lock() } else { turn.lock_shared() }.unwrap();

        self.write_initrd(&sandbox);
        let mut guest = Guest::start(self.qemu(sandbox.path()), sandbox, turn, &self.drives);
        guest.mount(self.stack, self.file_system);
        guest
    }

    /// The kernel unpacks one archive over the other.
    fn write_initrd(&self, sandbox: &Sandbox) {
        sandbox.write("root/init", include_str!("init.sh"));
        self.kernel.install_aiobench(&sandbox.join("root"));
        fs::copy(self.kernel.folder().join("initrd"), sandbox.join("initrd")).unwrap();
        let pack = "find . | cpio --quiet --create --format newc --owner 0:0 >>../initrd";
        sandbox.shell(&format!("cd root && chmod -R 755 . && {pack} && rm -r ../root")).exits(0);
    }

    fn qemu(&self, folder: &Path) -> Command {
        let (board, console) = match self.kernel {
            Kernel::Arm64 => ("-machine virt,gic-version=3 -cpu neoverse-n1", "ttyAMA0"),
            _ => ("-machine q35 -cpu Westmere,+rdrand", "ttyS0"),
        };
        let mut arguments = format!(
            "-nodefaults -no-user-config -no-reboot -display none -nic none {board} -smp 2 -m {} \
             -accel tcg,thread=multi -initrd initrd -serial file:console \
             -qmp unix:monitor,server=on,wait=off -chardev stdio,id=commands,signal=off \
             -device virtio-serial-pci -device virtserialport,chardev=commands",
            self.memory_mib
        );
        for (number, drive) in self.drives.iter().enumerate() {
            arguments = format!("{arguments} {}", drive.create(number, folder));
        }
        // Newer QEMUs offer every drive as a path of a subsystem, as few real drives do.
        let multipath = self.stack == Stack::Fabrics || self.drives.iter().any(|d| d.paths > 1);
        // On a busy host the kernel would take its own clocks for broken.
        let kernel_arguments = format!(
            "console={console} quiet panic=-1 no_timer_check tsc=reliable mitigations=off \
             cryptomgr.notests nvme_core.multipath={} {}",
            u8::from(multipath),
            self.kernel_arguments
        );
        let mut qemu = Command::new(self.kernel.qemu());
        qemu.args(arguments.split_whitespace()).args(["-append", &kernel_arguments]);
        qemu.arg("-kernel").arg(self.kernel.folder().join("kernel")).current_dir(folder);
        qemu
    }
}
