//! One rank: its scratch file, and its handles with their threads and buffers.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::commands::swap::traffic::{Action, Batch, Stage, Traffic};
use crate::engine::{Fault, Job, Station, Tensor, resident_share, scratch};
use crate::measure::crew::{Crew, Pending, Seat};
use crate::measure::data::{self, Data};
use crate::measure::failure;
use crate::measure::fill::Order;
use crate::measure::runner::Setup;
use crate::measure::supervise::{LOOK_FOR_A_STOP, RunError, settle};
use crate::model::geometry::Geometry;
use crate::model::op::Direction;
use crate::model::point::Point;
use crate::model::refusal::Refusal;
use crate::model::size::{MIB, Size};
use crate::model::target::Target;

/// A larger file goes through a handle's buffers in turns, so that any model fits in memory.
const HANDLE_BYTES: u64 = 256 * MIB;

pub struct Rank {
    target: Target,
    point: Point,
    alignment: Size,
    file: Arc<File>,
    pub file_size: u64,
    data: Data,
    crew: Crew,
    handles: Vec<Handle>,
    /// By direction. The model's files lie one after another in the scratch file.
    cursors: [u64; 2],
    stop: Arc<AtomicBool>,
}

struct Handle {
    /// One per thread; with the threads while a batch is under way.
    buffers: Vec<Tensor>,
    flying: Option<Flying>,
}

struct Flying {
    pending: Pending<Result<(Tensor, Instant), Fault>>,
    start: Instant,
    phase: &'static str,
    weight: f64,
}

/// One rank's way through one stage.
#[derive(Default)]
pub struct Lap {
    pub seconds: f64,
    pub weighted_seconds: f64,
    /// Computing, with no request under way.
    pub idle_seconds: f64,
    pub bytes: u64,
    /// Weighted.
    pub phases: HashMap<&'static str, f64>,
}

/// For one rank.
pub fn memory_needed(traffic: &Traffic, point: &Point) -> Size {
    let memory = |largest| Tensor::memory_for(buffer_size(largest, point) as usize, point.pages);
    let per_thread = traffic.largest_files().into_iter().map(|largest| memory(largest) as u64);
    Size(per_thread.sum::<u64>() * u64::from(point.threads))
}

fn buffer_size(largest_file: u64, point: &Point) -> u64 {
    let threads = u64::from(point.threads);
    // Twice the queue, so that draining it between turns costs little.
    let turn = (HANDLE_BYTES / threads).max(2 * point.block_size.0 * u64::from(point.queue_depth));
    turn.next_multiple_of(point.block_size.0)
        .min((largest_file / threads + 1).next_multiple_of(2 * MIB))
}

impl Rank {
    pub fn open(
        setup: &Setup,
        point: &Point,
        traffic: &Traffic,
        target: &Target,
        number: u16,
    ) -> Result<Self, Refusal> {
        let (alignment, largest) = (setup.geometry.alignment, traffic.largest_files());
        // With room to start each file on a sector.
        let unit = MIB.max(alignment.0);
        let file_size =
            largest.iter().copied().fold(traffic.disk_bytes, u64::max).next_multiple_of(unit)
                + unit;
        let file = scratch::open(&target.path, file_size)
            .map_err(|cause| failure::refusal(&target.path, cause))?;
        let handle = |largest: &u64| {
            let size = Size(buffer_size(*largest, point)).round_up(alignment);
            let buffer = |_| {
                Tensor::new(size.0 as usize, point.pages)
                    .map_err(|cause| Refusal::NoMemory { size, cause })
            };
            Ok(Handle {
                buffers: (0..point.threads).map(buffer).collect::<Result<_, Refusal>>()?,
                flying: None,
            })
        };
        let engine = setup.survey.resolve(point.engine);
        let queue_depth = engine.reachable_depth(point.queue_depth);
        Ok(Self {
            target: target.clone(),
            point: Point { engine, queue_depth, ..*point },
            alignment,
            file: Arc::new(file),
            file_size,
            data: Data {
                seed: fastrand::u64(..),
                file: number,
                offset: 0,
                generation: 0,
                period: u64::MAX,
            },
            crew: Crew::new(largest.len(), Arc::clone(&setup.stop)),
            handles: largest.iter().map(handle).collect::<Result<_, Refusal>>()?,
            cursors: [0; 2],
            stop: Arc::clone(&setup.stop),
        })
    }

    pub fn filling(&self) -> Order {
        Order { dir: self.target.path.clone(), file: Arc::clone(&self.file), data: self.data }
    }

    pub fn prepare(&mut self) -> Result<(), RunError> {
        let Point { engine, queue_depth, poll, threads, .. } = self.point;
        for (lane, handle) in self.handles.iter_mut().enumerate() {
            self.crew.staff(lane, threads as usize, &self.file, self.target.place.cpus.as_ref())?;
            let seats: Vec<_> = (0..threads as usize).map(|thread| Seat { lane, thread }).collect();
            self.crew.open_queues(&seats, engine, queue_depth, poll)?;
            for buffer in &mut handle.buffers {
                data::touch(buffer, &self.target.place);
                Data { seed: fastrand::u64(..), ..self.data }.fill(buffer.bytes());
            }
        }
        Ok(())
    }

    /// As `Grant::kernel_workers`, once it is prepared.
    pub fn kernel_workers(&mut self) -> Result<Option<u32>, RunError> {
        let first = [Seat { lane: 0, thread: 0 }];
        Ok(self.crew.each(&first, |station| station.grant().kernel_workers)?[0])
    }

    pub fn begin_step(&mut self, starts_empty: bool) -> Result<(), RunError> {
        self.cursors = [0; 2];
        let emptied = if starts_empty { self.file.set_len(0) } else { Ok(()) };
        emptied.map_err(|cause| {
            RunError::Failed(format!(
                "cannot empty the scratch file in {:?}: {cause}",
                self.target.path
            ))
        })
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Tensor> {
        self.handles.iter().flat_map(|handle| &handle.buffers)
    }

    pub fn cached_share(&self) -> Option<f64> {
        resident_share(&self.file, 0, self.file_size as usize)
    }

    pub fn play(&mut self, stage: &Stage) -> Result<Lap, RunError> {
        let mut lap = Lap::default();
        let played = stage.rounds.iter().try_for_each(|round| {
            let start = Instant::now();
            round.actions.iter().try_for_each(|action| self.act(action, round.weight, &mut lap))?;
            lap.seconds += start.elapsed().as_secs_f64();
            lap.weighted_seconds += start.elapsed().as_secs_f64() * round.weight;
            Ok(())
        });
        // After a fault, other handles may still be busy.
        (0..self.handles.len()).try_for_each(|handle| self.wait(handle, &mut lap))?;
        played.map(|()| lap)
    }

    fn act(&mut self, action: &Action, weight: f64, lap: &mut Lap) -> Result<(), RunError> {
        let start = Instant::now();
        match action {
            Action::Start { handle, batch } => self.start(*handle, batch, weight, lap),
            Action::Wait { handle } => self.wait(*handle, lap)?,
            Action::Compute { seconds } => {
                while let Some(left) =
                    Duration::from_secs_f64(*seconds).checked_sub(start.elapsed())
                {
                    if self.stop.load(Ordering::Relaxed) {
                        return Err(RunError::Stopped);
                    }
                    std::thread::sleep(left.min(LOOK_FOR_A_STOP));
                }
                if self.handles.iter().all(|handle| handle.flying.is_none()) {
                    lap.idle_seconds += seconds;
                }
            }
            Action::Flush { phase } => {
                let flushed =
                    self.crew.each(&[Seat { lane: 0, thread: 0 }], |station| station.flush())?;
                settle(flushed.into_iter().map(|outcome| (self.target.path.as_path(), outcome)))?;
                *lap.phases.entry(phase).or_default() += start.elapsed().as_secs_f64() * weight;
            }
        }
        Ok(())
    }

    /// Each thread takes its slice of each file in turn, and waits for no other thread.
    fn start(&mut self, handle: usize, batch: &Batch, weight: f64, lap: &mut Lap) {
        let (start, Point { threads, block_size, queue_depth, submit, mode, .. }) =
            (Instant::now(), self.point);
        let mut extents = vec![Vec::new(); threads as usize];
        for size in &batch.files {
            let tensor = Size(*size).round_up(self.alignment);
            let cursor = &mut self.cursors[batch.direction as usize];
            let offset = if *cursor + tensor.0 > self.file_size { 0 } else { *cursor };
            (*cursor, lap.bytes) = (offset + tensor.0, lap.bytes + tensor.0);
            let slices = Geometry { alignment: self.alignment, tensor, regions: 1 }.slices(threads);
            extents
                .iter_mut()
                .zip(slices)
                .for_each(|(own, slice)| own.push((offset + slice.start as u64, slice.len())));
        }
        let job =
            Job { submit, mode, ..Job::plain(batch.direction, block_size.0 as u32, queue_depth) };
        let buffers = std::mem::take(&mut self.handles[handle].buffers);
        let tasks =
            buffers.into_iter().zip(extents).enumerate().map(|(thread, (buffer, extents))| {
                let stop = Arc::clone(&self.stop);
                (Seat { lane: handle, thread }, move |station: &mut Station| {
                    move_all(station, buffer, &extents, job, &stop)
                })
            });
        let pending = self.crew.start(tasks);
        self.handles[handle].flying = Some(Flying { pending, start, phase: batch.phase, weight });
    }

    fn wait(&mut self, handle: usize, lap: &mut Lap) -> Result<(), RunError> {
        let Some(Flying { pending, start, phase, weight }) =
            self.handles.get_mut(handle).and_then(|own| own.flying.take())
        else {
            return Ok(());
        };
        let outcomes = self.crew.wait(pending)?.into_iter();
        let (buffers, ends): (_, Vec<_>) =
            settle(outcomes.map(|outcome| (self.target.path.as_path(), outcome)))?
                .into_iter()
                .unzip();
        self.handles[handle].buffers = buffers;
        *lap.phases.entry(phase).or_default() +=
            (ends.into_iter().fold(start, Instant::max) - start).as_secs_f64() * weight;
        Ok(())
    }
}

/// Gives the buffer back, with the time at which the last request was done.
fn move_all(
    station: &mut Station,
    mut buffer: Tensor,
    extents: &[(u64, usize)],
    job: Job,
    stop: &AtomicBool,
) -> Result<(Tensor, Instant), Fault> {
    for (offset, len) in extents {
        for done in (0..*len).step_by(buffer.capacity()) {
            buffer.resize(buffer.capacity().min(len - done));
            if job.direction == Direction::Write {
                data::mark_pages(buffer.bytes());
            }
            station.pass(
                buffer.lend_whole(),
                &Job { file_offset: offset + done as u64, ..job },
                stop,
            )?;
        }
    }
    Ok((buffer, Instant::now()))
}
