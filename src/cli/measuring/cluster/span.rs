//! The time that a rank's bytes count against in the job's total.

use crate::model::measurement::Measurement;
use crate::model::warning::Warning;

const MOST_IDLE_SHARE: f64 = 0.15;
const IDLE_SECONDS_BY_CHANCE: f64 = 0.1;

/// From the common start, unless work off the clock keeps the ranks' I/O apart by design.
pub fn of(measurement: &mut Measurement) -> Option<f64> {
    let workload = &measurement.workload;
    let timing =
        measurement.outcome.as_ref().ok().filter(|_| !workload.verify && !workload.fresh_file)?;
    let (span, idle) = (timing.span_seconds, timing.span_seconds - timing.passes.seconds());
    if idle > (MOST_IDLE_SHARE * span).max(IDLE_SECONDS_BY_CHANCE) {
        let message = format!(
            "{:.0}% of the time went by between passes, which lowers the job's total",
            100.0 * idle / span
        );
        measurement.warnings.push(Warning::new("idle-span", message));
    }
    Some(span)
}
