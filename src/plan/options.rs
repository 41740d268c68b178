//! The settings of a measurement, declared once: each field is a flag, its help and a config key.

use std::time::Duration;

use super::grid::Grid;
use crate::model::axis::{self, count, positive_size};
use crate::model::duration;
use crate::model::placement::{Numa, NumberSet};
use crate::model::refusal::Refusal;
use crate::model::size::Size;

// Structs that commands flatten have no doc comment, which clap would show as the command's help.
#[derive(clap::Parser, Clone, Debug, Default, PartialEq)]
pub struct Options {
    #[command(flatten)]
    pub grid: Grid,
    /// The tensor per worker [default: 400M]
    #[arg(long, value_parser = positive_size)]
    pub size: Option<Size>,
    /// The file per worker; each pass takes its next region [default: --size]
    #[arg(long, value_name = "SIZE", value_parser = positive_size)]
    pub file_size: Option<Size>,
    /// Timed passes per point [default: 0.6 s at the warm-up's speed, at least 3]
    #[arg(long, value_name = "N", value_parser = count)]
    pub loops: Option<u32>,
    /// Timed I/O per point, such as 2s, in whole passes
    #[arg(long, value_parser = duration::parse)]
    pub time: Option<Duration>,
    /// End a point once its speed has levelled, or at --time [default: 10m]
    #[arg(long)]
    pub steady: bool,
    /// End each write pass with a flush, on the clock
    #[arg(long)]
    pub fsync: bool,
    /// Make each write pass allocate its blocks, instead of overwriting
    #[arg(long)]
    pub fresh_file: bool,
    /// Check every byte, outside the timed part
    #[arg(long)]
    pub verify: bool,
    /// Untimed passes before each point [default: 1; in a sweep without --loops or --time, 0]
    #[arg(long, value_name = "N", value_parser = count_or_zero)]
    pub warmup: Option<u32>,
    /// Go through the points N times in shuffled order, so that drift shows as spread
    #[arg(long, value_name = "N", value_parser = count)]
    pub rounds: Option<u32>,
    /// Write no more than this in all, such as 50G
    #[arg(long, value_name = "SIZE", value_parser = axis::size)]
    pub max_write: Option<Size>,
    #[command(flatten)]
    pub process: ProcessOptions,
}

// The options that every measuring command takes.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct ProcessOptions {
    /// Stop the whole command after this long, and print what is done
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    pub timeout: Option<Duration>,
    /// Run only on these CPUs, such as 0-7,16
    #[arg(long, value_name = "LIST")]
    pub cpus: Option<NumberSet>,
    /// Where workers and tensors go: auto (each drive's node), off, a node, or one for each DIR
    /// [default: auto]
    #[arg(long, value_name = "NODES")]
    pub numa: Option<Numa>,
}

impl Options {
    /// Takes what it does not set from `other`.
    pub fn or(self, other: Self) -> Self {
        // A count of passes and a span of time both set the length, so either replaces the other.
        let (is_counted, is_timed) = (self.loops.is_some(), self.time.is_some() || self.steady);
        Self {
            grid: self.grid.or(other.grid),
            process: ProcessOptions {
                timeout: self.process.timeout.or(other.process.timeout),
                cpus: self.process.cpus.or(other.process.cpus),
                numa: self.process.numa.or(other.process.numa),
            },
            size: self.size.or(other.size),
            file_size: self.file_size.or(other.file_size),
            loops: self.loops.or(other.loops.filter(|_| !is_timed)),
            time: self.time.or(other.time.filter(|_| !is_counted)),
            steady: self.steady || (other.steady && !is_counted),
            fsync: self.fsync || other.fsync,
            fresh_file: self.fresh_file || other.fresh_file,
            verify: self.verify || other.verify,
            warmup: self.warmup.or(other.warmup),
            rounds: self.rounds.or(other.rounds),
            max_write: self.max_write.or(other.max_write),
        }
    }

    /// Refuses values that do not go together. `origin` says where a setting's value came from.
    pub(super) fn check(
        &self,
        dirs: usize,
        origin: impl Fn(&str) -> String,
    ) -> Result<(), Refusal> {
        let refuse = |name, cause| Err(Refusal::BadValue { origin: origin(name), cause });
        match (self.loops, &self.process.numa) {
            (Some(_), _) if self.time.is_some() || self.steady => {
                let other = if self.time.is_some() { "time" } else { "steady" };
                refuse("loops", format!("give either loops or {other}, not both"))
            }
            (_, Some(numa @ Numa::Nodes(nodes))) if ![1, dirs].contains(&nodes.len()) => {
                refuse("numa", format!("\"{numa}\" is not one node's number, or one for each DIR"))
            }
            _ => Ok(()),
        }
    }
}

pub fn count_or_zero(text: &str) -> Result<u32, String> {
    let number = text.trim().parse();
    number.map_err(|_| format!("{text:?} is not a whole number from 0 to {}", u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_replaces_what_it_cannot_stand_beside() {
        let only = |flags: &str| {
            <Options as clap::Parser>::parse_from(["aiobench"].into_iter().chain(flags.split(' ')))
        };
        for timed in ["--time=1s", "--steady"] {
            assert_eq!(only(timed).or(only("--loops=1")), only(timed));
            assert_eq!(only("--loops=1").or(only(timed)), only("--loops=1"));
        }
        assert_eq!(only("--time=1s").or(only("--steady")), only("--time=1s --steady"));
    }
}
