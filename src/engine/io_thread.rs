//! One thread's queues onto its files, kept from point to point.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::buffer::Span;
use super::calls::Calls;
use super::errors::Fault;
use super::io_loop::{QueueOptions, ThreadState, run};
use super::latency::Latencies;
use super::libaio::AioQueue;
use super::queue::{Features, Files};
use super::source::Source;
use super::stats::IoStats;
use super::sync::SyncQueue;
use super::uring::Ring;
use crate::model::engine::Engine;
use crate::model::point::Poll;

pub struct IoThread {
    files: Files,
    /// One for each engine that has been used. The selected one comes last.
    queues: Vec<(Engine, OpenQueue)>,
    state: ThreadState,
}

/// Matched once per run, so that each source and engine get a loop of their own.
enum OpenQueue {
    Uring(Box<Ring>),
    Libaio(AioQueue),
    Sync,
}

impl IoThread {
    /// All the files lie in one DIR, for which this thread's requests are counted.
    pub fn new(files: &[Arc<File>]) -> Self {
        Self { files: files.into(), queues: Vec::new(), state: ThreadState::default() }
    }

    /// Other files close its queues.
    pub fn use_files(&mut self, files: Files) {
        if !Arc::ptr_eq(&self.files, &files) {
            (self.files, self.queues) = (files, Vec::new());
        }
    }

    /// Makes `engine` the one that runs use, with room for `depth` requests.
    pub fn select(&mut self, engine: Engine, depth: u32, poll: Poll) -> io::Result<()> {
        // One that does not fit is closed first, since two may exceed the kernel's limits.
        let kept = self.queues.extract_if(.., |(own, _)| *own == engine).next();
        let fitting = kept.map(|(_, queue)| queue).filter(|queue| match queue {
            OpenQueue::Uring(ring) => ring.serves(depth, poll),
            OpenQueue::Libaio(queue) => queue.serves(depth),
            OpenQueue::Sync => true,
        });
        let files = Arc::clone(&self.files);
        let queue = match (fitting, engine) {
            (Some(queue), _) => queue,
            (None, Engine::Auto) => unreachable!("auto is resolved before any queue is opened"),
            (None, Engine::Uring) => OpenQueue::Uring(Ring::new(files, depth, poll)?.into()),
            (None, Engine::Libaio) => OpenQueue::Libaio(AioQueue::new(files, depth)?),
            (None, Engine::Sync) => OpenQueue::Sync,
        };
        self.queues.push((engine, queue));
        Ok(())
    }

    /// Readies the memory that the next runs move, where the engine can.
    pub fn register(&mut self, span: &Span) -> io::Result<()> {
        match selected(&mut self.queues) {
            OpenQueue::Uring(ring) => ring.register(span),
            _ => Ok(()),
        }
    }

    pub fn unregister(&mut self) {
        for (_, queue) in &mut self.queues {
            if let OpenQueue::Uring(ring) = queue {
                ring.unregister();
            }
        }
    }

    pub fn features(&mut self) -> Features {
        match selected(&mut self.queues) {
            OpenQueue::Uring(ring) => ring.features(),
            _ => Features::PLAIN,
        }
    }

    /// The counts hold after a fault too.
    pub fn run(
        &mut self,
        span: Span,
        source: &mut impl Source,
        options: QueueOptions,
        stop: &AtomicBool,
    ) -> (IoStats, Result<(), Fault>) {
        let state = &mut self.state;
        let outcome = match selected(&mut self.queues) {
            OpenQueue::Uring(ring) => {
                run(&mut ring.queue(&span), span, source, options, state, stop)
            }
            OpenQueue::Libaio(queue) => run(queue, span, source, options, state, stop),
            OpenQueue::Sync => match SyncQueue::new(&self.files, options.is_mapped) {
                Ok(mut queue) => run(&mut queue, span, source, options, state, stop),
                Err(cause) => (IoStats::NONE, Err(Fault::Mapping(cause))),
            },
        };
        if let (_, Err(Fault::Stuck(_))) = outcome {
            // Its slots are stale, and closing it could wait for ever.
            std::mem::forget(std::mem::take(&mut self.queues));
        }
        outcome
    }

    /// As `run`, for work that is made of blocking calls.
    pub fn run_calls(
        &mut self,
        stop: &AtomicBool,
        work: impl FnOnce(&mut Calls) -> Result<(), Fault>,
    ) -> (IoStats, Result<(), Fault>) {
        Calls::count(&mut self.state.latencies, stop, work)
    }

    pub fn flush(&self) -> Result<(), Fault> {
        self.files.iter().try_for_each(|file| file.sync_all()).map_err(Fault::Flush)
    }

    /// By direction, those of the timed requests since the last call.
    pub fn take_latencies(&mut self) -> [Latencies; 2] {
        std::mem::take(&mut self.state.latencies)
    }
}

fn selected(queues: &mut [(Engine, OpenQueue)]) -> &mut OpenQueue {
    &mut queues.last_mut().expect("one was selected, and a stuck thread gets no work").1
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;
    use crate::engine::{Buffer, Io};
    use crate::model::op::Direction;
    use crate::model::point::Pages;

    fn kernel_offers(engine: Engine) -> bool {
        match engine {
            Engine::Uring => {
                io_uring::IoUring::new(1).is_ok_and(|ring| ring.params().is_feature_rw_cur_pos())
            }
            Engine::Libaio => std::path::Path::new("/proc/sys/fs/aio-max-nr").exists(),
            Engine::Sync | Engine::Auto => true,
        }
    }

    #[test]
    fn every_engine_reaches_a_second_file_and_offsets_past_four_gibibytes() {
        let (offset, len) = ((5 << 30) + 4096, 64 << 10);
        for engine in Engine::best_first() {
            // Sparse, so it takes no space.
            let file = Arc::new(tempfile::tempfile().unwrap());
            if !kernel_offers(engine) {
                crate::skip(&format!("the kernel does not offer {engine}"));
                continue;
            }
            let mut thread = IoThread::new(&[tempfile::tempfile().unwrap().into(), file.clone()]);
            thread.select(engine, 4, Poll::None).unwrap();
            let mut buffer = Buffer::new(len, Pages::Normal).unwrap();
            fastrand::Rng::with_seed(1).fill(buffer.bytes());
            let (sent, mut stored) = (buffer.bytes().to_vec(), vec![0; len]);
            for direction in [Direction::Write, Direction::Read] {
                let len = len as u32;
                let mut io = Some(Io { file: 1, offset, len, direction, buffer: 0, due_ns: None });
                let options = QueueOptions::untimed(len, 1);
                thread.run(buffer.lend_whole(), &mut io, options, &false.into()).1.unwrap();
                file.read_exact_at(&mut stored, offset).unwrap();
                assert!(stored == sent && buffer.bytes() == sent, "{engine} {direction}");
                buffer.bytes().fill(0);
            }
        }
    }
}
