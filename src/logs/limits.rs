//! How much the files may hold. Each limit is far above any real log.

use std::io;

use crate::model::size::{KIB, MIB, Size};

/// Also after decompression. Far below a tensor file left beside the logs.
pub const LARGEST_LOG: Size = Size(64 * MIB);
pub const LONGEST_LINE: Size = Size(MIB);
/// In one report of fio, which has some 300 for each of its at most 4096 jobs.
pub const MOST_JSON_VALUES: usize = 2_000_000;
/// In all the files together that hold more than [`Limits::SMALL`].
pub const MOST_RUNS_IN_LARGE_FILES: usize = 250_000;
/// A row takes over 1 KiB, so a file may hold more runs than this only if they are of a real size.
const MOST_TINY_RUNS: usize = 10_000;
const LEAST_BYTES_PER_RUN: usize = 512;

/// What one file may hold.
#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: Size,
    /// Each job of fio counts as one.
    pub runs: usize,
}

/// A text holds more runs than it may.
pub struct TooMany;

impl Limits {
    pub const FULL: Self = Self { bytes: LARGEST_LOG, runs: usize::MAX };
    /// Nearly every log. So little that all threads may hold such a file at once.
    pub const SMALL: Self = Self { bytes: Size(256 * KIB), runs: 20 };

    pub fn check_size(self, bytes: u64) -> io::Result<()> {
        if bytes > self.bytes.0 {
            let cause = format!("it holds more than {}, the limit for a log", self.bytes);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        Ok(())
    }

    pub fn runs_in(self, text: &str) -> usize {
        self.runs.min(MOST_TINY_RUNS.max(text.len() / LEAST_BYTES_PER_RUN))
    }

    pub fn too_many_in(self, text: &str) -> io::Error {
        let cause = match self.runs_in(text) {
            most if most < self.runs => {
                format!("the file holds more than {most} runs or fio jobs, the limit; split it")
            }
            _ => format!(
                "the files of more than {} runs hold more than {MOST_RUNS_IN_LARGE_FILES} \
                 together, the limit; report fewer at a time",
                Self::SMALL.runs
            ),
        };
        io::Error::new(io::ErrorKind::QuotaExceeded, cause)
    }
}

pub fn has_overlong_line(text: &str) -> bool {
    let is_overlong = |text: &str| text.len() as u64 > LONGEST_LINE.0;
    is_overlong(text) && text.lines().any(is_overlong)
}
