//! `aiobench ds_nvme_tune`: a sweep with the flags, logs and last lines of DeepSpeed's tuner.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use itertools::Itertools;

use super::drop_in::{self, NO_GPU};
use crate::commands::failure::Failure;
use crate::commands::measuring::scheduler::{Arm, Retries};
use crate::commands::measuring::{flaws, grid_turns, log_dir, preview};
use crate::commands::{Context, Outcome};
use crate::deepspeed::aio_block;
use crate::deepspeed::tuner::{self, Choice};
use crate::logs::folder::LogFolder;
use crate::model::axis::{count, positive_size};
use crate::model::flaw::Flaw;
use crate::model::op::{Direction, Op};
use crate::model::point::{Mode, Submit};
use crate::model::row::Row;
use crate::model::setting::{Name, Setting, Spelling};
use crate::model::size::Size;
use crate::model::text::printable;
use crate::plan::config::ConfigFile;
use crate::plan::{Grid, Options, Request};

const SPELLING: Spelling = Spelling(&[
    (Setting::Size, Name::Flag("--io_size")),
    (Setting::FileSize, Name::Flag("--io_size")),
    (Setting::Procs, Name::ConfigKey("threads")),
    (Setting::Threads, Name::ConfigKey("io_parallel")),
    (Setting::BlockSize, Name::ConfigKey("block_size")),
    (Setting::QueueDepth, Name::ConfigKey("queue_depth")),
    (Setting::Engine, Name::Fixed),
]);

/// The axes that the names of its logs can tell apart, and the options that it has.
const CONFIGURABLE: [&str; 9] =
    ["block_size", "queue_depth", "threads", "procs", "submit", "mode", "size", "loops", "warmup"];

const EXAMPLES: &str = "\
Examples:
  aiobench ds_nvme_tune --nvme_dir /nvme0 /nvme1 --io_size 1G";

/// Stand in for DeepSpeed's ds_nvme_tune
///
/// It sweeps with libaio, and prints an aio block.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, rename_all = "snake_case")]
#[command(infer_long_args = true, args_override_self = true)]
pub struct Args {
    /// Folders to measure at once, with one process each
    #[arg(long, value_name = "DIR", num_args = 1.., required = true)]
    #[arg(action = clap::ArgAction::Set)]
    nvme_dir: Vec<PathBuf>,
    /// The grid, as DeepSpeed's sweep JSON
    #[arg(long, value_name = "FILE")]
    sweep_config: Option<PathBuf>,
    /// Measure no reads
    #[arg(long)]
    no_read: bool,
    /// Measure no writes
    #[arg(long)]
    no_write: bool,
    /// The tensor per process [default: 400M]
    #[arg(long, value_name = "SIZE", value_parser = positive_size)]
    io_size: Option<Size>,
    /// Timed passes per point [default: 1]
    #[arg(long, value_name = "N", value_parser = count)]
    loops: Option<u32>,
    /// Where the logs go
    #[arg(long, value_name = "DIR", default_value = tuner::LOG_DIR)]
    log_dir: PathBuf,
    /// Needless: the scratch files never enter the page cache
    #[arg(long)]
    flush_page_cache: bool,
    /// Also print each log
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    file: drop_in::FileArgs,

    // These are refused, with the reason.
    #[arg(long, hide = true)]
    gpu: bool,
    #[arg(long, hide = true)]
    gds: bool,
}

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    drop_in::refuse_unsupported(&[("gpu", args.gpu, NO_GPU), ("gds", args.gds, NO_GPU)])?;
    let ops: &[_] = match (args.no_read, args.no_write) {
        (false, false) => &Direction::BOTH,
        (false, true) => &[Direction::Read],
        (true, false) => &[Direction::Write],
        (true, true) => {
            let cause = "--no_read and --no_write leave nothing to measure";
            return Err(Failure::refused(cause, "leave out one of them"));
        }
    };
    let document = args.file.open(context)?;
    context.spare("the config", args.sweep_config.as_deref())?;
    let (plan, mut scheduler) = drop_in::open(request(&args, ops)?, SPELLING, context)?;
    scheduler.retries = Retries::many();
    scheduler.planned_logs = Some(plan.request.points.len() / ops.len());
    let folders = open_log_folders(&args.log_dir, &plan.request, ops, context)?;

    let dirs = &plan.request.dirs;
    let quoted =
        dirs.iter().map(|dir| format!("'{}'", printable(&dir.to_string_lossy()))).join(", ");
    context.print(&format!("Running DeepNVMe performance tuning on [{quoted}]\n"))?;
    preview::announce(&plan, Some(&args.log_dir), None, context);
    for step in plan.request.steps(&mut fastrand::Rng::new()) {
        let file = (Rc::clone(&folders[&step.point.op]), tuner::log_name(&step.point, dirs.len()));
        scheduler.add(step, 0, Some(file));
    }
    // Its last lines must be those that DeepSpeed would make of these logs.
    grid_turns::measure(&mut scheduler, &plan, false);
    let speed = |arm: &Arm| Some((arm.step.point, arm.measurement()?.outcome.ok()?.speed()));
    let speeds = scheduler.arms.iter().filter_map(speed).collect_vec();
    // A script must not paste the best of half a grid.
    let choice = tuner::choose(&speeds, ops).filter(|_| !scheduler.is_over());
    let (results, outcome) = scheduler.conclude();
    let logs = results.logs.filter(|_| args.verbose).unwrap_or_default();
    let mut outcome = outcome.check(context.print(&logs.concat()));
    outcome.document = document(&results.rows);
    let flawed = results.rows.iter().find_map(|row| no_advice(row, args.io_size.is_some()));
    Ok(match (flawed, choice) {
        (None, Some(choice)) => outcome.then(move |context, status| {
            Outcome::from(status).check(context.print(&advice(&choice)))
        }),
        (flawed, _) => outcome.check(flawed.map_or(Ok(()), Err)),
    })
}

fn request(args: &Args, ops: &[Direction]) -> Result<Request, Failure> {
    let op = ops.iter().map(|direction| Op::from(*direction)).collect();
    let grid = Grid { op, ..Grid::default() };
    let flags = Options { grid, size: args.io_size, loops: args.loops, ..Options::default() };
    let options = match &args.sweep_config {
        Some(path) => read_config(path)?.overridden_by(flags, args.nvme_dir.len())?,
        None => flags.or(Options { grid: default_grid(), ..Options::default() }),
    };
    let grid = drop_in::default_point().into();
    let options = options.or(Options { grid, loops: Some(1), ..Options::default() });
    let mut request = Request::resolve(args.nvme_dir.clone(), options, Vec::new())
        .map_err(|refusal| Failure::spelled(&refusal, SPELLING))?;
    // Here the tensor's size is the only way to choose the file's.
    request.options.is_file_size_chosen = args.io_size.is_some();
    Ok(request)
}

/// DeepSpeed's own: 64 points for each operation.
fn default_grid() -> Grid {
    Grid {
        block_size: vec![Size::mib(1), Size::mib(8)],
        queue_depth: vec![32, 128],
        mode: vec![Mode::Sequential, Mode::Overlap],
        submit: vec![Submit::Block, Submit::Single],
        threads: vec![1, 2, 4, 8],
        ..Grid::default()
    }
}

fn read_config(path: &Path) -> Result<ConfigFile, Failure> {
    let config = ConfigFile::read(path)?;
    match config.names.iter().find(|name| !CONFIGURABLE.contains(&name.as_str())) {
        Some(name) => Err(Failure::refused(
            format!("{name} in {path:?} cannot be honoured by ds_nvme_tune"),
            "remove it, or use aiobench sweep --config",
        )),
        None => Ok(config),
    }
}

fn no_advice(row: &Row, is_size_chosen: bool) -> Option<Failure> {
    let failure = flaws::no_advice(&row.warnings, is_size_chosen).filter(|_| !row.is_failed())?;
    Some(match Flaw::among(&row.warnings, is_size_chosen) {
        Some((Flaw::UnseenCache, _)) => {
            Failure::failed(failure.cause, "give an --io_size that is larger than that cache")
        }
        _ => failure,
    })
}

/// DeepSpeed overwrites an earlier run's logs, so scripts expect to run twice in one place.
fn open_log_folders(
    log_dir: &Path,
    request: &Request,
    ops: &[Direction],
    context: &dyn Context,
) -> Result<HashMap<Op, Rc<LogFolder>>, Failure> {
    let open = |op: &Direction| {
        let path = log_dir.join(tuner::log_folder(*op));
        let unwritable = |cause| log_dir::unwritable_logs(&path, &cause);
        let folder = LogFolder::open(&path).map_err(unwritable)?;
        log_dir::refuse_if_shared(&folder)?;
        let points = request.points.iter().filter(|point| point.op == (*op).into());
        let names = points.map(|point| tuner::log_name(point, request.dirs.len()));
        if let Some(archive) = folder.set_aside(names).map_err(unwritable)? {
            context.note(format_args!(
                "earlier logs of the same names are now in {}",
                archive.display()
            ));
        }
        Ok(((*op).into(), folder.into()))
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
