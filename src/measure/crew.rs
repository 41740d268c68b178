//! The I/O threads. Each owns a station for the whole command.

use std::fs::File;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use super::supervise::{RunError, gather};
use crate::engine::Station;
use crate::host::cpus;
use crate::model::engine::Engine;
use crate::model::placement::NumberSet;
use crate::model::point::Poll;

/// Small, so that thousands of threads fit under `ulimit -v`.
const STACK: usize = 256 << 10;

type Task = Box<dyn FnOnce(&mut Station) + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seat {
    pub lane: usize,
    pub thread: usize,
}

pub struct Crew {
    /// By lane, then by thread.
    inboxes: Vec<Vec<mpsc::Sender<Task>>>,
    threads: Vec<JoinHandle<()>>,
    stop: Arc<AtomicBool>,
    is_stuck: bool,
}

/// Tasks that are under way.
pub struct Pending<R> {
    answers: mpsc::Receiver<(usize, R)>,
    count: usize,
}

impl Crew {
    pub fn new(lanes: usize, stop: Arc<AtomicBool>) -> Self {
        Self { inboxes: vec![Vec::new(); lanes], threads: Vec::new(), stop, is_stuck: false }
    }

    /// Gives the lane at least this many threads.
    pub fn staff(
        &mut self,
        lane: usize,
        threads: usize,
        file: &Arc<File>,
        cpus: Option<&NumberSet>,
    ) -> Result<(), RunError> {
        for thread in self.inboxes[lane].len()..threads {
            let (inbox, tasks) = mpsc::channel::<Task>();
            let (file, cpus) = (Arc::clone(file), cpus.cloned());
            let work = move || {
                cpus.iter().for_each(cpus::confine_this_thread);
                let mut station = Station::new(file);
                tasks.into_iter().for_each(|task| task(&mut station));
            };
            let builder =
                std::thread::Builder::new().name(format!("io-{lane}-{thread}")).stack_size(STACK);
            self.threads.push(builder.spawn(work).map_err(|cause| {
                RunError::Failed(format!(
                    "cannot start an I/O thread: {cause}; lower --threads, or raise ulimit -u"
                ))
            })?);
            self.inboxes[lane].push(inbox);
        }
        Ok(())
    }

    pub fn open_queues(
        &mut self,
        seats: &[Seat],
        engine: Engine,
        depth: u32,
        poll: Poll,
    ) -> Result<(), RunError> {
        let opened = self.each(seats, move |station| station.select(engine, depth, poll))?;
        opened.into_iter().collect::<std::io::Result<()>>().map_err(|cause| {
            let queues = format!("{} {engine} queues of depth {depth}", seats.len());
            RunError::Failed(format!(
                "cannot open {queues}: {cause}; lower --threads or --queue-depth"
            ))
        })
    }

    /// Runs each task on its seat's thread, and gives the results in the tasks' order.
    pub fn run<R, F>(
        &mut self,
        tasks: impl IntoIterator<Item = (Seat, F)>,
    ) -> Result<Vec<R>, RunError>
    where
        R: Send + 'static,
        F: FnOnce(&mut Station) -> R + Send + 'static,
    {
        let pending = self.start(tasks);
        self.wait(pending)
    }

    /// The first half of `run`.
    pub fn start<R, F>(&self, tasks: impl IntoIterator<Item = (Seat, F)>) -> Pending<R>
    where
        R: Send + 'static,
        F: FnOnce(&mut Station) -> R + Send + 'static,
    {
        let (answer, answers) = mpsc::channel();
        let mut count = 0;
        for (seat, task) in tasks {
            let (answer, index) = (answer.clone(), count);
            // A send fails only if the other side is gone, which `gather` notices.
            let task: Task = Box::new(move |station| drop(answer.send((index, task(station)))));
            let _ = self.inboxes[seat.lane][seat.thread].send(task);
            count += 1;
        }
        Pending { answers, count }
    }

    pub fn wait<R>(&mut self, pending: Pending<R>) -> Result<Vec<R>, RunError> {
        let mut results = gather(&pending.answers, pending.count, &self.stop)
            .inspect_err(|_| self.is_stuck = true)?;
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// As `run`, with the same task for every seat.
    pub fn each<R, F>(&mut self, seats: &[Seat], task: F) -> Result<Vec<R>, RunError>
    where
        R: Send + 'static,
        F: FnOnce(&mut Station) -> R + Send + Copy + 'static,
    {
        self.run(seats.iter().map(|seat| (*seat, task)))
    }
}

impl Drop for Crew {
    /// Lets the threads return their locked memory and AIO slots before the process ends.
    fn drop(&mut self) {
        self.inboxes.clear();
        if !self.is_stuck {
            self.threads.drain(..).for_each(|thread| drop(thread.join()));
        }
    }
}
