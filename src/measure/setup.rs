//! What holds for every measurement of a command.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::model::geometry::Geometry;
use crate::model::run_options::RunOptions;
use crate::model::size::Size;
use crate::model::storage::StorageInfo;

#[derive(Clone)]
pub struct Setup {
    /// For the logs.
    pub command: String,
    pub storage: StorageInfo,
    pub options: RunOptions,
    pub geometry: Geometry,
    /// The most timed passes of a write point.
    pub write_pass_cap: Option<u64>,
    /// What is left of `--max-write`, and how much of that is promised to turns still to come.
    pub writes_left: Option<Size>,
    pub promised_writes: u64,
    /// False where no point ever meets what the files held before.
    pub needs_filling: bool,
    /// What a program that is played here has taken before its buffers. See `Worker::touch_after`.
    pub earlier_memory: Size,
    /// Whether other ranks of the job use the same drives, so that their I/O is not foreign.
    pub shares_drives: bool,
    /// Whether a launcher has taken some of the machine's CPUs away.
    pub is_pinned: bool,
    /// Ends a measurement within one request's time.
    pub stop: Arc<AtomicBool>,
    /// Set whenever the process goes on after having been suspended.
    pub continued: Arc<AtomicBool>,
}

impl Setup {
    /// Whether so many bytes can be written beyond those that are promised.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.writes_left.is_none_or(|left| left.0 >= self.promised_writes.saturating_add(bytes))
    }

    pub(super) fn count_written(&mut self, bytes: u64) {
        self.writes_left = self.writes_left.map(|left| Size(left.0.saturating_sub(bytes)));
    }
}
