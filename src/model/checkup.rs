//! What `doctor` found out about a machine and its storage.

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
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// Scripts match on it, so it never changes.
    pub code: &'static str,
    pub message: String,
    pub fix: String,
}

impl Finding {
    pub fn new(code: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { code, message: message.into(), fix: fix.into() }
    }
}
