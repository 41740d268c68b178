//! What a step of the user's job takes with each block.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use crate::commands::failure::Failure;
use crate::commands::training::Training;
use crate::deepspeed::needs::Needs;
use crate::deepspeed::swapper::Swapper;
use crate::deepspeed::traffic::Traffic;
use crate::model::op::Direction;
use crate::model::point::Point;
use crate::model::size::{GIB, Size};

/// A block that leaves less than this share of the bytes on the disk wins by taking memory.
const LEAST_SWAPPED: f64 = 0.98;

pub struct StepModel {
    job: Rc<Training>,
    /// By block size and threads, which decide what is swapped and how it is padded.
    traffic: RefCell<HashMap<(Size, u32), Rc<Traffic>>>,
}

impl StepModel {
    pub fn new(job: Rc<Training>) -> Result<Self, Failure> {
        let model = Self { job, traffic: RefCell::default() };
        match model.own_traffic().moved_bytes() {
            0 => Err(Failure::refused(
                "this job swaps nothing, so no aio block changes its step",
                "see why with aiobench swap --dry-run, or leave out the model",
            )),
            _ => Ok(model),
        }
    }

    /// With the job's own block.
    pub fn own_traffic(&self) -> Rc<Traffic> {
        self.traffic(&self.job.file.config.aio)
    }

    fn swapper(&self, point: &Point) -> Swapper<'_> {
        let mut swapper = self.job.swapper();
        swapper.config.aio = *point;
        swapper
    }

    fn traffic(&self, point: &Point) -> Rc<Traffic> {
        let (mut known, key) = (self.traffic.borrow_mut(), (point.block_size, point.threads));
        Rc::clone(known.entry(key).or_insert_with(|| self.swapper(point).traffic().into()))
    }

    /// `speeds` are the node's in GiB/s: of reads, and of writes if the job has any.
    pub fn seconds(&self, point: &Point, speeds: &[f64]) -> f64 {
        let speed =
            |way: Direction| speeds.get(way as usize).unwrap_or(&f64::INFINITY) * GIB as f64;
        self.traffic(point).seconds_at(Direction::BOTH.map(speed), self.job.ranks.into())
    }

    /// Drops the blocks that would keep more tensors in memory, or give the job a new problem.
    pub fn retain_harmless(&self, candidates: &mut Vec<Point>) {
        let (node, own) = (self.job.this_node(), self.job.file.config.aio);
        let problems = |point: &Point| {
            let problems = Needs::of(&self.swapper(point), &node).problems.into_iter();
            problems.map(|problem| problem.finding.code).collect_vec()
        };
        let (known, least) =
            (problems(&own), LEAST_SWAPPED * self.own_traffic().moved_bytes() as f64);
        let mut is_harmless = HashMap::new();
        candidates.retain(|point| {
            *is_harmless.entry(point.block_size).or_insert_with(|| {
                let point = Point { block_size: point.block_size, ..own };
                self.traffic(&point).moved_bytes() as f64 >= least
                    && problems(&point).iter().all(|code| known.contains(code))
            })
        });
    }
}
