//! One rank's way through a step. It starts batches on its handles, and waits for them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::handle::Handle;
use super::source::{BatchSource, Ring};
use crate::deepspeed::traffic::{Action, Batch, PhaseTotal, Stage};
use crate::engine::{Fault, IoStats, IoThread, QueueOptions, now_ns};
use crate::measure::data::{DEDUPLICATION_UNIT, Data, SECTOR};
use crate::measure::pool::{Pending, Pool, ThreadId};
use crate::measure::recorder::Interval;
use crate::measure::worker::Worker;
use crate::measure::{POLL_INTERVAL, RunError, Setup};
use crate::model::geometry::Geometry;
use crate::model::op::Direction;
use crate::model::size::Size;

type Tasks = Pending<(IoStats, Result<(), Fault>)>;

pub struct Rank<'a> {
    setup: &'a Setup,
    pool: &'a Pool,
    worker: &'a mut Worker,
    handles: &'a [Handle],
    options: QueueOptions,
    /// For each handle.
    under_way: Vec<Option<Started>>,
    /// By direction, where the next file lies in the scratch file, and the furthest that one ended.
    cursors: [u64; 2],
    extents: [u64; 2],
    /// What this step's writes are stamped with.
    data: Data,
    pub intervals: Vec<Interval>,
    pub stats: BTreeMap<(ThreadId, Direction), IoStats>,
    pub phases: HashMap<&'static str, PhaseTotal>,
}

struct Started {
    tasks: Tasks,
    start_ns: u64,
    phase: &'static str,
    direction: Direction,
    weight: f64,
}

impl<'a> Rank<'a> {
    /// `step` counts from 1 over the whole command.
    pub fn new(
        (setup, pool): (&'a Setup, &'a Pool),
        worker: &'a mut Worker,
        handles: &'a [Handle],
        options: QueueOptions,
        step: u64,
    ) -> Self {
        worker.streams.iter_mut().for_each(|stream| stream.fill_once());
        let under_way = handles.iter().map(|_| None).collect();
        let data = Data { generation: step, ..worker.data };
        let (cursors, extents, intervals, stats, phases) = Default::default();
        Self {
            setup,
            pool,
            worker,
            handles,
            options,
            under_way,
            cursors,
            extents,
            data,
            intervals,
            stats,
            phases,
        }
    }

    /// Gives the seconds that it took, and those that they stand for where the stage is a sample.
    pub fn run(&mut self, stage: &Stage) -> Result<(f64, f64), RunError> {
        let (mut seconds, mut weighted) = (0.0, 0.0);
        let ran = stage.rounds.iter().try_for_each(|round| {
            let start = Instant::now();
            round.actions.iter().try_for_each(|action| self.act(action, round.weight))?;
            let length = start.elapsed().as_secs_f64();
            (seconds, weighted) = (seconds + length, weighted + length * round.weight);
            Ok(())
        });
        // After a fault, other handles may still be busy.
        let waits: Vec<_> = (0..self.handles.len()).map(|handle| self.wait(handle)).collect();
        RunError::worst([ran].into_iter().chain(waits).filter_map(Result::err))?;
        Ok((seconds, weighted))
    }

    fn act(&mut self, action: &Action, weight: f64) -> Result<(), RunError> {
        let start_ns = now_ns();
        match *action {
            Action::Start { handle, ref batch } => {
                let (tasks, &Batch { phase, direction, .. }) = (self.start(handle, batch), batch);
                self.under_way[handle] =
                    Some(Started { tasks, start_ns, phase, direction, weight });
                Ok(())
            }
            Action::Wait { handle } => self.wait(handle),
            Action::Compute { seconds } => {
                let end = Instant::now() + Duration::from_secs_f64(seconds);
                while let Some(left) = end.checked_duration_since(Instant::now()) {
                    if self.setup.stop.load(Ordering::Relaxed) {
                        return Err(RunError::Stopped);
                    }
                    std::thread::sleep(left.min(POLL_INTERVAL));
                }
                Ok(())
            }
            Action::Flush { phase } => {
                let flush = |thread: &mut IoThread| {
                    let (before, flushed) = (IoStats::from_now(), thread.flush());
                    (before.until_now(), flushed)
                };
                let tasks = self.pool.start([(self.thread(0, 0), flush)]);
                self.finish(
                    0,
                    Started { tasks, start_ns, phase, direction: Direction::Write, weight },
                )
            }
        }
    }

    /// The model's files lie one after another in the scratch file. Each thread takes its slice of
    /// each in turn, and waits for no other thread.
    fn start(&mut self, handle: usize, batch: &Batch) -> Tasks {
        let (alignment, way) = (self.setup.geometry.alignment, batch.direction as usize);
        let mut extents = vec![Vec::new(); self.handles[handle].slices().len()];
        for size in &batch.files {
            let tensor = Size(*size).round_up(alignment);
            let fits = self.cursors[way] + tensor.0 <= self.worker.file_size;
            let offset = if fits { self.cursors[way] } else { 0 };
            self.cursors[way] = offset + tensor.0;
            self.extents[way] = self.extents[way].max(self.cursors[way]);
            let slices = Geometry { alignment, tensor, regions: 1 }.slices(extents.len() as u32);
            for (own, slice) in extents.iter_mut().zip(slices) {
                own.push((offset + slice.start as u64, slice.len() as u64));
            }
        }
        let stamps = match self.setup.options.verify {
            true => (self.data, SECTOR),
            // A step may write to one place twice.
            false => (Data { seed: fastrand::u64(..), ..self.data }, DEDUPLICATION_UNIT),
        };
        let ring = self.handles[handle].ring(batch.direction);
        let source = |own| BatchSource::new(batch.direction, own, ring, stamps);
        self.submit(handle, extents.into_iter().map(source), self.options)
    }

    fn submit(
        &mut self,
        handle: usize,
        sources: impl Iterator<Item = BatchSource>,
        options: QueueOptions,
    ) -> Tasks {
        let Ring { block_size, .. } = self.handles[handle].whole_ring();
        let options = QueueOptions { block_size, ..options };
        let spans = self.worker.streams[handle].buffer.lend(&self.handles[handle].slices());
        self.pool.start(itertools::izip!(0.., spans, sources).map(|(number, span, mut source)| {
            let stop = Arc::clone(&self.setup.stop);
            let task = move |thread: &mut IoThread| thread.run(span, &mut source, options, &stop);
            (self.thread(handle, number), task)
        }))
    }

    fn wait(&mut self, handle: usize) -> Result<(), RunError> {
        let started = self.under_way.get_mut(handle).and_then(Option::take);
        started.map_or(Ok(()), |started| self.finish(handle, started))
    }

    fn finish(&mut self, handle: usize, started: Started) -> Result<(), RunError> {
        let Started { tasks, start_ns, phase, direction, weight } = started;
        let (mut all, mut errors) = (IoStats::NONE, Vec::new());
        for (number, (stats, outcome)) in self.pool.wait(tasks, || ())?.into_iter().enumerate() {
            let key = (self.thread(handle, number), direction);
            self.stats.entry(key).or_insert(IoStats::NONE).add(&stats);
            all.add(&stats);
            errors.extend(outcome.err().map(|fault| RunError::of_fault(fault, &self.worker.path)));
        }
        let (end_ns, bytes) = (all.end_ns.max(start_ns), all.bytes[direction as usize]);
        self.intervals.push(Interval {
            worker: self.worker.number,
            direction,
            start_ns,
            end_ns,
            bytes,
        });
        let total = self.phases.entry(phase).or_default();
        total.seconds += (end_ns - start_ns) as f64 / 1e9 * weight;
        total.bytes += bytes;
        RunError::worst(errors)
    }

    /// Reads back and checks all of the scratch file that the step has used. Adds to `stats`.
    pub fn verify(&mut self, stats: &mut Vec<(ThreadId, IoStats)>) -> Result<(), RunError> {
        let (written, handle) = (self.extents[Direction::Write as usize], self.handles[0]);
        let used = written.max(self.extents[Direction::Read as usize]);
        for (part, data) in [(0..written, self.data), (written..used, self.worker.data)] {
            for offset in part.clone().step_by(handle.bytes().0 as usize) {
                let len = handle.bytes().0.min(part.end - offset) as usize;
                let source = |slice: std::ops::Range<usize>| {
                    let extent = (
                        offset + slice.start as u64,
                        slice.end.min(len).saturating_sub(slice.start) as u64,
                    );
                    BatchSource::new(
                        Direction::Read,
                        vec![extent],
                        handle.whole_ring(),
                        (data, SECTOR),
                    )
                };
                self.worker.streams[0].spoil();
                let options = QueueOptions { is_timed: false, ..self.options };
                let tasks = self.submit(0, handle.slices().into_iter().map(source), options);
                let mut errors = Vec::new();
                for (own, outcome) in self.pool.wait(tasks, || ())? {
                    stats.push((self.thread(0, 0), own));
                    errors
                        .extend(outcome.err().map(|it| RunError::of_fault(it, &self.worker.path)));
                }
                RunError::worst(errors)?;
                let checked =
                    Data { offset, ..data }.check(&self.worker.streams[0].buffer.bytes()[..len]);
                checked.map_err(|mismatch| RunError::of_mismatch(mismatch, &self.worker.path))?;
            }
        }
        Ok(())
    }

    fn thread(&self, stream: usize, thread: usize) -> ThreadId {
        ThreadId { worker: self.worker.number, stream, thread }
    }
}
