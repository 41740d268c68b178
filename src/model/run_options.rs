//! What every point of a command has in common.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::existing::ExistingFile;
use super::placement::{Numa, NumberSet};
use super::size::{MIB, Size};

/// Of the tensor, as in DeepSpeed's own tuner.
pub const DEFAULT_SIZE: Size = Size(400 * MIB);
/// With its warm-up, this makes the default sweep a minute long at 2 GiB/s.
const AUTO_SECONDS: f64 = 0.6;
/// For a point with a rate. The latency of its last request is then a small part of its time.
pub const PACED_SECONDS: f64 = 2.0;
/// Fewer passes give no usable spread.
pub const FEWEST_AUTO_PASSES: u64 = 3;
/// These two bound what a sweep writes, however fast the drive.
const MOST_AUTO_PASSES: u64 = 100;
const MOST_AUTO_BYTES: u64 = 4 << 30;

/// A point's `--loops` or `--time` are spread over this many turns, where there are several points.
pub const TURNS: u64 = 6;
/// For each operation, the most points that a sweep measures afresh.
pub const MOST_LEADERS: usize = 6;

/// How many of an operation's points are leaders by their speed alone.
pub fn fastest_leaders(points: usize) -> usize {
    (points / 6).clamp(2, MOST_LEADERS - 2)
}

#[derive(Clone, Debug, PartialEq)]
pub struct RunOptions {
    /// The tensor per worker, as asked for.
    pub size: Size,
    /// The file per worker, as asked for.
    pub file_size: Size,
    /// Whether the user gave it, rather than leaving it at the tensor's size.
    pub is_file_size_chosen: bool,
    pub length: RunLength,
    pub warmup: u32,
    /// Whether the points take turns in place of their warm-ups, which nobody asked for.
    pub skips_warmup: bool,
    pub verify: bool,
    /// Each write pass ends with a flush, on the clock.
    pub fsync: bool,
    /// Each write pass has to allocate its blocks.
    pub fresh_file: bool,
    /// A point ends before its time, once its speed has levelled.
    pub steady: bool,
    pub cpus: Option<NumberSet>,
    pub numa: Numa,
    pub labels: Vec<(String, String)>,
    /// What `--file` reads in place of scratch files.
    pub existing: Option<Arc<ExistingFiles>>,
}

#[derive(Debug, PartialEq)]
pub struct ExistingFiles {
    pub by_dir: Vec<Vec<ExistingFile>>,
    /// A multiple of every block size.
    pub unit: Size,
}

/// How many passes are timed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunLength {
    Loops(u32),
    Time(Duration),
    /// Set by the speed alone. Stopping once the figure looks stable would bias it.
    Auto,
}

impl RunOptions {
    /// By the names of their flags and log lines.
    pub fn switches(&self) -> [(&'static str, bool); 4] {
        [
            ("verify", self.verify),
            ("fsync", self.fsync),
            ("fresh_file", self.fresh_file),
            ("steady", self.steady),
        ]
    }

    /// Whether the threads may have to stop between passes.
    pub fn pauses(&self) -> bool {
        self.verify || self.fsync || self.fresh_file
    }

    /// How many timed passes a point can have, whatever the drive's speed.
    pub fn pass_range(&self) -> RangeInclusive<u64> {
        match self.length {
            RunLength::Loops(loops) => loops.into()..=loops.into(),
            RunLength::Time(_) => 1..=u64::MAX,
            RunLength::Auto if self.warmup == 0 => FEWEST_AUTO_PASSES..=FEWEST_AUTO_PASSES,
            RunLength::Auto => {
                let most = MOST_AUTO_BYTES / self.size.0;
                FEWEST_AUTO_PASSES..=most.clamp(FEWEST_AUTO_PASSES, MOST_AUTO_PASSES)
            }
        }
    }

    /// The timed passes that a cap on writing may not take away.
    pub fn indispensable_passes(&self) -> u64 {
        match self.length {
            RunLength::Loops(loops) => loops.into(),
            RunLength::Time(_) | RunLength::Auto => 1,
        }
    }

    /// How many timed passes a point gets, if each takes this long.
    pub fn passes_at(&self, pass_seconds: f64) -> u64 {
        let wanted = match self.length {
            RunLength::Time(time) => (time.as_secs_f64() / pass_seconds).ceil(),
            RunLength::Loops(_) | RunLength::Auto => (AUTO_SECONDS / pass_seconds).round(),
        };
        let (fewest, most) = self.pass_range().into_inner();
        (wanted as u64).clamp(fewest, most)
    }
}

#[cfg(test)]
impl RunOptions {
    pub fn of_size(size: u64) -> Self {
        let size = Size(size);
        Self {
            size,
            file_size: size,
            is_file_size_chosen: false,
            length: RunLength::Auto,
            warmup: 1,
            skips_warmup: false,
            verify: false,
            fsync: false,
            fresh_file: false,
            steady: false,
            cpus: None,
            numa: Numa::Auto,
            labels: vec![],
            existing: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_follows_the_warm_up_within_bounds() {
        let options = RunOptions::of_size(400 << 20);
        let passes = [5.0, 0.195, 0.1, 0.001].map(|seconds| options.passes_at(seconds));
        assert_eq!(passes, [3, 3, 6, 10]);
    }
}
