//! Remarks that travel with a figure.

use std::borrow::Cow;

/// The code of a figure that is not a drive's speed.
pub const NOT_DEVICE: &str = "not-device";
pub const BEHIND_RATE: &str = "behind-rate";
pub const CPU_BOUND: &str = "cpu-bound";
/// The code of a point that has only some of its passes or turns.
pub const CUT_SHORT: &str = "cut-short";
pub const LIMIT_CREDIT: &str = "limit-credit";
pub const BEFORE_FALL: &str = "before-fall";

/// Scripts match on the code, which never changes; the message is for people.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Warning {
    pub code: Cow<'static, str>,
    pub message: String,
}

impl Warning {
    pub fn cut_short() -> Self {
        Self::new(
            CUT_SHORT,
            "the measurement was stopped early, so its result is less reliable; --resume finishes \
             a sweep",
        )
    }

    pub fn write_capped() -> Self {
        Self::new(
            "write-capped",
            "--max-write ended the point before its --time or --loops; raise it to measure \
             for as long as you asked",
        )
    }

    pub fn new(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}
