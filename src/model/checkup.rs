//! What `doctor` found out about a machine and its storage.

use std::borrow::Cow;

use super::value::Value;

/// Each name is a JSON key, and with spaces a label in the table.
pub type Facts = Vec<(&'static str, Value)>;

pub struct Checkup {
    pub machine: Facts,
    pub dirs: Vec<Layer>,
    pub findings: Vec<Finding>,
}

/// A folder or a device, and the devices that it lies on.
pub struct Layer {
    pub name: String,
    pub facts: Facts,
    pub below: Vec<Layer>,
}

/// Something that limits the storage, or would falsify a measurement.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
