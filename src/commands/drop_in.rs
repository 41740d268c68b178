//! What `ds_io` and `ds_nvme_tune` share. They stand in for DeepSpeed's commands of those names.
//!
//! Like Python's argparse, they take a flag by any unambiguous start, and the last of two wins.

use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::commands::measuring::prepare;
use crate::commands::measuring::scheduler::Scheduler;
use crate::deepspeed::aio_block;
use crate::model::point::{Memory, Point};
use crate::model::setting::Spelling;
use crate::plan::{Plan, Request};

/// The binary also answers when it is linked under these names.
pub const NAMES: [&str; 2] = ["ds_io", "ds_nvme_tune"];

/// DeepSpeed's way of doing I/O.
pub(super) fn default_point(memory: Memory) -> Point {
    aio_block::in_memory(memory, Point::default())
}

pub(super) fn open<'a>(
    mut request: Request,
    spelling: Spelling,
    context: &'a dyn Context,
) -> Result<(Plan, Scheduler<'a>), Failure> {
    request.options.gives_gds_whole_tensors = true;
    if request.points.iter().any(|point| point.memory == Memory::Gds) {
        context.note("as in DeepSpeed, cuFile gets each tensor in one call from one thread");
    }
    prepare::begin(&request, context)?;
    let spelled = |refusal| Failure::spelled(&refusal, spelling);
    let plan = prepare::plan_what_fits(request, context).map_err(spelled)?;
    let mut scheduler = Scheduler::open(&[&plan], context).map_err(spelled)?;
    scheduler.results.lock().logs = Some(Vec::new());
    scheduler.planned_logs = Some(plan.request.points.len());
    Ok((plan, scheduler))
}
