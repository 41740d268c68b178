//! `aiobench tune`: searches for the best point in a time budget, and prints DeepSpeed's block.

mod advice;
mod finals;
mod sizing;
mod trials;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::failure::{Failure, Status};
use super::output::{self, Format, Output};
use super::session::{self, Session};
use super::{console, ds_config, flags, preview};
use crate::logs::folder::{DEFAULT_ROOT, LogFolder};
use crate::logs::name::row_of_name;
use crate::model::duration;
use crate::model::point::{Op, Point};
use crate::model::warning::Warning;
use crate::plan::{Plan, Request, Settings};
use crate::tune;
use advice::Advice;
use trials::Trials;

const EXAMPLES: &str = "\
Examples:
  aiobench tune /nvme --ranks 8
  aiobench tune /nvme --ranks 8 --update ds_config.json --budget 1m --confirm 60s";
const OBJECTIVES: [(&str, &[Op]); 4] = [
    ("both", &[Op::Read, Op::Write]),
    ("read", &[Op::Read]),
    ("write", &[Op::Write]),
    ("mixed", &[Op::Mixed]),
];
/// The rest of the budget is for measuring the winner afresh.
const SEARCH_SHARE: f64 = 0.68;

pub fn command() -> Command {
    let flag = |name, value| Arg::new(name).long(name).value_name(value);
    let path = |name, value| flag(name, value).value_parser(value_parser!(PathBuf));
    let shared =
        flags::some_args(&["size", "file_size", "engine", "pages", "timeout", "cpus", "numa"]);
    Command::new("tune")
        .about("Search for the best settings in a time budget, and print a DeepSpeed aio block")
        .arg(flags::dirs_arg("The folder that training will swap to"))
        .args(ds_config::args())
        .args([
            flag("budget", "TIME")
                .value_parser(duration::parse)
                .default_value("20s")
                .help("How long it may take, apart from --confirm"),
            flag("objective", "WHAT")
                .value_parser(OBJECTIVES.map(|it| it.0))
                .default_value("both")
                .help(
                    "What to make fastest; both is the time to read and then write the same bytes",
                ),
            flag("confirm", "TIME")
                .value_parser(duration::parse)
                .help("Measure the winner for this long in each direction, such as 60s"),
            path("update", "FILE")
                .help("Put the block into this DeepSpeed config, and keep the rest as it is"),
            path("log-dir", "DIR")
                .help("Put the trials' logs into this folder [default: aiobench-logs/<UTC time>]"),
            Arg::new("force")
                .long("force")
                .action(ArgAction::SetTrue)
                .help("Move logs that are already in --log-dir to its .aiobench/"),
            flags::label_arg(),
            flags::quiet_arg(),
        ])
        .args(shared.map(|arg| arg.help_heading("Measuring")))
        .mut_arg("size", |it| {
            it.help("The tensor per rank [default: as large as the budget allows, up to 4G]")
        })
        .mut_arg("engine", |it| it.help("Kernel interface [default: libaio, as in DeepSpeed]"))
        .mut_arg("pages", |it| {
            it.help("Memory pages behind the tensor [default: normal, as in DeepSpeed]")
        })
        .args(output::args(&[Format::Table, Format::Json]))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    let (start, output) = (Instant::now(), Output::from_matches(matches)?);
    let update = matches.get_one::<PathBuf>("update");
    update.map(|path| ds_config::check_update(path)).transpose()?;
    let config_path = matches.get_one::<PathBuf>("ds-config").or(update);
    if output.would_replace(config_path.into_iter().chain(update).map(PathBuf::as_path)).is_some() {
        return Err(Failure::refused(
            "--output would overwrite the DeepSpeed config",
            "name another file, or use --update",
        ));
    }
    let config = ds_config::read(config_path)?;
    let asked = matches.get_one::<String>("objective").expect("it has a default");
    let (objective, ops) =
        *OBJECTIVES.iter().find(|(name, _)| name == asked).expect("clap checked it");
    let budget: Duration = *matches.get_one("budget").expect("it has a default");
    let (request, typed) = (request(matches, &config.aio, ops[0])?, flags::typed(matches));
    let (baseline, watchdog) = (request.points[0], session::begin(&request)?);
    let ranks = baseline.procs * request.dirs.len() as u32;
    let sizes = sizing::choose(&request, &typed, &config, budget, &watchdog)?;
    let candidates = sizing::candidates(baseline, ranks, sizes.search);
    let plan = session::survey(sizes.request(
        request,
        &typed,
        ops,
        &[&[baseline], &candidates[..]].concat(),
    )?)?;
    let is_quiet = matches.get_flag("quiet");
    let session = Session::open(&plan, watchdog, is_quiet)?;
    let folder = open_logs(matches.get_one("log-dir"), matches.get_flag("force"))?;
    if !is_quiet {
        announce(&plan, candidates.len(), budget, folder.path());
    }
    let mut warnings = config.warnings;
    warnings.extend(ds_config::several_dirs(&plan.request.dirs));
    warnings.extend((ranks != ds_config::ranks(matches)).then(|| {
        Warning::new(
            "more-ranks",
            format!("{ranks} ranks are measured, so that each DIR has the same number"),
        )
    }));
    ds_config::warn(&warnings);

    let mut trials = Trials::new(session, folder, ops, is_quiet);
    let search_size = sizes.search.round_up(plan.geometry.alignment).min(plan.geometry.tensor);
    let winner = trials.race(
        search_size,
        sizes.search_loops,
        start + budget.mul_f64(SEARCH_SHARE),
        |trials| tune::search(&candidates, trials, &mut fastrand::Rng::new()),
    );
    let confirm = matches.get_one("confirm").copied();
    let finals = winner.and_then(|it| {
        finals::run(
            &mut trials,
            &plan,
            it,
            baseline,
            config_path.is_some(),
            start + budget,
            confirm,
        )
    });
    let (tried, (harvest, ending)) = (trials.tried(), trials.session.finish(None));
    let advice = Advice {
        objective,
        ranks,
        tried,
        is_users_config: config_path.is_some(),
        warnings,
        rows: &harvest.rows,
        finals: finals.as_ref(),
    };
    let printed =
        output.text(&if output.format() == Format::Json { advice.json() } else { advice.text() });
    output::remarks(&advice.rows_that_matter());
    let finished = match (&finals, update) {
        (Some(finals), Some(path)) => ds_config::update(path, &finals.point)
            .map(|()| console::say(format_args!("updated {}", path.display()))),
        (None, _) if ending.is_complete() => {
            Err(Failure::failed("no advice, since trials failed", "remove the causes above"))
        }
        _ => Ok(()),
    };
    Ok(ending.conclude_after([printed, finished]))
}

/// With the user's own settings as its one point.
fn request(matches: &ArgMatches, aio: &Point, op: Op) -> Result<Request, Failure> {
    let dirs = flags::dirs(matches);
    let procs = ds_config::ranks(matches).div_ceil(dirs.len() as u32);
    let settings = Settings::of_point(&Point { op, procs, ..*aio }, "the aio block")
        .overridden_by(flags::typed(matches));
    let request = Request::new(dirs, &settings, flags::labels(matches)?)?;
    match request.points.len() {
        1 => Ok(request),
        _ => Err(Failure::refused(
            "tune takes one engine and one kind of pages",
            "give each one value",
        )),
    }
}

/// Which names the trials will take is not known, so no log at all may be there.
fn open_logs(given: Option<&PathBuf>, force: bool) -> Result<LogFolder, Failure> {
    let path = given.map_or(Path::new(DEFAULT_ROOT), PathBuf::as_path);
    let unwritable = |cause| session::unwritable_logs(path, &cause);
    let folder =
        if given.is_some() { LogFolder::open(path) } else { LogFolder::create_dated(path) }
            .map_err(unwritable)?;
    let entries = folder.path().read_dir().map_err(unwritable)?.flatten();
    let logs = entries.filter(|entry| row_of_name(&entry.path()).is_some());
    let names: Vec<_> = logs.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    if !names.is_empty() && !force {
        return Err(Failure::refused(
            format!("{path:?} already holds logs"),
            "use another --log-dir, or --force to replace them",
        ));
    }
    folder.set_aside(names.into_iter()).map_err(unwritable)?;
    Ok(folder)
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
