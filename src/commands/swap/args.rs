//! The flags of `swap`.

use std::path::PathBuf;
use std::time::Duration;

use crate::commands::ds_config;
use crate::commands::measuring::flags::LogArgs;
use crate::deepspeed::weights;
use crate::model::axis::{Axis, count, positive_size, size};
use crate::model::duration;
use crate::model::engine::Engine;
use crate::model::point::{Mode, Pages, Point, Submit};
use crate::model::size::Size;
use crate::output::OutputArgs;
use crate::plan::ProcessOptions;

const EXAMPLES: &str = "\
Examples:
  aiobench swap /nvme --params 7B --ranks 8
  aiobench swap /nvme --model llama/ --ds-config ds_config.json --ranks 8 --world-size 32 --dry-run
  aiobench swap /nvme --params 70B --ranks 8 --pipeline both --compute-time 2s --log-dir logs";

/// Replay a model's ZeRO-Infinity traffic, and give the time per step
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, next_help_heading = "The job")]
#[command(mut_arg("log_dir", |arg| arg.help("Save the replay's log in this folder")))]
pub struct Args {
    /// The model's parameters, such as 7B
    #[arg(long, value_name = "COUNT", value_parser = weights::count, conflicts_with = "model")]
    pub params: Option<u64>,
    /// Safetensors files, their index or their folder; only the headers are read
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub model: Vec<PathBuf>,
    #[command(flatten)]
    pub deepspeed: ds_config::Args,
    /// The GPUs of the whole job [default: --ranks]
    #[arg(long, value_name = "N", value_parser = count)]
    pub world_size: Option<u32>,
    /// What is on disk [default: as in the config, else optimizer]
    #[arg(long, value_name = "WHAT")]
    pub workload: Option<OnDisk>,
    /// Overrides pipeline_read and pipeline_write
    #[arg(long, value_name = "WHAT", num_args = 0..=1, default_missing_value = "both")]
    pub pipeline: Option<Pipeline>,
    /// Overrides sub_group_size, such as 1e9
    #[arg(long, value_name = "COUNT", value_parser = weights::count)]
    pub sub_group_size: Option<u64>,
    /// Overrides gradient_accumulation_steps
    #[arg(long, value_name = "N", value_parser = count)]
    pub micro_batches: Option<u32>,
    /// What the CPU's Adam takes for one sub-group [default: 0]
    #[arg(long, value_name = "TIME", value_parser = time_or_zero)]
    pub compute_time: Option<Duration>,
    #[command(flatten, next_help_heading = "In place of the aio block, libaio and normal pages")]
    pub aio: AioArgs,
    #[command(flatten, next_help_heading = "The replay")]
    pub process: ProcessOptions,
    /// Steps to replay [default: 3, more until the speed has settled, or 1 if one moves over 64G]
    #[arg(long, value_name = "N", value_parser = count)]
    pub steps: Option<u32>,
    /// Move only this much per step, and estimate the rest [default: 4G, if the model does not fit]
    #[arg(long, value_name = "SIZE", value_parser = positive_size)]
    pub sample: Option<Size>,
    /// Write no more than this in all, such as 50G
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_write: Option<Size>,
    /// After each step, read back and check every byte that it has used, off the clock
    #[arg(long)]
    pub verify: bool,
    /// Do no I/O; say whether the config will run, and what would
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten, next_help_heading = "Logs")]
    pub logs: LogArgs,
    #[command(flatten, next_help_heading = None)]
    pub output: OutputArgs,
}

#[derive(clap::Args)]
pub struct AioArgs {
    #[arg(long, help = Axis::Threads.help, value_name = "N", value_parser = count)]
    threads: Option<u32>,
    #[arg(long, help = Axis::QueueDepth.help, value_name = "N", value_parser = count)]
    queue_depth: Option<u32>,
    #[arg(long, help = Axis::BlockSize.help, value_name = "SIZE", value_parser = positive_size)]
    block_size: Option<Size>,
    #[arg(long, help = Axis::Submit.help, ignore_case = true)]
    submit: Option<Submit>,
    #[arg(long, help = Axis::Mode.help, ignore_case = true)]
    mode: Option<Mode>,
    #[arg(long, help = Axis::Engine.help, ignore_case = true)]
    engine: Option<Engine>,
    #[arg(long, help = Axis::Pages.help, ignore_case = true)]
    pages: Option<Pages>,
}

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum OnDisk {
    Optimizer,
    Parameters,
    Inference,
    Checkpoint,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub enum Pipeline {
    None,
    Read,
    Write,
    Both,
}

impl AioArgs {
    /// Takes what was not given from `point`.
    pub fn or(&self, point: Point) -> Point {
        Point {
            threads: self.threads.unwrap_or(point.threads),
            queue_depth: self.queue_depth.unwrap_or(point.queue_depth),
            block_size: self.block_size.unwrap_or(point.block_size),
            submit: self.submit.unwrap_or(point.submit),
            mode: self.mode.unwrap_or(point.mode),
            engine: self.engine.unwrap_or(point.engine),
            pages: self.pages.unwrap_or(point.pages),
            ..point
        }
    }
}

fn time_or_zero(text: &str) -> Result<Duration, String> {
    if text.trim_end_matches(['m', 's']) == "0" {
        Ok(Duration::ZERO)
    } else {
        duration::parse(text)
    }
}
