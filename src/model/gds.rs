//! The way that cuFile takes between a folder and a GPU. It falls back without a word.

use std::path::Path;

use super::size::Size;
use super::warning::Warning;

/// cuFile sends a request that is not aligned to this through the page cache.
pub const ALIGNMENT: Size = Size::kib(4);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GdsPath {
    Direct,
    /// Its compatibility mode, through host memory, and why.
    ThroughHost(&'static str),
    /// With P2PDMA, both ways make the same system call.
    Unknown,
}

impl GdsPath {
    pub fn warning(self, dir: &Path) -> Option<Warning> {
        match self {
            Self::Direct => None,
            Self::ThroughHost(why) => Some(Warning::new(
                "gds-compatibility",
                format!(
                    "cuFile has fallen back to its compatibility mode in {dir:?}, since {why}. \
                     It copies through host memory, so this is not the speed of GPUDirect \
                     Storage; set that up, or use --memory gpu"
                ),
            )),
            Self::Unknown => Some(Warning::new(
                "gds-unconfirmed",
                format!(
                    "the kernel's counters do not show whether cuFile goes through host memory in \
                     {dir:?}; set CUFILE_ALLOW_COMPAT_MODE=false, and it fails if it would"
                ),
            )),
        }
    }
}
