//! From a request to a checked plan, in a process that is ready to measure.

use std::sync::Arc;

use crate::cluster::{self, Role};
use crate::commands::failure::Failure;
use crate::commands::{Context, threads};
use crate::host::{cpus, limits};
use crate::measure::{self, Setup};
use crate::model::point::Point;
use crate::model::refusal::Refusal;
use crate::model::size::Size;
use crate::output::{Document, Format, OutputArgs};
use crate::plan::{Plan, Request};

/// Sets the process's limits, CPUs and signal handlers, and starts its thread pool.
pub fn begin(request: &Request, context: &dyn Context) -> Result<(), Failure> {
    limits::lift_soft_limits();
    if let Some(asked) = &request.options.cpus {
        cpus::confine_process(asked)?;
    }
    context.watch(request.timeout)?;
    threads::start_helpers()
}

/// Each of a launcher's ranks would measure the others' I/O as the drive's slowness.
pub fn refuse_launcher(command: &str, flags: &str) -> Result<(), Failure> {
    match cluster::role().map(|found| found.role) {
        Ok(Role::Alone) => Ok(()),
        Ok(Role::Member(member)) if member.size == Some(1) => Ok(()),
        _ => Err(Failure::refused(
            format!(
                "a launcher started this as one of several ranks, but {command} does the I/O of \
                 all of a node's ranks in one process"
            ),
            format!("start it once, with {flags}"),
        )),
    }
}

/// Refuses a misspelt column of the rows that are to be measured. It needs the thread pool.
pub fn check_columns(output: &OutputArgs) -> Result<(), Failure> {
    Ok(output.check_columns(Document::of_rows(Vec::new(), Format::Csv))?)
}

/// Tries the folders, and refuses what cannot work.
pub fn plan(request: Request) -> Result<Plan, Refusal> {
    let storage = measure::inspect_storage(&request.dirs, &request.points, &request.options)?;
    Plan::new(request, storage)
}

/// As `plan`, but a grid loses the points whose writes a folder cannot take, as long as other
/// writes are left. The default grid's 128K writes would otherwise bar a ZFS with larger records.
pub fn plan_what_fits(mut request: Request, context: &dyn Context) -> Result<Plan, Refusal> {
    let storage = measure::inspect_storage(&request.dirs, &request.points, &request.options)?;
    let fits = |point: &Point| storage.check_writes(point).is_ok();
    let unfit: Vec<_> =
        request.points.iter().filter_map(|point| storage.check_writes(point).err()).collect();
    if let Some(first) = unfit.first()
        && request.points.iter().any(|point| point.op.writes() && fits(point))
    {
        let (count, all) = (unfit.len(), request.points.len());
        context.note(format_args!("{count} of the {all} points are left out: {first}"));
        request.points.retain(fits);
    }
    Plan::new(request, storage)
}

pub fn setup(plan: &Plan, context: &dyn Context) -> Setup {
    Setup {
        command: context.command_line().to_owned(),
        earlier_memory: Size(0),
        storage: plan.storage.clone(),
        options: plan.request.options.clone(),
        geometry: plan.geometry,
        write_pass_cap: plan.cost.write_pass_cap,
        writes_left: plan.request.max_write,
        promised_writes: 0,
        needs_filling: plan.request.needs_filling(),
        shares_drives: false,
        is_pinned: cluster::is_launched()
            && plan.request.options.cpus.is_none()
            && cpus::are_some_withheld(),
        stop: Arc::clone(&context.signals().stop),
        continued: Arc::clone(&context.signals().continued),
    }
}
