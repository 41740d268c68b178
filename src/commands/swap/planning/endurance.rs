//! How long a drive lasts under a job.

use std::str::FromStr;

use super::Hardware;
use crate::commands::failure::Failure;
use crate::model::number::refuse_ambiguous;
use crate::model::size::Size;

pub const DAY: f64 = 86_400.0;
/// The warranty that drive writes per day are stated for.
const WARRANTY_DAYS: f64 = 5.0 * 365.0;

/// As a data sheet has it.
#[derive(Clone, Copy)]
pub enum Endurance {
    Bytes(f64),
    DriveWritesPerDay(f64),
}

#[derive(serde::Serialize)]
pub struct Life {
    pub steps: f64,
    /// `None` without a step time.
    pub days: Option<f64>,
}

impl FromStr for Endurance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        refuse_ambiguous(text, |_| true)?;
        let rating = text.trim().to_uppercase();
        let digits = rating.trim_end_matches(char::is_alphabetic);
        let number = digits.trim().parse::<f64>().ok().filter(|it| (1e-3..1e9).contains(it));
        match (number, &rating[digits.len()..]) {
            (Some(number), "TBW" | "TB") => Ok(Self::Bytes(number * 1e12)),
            (Some(number), "PBW" | "PB") => Ok(Self::Bytes(number * 1e15)),
            (Some(number), "DWPD") => Ok(Self::DriveWritesPerDay(number)),
            _ => Err(format!("{text:?} is not a rating such as 7000TBW, 14PBW or 3DWPD")),
        }
    }
}

impl Endurance {
    pub fn bytes(self, capacity: Option<Size>) -> Result<f64, Failure> {
        match (self, capacity) {
            (Self::Bytes(bytes), _) => Ok(bytes),
            (Self::DriveWritesPerDay(count), Some(size)) => {
                Ok(count * size.0 as f64 * WARRANTY_DAYS)
            }
            (Self::DriveWritesPerDay(_), None) => Err(Failure::refused(
                "a rating in DWPD needs the drive's size",
                "give TBW, which is DWPD times the size in TB times 1825; for another node, you \
                 may add --disk-size instead",
            )),
        }
    }
}

impl Life {
    /// `written` is the node's bytes in a step. `None` without a rating, or without writes.
    pub fn of(hardware: &Hardware, written: u64, step_seconds: Option<f64>) -> Option<Self> {
        let rated = hardware.endurance.filter(|_| written > 0)? * f64::from(hardware.drives);
        let steps = rated / written as f64;
        Some(Self { steps, days: step_seconds.map(|seconds| steps * seconds / DAY) })
    }
}
