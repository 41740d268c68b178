//! What the user asked for, checked as far as that needs no look at the machine.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use super::conflicts;
use super::options::Options;
use crate::model::op::Op;
use crate::model::placement::Numa;
use crate::model::point::Point;
use crate::model::refusal::Refusal;
use crate::model::run_options::{DEFAULT_SIZE, RunLength, RunOptions};
use crate::model::setting::Setting;
use crate::model::size::{GIB, Size, TIB};
use crate::model::steady_state::SUSTAINED_SECONDS;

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
    pub options: RunOptions,
    pub max_write: Option<Size>,
    pub timeout: Option<Duration>,
    /// Whether the points are different loads, which run one after the other in their order.
    pub keeps_points_apart: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub point: Point,
    /// Counted from 1.
    pub round: u32,
}

impl Request {
    /// Gives each setting that `options` lack its default.
    pub fn resolve(
        dirs: Vec<PathBuf>,
        options: Options,
        labels: Vec<(String, String)>,
    ) -> Result<Self, Refusal> {
        options.check(dirs.len(), |name| format!("--{name}"))?;
        let (rounds, size) = (options.rounds.unwrap_or(1), options.size.unwrap_or(DEFAULT_SIZE));
        let steps = options.grid.count().saturating_mul(rounds.into());
        at_most(&[Setting::Points, Setting::Rounds], steps, MOST_POINTS)?;
        let length = match (options.loops, options.time) {
            (Some(loops), _) => RunLength::Loops(loops),
            (_, Some(time)) => RunLength::Time(time),
            _ if options.steady => RunLength::Time(LONGEST_WAIT_FOR_STEADY),
            _ => RunLength::Auto,
        };
        let numa = match options.process.numa {
            Some(Numa::Nodes(nodes)) if nodes.len() == 1 => Numa::Nodes(nodes.repeat(dirs.len())),
            numa => numa.unwrap_or(Numa::Auto),
        };
        let run_options = RunOptions {
            size,
            file_size: options.file_size.unwrap_or(size),
            is_file_size_chosen: options.file_size.is_some(),
            length,
            warmup: options.warmup.unwrap_or(1),
            skips_warmup: false,
            verify: options.verify,
            fsync: options.fsync,
            fresh_file: options.fresh_file,
            steady: options.steady,
            cpus: options.process.cpus,
            numa,
            labels,
            existing: None,
        };
        let (max_write, timeout) = (options.max_write, options.process.timeout);
        let points = options.grid.points();
        conflicts::of_grid(&options.grid, &points)?;
        let mut request = Self {
            dirs,
            points,
            rounds,
            options: run_options,
            max_write,
            timeout,
            keeps_points_apart: false,
        };
        request.options.skips_warmup =
            request.takes_turns() && length == RunLength::Auto && options.warmup.is_none();
        request.check_limits().map(|()| request)
    }

    /// Whether each point is measured in several short turns. A sustained or paced one is a single
    /// long turn, since what it shows builds up over time.
    pub fn takes_turns(&self) -> bool {
        let is_sustained = matches!(self.options.length, RunLength::Time(time)
            if self.options.steady || time.as_secs_f64() >= SUSTAINED_SECONDS);
        self.points.len() > 1
            && !is_sustained
            && !self.keeps_points_apart
            && self.points.iter().all(|it| !it.is_paced())
    }

    /// Writes into fresh blocks need none, and it would use up the cache whose burst they measure.
    pub fn needs_filling(&self) -> bool {
        let reads = self.points.iter().any(|point| point.op != Op::Write);
        self.options.existing.is_none() && (reads || !self.options.fresh_file)
    }

    /// The most tensors, each with its file, in one folder at any point.
    pub fn most_workers(&self) -> u64 {
        self.most(Point::workers)
    }

    /// The I/O threads that the command keeps.
    pub fn all_threads(&self) -> u64 {
        (self.dirs.len() as u64 * self.most_workers())
            .saturating_mul(self.most(|point| point.threads).into())
    }

    /// Several rounds are each shuffled, so that drift cannot favour a point.
    pub fn steps(&self, random: &mut fastrand::Rng) -> Vec<Step> {
        let mut points = self.points.clone();
        let round = |round| {
            if self.rounds > 1 && !self.keeps_points_apart {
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
        let RunOptions { size, file_size, .. } = self.options;
        self.points.iter().try_for_each(|point| conflicts::of_point(point, &self.options))?;
        if file_size < size {
            return Err(Refusal::FileSmallerThanTensor { file_size, size });
        }
        at_most(&[Setting::Size], size, LARGEST_FILE)?;
        at_most(&[Setting::FileSize], file_size, LARGEST_FILE)?;
        at_most(&[Setting::BlockSize], self.most(|point| point.block_size), LARGEST_BLOCK)?;
        at_most(&[Setting::QueueDepth], self.most(|point| point.queue_depth), MOST_DEPTH)?;
        let factors = &[Setting::Dirs, Setting::Procs, Setting::Threads];
        at_most(factors, self.all_threads(), MOST_THREADS)
    }
}

fn at_most<T: PartialOrd + Display>(
    factors: &'static [Setting],
    asked: T,
    limit: T,
) -> Result<(), Refusal> {
    if asked <= limit {
        return Ok(());
    }
    Err(Refusal::OverLimit { factors, asked: asked.to_string(), limit: limit.to_string() })
}

#[cfg(test)]
impl Request {
    /// From config keys and their values.
    pub fn of(pairs: &[(&str, &str)]) -> Result<Self, Refusal> {
        let flags = pairs.iter().filter_map(|(key, it)| super::config::as_flag(key, it).unwrap());
        let options = clap::Parser::parse_from(["aiobench".into()].into_iter().chain(flags));
        Self::resolve(vec![".".into()], options, Vec::new())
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
        assert!(matches!(refusal, Err(Refusal::OverLimit { factors: [Setting::Points, _], .. })));
    }
}
