//! The flags of `swap`.

use super::planning;
use crate::commands::measuring::flags::LogArgs;
use crate::commands::training;
use crate::model::axis::{Axis, count, positive_size, size};
use crate::model::engine::Engine;
use crate::model::point::{Mode, Pages, Point, Submit};
use crate::model::size::Size;
use crate::output::OutputArgs;
use crate::plan::ProcessOptions;

const EXAMPLES: &str = "\
Examples:
  aiobench swap /nvme --params 7B --ranks 8
  aiobench swap /nvme --model llama/ --ds-config ds_config.json --ranks 8 --world-size 32 --dry-run
  aiobench swap /nvme --params 70B --ranks 8 --pipeline both --compute-time 2s --log-dir logs
  aiobench swap --params 70B --ranks 8 --read-speed 7GB/s --write-speed 4GB/s --target-step 60s";

/// Will my model run, how long is a step, and what do I buy?
///
/// It replays the traffic of DeepSpeed's ZeRO-Infinity, or works it out for another node.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, next_help_heading = "The job")]
#[command(mut_arg("log_dir", |arg| arg.help("Save the replay's log in this folder")))]
pub struct Args {
    #[command(flatten)]
    pub job: training::Args,
    #[command(flatten, next_help_heading = "Another node, with no I/O")]
    pub planning: planning::Args,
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
