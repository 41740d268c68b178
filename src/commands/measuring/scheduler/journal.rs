//! Keeps each turn of an unfinished sweep as a line of JSON, so that `--resume` loses none.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use twox_hash::XxHash64;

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
        let records = records_in(BufReader::new((&file).take(LARGEST)));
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
        if let Ok(json) = serde_json::to_vec(&record) {
            let _ = self.file.write_all(&line_of(&json));
        }
    }

    /// Once the logs say it all.
    pub fn remove(self) {
        let _ = fs::remove_file(self.path);
    }
}

/// It begins with the line break, since a kill may have torn the line before it. The checksum keeps
/// a damaged digit from becoming a wrong speed.
pub fn line_of(json: &[u8]) -> Vec<u8> {
    [format!("\n{:016x} ", XxHash64::oneshot(0, json)).as_bytes(), json].concat()
}

/// Damaged lines are left out.
pub fn records_in<T: DeserializeOwned>(journal: impl BufRead) -> Vec<T> {
    let record = |line: Vec<u8>| {
        let json = line.splitn(2, |byte| *byte == b' ').nth(1)?;
        (line_of(json)[1..] == line).then(|| serde_json::from_slice(json).ok())?
    };
    journal.split(b'\n').map_while(Result::ok).filter_map(record).collect()
}

impl Record {
    /// `blank` is what the runner knows about the point.
    pub(super) fn into_turn(self, serial: usize, blank: Measurement) -> Option<Turn> {
        let Self { is_fresh, wall_seconds, method, warnings, timing, .. } = self;
        let started = jiff::Timestamp::from_microsecond(self.started_us).ok()?;
        let measurement = Measurement { started, method, warnings, outcome: Ok(timing), ..blank };
        Some(Turn { serial, is_fresh, wall_seconds, measurement })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_damaged_byte_loses_its_own_record_and_changes_none() {
        let lines = [b"1234", b"5678", b"9012"].map(|json| line_of(json));
        for (at, bit) in itertools::iproduct!(1..lines[1].len(), 0..8) {
            let mut journal = lines.concat();
            journal[lines[0].len() + at] ^= 1 << bit;
            assert_eq!(records_in::<u32>(&journal[..]), [1234, 9012], "byte {at}, bit {bit}");
        }
    }
}
