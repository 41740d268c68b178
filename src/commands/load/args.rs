//! The flags of `load`.

use std::path::PathBuf;

use itertools::Itertools;

use super::loader::Loader;
use crate::commands::measuring::flags::{LogArgs, MemoryArgs};
use crate::model::axis::count;
use crate::model::placement::MappedDir;
use crate::model::point::Memory;
use crate::output::OutputArgs;
use crate::plan::ProcessOptions;

const MOST_RANKS: u32 = 64;

const EXAMPLES: &str = "\
Examples:
  aiobench load /models/qwen --ranks 4 --memory gpu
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
    /// Where the weights go: cpu, gpu, or gds for the ceiling with GPUDirect Storage [default: cpu]
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        ignore_case = true,
        hide_possible_values = true
    )]
    memory: Vec<Memory>,
    #[command(flatten)]
    switches: MemoryArgs,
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
    pub fn model_and_dir(&self) -> (&[PathBuf], Option<MappedDir>) {
        match self.paths.split_last().map(|(last, model)| (model, MappedDir::of(last))) {
            Some((model, dir)) if !model.is_empty() && dir.path.is_dir() => (model, Some(dir)),
            _ => (&self.paths, None),
        }
    }

    /// At least one.
    pub fn memories(&self) -> Vec<Memory> {
        let given =
            self.memory.iter().copied().chain(self.switches.chosen()).unique().collect_vec();
        let has_gpu = self.model_and_dir().1.is_some_and(|dir| dir.gpu.is_some());
        if given.is_empty() { vec![Memory::of_switches(has_gpu, false)] } else { given }
    }
}

fn ranks(text: &str) -> Result<u32, String> {
    let ranks = count(text).ok().filter(|ranks| *ranks <= MOST_RANKS);
    ranks.ok_or_else(|| format!("{text:?} is not a whole number from 1 to {MOST_RANKS}"))
}
