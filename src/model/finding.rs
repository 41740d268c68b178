//! A problem and its fix.

use std::borrow::Cow;

/// Something that limits the storage, or would falsify a measurement.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Finding {
    /// Scripts match on it, so it never changes.
    pub code: Cow<'static, str>,
    pub message: String,
    pub fix: String,
}

impl Finding {
    pub fn new(
        code: impl Into<Cow<'static, str>>,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { code: code.into(), message: message.into(), fix: fix.into() }
    }

    pub fn memory_lock(message: String) -> Self {
        let fix = "set memlock to unlimited in /etc/security/limits.conf, or give Docker --ulimit \
                   memlock=-1";
        Self::new("memory-lock", message, fix)
    }
}
