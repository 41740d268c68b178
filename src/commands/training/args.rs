//! The flags that describe a training job.

use std::path::PathBuf;
use std::time::Duration;

use crate::model::axis::count;
use crate::model::duration;
use crate::weights::{self, Parameters};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The folder that training will swap to [default: the config's nvme_path, or else .]
    #[arg(value_name = "DIR", help_heading = None)]
    pub dirs: Vec<PathBuf>,
    /// The model's config.json, its safetensors files, their folder, or its Hugging Face id
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub model: Vec<PathBuf>,
    /// The model's parameters, such as 7B or 8x7B; its shape is then a guess
    #[arg(long, value_name = "COUNT", conflicts_with = "model")]
    pub params: Option<Parameters>,
    /// Freeze the model, and train LoRA adapters of this rank on its linear layers
    #[arg(long, value_name = "RANK", value_parser = count)]
    pub lora: Option<u32>,
    /// The job computes each layer again in the backward pass, which reads its weights again
    #[arg(long)]
    pub gradient_checkpointing: bool,
    /// Your DeepSpeed config, or Accelerate's [default: DeepSpeed's defaults, with bf16]
    #[arg(long, value_name = "FILE")]
    pub ds_config: Option<PathBuf>,
    /// The GPUs on this node, each with its own rank [default: as in Accelerate's config, or 1]
    #[arg(long, value_name = "N", value_parser = count)]
    pub ranks: Option<u32>,
    /// The GPUs of the whole job [default: as in Accelerate's config, or --ranks]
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
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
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

impl Args {
    pub fn has_model(&self) -> bool {
        self.params.is_some() || !self.model.is_empty()
    }

    /// Whether a flag was given that means nothing without a model.
    pub fn needs_model(&self) -> bool {
        self.lora.or(self.micro_batches).is_some()
            || self.gradient_checkpointing
            || self.workload.is_some()
            || self.pipeline.is_some()
            || self.compute_time.is_some()
    }
}

fn time_or_zero(text: &str) -> Result<Duration, String> {
    if text.trim_end_matches(['m', 's']) == "0" {
        Ok(Duration::ZERO)
    } else {
        duration::parse(text)
    }
}
