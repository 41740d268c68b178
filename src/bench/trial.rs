//! The passes of one point: warm-up, then timed. Data is renewed and checked between them.

use std::sync::{Arc, Barrier};

use super::binding::Binding;
use super::crew::Crew;
use super::data::Data;
use super::lane::Lane;
use super::rig::Setup;
use super::supervise::Halt;
use super::timing::{Stopwatch, span_of};
use crate::engine::{Fault, Job, Latencies, Station, Tally};
use crate::model::measurement::Timing;
use crate::model::point::{Direction, Mode, Pattern, Point, Submit};
use crate::model::size::MIB;
use crate::model::workload::Effort;

pub struct Trial<'a> {
    pub setup: &'a Setup,
    pub point: &'a Point,
    pub binding: &'a Binding,
    pub lanes: &'a mut [Lane],
    pub crew: &'a mut Crew,
}

impl Trial<'_> {
    pub fn time(mut self) -> Result<Timing, Halt> {
        let workload = &self.setup.workload;
        let (mut last_warmup, mut warmup_seconds) = (f64::INFINITY, 0.0);
        for _ in 0..workload.warmup {
            let (start, end) = span_of(&self.pass(false)?);
            last_warmup = (end - start).as_secs_f64();
            warmup_seconds += last_warmup;
        }
        let (passes, seconds) = match workload.effort {
            Effort::Time(time) => (u64::MAX, time.as_secs_f64()),
            Effort::Loops(_) | Effort::Auto => (workload.passes_at(last_warmup), f64::INFINITY),
        };
        let cap = self.setup.write_pass_cap.filter(|_| self.point.op == Direction::Write);
        let passes = passes.min(cap.unwrap_or(u64::MAX));

        // A point that failed may have left some behind.
        self.take_latencies()?;
        let mut stopwatch = Stopwatch::new(self.lanes.len(), self.setup.survey.targets.len());
        while stopwatch.passes().count() < passes && stopwatch.passes().seconds() < seconds {
            stopwatch.add(&self.pass(true)?);
        }
        let timing = stopwatch.finish(&self.take_latencies()?);
        Ok(Timing {
            warmup_seconds,
            cpu_seconds: timing.cpu_seconds.filter(|_| self.binding.has_cpu_counted),
            ..timing
        })
    }

    fn take_latencies(&mut self) -> Result<Latencies, Halt> {
        let each = self.crew.each(&self.binding.seats, Station::take_latencies)?;
        Ok(each.into_iter().reduce(Latencies::merge).unwrap_or_default())
    }

    fn pass(&mut self, is_timed: bool) -> Result<Vec<Tally>, Halt> {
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
        let spans = self.lanes.iter_mut().flat_map(|lane| lane.tensor.lend(&shape.slices));
        let tasks = seats.iter().zip(spans).map(|(seat, span)| {
            let file_offset = stretches[seat.lane].offset + shape.slices[seat.thread].start as u64;
            let job = Job {
                file_offset,
                shuffle_seed: job.shuffle_seed.map(|_| fastrand::u64(..)),
                ..job
            };
            let (gate, stop) = (Arc::clone(&gate), Arc::clone(&self.setup.stop));
            let task = move |station: &mut Station| {
                gate.wait();
                station.pass(span, &job, &stop)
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
                Err(fault @ Fault::Request { .. }) => halts.push(Halt::Failed(describe(fault))),
            }
        }
        halts.into_iter().next().map_or(Ok(tallies), Err)
    }
}
