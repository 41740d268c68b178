//! Saves each arm's log, and takes back what an interrupted run has left.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;

use super::journal::Record;
use super::{Arm, LogFile, Scheduler};
use crate::commands::measuring::log_dir;
use crate::logs::write::log_text;
use crate::measure::workload::Workload;
use crate::model::flaw::disturbance;
use crate::model::row::Row;

impl<W: Workload> Scheduler<'_, W> {
    /// Writes its log anew, and makes its row from that.
    pub(super) fn save(&mut self, arm: usize) {
        let arm = &mut self.arms[arm];
        let Some(measurement) = arm.measurement() else { return };
        let log = log_text(&measurement, &self.fingerprints[arm.side], self.planned_logs);
        let save = |(folder, name): &LogFile| log_dir::save(folder, name, &log, arm.is_saved);
        let file = arm.file.as_ref().map(save).transpose().unwrap_or_else(|failure| {
            self.unsaved.get_or_insert(failure);
            None
        });
        arm.is_saved |= file.is_some();
        self.results.lock().put(&mut arm.row, file.as_deref(), &log);
    }

    pub fn row(&self, arm: usize) -> Option<Row> {
        self.results.lock().rows.get(self.arms[arm].row?).cloned()
    }

    /// Takes the whole log that an interrupted run has left of this arm.
    pub fn adopt(&mut self, arm: usize, file: &Path, log: &str) {
        let arm = &mut self.arms[arm];
        self.results.lock().put(&mut arm.row, Some(file), log);
        (arm.is_saved, arm.is_finished) = (true, true);
    }

    /// Takes the undisturbed turns of an interrupted run, and says how many.
    pub fn restore(&mut self, records: Vec<Record>) -> usize {
        let name = |(index, arm): (usize, &Arm)| Some((arm.file.as_ref()?.1.clone(), index));
        let by_name: HashMap<_, _> = self.arms.iter().enumerate().filter_map(name).collect();
        for record in records.into_iter().filter(|it| disturbance(&it.warnings).is_none()) {
            let Some(arm) = by_name.get(&record.name).map(|at| &mut self.arms[*at]) else {
                continue;
            };
            let blank = self.runners[arm.side].blank(&arm.step.point, arm.step.round);
            arm.turns.extend(record.into_turn(self.turns_taken, blank));
            self.turns_taken += 1;
        }
        let unsaved = self.arms.iter().positions(|arm| !arm.is_saved).collect_vec();
        unsaved.into_iter().for_each(|arm| self.save(arm));
        self.turns_taken
    }
}
