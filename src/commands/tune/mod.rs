//! `aiobench tune`: searches for the best point in a time budget, and prints DeepSpeed's block.

mod gain;
mod preview;
mod request;
mod search;
mod sizing;
mod step;
mod summary;
mod trials;
mod validation;

use std::time::Instant;

use self::preview::{Preview, check_writes};
pub use self::request::Args;
use self::request::TuneRequest;
use self::sizing::Sizes;
use self::trials::Trials;
use crate::commands::failure::Failure;
use crate::commands::measuring::scheduler::Scheduler;
use crate::commands::measuring::{log_dir, prepare};
use crate::commands::{Context, Outcome, training};
use crate::model::point::Point;
use crate::model::size::{GIB, Size};
use crate::plan::duration::REFERENCE_SPEED;

/// The rest of the budget is for measuring the winner afresh.
const SEARCH_SHARE: f64 = 0.6;

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    let (start, format) = (Instant::now(), context.open_output(&args.output)?);
    context.set_quiet(args.logs.quiet);
    training::refuse_launcher("tune", "")?;
    let mut request = TuneRequest::new(&args)?;
    let configs = request.job.inputs.iter().chain(&request.update).map(AsRef::as_ref);
    context
        .spare("the model or the DeepSpeed config", configs)
        .map_err(|failure| Failure::refused(failure.cause, "name another file, or use --update"))?;

    prepare::begin(&request.base, context)?;
    prepare::check_columns(&args.output)?;
    // What can be refused is refused before the probe of the speed writes anything.
    let slowest = Sizes::choose(&request, 0.0);
    check_writes(&request, &slowest, &prepare::plan(slowest.covering_request(&request, &[])?)?)?;
    let reference = REFERENCE_SPEED * GIB as f64;
    let speed = if args.dry_run { reference } else { sizing::rough_speed(&request, context)? };
    let sizes = Sizes::choose(&request, speed);
    let mut candidates = sizes.candidates(&request);
    request.step.iter().for_each(|step| step.retain_harmless(&mut candidates));
    let mut plan =
        prepare::plan_what_fits(sizes.covering_request(&request, &candidates)?, context)?;
    // The tensors keep their pages while the ceiling is measured on a second set.
    let tensors = plan.geometry.tensor.0.saturating_mul(request.ranks.into());
    let earlier_memory = request.job.earlier_memory(Size(tensors.saturating_mul(2)));
    plan.cost.memory.0 += if earlier_memory.0 > 0 { tensors } else { 0 };
    let check = |point: &Point| {
        let mut points = request.goal.ops().iter().map(|op| Point { op: *op, ..*point });
        points.try_for_each(|point| plan.storage.check_writes(&point))
    };
    check(&request.baseline())?;
    candidates.retain(|point| check(point).is_ok());
    let writes = check_writes(&request, &sizes, &plan)?;
    let preview =
        Preview { request: &request, plan: &plan, candidates: candidates.len(), writes, speed };
    if args.dry_run {
        return Ok(preview.document().warn(&request.warnings).into());
    }
    let mut scheduler = Scheduler::open(&[&plan], context)?;
    scheduler.runners[0].setup.earlier_memory = earlier_memory;
    scheduler.runners[0].setup.writes_left =
        request.max_write.map(|cap| Size(cap.0 - sizing::probe_writes(&request)));
    let folder = log_dir::open_for_trials(args.logs.log_dir.as_ref(), args.logs.force)?;
    let logs = format!("logs:    {}", folder.path().display());
    preview.lines().iter().chain([&logs]).for_each(|line| context.progress(line));
    request.warnings.extend(sizes.warning(&request));
    context.warnings(&request.warnings);

    let mut trials = Trials::new(scheduler, folder, &request);
    let size = sizes.search.round_up(plan.geometry.alignment).min(plan.geometry.tensor);
    context.progress(format_args!("searching for the fastest settings, with a tensor of {size}"));
    let share = if request.confirm.is_some() { 0.5 } else { 1.0 - SEARCH_SHARE };
    let kept = request
        .max_write
        .map_or(0, |cap| writes.afresh.max(((cap.0 - writes.filling) as f64 * share) as u64));
    let search_end = start + request.budget.mul_f64(SEARCH_SHARE);
    let winner = trials.search(&candidates, (size, sizes.search_loops), (search_end, kept));
    let end = start + request.budget + trials.off_budget();
    let validation = winner.and_then(|winner| {
        validation::run(&mut trials, &plan, (winner, sizes.validation_loops), end, context)
    });

    let (tried, is_interrupted) = (trials.searched.len(), trials.scheduler.is_over());
    let (results, mut outcome) = trials.scheduler.conclude();
    outcome.document =
        summary::document(&request, tried, results.rows, validation.as_ref(), format);
    Ok(match (validation, request.update.clone()) {
        (Some(validation), Some(path)) => outcome.then(move |context, status| {
            let updated = training::update(&path, &validation.point);
            Outcome::from(status).check(updated.map(|changes| context.info(changes)))
        }),
        (None, _) if !is_interrupted => outcome.check(Err(trials.no_advice.unwrap_or_else(|| {
            Failure::failed(
                "there is no advice, since some trials failed",
                "remove the causes above",
            )
        }))),
        _ => outcome,
    })
}
