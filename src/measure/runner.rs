//! Owns the files, buffers and threads for a whole command, and measures a workload with them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::command_limits::CommandLimits;
use super::error::RunError;
use super::fill::Filling;
use super::pool::Pool;
use super::queue_setup::{QueueSetup, Shape};
use super::recorder::Recorder;
use super::self_check::{Measured, SelfCheck};
use super::serial_io::SerialIo;
use super::setup::Setup;
use super::worker::Worker;
use super::workload::{Job, Layout, Workload};
use crate::engine::{IoThread, now_ns};
use crate::host::{self, cpus};
use crate::model::engine::Engine;
use crate::model::measurement::{Measurement, Method, Timing};
use crate::model::point::Point;
use crate::model::run_options::RunLength;
use crate::model::size::Size;
use crate::model::target::Machine;
use crate::model::warning::{CUT_SHORT, Warning};

/// Is called after the warm-up with the mean length of its passes, and returns when the timed I/O
/// is to start. It may give that another length.
type StartSignal<'a> = &'a mut dyn FnMut(Option<f64>) -> Result<Option<Duration>, RunError>;

pub struct Runner<W> {
    pub workload: W,
    pub(super) setup: Setup,
    machine: Machine,
    pool: Pool,
    workers: Vec<Worker>,
    queues: Option<QueueSetup>,
    /// Queues are opened at least this deep, so that none has to be opened twice.
    pub(super) deepest: u32,
    self_check: SelfCheck,
    commands: CommandLimits,
    serial_io: SerialIo,
}

impl<W: Workload> Runner<W> {
    pub fn new(setup: Setup, workers: Vec<Worker>, workload: W) -> Self {
        Self {
            workload,
            machine: host::machine(),
            pool: Pool::new(Arc::clone(&setup.stop)),
            workers,
            queues: None,
            deepest: 1,
            self_check: SelfCheck::new(&setup.storage.targets),
            commands: CommandLimits::of(&setup.storage.targets),
            serial_io: SerialIo::default(),
            setup,
        }
    }

    /// A point that fails is a measurement too. After an error, the runner is of no more use.
    pub fn measure(&mut self, point: &Point, round: u32) -> Result<Measurement, RunError> {
        self.measure_with(point, round, &mut |_| Ok(None))
    }

    /// As `measure`, with a wait for others before the timed I/O, unless it fails sooner.
    pub fn measure_with(
        &mut self,
        point: &Point,
        round: u32,
        start: StartSignal,
    ) -> Result<Measurement, RunError> {
        let engine = self.setup.storage.resolve(point.engine);
        let layout = self.workload.layout(&self.setup, point, engine);
        let serial = self.serial_io.find(point, layout.appends, &self.setup);
        let prepared = serial.and_then(|serial| self.prepare(point, &layout).map(|()| serial));
        let (started, mut method) = (jiff::Timestamp::now(), self.method(point, &layout));
        let mut warnings = self.setup.storage.warnings.clone();
        let timed = prepared.and_then(|serial| {
            // The queue still holds the whole depth; only what is said of it changes.
            let kernel_workers = self.queues.as_ref().and_then(|queues| queues.kernel_workers);
            let limit =
                serial.and_then(|it| it.limit(engine, layout.effective.depth, kernel_workers));
            if let Some((reached, warning)) = limit {
                method.effective.depth = reached;
                warnings.push(warning);
            }
            self.time(point, &layout, start, &mut warnings).inspect_err(|_| {
                self.workers[..layout.workers].iter_mut().for_each(Worker::mark_damaged)
            })
        });
        let outcome = match timed {
            Ok(timing) => Ok(timing),
            Err(RunError::Failed(cause)) => Err(cause),
            Err(error) => return Err(error),
        };
        Ok(Measurement {
            point: *point,
            round,
            started,
            options: self.setup.options.clone(),
            machine: self.machine.clone(),
            membership: None,
            targets: self.setup.storage.targets.clone(),
            facts: self.workload.facts(),
            method,
            warnings,
            outcome,
        })
    }

    /// Sets aside what one more try of this point may write. False if the cap leaves too little.
    pub fn reserve_another_try(&mut self, point: &Point) -> bool {
        let bytes = self.workload.most_written(&self.setup, point);
        let Some(Size(left)) = &mut self.setup.spare_writes else { return true };
        left.checked_sub(bytes).map(|rest| *left = rest).is_some()
    }

    /// The threads, files and memory, which can take long to drop.
    pub fn into_resources(self) -> (Pool, Vec<Worker>) {
        (self.pool, self.workers)
    }

    pub fn share_drives(&mut self) {
        self.setup.shares_drives = true;
    }

    fn method(&self, point: &Point, layout: &Layout) -> Method {
        let Setup { storage, geometry, options, .. } = &self.setup;
        let engine = storage.resolve(point.engine);
        let passed_over = storage.obstacles.iter().filter(|_| point.engine == Engine::Auto);
        let mut fallbacks: Vec<_> = passed_over
            .map(|(failed, obstacle)| {
                let remedy = obstacle
                    .remedy
                    .map(|remedy| format!(" (to use it, {remedy})"))
                    .unwrap_or_default();
                Warning::new(
                    failed.missing_code(),
                    format!("{}{remedy}, so the engine is {engine}", obstacle.cause),
                )
            })
            .collect();
        fallbacks.extend(self.queues.iter().flat_map(|queues| queues.fallbacks.clone()));
        let effective = layout.effective;
        fallbacks.extend(self.commands.unpolled(point, effective.block_size));
        Method {
            engine,
            pages: self.queues.as_ref().map_or(point.pages, |queues| queues.pages),
            huge_page_percent: self.queues.as_ref().and_then(|it| Some(100.0 * it.huge_share?)),
            features: self.queues.iter().flat_map(|queues| queues.features.clone()).collect(),
            fallbacks,
            effective,
            padding: Size(geometry.tensor.0 - options.size.0),
            file_size: geometry.file_size(),
        }
    }

    /// Does only what the last point left undone.
    fn prepare(&mut self, point: &Point, layout: &Layout) -> Result<(), RunError> {
        let storage = &self.setup.storage;
        // `tune` measures points that no plan has checked.
        storage.check_writes(point).map_err(|refusal| RunError::Failed(refusal.to_string()))?;
        let shape = Shape {
            workers: layout.workers,
            slices: layout.slices.clone(),
            engine: storage.resolve(point.engine),
            depth: self.deepest.max(layout.effective.depth),
            poll: point.poll,
            pages: point.pages,
            is_short_of_segments: self.commands.run_out_of_segments(layout.effective.block_size),
        };
        if let Some(unfit) = self.queues.take_if(|queues| queues.shape != shape) {
            unfit.release(&self.pool)?;
        }
        let workers = &mut self.workers[..layout.workers];
        let mut streams = workers.iter_mut().flat_map(|worker| &mut worker.streams);
        streams.try_for_each(|stream| stream.use_pages(point.pages)).map_err(|cause| {
            RunError::Failed(format!("cannot get memory for the tensor: {cause}"))
        })?;
        fill_and_touch(workers, &mut self.setup)?;
        let queues = match self.queues.take() {
            Some(fitting) => fitting,
            None => QueueSetup::new(shape, workers, &mut self.pool)?,
        };
        match self.queues.insert(queues).has_timeouts || point.rate.0 == 0 {
            true => Ok(()),
            false => Err(RunError::Failed(
                "--rate needs Linux 5.11 or later with io_uring; use --engine libaio".into(),
            )),
        }
    }

    fn time(
        &mut self,
        point: &Point,
        layout: &Layout,
        start: StartSignal,
        warnings: &mut Vec<Warning>,
    ) -> Result<Timing, RunError> {
        let (workload, setup, pool) = (&mut self.workload, &self.setup, &self.pool);
        let queues = self.queues.as_ref().expect("the point was prepared");
        let workers = &mut self.workers[..layout.workers];
        let (threads, mut job) = (&queues.threads, Job { setup, point, layout, workers, pool });
        setup.continued.store(false, Ordering::Relaxed);

        let mut warm_up = Recorder::new(job.workers, None);
        workload.warm_up(&mut job, &mut warm_up)?;
        // A point that failed may have left some behind.
        pool.each(threads, |thread| drop(thread.take_latencies()))?;
        let pass_seconds = Some(warm_up.passes().lengths().mean()).filter(|mean| *mean > 0.0);
        let length = start(pass_seconds)?.map_or(setup.options.length, RunLength::Time);

        let (released_ns, is_by_the_clock) = (now_ns(), matches!(length, RunLength::Time(_)));
        let waits_before = pool.each(threads, |_| cpus::waited_seconds())?;
        let monitor = self.self_check.monitor();
        let monitor = if is_by_the_clock { monitor.sampling_at_once() } else { monitor };
        let mut recorder = Recorder::new(job.workers, Some(monitor));
        warnings.extend(match workload.run(&mut job, length, &mut recorder) {
            Err(RunError::Stopped) if workload.keeps_stopped_run(length, recorder.passes()) => {
                Some(Warning::new(CUT_SHORT, "the measurement was stopped before its end"))
            }
            ended => ended?,
        });
        let deltas = &recorder.monitor.take().expect("it was given one").finish();
        let waits = pool.each(threads, |_| cpus::waited_seconds())?.into_iter().zip(waits_before);
        let longest_wait = waits.filter_map(|(now, then)| Some(now? - then?)).reduce(f64::max);

        let latencies = pool.each(threads, IoThread::take_latencies)?;
        let latencies: Vec<_> = threads.iter().copied().zip(latencies).collect();
        let (ways, moved_bytes) = (point.op.directions(), recorder.moved_bytes.clone());
        let span_seconds = recorder.end_ns().saturating_sub(released_ns) as f64 / 1e9;
        let timing = recorder.finish(ways, &latencies, queues.has_cpu_counted, is_by_the_clock);
        let mut timing = timing.ok_or(RunError::Stopped)?;
        (timing.span_seconds, timing.warmup_seconds) = (span_seconds, warm_up.passes().seconds());

        let (kernel, seconds) = (&mut timing.kernel_stats, timing.passes.seconds());
        let one_per_dir = job.workers.iter().take(setup.storage.targets.len());
        let cached = one_per_dir.filter_map(|worker| workload.cached_share(setup, worker));
        kernel.cached_percent = cached.reduce(f64::max).map(|share| 100.0 * share);
        kernel.cpu_wait_percent = longest_wait.map(|wait| (100.0 * wait / seconds).min(100.0));
        deltas.record(kernel, ways, &moved_bytes, seconds);
        kernel.foreign_bytes = kernel.foreign_bytes.filter(|_| !setup.shares_drives);
        let (cpus, workers, threads) = (self.machine.cpus.len(), layout.workers, threads.len());
        let measured = Measured { deltas, setup, point, cpus, workers, threads, timing: &timing };
        warnings.extend(measured.warnings());
        Ok(timing)
    }
}

/// Both at once: the one waits for the drive, the other for memory.
fn fill_and_touch(workers: &mut [Worker], setup: &mut Setup) -> Result<(), RunError> {
    let unfilled: Vec<_> =
        workers.iter().filter(|it| setup.needs_filling && !it.is_filled).collect();
    if let Some(Size(left)) = &mut setup.spare_writes {
        *left =
            left.checked_sub(unfilled.iter().map(|it| it.file_size).sum()).ok_or_else(|| {
                RunError::Failed(
                "--max-write leaves no room to fill the scratch file again after a failed point"
                    .into(),
            )
            })?;
    }
    let filling = Filling::start(&unfilled, setup)?;
    workers.iter_mut().for_each(Worker::touch);
    filling.finish()?;
    workers.iter_mut().for_each(|worker| worker.is_filled = true);
    Ok(())
}
