//! When a point's passes end, and how its rate is shared among the threads.

use std::ops::Range;

use super::source::Sampling;
use crate::measure::paced::Schedule;
use crate::model::point::Point;
use crate::model::run_options::PACED_SECONDS;

/// At a low rate a tensor would take minutes, so a paced point that runs by the clock has passes of
/// about this length, and at least this many unless it was given a time.
const PACED_PASS_SECONDS: f64 = 0.1;
const FEWEST_PACED_PASSES: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Limit {
    /// Tensors for each worker.
    pub passes: u64,
    pub seconds: Option<f64>,
    pub pacing: Pacing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pacing {
    None,
    WholeTensors,
    ByTheClock,
}

impl Limit {
    /// For thread number `thread`; `None` at full speed.
    pub fn schedule(
        &self,
        point: &Point,
        slices: &[Range<usize>],
        thread: usize,
    ) -> (Option<Schedule>, Sampling) {
        let (slice, tensor) = (slices[thread].len() as u64, slices[slices.len() - 1].end as f64);
        let rate = point.rate.0 as f64 * slice as f64 / tensor;
        let lead = 1.0 - (thread + 1) as f64 / slices.len() as f64;
        let most = slice.saturating_mul(self.passes);
        let whole = Schedule { ns_per_byte: 1e9 / rate, lead, bytes: most, least_bytes: most };
        if self.pacing != Pacing::ByTheClock {
            return ((self.pacing == Pacing::WholeTensors).then_some(whole), Sampling::EachPass);
        }
        let wanted = (rate * self.seconds.unwrap_or(PACED_SECONDS)).min(most as f64);
        let block = point.block_size.0.min(slice) as f64;
        let pass = (rate * PACED_PASS_SECONDS).min(wanted / FEWEST_PACED_PASSES);
        let pass = (pass / block).round().max(1.0) * block;
        let least = if self.seconds.is_some() { pass } else { FEWEST_PACED_PASSES * pass };
        let bytes = most.min(wanted.max(least).ceil() as u64);
        let pass = bytes.min(pass as u64);
        (Some(Schedule { bytes, least_bytes: pass, ..whole }), Sampling::Bytes(pass))
    }
}
