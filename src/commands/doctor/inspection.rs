//! What `doctor` found out about a machine and its storage.

use crate::model::finding::Finding;
use crate::model::value::Value;

/// Each name is a JSON key, and with spaces a label in the table.
pub type Facts = Vec<(&'static str, Value)>;

pub struct Inspection {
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
