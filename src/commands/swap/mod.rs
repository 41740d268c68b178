//! `aiobench swap`: replays a model's swap traffic, and gives the time per step.

mod args;
mod buying;
mod extent;
mod forecast;
mod planning;
mod request;
mod steps;
mod summary;
mod verdict;
mod workload;

pub use self::args::Args;
use self::forecast::Forecast;
use self::request::ReplayRequest;
use self::workload::Replay;
use super::failure::Failure;
use super::measuring::log_dir::{DefaultLogs, LogDir};
use super::measuring::scheduler::Scheduler;
use super::measuring::{flaws, prepare, preview};
use super::training::{self, Training};
use super::{Context, Outcome};
use crate::deepspeed::traffic::Traffic;
use crate::host::mount;
use crate::model::fact::Fact;
use crate::model::op::{Direction, Op};
use crate::model::point::Point;
use crate::model::run_options::RunLength;
use crate::model::size::Size;
use crate::model::warning::Warning;
use crate::output::Format;
use crate::plan::{Plan, Step};

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    context.set_quiet(args.logs.quiet);
    let (format, is_planned) = (context.open_output(&args.output)?, args.planning.is_planned());
    let replays = !args.dry_run && !is_planned;
    if replays || args.job.world_size.is_none() {
        training::refuse_launcher("swap", "; with those, each rank may ask for a --dry-run")?;
    }
    if !args.job.has_model() {
        return Err(training::no_model());
    }
    let job = Training::new(&args.job, args.job.ds_config.as_deref(), |aio| args.aio.or(aio))?;
    let request = ReplayRequest::new(&args, &job)?;
    context.spare("the model or its config", job.inputs.iter().map(AsRef::as_ref))?;
    let existing = job.dirs.iter().map(|dir| mount::existing_folder(dir));
    let folders = match job.missing_folder() {
        _ if is_planned => Vec::new(),
        Some(_) if !replays => job.dirs.clone(),
        Some(refusal) => return Err(refusal),
        None => existing.collect::<Result<_, _>>()?,
    };
    let mut job_warnings = job.warnings.clone();
    if !is_planned {
        job_warnings.extend(training::folder_warnings(&job.dirs, &job.file));
    }
    let hardware = args.planning.hardware(&job, &mut job_warnings, context)?;
    let (swapper, traffic) = (job.swapper(), job.swapper().traffic());
    let mut forecast = Forecast {
        ranks: job.ranks,
        folders,
        traffic: &traffic,
        needs: job.needs(&hardware.node),
        hardware,
        target_seconds: args.planning.target_step.map(|target| target.as_secs_f64()),
        sampled: None,
        times: Vec::new(),
        row: None,
        job_warnings,
        swapper,
    };
    let mut outcome = match replays && traffic.moved_bytes() > 0 {
        true => replay(&args, (&job, &request), &mut forecast, context)?,
        false => Outcome::default(),
    };
    outcome.failures.extend(forecast.voiding_flaw().map(|(flaw, _)| flaws::not_of_a_drive(flaw)));
    let has_figure = outcome.stopped_after.is_none() || !forecast.times.is_empty();
    outcome.document =
        summary::document(&forecast, format).with_figure(has_figure && outcome.failures.is_empty());
    match verdict::failure(&forecast) {
        // A summary starts with that cause and its fix, and has no room to repeat them.
        Some(it) if format == Format::Summary => outcome.status = outcome.status.max(it.status),
        failure => outcome.failures.extend(failure),
    }
    Ok(outcome)
}

/// Adds what it measures to `forecast`.
fn replay(
    args: &Args,
    (training, job): (&Training, &ReplayRequest),
    forecast: &mut Forecast,
    context: &dyn Context,
) -> Result<Outcome, Failure> {
    let traffic = forecast.traffic;
    let sample = extent::sample(job, traffic, &forecast.needs, &forecast.hardware.node);
    let played = sample.as_ref().unwrap_or(traffic);
    let moved = played.moved_bytes().saturating_mul(job.ranks.into());
    forecast.sampled = sample.is_some().then_some(Size(moved));
    let (steps, request) = (extent::steps(job, played), extent::request(job, played));
    prepare::begin(&request, context)?;
    prepare::check_columns(&args.output)?;
    let plan = prepare::plan(request)?;
    forecast.swapper.config.aio.engine = plan.storage.resolve(&job.point);
    forecast.job_warnings.extend(odd_slices(job, traffic, &plan));
    forecast.job_warnings.extend(extent::small_sample(job, traffic, played));

    let op = if played.bytes(Direction::Write) > 0 { Op::Mixed } else { Op::Read };
    let procs = job.ranks.div_ceil(plan.storage.targets.len() as u32);
    let (point, mut setup) = (Point { op, procs, ..job.point }, prepare::setup(&plan, context));
    let replay = Replay::new(played, job.ranks, forecast.name(), (&setup, &point));
    let written = |steps| extent::written(job, played, steps, plan.geometry.alignment);
    extent::check_room(job, replay.memory(&point), written(steps))?;
    setup.earlier_memory = training.earlier_memory(replay.memory(&point));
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
        forecast.hardware.speeds = forecast.replayed_speeds();
    }
    Ok(outcome.keep(claimed))
}

/// DeepSpeed pads each thread's slice to 1024 bytes only, and the replay to whole sectors.
fn odd_slices(job: &ReplayRequest, traffic: &Traffic, plan: &Plan) -> Option<Warning> {
    let sector = plan.storage.sector().0;
    let unit = sector * u64::from(job.point.threads);
    let is_odd = traffic.file_sizes().any(|size| !size.is_multiple_of(unit));
    let message = format!(
        "some of DeepSpeed's requests for this model would not be whole {sector}-byte sectors, \
         which O_DIRECT refuses; use a file system on 512-byte sectors"
    );
    (sector > 1024 && is_odd).then(|| Warning::new("odd-slices", message))
}
