//! One pass of every worker. Data is renewed before it and checked after it, off the clock.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use super::binding::Binding;
use super::crew::Crew;
use super::data::Data;
use super::lane::Lane;
use super::rig::Setup;
use super::supervise::Halt;
use crate::engine::{Fault, Job, Latencies, Station, Tally};
use crate::model::point::{Direction, Mode, Pattern, Point, Submit};
use crate::model::size::MIB;

pub struct Mover<'a> {
    pub setup: &'a Setup,
    pub point: &'a Point,
    pub binding: &'a Binding,
    pub lanes: &'a mut [Lane],
    pub crew: &'a mut Crew,
    /// Those of verification too.
    pub moved_bytes: u64,
    /// For each lane.
    pub last_stretches: Vec<Data>,
}

impl Mover<'_> {
    pub fn take_latencies(&mut self) -> Result<Latencies, Halt> {
        let each = self.crew.each(&self.binding.seats, Station::take_latencies)?;
        Ok(each.into_iter().reduce(Latencies::merge).unwrap_or_default())
    }

    /// For the folder that is cached the most.
    pub fn cached_percent(&self) -> Option<f64> {
        let one_per_folder =
            self.lanes.iter().zip(&self.last_stretches).take(self.setup.survey.targets.len());
        let shares = one_per_folder.filter_map(|(lane, stretch)| lane.cached_share(*stretch));
        shares.reduce(f64::max).map(|share| 100.0 * share)
    }

    pub fn pass(&mut self, is_timed: bool) -> Result<Vec<Tally>, Halt> {
        let job = self.job(is_timed);
        match self.point.op {
            Direction::Read => {
                let stretches: Vec<_> = self.lanes.iter_mut().map(Lane::begin_read).collect();
                self.read(job, &stretches)
            }
            Direction::Write => self.write(job),
        }
    }

    fn job(&self, is_timed: bool) -> Job {
        let point = self.point;
        Job {
            direction: point.op,
            file_offset: 0,
            block_size: point.block_size.0 as u32,
            depth: self.setup.geometry.effective(point, self.binding.shape.engine).depth,
            submit: point.submit,
            mode: point.mode,
            shuffle_seed: (point.pattern == Pattern::Random).then(|| fastrand::u64(..)),
            is_timed,
        }
    }

    fn write(&mut self, job: Job) -> Result<Vec<Tally>, Halt> {
        let stretches: Vec<_> = self.lanes.iter_mut().map(Lane::begin_write).collect();
        if self.setup.workload.fresh_file {
            for (lane, stretch) in self.lanes.iter().zip(&stretches) {
                lane.release(*stretch).map_err(|cause| Halt::Failed(format!("cannot free blocks for --fresh-file in {:?}: {cause}; leave out --file-size", lane.dir)))?;
            }
        }
        let tallies = self.transfer(job, &stretches)?;
        if self.setup.workload.verify {
            // In another shape than the write, so that one mistake cannot hide another.
            let (submit, mode, block_size) = (Submit::Block, Mode::Overlap, MIB as u32);
            let direction = Direction::Read;
            self.read(
                Job {
                    direction,
                    block_size,
                    submit,
                    mode,
                    shuffle_seed: None,
                    is_timed: false,
                    ..job
                },
                &stretches,
            )?;
        }
        Ok(tallies)
    }

    fn read(&mut self, job: Job, stretches: &[Data]) -> Result<Vec<Tally>, Halt> {
        if !self.setup.workload.verify {
            return self.transfer(job, stretches);
        }
        self.lanes.iter_mut().for_each(Lane::spoil);
        let tallies = self.transfer(job, stretches)?;
        for (lane, data) in self.lanes.iter_mut().zip(stretches) {
            lane.check(*data).map_err(|mismatch| {
                Halt::Failed(format!("verification found {mismatch}, in {:?}", lane.dir))
            })?;
        }
        Ok(tallies)
    }

    /// Moves each lane's tensor to or from its stretch, with all threads starting together.
    fn transfer(&mut self, job: Job, stretches: &[Data]) -> Result<Vec<Tally>, Halt> {
        let Binding { seats, shape, .. } = self.binding;
        let gate = Arc::new(Barrier::new(seats.len()));
        let flushes = self.setup.workload.fsync && job.direction == Direction::Write;
        let unfinished: Arc<[_]> =
            stretches.iter().map(|_| AtomicUsize::new(shape.slices.len())).collect();
        let spans = self.lanes.iter_mut().flat_map(|lane| lane.tensor.lend(&shape.slices));
        let tasks = seats.iter().zip(spans).map(|(seat, span)| {
            let file_offset = stretches[seat.lane].offset + shape.slices[seat.thread].start as u64;
            let job = Job {
                file_offset,
                shuffle_seed: job.shuffle_seed.map(|_| fastrand::u64(..)),
                ..job
            };
            let (gate, stop) = (Arc::clone(&gate), Arc::clone(&self.setup.stop));
            let (unfinished, lane) = (Arc::clone(&unfinished), seat.lane);
            let task = move |station: &mut Station| {
                gate.wait();
                let tally = station.pass(span, &job, &stop)?;
                // The last of a file's threads flushes for all of them.
                match flushes && unfinished[lane].fetch_sub(1, Ordering::AcqRel) == 1 {
                    true => station.flush().map(|()| tally.until_now()),
                    false => Ok(tally),
                }
            };
            (*seat, task)
        });
        let (mut tallies, mut halts) = (Vec::new(), Vec::new());
        for (seat, outcome) in seats.iter().zip(self.crew.run(tasks)?) {
            let describe = |fault| format!("{fault}, in {:?}", self.lanes[seat.lane].dir);
            match outcome {
                Ok(tally) => tallies.push(tally),
                Err(fault @ Fault::Stuck(_)) => return Err(Halt::Stuck(describe(fault))),
                Err(Fault::Stopped) => halts.push(Halt::Stopped),
                Err(fault @ (Fault::Request { .. } | Fault::Flush(_))) => {
                    halts.push(Halt::Failed(describe(fault)))
                }
            }
        }
        self.moved_bytes += tallies.iter().map(|tally| tally.bytes).sum::<u64>();
        self.last_stretches = stretches.to_vec();
        halts.into_iter().next().map_or(Ok(tallies), Err)
    }
}
