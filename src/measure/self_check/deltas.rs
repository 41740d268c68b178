//! What the kernel's counters saw of a point, as figures for its log.

use std::collections::HashMap;

use crate::host::block::{Device, distinct};
use crate::host::counters::{Counters, Flow};
use crate::host::throttle::Throttle;
use crate::model::kernel_stats::{KernelStats, Load, Temperatures};
use crate::model::op::Direction;
use crate::model::size::Size;

pub struct CounterDeltas<'a> {
    /// For each target.
    pub stacks: &'a [Vec<Device>],
    /// Bytes by direction.
    pub process: Option<[u64; 2]>,
    /// By the device's name.
    pub counted: HashMap<&'a str, Counters>,
    /// At the start and at the end, since a limit may change meanwhile.
    pub throttles: [Vec<Throttle>; 2],
    pub cpu_throttled_seconds: f64,
    pub went_over_memory_high: bool,
    /// An array's name, and what it was doing by itself.
    pub busy_array: Option<(&'a str, String)>,
    /// With the time between the passes.
    pub wall_seconds: f64,
    pub temperatures: Temperatures,
    pub overheated: Option<(&'a str, f64)>,
}

impl CounterDeltas<'_> {
    /// `own_bytes` are those of each DIR, with those of verification.
    pub fn record(
        &self,
        kernel: &mut KernelStats,
        ways: &[Direction],
        own_bytes: &[u64],
        seconds: f64,
    ) {
        kernel.process_bytes =
            self.process.map(|bytes| ways.iter().map(|way| bytes[*way as usize]).sum());
        kernel.foreign_bytes = self.foreign_bytes(ways, own_bytes);
        kernel.loads = self.loads(ways, seconds);
        kernel.temperatures = self.temperatures.clone();
    }

    /// The page cache moves more than was asked for, and that is no other program's I/O.
    pub fn with_readahead(&self, own_bytes: &[u64]) -> Vec<u64> {
        let [counted, asked] =
            [self.process.unwrap_or_default().iter().sum(), own_bytes.iter().sum::<u64>()];
        let factor = (counted as f64 / asked as f64).max(1.0);
        own_bytes.iter().map(|bytes| (*bytes as f64 * factor) as u64).collect()
    }

    pub(super) fn flow(&self, device: &Device, ways: &[Direction]) -> Option<Flow> {
        Some(self.counted.get(device.name.as_str())?.going(ways))
    }

    pub(super) fn metered_bytes(&self, ways: &[Direction]) -> Option<u64> {
        self.meters().map(|meter| Some(self.flow(meter, ways)?.bytes)).sum()
    }

    fn meters(&self) -> impl Iterator<Item = &Device> {
        distinct(self.stacks.iter().flatten().flat_map(Device::meters)).into_iter()
    }

    fn foreign_bytes(&self, ways: &[Direction], own_bytes: &[u64]) -> Option<u64> {
        // A file system on several devices may keep several copies.
        if ways.contains(&Direction::Write) && self.stacks.iter().any(|tops| tops.len() > 1) {
            return None;
        }
        let own_on = |is_on: &dyn Fn(&Device) -> bool| {
            let is_used = |tops: &[Device]| tops.iter().flat_map(Device::meters).any(is_on);
            let dirs = self.stacks.iter().zip(own_bytes);
            dirs.filter(|(tops, _)| is_used(tops)).map(|(_, bytes)| bytes).sum::<u64>()
        };
        let moved = |meter: &Device| {
            let bytes = self.flow(meter, &Direction::BOTH)?.bytes;
            // Linux 6.12 counts each byte of an LVM array twice, in the mapper and again in md.
            let is_doubled =
                meter.is_lvm_raid() && bytes >= 2 * own_on(&|other| other.name == meter.name);
            Some(if is_doubled { bytes / 2 } else { bytes })
        };
        let (all, own) = (self.meters().map(moved).sum::<Option<u64>>()?, own_on(&|_| true));
        // Counters that missed our own requests would miss those of others too.
        (all > own / 2).then(|| all.saturating_sub(own))
    }

    fn loads(&self, ways: &[Direction], seconds: f64) -> Vec<(String, Load)> {
        let drives = distinct(self.stacks.iter().flatten().flat_map(Device::drives));
        let all: u64 =
            drives.iter().filter_map(|drive| self.flow(drive, ways)).map(|flow| flow.bytes).sum();
        let load = |drive: &Device| {
            let flow = self.flow(drive, ways).filter(|flow| flow.requests > 0 && all > 0)?;
            let busy_ms = self.counted[drive.name.as_str()].busy_ms;
            let load = Load {
                share_percent: 100.0 * flow.bytes as f64 / all as f64,
                requests: flow.requests,
                request_size: Size(flow.bytes / flow.requests),
                depth: flow.wait_ms as f64 / 1e3 / seconds,
                latency_us: flow.wait_ms as f64 * 1e3 / flow.requests as f64,
                busy_percent: (busy_ms as f64 / 10.0 / self.wall_seconds).min(100.0),
            };
            Some((drive.name.clone(), load))
        };
        drives.into_iter().filter_map(load).collect()
    }
}
