//! `aiobench ds_nvme_tune`: a sweep with the flags, logs and last lines of DeepSpeed's tuner.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Command, value_parser};
use itertools::Itertools;

use super::{NO_GPU, Unsupported, WITHOUT_IT, option};
use crate::cli::{console, output};
use crate::commands::arg::switch;
use crate::commands::failure::{Failure, Status};
use crate::commands::measuring::retries::Retries;
use crate::commands::measuring::session::Session;
use crate::commands::measuring::{ending, log_dir, ready};
use crate::deepspeed::aio_block;
use crate::deepspeed::tuner::{self, Choice};
use crate::logs::folder::LogFolder;
use crate::model::op::{Direction, Op};
use crate::model::text::printable;
use crate::plan::{Request, Settings, config};

pub const NAME: &str = "ds_nvme_tune";

const UNSUPPORTED: &[Unsupported] = &[("gpu", NO_GPU, WITHOUT_IT), ("gds", NO_GPU, WITHOUT_IT)];
/// All that the names of its logs can tell apart, and what holds for every point.
const CONFIGURABLE: [&str; 9] =
    ["block_size", "queue_depth", "threads", "procs", "submit", "mode", "size", "loops", "warmup"];

const EXAMPLES: &str = "\
Examples:
  aiobench ds_nvme_tune --nvme_dir /nvme0 /nvme1 --io_size 1G";

pub fn command() -> Command {
    let path = |arg: clap::Arg| arg.value_parser(value_parser!(PathBuf));
    super::command(NAME, UNSUPPORTED)
        .about("Stand in for DeepSpeed's ds_nvme_tune: sweep with libaio, and print an aio block")
        .args([
            path(option("nvme_dir", "DIR", "Folders to measure at once, with one process each"))
                .num_args(1..)
                .required(true),
            path(option("sweep_config", "FILE", "The grid, as DeepSpeed's sweep JSON")),
            switch("no_read", "Measure no reads"),
            switch("no_write", "Measure no writes"),
            option("io_size", "SIZE", "The tensor per process").default_value("400M"),
            option("loops", "N", "Timed passes per point").default_value("1"),
            path(option("log_dir", "DIR", "Where the logs go")).default_value(tuner::LOG_DIR),
            switch("flush_page_cache", "Needless: the scratch files never enter the page cache"),
            switch("verbose", "Also print each log"),
        ])
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Status, Failure> {
    super::refuse_unsupported(matches, UNSUPPORTED)?;
    let ops: Vec<_> =
        Direction::BOTH.into_iter().filter(|op| !matches.get_flag(&format!("no_{op}"))).collect();
    let (plan, watchdog) = ready::plan(request(matches, &ops)?).map_err(in_their_words)?;
    let mut session = Session::open(&plan, watchdog, false).map_err(in_their_words)?;
    session.retries = Retries::many();
    let log_dir = matches.get_one::<PathBuf>("log_dir").expect("it has a default");
    let folders = open_log_folders(log_dir, &plan.request, &ops)?;

    let dirs = &plan.request.dirs;
    let quoted: Vec<_> =
        dirs.iter().map(|dir| format!("'{}'", printable(&dir.to_string_lossy()))).collect();
    console::print(&format!("Running DeepNVMe performance tuning on [{}]\n", quoted.join(", ")))?;
    session.announce(&plan, Some(log_dir));
    let mut speeds = Vec::new();
    let (results, ending) =
        session.measure(&plan.request.steps(&mut fastrand::Rng::new()), |step, log| {
            speeds.extend(step.outcome.as_ref().map(|timing| (step.point, timing.speed())));
            if matches.get_flag("verbose") {
                console::print(log)?;
            }
            log_dir::save(&folders[&step.point.op], &tuner::log_name(&step.point, dirs.len()), log)
                .map(Some)
        });
    output::remarks(&results.rows);
    let is_chosen = plan.request.workload.is_file_size_chosen;
    let mut measured = results.rows.iter().filter(|row| !row.is_failed());
    let advised = match measured.find_map(|row| ending::no_advice(&row.warnings, is_chosen)) {
        Some(failure) => Err(in_their_words(failure)),
        // A script must not paste the best of half a grid.
        None => (tuner::choose(&speeds, &ops).filter(|_| ending.is_complete()))
            .map_or(Ok(()), |choice| console::print(&advice(&choice))),
    };
    Ok(ending.without_no_drive().conclude_after([advised]))
}

fn request(matches: &ArgMatches, ops: &[Direction]) -> Result<Request, Failure> {
    if ops.is_empty() {
        return Err(Failure::refused(
            "--no_read and --no_write leave nothing to measure",
            "leave out one of them",
        ));
    }
    let mut flags = vec![("io_size", "size"), ("loops", "loops")];
    let mut settings = super::settings(matches, &flags);
    flags.retain(|(flag, _)| matches.value_source(flag) == Some(ValueSource::CommandLine));
    settings.choose("op", &ops.iter().map(|op| op.word()).join(","));
    match matches.get_one::<PathBuf>("sweep_config") {
        Some(path) => {
            settings = settings
                .overridden_by(grid_in(path)?)
                .overridden_by(super::settings(matches, &flags))
        }
        None => tuner::DEFAULT_GRID.iter().for_each(|(name, list)| settings.choose(name, list)),
    }
    let dirs = matches.get_many("nvme_dir").into_iter().flatten().cloned().collect();
    let mut request = Request::new(dirs, &settings, Vec::new()).map_err(in_their_words)?;
    // Here the tensor's size is the only way to choose the file's.
    request.workload.is_file_size_chosen = flags.contains(&("io_size", "size"));
    Ok(request)
}

/// It has flags for none of these.
fn in_their_words(failure: impl Into<Failure>) -> Failure {
    super::reworded(
        failure.into(),
        &[
            ("--procs", "the config's threads"),
            ("--threads", "the config's io_parallel"),
            ("use --block-size", "set the config's block_size to"),
            ("--block-size", "the config's block_size"),
            ("--queue-depth", "the config's queue_depth"),
        ],
    )
}

fn grid_in(path: &Path) -> Result<Settings, Failure> {
    let grid = config::read(path)?;
    match grid.names().find(|name| !CONFIGURABLE.contains(name)) {
        Some(name) => Err(Failure::refused(
            format!("{name} in {path:?} cannot be honoured by {NAME}"),
            "remove it, or use aiobench sweep --config",
        )),
        None => Ok(grid),
    }
}

/// DeepSpeed overwrites an earlier run's logs, so scripts expect to run twice in one place.
fn open_log_folders(
    log_dir: &Path,
    request: &Request,
    ops: &[Direction],
) -> Result<HashMap<Op, LogFolder>, Failure> {
    let open = |op: &Direction| {
        let path = log_dir.join(tuner::log_folder(*op));
        let unwritable = |cause| log_dir::unwritable_logs(&path, &cause);
        let folder = LogFolder::open(&path).map_err(unwritable)?;
        log_dir::refuse_if_shared(&folder)?;
        let points = request.points.iter().filter(|point| point.op == (*op).into());
        let names = points.map(|point| tuner::log_name(point, request.dirs.len()));
        if let Some(archive) = folder.set_aside(names).map_err(unwritable)? {
            console::say(format_args!(
                "note: earlier logs of the same names are now in {}",
                archive.display()
            ));
        }
        Ok(((*op).into(), folder))
    };
    ops.iter().map(open).collect()
}

fn advice(choice: &Choice) -> String {
    let speeds: Vec<_> =
        choice.speeds.iter().map(|(op, speed)| format!("{op} = {speed:5.2}")).collect();
    format!(
        "Best performance (GB/sec): {}\n{:#}\n",
        speeds.join(", "),
        serde_json::json!({"aio": aio_block::of(&choice.point)})
    )
}
