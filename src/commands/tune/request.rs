//! The flags of `tune`, and what they and the user's config ask for.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use super::step::StepModel;
use crate::commands::failure::Failure;
use crate::commands::measuring::flags::LogArgs;
use crate::commands::training::{self, Training};
use crate::model::axis::{self, positive_size};
use crate::model::duration;
use crate::model::engine::Engine;
use crate::model::op::{Direction, Op};
use crate::model::point::{Pages, Point};
use crate::model::run_options::DEFAULT_SIZE;
use crate::model::size::Size;
use crate::model::warning::Warning;
use crate::output::OutputArgs;
use crate::plan::{Options, ProcessOptions, Request};

const EXAMPLES: &str = "\
Examples:
  aiobench tune /nvme --ranks 8
  aiobench tune /nvme --ranks 8 --model llama/ --ds-config ds_config.json
  aiobench tune /nvme --ranks 8 --update ds_config.json --budget 1m --confirm 60s";

/// Which aio block should my DeepSpeed config have?
///
/// It searches for the best settings within a time budget, and prints the block.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How long it may take, apart from --confirm and filling the files
    #[arg(long, value_name = "TIME", value_parser = duration::parse, default_value = "20s")]
    budget: Duration,
    /// Write no more than this in all, such as 50G
    #[arg(long, value_name = "SIZE", value_parser = axis::size)]
    max_write: Option<Size>,
    /// Print the plan and its cost, and measure nothing
    #[arg(long)]
    pub dry_run: bool,
    /// What to make fastest [default: a step of the model, if one is given, or else both, the time
    /// to read and then write the same bytes]
    #[arg(long, value_name = "WHAT", conflicts_with_all = ["model", "params"])]
    objective: Option<Goal>,
    /// Measure the winner for this long in each direction, such as 60s
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    confirm: Option<Duration>,
    /// Put the block into this DeepSpeed config, and keep the rest as it is
    #[arg(long, value_name = "FILE")]
    update: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Logs")]
    pub logs: LogArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten, next_help_heading = "The job")]
    training: training::Args,
    /// Kernel interface [default: libaio, as in DeepSpeed]
    #[arg(long, help_heading = "Measuring")]
    engine: Option<Engine>,
    /// Memory pages behind the tensor [default: normal, as in DeepSpeed]
    #[arg(long, help_heading = "Measuring")]
    pages: Option<Pages>,
    /// The tensor per rank [default: as large as the budget allows, up to 4G]
    #[arg(long, value_parser = positive_size, help_heading = "Measuring")]
    size: Option<Size>,
    /// The file per rank; each pass takes its next region [default: --size]
    #[arg(long, value_name = "SIZE", value_parser = positive_size, help_heading = "Measuring")]
    file_size: Option<Size>,
    #[command(flatten, next_help_heading = "Measuring")]
    process: ProcessOptions,
}

/// The value of `--objective`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Goal {
    Both,
    Read,
    Write,
    Mixed,
}

impl Goal {
    /// What one trial consists of.
    pub fn ops(self) -> &'static [Op] {
        match self {
            Self::Both => &[Op::Read, Op::Write],
            Self::Read => &[Op::Read],
            Self::Write => &[Op::Write],
            Self::Mixed => &[Op::Mixed],
        }
    }

    pub fn writes(self) -> bool {
        self.ops().iter().any(|op| op.writes())
    }
}

pub struct TuneRequest {
    pub goal: Goal,
    pub budget: Duration,
    pub confirm: Option<Duration>,
    pub max_write: Option<Size>,
    pub job: Rc<Training>,
    /// With a model, blocks are ranked by the seconds of its step.
    pub step: Option<StepModel>,
    /// `None` where the baseline is DeepSpeed's defaults.
    pub config_path: Option<PathBuf>,
    pub update: Option<PathBuf>,
    /// With the baseline as its one point.
    pub base: Request,
    /// As the user gave them.
    pub size: Option<Size>,
    pub file_size: Option<Size>,
    /// As measured, which may be more than were asked for.
    pub ranks: u32,
    pub warnings: Vec<Warning>,
}

impl TuneRequest {
    pub fn new(args: &Args) -> Result<Self, Failure> {
        let Args { training, update, size, file_size, .. } = args;
        update.as_deref().map(training::check_update).transpose()?;
        let config_path = training.ds_config.clone().or(update.clone());
        let job = Rc::new(Training::new(training, config_path.as_deref(), |aio| aio)?);
        job.missing_folder().map_or(Ok(()), Err)?;
        let step = training.has_model().then(|| StepModel::new(Rc::clone(&job))).transpose()?;
        let goal = match step.as_ref().map(|step| step.own_traffic().bytes(Direction::Write)) {
            Some(0) => Goal::Read,
            _ => args.objective.unwrap_or(Goal::Both),
        };

        let (dirs, aio) = (job.dirs.clone(), job.file.config.aio);
        let baseline = Point {
            op: goal.ops()[0],
            procs: job.ranks.div_ceil(dirs.len() as u32),
            engine: args.engine.unwrap_or(aio.engine),
            pages: args.pages.unwrap_or(aio.pages),
            ..aio
        };
        let options = Options {
            grid: baseline.into(),
            // The tensor is chosen later; until then it must only fit the file.
            size: size.or(file_size.map(|file| file.min(DEFAULT_SIZE))),
            file_size: *file_size,
            process: args.process.clone(),
            ..Options::default()
        };
        let base = Request::resolve(dirs, options, args.logs.labels()?)?;
        if update.is_some() {
            training::check_same_disk(&base.dirs, &training::read_config(update.as_deref())?)?;
        }

        let ranks = baseline.procs * base.dirs.len() as u32;
        let problems = match step {
            Some(_) => job.needs(&job.this_node()).problems,
            None => job.file.problems.clone(),
        };
        let mut warnings = job.warnings.clone();
        warnings.extend(problems.iter().map(|problem| problem.as_warning()));
        warnings.extend(training::folder_warnings(&base.dirs, &job.file));
        if ranks != job.ranks {
            let message =
                format!("{ranks} ranks are measured, so that each DIR has the same number");
            warnings.push(Warning::new("more-ranks", message));
        }
        Ok(Self {
            goal,
            budget: args.budget,
            confirm: args.confirm,
            max_write: args.max_write,
            update: update.clone(),
            size: *size,
            file_size: *file_size,
            job,
            step,
            config_path,
            base,
            ranks,
            warnings,
        })
    }

    /// By all ranks, with tensors of this size.
    pub fn written_per_pass(&self, size: Size) -> u64 {
        size.0.saturating_mul(if self.goal.writes() { self.ranks.into() } else { 0 })
    }

    pub fn objective(&self) -> &'static str {
        match self.goal.ops() {
            _ if self.step.is_some() => "step",
            [op] => op.word(),
            _ => "both",
        }
    }

    /// What is made highest, from a point's speed in each of the goal's operations.
    pub fn score(&self, point: &Point, speeds: &[f64]) -> Option<f64> {
        let seconds = match &self.step {
            Some(step) => step.seconds(point, speeds),
            None => speeds.iter().map(|speed| 1.0 / speed).sum(),
        };
        (speeds.len() == self.goal.ops().len()).then(|| 1.0 / seconds)
    }

    pub fn baseline(&self) -> Point {
        self.base.points[0]
    }
}
