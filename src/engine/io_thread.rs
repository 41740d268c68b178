//! One thread's queues onto its files, kept from point to point.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::buffer::Span;
use super::calls::Calls;
use super::errors::Fault;
use super::gpu::slice::GpuSlice;
use super::gpu::staged::{Copier, Staged};
use super::io_loop::{QueueOptions, ThreadState, run};
use super::latency::Latencies;
use super::libaio::AioQueue;
use super::queue::{Features, Files, Queue, Request};
use super::source::Source;
use super::stats::IoStats;
use super::sync::{self, SyncQueue};
use super::uring::Ring;
use crate::model::engine::Engine;
use crate::model::op::Direction;
use crate::model::point::{Memory, Poll};
use crate::sys::cuda::Stream;
use crate::sys::cufile::RegisteredFile;

const ROUTED: &str = "a thread is routed to a GPU only with a span that has one";

pub struct IoThread {
    files: Files,
    /// One for each engine that has been used. The selected one comes last.
    queues: Vec<(Engine, OpenQueue)>,
    state: ThreadState,
    memory: Memory,
    /// Made when it is first needed.
    stream: Option<Stream>,
    /// Its files as cuFile knows them, which `Memory::Gds` needs.
    pub gds_files: Vec<Arc<RegisteredFile>>,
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
        let (queues, state, stream, gds_files) = Default::default();
        Self { files: files.into(), queues, state, memory: Memory::Cpu, stream, gds_files }
    }

    /// Says where the requests end for spans that are paired with a GPU, which is always the same.
    pub fn route(&mut self, memory: Memory, span: &Span) -> io::Result<()> {
        if let (Some(gpu), None) = (span.gpu().filter(|_| memory != Memory::Cpu), &self.stream) {
            self.stream = Some(Stream::new(gpu.memory.context)?);
        }
        self.memory = memory;
        Ok(())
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
        let is_on_gpu = self.memory != Memory::Cpu && span.gpu().is_some();
        self.run_routed(is_on_gpu, span, source, options, stop)
    }

    /// As `run` for one pass, with one copy of the whole span before its writes or after its reads.
    pub fn run_with_one_copy(
        &mut self,
        way: Direction,
        span: Span,
        source: &mut impl Source,
        options: QueueOptions,
        stop: &AtomicBool,
    ) -> (IoStats, Result<(), Fault>) {
        // A stuck GPU or queue leaks it.
        let (mut stats, whole) = (IoStats::from_now(), ManuallyDrop::new(span.successor()));
        let copy = |own: &Self, when| match way == when {
            true => own.copy(&whole, way).map_err(Fault::Stuck),
            false => Ok(()),
        };
        let outcome = copy(self, Direction::Write).and_then(|()| {
            let (own, outcome) = self.run_routed(false, span, source, options, stop);
            stats.add(&own);
            outcome.and_then(|()| copy(self, Direction::Read))
        });
        if !matches!(outcome, Err(Fault::Stuck(_))) {
            drop(ManuallyDrop::into_inner(whole));
        }
        (stats.until_now(), outcome)
    }

    fn copy(&self, span: &Span, way: Direction) -> io::Result<()> {
        let (tensor, stream) = span.gpu().zip(self.stream.as_ref()).expect(ROUTED);
        let mut slice = GpuSlice::new(stream, &tensor.memory, span, None);
        // SAFETY: no request has the span, and the caller keeps it unless this succeeds.
        unsafe { slice.start(way, span.memory(), span.len()) }.and_then(|()| slice.finish())
    }

    fn run_routed(
        &mut self,
        is_on_gpu: bool,
        span: Span,
        source: &mut impl Source,
        options: QueueOptions,
        stop: &AtomicBool,
    ) -> (IoStats, Result<(), Fault>) {
        let (state, files) = (&mut self.state, &self.files);
        let outcome = match selected(&mut self.queues) {
            _ if is_on_gpu => self.run_on_gpu(span, source, options, stop),
            OpenQueue::Uring(ring) => {
                run(&mut ring.queue(&span), span, source, options, state, stop)
            }
            OpenQueue::Libaio(queue) => run(queue, span, source, options, state, stop),
            OpenQueue::Sync => match sync::on_files(files, options.is_mapped) {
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

    fn run_on_gpu(
        &mut self,
        span: Span,
        source: &mut impl Source,
        options: QueueOptions,
        stop: &AtomicBool,
    ) -> (IoStats, Result<(), Fault>) {
        let (tensor, stream) = span.gpu().cloned().zip(self.stream.as_ref()).expect(ROUTED);
        let mut slice = GpuSlice::new(stream, &tensor.memory, &span, source.restamps_gpu_after());
        if self.memory == Memory::Gds {
            let files = &self.gds_files;
            let call = |request: Request| slice.transfer(&files[request.file as usize], request);
            return run(&mut SyncQueue::new(call), span, source, options, &mut self.state, stop);
        }
        let disk: &mut dyn Queue = match selected(&mut self.queues) {
            OpenQueue::Uring(ring) => &mut ring.queue(&span),
            OpenQueue::Libaio(queue) => queue,
            OpenQueue::Sync => &mut match sync::on_files(&self.files, options.is_mapped) {
                Ok(queue) => queue,
                Err(cause) => return (IoStats::NONE, Err(Fault::Mapping(cause))),
            },
        };
        let largest_batch = options.largest_batch(source, disk);
        let (mut queue, options) = Staged::new(disk, slice, options, largest_batch);
        run(&mut queue, span, source, options, &mut self.state, stop)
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
