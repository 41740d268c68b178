//! Whether a measurement that was paused or disturbed is made again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::model::flaw::{Flaw, disturbance};
use crate::model::warning::Warning;

/// It doubles with each try, to outwait a burst of other I/O.
const FIRST_WAIT: Duration = Duration::from_millis(100);
/// How soon a request to stop ends a wait.
const WAIT_STEP: Duration = Duration::from_millis(20);

pub struct Retries {
    /// For one point, counting the first.
    most_tries: u32,
    /// Once so much time is lost, the drive is taken to stay busy.
    allowance: Duration,
    /// The time spent on tries that were thrown away, and on the waits after them.
    pub lost: Duration,
}

impl Retries {
    /// For a command that can show a disturbed figure as such.
    pub fn few() -> Self {
        Self { most_tries: 3, allowance: Duration::from_secs(30), lost: Duration::ZERO }
    }

    /// For a command that gives no answer if a figure stays disturbed. Its waits add up to 6 s.
    pub fn many() -> Self {
        Self { most_tries: 7, ..Self::few() }
    }

    /// Why try number `tries` is to be followed by another, if it is.
    pub fn reason<'a>(&self, warnings: &'a [Warning], tries: u32) -> Option<&'a Warning> {
        let flaw = Flaw::among(warnings, true).map(|(flaw, _)| flaw);
        let may_help = match flaw {
            Some(Flaw::NotDevice) => false,
            // A suspension says nothing about the drive, however long it was.
            Some(Flaw::Paused) => true,
            _ => self.lost < self.allowance,
        };
        disturbance(warnings).filter(|_| may_help && tries < self.most_tries)
    }

    /// Waits before the next try, and counts the time since the last one `began` as lost.
    pub fn wait(&mut self, tries: u32, began: Instant, stop: &AtomicBool) {
        let end = Instant::now() + FIRST_WAIT * (1 << (tries - 1));
        while Instant::now() < end && !stop.load(Ordering::Relaxed) {
            std::thread::sleep(WAIT_STEP);
        }
        self.lost += began.elapsed();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drive_that_stays_busy_ends_the_retries_but_a_suspension_never_does() {
        let again = |codes: &[&'static str], tries, lost| {
            let warnings: Vec<_> = codes.iter().map(|code| Warning::new(*code, "")).collect();
            let retries = Retries { lost: Duration::from_secs(lost), ..Retries::few() };
            retries.reason(&warnings, tries).is_some()
        };
        assert!(again(&["foreign-io"], 2, 29) && again(&["paused"], 1, 3600));
        assert!(!again(&["foreign-io"], 3, 0) && !again(&["foreign-io"], 1, 30));
        assert!(!again(&["unstable"], 1, 0) && !again(&["paused", "not-device"], 1, 0));
    }
}
