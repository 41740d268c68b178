//! `aiobench kv`: imitates vLLM's file system tier, and weighs its loads against recomputing.

mod args;
mod findings;
mod folder;
mod server;
mod summary;
mod threads;
mod workload;

use std::rc::Rc;

pub use self::args::Args;
use self::findings::{Findings, Trials};
use self::folder::TierFolder;
use self::server::Server;
use self::workload::Tier;
use super::failure::Failure;
use super::measuring::scheduler::Scheduler;
use super::measuring::{flaws, log_dir, prepare, preview};
use super::{Context, Outcome};
use crate::host::memory::available;
use crate::measure::worker::Worker;
use crate::measure::{self, Runner};
use crate::model::duration;
use crate::model::point::Pages;
use crate::model::prose::counted;
use crate::model::refusal::Refusal;
use crate::model::row::Row;
use crate::model::run_options::RunOptions;
use crate::model::size::{GIB, MIB, Size};
use crate::output::Format;
use crate::plan::{Options, Plan, Request};

/// A server has taken at least this much before its RAM tier.
const EARLIER_MEMORY: u64 = GIB;

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    context.set_quiet(args.logs.quiet);
    let (format, server) = (context.open_output(&args.output)?, Server::new(&args)?);
    context.spare("the model's config", server.config.as_deref())?;
    match args.dry_run {
        true => {
            if let Err(Failure { cause, fix, .. }) = server.check() {
                context.note(format_args!("a real run would be refused, since {cause}; {fix}"));
            }
            Ok(summary::document(&server, &Findings::default()).as_plan().into())
        }
        false => measure(&server, format, context),
    }
}

fn measure(server: &Server, format: Format, context: &dyn Context) -> Result<Outcome, Failure> {
    let Args { logs, .. } = server.args;
    prepare::refuse_launcher("kv", "--ranks for the server's GPUs")?;
    server.check()?;
    let plan = plan(server, context)?;
    let open_logs = |dir| log_dir::open_for_trials(Some(dir), logs.force).map(Rc::new);
    let logs = logs.log_dir.as_ref().map(open_logs).transpose()?;
    let mut scheduler =
        Scheduler::with_runners(vec![open(server, &plan, context)?], &[&plan], context);
    announce(server, &plan, context);

    let mut found = Findings::default();
    Trials { scheduler: &mut scheduler, server, logs, context }.run(&mut found);
    let folders = std::mem::take(&mut scheduler.runners[0].workload.folders);
    let (results, mut outcome) = scheduler.conclude();
    outcome.stopped_after = outcome.stopped_after.map(|_| counted(results.rows.len(), "load"));
    // They go after the results are printed, unless the process is to exit right then.
    let folders = Some(folders).filter(|_| !outcome.is_stuck);
    if let Some(flaw) = results.rows.iter().filter_map(Row::flaw).min() {
        let failure = flaws::not_of_a_drive(flaw);
        outcome.failures.push(Failure { fix: in_own_words(&failure.fix), ..failure });
        found = Findings::default();
    }
    outcome.document = (summary::document(server, &found).with_figure(found.stated.is_some()))
        .attach_rows(results.rows, format);
    Ok(outcome.keep(folders))
}

fn plan(server: &Server, context: &dyn Context) -> Result<Plan, Failure> {
    let options = Options {
        grid: server.point().into(),
        // The plan's checks of a tensor do not apply.
        size: Some(Size(MIB)),
        process: server.args.process.clone(),
        ..Options::default()
    };
    let request = Request::resolve(server.dirs.clone(), options, server.args.logs.labels()?)?;
    prepare::begin(&request, context)?;
    prepare::check_columns(&server.args.output)?;
    for kept in
        server.dirs.iter().flat_map(|dir| TierFolder::clear_abandoned(dir, context.signals()))
    {
        context.note(format_args!(
            "{kept:?} is left from an earlier run, and holds something that aiobench did not make \
             or cannot remove"
        ));
    }
    let plan = prepare::plan(request).map_err(|refusal| match refusal {
        Refusal::PartialRecords { .. } | Refusal::Misaligned { .. } => {
            Failure { fix: "choose another --block-tokens".into(), ..refusal.into() }
        }
        _ => refusal.into(),
    })?;
    let memory = Size(server.memory().saturating_mul(server.dirs.len() as u64));
    plan.check_room(memory, Size(server.disk_space())).map_err(|refusal| {
        let fix = match refusal {
            Refusal::MemoryTooSmall { .. } => "lower --block-tokens or --working-set",
            _ => "free some space, or lower --working-set, --prompt-tokens or --max-write",
        };
        Failure { fix: fix.into(), ..refusal.into() }
    })?;
    Ok(plan)
}

fn open(server: &Server, plan: &Plan, context: &dyn Context) -> Result<Runner<Tier>, Refusal> {
    let (mut setup, dirs) = (prepare::setup(plan, context), server.dirs.len());
    let (size, file_size) = (Size(server.files.loaded_bytes()), Size(server.working_set()));
    let is_file_size_chosen = server.args.working_set.is_some();
    setup.options = RunOptions { size, file_size, is_file_size_chosen, warmup: 0, ..setup.options };
    (setup.geometry.tensor, setup.geometry.regions) = (size, server.prefixes);
    (setup.needs_filling, setup.writes_left) = (false, Some(Size(server.stores * dirs as u64)));
    setup.storage.warnings.iter_mut().for_each(|it| it.message = in_own_words(&it.message));

    let (memory, sector) = ([Size(server.memory())], setup.storage.sector().0);
    let worker = |number| Worker::open(&setup, number, sector, &memory, Pages::Normal);
    let mut workers: Vec<_> = (0..dirs).map(worker).collect::<Result<_, _>>()?;
    let spare = available().map_or(0, |(free, _)| free.0.saturating_sub(memory[0].0 * dirs as u64));
    Worker::touch_after(&mut workers, Size(EARLIER_MEMORY.min(spare / 4)), usize::MAX);
    let folder = |Worker { path, .. }: &Worker| {
        TierFolder::create(path, context.signals()).map_err(|cause| measure::refusal(path, cause))
    };
    let folders = workers.iter().map(folder).collect::<Result<_, _>>()?;
    Ok(Runner::new(
        setup,
        workers,
        Tier::new(folders, server.files, server.prefixes, server.name()),
    ))
}

fn announce(server: &Server, plan: &Plan, context: &dyn Context) {
    preview::storage(plan).iter().for_each(|line| context.progress(line));
    let (stated, rate) = (server.stated(), server.args.arrival_rate);
    let (requests, time) = (stated.requests, duration::rounded(stated.seconds()));
    let search = if server.search_steps() > 0 { ", and other rates" } else { "" };
    context.progress(format_args!(
        "plan:    saturation, one request alone, {requests} at {rate}/s ({time}){search}"
    ));
    let [memory, disk, written] = [server.memory(), server.disk_space(), server.planned_writes()]
        .map(|bytes| Size(bytes.saturating_mul(server.dirs.len() as u64)).rounded());
    context.progress(format_args!("needs:   {memory} of memory, {disk} of disk space"));
    context.progress(format_args!("writes:  up to {written} (--max-write caps this)"));
}

/// Advice on a cache that cannot be seen names the flags of `sweep`.
fn in_own_words(advice: &str) -> String {
    advice
        .replace("--file-size", "--working-set")
        .replace("a --time that covers", "--requests that cover")
}
