//! Adds up what the threads did, for the whole run and for each direction, DIR and worker.

use std::collections::BTreeMap;
use std::time::Duration;

use super::pool::ThreadId;
use super::self_check::Monitor;
use super::worker::Worker;
use crate::engine::{IoStats, Latencies};
use crate::model::latency::Latency;
use crate::model::measurement::{DirTiming, Timing};
use crate::model::op::Direction;
use crate::model::passes::{Pass, Passes};

/// The kernel's own threads work for both directions, and cannot be told apart. Unless our threads
/// used this share of the CPU time, that of each direction is unknown.
const LEAST_ATTRIBUTED_CPU: f64 = 0.9;

/// A time in which one thread had requests of one direction to do, on the clock of `now_ns`.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub worker: usize,
    pub direction: Direction,
    pub start_ns: u64,
    pub end_ns: u64,
    pub bytes: u64,
}

pub struct Recorder<'a> {
    /// For each worker.
    dirs: Vec<usize>,
    whole: Totals,
    /// By direction.
    sides: [Totals; 2],
    thread_cpu: BTreeMap<ThreadId, Duration>,
    process_cpu: Duration,
    /// For each DIR, with those of verification.
    pub(super) moved_bytes: Vec<u64>,
    /// `None` in a warm-up.
    pub(super) monitor: Option<Monitor<'a>>,
}

/// Of both directions, or of one.
#[derive(Clone, Default)]
struct Totals {
    first_start_ns: Option<u64>,
    passes: Passes,
    busy: Busy,
    dirs: Vec<(Busy, DirTiming)>,
    workers: Vec<Busy>,
    thread_cpu: Duration,
}

/// The length of the union of intervals that come in the order of their starts.
#[derive(Clone, Copy, Default)]
struct Busy {
    end_ns: u64,
    length_ns: u64,
}

impl Busy {
    fn cover(&mut self, interval: &Interval) {
        self.length_ns += interval.end_ns.saturating_sub(interval.start_ns.max(self.end_ns));
        self.end_ns = self.end_ns.max(interval.end_ns);
    }

    fn take_seconds(&mut self) -> f64 {
        std::mem::take(&mut self.length_ns) as f64 / 1e9
    }
}

impl<'a> Recorder<'a> {
    pub(super) fn new(workers: &[Worker], monitor: Monitor<'a>) -> Self {
        Self { monitor: Some(monitor), ..Self::untimed(workers) }
    }

    pub fn untimed(workers: &[Worker]) -> Self {
        Self::of_dirs(workers.iter().map(|worker| worker.dir).collect())
    }

    fn of_dirs(dirs: Vec<usize>) -> Self {
        let dir_count = dirs.iter().max().map_or(0, |last| last + 1);
        let whole = Totals {
            dirs: vec![Default::default(); dir_count],
            workers: vec![Busy::default(); dirs.len()],
            ..Totals::default()
        };
        Self {
            dirs,
            sides: [whole.clone(), whole.clone()],
            whole,
            thread_cpu: BTreeMap::new(),
            process_cpu: Duration::ZERO,
            moved_bytes: vec![0; dir_count],
            monitor: None,
        }
    }

    /// Whether the run is measured, rather than a warm-up.
    pub fn is_timed(&self) -> bool {
        self.monitor.is_some()
    }

    pub fn passes(&self) -> &Passes {
        &self.whole.passes
    }

    /// The passes' time, or what a known limit allows for their bytes if that is longer.
    pub fn seconds_with_credit(&mut self) -> f64 {
        let bytes = self.sides.each_ref().map(|side| side.passes.bytes());
        let allowed = self.monitor.as_mut().map_or(0.0, |it| it.seconds_allowed_for(bytes));
        self.passes().seconds().max(allowed)
    }

    /// When the last request completed.
    pub(super) fn end_ns(&self) -> u64 {
        self.whole.busy.end_ns
    }

    /// A pass lasts as long as any of its intervals does, apart from time that the one before it
    /// has taken. One that is not whole counts in the totals, but not in the spread.
    pub fn add_pass(&mut self, intervals: &mut [Interval], is_whole: bool) {
        intervals.sort_unstable_by_key(|interval| interval.start_ns);
        self.whole.add_pass(intervals.iter(), &self.dirs, is_whole);
        for (side, direction) in self.sides.iter_mut().zip(Direction::BOTH) {
            let own = intervals.iter().filter(|interval| interval.direction == direction);
            side.add_pass(own, &self.dirs, is_whole);
        }
    }

    /// Takes the counts of the tasks that made up one period of timed I/O.
    pub fn add_stats(&mut self, tasks: &[(ThreadId, IoStats)]) {
        for (id, stats) in tasks {
            let dir = self.dirs[id.worker];
            *self.thread_cpu.entry(*id).or_default() += stats.thread_cpu;
            self.whole.dirs[dir].1.requests += stats.requests.iter().sum::<u64>();
            for (way, side) in self.sides.iter_mut().enumerate() {
                side.dirs[dir].1.requests += stats.requests[way];
                if stats.requests[1 - way] == 0 && stats.requests[way] > 0 {
                    side.thread_cpu += stats.thread_cpu;
                }
            }
        }
        let first = tasks.iter().map(|(_, stats)| stats.cpu_at_start).min();
        let last = tasks.iter().map(|(_, stats)| stats.cpu_at_end).max();
        self.process_cpu += last.unwrap_or_default().saturating_sub(first.unwrap_or_default());
        self.add_untimed(tasks);
    }

    /// For I/O between passes, which the self-check must not take for another program's.
    pub fn add_untimed(&mut self, tasks: &[(ThreadId, IoStats)]) {
        for (id, stats) in tasks {
            self.moved_bytes[self.dirs[id.worker]] += stats.bytes.iter().sum::<u64>();
        }
    }

    /// Reads the drives' counters and temperatures if that is due, and says whether it was.
    pub fn sample(&mut self) -> bool {
        self.monitor.as_mut().is_some_and(Monitor::sample_if_due)
    }

    /// `latencies` are those of each thread, by direction. `None` if a direction moved nothing in
    /// some DIR.
    pub(super) fn finish(
        self,
        ways: &[Direction],
        latencies: &[(ThreadId, [Latencies; 2])],
        has_cpu_counted: bool,
    ) -> Option<Timing> {
        let cpu = has_cpu_counted.then_some(self.process_cpu.as_secs_f64());
        let timing = |totals: &Totals, ways: &[Direction], cpu_seconds| {
            let mut of_dirs = vec![Latency::default(); totals.dirs.len()];
            for ((id, own), way) in itertools::iproduct!(latencies, ways) {
                of_dirs[self.dirs[id.worker]].add(&own[*way as usize].summary());
            }
            Timing { cpu_seconds, ..totals.timing(&of_dirs) }
        };
        let mut dirs = ways.iter().flat_map(|way| &self.sides[*way as usize].dirs);
        if dirs.any(|(_, dir)| dir.bytes == 0) {
            return None;
        }
        let mut whole = timing(&self.whole, ways, cpu);
        if ways.len() > 1 {
            let own = self.sides.each_ref().map(|side| side.thread_cpu.as_secs_f64());
            let is_known = cpu.is_some_and(|all| own[0] + own[1] >= LEAST_ATTRIBUTED_CPU * all);
            let side = |way: &Direction| {
                timing(&self.sides[*way as usize], &[*way], is_known.then_some(own[*way as usize]))
            };
            whole.sides = ways.iter().map(side).collect();
        }
        let busiest = self.thread_cpu.values().max().map_or(0.0, Duration::as_secs_f64);
        whole.kernel_stats.busiest_thread_percent =
            (100.0 * busiest / whole.passes.seconds()).min(100.0);
        Some(whole)
    }
}

impl Totals {
    fn add_pass<'a>(
        &mut self,
        sorted: impl Iterator<Item = &'a Interval>,
        dirs: &[usize],
        is_whole: bool,
    ) {
        let mut sorted = sorted.peekable();
        let Some(start_ns) = sorted.peek().map(|it| it.start_ns.max(self.busy.end_ns)) else {
            return;
        };
        let mut dir_bytes = vec![0; self.dirs.len()];
        for interval in sorted {
            let (dir, worker) = (dirs[interval.worker], interval.worker);
            for busy in [&mut self.busy, &mut self.dirs[dir].0, &mut self.workers[worker]] {
                busy.cover(interval);
            }
            dir_bytes[dir] += interval.bytes;
        }
        for ((busy, dir), &bytes) in self.dirs.iter_mut().zip(&dir_bytes) {
            let seconds = busy.take_seconds();
            (dir.seconds, dir.bytes) = (dir.seconds + seconds, dir.bytes + bytes);
            if is_whole && bytes > 0 {
                dir.lengths.add(seconds / bytes as f64);
            }
        }
        let start = (start_ns - *self.first_start_ns.get_or_insert(start_ns)) as f64 / 1e9;
        let pass = Pass { start, seconds: self.busy.take_seconds(), bytes: dir_bytes.iter().sum() };
        if is_whole && pass.bytes > 0 {
            self.passes.add(pass)
        } else {
            self.passes.add_partial(pass)
        }
    }

    /// `latencies` are those of each DIR.
    fn timing(&self, latencies: &[Latency]) -> Timing {
        let slowest_worker = self.workers.iter().map(|busy| busy.length_ns).max().unwrap_or(0);
        let dir = |((_, dir), latencies): (&(Busy, DirTiming), &Latency)| DirTiming {
            latency: latencies.clone(),
            ..*dir
        };
        let mut all = Latency::default();
        latencies.iter().for_each(|own| all.add(own));
        Timing {
            passes: self.passes.clone(),
            task_seconds: self.passes.seconds().min(slowest_worker as f64 / 1e9),
            dirs: self.dirs.iter().zip(latencies).map(dir).collect(),
            latency: all,
            ..Timing::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::op::Direction::{Read, Write};
    use crate::model::size::GIB;

    /// A worker, a direction, the start and end in seconds, and GiB.
    type Moved = (usize, Direction, u64, u64, u64);

    fn timing(dirs: &[usize], ways: &[Direction], passes: &[&[Moved]]) -> Timing {
        let mut recorder = Recorder::of_dirs(dirs.into());
        for pass in passes {
            let interval = |&(worker, direction, start, end, gib): &Moved| {
                let [start_ns, end_ns] = [start, end].map(|seconds| seconds * 1_000_000_000);
                Interval { worker, direction, start_ns, end_ns, bytes: gib * GIB }
            };
            recorder.add_pass(&mut Vec::from_iter(pass.iter().map(interval)), true);
        }
        recorder.finish(ways, &[], true).unwrap()
    }

    fn dir_speeds(timing: &Timing) -> Vec<f64> {
        timing.dirs.iter().map(DirTiming::speed).collect()
    }

    #[test]
    fn time_between_passes_is_left_out_and_time_that_they_share_counts_once() {
        let timing = timing(
            &[0, 1],
            &[Read],
            &[
                &[(0, Read, 0, 1, 1), (1, Read, 0, 4, 1)],
                &[(0, Read, 3, 4, 1), (1, Read, 3, 8, 1)],
                &[(0, Read, 20, 21, 1), (1, Read, 20, 24, 1)],
            ],
        );
        let passes = timing.passes.entries().iter().map(|pass| (pass.start, pass.seconds));
        assert_eq!(Vec::from_iter(passes), [(0.0, 4.0), (4.0, 4.0), (20.0, 4.0)]);
        assert_eq!((timing.speed(), dir_speeds(&timing)), (0.5, vec![1.0, 0.25]));
    }

    #[test]
    fn uneven_folders_and_directions_each_get_their_own_bytes_and_time() {
        let reads = [(0, Read, 0, 2, 4), (1, Read, 0, 1, 4), (2, Read, 1, 2, 4)];
        let writes = [(0, Write, 6, 7, 1), (1, Write, 6, 10, 1)];
        let timing = timing(&[0, 1, 0], &[Read, Write], &[&[&reads[..], &writes].concat()]);
        assert_eq!((timing.passes.bytes() / GIB, timing.passes.seconds()), (14, 6.0));
        assert_eq!((timing.sides[0].speed(), timing.sides[1].speed()), (6.0, 0.5));
        assert_eq!((dir_speeds(&timing.sides[0]), timing.task_seconds), (vec![4.0, 4.0], 5.0));
        assert_eq!(dir_speeds(&timing.sides[1]), [1.0, 0.25]);
    }
}
