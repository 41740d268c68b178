//! What `run` and `sweep` share: their flags, and the way from a request to printed rows.

use std::path::{Path, PathBuf};

use clap::Arg;

use super::cluster::{self, Start};
use super::flags::{LogArgs, SettingsArgs};
use super::gate::{Gate, GateArgs};
use super::log_dir::{Claimed, DefaultLogs, LogDir};
use super::results::Results;
use super::sampled_time::{self, SampledTime};
use super::scheduler::{Journal, Scheduler};
use super::{existing, flaws, grid_turns, prepare, preview};
use crate::analysis::line::Line;
use crate::analysis::{best, order};
use crate::commands::datasheet::Promises;
use crate::commands::datasheet::preset::{self, Preset};
use crate::commands::failure::Failure;
use crate::commands::{Context, Outcome};
use crate::model::axis::Axis;
use crate::model::op::Op;
use crate::model::prose::counted;
use crate::model::row::Row;
use crate::model::run_options::DEFAULT_SIZE;
use crate::model::text::shell_word;
use crate::output::formats::json::of_line;
use crate::output::{Document, Format, OutputArgs};
use crate::plan::{Grid, Request, fio_job};

#[derive(clap::Args)]
pub struct GridArgs {
    /// Folders on the storage under test, measured at the same time
    #[arg(value_name = "DIR", default_value = ".")]
    dirs: Vec<PathBuf>,
    /// Measure reads of these files, which are never changed, in place of scratch files in DIR
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "dirs")]
    file: Vec<PathBuf>,

    /// Measure a data sheet's six loads in under a minute: sequential, random 4K and latency
    #[arg(long, hide_possible_values = true, value_name = "datasheet")]
    pub preset: Option<Preset>,

    #[command(flatten, next_help_heading = "Measuring")]
    settings: SettingsArgs,
    /// Print the equivalent fio job file, and measure nothing
    #[arg(long, conflicts_with = "dry_run")]
    print_fio: bool,

    #[command(flatten, next_help_heading = "Logs")]
    logs: LogArgs,
    /// Finish the same plan's interrupted run, in --log-dir or else the newest
    #[arg(long, conflicts_with = "force")]
    resume: bool,

    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    promises: Promises,
    #[command(flatten)]
    cluster: cluster::Args,
}

/// Gives the flags of the axes a heading, and adds a command's defaults to their help.
pub fn describe_axes(heading: &'static str, defaults: &Grid) -> impl FnMut(Arg) -> Arg + use<> {
    let points = defaults.points();
    move |arg| match Axis::named(arg.get_id().as_str()) {
        Some(axis) => {
            let help = match axis.list_in(&points) {
                list if list.is_empty() => axis.help.to_owned(),
                list => format!("{} [default: {list}]", axis.help),
            };
            arg.help(help).help_heading(heading)
        }
        None => arg,
    }
}

impl GridArgs {
    pub fn request(&self, mut defaults: Grid, context: &dyn Context) -> Result<Request, Failure> {
        let (found, mut dirs) = (existing::find(&self.file)?, self.dirs.clone());
        if self.preset.is_some() {
            defaults = Grid::default();
        }
        if !found.is_empty() {
            dirs = found.iter().map(|files| existing::place(files)).collect();
            defaults.op = vec![Op::Read];
        }
        let options = self.settings.options(defaults, dirs.len())?;
        let is_size_given = options.size.is_some();
        let mut options = if self.preset.is_some() { preset::options(options)? } else { options };
        if !found.is_empty() {
            options.size = options.size.or(options.file_size.map(|file| file.min(DEFAULT_SIZE)));
        }
        let mut request = Request::resolve(dirs, options, self.logs.labels()?)?;
        if self.preset.is_some() {
            preset::expand(&mut request)?;
        }
        if !found.is_empty() {
            existing::adopt(&mut request, &found, is_size_given, context)?;
        }
        Ok(request)
    }
}

pub fn run(
    args: &GridArgs,
    mut request: Request,
    default_logs: DefaultLogs,
    context: &dyn Context,
) -> Result<Outcome, Failure> {
    context.set_quiet(args.logs.quiet);
    let gate = Gate::new(&args.gate, &request.points)?;
    args.promises.check(Some(&request.points))?;
    let only_prints = args.settings.dry_run || args.print_fio;
    match cluster::start(&args.cluster, args.logs.log_dir.as_deref(), context)? {
        Start::Alone => {}
        Start::Together(info) if only_prints && info.rank == 0 => {
            cluster::default_to_timed(&mut request);
        }
        Start::Together(_) if only_prints => return Ok(Outcome::default()),
        Start::Together(_) if args.resume => {
            return Err(Failure::refused(
                "a job of several ranks cannot be resumed",
                "run it again with only the missing settings, and report both folders",
            ));
        }
        Start::Together(_) if args.promises.are_given() => {
            return Err(Failure::refused(
                "a job of several ranks does not judge --promised itself",
                "leave it out, and then give it to aiobench report with the job's logs",
            ));
        }
        Start::Together(info) => {
            let inputs =
                Vec::from_iter(args.settings.config.iter().chain(&args.file).map(AsRef::as_ref));
            return cluster::run(
                info,
                request,
                gate,
                &args.output,
                &inputs,
                args.logs.force,
                context,
            );
        }
        Start::Idle => return Ok(Outcome::default()),
    }
    run_alone(args, request, gate, default_logs, context)
}

fn run_alone(
    args: &GridArgs,
    request: Request,
    gate: Gate,
    default_logs: DefaultLogs,
    context: &dyn Context,
) -> Result<Outcome, Failure> {
    let format = context.open_output(&args.output)?;
    context.spare("the config", args.settings.config.as_deref())?;
    context.spare("the --file", args.file.iter().map(AsRef::as_ref))?;
    prepare::begin(&request, context)?;
    let is_a_test = args.preset.is_some() || args.promises.are_given();
    match is_a_test {
        true => args.output.check_columns(args.promises.judge(Vec::new(), Format::Csv).0)?,
        false => prepare::check_columns(&args.output)?,
    }
    let mut plan = prepare::plan_what_fits(request, context)?;
    if args.print_fio {
        for flag in fio_job::left_out(&plan) {
            context.warn(format_args!("fio's job leaves out {flag}"));
        }
        return Ok(Document::of_text(fio_job::text(&plan)?).into());
    }
    let steps = plan.request.steps(&mut fastrand::Rng::new());
    let log_dir = LogDir::new(&args.logs, args.resume, default_logs, &plan)?;
    log_dir.check(&steps, args.output.path.as_deref())?;
    if args.settings.dry_run {
        return Ok(preview::document(&plan, format).into());
    }

    let sampled = (!args.logs.quiet).then(|| sampled_time::of(&plan, context)).flatten();
    if let Some(SampledTime { written, .. }) = sampled {
        plan.cost.least_written.0 += written.0;
        plan.cost
            .most_written
            .iter_mut()
            .for_each(|most| most.0 = most.0.saturating_add(written.0));
    }
    let mut scheduler = Scheduler::open(&[&plan], context)?;
    let claimed = log_dir.open(&plan, &steps, context)?;
    preview::announce(
        &plan,
        claimed.as_ref().map(|it| it.folder.path()),
        sampled.map(|it| it.seconds),
        context,
    );
    scheduler.results.lock().logs = (format == Format::Log).then(Vec::new);
    scheduler.planned_logs = Some(steps.len());
    for step in steps {
        let file = claimed.as_ref().map(|claimed| claimed.file(&step));
        let arm = scheduler.add(step, 0, file.clone());
        if let Some((claimed, (folder, name))) = claimed.as_ref().zip(file)
            && let Some(log) = claimed.finished.get(&name)
        {
            scheduler.adopt(arm, &folder.path().join(name), log);
        }
    }
    if let Some(Claimed { folder, .. }) = claimed.as_ref().filter(|_| plan.request.takes_turns())
        && let Some((journal, turns)) =
            Journal::open(folder, &plan.identity().fingerprint(), args.resume)
    {
        scheduler.journal = Some(journal);
        if let count @ 1.. = scheduler.restore(turns) {
            context.note(format_args!(
                "going on after {} that the interrupted run had measured",
                counted(count, "turn")
            ));
        }
    }
    let is_a_sweep = default_logs == DefaultLogs::DatedFolder;
    let next_step = next_step(is_a_sweep, args.logs.log_dir.as_deref());
    let document = move |results| document(results, format, is_a_sweep).with_next_step(next_step);
    scheduler.on_hang(document.clone());
    grid_turns::measure(&mut scheduler, &plan, true);

    let is_complete = !scheduler.is_over();
    let (results, mut outcome) = scheduler.conclude();
    let mut rows = results.rows.clone();
    outcome.failures.extend(flaws::no_drive(&rows));
    if is_a_test {
        let (document, passed) = args.promises.judge(results.rows, format);
        outcome.document = document;
        outcome.failures.extend(passed.err().filter(|_| is_complete));
    } else {
        outcome.document = document(results);
    }
    Ok(outcome.keep(claimed).then(move |context, status| {
        let passed = if is_complete { gate.check(&mut rows, context) } else { Ok(()) };
        Outcome::from(status).check(passed)
    }))
}

fn next_step(is_a_sweep: bool, log_dir: Option<&Path>) -> String {
    if !is_a_sweep {
        return "Next, --format log shows the whole log, and aiobench sweep tries other settings."
            .into();
    }
    let folder = log_dir.map(|dir| format!(" {}", shell_word(&dir.to_string_lossy())));
    let folder = folder.unwrap_or_default();
    format!(
        "aiobench report{folder} shows every row, and aiobench tune finds DeepSpeed's settings."
    )
}

fn document(Results { mut rows, logs }: Results, format: Format, names_best: bool) -> Document {
    let picks = (names_best && format == Format::Json).then(|| {
        order::sort(&mut rows);
        let json = |pick: &Vec<Row>| of_line(&Line::of(pick));
        let picks = best::of_each_op(&rows);
        [0, 1].map(|which| Vec::from_iter(picks.iter().map(|both| json(&both[which]))))
    });
    let document = Document::of_rows(rows, format);
    match (picks, logs) {
        (Some([best, cheapest]), _) => {
            document.section("best", &best).section("cheapest", &cheapest)
        }
        (None, Some(logs)) => document.with_text(logs.concat()),
        (None, None) => document,
    }
}
