//! The machine and the storage that are measured.

use std::path::PathBuf;

use super::placement::{NumberSet, Place};
use super::size::Size;

#[derive(Clone, Debug)]
pub struct Machine {
    pub host: String,
    pub kernel: String,
    /// The CPUs that this process may use.
    pub cpus: NumberSet,
}

/// A folder under test.
#[derive(Clone, Debug)]
pub struct Target {
    pub path: PathBuf,
    pub device: Option<String>,
    pub file_system: Option<String>,
    pub mount_options: Option<String>,
    pub drives: Vec<Drive>,
    /// What O_DIRECT needs offsets and lengths to be a multiple of.
    pub alignment: Size,
    /// Where its workers and tensors are.
    pub place: Place,
}

impl Target {
    /// Whether an overwrite goes to a new place, and frees the old one only some time later.
    pub fn copies_on_write(&self) -> bool {
        matches!(self.file_system.as_deref(), Some("btrfs" | "zfs" | "bcachefs"))
    }
}

/// A device that serves requests itself, rather than passing them on to others.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Drive {
    pub name: String,
    pub model: Option<String>,
    pub serial: Option<String>,
    pub firmware: Option<String>,
}
