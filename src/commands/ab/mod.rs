//! `aiobench ab`: measures two folders in turns, and says which is faster.

mod interval;
mod pairs;
mod sides;

use std::path::PathBuf;

use itertools::{Itertools, iproduct};

use self::pairs::{PairedPoint, Pairs};
use self::sides::Sides;
use super::compare::{self, JudgeArgs};
use super::failure::Failure;
use super::measuring::flags::{LogArgs, SettingsArgs};
use super::measuring::scheduler::Scheduler;
use super::measuring::{grid, prepare};
use super::{Context, Outcome};
use crate::analysis::figure::Figure;
use crate::measure::workload::Extent;
use crate::model::op::Op;
use crate::model::point::Point;
use crate::model::row::Row;
use crate::model::size::Size;
use crate::output::{OutputArgs, remarks};
use crate::plan::{Grid, Options, Request, Step};

/// It fills the default point's queues, and a file of it is quickly made anew.
const SIZE: Size = Size::mib(128);
const LOG_DIR_HELP: &str =
    "Put the logs into a/ and b/ in this folder [default: aiobench-logs/<UTC time>]";
const LOOPS_HELP: &str =
    "Timed passes per point and side [default: until the ratio is known, or for about 20 s]";
const EXAMPLES: &str = "\
Examples:
  aiobench ab /nvme0 /nvme1
  aiobench ab /mnt/ext4 /mnt/xfs --op read --block-size 128K,1M --fail-below 0.9";

/// Which of two drives or file systems is faster?
///
/// It measures two folders in turns, so that drift favours neither.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("log_dir", |arg| arg.help(LOG_DIR_HELP)))]
#[command(mut_arg("loops", |arg| arg.help(LOOPS_HELP)))]
#[command(mut_arg("steady", |arg| arg.hide(true)))]
#[command(mut_arg("size", |arg| arg.help("The tensor per worker [default: 128M]")))]
#[command(mut_args = grid::describe_axes("The grid (each takes a comma list)", &default_grid()))]
pub struct Args {
    /// The folder to compare with, shown as old
    a: PathBuf,
    /// The folder to judge, shown as new
    b: PathBuf,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten, next_help_heading = "Measuring")]
    settings: SettingsArgs,
    #[command(flatten, next_help_heading = "Logs")]
    logs: LogArgs,
    #[command(flatten)]
    output: OutputArgs,
}

/// One setting that keeps most drives busy, since each point may take 20 s.
fn default_grid() -> Grid {
    Grid { op: vec![Op::Read, Op::Write], threads: vec![4], ..Grid::default() }
}

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    context.set_quiet(args.logs.quiet);
    let (options, figures) = (args.settings.options(default_grid(), 2)?, args.judge.figures());
    let size = options.size.or(Some(options.file_size.map_or(SIZE, |file| file.min(SIZE))));
    let options = Options { size, ..options };
    let request = Request::resolve(vec![args.a, args.b], options, args.logs.labels()?)?;
    let goes = |(point, it): &(&Point, &Figure)| point.op.directions().contains(&it.direction);
    let judged = iproduct!(&request.points, figures).filter(goes).count();
    if judged == 0 {
        return Err(Failure::refused(
            "no point has the figure that --metric names",
            "name one that --op measures",
        ));
    } else if request.options.steady {
        return Err(Failure::refused(
            "--steady needs one long measurement, but ab keeps switching between its two \
             folders",
            "leave it out, or give --time",
        ));
    }
    args.output.check_columns(compare::empty_document())?;
    let format = context.open_output(&args.output)?;
    context.spare("the config", args.settings.config.as_deref())?;
    prepare::begin(&request, context)?;
    let sides = Sides::plan(&request)?;
    if args.settings.dry_run {
        return Ok(sides.preview().into());
    }

    let mut scheduler = Scheduler::open(&sides.plans.each_ref(), context)?;
    let steps = request.steps(&mut fastrand::Rng::new());
    let folders = sides.open_logs(&args.logs, &steps, context)?;
    scheduler.planned_logs = Some(steps.len());
    let mut points = request.points.iter().map(|_| PairedPoint::default()).collect_vec();
    let place = |step: &Step| request.points.iter().position(|it| *it == step.point).unwrap_or(0);
    let whole = Extent::whole(&request.options);
    let promised =
        sides.cap().map_or(whole, |cap| Extent { limit: Extent::of(cap, None).limit, ..whole });
    for step in &steps {
        let arms = [0, 1].map(|side| scheduler.add(*step, side, Some(folders[side].file(step))));
        arms.into_iter().for_each(|arm| scheduler.promise(arm, promised));
        points[place(step)].rounds.push(arms);
    }
    for runner in &mut scheduler.runners {
        // The plans have the budget as their time, which a log must not take for the user's.
        runner.setup.options.length = request.options.length;
    }
    let pairs = Pairs { options: &request.options, cap: sides.cap(), figures, judged };
    for (done, step) in steps.iter().enumerate() {
        let show = |share| (done as f64 + share) / steps.len() as f64;
        pairs.measure(&mut scheduler, (&mut points[place(step)], step.round as usize - 1), show);
    }

    let rows = |side: usize| {
        let arms = points.iter().flat_map(|point| &point.rounds);
        arms.filter_map(|arms| scheduler.row(arms[side])).collect_vec()
    };
    let paired = |row: &Row, figure| {
        let is_own = |arms: &[usize; 2]| {
            scheduler.row(arms[1]).is_some_and(|it| it.settings == row.settings)
        };
        pairs.judge(&scheduler, points.iter().find(|it| it.rounds.iter().any(is_own))?, figure)
    };
    let judged = compare::of_pairs(rows(0), rows(1), &paired, &args.judge, format);
    let (results, mut outcome) = scheduler.conclude();
    outcome.document = judged.document;
    outcome.document.remarks = remarks(&results.rows);
    outcome.document.is_from_logs = false;
    if outcome.stopped_after.is_none() {
        outcome.failures.extend(judged.failures);
    }
    Ok(outcome.keep(folders))
}
