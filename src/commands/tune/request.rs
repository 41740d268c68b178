//! The flags of `tune`, and what they and the user's config ask for.

use std::path::PathBuf;
use std::time::Duration;

use crate::commands::ds_config;
use crate::commands::failure::Failure;
use crate::commands::measuring::flags::LogArgs;
use crate::deepspeed::config::Config;
use crate::model::axis::{self, positive_size};
use crate::model::duration;
use crate::model::engine::Engine;
use crate::model::op::Op;
use crate::model::point::{Pages, Point};
use crate::model::run_options::DEFAULT_SIZE;
use crate::model::size::Size;
use crate::model::warning::Warning;
use crate::output::OutputArgs;
use crate::plan::{Options, ProcessOptions, Request};

const EXAMPLES: &str = "\
Examples:
  aiobench tune /nvme --ranks 8
  aiobench tune /nvme --ranks 8 --update ds_config.json --budget 1m --confirm 60s";

/// Search for the best settings in a time budget, and print a DeepSpeed aio block
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    training: ds_config::Args,
    /// How long it may take, apart from --confirm and filling the files
    #[arg(long, value_name = "TIME", value_parser = duration::parse, default_value = "20s")]
    budget: Duration,
    /// Write no more than this in all, such as 50G
    #[arg(long, value_name = "SIZE", value_parser = axis::size)]
    max_write: Option<Size>,
    /// Print the plan and its cost, and measure nothing
    #[arg(long)]
    pub dry_run: bool,
    /// What to make fastest; both is the time to read and then write the same bytes
    #[arg(long, value_name = "WHAT", default_value = "both")]
    objective: Goal,
    /// Measure the winner for this long in each direction, such as 60s
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    confirm: Option<Duration>,
    /// Put the block into this DeepSpeed config, and keep the rest as it is
    #[arg(long, value_name = "FILE")]
    update: Option<PathBuf>,
    #[command(flatten)]
    pub logs: LogArgs,
    #[command(flatten)]
    pub output: OutputArgs,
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

    pub fn name(self) -> &'static str {
        match self.ops() {
            [op] => op.word(),
            _ => "both",
        }
    }
}

pub struct TuneRequest {
    pub goal: Goal,
    pub budget: Duration,
    pub confirm: Option<Duration>,
    pub max_write: Option<Size>,
    pub config: Config,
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
        update.as_deref().map(ds_config::check_update).transpose()?;
        let config_path = training.ds_config.clone().or(update.clone());
        let mut config = ds_config::read(config_path.as_ref())?;
        training.missing_folder(&config).map_or(Ok(()), Err)?;

        let dirs = training.dirs(&config);
        let baseline = Point {
            op: args.objective.ops()[0],
            procs: training.ranks.div_ceil(dirs.len() as u32),
            engine: args.engine.unwrap_or(config.aio.engine),
            pages: args.pages.unwrap_or(config.aio.pages),
            ..config.aio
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
            ds_config::check_same_disk(&base.dirs, &ds_config::read(update.as_ref())?)?;
        }

        let ranks = baseline.procs * base.dirs.len() as u32;
        let mut warnings = std::mem::take(&mut config.warnings);
        warnings.extend(ds_config::folder_warnings(&base.dirs, &config));
        if ranks != training.ranks {
            let message =
                format!("{ranks} ranks are measured, so that each DIR has the same number");
            warnings.push(Warning::new("more-ranks", message));
        }
        Ok(Self {
            goal: args.objective,
            budget: args.budget,
            confirm: args.confirm,
            max_write: args.max_write,
            update: update.clone(),
            size: *size,
            file_size: *file_size,
            config,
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

    pub fn baseline(&self) -> Point {
        self.base.points[0]
    }
}
