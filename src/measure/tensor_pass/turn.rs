//! A turn: every thread runs its source for some passes, with no pause.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use itertools::{Itertools, izip};

use super::barrier::PassBarrier;
use super::source::{Sample, Sampling, Slice, SliceSource};
use crate::engine::{IoStats, IoThread, QueueOptions};
use crate::measure::error::RunError;
use crate::measure::paced::{Paced, Schedule};
use crate::measure::pool::ThreadId;
use crate::measure::recorder::{Interval, Recorder};
use crate::measure::workload::Job;
use crate::model::op::Direction;

pub struct Turn {
    /// Worker after worker, each with all its threads.
    pub tasks: Vec<(ThreadId, Slice, Option<Schedule>)>,
    /// For each DIR, or for none. Different volumes do not wait for each other between passes,
    /// since the faster one would rest. They must then have a count of passes, and no time.
    pub volumes: Vec<usize>,
    pub options: QueueOptions,
    pub most_passes: u64,
    /// No pass begins later than this after the first.
    pub length_ns: u64,
    /// Whether writers end with a flush of their file.
    pub flushes: bool,
    /// Whether the readers go on for just as long as the writers do.
    pub follows_writers: bool,
}

/// What each task did, which holds after an error too.
type Ended = (Vec<(ThreadId, IoStats)>, Result<(), RunError>);

impl Turn {
    /// Gives `recorder` the passes as they end. `is_done` is asked once a second.
    pub fn run(
        self,
        job: &mut Job,
        mut recorder: Option<&mut Recorder>,
        mut is_done: impl FnMut(&Recorder) -> bool,
    ) -> Result<Ended, RunError> {
        let Self { tasks, volumes, options, most_passes, length_ns, flushes, follows_writers } =
            self;
        let volume_of = |id: &ThreadId| volumes.get(job.workers[id.worker].dir).copied();
        let task_volumes = tasks.iter().map(|(id, ..)| volume_of(id)).collect_vec();
        let barrier = |(volume, threads)| {
            (volume, Arc::new(PassBarrier::new(threads, most_passes, length_ns)))
        };
        let barriers: HashMap<_, _> =
            task_volumes.iter().counts().into_iter().map(barrier).collect();
        let is_over = Arc::new(AtomicBool::new(false));
        let is_by_the_clock = tasks.iter().any(|(_, it, _)| it.sampling == Sampling::ByTheClock);
        let ways = |slice: &Slice| [slice.read_len > 0, slice.writes()];
        let owners: Vec<_> = tasks.iter().map(|(id, slice, _)| (*id, ways(slice))).collect();
        let writers = tasks.iter().filter(|(_, slice, _)| slice.writes()).count();
        let writing = Arc::new((AtomicUsize::new(writers), AtomicBool::new(false)));
        let (slices, (sender, samples)) = (&job.layout.slices[0], mpsc::channel());
        let mut spans = Vec::new();
        for own in tasks.chunks(slices.len()) {
            let (id, writers) = (own[0].0, own.iter().filter(|(_, slice, _)| slice.writes()));
            let unfinished = Arc::new(AtomicUsize::new(writers.count()));
            let own = job.workers[id.worker].streams[0].buffer.lend(slices);
            spans.extend(own.into_iter().map(|span| (span, Arc::clone(&unfinished))));
        }
        let mut started = Vec::new();
        for (task, (id, slice, schedule), (span, unfinished)) in izip!(0.., tasks, spans) {
            let (writes, writing) = (slice.writes(), Arc::clone(&writing));
            let barrier = Arc::clone(&barriers[&task_volumes[task]]);
            let mut source = SliceSource::new(slice, barrier, task, sender.clone());
            let (stop, is_over) = (Arc::clone(&job.setup.stop), Arc::clone(&is_over));
            started.push((id, move |thread: &mut IoThread| {
                let (writers_left, has_writing_ended) = &*writing;
                let end = if follows_writers && !writes { has_writing_ended } else { &*is_over };
                let (mut stats, mut outcome) = match schedule {
                    Some(schedule) => thread.run(
                        span,
                        &mut Paced::new(&mut source, schedule, end),
                        options,
                        &stop,
                    ),
                    None => thread.run(span, &mut source, options, &stop),
                };
                // The last of a file's threads flushes for all of them.
                let flushes = flushes && writes && outcome.is_ok();
                if flushes && unfinished.fetch_sub(1, Ordering::AcqRel) == 1 {
                    outcome = thread.flush();
                    stats = stats.until_now();
                }
                is_over.fetch_or(outcome.is_err(), Ordering::Relaxed);
                if writes && writers_left.fetch_sub(1, Ordering::AcqRel) == 1 {
                    has_writing_ended.store(true, Ordering::Relaxed);
                }
                source.finish(stats.end_ns);
                (stats, outcome)
            }));
        }

        let mut backlog = Backlog { queues: vec![VecDeque::new(); owners.len()], owners: &owners };
        let results = job.pool.wait(job.pool.start(started), || {
            let Some(recorder) = recorder.as_deref_mut() else { return };
            backlog.record_whole_passes(samples.try_iter(), recorder);
            if is_by_the_clock {
                backlog.record_all(recorder, true);
            }
            if recorder.sample() && is_done(recorder) && barriers.len() == 1 {
                is_over.store(true, Ordering::Relaxed);
            }
            if is_over.load(Ordering::Relaxed) {
                barriers.values().for_each(|barrier| barrier.close());
            }
        })?;
        if let Some(recorder) = recorder {
            backlog.record_whole_passes(samples.try_iter(), recorder);
            backlog.record_all(recorder, is_by_the_clock && recorder.passes().count() == 0);
        }
        let (mut stats, mut errors) = (Vec::new(), Vec::new());
        for ((id, _), (own, outcome)) in owners.iter().zip(results) {
            stats.push((*id, own));
            errors.extend(
                outcome.err().map(|it| RunError::of_fault(it, &job.workers[id.worker].path)),
            );
        }
        Ok((stats, RunError::worst(errors)))
    }
}

/// For each task, its samples of the passes that some other task has yet to end.
struct Backlog<'a> {
    queues: Vec<VecDeque<Sample>>,
    /// With whether it goes each way. A time in which one way had no request counts for it too.
    owners: &'a [(ThreadId, [bool; 2])],
}

impl Backlog<'_> {
    fn record_whole_passes(&mut self, new: impl Iterator<Item = Sample>, recorder: &mut Recorder) {
        new.for_each(|sample| self.queues[sample.task].push_back(sample));
        while self.queues.iter().all(|queue| queue.front().is_some_and(|first| first.is_whole)) {
            let pass: Vec<_> = self.queues.iter_mut().filter_map(VecDeque::pop_front).collect();
            recorder.add_pass(&mut self.intervals(&pass), true);
        }
    }

    /// As one pass.
    fn record_all(&mut self, recorder: &mut Recorder, is_whole: bool) {
        recorder.add_pass(&mut self.intervals(self.queues.iter().flatten()), is_whole);
        self.queues.iter_mut().for_each(VecDeque::clear);
    }

    fn intervals<'a>(&self, samples: impl IntoIterator<Item = &'a Sample>) -> Vec<Interval> {
        let intervals = |&Sample { task, start_ns, end_ns, bytes, .. }| {
            let (ThreadId { worker, .. }, ways) = self.owners[task];
            let sides =
                Direction::BOTH.into_iter().zip(bytes).filter(move |it| ways[it.0 as usize]);
            sides.map(move |(direction, bytes)| Interval {
                worker,
                direction,
                start_ns,
                end_ns,
                bytes,
            })
        };
        samples.into_iter().flat_map(intervals).collect()
    }
}
