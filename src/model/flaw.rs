//! Which warnings keep a figure from being best, advice or passed by a gate, and which have a point
//! measured again. Every command asks here.

use super::warning::{BEFORE_FALL, CUT_SHORT, LIMIT_CREDIT, NOT_DEVICE, Warning};

/// Why a figure does not stand for the drive. The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// Memory is known to have answered.
    NotDevice,
    /// The process was suspended on the clock.
    Paused,
    /// The run ended before a known rate limit had used up its credit.
    LimitCredit,
    /// The drive's speed fell later in the run, and the point had no turn after that.
    BeforeFall,
    /// Another tool's output does not show that its I/O was direct.
    MaybeBuffered,
    /// A cache that cannot be watched may have held the whole file.
    UnseenCache,
    /// Of IOPS alone: the drive got fewer, larger requests than were counted.
    Merged,
}

const CODES: [(&str, Flaw); 9] = [
    (NOT_DEVICE, Flaw::NotDevice),
    ("over-link", Flaw::NotDevice),
    ("buffered-io", Flaw::NotDevice),
    ("paused", Flaw::Paused),
    (LIMIT_CREDIT, Flaw::LimitCredit),
    (BEFORE_FALL, Flaw::BeforeFall),
    ("maybe-buffered", Flaw::MaybeBuffered),
    ("remote-cache", Flaw::UnseenCache),
    ("loop-cache", Flaw::UnseenCache),
];

/// These can only lower a speed, and may be gone at the next try.
const DISTURBANCES: [&str; 3] = ["paused", "foreign-io", "raid-busy"];

impl Flaw {
    /// The gravest, and the warning that says so. Only the user knows how large an unseen cache
    /// is, so a file size of their choosing is taken to outgrow it.
    pub fn among(warnings: &[Warning], is_file_size_chosen: bool) -> Option<(Self, &Warning)> {
        let flaw = |warning: &Warning| CODES.iter().find(|(code, _)| *code == warning.code);
        (warnings.iter().filter_map(|warning| Some((flaw(warning)?.1, warning))))
            .filter(|(flaw, _)| !(*flaw == Self::UnseenCache && is_file_size_chosen))
            .min_by_key(|(flaw, _)| *flaw)
    }

    /// What holds for such a figure, as in "3 points are left out, since ...".
    pub fn cause(self) -> &'static str {
        match self {
            Self::NotDevice => "the requests were served from memory and not by a drive",
            Self::Paused => "the process was suspended while it was timed",
            Self::LimitCredit => {
                "the run was too short to use up the burst that a rate limit allows"
            }
            Self::BeforeFall => "the drive slowed down later in the run",
            Self::MaybeBuffered => "fio's output does not show that a drive answered",
            Self::UnseenCache => {
                "the requests may have been served by a cache that aiobench cannot see"
            }
            Self::Merged => "the kernel merged the requests, so the drive got fewer",
        }
    }

    /// How to get a figure of the drive.
    pub fn fix(self) -> &'static str {
        match self {
            Self::NotDevice => {
                "measure with direct I/O in a folder on a drive; aiobench doctor DIR shows what a \
                 folder lies on"
            }
            Self::Paused => "measure again without suspending it",
            Self::LimitCredit => "measure for longer, such as with --time 2s",
            Self::BeforeFall => "measure again with fewer points, or allow more writes",
            Self::MaybeBuffered => "run fio with direct=1 and --output-format=json",
            Self::UnseenCache => "give a --file-size that is larger than that cache",
            Self::Merged => "measure with --pattern random",
        }
    }
}

/// The warning that says that something else slowed the measurement down.
pub fn disturbance(warnings: &[Warning]) -> Option<&Warning> {
    warnings.iter().find(|warning| DISTURBANCES.contains(&&*warning.code))
}

pub fn is_cut_short(warnings: &[Warning]) -> bool {
    warnings.iter().any(|warning| warning.code == CUT_SHORT)
}

/// Whether it is a flaw or a disturbance, rather than a mere doubt.
pub fn is_decisive(warning: &Warning) -> bool {
    DISTURBANCES.contains(&&*warning.code) || CODES.iter().any(|(code, _)| *code == warning.code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gravest_flaw_counts_and_a_chosen_file_size_lifts_only_an_unseen_cache() {
        let flaw = |codes: &[&'static str], is_chosen| {
            let warnings: Vec<_> = codes.iter().map(|code| Warning::new(*code, "")).collect();
            Flaw::among(&warnings, is_chosen).map(|(flaw, _)| flaw)
        };
        assert_eq!(flaw(&["unstable", "foreign-io"], false), None);
        assert_eq!(flaw(&["remote-cache"], false), Some(Flaw::UnseenCache));
        assert_eq!(flaw(&["remote-cache"], true), None);
        assert_eq!(flaw(&["loop-cache", "paused"], true), Some(Flaw::Paused));
        assert_eq!(flaw(&["paused", "buffered-io"], true), Some(Flaw::NotDevice));
    }
}
