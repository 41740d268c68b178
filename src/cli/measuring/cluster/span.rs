//! The time that a rank's bytes count against in the job's total.

use crate::model::measurement::{Measurement, Timing};
use crate::model::warning::Warning;

const MOST_IDLE_SHARE: f64 = 0.15;
const IDLE_SECONDS_BY_CHANCE: f64 = 0.1;

/// From the common start, unless work off the clock keeps the ranks' I/O apart by design.
pub fn of(measurement: &mut Measurement) -> Option<f64> {
    let is_apart = measurement.workload.verify || measurement.workload.fresh_file;
    let timing = measurement.outcome.as_ref().ok().filter(|_| !is_apart)?;
    measurement.warnings.extend(idleness(timing));
    Some(timing.span_seconds)
}

fn idleness(timing: &Timing) -> Option<Warning> {
    let (span, idle) = (timing.span_seconds, timing.span_seconds - timing.passes.seconds());
    let percent = 100.0 * idle / span;
    let message =
        format!("{percent:.0}% of the time went by between passes, which lowers the job's total");
    (idle > (MOST_IDLE_SHARE * span).max(IDLE_SECONDS_BY_CHANCE))
        .then(|| Warning::new("idle-span", message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::passes::Pass;

    #[test]
    fn only_a_long_and_large_share_of_idle_time_is_warned_of() {
        let warning = |span_seconds, seconds| {
            let mut timing = Timing { span_seconds, ..Timing::default() };
            timing.passes.add(Pass { seconds, ..Pass::default() });
            idleness(&timing)
        };
        assert_eq!((warning(10.0, 9.0), warning(0.1, 0.05)), (None, None));
        let idle = warning(10.0, 8.0).unwrap();
        assert!(idle.code == "idle-span" && idle.message.starts_with("20% "), "{idle:?}");
    }
}
