//! `run` and `sweep` as one rank of many.

mod args;
mod communicator;
mod coordinator;
mod local;
mod protocol;
mod rank_run;
mod shutdown;
mod span;

use std::path::Path;

pub use self::args::{Args, RankInfo, Start, start};
use self::communicator::{Communicator, DEFAULT_TIME};
use self::local::LocalWork;
use self::rank_run::RankRun;
use super::gate::Gate;
use super::{flaws, prepare};
use crate::cluster::{Link, LinkError};
use crate::commands::failure::Failure;
use crate::commands::{Context, Outcome};
use crate::model::run_options::RunLength;
use crate::output::{Document, OutputArgs};
use crate::plan::Request;

/// With no `--time` or `--loops`, the ranks measure for a fixed time: a count of passes from each
/// one's own speed would end them at different times.
pub fn default_to_timed(request: &mut Request) {
    if request.options.length == RunLength::Auto {
        request.options.length = RunLength::Time(DEFAULT_TIME);
        request.options.skips_warmup = false;
    }
}

/// Only rank 0 has results and shows progress.
pub fn run(
    info: RankInfo,
    mut request: Request,
    gate: Gate,
    output: &OutputArgs,
    inputs: &[&Path],
    replaces_logs: bool,
    context: &dyn Context,
) -> Result<Outcome, Failure> {
    let length = request.options.length;
    default_to_timed(&mut request);
    prepare::begin(&request, context)?;
    if info.rank > 0 {
        context.set_quiet(true);
    }
    let open_output = || {
        let format = context.open_output(output)?;
        prepare::check_columns(output)?;
        context.spare("the input", inputs.iter().copied()).map(|()| format)
    };
    let format = (info.rank == 0).then(open_output).transpose();
    let stop = context.signals().stop.clone();
    let link = info.transport.clone().map(|it| Link::open(it, info.rank, info.size, stop));
    let link = link.transpose().map_err(Failure::no_thread)?;
    let keep_going = if info.keeps_going { "--keep-going\n" } else { "" };
    let identity = request.identity().0 + &gate.as_flags() + keep_going;
    let mut rank = RankRun::new(Communicator::new(info, link), length, replaces_logs, context);

    let printed_as = format.as_ref().ok().copied().flatten();
    let document = move |rows: Vec<_>| match printed_as {
        Some(format) if !rows.is_empty() => Document::of_rows(rows, format),
        _ => Document::default(),
    };
    let results = rank.results.clone();
    context.on_hang(Box::new(move || document(results.take().rows)));
    let work = format.and_then(|_| LocalWork::open(request.clone(), context));
    let measured = rank.measure(&request, identity, work);

    let RankRun { communicator, work, results, steps_done, steps_planned, is_stuck, .. } = rank;
    let mut rows = results.lock().rows.clone();
    if matches!(measured, Err(LinkError::Conflict(_))) {
        // They may be of two jobs.
        rows.clear();
    }
    let failures = Vec::from_iter(flaws::no_drive(&rows));
    let outcome = Outcome { failures, is_stuck, ..document(rows.clone()).into() };
    Ok(outcome.keep(work).then(move |context, mut status| {
        if measured.is_ok()
            && steps_planned == Some(steps_done)
            && let Err(missed) = gate.check(&mut rows, context)
        {
            context.error(&missed);
            status = status.max(missed.status);
        }
        let progress = steps_planned.map(|all| format!("{steps_done} of {all} points"));
        communicator.shut_down(measured, status, progress, context).into()
    }))
}
