//! What the kernel's own counters saw of a point's timed passes. `None` is unknown.

use super::size::Size;

/// Past this many readings, every other one is dropped.
const MOST_TEMPERATURES: usize = 1024;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct KernelStats {
    /// What the process sent to or fetched from storage, the way that the point goes.
    pub process_bytes: Option<u64>,
    /// How much of the region that was moved last is in the page cache.
    pub cached_percent: Option<f64>,
    /// Through the page cache, how much of the point's bytes those leave unexplained.
    pub from_cache_percent: Option<f64>,
    /// What the devices moved beyond the point's own bytes.
    pub foreign_bytes: Option<u64>,
    /// The CPU time of the busiest I/O thread, over the timed passes.
    pub busiest_thread_percent: f64,
    /// The longest that an I/O thread waited for a CPU, over the timed passes.
    pub cpu_wait_percent: Option<f64>,
    /// By name, for the drives that counted any request.
    pub loads: Vec<(String, Load)>,
    pub temperatures: Temperatures,
}

/// The requests as one drive got them, after the kernel has split and merged them.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Load {
    /// Of the bytes that all drives moved.
    pub share_percent: f64,
    pub requests: u64,
    pub request_size: Size,
    /// Requests in flight, on average.
    pub depth: f64,
    pub latency_us: f64,
    /// The time with any request in flight.
    pub busy_percent: f64,
}

/// Those of the hottest drive, in bounded memory.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Temperatures {
    /// Seconds since the first timed pass began, and degrees Celsius.
    pub readings: Vec<(f64, f64)>,
    pub highest: Option<f64>,
    offered: u64,
    halvings: u32,
}

impl Temperatures {
    pub fn add(&mut self, seconds: f64, celsius: f64) {
        self.highest = Some(self.highest.map_or(celsius, |highest| highest.max(celsius)));
        if self.readings.len() == MOST_TEMPERATURES {
            self.readings = self.readings.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
        if self.offered.is_multiple_of(1 << self.halvings) {
            self.readings.push((seconds, celsius));
        }
        self.offered += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_week_of_temperatures_stays_small_and_even_and_keeps_its_peak() {
        let mut week = Temperatures::default();
        (0..604_800)
            .for_each(|second| week.add(second.into(), if second == 7 { 81.0 } else { 40.0 }));
        assert!((MOST_TEMPERATURES / 2..=MOST_TEMPERATURES).contains(&week.readings.len()));
        assert!(week.readings.windows(2).all(|pair| pair[1].0 - pair[0].0 == 1024.0));
        assert_eq!(week.highest, Some(81.0));
    }
}
