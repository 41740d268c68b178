//! The I/O threads, which live for the whole command, and the tasks that are handed to them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use itertools::iproduct;

use super::error::{RunError, gather};
use super::worker::Worker;
use crate::engine::IoThread;
use crate::host::cpus;

/// Small, so that thousands of threads fit under `ulimit -v`.
const STACK: usize = 256 << 10;

type Task = Box<dyn FnOnce(&mut IoThread) + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ThreadId {
    pub worker: usize,
    pub stream: usize,
    pub thread: usize,
}

impl ThreadId {
    /// One for each slice of each worker's streams, in sorted order.
    pub(super) fn all(workers: usize, slices: &[Vec<Range<usize>>]) -> Vec<Self> {
        let of_stream = |(worker, (stream, slices)): (usize, (usize, &Vec<_>))| {
            (0..slices.len()).map(move |thread| Self { worker, stream, thread })
        };
        iproduct!(0..workers, slices.iter().enumerate()).flat_map(of_stream).collect()
    }
}

pub struct Pool {
    inboxes: BTreeMap<ThreadId, mpsc::Sender<Task>>,
    threads: Vec<JoinHandle<()>>,
    stop: Arc<AtomicBool>,
    is_stuck: AtomicBool,
}

/// Tasks that are under way.
pub struct Pending<R> {
    answers: mpsc::Receiver<(usize, R)>,
    count: usize,
}

impl Pool {
    pub fn new(stop: Arc<AtomicBool>) -> Self {
        Self { inboxes: Default::default(), threads: Vec::new(), stop, is_stuck: false.into() }
    }

    /// Starts this thread of `worker`, unless it is running.
    pub(super) fn spawn(&mut self, id: ThreadId, worker: &Worker) -> Result<(), RunError> {
        if self.inboxes.contains_key(&id) {
            return Ok(());
        }
        let (inbox, tasks) = mpsc::channel::<Task>();
        let cpus = worker.place.cpus.clone();
        let work = move || {
            cpus.iter().for_each(cpus::confine_this_thread);
            // The default of 50 us would count in the latency of every paced request.
            let _ = rustix::thread::set_current_timer_slack(Some(std::num::NonZero::<u64>::MIN));
            let mut thread = IoThread::new(&[]);
            tasks.into_iter().for_each(|task| task(&mut thread));
        };
        let name = format!("io-{}-{}", id.worker * worker.streams.len() + id.stream, id.thread);
        let spawned = std::thread::Builder::new().name(name).stack_size(STACK).spawn(work);
        self.threads.push(spawned.map_err(|cause| {
            RunError::Failed(format!(
                "cannot start an I/O thread: {cause}; lower --threads, or raise ulimit -u"
            ))
        })?);
        self.inboxes.insert(id, inbox);
        Ok(())
    }

    /// Hands each task to its thread.
    pub fn start<R, F>(&self, tasks: impl IntoIterator<Item = (ThreadId, F)>) -> Pending<R>
    where
        R: Send + 'static,
        F: FnOnce(&mut IoThread) -> R + Send + 'static,
    {
        let (answer, answers) = mpsc::channel();
        let mut count = 0;
        for (id, task) in tasks {
            let (answer, index) = (answer.clone(), count);
            // A send fails only if the other side is gone, which `gather` notices.
            let task: Task = Box::new(move |thread| drop(answer.send((index, task(thread)))));
            let _ = self.inboxes[&id].send(task);
            count += 1;
        }
        Pending { answers, count }
    }

    /// Gives the results in the tasks' order. Calls `meanwhile` at least ten times a second.
    pub fn wait<R>(&self, tasks: Pending<R>, meanwhile: impl FnMut()) -> Result<Vec<R>, RunError> {
        let mut results = gather(&tasks.answers, tasks.count, &self.stop, meanwhile)
            .inspect_err(|_| self.is_stuck.store(true, Ordering::Relaxed))?;
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Runs the same task on each of these threads.
    pub fn each<R, F>(&self, threads: &[ThreadId], task: F) -> Result<Vec<R>, RunError>
    where
        R: Send + 'static,
        F: FnOnce(&mut IoThread) -> R + Send + Copy + 'static,
    {
        self.wait(self.start(threads.iter().map(|id| (*id, task))), || ())
    }
}

impl Drop for Pool {
    /// Lets the threads return their locked memory and AIO slots before the process ends.
    fn drop(&mut self) {
        self.inboxes.clear();
        if !*self.is_stuck.get_mut() {
            self.threads.drain(..).for_each(|thread| drop(thread.join()));
        }
    }
}
