//! The workload of `load`: in each pass, all ranks load the model cold with one loader.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use itertools::Itertools;

use super::blocks::{BlockSource, Blocks};
use super::files::ModelFile;
use super::loader::Loader;
use super::reader::{Device, Reader, header};
use crate::engine::queue::Files;
use crate::engine::{Buffer, Calls, Fault, IoStats, IoThread, QueueOptions, Span, files, now_ns};
use crate::measure::recorder::{Interval, Recorder};
use crate::measure::worker::Worker;
use crate::measure::workload::{Job, Layout, Workload};
use crate::measure::{RunError, Setup, data};
use crate::model::engine::Engine;
use crate::model::fact::Fact;
use crate::model::geometry::Effective;
use crate::model::op::Direction;
use crate::model::passes::Passes;
use crate::model::point::{Pages, Point};
use crate::model::refusal::Refusal;
use crate::model::run_options::RunLength;
use crate::model::size::{KIB, MIB, Size};
use crate::model::value::Value;
use crate::model::warning::{CPU_BOUND, Warning};

/// Of a rank. The larger is more than a CPU's cache.
const DEVICE_BYTES: [u64; 2] = [2 * MIB, 256 * MIB];

type Outcome = (IoStats, Result<(), Fault>);

pub struct Loading {
    model: Arc<[ModelFile]>,
    loaders: Vec<(Loader, Point)>,
    /// For each rank.
    devices: Vec<Buffer>,
}

/// What the threads of a rank share during one load.
struct Rank {
    loader: Loader,
    opened: Files,
    blocks: Arc<Blocks>,
    options: QueueOptions,
    next_file: AtomicUsize,
    /// How many ranks have yet to end.
    loading: Arc<AtomicUsize>,
    arrivals: Mutex<mpsc::Receiver<u64>>,
    stop: Arc<AtomicBool>,
}

impl Loading {
    /// For each rank.
    pub fn device_bytes(model_bytes: u64, ranks: u32) -> Size {
        let [least, most] = DEVICE_BYTES;
        Size((model_bytes / u64::from(ranks)).clamp(least, most).next_multiple_of(least))
    }

    pub fn new(
        model: Vec<ModelFile>,
        loaders: Vec<(Loader, Point)>,
        workers: &[Worker],
    ) -> Result<Self, Refusal> {
        let bytes = model.iter().map(|own| own.shard.len).sum();
        let size = Self::device_bytes(bytes, workers.len() as u32);
        let device = |worker: &Worker| {
            let mut buffer = Buffer::new(size.0 as usize, Pages::Normal)
                .map_err(|cause| Refusal::NoMemory { size, cause })?;
            data::touch(&mut buffer, &worker.place);
            Ok(buffer)
        };
        Ok(Self {
            model: model.into(),
            loaders,
            devices: workers.iter().map(device).try_collect()?,
        })
    }

    fn loader(&self, point: &Point) -> Loader {
        self.loaders.iter().find(|(_, own)| own == point).expect("each point is a loader's").0
    }

    fn blocks(&self, job: &Job, rank: (u32, u32), sector: u64) -> Blocks {
        let (size, shards) = (job.point.block_size.0, self.model.iter().map(|own| &own.shard));
        if self.loader(job.point) == Loader::Fastsafetensors {
            let all = shards.map(|shard| shard.data_start..shard.len).enumerate();
            return Blocks::new(all.skip(rank.0 as usize).step_by(rank.1 as usize), size, (0, 1));
        }
        Blocks::new(shards.map(|shard| 0..shard.len - shard.len % sector).enumerate(), size, rank)
    }

    fn load(&mut self, job: &mut Job, recorder: &mut Recorder) -> Result<(), RunError> {
        let (dir, loader) = (job.workers[0].path.clone(), self.loader(job.point));
        let failed =
            |cause| RunError::Failed(format!("cannot ready the files in {dir:?}: {cause}"));
        self.model.iter().try_for_each(|own| files::evict(&own.file)).map_err(failed)?;
        let (ranks, slices) = (job.workers.len() as u32, &job.layout.slices[0]);
        let (loading, mut tasks) = (Arc::new(AtomicUsize::new(ranks as usize)), Vec::new());
        let sector = job.setup.storage.sector().0.max(4 * KIB);
        for number in 0..ranks as usize {
            let (place, (sender, arrivals)) = ((number as u32, ranks), mpsc::channel());
            let rank = Arc::new(Rank {
                loader,
                opened: job.workers[number].files(job.point.is_direct()).map_err(failed)?,
                blocks: self.blocks(job, place, sector).into(),
                options: job.queue_options(recorder.is_timed()),
                next_file: 0.into(),
                loading: Arc::clone(&loading),
                arrivals: arrivals.into(),
                stop: Arc::clone(&job.setup.stop),
            });
            let (device, mut sender) = (&mut self.devices[number], Some(sender));
            // The threads that copy share it.
            let cut = |thread: usize| match loader {
                Loader::Fastsafetensors => thread * device.capacity() / slices.len(),
                _ => usize::from(thread > usize::from(loader == Loader::Runai)) * device.capacity(),
            };
            let parts = (0..slices.len()).map(|thread| cut(thread)..cut(thread + 1)).collect_vec();
            let spans = job.workers[number].streams[0].buffer.lend(slices);
            for (span, memory) in spans.into_iter().zip(device.lend(&parts)) {
                let (model, device) = (Arc::clone(&self.model), Device::new(memory));
                let reader =
                    Reader { model, rank: place, sector, block: job.point.block_size.0, device };
                let (rank, sender) = (Arc::clone(&rank), sender.take());
                tasks.push(move |thread: &mut IoThread| rank.run(thread, span, reader, sender));
            }
        }
        let (ids, start_ns) = (job.layout.threads(), now_ns());
        let pending = job.pool.start(ids.iter().copied().zip(tasks));
        let results = job.pool.wait(pending, || _ = recorder.sample())?;
        let (mut stats, outcomes): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let faults = outcomes.into_iter().filter_map(Result::err);
        RunError::worst(faults.map(|fault| RunError::of_fault(fault, &dir)))?;

        // However many ranks have read a byte, it was loaded once.
        let bytes = self.model.iter().map(|own| own.shard.len).sum();
        stats.iter_mut().for_each(|own| own.bytes = [0; 2]);
        stats[0].bytes[Direction::Read as usize] = bytes;
        let stats = ids.into_iter().zip(stats).collect_vec();
        let awaited = stats.iter().filter(|it| loader != Loader::Prefetch || it.0.thread == 0);
        let end_ns = awaited.map(|(_, own)| own.end_ns).max().unwrap_or(start_ns);
        let whole = Interval { worker: 0, direction: Direction::Read, start_ns, end_ns, bytes };
        recorder.add_pass(&mut [whole], true);
        recorder.add_stats(&stats);
        Ok(())
    }
}

impl Rank {
    /// Only its first thread has `copier`.
    fn run(
        &self,
        thread: &mut IoThread,
        span: Span,
        mut reader: Reader,
        copier: Option<mpsc::Sender<u64>>,
    ) -> Outcome {
        let is_first = copier.is_some();
        match (self.loader, is_first) {
            (Loader::Runai, true) => return self.queue(thread, span, reader, copier, true),
            (Loader::Ceiling, _) => return self.queue(thread, span, reader, None, is_first),
            _ => {}
        }
        let outcome = thread.run_calls(&self.stop, |calls| match self.loader {
            Loader::Prefetch if !is_first => reader.prefetch(&self.next_file, &self.loading, calls),
            Loader::Safetensors | Loader::Prefetch => reader.map_and_copy(calls),
            Loader::Eager => reader.read_whole(calls),
            Loader::Fastsafetensors => reader.read_blocks(&self.blocks, &self.opened, calls),
            Loader::LlamaMmap => reader.populate(calls),
            Loader::LlamaRead => reader.read_tensors(false, calls),
            Loader::LlamaDio => reader.read_tensors(true, calls),
            Loader::Runai | Loader::Ceiling => self.copy_arrivals(&mut reader.device, calls),
        });
        self.loading.fetch_sub(usize::from(is_first), Ordering::Relaxed);
        outcome
    }

    fn queue(
        &self,
        thread: &mut IoThread,
        mut span: Span,
        mut reader: Reader,
        copier: Option<mpsc::Sender<u64>>,
        is_first: bool,
    ) -> Outcome {
        let buffers = self.blocks.left().clamp(1, self.options.depth.into()) as u32;
        let (mut stats, begun) = thread.run_calls(&self.stop, |calls| {
            if self.loader == Loader::Runai {
                reader.model.iter().try_for_each(|own| header(own, calls))?;
                // NumPy asks for huge pages.
                let len = buffers as usize * self.options.block_size as usize;
                span = Buffer::new(len, Pages::Huge).map_err(Fault::Mapping)?.lend_whole();
            }
            if is_first { reader.read_ends(&self.opened, calls) } else { Ok(()) }
        });
        let mut source = BlockSource::new(Arc::clone(&self.blocks), buffers, copier);
        let ended = begun.and_then(|()| {
            let (queued, ended) = thread.run(span, &mut source, self.options, &self.stop);
            stats.add(&queued);
            ended
        });
        (stats, ended)
    }

    fn copy_arrivals(&self, device: &mut Device, calls: &mut Calls) -> Result<(), Fault> {
        let next = || self.arrivals.lock().ok()?.recv().ok();
        std::iter::from_fn(next)
            .try_for_each(|len| calls.include(|| device.copy_within(len as usize)))
    }
}

impl Workload for Loading {
    fn layout(&self, _setup: &Setup, point: &Point, engine: Engine) -> Layout {
        let (count, len) = self.loader(point).threads_and_buffer(point);
        let Point { threads, block_size, .. } = *point;
        let depth = engine.reachable_depth(point.queue_depth);
        Layout {
            workers: point.procs as usize,
            slices: vec![(0..count).map(|thread| thread * len..(thread + 1) * len).collect()],
            effective: Effective { threads, depth, block_size },
            appends: false,
        }
    }

    fn written_per_pass(&self, _setup: &Setup, _point: &Point) -> u64 {
        0
    }

    fn warm_up(&mut self, job: &mut Job, passes: f64, it: &mut Recorder) -> Result<(), RunError> {
        (0..passes as u32).try_for_each(|_| self.load(job, it))
    }

    fn run(
        &mut self,
        job: &mut Job,
        _length: RunLength,
        recorder: &mut Recorder,
    ) -> Result<Option<Warning>, RunError> {
        self.load(job, recorder).map(|()| None)
    }

    fn keeps_stopped_run(&self, _length: RunLength, _passes: &Passes) -> bool {
        false
    }

    /// The headers are there, and in a small model those are a large part.
    fn cached_share(&self, _setup: &Setup, _worker: &Worker) -> Option<f64> {
        None
    }

    /// The time that a loader spends on the CPU is part of the answer.
    fn adapt(&self, point: &Point, warning: Warning) -> Option<Warning> {
        Some(warning).filter(|it| it.code != CPU_BOUND || self.loader(point) == Loader::Ceiling)
    }

    fn name(&self, point: &Point) -> Option<String> {
        Some(self.loader(point).to_string())
    }

    fn facts(&self, point: &Point) -> Vec<(Fact, Value)> {
        vec![(Fact::Workload, "load".into()), (Fact::Loader, self.loader(point).into())]
    }
}
