//! Keeps each turn of an unfinished sweep as a line of JSON, so that `--resume` loses none.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use super::arm::Turn;
use crate::logs::folder::{BOOKKEEPING, LogFolder};
use crate::model::measurement::{Measurement, Method, Timing};
use crate::model::size::GIB;
use crate::model::warning::Warning;

/// Room for the turns of 100,000 points. Turns beyond it are measured again.
const LARGEST: u64 = 4 * GIB;

pub struct Journal {
    path: PathBuf,
    file: File,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Record {
    /// The name of its log.
    pub name: String,
    is_fresh: bool,
    wall_seconds: f64,
    started_us: i64,
    method: Method,
    pub warnings: Vec<Warning>,
    timing: Timing,
}

impl Journal {
    /// With the turns that it holds if the run `resumes`. Without a journal, a resumed run only
    /// measures the unfinished points again, so a failure here ends nothing.
    pub fn open(folder: &LogFolder, plan: &str, resumes: bool) -> Option<(Self, Vec<Record>)> {
        let path = folder.path().join(BOOKKEEPING).join(format!("turns-{plan}"));
        if !resumes {
            let _ = fs::remove_file(&path);
        }
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file =
            File::options().read(true).append(true).create(true).custom_flags(flags).open(&path);
        let file = file.ok().filter(|file| file.metadata().is_ok_and(|it| it.is_file()))?;
        // A kill may have torn a line.
        let lines = BufReader::new((&file).take(LARGEST)).split(b'\n').map_while(Result::ok);
        let records = lines.filter_map(|line| serde_json::from_slice(&line).ok()).collect();
        Some((Self { path, file }, records))
    }

    pub(super) fn add(&mut self, name: &str, turn: &Turn) {
        let Measurement { started, method, warnings, outcome: Ok(timing), .. } = &turn.measurement
        else {
            return;
        };
        let record = Record {
            name: name.into(),
            is_fresh: turn.is_fresh,
            wall_seconds: turn.wall_seconds,
            started_us: started.as_microsecond(),
            method: method.clone(),
            warnings: warnings.clone(),
            timing: timing.clone(),
        };
        if let Ok(line) = serde_json::to_string(&record) {
            let _ = self.file.write_all(format!("\n{line}").as_bytes());
        }
    }

    /// Once the logs say it all.
    pub fn remove(self) {
        let _ = fs::remove_file(self.path);
    }
}

impl Record {
    /// `blank` is what the runner knows about the point.
    pub(super) fn into_turn(self, serial: usize, blank: Measurement) -> Option<Turn> {
        let Self { is_fresh, wall_seconds, method, warnings, timing, .. } = self;
        let started = jiff::Timestamp::from_microsecond(self.started_us).ok()?;
        let is_whole = |(_, it): (_, &Timing)| {
            it.speed().is_normal()
                && !it.passes.entries().is_empty()
                && it.dirs.len() == blank.targets.len()
        };
        timing.by_direction(blank.point.op).all(is_whole).then_some(())?;
        let measurement = Measurement { started, method, warnings, outcome: Ok(timing), ..blank };
        Some(Turn { serial, is_fresh, wall_seconds, measurement })
    }
}
