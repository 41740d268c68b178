//! What the user asked for, checked as far as that needs no look at the machine.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use super::Step;
use super::settings::Settings;
use crate::model::axis::AXES;
use crate::model::axis::{self, Axis, count, positive_size};
use crate::model::duration;
use crate::model::op::Op;
use crate::model::placement::Numa;
use crate::model::point::Point;
use crate::model::refusal::Refusal;
use crate::model::run_options::{DEFAULT_SIZE, RunLength, RunOptions};
use crate::model::size::{GIB, Size, TIB};

const LONGEST_WAIT_FOR_STEADY: Duration = Duration::from_secs(600);
const MOST_POINTS: u64 = 100_000;
const MOST_THREADS: u64 = 4096;
/// The deepest ring that the kernel makes.
const MOST_DEPTH: u32 = 32_768;
/// One system call moves less than 2 GiB.
const LARGEST_BLOCK: Size = Size(GIB);
const LARGEST_FILE: Size = Size(1024 * TIB);

#[derive(Clone, Debug)]
pub struct Request {
    pub dirs: Vec<PathBuf>,
    /// In sorted order; at least one.
    pub points: Vec<Point>,
    pub rounds: u32,
    pub workload: RunOptions,
    pub max_write: Option<Size>,
    pub timeout: Option<Duration>,
}

impl Request {
    /// An axis that `settings` lacks has the default point's value.
    pub fn new(
        dirs: Vec<PathBuf>,
        settings: &Settings,
        labels: Vec<(String, String)>,
    ) -> Result<Self, Refusal> {
        let rounds = settings.parse("rounds", count)?.unwrap_or(1);
        let size = settings.parse("size", positive_size)?.unwrap_or(DEFAULT_SIZE);
        let workload = RunOptions {
            size,
            file_size: settings.parse("file_size", positive_size)?.unwrap_or(size),
            is_file_size_chosen: settings.has("file_size"),
            length: length(settings)?,
            warmup: settings.parse("warmup", count_or_zero)?.unwrap_or(1),
            verify: settings.is_on("verify")?,
            fsync: settings.is_on("fsync")?,
            fresh_file: settings.is_on("fresh_file")?,
            steady: settings.is_on("steady")?,
            cpus: settings.parse("cpus", str::parse)?,
            numa: settings
                .parse("numa", |text| Numa::parse(text, dirs.len()))?
                .unwrap_or(Numa::Auto),
            labels,
        };
        let max_write = settings.parse("max_write", axis::size)?;
        let timeout = settings.parse("timeout", duration::parse)?;
        let request =
            Self { dirs, points: grid(settings, rounds)?, rounds, workload, max_write, timeout };
        request.check_limits()?;
        Ok(request)
    }

    /// Writes into fresh blocks need none, and it would use up the cache whose burst they measure.
    pub fn needs_filling(&self) -> bool {
        !self.workload.fresh_file || self.points.iter().any(|point| point.op != Op::Write)
    }

    /// The most tensors, each with its file, in one folder at any point.
    pub fn most_lanes(&self) -> u64 {
        self.most(Point::lanes)
    }

    /// The I/O threads that the command keeps.
    pub fn all_threads(&self) -> u64 {
        (self.dirs.len() as u64 * self.most_lanes())
            .saturating_mul(self.most(|point| point.threads).into())
    }

    /// Several rounds are each shuffled, so that drift cannot favour a point.
    pub fn steps(&self, random: &mut fastrand::Rng) -> Vec<Step> {
        let mut points = self.points.clone();
        let round = |round| {
            if self.rounds > 1 {
                random.shuffle(&mut points);
            }
            points.iter().map(|point| Step { point: *point, round }).collect::<Vec<_>>()
        };
        (1..=self.rounds).flat_map(round).collect()
    }

    fn most<T: Ord + Default>(&self, setting: fn(&Point) -> T) -> T {
        self.points.iter().map(setting).max().unwrap_or_default()
    }

    pub fn check_limits(&self) -> Result<(), Refusal> {
        let RunOptions { size, file_size, .. } = self.workload;
        if file_size < size {
            return Err(Refusal::FileSmallerThanTensor { file_size, size });
        }
        at_most("--size", size, LARGEST_FILE)?;
        at_most("--file-size", file_size, LARGEST_FILE)?;
        at_most("--block-size", self.most(|point| point.block_size), LARGEST_BLOCK)?;
        at_most("--queue-depth", self.most(|point| point.queue_depth), MOST_DEPTH)?;
        at_most("DIRs x --procs x --threads", self.all_threads(), MOST_THREADS)
    }
}

fn at_most<T: PartialOrd + Display>(what: &'static str, asked: T, limit: T) -> Result<(), Refusal> {
    match asked > limit {
        true => {
            Err(Refusal::OverLimit { what, asked: asked.to_string(), limit: limit.to_string() })
        }
        false => Ok(()),
    }
}

fn count_or_zero(text: &str) -> Result<u32, String> {
    text.trim()
        .parse()
        .map_err(|_| format!("{text:?} is not a whole number from 0 to {}", u32::MAX))
}

fn length(settings: &Settings) -> Result<RunLength, Refusal> {
    let is_steady = settings.is_on("steady")?;
    let loops = settings.parse("loops", |text| match (settings.has("time"), is_steady) {
        (true, _) => Err("give either loops or time, not both".into()),
        (_, true) => Err("give either loops or steady, not both".into()),
        _ => count(text),
    })?;
    let time =
        settings.parse("time", duration::parse)?.or(is_steady.then_some(LONGEST_WAIT_FOR_STEADY));
    Ok(loops.map(RunLength::Loops).or(time.map(RunLength::Time)).unwrap_or(RunLength::Auto))
}

/// Every combination. `1M,1024K` is one value.
fn grid(settings: &Settings, rounds: u32) -> Result<Vec<Point>, Refusal> {
    let mut lists = Vec::new();
    for axis in AXES {
        let parse = |list: &str| {
            list.split(',').map(|text| axis.parse(text)).collect::<Result<BTreeSet<_>, _>>()
        };
        lists.extend(settings.parse(axis.name, parse)?.map(|values| (axis, values)));
    }
    let steps = lists
        .iter()
        .fold(u64::from(rounds), |steps, (_, values)| steps.saturating_mul(values.len() as u64));
    at_most("points x --rounds", steps, MOST_POINTS)?;
    let with = |mut point: Point, axis: Axis, text: String| {
        (axis.set)(&mut point, &text).expect("an axis reads its own values");
        point
    };
    Ok(lists.iter().fold(vec![Point::default()], |points, (axis, values)| {
        let variants =
            |point| values.iter().map(move |value| with(point, *axis, value.to_string()));
        points.into_iter().flat_map(variants).collect()
    }))
}

#[cfg(test)]
impl Request {
    pub fn of(pairs: &[(&'static str, &str)]) -> Result<Self, Refusal> {
        let mut settings = Settings::default();
        for (name, text) in pairs {
            settings.set(name, text.to_string(), name.to_string());
        }
        Self::new(vec![".".into()], &settings, Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_grid_is_sorted_and_has_no_point_twice() {
        let request =
            Request::of(&[("threads", "16,2"), ("block_size", "1M, 128K,1024K")]).unwrap();
        let points: Vec<_> =
            request.points.iter().map(|point| (point.threads, point.block_size.0 >> 10)).collect();
        assert_eq!(points, [(2, 128), (2, 1024), (16, 128), (16, 1024)]);
    }

    #[test]
    fn each_round_has_every_point_in_an_order_of_its_own() {
        let request = Request::of(&[("threads", "1,2,3,4,5,6,7,8"), ("rounds", "2")]).unwrap();
        let steps = request.steps(&mut fastrand::Rng::with_seed(1));
        let round =
            |round| steps.iter().filter(move |step| step.round == round).map(|step| step.point);
        assert!(
            steps.is_sorted_by_key(|step| step.round)
                && steps.len() == 16
                && !round(1).eq(round(2))
        );
        for number in [1, 2] {
            assert_eq!(
                round(number).collect::<HashSet<_>>(),
                request.points.iter().copied().collect()
            );
        }
    }

    #[test]
    fn a_huge_grid_is_refused_before_it_is_built() {
        let many = (1..=4000).map(|n| n.to_string()).join(",");
        let refusal = Request::of(&[("threads", &many), ("procs", &many), ("queue_depth", &many)]);
        assert!(matches!(refusal, Err(Refusal::OverLimit { what: "points x --rounds", .. })));
    }
}
