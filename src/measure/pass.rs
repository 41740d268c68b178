//! One pass of every worker. Data is renewed before it and checked after it, off the clock.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use super::binding::Binding;
use super::crew::{Crew, Seat};
use super::data::Data;
use super::lane::Lane;
use super::runner::Setup;
use super::supervise::{RunError, settle};
use crate::engine::{Job, Latencies, Station, Tally};
use crate::host::cpus;
use crate::model::op::Direction;
use crate::model::point::{Pattern, Point};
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

/// One lane's part of a pass.
#[derive(Clone, Copy)]
struct Move {
    lane: usize,
    direction: Direction,
    data: Data,
}

impl Mover<'_> {
    /// For each direction of the point.
    pub fn take_latencies(&mut self) -> Result<Vec<Latencies>, RunError> {
        let per_side = self.binding.seats.len() / self.point.op.directions().len();
        let sides = self.binding.seats.chunks(per_side).map(|seats| {
            let each = self.crew.each(seats, Station::take_latencies)?;
            Ok(each.into_iter().reduce(Latencies::merge).unwrap_or_default())
        });
        sides.collect()
    }

    /// For each thread, the seconds that it has been ready to run but without a CPU.
    pub fn cpu_waits(&mut self) -> Result<Vec<Option<f64>>, RunError> {
        self.crew.each(&self.binding.seats, |_| cpus::waited_seconds())
    }

    /// For the folder that is cached the most.
    pub fn cached_percent(&self) -> Option<f64> {
        let one_per_folder =
            self.lanes.iter().zip(&self.last_stretches).take(self.setup.survey.targets.len());
        let shares = one_per_folder.filter_map(|(lane, region)| lane.cached_share(*region));
        shares.reduce(f64::max).map(|share| 100.0 * share)
    }

    /// One tally per thread, lane after lane.
    pub fn pass(&mut self, is_timed: bool) -> Result<Vec<Tally>, RunError> {
        let ways = self.point.op.directions();
        let per_side = self.lanes.len() / ways.len();
        let begin = |(lane, own): (usize, &mut Lane)| {
            Move::begin(lane, own, ways[lane / per_side], self.setup)
        };
        let moves: Vec<_> =
            self.lanes.iter_mut().enumerate().map(begin).collect::<Result<_, _>>()?;
        let job = self.job(is_timed);
        let tallies = self.transfer(job, &moves)?;
        self.last_stretches = moves.iter().map(|part| part.data).collect();
        if self.setup.workload.verify {
            self.verify(job, &moves)?;
        }
        Ok(tallies)
    }

    fn job(&self, is_timed: bool) -> Job {
        let point = self.point;
        Job {
            direction: Direction::Read,
            file_offset: 0,
            block_size: point.block_size.0 as u32,
            depth: self.setup.geometry.effective(point, self.binding.shape.engine).depth,
            submit: point.submit,
            mode: point.mode,
            shuffle_seed: (point.pattern == Pattern::Random).then_some(0),
            is_timed,
        }
    }

    fn verify(&mut self, job: Job, moves: &[Move]) -> Result<(), RunError> {
        let writes = moves.iter().filter(|part| part.direction == Direction::Write);
        let read_back: Vec<_> =
            writes.map(|part| Move { direction: Direction::Read, ..*part }).collect();
        read_back.iter().for_each(|part| self.lanes[part.lane].spoil());
        // In another shape than the write, so that one mistake cannot hide another. A polled ring
        // keeps the size that was checked, since a larger request can hang it.
        let block_size = if self.point.poll.of_device() { job.block_size } else { MIB as u32 };
        self.transfer(Job::plain(Direction::Read, block_size, job.depth), &read_back)?;
        for (lane, Move { data, .. }) in self.lanes.iter_mut().zip(moves) {
            lane.check(*data).map_err(|mismatch| {
                RunError::Failed(format!("verification found {mismatch}, in {:?}", lane.dir))
            })?;
        }
        Ok(())
    }

    /// All threads start together. Each gets `job` with its own direction and offset.
    fn transfer(&mut self, job: Job, moves: &[Move]) -> Result<Vec<Tally>, RunError> {
        let slices = &self.binding.shape.slices;
        let gate = Arc::new(Barrier::new(moves.len() * slices.len()));
        let mut tasks = Vec::new();
        for &Move { lane, direction, data } in moves {
            let flushes = self.setup.workload.fsync && direction == Direction::Write;
            let unfinished = Arc::new(AtomicUsize::new(slices.len()));
            for (thread, span) in self.lanes[lane].tensor.lend(slices).into_iter().enumerate() {
                let file_offset = data.offset + slices[thread].start as u64;
                let shuffle_seed = job.shuffle_seed.map(|_| fastrand::u64(..));
                let job = Job { direction, file_offset, shuffle_seed, ..job };
                let (gate, stop, unfinished) =
                    (gate.clone(), self.setup.stop.clone(), unfinished.clone());
                tasks.push((Seat { lane, thread }, move |station: &mut Station| {
                    gate.wait();
                    let tally = station.pass(span, &job, &stop)?;
                    // The last of a file's threads flushes for all of them.
                    match flushes && unfinished.fetch_sub(1, Ordering::AcqRel) == 1 {
                        true => station.flush().map(|()| tally.until_now()),
                        false => Ok(tally),
                    }
                }));
            }
        }
        let outcomes = self.crew.run(tasks)?;
        let dir_of = |task: usize| self.lanes[moves[task / slices.len()].lane].dir.as_path();
        let tallies = settle(
            outcomes.into_iter().enumerate().map(|(task, outcome)| (dir_of(task), outcome)),
        )?;
        self.moved_bytes += tallies.iter().map(|tally| tally.bytes).sum::<u64>();
        Ok(tallies)
    }
}

impl Move {
    fn begin(
        lane: usize,
        own: &mut Lane,
        direction: Direction,
        setup: &Setup,
    ) -> Result<Self, RunError> {
        let data = match direction {
            Direction::Read => own.begin_read(),
            Direction::Write => own.begin_write(),
        };
        match direction {
            Direction::Read if setup.workload.verify => own.spoil(),
            Direction::Write if setup.workload.fresh_file => {
                own.release(data).map_err(|cause| {
                    RunError::Failed(format!(
                        "cannot free blocks for --fresh-file in {:?}: {cause}; leave out \
                         --file-size",
                        own.dir
                    ))
                })?
            }
            Direction::Read | Direction::Write => {}
        }
        Ok(Self { lane, direction, data })
    }
}
