//! The training job that `swap`'s flags and the user's config describe.

use std::time::Duration;

use super::args::{Args, OnDisk, Pipeline};
use super::swapper::{Offload, Swapper};
use crate::commands::ds_config;
use crate::commands::failure::Failure;
use crate::deepspeed::config::Config;
use crate::deepspeed::weights::Weights;
use crate::model::point::Point;
use crate::model::size::{MIB, Size};
use crate::model::warning::Warning;
use crate::plan::{Options, Request};

const MOST_RANKS: u32 = 1024;

pub struct Training {
    pub weights: Weights,
    pub config: Config,
    pub workload: Offload,
    pub ranks: u32,
    pub world_size: u32,
    pub compute: Duration,
    pub point: Point,
    pub request: Request,
    pub steps: Option<u32>,
    pub sample: Option<Size>,
    pub warnings: Vec<Warning>,
}

impl Training {
    pub fn new(args: &Args) -> Result<Self, Failure> {
        let (weights, (ranks, world_size)) = (weights(args)?, ranks(args)?);
        let config =
            overridden(ds_config::read(args.deepspeed.ds_config.as_ref())?, args, world_size);
        let options = Options {
            grid: config.aio.into(),
            // The plan's checks of a tensor do not apply.
            size: Some(Size(MIB)),
            verify: args.verify,
            max_write: args.max_write,
            process: args.process.clone(),
            ..Options::default()
        };
        let request = Request::resolve(args.deepspeed.dirs(&config), options, args.logs.labels()?)?;
        let workload = workload(args.workload, &config);
        let warnings = [
            config.warnings.clone(),
            ds_config::folder_warnings(&request.dirs, &config),
            warnings(args, &config, &weights, workload),
        ];
        Ok(Self {
            workload,
            compute: args.compute_time.unwrap_or_default(),
            steps: args.steps,
            sample: args.sample,
            point: config.aio,
            weights,
            config,
            ranks,
            world_size,
            request,
            warnings: warnings.concat(),
        })
    }

    pub fn swapper(&self) -> Swapper<'_> {
        Swapper {
            config: self.config.clone(),
            tensors: &self.weights.tensors,
            world_size: self.world_size.into(),
            workload: self.workload,
            compute_seconds: self.compute.as_secs_f64(),
        }
    }
}

fn weights(args: &Args) -> Result<Weights, Failure> {
    match args.params {
        Some(parameters) => Ok(Weights::like_a_transformer(parameters)),
        None if args.model.is_empty() => Err(Failure::refused(
            "no model is given",
            "use --params 7B, or --model with its safetensors files",
        )),
        None => Weights::read(&args.model).map_err(|(path, cause)| {
            Failure::refused(
                format!("cannot read the model {path:?}: {cause}"),
                "name its .safetensors files, their index or their folder, or use --params",
            )
        }),
    }
}

/// On this node, and in the whole job.
fn ranks(args: &Args) -> Result<(u32, u32), Failure> {
    let ranks = args.deepspeed.ranks;
    let world_size = args.world_size.unwrap_or(ranks);
    if ranks > world_size.min(MOST_RANKS) {
        let cause = format!(
            "--ranks {ranks} is more than --world-size {world_size} or the limit of {MOST_RANKS}"
        );
        return Err(Failure::refused(
            cause,
            "give --ranks the GPUs on this node, and --world-size those of all nodes",
        ));
    }
    Ok((ranks, world_size))
}

fn warnings(args: &Args, config: &Config, weights: &Weights, workload: Offload) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let is_accumulation_known =
        args.micro_batches.is_some() || config.implied_micro_batches.is_some();
    if config.has_auto_micro_batches && config.swaps_parameters && !is_accumulation_known {
        let message = "gradient_accumulation_steps is \"auto\" and taken as 1; --micro-batches \
                       gives the real number";
        warnings.push(Warning::new("auto-config", message));
    }
    if let few @ ..1000 = weights.parameters() {
        let message = format!("the model has only {few} parameters; billions are written {few}B");
        warnings.push(Warning::new("tiny-model", message));
    }
    if let count @ 1.. = weights.left_out {
        let message = format!("{count} tensors are left out, since integers are not trained");
        warnings.push(Warning::new("integer-tensors", message));
    }
    if !workload.swaps_optimizer() && (args.compute_time.is_some() || args.pipeline.is_some()) {
        let message = "--compute-time and --pipeline change nothing, as no optimizer is swapped";
        warnings.push(Warning::new("no-optimizer", message));
    }
    let offloads = config.swaps_optimizer || config.swaps_parameters;
    if args.deepspeed.ds_config.is_some() && args.workload.is_none() && !offloads {
        let message =
            "the config offloads nothing to NVMe; this is what offloading the optimizer would do";
        warnings.push(Warning::new("no-offload", message));
    }
    warnings
}

fn overridden(mut config: Config, args: &Args, world_size: u32) -> Config {
    config.aio = args.aio.or(config.aio);
    config.sub_group_size = args.sub_group_size.unwrap_or(config.sub_group_size);
    let implied = config.implied_micro_batches.map(|all| (all / world_size).max(1));
    config.micro_batches = args.micro_batches.or(implied).unwrap_or(config.micro_batches);
    if let Some(pipeline) = args.pipeline {
        config.pipeline_read = matches!(pipeline, Pipeline::Read | Pipeline::Both);
        config.pipeline_write = matches!(pipeline, Pipeline::Write | Pipeline::Both);
        // With no config of the user's, there is no buffer count to find fault with.
        if args.deepspeed.ds_config.is_none() {
            config.optimizer_buffers = config.optimizer_buffers_needed();
        }
    }
    config
}

fn workload(asked: Option<OnDisk>, config: &Config) -> Offload {
    let parameters =
        Offload::Parameters { and_optimizer: config.swaps_optimizer || !config.swaps_parameters };
    match asked {
        Some(OnDisk::Parameters) => parameters,
        Some(OnDisk::Inference) => Offload::Inference,
        Some(OnDisk::Checkpoint) => Offload::Checkpoint,
        None if config.swaps_parameters => parameters,
        _ => Offload::Optimizer,
    }
}
