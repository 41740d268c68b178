//! The training job that `swap`'s flags and the user's config describe.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, value_parser};

use crate::commands::arg::{flag, switch};
use crate::commands::ds_config;
use crate::commands::failure::Failure;
use crate::commands::measuring::flags;
use crate::commands::swap::swapper::{Offload, Swapper};
use crate::deepspeed::aio_block;
use crate::deepspeed::config::Config;
use crate::deepspeed::weights::{self, Weights};
use crate::model::axis::{count, positive_size};
use crate::model::duration;
use crate::model::point::Point;
use crate::model::size::Size;
use crate::model::warning::Warning;
use crate::plan::{Request, Settings};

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
    pub inputs: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
}

pub fn args() -> Vec<Arg> {
    let time = |text: &str| {
        if text.trim_end_matches(['m', 's']) == "0" {
            Ok(Duration::ZERO)
        } else {
            duration::parse(text)
        }
    };
    let model = [
        flag("params", "COUNT")
            .value_parser(weights::count)
            .conflicts_with("model")
            .help("The model's parameters, such as 7B"),
        (flag("model", "PATH").alias("safetensors").num_args(1..).action(ArgAction::Append))
            .value_parser(value_parser!(PathBuf))
            .help("Safetensors files, their index or their folder; only the headers are read"),
        flag("world-size", "N")
            .value_parser(count)
            .help("The GPUs of the whole job [default: --ranks]"),
        (flag("workload", "WHAT").value_parser([
            "optimizer",
            "parameters",
            "inference",
            "checkpoint",
        ]))
        .help("What is on disk [default: as in the config, else optimizer]"),
        flag("pipeline", "WHAT")
            .value_parser(["none", "read", "write", "both"])
            .num_args(0..=1)
            .default_missing_value("both")
            .help("Overrides pipeline_read and pipeline_write"),
        flag("sub-group-size", "COUNT")
            .value_parser(weights::count)
            .help("Overrides sub_group_size, such as 1e9"),
        flag("micro-batches", "N")
            .value_parser(count)
            .help("Overrides gradient_accumulation_steps"),
        flag("compute-time", "TIME")
            .value_parser(time)
            .help("What the CPU's Adam takes for one sub-group [default: 0]"),
    ];
    let replay = [
        flag("steps", "N")
            .value_parser(count)
            .help("Steps to replay [default: 3, or 1 if a step moves over 64G]"),
        flag("sample", "SIZE").value_parser(positive_size).help(
            "Move only this much per step, and estimate the rest [default: 4G, if the model does \
             not fit]",
        ),
        switch("dry-run", "Do no I/O; say whether the config will run, and what would"),
        flags::quiet_arg(),
    ];
    let replay =
        replay.into_iter().chain(flags::some_args(&["max_write", "timeout", "cpus", "numa"]));
    (model.into_iter().chain(ds_config::args()).map(|arg| arg.help_heading("The job")))
        .chain(
            flags::some_args(&aio_block::TUNED_AXES.map(|axis| axis.name))
                .map(|arg| arg.help_heading("In place of the aio block, libaio and normal pages")),
        )
        .chain(replay.map(|arg| arg.help_heading("The replay")))
        .collect()
}

impl Training {
    pub fn from_matches(matches: &ArgMatches) -> Result<Self, Failure> {
        let models: Vec<PathBuf> =
            matches.get_many("model").into_iter().flatten().cloned().collect();
        let weights = weights(matches, &models)?;
        let config_path = matches.get_one::<PathBuf>("ds-config");
        let mut config = overridden(ds_config::read(config_path)?, matches);
        let mut settings =
            Settings::of_point(&config.aio, "the aio block").overridden_by(flags::typed(matches));
        settings.choose("size", "1M");
        let request = Request::new(ds_config::dirs(matches, &config), &settings, Vec::new())?;
        let [point] = request.points[..] else {
            return Err(Failure::refused("swap replays one setting", "give each flag one value"));
        };
        config.aio = point;
        let (ranks, world_size) = ranks(matches)?;
        if let Some(all) =
            config.implied_micro_batches.filter(|_| !matches.contains_id("micro-batches"))
        {
            config.micro_batches = (all / world_size).max(1);
        }
        let workload = workload(matches.get_one::<String>("workload").map(String::as_str), &config);
        let warnings = [
            config.warnings.clone(),
            ds_config::doubts_about(&request.dirs, &config),
            doubts(matches, &config, &weights, workload),
        ];

        Ok(Self {
            workload,
            compute: matches.get_one("compute-time").copied().unwrap_or_default(),
            steps: matches.get_one("steps").copied(),
            sample: matches.get_one("sample").copied(),
            inputs: models.into_iter().chain(config_path.cloned()).collect(),
            weights,
            config,
            ranks,
            world_size,
            point,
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

fn weights(matches: &ArgMatches, models: &[PathBuf]) -> Result<Weights, Failure> {
    match matches.get_one("params") {
        Some(parameters) => Ok(Weights::like_a_transformer(*parameters)),
        None if models.is_empty() => Err(Failure::refused(
            "no model is given",
            "use --params 7B, or --model with its safetensors files",
        )),
        None => Weights::read(models).map_err(|(path, cause)| {
            Failure::refused(
                format!("cannot read the model {path:?}: {cause}"),
                "name its .safetensors files, their index or their folder, or use --params",
            )
        }),
    }
}

/// On this node, and in the whole job.
fn ranks(matches: &ArgMatches) -> Result<(u32, u32), Failure> {
    let ranks = ds_config::ranks(matches);
    let world_size = matches.get_one("world-size").copied().unwrap_or(ranks);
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

fn doubts(
    matches: &ArgMatches,
    config: &Config,
    weights: &Weights,
    workload: Offload,
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let is_given = |flag| matches.contains_id(flag);
    let is_accumulation_known = is_given("micro-batches") || config.implied_micro_batches.is_some();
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
    if !workload.swaps_optimizer() && (is_given("compute-time") || is_given("pipeline")) {
        let message = "--compute-time and --pipeline change nothing, as no optimizer is swapped";
        warnings.push(Warning::new("no-optimizer", message));
    }
    let offloads = config.swaps_optimizer || config.swaps_parameters;
    if is_given("ds-config") && !is_given("workload") && !offloads {
        let message =
            "the config offloads nothing to NVMe; this is what offloading the optimizer would do";
        warnings.push(Warning::new("no-offload", message));
    }
    warnings
}

fn overridden(mut config: Config, matches: &ArgMatches) -> Config {
    config.sub_group_size =
        matches.get_one("sub-group-size").copied().unwrap_or(config.sub_group_size);
    config.micro_batches =
        matches.get_one("micro-batches").copied().unwrap_or(config.micro_batches);
    if let Some(pipeline) = matches.get_one::<String>("pipeline") {
        [config.pipeline_read, config.pipeline_write] =
            ["read", "write"].map(|way| pipeline == way || pipeline == "both");
        // With no config of the user's, there is no buffer count to find fault with.
        if !matches.contains_id("ds-config") {
            config.optimizer_buffers = config.optimizer_buffers_needed();
        }
    }
    config
}

fn workload(asked: Option<&str>, config: &Config) -> Offload {
    let parameters =
        Offload::Parameters { and_optimizer: config.swaps_optimizer || !config.swaps_parameters };
    match asked {
        Some("parameters") => parameters,
        Some("inference") => Offload::Inference,
        Some("checkpoint") => Offload::Checkpoint,
        None if config.swaps_parameters => parameters,
        _ => Offload::Optimizer,
    }
}
