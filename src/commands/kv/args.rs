//! The flags of `kv`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::commands::measuring::flags::LogArgs;
use crate::model::axis::{count, positive_size};
use crate::model::number::refuse_ambiguous;
use crate::model::size::Size;
use crate::output::OutputArgs;
use crate::plan::ProcessOptions;
use crate::weights::kv_cache::CacheType;

/// The GPU's block is a multiple of this, and a file is whole such blocks.
pub const SMALLEST_BLOCK: u32 = 16;
/// vLLM's default for both.
pub const GPU_BLOCK: u32 = 64;
const RATES: RangeInclusive<f64> = 0.001..=1e9;

const EXAMPLES: &str = "\
Examples:
  aiobench kv /nvme --model /models/qwen --prefill-rate 9000
  aiobench kv /nvme --model /models/qwen --ranks 4 --prompt-tokens 8192 --hit-rate 0.6
  aiobench kv --model /models/qwen/config.json --kv-cache-dtype fp8 --dry-run";

/// Up to what load does this disk beat recomputing a KV cache?
///
/// It imitates the file system tier of vLLM 0.36.0, and needs no GPU.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, next_help_heading = "The server")]
#[command(mut_arg("log_dir", |arg| arg.help("Save the logs in this folder")))]
pub struct Args {
    /// A folder on the drive; several are each the tier of a server of its own [default: .]
    #[arg(value_name = "DIR", help_heading = None)]
    pub dirs: Vec<PathBuf>,
    /// The model's config.json, its folder, or its id in the Hugging Face cache
    #[arg(long, value_name = "PATH")]
    pub model: Option<PathBuf>,
    /// In place of --model: the cache of one token, on all ranks together
    #[arg(long, value_name = "SIZE", value_parser = positive_size)]
    #[arg(conflicts_with_all = ["model", "ranks", "kv_cache_dtype"])]
    pub bytes_per_token: Option<Size>,
    /// The GPUs that share the model by tensor parallelism
    #[arg(long, value_name = "N", value_parser = count, default_value = "1")]
    pub ranks: u32,
    /// As vLLM's flag; auto is 16 bits, unless the checkpoint asks for fp8
    #[arg(long, value_name = "TYPE", default_value = "auto", ignore_case = true)]
    pub kv_cache_dtype: CacheType,
    /// The tokens in one file, which is the tier's block_size
    #[arg(long, value_name = "N", value_parser = block, default_value_t = GPU_BLOCK)]
    pub block_tokens: u32,
    /// The tokens per second that the GPUs prefill for one request
    #[arg(long, value_name = "RATE", value_parser = rate)]
    pub prefill_rate: Option<f64>,

    /// The length of each prompt
    #[arg(long, value_name = "N", value_parser = count, default_value = "4096")]
    #[arg(help_heading = "The requests")]
    pub prompt_tokens: u32,
    /// The share of each prompt that is on the disk already, such as 0.6 or 60%
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "0.9")]
    #[arg(help_heading = "The requests")]
    pub hit_rate: f64,
    /// Requests per second for each DIR, which arrive at random times
    #[arg(long, value_name = "RATE", value_parser = rate, default_value = "2")]
    #[arg(help_heading = "The requests")]
    pub arrival_rate: f64,

    #[command(flatten, next_help_heading = "The measurement")]
    pub process: ProcessOptions,
    /// The requests at each rate [default: those of 15 s, or as many as the writes allow]
    #[arg(long, value_name = "N", value_parser = count)]
    pub requests: Option<u32>,
    /// The stored prefixes in each DIR; there is at least one [default: 1G]
    #[arg(long, value_name = "SIZE", value_parser = positive_size)]
    pub working_set: Option<Size>,
    /// Write no more than this in all [default: the working set and 6G for each DIR]
    #[arg(long, value_name = "SIZE", value_parser = positive_size)]
    pub max_write: Option<Size>,
    /// Do no I/O; print the sizes
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten, next_help_heading = "Logs")]
    pub logs: LogArgs,
    #[command(flatten, next_help_heading = None)]
    pub output: OutputArgs,
}

fn block(text: &str) -> Result<u32, String> {
    let tokens = count(text).ok().filter(|tokens| tokens.is_multiple_of(SMALLEST_BLOCK));
    tokens.ok_or_else(|| format!("{text:?} is not a multiple of {SMALLEST_BLOCK}, such as 256"))
}

fn rate(text: &str) -> Result<f64, String> {
    refuse_ambiguous(text, |_| true)?;
    (text.trim().parse().ok().filter(|rate| RATES.contains(rate)))
        .ok_or_else(|| format!("{text:?} is not a number from {} to a billion", RATES.start()))
}

fn share(text: &str) -> Result<f64, String> {
    let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |it| (it, 100.0));
    let share = number.trim().parse::<f64>().ok().map(|number| number / whole);
    (share.filter(|share| (0.0..=1.0).contains(share)))
        .ok_or_else(|| format!("{text:?} is not a share from 0 to 1, or from 0% to 100%"))
}
