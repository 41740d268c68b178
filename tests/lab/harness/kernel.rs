//! The guests that `scripts/lab.sh` prepares.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::{BINARY, run, works};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    Linux6_1,
    Linux6_12,
    /// Linux 6.1 with OpenZFS. Its other storage is `Stack::Plain` with ext4.
    Zfs,
    /// Linux 6.12 on arm64 with 64K pages. Its only storage is `Stack::Plain` with ext4. The first
    /// test on it takes minutes, since it compiles aiobench.
    Arm64,
}

impl Kernel {
    fn name(self) -> &'static str {
        match self {
            Self::Linux6_1 => "linux-6.1",
            Self::Linux6_12 => "linux-6.12",
            Self::Zfs => "zfs",
            Self::Arm64 => "arm64-64k",
        }
    }

    pub(super) fn folder(self) -> PathBuf {
        let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let cache = setting("XDG_CACHE_HOME").or(setting("HOME").map(|home| home.join(".cache")));
        let lab = setting("AIOBENCH_LAB").unwrap_or(cache.unwrap_or_default().join("aiobench-lab"));
        std::path::absolute(lab.join(self.name())).unwrap()
    }

    pub(super) fn qemu(self) -> &'static str {
        if self == Self::Arm64 { "qemu-system-aarch64" } else { "qemu-system-x86_64" }
    }

    pub fn is_prepared(self) -> bool {
        cfg!(target_arch = "x86_64")
            && self.folder().join("initrd").exists()
            && works(&format!("{} --version && cpio --version", self.qemu()))
    }

    pub fn needs(self) -> String {
        format!("x86-64, {}, cpio and `scripts/lab.sh prepare {}`", self.qemu(), self.name())
    }

    /// Puts aiobench into the guest's file tree.
    pub(super) fn install_aiobench(self, root: &Path) {
        let copy = |from: &Path, folder: &str| {
            fs::create_dir_all(root.join(folder)).unwrap();
            fs::copy(from, root.join(folder).join(from.file_name().unwrap())).unwrap();
        };
        if self == Self::Arm64 {
            return copy(&Self::cross_compile(), "bin");
        }
        copy(BINARY.as_ref(), "bin");
        // It was linked to this machine's C library, which may be newer than the guest's.
        let mut ldd = Command::new("ldd");
        ldd.arg(BINARY);
        for library in run(ldd).exits(0).stdout.split_whitespace().filter(|w| w.starts_with('/')) {
            copy(library.as_ref(), "lib");
        }
    }

    fn cross_compile() -> PathBuf {
        const TARGET: &str = "aarch64-unknown-linux-gnu";
        let output = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("lab-arm64");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline", "--bin", "aiobench", "--target", TARGET, "--target-dir"]);
        cargo.arg(&output).current_dir(env!("CARGO_MANIFEST_DIR"));
        cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
        run(cargo).exits(0);
        output.join(TARGET).join("debug/aiobench")
    }
}
