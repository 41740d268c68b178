//! The self-check: watches a point through the kernel's counters, and says where they disagree.

mod evidence;
mod verdict;

use std::collections::HashMap;
use std::time::Instant;

pub use self::evidence::Evidence;
pub use self::verdict::Claim;
use crate::host::block::{Device, distinct};
use crate::host::counters::{self, Counters};
use crate::host::drive::Sensor;
use crate::host::sysfs::Sysfs;
use crate::host::throttle::{Groups, Throttle};
use crate::model::audit::Temperatures;
use crate::model::target::Target;

/// What is looked up once for a whole command.
pub struct Auditor {
    /// For each target, the devices that its file system lies on.
    stacks: Vec<Vec<Device>>,
    groups: Groups,
    sensors: Vec<(String, Sensor)>,
}

/// The counters since a point's first timed pass.
pub struct Watch<'a> {
    auditor: &'a Auditor,
    start: Instant,
    process: Option<[u64; 2]>,
    cpu_throttled_seconds: f64,
    memory_high_events: u64,
    throttles: Vec<Throttle>,
    /// Each device with its last reading and its sum so far, until a reading fails.
    devices: Vec<(&'a Device, Counters, Counters)>,
    temperatures: Temperatures,
    /// A drive that reached its limit, and that limit.
    overheated: Option<(&'a str, f64)>,
    /// An array that was seen at work of its own, and that work.
    busy_array: Option<(&'a str, String)>,
}

impl Auditor {
    pub fn new(targets: &[Target]) -> Self {
        let sysfs = Sysfs::live();
        let stacks: Vec<_> =
            targets.iter().map(|target| Device::behind(&sysfs, &target.path)).collect();
        let drives = distinct(stacks.iter().flatten().flat_map(Device::drives)).into_iter();
        let sensors =
            drives.filter_map(|drive| Some((drive.name.clone(), drive.sensor()?))).collect();
        Self { stacks, groups: Groups::own(), sensors }
    }

    pub fn watch(&self) -> Watch<'_> {
        let devices = distinct(self.stacks.iter().flatten().flat_map(Device::stack)).into_iter();
        Watch {
            auditor: self,
            throttles: self.groups.throttles(),
            cpu_throttled_seconds: self.groups.cpu_throttled_seconds(),
            memory_high_events: self.groups.memory_high_events(),
            busy_array: self.busy_array(),
            process: counters::of_process(),
            devices: devices
                .filter_map(|device| Some((device, device.counters()?, Counters::default())))
                .collect(),
            temperatures: Temperatures::default(),
            overheated: None,
            start: Instant::now(),
        }
    }

    fn busy_array(&self) -> Option<(&str, String)> {
        let mut devices = self.stacks.iter().flatten().flat_map(Device::everything);
        devices.find_map(|device| Some((device.name.as_str(), device.raid_activity()?)))
    }
}

impl<'a> Watch<'a> {
    /// For a long run to call between passes, about once a second.
    pub fn look(&mut self) {
        self.count();
        let mut hottest = None::<f64>;
        for (drive, sensor) in &self.auditor.sensors {
            let Some(celsius) = sensor.celsius() else { continue };
            hottest = Some(hottest.map_or(celsius, |other| other.max(celsius)));
            if let Some(limit) = sensor.limit().filter(|limit| celsius >= *limit) {
                self.overheated = Some((drive, limit));
            }
        }
        hottest
            .into_iter()
            .for_each(|celsius| self.temperatures.add(self.start.elapsed().as_secs_f64(), celsius));
    }

    fn count(&mut self) {
        self.busy_array = self.busy_array.take().or_else(|| self.auditor.busy_array());
        self.devices.retain_mut(|(device, last, sum)| {
            let step = device.counters().and_then(|now| now.since(std::mem::replace(last, now)));
            step.map(|step| *sum = *sum + step).is_some()
        });
    }

    pub fn finish(mut self) -> Evidence<'a> {
        self.count();
        let Auditor { stacks, groups, .. } = self.auditor;
        let process = counters::of_process().zip(self.process);
        // The latest first, since a limit may have changed meanwhile.
        let throttles = [groups.throttles(), self.throttles].concat();
        Evidence {
            stacks,
            process: process
                .map(|(now, then)| [0, 1].map(|way| now[way].saturating_sub(then[way]))),
            counted: self
                .devices
                .iter()
                .map(|(device, _, sum)| (device.name.as_str(), *sum))
                .collect::<HashMap<_, _>>(),
            throttles,
            cpu_throttled_seconds: groups.cpu_throttled_seconds() - self.cpu_throttled_seconds,
            went_over_memory_high: groups.memory_high_events() > self.memory_high_events,
            busy_array: self.busy_array,
            wall_seconds: self.start.elapsed().as_secs_f64(),
            temperatures: self.temperatures,
            overheated: self.overheated,
        }
    }
}
