//! An emulated NVMe drive.

use std::fs::{self, File};
use std::path::Path;

use crate::common::MIB;

const CAPACITY: u64 = 2048 * MIB;

/// It holds 2 GiB, and takes 512K and 127 segments in a command.
#[derive(Clone, Copy, Debug)]
pub struct Drive {
    /// MiB/s of reads and writes together. Without one, a speed is only the emulator's.
    pub rate: Option<u64>,
    /// MiB/s of reads and of writes, each with a limit of its own, in place of `rate`.
    pub rate_each_way: Option<[u64; 2]>,
    /// A higher rate in MiB/s, and the seconds' worth of it that the drive may run ahead by.
    pub burst: Option<(u64, u64)>,
    /// Commands per second.
    pub commands: Option<u64>,
    pub sector_size: u64,
    /// Controllers that lead to it. With several, the kernel's NVMe multipath is on.
    pub paths: usize,
    /// One sector in every 16 MiB cannot be read.
    pub has_bad_sectors: bool,
}

impl Drive {
    pub const PLAIN: Self = Self {
        rate: None,
        rate_each_way: None,
        burst: None,
        commands: None,
        sector_size: 512,
        paths: 1,
        has_bad_sectors: false,
    };

    pub const fn at(mib_per_second: u64) -> Self {
        Self { rate: Some(mib_per_second), ..Self::PLAIN }
    }

    /// Makes its image in `folder`, and gives QEMU's arguments for it.
    pub(super) fn create(&self, number: usize, folder: &Path) -> String {
        let name = format!("drive{number}");
        File::create(folder.join(&name)).unwrap().set_len(CAPACITY).unwrap();
        let mut arguments = format!("-drive if=none,id={name},format=raw,cache=unsafe");
        if self.has_bad_sectors {
            let rule = |offset: u64| {
                let sector = (offset + 15 * MIB) / 512;
                format!(
                    "[inject-error]\nevent=\"read_aio\"\niotype=\"read\"\nsector=\"{sector}\"\n"
                )
                .replace('=', " = ")
            };
            // The kernel reads the drive's end to look for partitions.
            let offsets = (0..CAPACITY - 16 * MIB).step_by(16 * MIB as usize);
            fs::write(folder.join("bad-sectors"), offsets.map(rule).collect::<String>()).unwrap();
            arguments += &format!(",file=blkdebug:bad-sectors:{name}");
        } else {
            arguments += &format!(",file={name}");
        }
        arguments += &format!(",throttling.bps-total={}", self.rate.unwrap_or(0) * MIB);
        arguments += &format!(",throttling.iops-total={}", self.commands.unwrap_or(0));
        for (way, rate) in ["read", "write"].iter().zip(self.rate_each_way.iter().flatten()) {
            arguments += &format!(",throttling.bps-{way}={}", rate * MIB);
        }
        if let Some((rate, seconds)) = self.burst {
            let burst = "throttling.bps-total-max";
            arguments += &format!(",{burst}={},{burst}-length={seconds}", rate * MIB);
        }
        let size = self.sector_size;
        let medium = format!("drive={name},logical_block_size={size},physical_block_size={size}");
        if self.paths == 1 {
            return format!("{arguments} -device nvme,serial={name},{medium}");
        }
        arguments += &format!(" -device nvme-subsys,id={name}-all");
        for path in 0..self.paths {
            arguments += &format!(" -device nvme,id={name}-{path},serial={name},subsys={name}-all");
        }
        format!("{arguments} -device nvme-ns,bus={name}-0,shared=on,{medium}")
    }
}
