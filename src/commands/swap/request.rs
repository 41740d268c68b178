//! What `swap`'s flags ask of the replay.

use super::args::Args;
use crate::commands::failure::Failure;
use crate::commands::training::Training;
use crate::model::point::Point;
use crate::model::size::{MIB, Size};
use crate::plan::{Options, Request};

pub struct ReplayRequest {
    pub ranks: u32,
    pub point: Point,
    pub request: Request,
    pub steps: Option<u32>,
    pub sample: Option<Size>,
}

impl ReplayRequest {
    pub fn new(args: &Args, job: &Training) -> Result<Self, Failure> {
        let point = job.file.config.aio;
        let options = Options {
            grid: point.into(),
            // The plan's checks of a tensor do not apply.
            size: Some(Size(MIB)),
            verify: args.verify,
            max_write: args.max_write,
            process: args.process.clone(),
            ..Options::default()
        };
        let request = Request::resolve(job.dirs.clone(), options, args.logs.labels()?)?;
        Ok(Self { ranks: job.ranks, point, request, steps: args.steps, sample: args.sample })
    }
}
