//! What has been measured so far.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::logs::parse::rows_of_text;
use crate::model::row::Row;

#[derive(Clone, Default)]
pub struct Results {
    pub rows: Vec<Row>,
    /// The logs' text, if it is wanted.
    pub logs: Option<String>,
}

/// Shared with the watchdog, which prints the results if the main thread hangs.
#[derive(Clone, Default)]
pub struct SharedResults(Arc<Mutex<Results>>);

impl Results {
    pub fn add(&mut self, file: Option<&Path>, log: &str) {
        self.rows.extend(rows_of_text(file, log));
        self.logs.iter_mut().for_each(|logs| logs.push_str(log));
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
