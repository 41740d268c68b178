//! What holds for every measurement of a command.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::model::geometry::Geometry;
use crate::model::run_options::RunOptions;
use crate::model::size::Size;
use crate::model::storage::StorageInfo;

#[derive(Clone)]
pub struct Setup {
    pub storage: StorageInfo,
    pub options: RunOptions,
    pub geometry: Geometry,
    /// The most timed passes of a write point.
    pub write_pass_cap: Option<u64>,
    /// The most that may be written to fill the files, also after a failed point, and to measure a
    /// point again.
    pub spare_writes: Option<Size>,
    /// False where no point ever meets what the files held before.
    pub needs_filling: bool,
    /// Whether other ranks of the job use the same drives, so that their I/O is not foreign.
    pub shares_drives: bool,
    /// Whether a launcher has taken some of the machine's CPUs away.
    pub is_pinned: bool,
    /// Ends a measurement within one request's time.
    pub stop: Arc<AtomicBool>,
    /// Set whenever the process goes on after having been suspended.
    pub continued: Arc<AtomicBool>,
}
