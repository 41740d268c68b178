//! The latest plausible date of a run.

use jiff::{SignedDuration, Timestamp};

/// The clocks of a cluster's nodes and file servers differ a little.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// A later date comes from a wrong clock, and must not hide the runs that follow it.
pub fn latest_possible() -> Timestamp {
    Timestamp::now() + CLOCK_SKEW
}
