//! What `run` and `sweep` share: their flags, and the way from a request to printed rows.

use std::path::PathBuf;

use clap::Arg;

use super::benchmark::Benchmark;
use super::cluster::{self, Start};
use super::flags::LogArgs;
use super::gate::{Gate, GateArgs};
use super::log_dir::{self, DefaultLogs, LogDir};
use super::results::Results;
use super::{flaws, prepare, preview};
use crate::commands::failure::Failure;
use crate::commands::{Context, Outcome};
use crate::logs::name::log_name;
use crate::model::axis::Axis;
use crate::model::point::Poll;
use crate::model::refusal::Refusal;
use crate::output::{Document, Format, OutputArgs};
use crate::plan::config::ConfigFile;
use crate::plan::{Grid, Options, Request, fio_job};

#[derive(clap::Args)]
pub struct GridArgs {
    /// Folders on the storage under test, measured at the same time
    #[arg(value_name = "DIR", default_value = ".")]
    dirs: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten, next_help_heading = "Measuring")]
    options: Options,
    /// Short for --poll sqpoll
    #[arg(long, conflicts_with = "poll")]
    sqpoll: bool,
    /// Short for --poll iopoll
    #[arg(long, conflicts_with = "poll")]
    iopoll: bool,
    /// Print the equivalent fio job file, and measure nothing
    #[arg(long, conflicts_with = "dry_run")]
    print_fio: bool,
    /// Take settings from TOML or DeepSpeed's sweep JSON; flags win
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print the plan and its cost, and measure nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten, next_help_heading = "Logs")]
    logs: LogArgs,
    /// Finish the same plan's interrupted run, in --log-dir or else the newest
    #[arg(long, conflicts_with = "force")]
    resume: bool,

    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    cluster: cluster::Args,
}

/// Gives the flags of the axes a heading, and adds a command's defaults to their help.
pub fn describe_axes(heading: &'static str, defaults: &Grid) -> impl FnMut(Arg) -> Arg + use<> {
    let points = defaults.points();
    move |arg| match Axis::named(arg.get_id().as_str()) {
        Some(axis) => {
            let help = format!("{} [default: {}]", axis.help, axis.list_in(&points));
            arg.help(help).help_heading(heading)
        }
        None => arg,
    }
}

impl GridArgs {
    /// Flags win over the config file, and that over `defaults`.
    pub fn request(&self, defaults: Grid) -> Result<Request, Refusal> {
        let mut options = self.options.clone();
        options.grid.poll.extend(match (self.sqpoll, self.iopoll) {
            (true, true) => Some(Poll::Both),
            (true, false) => Some(Poll::Submissions),
            (false, true) => Some(Poll::Device),
            (false, false) => None,
        });
        if let Some(path) = &self.config {
            options = ConfigFile::read(path)?.overridden_by(options, self.dirs.len())?;
        }
        options.grid = options.grid.or(defaults);
        Request::resolve(self.dirs.clone(), options, self.logs.labels()?)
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
    let only_prints = args.dry_run || args.print_fio;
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
        Start::Together(info) => {
            let (config, force) = (args.config.as_deref(), args.logs.force);
            return cluster::run(info, request, gate, &args.output, config, force, context);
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
    context.spare("the config", args.config.as_deref())?;
    prepare::begin(&request, context)?;
    let plan = prepare::plan_what_fits(request, context)?;
    if args.print_fio {
        for flag in fio_job::left_out(&plan) {
            context.warn(format_args!("fio's job leaves out {flag}"));
        }
        return Ok(Document::of_text(fio_job::text(&plan)?).into());
    }
    let mut steps = plan.request.steps(&mut fastrand::Rng::new());
    let log_dir = LogDir::new(&args.logs, args.resume, default_logs, &plan)?;
    log_dir.check(&steps, args.output.path.as_deref())?;
    if args.dry_run {
        return Ok(preview::document(&plan).into());
    }

    let (mut benchmark, planned) = (Benchmark::open(&plan, context)?, steps.len());
    let mut earlier = Results { rows: Vec::new(), logs: (format == Format::Log).then(String::new) };
    let claimed = log_dir.open(&plan, &mut steps, &mut earlier, context)?;
    let folder = claimed.as_ref().map(|(folder, _)| folder);
    preview::announce(&plan, folder.map(|folder| folder.path()), context);
    *benchmark.results.lock() = earlier;
    benchmark.on_hang(move |results| document(results, format));
    benchmark.measure(&steps, |measured, log| {
        let name = log_name(&measured.point, measured.round);
        folder.map(|folder| log_dir::save(folder, &name, log)).transpose()
    });

    let is_complete = !benchmark.is_over();
    let (results, mut outcome) = benchmark.finish(Some(planned));
    let mut rows = results.rows.clone();
    outcome.failures.extend(flaws::no_drive(&rows));
    outcome.document = document(results, format);
    Ok(outcome.keep(claimed).then(move |context, status| {
        let passed = if is_complete { gate.check(&mut rows, context) } else { Ok(()) };
        Outcome::from(status).check(passed)
    }))
}

fn document(results: Results, format: Format) -> Document {
    results.logs.into_iter().fold(Document::of_rows(results.rows, format), Document::with_text)
}
