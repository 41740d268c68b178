//! `aiobench tune`: searches for the best point in a time budget, and prints DeepSpeed's block.

mod finals;
mod search;
mod sizing;
mod summary;
mod trials;
mod wishes;

use std::path::Path;
use std::time::{Duration, Instant};

use clap::{ArgMatches, Command};

use self::sizing::Sizes;
use self::trials::Trials;
use self::wishes::Wishes;
use crate::cli::console;
use crate::cli::output::{self, Format, Output};
use crate::commands::ds_config;
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::session::Session;
use crate::commands::measuring::{log_dir, preview, ready};
use crate::commands::tune::search::Advice;
use crate::model::duration;
use crate::model::point::Point;
use crate::plan::Plan;

const EXAMPLES: &str = "\
Examples:
  aiobench tune /nvme --ranks 8
  aiobench tune /nvme --ranks 8 --update ds_config.json --budget 1m --confirm 60s";
/// The rest of the budget is for measuring the winner afresh.
const SEARCH_SHARE: f64 = 0.68;

pub fn command() -> Command {
    Command::new("tune")
        .about("Search for the best settings in a time budget, and print a DeepSpeed aio block")
        .arg(ds_config::dirs_arg())
        .args(ds_config::args())
        .args(wishes::args())
        .args(output::args(&[Format::TABLE, Format::JSON]))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let (start, output) = (Instant::now(), Output::from_matches(matches)?);
    let wishes = Wishes::from_matches(matches)?;
    let inputs = wishes.config_path.into_iter().chain(wishes.update);
    let spared = output.spare("the DeepSpeed config", inputs.map(AsRef::as_ref));
    spared.map_err(|failure| Failure { fix: failure.fix + ", or use --update", ..failure })?;

    let watchdog = ready::begin(&wishes.request)?;
    let sizes = Sizes::choose(&wishes, &watchdog)?;
    let mut candidates = sizes.candidates(&wishes);
    let plan = ready::survey_what_fits(sizes.request(&wishes, &candidates)?)?;
    let check = |point: &Point| {
        wishes.ops.iter().try_for_each(|op| plan.survey.check_writes(&Point { op: *op, ..*point }))
    };
    check(&wishes.baseline())?;
    candidates.retain(|point| check(point).is_ok());
    let is_quiet = matches.get_flag("quiet");
    let session = Session::open(&plan, watchdog, is_quiet)?;
    let folder = log_dir::open_for_trials(matches.get_one("log-dir"), matches.get_flag("force"))?;
    if !is_quiet {
        announce(&plan, candidates.len(), wishes.budget, folder.path());
    }
    let warnings: Vec<_> = wishes.warnings.iter().cloned().chain(sizes.warning(&wishes)).collect();
    console::warn(&warnings);

    let mut trials = Trials::new(session, folder, &wishes, is_quiet);
    let search_size = sizes.search.round_up(plan.geometry.alignment).min(plan.geometry.tensor);
    let search_end = start + wishes.budget.mul_f64(SEARCH_SHARE);
    let winner = trials.race(&candidates, search_size, sizes.search_loops, search_end);
    let end = start + wishes.budget + trials.off_budget();
    let finals = winner.and_then(|winner| finals::run(&mut trials, &plan, &wishes, winner, end));

    let spoiled = trials.spoiled.take();
    let (tried, (results, ending)) = (trials.tried(), trials.session.finish(None));
    let advice = Advice {
        objective: wishes.objective,
        ranks: wishes.ranks,
        tried,
        is_users_config: wishes.config_path.is_some(),
        warnings,
        rows: &results.rows,
        finals: finals.as_ref(),
    };
    let printed = output.write(summary::document(&advice, output.format()));
    let finished = match (&finals, wishes.update) {
        (Some(finals), Some(path)) => ds_config::update(path, &finals.point),
        (None, _) if ending.is_complete() => Err(spoiled.unwrap_or_else(|| {
            Failure::failed("no advice, since trials failed", "remove the causes above")
        })),
        _ => Ok(()),
    };
    Ok(ending.without_no_drive().conclude_after([printed, finished]))
}

fn announce(plan: &Plan, candidates: usize, budget: Duration, logs: &Path) {
    let (budget, size) = (duration::rounded(budget.as_secs_f64()), plan.request.workload.size);
    preview::storage(plan).iter().for_each(console::say);
    console::say(format_args!(
        "plan:    {candidates} candidates in {budget}, then the winner with a tensor of {size}"
    ));
    if plan.cost.write_steps > 0 {
        console::say("writes:  as much as the drive takes in about half that time");
    }
    console::say(format_args!("logs:    {}", logs.display()));
}
