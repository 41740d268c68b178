//! `aiobench swap`: replays a model's swap traffic, and gives the time per step.

mod args;
mod extent;
mod forecast;
mod needs;
mod steps;
mod summary;
pub mod swapper;
mod traffic;
mod training;
mod workload;

use std::collections::HashMap;
use std::path::PathBuf;

pub use self::args::Args;
use self::forecast::Forecast;
use self::needs::{Needs, Node};
use self::traffic::Traffic;
use self::training::Training;
use self::workload::Replay;
use super::failure::Failure;
use super::measuring::log_dir::{DefaultLogs, LogDir};
use super::measuring::scheduler::Scheduler;
use super::measuring::{flaws, prepare, preview};
use super::{Context, Outcome};
use crate::host::{limits, memory, mount};
use crate::model::fact::Fact;
use crate::model::op::{Direction, Op};
use crate::model::point::Point;
use crate::model::run_options::RunLength;
use crate::model::size::Size;
use crate::model::warning::Warning;
use crate::plan::{Plan, Step};

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    context.set_quiet(args.logs.quiet);
    let (format, job) = (context.open_output(&args.output)?, Training::new(&args)?);
    let inputs = args.model.iter().chain(&args.deepspeed.ds_config);
    context.spare("the model or its config", inputs.map(AsRef::as_ref))?;
    let folders = job.request.dirs.iter().map(|dir| mount::existing_folder(dir));
    let (folders, is_disk_judged) = match args.deepspeed.missing_folder(&job.config) {
        Some(_) if args.dry_run => (job.request.dirs.clone(), false),
        Some(refusal) => return Err(refusal),
        None => (folders.collect::<Result<_, _>>()?, true),
    };
    let (swapper, node) = (job.swapper(), node(&job, is_disk_judged));
    let traffic = swapper.traffic();
    let mut forecast = Forecast {
        ranks: job.ranks,
        folders,
        is_disk_judged,
        traffic: &traffic,
        needs: Needs::of(&swapper, traffic.disk_bytes, &node),
        sampled: None,
        times: Vec::new(),
        row: None,
        job_warnings: job.warnings.clone(),
        swapper,
    };
    let mut outcome = match args.dry_run || traffic.moved_bytes() == 0 {
        true => Outcome::default(),
        false => replay(&args, &job, &mut forecast, &node, context)?,
    };
    outcome.failures.extend(forecast.voiding_flaw().map(|(flaw, _)| flaws::not_of_a_drive(flaw)));
    let has_figure = outcome.stopped_after.is_none() || !forecast.times.is_empty();
    outcome.document =
        summary::document(&forecast, format).with_figure(has_figure && outcome.failures.is_empty());
    Ok(outcome)
}

/// Adds what it measures to `forecast`.
fn replay(
    args: &Args,
    job: &Training,
    forecast: &mut Forecast,
    node: &Node,
    context: &dyn Context,
) -> Result<Outcome, Failure> {
    let traffic = forecast.traffic;
    let sample = extent::sample(job, traffic, &forecast.needs, node);
    let played = sample.as_ref().unwrap_or(traffic);
    let moved = played.moved_bytes().saturating_mul(job.ranks.into());
    forecast.sampled = sample.is_some().then_some(Size(moved));
    let (steps, request) = (extent::steps(job, played), extent::request(job, played));
    prepare::begin(&request, context)?;
    let plan = prepare::plan(request)?;
    forecast.swapper.config.aio.engine = plan.storage.resolve(job.point.engine);
    forecast.job_warnings.extend(odd_slices(job, traffic, &plan));
    forecast.job_warnings.extend(extent::small_sample(job, traffic, played));

    let op = if played.bytes(Direction::Write) > 0 { Op::Mixed } else { Op::Read };
    let procs = job.ranks.div_ceil(plan.storage.targets.len() as u32);
    let (point, mut setup) = (Point { op, procs, ..job.point }, prepare::setup(&plan, context));
    let replay = Replay::new(played, job.ranks, forecast.name(), (&setup, &point));
    let written = |steps| extent::written(job, played, steps, plan.geometry.alignment);
    extent::check_room(job, replay.memory(&point), written(steps))?;
    setup.writes_left = job.request.max_write;
    let (step, log_dir) =
        (Step { point, round: 1 }, LogDir::new(&args.logs, false, DefaultLogs::Nowhere, &plan)?);
    log_dir.check(&[step], args.output.path.as_deref())?;
    let runner = replay.open(setup, &point, RunLength::Loops(steps))?;
    let mut scheduler = Scheduler::with_runners(vec![runner], &[&plan], context);
    let claimed = log_dir.open(&plan, &[step], context)?;
    preview::storage(&plan).iter().for_each(|line| context.progress(line));
    let most = extent::most_steps(job, played);
    let [least, at_most] =
        [steps, most].map(|it| written(it).min(job.request.max_write.unwrap_or(written(it))));
    let more = (at_most > least)
        .then(|| format!(", or up to {} if more steps are needed", at_most.rounded()));
    context.progress(format_args!("writes:  {}{}", least.rounded(), more.unwrap_or_default()));

    let arm = scheduler.add(step, 0, claimed.as_ref().map(|it| it.file(&step)));
    let times = steps::take(&mut scheduler, arm, steps..=most, context);
    let (mut results, mut outcome) = scheduler.conclude();
    outcome.stopped_after =
        outcome.stopped_after.map(|_| format!("{} of {steps} steps", times.len()));
    forecast.row = results.rows.pop();
    // No time is given without the self-check, which comes with the row.
    if forecast.row.as_ref().is_some_and(|row| row.fact(Fact::StepSeconds).is_known()) {
        forecast.times = times;
    }
    Ok(outcome.keep(claimed))
}

fn node(job: &Training, is_disk_judged: bool) -> Node {
    Node {
        ranks: job.ranks.into(),
        memory: memory::available().map(|(room, _)| room),
        lock_limit: limits::locked_memory().filter(|_| !limits::may_lock_any_amount()),
        free_disk: room_on_disk(&job.request.dirs, job.ranks).filter(|_| is_disk_judged),
    }
}

/// For all ranks. They take turns among the folders, so the least room per rank decides.
fn room_on_disk(dirs: &[PathBuf], ranks: u32) -> Option<Size> {
    let mut sharing = HashMap::new();
    for dir in dirs.iter().cycle().take(ranks as usize) {
        sharing.entry(mount::file_system_id(dir)).or_insert((dir, 0)).1 += 1;
    }
    let per_rank = |(dir, count): &(&PathBuf, u64)| Some(mount::free_space(dir)?.0 / count);
    sharing
        .values()
        .filter_map(per_rank)
        .min()
        .map(|bytes| Size(bytes.saturating_mul(ranks.into())))
}

/// DeepSpeed pads each thread's slice to 1024 bytes only, and the replay to whole sectors.
fn odd_slices(job: &Training, traffic: &Traffic, plan: &Plan) -> Option<Warning> {
    let sector = plan.storage.sector().0;
    let unit = sector * u64::from(job.point.threads);
    let is_odd = traffic.file_sizes().any(|size| !size.is_multiple_of(unit));
    let message = format!(
        "some of DeepSpeed's requests for this model would not be whole {sector}-byte sectors, \
         which O_DIRECT refuses; use a file system on 512-byte sectors"
    );
    (sector > 1024 && is_odd).then(|| Warning::new("odd-slices", message))
}
