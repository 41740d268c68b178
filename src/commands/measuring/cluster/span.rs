//! The time that the ranks' bytes count against in the job's total.

use serde::{Deserialize, Serialize};

use crate::model::measurement::{Measurement, Timing};
use crate::model::warning::Warning;

const MOST_IDLE_SHARE: f64 = 0.15;
const IDLE_SECONDS_BY_CHANCE: f64 = 0.1;
const MOST_SKEW_SHARE: f64 = 0.1;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    /// On rank 0's clock, from its signal to start until the last rank had reported. No rank's own
    /// clock can tell how late it started.
    pub seconds: f64,
    /// The longest that any rank took by its own clock.
    pub longest_own: f64,
}

/// The seconds for the log; also adds its warnings. `None` if untimed work puts the ranks out of
/// step by design.
pub fn logged_seconds(measurement: &mut Measurement, span: Span) -> Option<f64> {
    let is_apart = measurement.options.verify || measurement.options.fresh_file;
    let timing = measurement.outcome.as_ref().ok().filter(|_| !is_apart)?;
    measurement.warnings.extend(idleness(timing).into_iter().chain(skew(span)));
    // The clocks of two nodes do not run at quite the same rate.
    Some(span.seconds.max(timing.span_seconds))
}

fn skew(Span { seconds, longest_own }: Span) -> Option<Warning> {
    let late = seconds - longest_own;
    let message = format!(
        "a rank started or reported {late:.3} s late, which lowers the job's total by {:.0}%; \
         give a longer --time",
        100.0 * late / seconds
    );
    (late > MOST_SKEW_SHARE * seconds).then(|| Warning::new("start-skew", message))
}

fn idleness(timing: &Timing) -> Option<Warning> {
    let (span, idle) = (timing.span_seconds, timing.span_seconds - timing.passes.seconds());
    let percent = 100.0 * idle / span;
    let message = format!(
        "{percent:.0}% of the time went by between passes, which lowers the job's total speed; \
         give a larger --size"
    );
    (idle > (MOST_IDLE_SHARE * span).max(IDLE_SECONDS_BY_CHANCE))
        .then(|| Warning::new("idle-span", message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::passes::Pass;

    #[test]
    fn skew_is_warned_of_once_it_takes_a_tenth_off_the_total() {
        let warning = |longest_own| skew(Span { seconds: 2.0, longest_own });
        assert_eq!((warning(1.9), warning(2.1)), (None, None));
        let message = warning(0.5).unwrap().message;
        assert!(message.contains("1.500 s late") && message.contains("by 75%"), "{message}");
    }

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
