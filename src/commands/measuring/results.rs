//! What has been measured so far.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::logs::parse::rows_of_text;
use crate::model::row::Row;

#[derive(Clone, Default)]
pub struct Results {
    pub rows: Vec<Row>,
    /// The text of each row's log, if it is wanted.
    pub logs: Option<Vec<String>>,
}

/// Shared with the watchdog, which prints the results if the main thread hangs.
#[derive(Clone, Default)]
pub struct SharedResults(Arc<Mutex<Results>>);

impl Results {
    pub fn add(&mut self, file: Option<&Path>, log: &str) {
        self.put(&mut None, file, log);
    }

    /// Replaces the row at `place`, or adds one and notes where.
    pub fn put(&mut self, place: &mut Option<usize>, file: Option<&Path>, log: &str) {
        let Some(row) = rows_of_text(file, log).pop() else { return };
        let at = *place.get_or_insert(self.rows.len());
        let old = at..self.rows.len().min(at + 1);
        self.rows.splice(old.clone(), [row]);
        if let Some(logs) = &mut self.logs {
            logs.splice(old, [log.to_owned()]);
        }
    }
}

impl SharedResults {
    pub fn lock(&self) -> MutexGuard<'_, Results> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self) -> Results {
        std::mem::take(&mut self.lock())
    }
}
