//! The workload of `kv`: requests arrive at each DIR's tier, and load and store their files.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use itertools::Itertools;

use super::folder::TierFolder;
use super::threads::{Shared, Transfer};
use crate::engine::{IoStats, IoThread, now_ns, resident_share};
use crate::measure::pool::ThreadId;
use crate::measure::recorder::{Interval, Recorder};
use crate::measure::worker::Worker;
use crate::measure::workload::{Job, Layout, Workload};
use crate::measure::{POLL_INTERVAL, RunError, Setup};
use crate::model::engine::Engine;
use crate::model::fact::Fact;
use crate::model::geometry::Effective;
use crate::model::op::Direction::{self, Read, Write};
use crate::model::passes::Passes;
use crate::model::point::Point;
use crate::model::prose::two_digits;
use crate::model::run_options::RunLength;
use crate::model::size::KIB;
use crate::model::value::Value;
use crate::model::warning::{BEHIND_RATE, CPU_BOUND, Warning};
use crate::weights::kv_cache::RequestFiles;

/// Half of them prefer loads, and half stores.
pub const THREADS: u32 = 32;
const ALONE_SECONDS: f64 = 2.0;
const MOST_ALONE: u32 = 20;
const SATURATED_NS: u64 = 4_000_000_000;
/// How long loads may take after the last arrival, unless one alone takes a third of that.
const DRAIN_SECONDS: f64 = 5.0;
/// Its inode, its folders and their journal, which are no other program's I/O.
const METADATA_PER_FILE: u64 = 32 * KIB;

#[derive(Clone, Copy)]
pub struct Load {
    pub point: Point,
    pub arrivals: Arrivals,
    /// For each DIR. The time alone bounds those that come one by one.
    pub requests: u64,
}

#[derive(Clone, Copy)]
pub enum Arrivals {
    /// Each when the last has ended, and with no store.
    OneByOne,
    /// As single files in the requests' mix, which keeps all threads busy to the end.
    AllAtOnce,
    Random {
        per_second: f64,
    },
}

impl Load {
    /// For how long its requests arrive.
    pub fn seconds(&self) -> f64 {
        match self.arrivals {
            Arrivals::Random { per_second } => self.requests as f64 / per_second,
            Arrivals::OneByOne | Arrivals::AllAtOnce => 0.0,
        }
    }

    pub fn written(&self, files: &RequestFiles, dirs: usize) -> u64 {
        self.requests * files.stored_bytes() * dirs as u64
    }
}

pub struct Tier {
    /// For each worker.
    pub folders: Vec<TierFolder>,
    files: RequestFiles,
    prefixes: u64,
    name: String,
    pub loads: HashMap<Point, Load>,
    /// The requests per second at which the slowest DIR is saturated, once that is known.
    pub capacity: Option<f64>,
    lone_seconds: f64,
    has_prefixes: bool,
    /// The files that are stored after the prefixes, by their numbers.
    stored: std::ops::Range<u64>,
}

/// A transfer, the worker that gets it, and the queue that it joins.
type Submission = (usize, Direction, Transfer);

impl Tier {
    pub fn new(folders: Vec<TierFolder>, files: RequestFiles, prefixes: u64, name: String) -> Self {
        let (loads, capacity, lone_seconds, has_prefixes) = Default::default();
        let stored = prefixes * files.loaded..prefixes * files.loaded;
        Self { folders, files, prefixes, name, loads, capacity, lone_seconds, has_prefixes, stored }
    }

    fn load(&self) -> Transfer {
        let first = fastrand::u64(..self.prefixes) * self.files.loaded;
        Transfer { direction: Read, files: first..first + self.files.loaded, due_ns: None }
    }

    fn store(&mut self, count: u64) -> Transfer {
        self.stored.end += count;
        Transfer { direction: Write, files: self.stored.end - count..self.stored.end, due_ns: None }
    }

    /// In the order of their times, which count from the start. A store follows its request's
    /// prefill, and so has a time of its own.
    fn arriving(&mut self, requests: u64, per_second: f64) -> Vec<Submission> {
        let due = || Some((fastrand::f64() * requests as f64 / per_second * 1e9) as u64);
        let mut all = Vec::new();
        for _ in 0..requests {
            let store = Some(self.store(self.files.stored)).filter(|it| !it.files.is_empty());
            for worker in 0..self.folders.len() {
                let both = [self.load()].into_iter().chain(store.clone());
                all.extend(both.map(|it| (worker, it.direction, Transfer { due_ns: due(), ..it })));
            }
        }
        all.sort_by_key(|(.., transfer)| transfer.due_ns);
        all
    }

    /// All in one queue, or the threads would work off the loads and the stores at their own pace.
    fn file_by_file(&mut self, requests: u64) -> Vec<Submission> {
        let RequestFiles { loaded, stored, .. } = self.files;
        let stores_among = |files: u64| (files * stored).div_ceil(loaded + stored);
        let transfer = |number: u64| match stores_among(number + 1) > stores_among(number) {
            true => self.store(1),
            false => {
                let file = (number - stores_among(number)) % (self.prefixes * loaded);
                Transfer { direction: Read, files: file..file + 1, due_ns: None }
            }
        };
        let transfers = (0..requests * (loaded + stored)).map(transfer).collect();
        self.to_each(transfers)
    }

    fn to_each(&self, transfers: Vec<Transfer>) -> Vec<Submission> {
        let pairs = transfers.into_iter().cartesian_product(0..self.folders.len());
        pairs.map(|(transfer, worker)| (worker, Read, transfer)).collect()
    }

    /// One pass. Says whether it left work undone, `patience_ns` after the last submission.
    fn play(
        &self,
        job: &mut Job,
        submissions: Vec<Submission>,
        patience_ns: u64,
        recorder: &mut Recorder,
    ) -> Result<bool, RunError> {
        let (len, stop) = (self.files.file_bytes as usize, &job.setup.stop);
        let share = |(worker, folder): (&mut Worker, &TierFolder)| {
            let buffer = &mut worker.streams[0].buffer;
            let blocks = (0..buffer.capacity() / len).map(|block| block * len..(block + 1) * len);
            Arc::new(Shared::new(folder.names.clone(), buffer.lend(&blocks.collect_vec())))
        };
        let tiers = job.workers.iter_mut().zip(&self.folders).map(share).collect_vec();
        let ids = job.layout.threads();
        let task = |id: &ThreadId| {
            let (tier, stop) = (Arc::clone(&tiers[id.worker]), Arc::clone(stop));
            let preferred = Direction::BOTH[id.thread % 2];
            (*id, move |own: &mut IoThread| own.run_calls(&stop, |it| tier.serve(preferred, it)))
        };
        let (pending, start_ns) = (job.pool.start(ids.iter().map(task)), now_ns());
        for (worker, queue, transfer) in submissions {
            let due_ns = transfer.due_ns.map(|after| start_ns + after);
            let is_over = || stop.load(Ordering::Relaxed) || tiers.iter().any(|it| it.is_cut_off());
            while let Some(wait) = due_ns.and_then(|due| due.checked_sub(now_ns()))
                && !is_over()
            {
                let wait = Duration::from_nanos(wait);
                // A sample can take milliseconds.
                if wait < POLL_INTERVAL / 5 || !recorder.sample() {
                    std::thread::sleep(wait.min(POLL_INTERVAL));
                }
            }
            tiers[worker].submit(queue, Transfer { due_ns, ..transfer });
        }
        tiers.iter().for_each(|tier| tier.close(now_ns().saturating_add(patience_ns)));
        let results = job.pool.wait(pending, || _ = recorder.sample())?;
        let (stats, outcomes): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let faults = ids.iter().zip(outcomes).filter_map(|(id, it)| Some((id.worker, it.err()?)));
        RunError::worst(faults.map(|(at, it)| RunError::of_fault(it, &job.workers[at].path)))?;
        self.record(&ids.into_iter().zip(stats).collect_vec(), start_ns, recorder);
        Ok(tiers.iter().any(|tier| tier.is_cut_off()))
    }

    fn record(&self, stats: &[(ThreadId, IoStats)], start_ns: u64, recorder: &mut Recorder) {
        let mut intervals = Vec::new();
        for own in stats.chunk_by(|left, right| left.0.worker == right.0.worker) {
            let (id, mut sum) = (own[0].0, IoStats::NONE);
            own.iter().for_each(|(_, stats)| sum.add(stats));
            let (worker, end_ns) = (id.worker, sum.end_ns);
            let ways = Direction::BOTH.into_iter().zip(sum.bytes).filter(|(_, bytes)| *bytes > 0);
            intervals.extend(ways.map(|(direction, bytes)| Interval {
                worker,
                direction,
                start_ns,
                end_ns,
                bytes,
            }));
            let bytes = [0, sum.bytes[Write as usize] / self.files.file_bytes * METADATA_PER_FILE];
            recorder.add_untimed(&[(id, IoStats { bytes, ..IoStats::NONE })]);
        }
        // The requests of a load are one pass, since their spread shows in the latencies.
        recorder.add_pass(&mut intervals, recorder.passes().count() == 0);
        recorder.add_stats(stats);
    }
}

impl Workload for Tier {
    fn layout(&self, _setup: &Setup, point: &Point, _engine: Engine) -> Layout {
        let (Point { threads, block_size, .. }, len) = (*point, point.block_size.0 as usize);
        let slices = (0..threads as usize).map(|thread| thread * len..(thread + 1) * len);
        Layout {
            workers: self.folders.len(),
            slices: vec![slices.collect()],
            effective: Effective { threads, depth: 1, block_size },
            appends: true,
        }
    }

    fn written_per_pass(&self, _setup: &Setup, point: &Point) -> u64 {
        self.loads[point].written(&self.files, self.folders.len())
    }

    /// Leaves the prefixes in each folder, and nothing else. That is no pass of the load.
    fn warm_up(&mut self, job: &mut Job, _passes: f64, _: &mut Recorder) -> Result<(), RunError> {
        job.workers.iter_mut().for_each(|worker| worker.streams[0].fill_once());
        if !self.has_prefixes {
            let store = |file| Transfer { direction: Write, files: file..file + 1, due_ns: None };
            let stores = self.to_each((0..self.stored.start).map(store).collect());
            self.play(job, stores, u64::MAX, &mut Recorder::untimed(job.workers))?;
            job.pool.each(&job.layout.threads(), |thread| drop(thread.take_latencies()))?;
            self.has_prefixes = true;
        }
        for (folder, Worker { path, .. }) in self.folders.iter().zip(&*job.workers) {
            folder.remove(self.stored.clone()).map_err(|cause| {
                RunError::Failed(format!("cannot flush the file system of {path:?}: {cause}"))
            })?;
        }
        self.stored.end = self.stored.start;
        Ok(())
    }

    fn run(
        &mut self,
        job: &mut Job,
        _length: RunLength,
        recorder: &mut Recorder,
    ) -> Result<Option<Warning>, RunError> {
        let Load { arrivals, requests, .. } = self.loads[job.point];
        match arrivals {
            Arrivals::OneByOne => {
                let mut count = 0;
                while count < MOST_ALONE && recorder.passes().seconds() < ALONE_SECONDS {
                    count += 1;
                    self.play(job, self.to_each(vec![self.load()]), u64::MAX, recorder)?;
                }
                self.lone_seconds = recorder.passes().seconds() / f64::from(count);
                Ok(None)
            }
            Arrivals::AllAtOnce => {
                let submissions = self.file_by_file(requests);
                self.play(job, submissions, SATURATED_NS, recorder).map(|_| None)
            }
            Arrivals::Random { per_second } => {
                let patience_ns = (DRAIN_SECONDS.max(3.0 * self.lone_seconds) * 1e9) as u64;
                let submissions = self.arriving(requests, per_second);
                let is_behind = self.play(job, submissions, patience_ns, recorder)?
                    || self.capacity.is_some_and(|most| per_second > most);
                let message = format!(
                    "the disk cannot keep up with {} requests a second, so the load times include \
                     a backlog that grows for as long as they come; lower --arrival-rate",
                    two_digits(per_second)
                );
                Ok(is_behind.then(|| Warning::new(BEHIND_RATE, message)))
            }
        }
    }

    fn keeps_stopped_run(&self, _length: RunLength, _passes: &Passes) -> bool {
        false
    }

    fn cached_share(&self, _setup: &Setup, worker: &Worker) -> Option<f64> {
        let file = File::open(self.folders[worker.number].names.file(0)).ok()?;
        resident_share(&file, 0, self.files.file_bytes as usize)
    }

    fn adapt(&self, _point: &Point, warning: Warning) -> Option<Warning> {
        let cause = warning.message.split("; ").next().unwrap_or_default();
        match &*warning.code {
            // Random arrivals miss their mean rate by chance.
            BEHIND_RATE => None,
            CPU_BOUND => Some(Warning::new(CPU_BOUND, format!("{cause}; raise --block-tokens"))),
            _ => Some(warning),
        }
    }

    fn name(&self, point: &Point) -> Option<String> {
        Some(match self.loads[point].arrivals {
            Arrivals::OneByOne => "one request alone".into(),
            Arrivals::AllAtOnce => "saturation".into(),
            Arrivals::Random { per_second } => format!("{per_second} requests/s"),
        })
    }

    fn facts(&self, _point: &Point) -> Vec<(Fact, Value)> {
        vec![(Fact::Workload, self.name.clone().into())]
    }
}
