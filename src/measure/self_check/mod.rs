//! The self-check: watches a point through the kernel's counters, and says where they disagree.

mod deltas;
mod passes;
pub mod rate_limits;
mod warnings;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use self::deltas::CounterDeltas;
pub use self::passes::judge_passes;
pub use self::warnings::{Measured, counts_storage_io};
use crate::host::block::{Device, distinct};
use crate::host::counters::{self, Counters};
use crate::host::drive::Sensor;
use crate::host::sysfs::Sysfs;
use crate::host::throttle::{Groups, Throttle, Unit};
use crate::model::kernel_stats::Temperatures;
use crate::model::target::Target;

/// Asking a drive for its temperature takes milliseconds.
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);

/// What is looked up once for a whole command.
pub struct SelfCheck {
    /// For each target, the devices that its file system lies on.
    stacks: Vec<Vec<Device>>,
    groups: Groups,
    sensors: Vec<(String, Sensor)>,
}

/// The counters since a point's first timed pass.
pub struct Monitor<'a> {
    self_check: &'a SelfCheck,
    start: Instant,
    next_sample: Instant,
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

impl SelfCheck {
    pub fn new(targets: &[Target]) -> Self {
        let sysfs = Sysfs::live();
        let stacks: Vec<_> =
            targets.iter().map(|target| Device::behind(&sysfs, &target.path)).collect();
        let drives = distinct(stacks.iter().flatten().flat_map(Device::drives)).into_iter();
        let sensors =
            drives.filter_map(|drive| Some((drive.name.clone(), drive.sensor()?))).collect();
        Self { stacks, groups: Groups::own(), sensors }
    }

    /// It counts from its `begin`.
    pub fn monitor(&self) -> Monitor<'_> {
        Monitor {
            self_check: self,
            throttles: self.groups.throttles(),
            cpu_throttled_seconds: 0.0,
            memory_high_events: self.groups.memory_high_events(),
            busy_array: self.busy_array(),
            process: None,
            devices: Vec::new(),
            temperatures: Temperatures::default(),
            overheated: None,
            start: Instant::now(),
            next_sample: Instant::now(),
        }
    }

    pub fn has_rate_limit(&self) -> bool {
        self.monitor().has_rate_limit()
    }

    fn busy_array(&self) -> Option<(&str, String)> {
        let mut devices = self.stacks.iter().flatten().flat_map(Device::everything);
        devices.find_map(|device| Some((device.name.as_str(), device.raid_activity()?)))
    }
}

impl<'a> Monitor<'a> {
    /// Whether a cgroup limits the rate of a device under test.
    pub fn has_rate_limit(&self) -> bool {
        let mut devices = self.self_check.stacks.iter().flatten().flat_map(Device::everything);
        devices.any(|device| self.throttles.iter().any(|it| rate_limits::is_on(it, device)))
    }

    /// The time that the limits on bytes allow for so many, by direction, as far as they passed the
    /// limited devices since `begin`.
    pub fn seconds_allowed_for(&mut self, bytes: [u64; 2]) -> f64 {
        if self.throttles.is_empty() {
            return 0.0;
        }
        self.count();
        let limits = self.throttles.iter().filter(|it| it.unit == Unit::Bytes);
        let each = limits.filter_map(|limit| {
            let (_, _, sum) = self.devices.iter().find(|it| rate_limits::is_on(limit, it.0))?;
            let passed = sum.going(&[limit.direction]).bytes.min(bytes[limit.direction as usize]);
            Some(passed as f64 / limit.per_second as f64)
        });
        // What is further ahead than any credit is not bound by that limit.
        let most = self.start.elapsed().as_secs_f64() + rate_limits::MOST_CREDIT_SECONDS;
        each.filter(|seconds| *seconds <= most).fold(0.0, f64::max)
    }

    /// `samples_at_once` makes the first sample come before any I/O.
    pub fn begin(&mut self, samples_at_once: bool) {
        let SelfCheck { stacks, groups, .. } = self.self_check;
        let devices = distinct(stacks.iter().flatten().flat_map(Device::stack)).into_iter();
        self.devices =
            devices.filter_map(|it| Some((it, it.counters()?, Counters::default()))).collect();
        self.process = counters::of_process();
        self.cpu_throttled_seconds = groups.cpu_throttled_seconds();
        self.start = Instant::now();
        if samples_at_once {
            self.sample_if_due();
        }
        self.next_sample = self.start + SAMPLE_INTERVAL;
    }

    /// Reads the counters and temperatures once a second, and says whether it did.
    pub fn sample_if_due(&mut self) -> bool {
        if Instant::now() < self.next_sample {
            return false;
        }
        self.next_sample = Instant::now() + SAMPLE_INTERVAL;
        self.count();
        let mut hottest = None::<f64>;
        for (drive, sensor) in &self.self_check.sensors {
            let Some(celsius) = sensor.celsius() else { continue };
            hottest = Some(hottest.map_or(celsius, |other| other.max(celsius)));
            if let Some(limit) = sensor.limit().filter(|limit| celsius >= *limit) {
                self.overheated = Some((drive, limit));
            }
        }
        hottest
            .into_iter()
            .for_each(|celsius| self.temperatures.add(self.start.elapsed().as_secs_f64(), celsius));
        true
    }

    fn count(&mut self) {
        self.busy_array = self.busy_array.take().or_else(|| self.self_check.busy_array());
        self.devices.retain_mut(|(device, last, sum)| {
            let step = device.counters().and_then(|now| now.since(std::mem::replace(last, now)));
            step.map(|step| *sum = *sum + step).is_some()
        });
    }

    pub fn finish(mut self) -> CounterDeltas<'a> {
        self.count();
        let SelfCheck { stacks, groups, .. } = self.self_check;
        let process = counters::of_process().zip(self.process);
        CounterDeltas {
            stacks,
            process: process
                .map(|(now, then)| [0, 1].map(|way| now[way].saturating_sub(then[way]))),
            counted: self
                .devices
                .iter()
                .map(|(device, _, sum)| (device.name.as_str(), *sum))
                .collect::<HashMap<_, _>>(),
            throttles: [self.throttles, groups.throttles()],
            cpu_throttled_seconds: groups.cpu_throttled_seconds() - self.cpu_throttled_seconds,
            went_over_memory_high: groups.memory_high_events() > self.memory_high_events,
            busy_array: self.busy_array,
            wall_seconds: self.start.elapsed().as_secs_f64(),
            temperatures: self.temperatures,
            overheated: self.overheated,
        }
    }
}
