//! Owns the files, buffers and threads for a whole command, and measures a workload with them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::command_limits::CommandLimits;
use super::error::RunError;
use super::fill::Filling;
use super::pool::Pool;
use super::queue_setup::{QueueSetup, Shape};
use super::recorder::Recorder;
use super::self_check::{Measured, SelfCheck, counts_storage_io, judge_passes, rate_limits};
use super::serial_io::SerialIo;
use super::setup::Setup;
use super::worker::Worker;
use super::workload::{Extent, Job, Layout, Workload};
use crate::engine::{IoThread, now_ns};
use crate::host::{self, cpus};
use crate::model::engine::Engine;
use crate::model::measurement::{Measurement, Method, Timing};
use crate::model::op::Op;
use crate::model::point::Point;
use crate::model::run_options::RunLength;
use crate::model::size::Size;
use crate::model::steady_state::SteadyState;
use crate::model::target::Machine;
use crate::model::warning::Warning;

/// Rate limits save up about a tenth of a second. A longer burst shows as a fall.
const MOST_SAVED_SECONDS: f64 = 0.15;
/// One CPU would take too long for all of a large buffer, in which scattered pages count for less.
const SERIAL_TOUCH: usize = 256 << 20;

/// Is called after the warm-up with the mean length of its passes, and returns when the timed I/O
/// is to start. It may give that another length.
type StartSignal<'a> = &'a mut dyn FnMut(Option<f64>) -> Result<Option<Duration>, RunError>;

pub struct Runner<W> {
    pub workload: W,
    pub setup: Setup,
    machine: Machine,
    pool: Pool,
    workers: Vec<Worker>,
    queues: Option<QueueSetup>,
    /// Queues are opened at least this deep, so that none has to be opened twice.
    pub(super) deepest: u32,
    self_check: SelfCheck,
    commands: CommandLimits,
    serial_io: SerialIo,
    /// When each operation last had I/O, and the bytes per second that each worker moved then.
    latest: HashMap<Op, (u64, f64)>,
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
            latest: HashMap::new(),
            setup,
        }
    }

    /// A point that fails is a measurement too. After an error, the runner is of no more use.
    pub fn measure(
        &mut self,
        point: &Point,
        round: u32,
        extent: Extent,
    ) -> Result<Measurement, RunError> {
        self.measure_with(point, round, extent, &mut |_| Ok(None))
    }

    /// As `measure`, with a wait for others before the timed I/O, unless it fails sooner.
    pub fn measure_with(
        &mut self,
        point: &Point,
        round: u32,
        extent: Extent,
        start: StartSignal,
    ) -> Result<Measurement, RunError> {
        let (engine, layout) = self.layout(point);
        let serial = self.serial_io.find(point, layout.appends, &self.setup);
        let prepared = serial.and_then(|serial| self.prepare(point, &layout).map(|()| serial));
        let (mut measurement, most) = (self.blank(point, round), self.most_written(point, extent));
        let Measurement { method, warnings, .. } = &mut measurement;
        let timed = prepared.and_then(|serial| {
            if self.setup.writes_left.is_some_and(|left| left.0 < most) {
                return Err(RunError::Failed(
                    "--max-write leaves no room for this point; raise it, or measure fewer \
                     points"
                        .into(),
                ));
            }
            // The queue still holds the whole depth; only what is said of it changes.
            let kernel_workers = self.queues.as_ref().and_then(|queues| queues.kernel_workers);
            let limit =
                serial.and_then(|it| it.limit(engine, layout.effective.depth, kernel_workers));
            if let Some((reached, warning)) = limit {
                method.effective.depth = reached;
                warnings.push(warning);
            }
            let timed = self.time(point, &layout, extent, start, warnings);
            let per_pass = self.workload.written_per_pass(&self.setup, point) as f64;
            let written = timed.as_ref().map_or(most, |timing| {
                (timing.written(point.op) as f64 + timing.warmup_passes * per_pass) as u64
            });
            self.setup.count_written(written.min(most));
            timed.inspect_err(|_| {
                self.workers[..layout.workers].iter_mut().for_each(Worker::mark_damaged)
            })
        });
        measurement.outcome = match timed {
            Ok(timing) => Ok(timing),
            Err(RunError::Failed(cause)) => Err(cause),
            Err(error) => return Err(error),
        };
        measurement.facts = self.workload.facts(point);
        judge_passes(&mut measurement);
        Ok(measurement)
    }

    /// Allocates and fills the files anew. False if `--max-write` leaves no room for that. A
    /// failure shows again in the next turn.
    pub fn renew_files(&mut self) -> bool {
        let filled = self.workers.iter().take_while(|worker| worker.is_filled).count();
        let workers = &mut self.workers[..filled];
        self.setup.has_room_for(workers.iter().map(|worker| worker.file_size).sum())
            && workers.iter_mut().all(Worker::renew_file)
            && fill_and_touch(workers, &mut self.setup).is_ok()
    }

    /// All that is known about a point before its I/O.
    pub fn blank(&self, point: &Point, round: u32) -> Measurement {
        Measurement {
            point: *point,
            round,
            started: jiff::Timestamp::now(),
            options: self.setup.options.clone(),
            command: self.setup.command.clone(),
            machine: self.machine.clone(),
            membership: None,
            targets: self.setup.storage.targets.clone(),
            facts: Vec::new(),
            method: self.method(point, &self.layout(point).1),
            warnings: self.setup.storage.warnings.clone(),
            outcome: Err("it was not measured".into()),
            fresh: None,
        }
    }

    /// In bytes, for one such turn.
    pub fn most_written(&self, point: &Point, extent: Extent) -> u64 {
        let whole = self.setup.write_pass_cap.unwrap_or(*self.setup.options.pass_range().end());
        let untimed = u64::from(extent.warmup) + u64::from(extent.lead_in);
        let passes = extent.limit.map_or(whole, |limit| limit.passes).saturating_add(untimed);
        self.workload.written_per_pass(&self.setup, point).saturating_mul(passes)
    }

    fn layout(&self, point: &Point) -> (Engine, Layout) {
        let engine = self.setup.storage.resolve(point);
        (engine, self.workload.layout(&self.setup, point, engine))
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
        let engine = storage.resolve(point);
        let is_chosen = point.engine == Engine::Auto && point.is_direct();
        let passed_over = storage.obstacles.iter().filter(|_| is_chosen);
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
            features: self
                .queues
                .iter()
                .flat_map(|it| &it.features)
                .map(|it| (*it).into())
                .collect(),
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
            engine: storage.resolve(point),
            depth: self.deepest.max(layout.effective.depth),
            poll: point.poll,
            pages: point.pages,
            is_direct: point.is_direct(),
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
        if fill_and_touch(workers, &mut self.setup)? && self.self_check.has_rate_limit() {
            rate_limits::wait_out_debt();
        }
        let queues = match self.queues.take() {
            Some(fitting) => fitting,
            None => QueueSetup::new(shape, workers, &mut self.pool)?,
        };
        match self.queues.insert(queues).has_timeouts || !point.is_paced() {
            true => Ok(()),
            false => Err(RunError::Failed(
                "--rate needs Linux 5.11 or later with io_uring; use --engine libaio".into(),
            )),
        }
    }

    /// As many passes as a volume could have saved up for since this operation last ran.
    fn lead_in(&self, point: &Point, extent: Extent) -> f64 {
        let saved = self.latest.get(&point.op).map_or(f64::INFINITY, |(end_ns, speed)| {
            let rest = now_ns().saturating_sub(*end_ns) as f64 / 1e9;
            rest.min(MOST_SAVED_SECONDS) * speed / self.setup.geometry.tensor.0 as f64
        });
        saved.min(extent.lead_in.into())
    }

    fn time(
        &mut self,
        point: &Point,
        layout: &Layout,
        extent: Extent,
        start: StartSignal,
        warnings: &mut Vec<Warning>,
    ) -> Result<Timing, RunError> {
        // Whatever takes time comes before the warm-up, so that the drive does not rest after it.
        let (pool, queues) = (&self.pool, self.queues.as_ref().expect("the point was prepared"));
        let (threads, mut monitor) = (&queues.threads, self.self_check.monitor());
        let waits_before = pool.each(threads, |thread| {
            // A point that failed may have left some behind.
            drop(thread.take_latencies());
            cpus::waited_seconds()
        })?;
        // The credit of a limit that is known is accounted for, and need not be used up.
        let has_known_limit = monitor.has_rate_limit();
        let lead_in = if has_known_limit { 0.0 } else { self.lead_in(point, extent) };
        let (workload, setup, limit) = (&mut self.workload, &self.setup, extent.limit);
        let workers = &mut self.workers[..layout.workers];
        let mut job = Job { setup, point, layout, limit, has_known_limit, workers, pool };
        setup.continued.store(false, Ordering::Relaxed);

        let mut warm_up = Recorder::untimed(job.workers);
        workload.warm_up(&mut job, f64::from(extent.warmup) + lead_in, &mut warm_up)?;
        if has_known_limit && extent.warmup > 0 {
            rate_limits::wait_out_debt();
        }
        let pass_seconds = Some(warm_up.passes().lengths().mean()).filter(|mean| *mean > 0.0);
        let length = start(pass_seconds)?.map_or(setup.options.length, RunLength::Time);

        let released_ns = now_ns();
        let is_by_the_clock = matches!(length, RunLength::Time(_));
        monitor.begin(is_by_the_clock && limit.is_none());
        let mut recorder = Recorder::new(job.workers, monitor);
        warnings.extend(match workload.run(&mut job, length, &mut recorder) {
            Err(RunError::Stopped) if workload.keeps_stopped_run(length, recorder.passes()) => {
                Some(Warning::cut_short())
            }
            ended => ended?,
        });
        let deltas = &recorder.monitor.take().expect("it was given one").finish();
        let waits = pool.each(threads, |_| cpus::waited_seconds())?.into_iter().zip(waits_before);
        let longest_wait = waits.filter_map(|(now, then)| Some(now? - then?)).reduce(f64::max);

        let latencies = pool.each(threads, IoThread::take_latencies)?;
        let latencies: Vec<_> = threads.iter().copied().zip(latencies).collect();
        let (ways, moved_bytes) = (point.op.directions(), recorder.moved_bytes.clone());
        let end_ns = recorder.end_ns();
        let timing = recorder.finish(ways, &latencies, queues.has_cpu_counted);
        let mut timing = timing.ok_or_else(|| match setup.stop.load(Ordering::Relaxed) {
            true => RunError::Stopped,
            false => RunError::Failed(
                "one direction got no request in this time; raise --time or --rate".into(),
            ),
        })?;
        let per_worker = |bytes: u64| bytes as f64 / layout.workers as f64;
        timing.span_seconds = end_ns.saturating_sub(released_ns) as f64 / 1e9;
        timing.warmup_seconds = warm_up.passes().seconds();
        timing.warmup_passes =
            per_worker(warm_up.passes().bytes()) / setup.geometry.tensor.0 as f64;
        let speed = per_worker(timing.passes.bytes()) / timing.passes.seconds();
        self.latest.insert(point.op, (end_ns, speed));

        let (kernel, seconds) = (&mut timing.kernel_stats, timing.passes.seconds());
        let one_per_dir = job.workers.iter().take(setup.storage.targets.len());
        // What else the page cache holds of the user's files says nothing about direct reads.
        let one_per_dir = one_per_dir.filter(|it| point.is_direct() && it.extents.is_none());
        let cached = one_per_dir.filter_map(|worker| workload.cached_share(setup, worker));
        kernel.cached_percent = cached.reduce(f64::max).map(|share| 100.0 * share);
        let with_warmup = seconds + timing.warmup_seconds;
        kernel.cpu_wait_percent = longest_wait.map(|wait| (100.0 * wait / with_warmup).min(100.0));
        if point.is_direct() {
            deltas.record(kernel, ways, &moved_bytes, seconds);
        } else {
            deltas.record(kernel, ways, &deltas.with_readahead(&moved_bytes), seconds);
            let counted = kernel.process_bytes.filter(|_| counts_storage_io(&setup.storage));
            let share = counted.map(|counted| counted as f64 / timing.passes.bytes() as f64);
            kernel.from_cache_percent = share.map(|share| 100.0 * (1.0 - share).max(0.0));
        }
        kernel.foreign_bytes = kernel.foreign_bytes.filter(|_| !setup.shares_drives);
        workload.lengthen(rate_limits::count_credit(deltas, point, &mut timing));
        timing.each_side(point.op, |_, side| {
            let is_wanted = |it: &SteadyState| is_by_the_clock || it.fall_after_gib.is_some();
            side.steady_state = Some(SteadyState::of(&side.passes)).filter(is_wanted);
        });
        let (cpus, workers, threads) = (self.machine.cpus.len(), layout.workers, threads.len());
        let measured = Measured { deltas, setup, point, cpus, workers, threads, timing: &timing };
        warnings.extend(measured.warnings().into_iter().filter_map(|it| workload.adapt(point, it)));
        Ok(timing)
    }
}

/// Both at once: the one waits for the drive, the other for memory. Says whether it wrote.
fn fill_and_touch(workers: &mut [Worker], setup: &mut Setup) -> Result<bool, RunError> {
    // Before the filling, since the pages that it frees would be the next to be given out.
    Worker::touch_after(workers, std::mem::take(&mut setup.earlier_memory), SERIAL_TOUCH);
    let unfilled: Vec<_> =
        workers.iter().filter(|it| setup.needs_filling && !it.is_filled).collect();
    let bytes = unfilled.iter().map(|it| it.file_size).sum();
    if bytes > 0 && !setup.has_room_for(bytes) {
        let cause =
            "--max-write leaves no room to fill the scratch file again after a failed point";
        return Err(RunError::Failed(cause.into()));
    }
    setup.count_written(bytes);
    let filling = Filling::start(&unfilled, setup)?;
    workers.iter_mut().for_each(Worker::touch);
    filling.finish()?;
    workers.iter_mut().for_each(|worker| worker.is_filled = true);
    Ok(bytes > 0)
}
