//! The limits that control groups put on this process's I/O, CPU time and use of memory.

use std::path::PathBuf;
use std::{fmt, fs};

use super::{cgroup, read_value};
use crate::model::op::Direction;
use crate::model::size::Size;

/// The key in version 2's `io.max`, the file in version 1, and what both limit.
const KINDS: [(&str, &str, Direction, Unit); 4] = [
    ("rbps", "blkio.throttle.read_bps_device", Direction::Read, Unit::Bytes),
    ("wbps", "blkio.throttle.write_bps_device", Direction::Write, Unit::Bytes),
    ("riops", "blkio.throttle.read_iops_device", Direction::Read, Unit::Requests),
    ("wiops", "blkio.throttle.write_iops_device", Direction::Write, Unit::Requests),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Bytes,
    Requests,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Throttle {
    /// Such as `259:0`.
    pub device_number: String,
    pub direction: Direction,
    pub unit: Unit,
    pub per_second: u64,
}

/// Finding the groups takes longer than reading their limits, which may change at any time.
pub struct Groups {
    io: Vec<PathBuf>,
    cpu: Vec<PathBuf>,
    memory: Vec<PathBuf>,
}

impl Groups {
    pub fn own() -> Self {
        let [io, cpu, memory] = ["blkio", "cpu", "memory"].map(cgroup::folders);
        Self { io, cpu, memory }
    }

    pub fn throttles(&self) -> Vec<Throttle> {
        let read =
            |file| self.io.iter().filter_map(move |it| fs::read_to_string(it.join(file)).ok());
        let (v2, mut throttles) = (String::from_iter(read("io.max")), Vec::new());
        for (key, file, direction, unit) in KINDS {
            // In version 1, a parent's limit does not bind its children.
            let v1 = read(file).next().unwrap_or_default();
            let v1_limits = v1.lines().filter_map(|line| line.split_once(' '));
            let v2_limits = v2.lines().filter_map(|line| {
                let (number, limits) = line.split_once(' ')?;
                let rate = limits.split(' ').find_map(|it| it.strip_prefix(key)?.strip_prefix('='));
                Some((number, rate?))
            });
            throttles.extend(v1_limits.chain(v2_limits).filter_map(|(number, rate)| {
                let per_second = rate.parse().ok()?;
                Some(Throttle { device_number: number.into(), direction, unit, per_second })
            }));
        }
        throttles
    }

    /// The tightest quota, in CPUs.
    pub fn cpu_quota(&self) -> Option<f64> {
        let quota = |group: &PathBuf| {
            let text = |file| read_value::<String>(group.join(file));
            let both = text("cpu.max")
                .or_else(|| Some(text("cpu.cfs_quota_us")? + " " + &text("cpu.cfs_period_us")?))?;
            let (quota, period) = both.split_once(' ')?;
            Some(quota.parse::<u64>().ok()? as f64 / period.parse::<f64>().ok()?)
        };
        self.cpu.iter().filter_map(quota).reduce(f64::min)
    }

    /// How long those quotas have made their groups wait so far.
    pub fn cpu_throttled_seconds(&self) -> f64 {
        let seconds = |group: &PathBuf| {
            let time =
                |key, unit: f64| Some(cgroup::statistic(group, "cpu.stat", key)? as f64 / unit);
            time("throttled_usec", 1e6).or_else(|| time("throttled_time", 1e9))
        };
        self.cpu.iter().filter_map(seconds).sum()
    }

    /// How often the groups have been slowed down so far for going over their `memory.high`.
    pub fn memory_high_events(&self) -> u64 {
        // A parent's `memory.events` would also count those of other jobs' limits.
        let count = |group: &PathBuf| cgroup::statistic(group, "memory.events.local", "high");
        self.memory.iter().filter_map(count).sum()
    }
}

impl fmt::Display for Throttle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.unit {
            Unit::Bytes => {
                write!(f, "{}s at {}/s", self.direction, Size(self.per_second).rounded())
            }
            Unit::Requests => write!(f, "{}s at {} requests/s", self.direction, self.per_second),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_2_has_its_parents_limits_and_max_is_none() {
        let root = tempfile::tempdir().unwrap();
        let folders = vec![root.path().join("job"), root.path().to_owned()];
        fs::create_dir(&folders[0]).unwrap();
        for (group, file, text) in [
            (0, "io.max", "8:16 rbps=max wbps=max riops=max wiops=120\n"),
            (1, "io.max", "259:0 rbps=2097152 wbps=max riops=max wiops=max\n"),
            (0, "cpu.max", "max 100000\n"),
            (1, "cpu.max", "150000 100000\n"),
            (1, "cpu.stat", "usage_usec 9\nthrottled_usec 2500000\n"),
        ] {
            fs::write(folders[group].join(file), text).unwrap();
        }
        let groups = Groups { io: folders.clone(), cpu: folders, memory: Vec::new() };
        let shown = groups
            .throttles()
            .into_iter()
            .map(|throttle| format!("{} {throttle}", throttle.device_number));
        assert_eq!(
            shown.collect::<Vec<_>>(),
            ["259:0 reads at 2.0 MiB/s", "8:16 writes at 120 requests/s"]
        );
        assert_eq!((groups.cpu_quota(), groups.cpu_throttled_seconds()), (Some(1.5), 2.5));
    }
}
