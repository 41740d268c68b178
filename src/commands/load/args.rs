//! The flags of `load`.

use std::path::PathBuf;

use super::loader::Loader;
use crate::commands::measuring::flags::LogArgs;
use crate::model::axis::count;
use crate::output::OutputArgs;
use crate::plan::ProcessOptions;

const MOST_RANKS: u32 = 64;

const EXAMPLES: &str = "\
Examples:
  aiobench load /models/qwen --ranks 4
  aiobench load /models/qwen.gguf --loader llama-mmap,llama-dio
  aiobench load /models/qwen/config.json /nvme";

/// How long does my model take to load, and with which loader?
///
/// It reads the model cold, as the loaders of vLLM 0.36.0 or llama.cpp b9222 do, and needs no GPU.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "aiobench load [OPTIONS] <MODEL>... [DIR]")]
#[command(mut_arg("log_dir", |arg| arg.help("Save the logs in this folder")))]
pub struct Args {
    /// Safetensors or GGUF files, their folder, a config.json, or an id in the Hugging Face cache.
    /// A DIR after it gets scratch files of the same shapes, which are read in its place
    #[arg(value_name = "MODEL", required = true)]
    pub paths: Vec<PathBuf>,
    /// The GPUs that each load their tensor-parallel slice, all at once
    #[arg(long, value_name = "N", value_parser = ranks, default_value = "1")]
    pub ranks: u32,
    /// Measure only these [default: all for the model's format]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', ignore_case = true)]
    pub loader: Vec<Loader>,
    /// Loads with each loader [default: 5, but no round begins after a minute]
    #[arg(long, value_name = "N", value_parser = count)]
    pub rounds: Option<u32>,
    /// Read only the headers, and print the plan
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub process: ProcessOptions,
    #[command(flatten, next_help_heading = "Logs")]
    pub logs: LogArgs,
    #[command(flatten, next_help_heading = None)]
    pub output: OutputArgs,
}

impl Args {
    /// The model's paths, and the folder for scratch files.
    pub fn model_and_dir(&self) -> (&[PathBuf], Option<&PathBuf>) {
        match self.paths.split_last() {
            Some((dir, model)) if !model.is_empty() && dir.is_dir() => (model, Some(dir)),
            _ => (&self.paths, None),
        }
    }
}

fn ranks(text: &str) -> Result<u32, String> {
    let ranks = count(text).ok().filter(|ranks| *ranks <= MOST_RANKS);
    ranks.ok_or_else(|| format!("{text:?} is not a whole number from 1 to {MOST_RANKS}"))
}
