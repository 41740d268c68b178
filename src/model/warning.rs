//! Remarks that travel with a figure.

use std::borrow::Cow;

/// The code of a figure that is not a drive's speed.
pub const NOT_DEVICE: &str = "not-device";
/// The code of a long point that was stopped, and has the passes that were done.
pub const CUT_SHORT: &str = "cut-short";

/// Scripts match on the code, which never changes; the message is for people.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Warning {
    pub code: Cow<'static, str>,
    pub message: String,
}

impl Warning {
    pub fn new(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}
