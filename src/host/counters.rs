//! The kernel's own count of what this process and each device have moved.

use std::ops::Add;

use super::block::{Device, Kind, SECTOR};
use crate::model::op::Direction;

/// Requests in one direction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flow {
    pub requests: u64,
    pub bytes: u64,
    /// The sum of their latencies.
    pub wait_ms: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    /// By direction.
    pub flows: [Flow; 2],
    pub busy_ms: u64,
}

/// By direction. They count at submission, so they show where bytes went and not that they arrived.
pub fn of_process() -> Option<[u64; 2]> {
    let io = procfs::process::Process::myself().ok()?.io().ok()?;
    Some([io.read_bytes, io.write_bytes])
}

impl Device {
    pub fn counters(&self) -> Option<Counters> {
        if self.kind == Kind::Multipath {
            // Older kernels count only on the paths.
            return self
                .below
                .iter()
                .try_fold(Counters::default(), |sum, path| Some(sum + path.counters()?));
        }
        let text: String = self.value("stat")?;
        let fields: Vec<u64> =
            text.split_whitespace().map_while(|field| field.parse().ok()).collect();
        let flow = |first: usize| Flow {
            requests: fields[first],
            bytes: fields[first + 2] * SECTOR,
            wait_ms: fields[first + 3],
        };
        fields.get(9).map(|busy_ms| Counters { flows: [flow(0), flow(4)], busy_ms: *busy_ms })
    }
}

impl Counters {
    /// `None` if they went backwards, as when a path is lost.
    pub fn since(self, earlier: Self) -> Option<Self> {
        // The kernel prints times as 32 bits, which a deep queue fills within hours.
        let elapsed = |now: u64, then: u64| u64::from(now.wrapping_sub(then) as u32);
        let flow = |now: Flow, then: Flow| {
            Some(Flow {
                requests: now.requests.checked_sub(then.requests)?,
                bytes: now.bytes.checked_sub(then.bytes)?,
                wait_ms: elapsed(now.wait_ms, then.wait_ms),
            })
        };
        Some(Self {
            flows: [flow(self.flows[0], earlier.flows[0])?, flow(self.flows[1], earlier.flows[1])?],
            busy_ms: elapsed(self.busy_ms, earlier.busy_ms),
        })
    }

    pub fn going(&self, directions: &[Direction]) -> Flow {
        directions.iter().map(|way| self.flows[*way as usize]).fold(Flow::default(), Flow::add)
    }
}

impl Add for Flow {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            requests: self.requests + other.requests,
            bytes: self.bytes + other.bytes,
            wait_ms: self.wait_ms + other.wait_ms,
        }
    }
}

impl Add for Counters {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            flows: [0, 1].map(|way| self.flows[way] + other.flows[way]),
            busy_ms: self.busy_ms + other.busy_ms,
        }
    }
}
