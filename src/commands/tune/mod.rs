//! `aiobench tune`: searches for the best point in a time budget, and prints DeepSpeed's block.

mod gain;
mod request;
mod search;
mod sizing;
mod summary;
mod trials;
mod validation;

use std::path::Path;
use std::time::{Duration, Instant};

pub use self::request::Args;
use self::request::TuneRequest;
use self::sizing::Sizes;
use self::trials::Trials;
use crate::commands::failure::Failure;
use crate::commands::measuring::benchmark::Benchmark;
use crate::commands::measuring::{log_dir, prepare, preview};
use crate::commands::{Context, Outcome, ds_config};
use crate::model::duration;
use crate::model::point::Point;
use crate::plan::Plan;

/// The rest of the budget is for measuring the winner afresh.
const SEARCH_SHARE: f64 = 0.68;

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    let (start, format) = (Instant::now(), context.open_output(&args.output)?);
    context.set_quiet(args.logs.quiet);
    let mut request = TuneRequest::new(&args)?;
    let configs = request.config_path.iter().chain(&request.update).map(AsRef::as_ref);
    context
        .spare("the DeepSpeed config", configs)
        .map_err(|failure| Failure::refused(failure.cause, "name another file, or use --update"))?;

    prepare::begin(&request.base, context)?;
    let sizes = Sizes::choose(&request, context)?;
    let mut candidates = sizes.candidates(&request);
    let plan = prepare::plan_what_fits(sizes.covering_request(&request, &candidates)?, context)?;
    let check = |point: &Point| {
        let mut points = request.goal.ops().iter().map(|op| Point { op: *op, ..*point });
        points.try_for_each(|point| plan.storage.check_writes(&point))
    };
    check(&request.baseline())?;
    candidates.retain(|point| check(point).is_ok());
    let benchmark = Benchmark::open(&plan, context)?;
    let folder = log_dir::open_for_trials(args.logs.log_dir.as_ref(), args.logs.force)?;
    announce(&plan, candidates.len(), request.budget, folder.path(), context);
    request.warnings.extend(sizes.warning(&request));
    context.warnings(&request.warnings);

    let mut trials = Trials::new(benchmark, folder, &request);
    let size = sizes.search.round_up(plan.geometry.alignment).min(plan.geometry.tensor);
    context.progress(format_args!("searching, with a tensor of {size}"));
    let search_end = start + request.budget.mul_f64(SEARCH_SHARE);
    let winner = trials.search(&candidates, size, sizes.search_loops, search_end);
    let end = start + request.budget + trials.off_budget();
    let validation =
        winner.and_then(|winner| validation::run(&mut trials, &plan, winner, end, context));

    let (tried, is_interrupted) = (trials.searched.len(), trials.benchmark.is_over());
    let (results, mut outcome) = trials.benchmark.finish(None);
    outcome.document =
        summary::document(&request, tried, results.rows, validation.as_ref(), format);
    Ok(match (validation, request.update.clone()) {
        (Some(validation), Some(path)) => outcome.then(move |context, status| {
            let updated = ds_config::update(&path, &validation.point);
            Outcome::from(status).check(updated.map(|changes| context.info(changes)))
        }),
        (None, _) if !is_interrupted => outcome.check(Err(trials.no_advice.unwrap_or_else(|| {
            Failure::failed("no advice, since trials failed", "remove the causes above")
        }))),
        _ => outcome,
    })
}

fn announce(plan: &Plan, candidates: usize, budget: Duration, logs: &Path, context: &dyn Context) {
    let (budget, size) = (duration::rounded(budget.as_secs_f64()), plan.request.options.size);
    preview::storage(plan).iter().for_each(|line| context.progress(line));
    context.progress(format_args!(
        "plan:    {candidates} candidates in {budget}, then the winner with a tensor of {size}"
    ));
    if plan.cost.write_steps > 0 {
        context.progress("writes:  as much as the drive takes in about half that time");
    }
    context.progress(format_args!("logs:    {}", logs.display()));
}
