//! Owns the files, tensors and threads for a whole command, and measures points with them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::audit::{Auditor, Claim};
use super::binding::{Binding, Shape};
use super::commands::CommandLimits;
use super::crew::Crew;
use super::depth::{Blocking, Serial};
use super::fill::{Filling, Order};
use super::lane::Lane;
use super::pass::Mover;
use super::supervise::RunError;
use super::trial::{self, Gate, Trial};
use crate::host;
use crate::model::engine::Engine;
use crate::model::geometry::Geometry;
use crate::model::measurement::{Measurement, Method};
use crate::model::point::{Pattern, Point};
use crate::model::refusal::Refusal;
use crate::model::run_options::{RunLength, RunOptions};
use crate::model::size::Size;
use crate::model::storage::StorageInfo;
use crate::model::target::{Machine, Target};
use crate::model::warning::Warning;

#[derive(Clone)]
pub struct Setup {
    pub survey: StorageInfo,
    pub workload: RunOptions,
    pub geometry: Geometry,
    /// The most timed passes of a write point.
    pub write_pass_cap: Option<u64>,
    /// The most that may be written to fill the files, also after a failed point, and to measure a
    /// point again.
    pub spare_writes: Option<Size>,
    /// False where no point ever meets what the files held before.
    pub needs_filling: bool,
    /// Whether other ranks of the job use the same drives, so that their I/O is not foreign.
    pub shares_drives: bool,
    /// Whether a launcher has taken some of the machine's CPUs away.
    pub is_pinned: bool,
    /// Ends a measurement within one request's time.
    pub stop: Arc<AtomicBool>,
    /// Set whenever the process goes on after having been suspended.
    pub continued: Arc<AtomicBool>,
}

pub struct Runner {
    setup: Setup,
    machine: Machine,
    /// Lane `n` is on target `n % targets`, so each point uses the first few. Of a point that goes
    /// both ways, the first half read.
    lanes: Vec<Lane>,
    crew: Crew,
    binding: Option<Binding>,
    deepest: u32,
    /// As the files were made, whatever the tensors' size has become.
    file_size: Size,
    auditor: Auditor,
    commands: CommandLimits,
    blocking: Blocking,
}

impl Runner {
    /// Takes the disk space and address space for the largest of `points`.
    pub fn open(setup: Setup, points: &[Point]) -> Result<Self, Refusal> {
        let targets = &setup.survey.targets;
        let per_target = points.iter().map(Point::lanes).max().unwrap_or(1);
        let (pages, seed) = (points.first().copied().unwrap_or_default().pages, fastrand::u64(..));
        let dirs = targets.iter().cycle().take(targets.len() * per_target as usize);
        let open = |(number, target): (u16, &Target)| {
            Lane::open(target, setup.geometry, pages, seed, number)
        };
        let lanes: Vec<_> = (0..).zip(dirs).map(open).collect::<Result<_, _>>()?;
        let crew = Crew::new(lanes.len(), Arc::clone(&setup.stop));
        let deepest = setup.geometry.deepest(points);
        let (auditor, commands) = (Auditor::new(targets), CommandLimits::of(targets));
        Ok(Self {
            file_size: setup.geometry.file_size(),
            setup,
            auditor,
            commands,
            blocking: Blocking::default(),
            machine: host::machine(),
            lanes,
            crew,
            binding: None,
            deepest,
        })
    }

    /// A point that fails is a measurement too. After an error, the runner is of no more use.
    pub fn measure(&mut self, point: &Point, round: u32) -> Result<Measurement, RunError> {
        self.measure_with(point, round, &mut |_| Ok(None))
    }

    /// As `measure`, with a wait for others before the timed passes, unless it fails sooner.
    pub fn measure_with(
        &mut self,
        point: &Point,
        round: u32,
        gate: Gate,
    ) -> Result<Measurement, RunError> {
        let prepared =
            self.find_serial_io(point).and_then(|serial| self.prepare(point).map(|()| serial));
        let mut measurement = Measurement {
            point: *point,
            round,
            started: jiff::Timestamp::now(),
            workload: self.setup.workload.clone(),
            machine: self.machine.clone(),
            membership: None,
            targets: self.setup.survey.targets.clone(),
            method: self.method(point),
            warnings: self.setup.survey.warnings.clone(),
            outcome: Err(String::new()),
        };
        let ready = prepared.map(|serial| self.correct_depth(&mut measurement, serial));
        match ready.and_then(|()| self.time(&mut measurement, gate)) {
            Ok(()) => {}
            Err(RunError::Failed(cause)) => measurement.outcome = Err(cause),
            Err(halt) => return Err(halt),
        }
        Ok(measurement)
    }

    /// Sets aside what one more try of this point may write. False if the cap leaves too little.
    pub fn reserve_another_try(&mut self, point: &Point) -> bool {
        let Setup { workload, geometry, survey, write_pass_cap, spare_writes, .. } =
            &mut self.setup;
        let Some(Size(left)) = spare_writes.as_mut().filter(|_| point.op.writes()) else {
            return true;
        };
        let passes = write_pass_cap.unwrap_or(*workload.pass_range().end());
        let per_pass = geometry.tensor.0 * u64::from(point.procs) * survey.targets.len() as u64;
        let bytes = per_pass.saturating_mul(passes.saturating_add(workload.warmup.into()));
        left.checked_sub(bytes).map(|rest| *left = rest).is_some()
    }

    pub fn share_drives(&mut self) {
        self.setup.shares_drives = true;
    }

    /// Later points move tensors of this size, which is at most the first one's and a multiple of
    /// the alignment. It gives up the knowledge of the files' contents that verifying needs.
    pub fn reshape(&mut self, size: Size, length: RunLength) {
        let Setup { workload, geometry, .. } = &mut self.setup;
        assert!(!workload.verify, "a runner that verifies keeps its shape");
        (workload.size, workload.length) = (size, length);
        // The files may be smaller than was asked for, as they hold whole first tensors.
        let in_these_files = RunOptions { file_size: self.file_size, ..workload.clone() };
        *geometry = Geometry::new(&in_these_files, geometry.alignment);
        self.lanes.iter_mut().for_each(|lane| lane.reshape(*geometry));
    }

    fn method(&self, point: &Point) -> Method {
        let Setup { survey, geometry, workload, .. } = &self.setup;
        let engine = survey.resolve(point.engine);
        let passed_over = survey.obstacles.iter().filter(|_| point.engine == Engine::Auto);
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
        fallbacks.extend(self.binding.iter().flat_map(|binding| binding.fallbacks.clone()));
        let effective = geometry.effective(point, engine);
        fallbacks.extend(self.commands.unpolled(point, effective.block_size));
        Method {
            engine,
            pages: self.binding.as_ref().map_or(point.pages, |binding| binding.pages),
            huge_page_percent: self.binding.as_ref().and_then(|it| Some(100.0 * it.huge_share?)),
            features: self.binding.iter().flat_map(|binding| binding.features.clone()).collect(),
            fallbacks,
            effective,
            padding: Size(geometry.tensor.0 - workload.size.0),
            file_size: geometry.file_size(),
        }
    }

    /// Does only what the last point left undone.
    fn prepare(&mut self, point: &Point) -> Result<(), RunError> {
        let Setup { survey, geometry, .. } = &self.setup;
        // `tune` measures points that no plan has checked.
        survey.check_writes(point).map_err(|refusal| RunError::Failed(refusal.to_string()))?;
        let engine = survey.resolve(point.engine);
        let block = geometry.effective(point, engine).block_size;
        let shape = Shape {
            lanes: survey.targets.len() * point.lanes() as usize,
            slices: geometry.slices(point.threads),
            engine,
            depth: self.deepest.max(geometry.deepest(&[*point])),
            poll: point.poll,
            pages: point.pages,
            is_short_of_segments: self.commands.run_out_of_segments(block),
        };
        if let Some(unfit) = self.binding.take_if(|binding| binding.shape != shape) {
            unfit.release(&mut self.crew)?;
        }
        (self.lanes[..shape.lanes].iter_mut().try_for_each(|lane| lane.use_pages(point.pages)))
            .map_err(|cause| {
                RunError::Failed(format!("cannot get memory for the tensor: {cause}"))
            })?;

        self.fill_and_touch(shape.lanes)?;
        if self.binding.is_none() {
            let lanes = &mut self.lanes[..shape.lanes];
            self.binding = Some(Binding::new(shape, lanes, &mut self.crew)?);
        }
        Ok(())
    }

    /// Both at once: the one waits for the drive, the other for memory.
    fn fill_and_touch(&mut self, lanes: usize) -> Result<(), RunError> {
        let (lanes, file_size) = (&mut self.lanes[..lanes], self.file_size.0);
        let order = |lane: &Lane| {
            Some(Order {
                data: lane.wanted_filling()?,
                dir: lane.dir.clone(),
                file: Arc::clone(&lane.file),
            })
        };
        let orders: Vec<_> =
            lanes.iter().filter_map(order).filter(|_| self.setup.needs_filling).collect();
        if let Some(Size(left)) = &mut self.setup.spare_writes {
            *left = left.checked_sub(file_size * orders.len() as u64).ok_or_else(|| {
                RunError::Failed(
                    "--max-write leaves no room to fill the scratch file again after a failed \
                     point"
                        .into(),
                )
            })?;
        }
        let filling = Filling::start(orders, file_size, &self.setup)?;
        lanes.iter_mut().for_each(Lane::touch);
        filling.finish()?;
        lanes.iter_mut().for_each(Lane::mark_filled);
        Ok(())
    }

    fn find_serial_io(&mut self, point: &Point) -> Result<Option<Serial>, RunError> {
        // Other writes into a fresh file mostly go into holes.
        let appends = self.setup.workload.fresh_file
            && self.setup.geometry.regions == 1
            && point.pattern == Pattern::Seq;
        self.blocking.find(point, appends, &self.setup)
    }

    /// The queue still holds the whole depth; only what is said of it changes.
    fn correct_depth(&self, measurement: &mut Measurement, serial: Option<Serial>) {
        let Method { engine, effective, .. } = &mut measurement.method;
        let workers = self.binding.as_ref().and_then(|binding| binding.kernel_workers);
        let limit = serial.and_then(|serial| serial.limit(*engine, effective.depth, workers));
        if let Some((reached, warning)) = limit {
            effective.depth = reached;
            measurement.warnings.push(warning);
        }
    }

    fn time(&mut self, measurement: &mut Measurement, gate: Gate) -> Result<(), RunError> {
        let (setup, point) = (&self.setup, &measurement.point);
        let binding = self.binding.as_ref().expect("the point was prepared");
        let (lanes, crew) = (&mut self.lanes[..binding.shape.lanes], &mut self.crew);
        setup.continued.store(false, Ordering::Relaxed);
        let mover = Mover {
            setup,
            point,
            binding,
            lanes,
            crew,
            moved_bytes: 0,
            last_stretches: Vec::new(),
        };
        let trial = trial::run(mover, &self.auditor, gate);
        let Trial { timing, evidence, ending } =
            trial.inspect_err(|_| lanes.iter_mut().for_each(Lane::mark_damaged))?;
        let doubts = evidence.warnings(&Claim {
            setup,
            point,
            cpus: self.machine.cpus.len(),
            timing: &timing,
        });
        measurement.outcome = Ok(timing);
        measurement.warnings.extend(ending.into_iter().chain(doubts));
        Ok(())
    }
}
