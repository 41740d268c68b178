//! What `doctor` found out about a machine and its storage.

use crate::model::finding::Finding;
use crate::model::redact::harmless_options;
use crate::model::value::Value;

pub const SERIAL: &str = "serial";
pub const MOUNT_OPTIONS: &str = "mount_options";

/// Each name is a JSON key, and with spaces a label in the table.
pub type Facts = Vec<(&'static str, Value)>;

pub struct Inspection {
    pub machine: Facts,
    pub dirs: Vec<Layer>,
    pub findings: Vec<Finding>,
}

/// A folder or a device, and the devices that it lies on.
#[derive(Default)]
pub struct Layer {
    pub name: String,
    pub facts: Facts,
    pub below: Vec<Layer>,
}

impl Layer {
    /// Hides serial numbers, and the mount options that may name a server or a user.
    pub fn redact(&mut self) {
        for (name, value) in &mut self.facts {
            match (*name, value.as_text()) {
                (SERIAL, Some(_)) => *value = "hidden".into(),
                (MOUNT_OPTIONS, Some(options)) => *value = harmless_options(options).into(),
                _ => {}
            }
        }
        self.below.iter_mut().for_each(Self::redact);
    }
}
