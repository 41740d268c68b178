//! The training job that the flags and the user's config describe, for `swap` and `tune`.

mod args;
mod conditions;
mod config_file;
mod folders;
mod node;
mod update;

use std::path::{Path, PathBuf};

pub use self::args::Args;
use self::args::{OnDisk, Pipeline};
pub use self::conditions::is_condition;
pub use self::config_file::read_config;
pub use self::folders::{check_same_disk, folder_warnings};
pub use self::update::{check_update, update};
use super::failure::Failure;
use super::measuring::prepare;
use crate::deepspeed::config::{BATCH, Config, ConfigFile, Device};
use crate::deepspeed::needs::{Needs, Node, batch_problem, no_batch_size};
use crate::deepspeed::swapper::{Activity, Swapper};
use crate::model::point::Point;
use crate::model::warning::Warning;
use crate::weights::{Unreadable, Weights};

const MOST_RANKS: u32 = 1024;

pub struct Training {
    /// Its config has the flags' overrides.
    pub file: ConfigFile,
    /// It has no tensors where no model was given.
    pub weights: Weights,
    /// On this node, and in the whole job.
    pub ranks: u32,
    pub world_size: u32,
    /// Those that were given, or else the config's `nvme_path`: the optimizer's, if it has two.
    pub dirs: Vec<PathBuf>,
    is_dir_the_configs: bool,
    /// The files that it was read from.
    pub inputs: Vec<PathBuf>,
    activity: Activity,
    compute_seconds: f64,
    pub warnings: Vec<Warning>,
}

impl Training {
    /// `aio` overrides settings of the config's block.
    pub fn new(
        args: &Args,
        config_path: Option<&Path>,
        aio: impl FnOnce(Point) -> Point,
    ) -> Result<Self, Failure> {
        let (weights, mut file) = (weights(args)?, read_config(config_path)?);
        let (ranks, world_size) = ranks(args, &file)?;
        let is_hypothetical = args.workload.is_none() && !file.names_nvme;
        let batch = batch_problem(&file.config, world_size.into());
        file.problems
            .extend(batch.filter(|_| args.micro_batches.is_none() && !file.shares_batches));
        let has_batch =
            file.config.batch[..2] != [None; 2] || BATCH[..2].iter().any(|key| file.is_auto(key));
        if config_path.is_some() && args.has_model() && !has_batch {
            file.problems.push(no_batch_size());
        }
        file.config.aio = aio(file.config.aio);
        override_config(&mut file.config, args, is_hypothetical);
        let of_config = file.folders.first().filter(|_| args.dirs.is_empty());
        let configs = config_path.map(Path::to_owned).into_iter().chain(file.followed.clone());
        let mut job = Self {
            dirs: match args.dirs.is_empty() {
                true => vec![of_config.cloned().unwrap_or(".".into())],
                false => args.dirs.clone(),
            },
            is_dir_the_configs: of_config.is_some(),
            inputs: configs.chain(weights.sources.clone()).collect(),
            activity: match args.workload {
                Some(OnDisk::Inference) => Activity::Inference,
                Some(OnDisk::Checkpoint) => Activity::Checkpoint,
                _ => Activity::Training,
            },
            compute_seconds: args.compute_time.unwrap_or_default().as_secs_f64(),
            warnings: [&file.warnings[..], &weights.warnings].concat(),
            file,
            weights,
            ranks,
            world_size,
        };
        // With no config of the user's, there is no buffer count to find fault with.
        if config_path.is_none() {
            let needed = job.swapper().optimizer_buffers_needed();
            job.file.config.optimizer_buffers = needed.max(job.file.config.optimizer_buffers);
        }
        if args.has_model() {
            let has_config = config_path.is_some();
            job.warnings.extend(conditions::warnings(&job, args, has_config, is_hypothetical));
        }
        Ok(job)
    }

    pub fn swapper(&self) -> Swapper<'_> {
        Swapper {
            config: self.file.config.clone(),
            weights: &self.weights,
            world_size: self.world_size.into(),
            activity: self.activity,
            compute_seconds: self.compute_seconds,
        }
    }

    /// With the problems of the config's text first, as DeepSpeed meets them.
    pub fn needs(&self, node: &Node) -> Needs {
        let mut needs = Needs::of(&self.swapper(), node);
        needs.problems.splice(..0, self.file.problems.clone());
        if !self.file.takes_patches() {
            for problem in needs.problems.iter_mut().filter(|it| it.patch.is_some()) {
                problem.finding.fix += ", in a DeepSpeed config that Accelerate's \
                                        deepspeed_config_file names";
                problem.patch = None;
            }
        }
        needs
    }

    /// The refusal to measure, where the config's `nvme_path` is the DIR and is not there.
    pub fn missing_folder(&self) -> Option<Failure> {
        let folder = self.dirs.first().filter(|it| self.is_dir_the_configs && !it.is_dir())?;
        Some(Failure::refused(
            format!("the config's nvme_path {folder:?} is not a folder on this node"),
            "make it, or give DIR a folder on the drive that training will use",
        ))
    }
}

pub fn refuse_launcher(command: &str, or_else: &str) -> Result<(), Failure> {
    prepare::refuse_launcher(
        command,
        &format!("--ranks and --world-size for the job's GPUs{or_else}"),
    )
}

fn weights(args: &Args) -> Result<Weights, Failure> {
    let weights = match args.params {
        Some(parameters) => Weights::guessed(parameters),
        None if args.model.is_empty() && args.needs_model() => return Err(no_model()),
        None if args.model.is_empty() => Weights::default(),
        None => Weights::read(&args.model).map_err(|Unreadable { path, cause }| {
            Failure::refused(
                format!("cannot read the model {path:?}: {cause}"),
                "name its .safetensors files or their folder, or give its size with --params; DIR \
                 goes before --model",
            )
        })?,
    };
    let Some(rank) = args.lora else { return Ok(weights) };
    weights.with_lora(rank).map_err(|cause| {
        Failure::refused(format!("cannot give the model adapters: {cause}"), "leave out --lora")
    })
}

pub fn no_model() -> Failure {
    Failure::refused(
        "no model is given",
        "use --params 7B, or --model with its config.json or its safetensors files",
    )
}

fn ranks(args: &Args, file: &ConfigFile) -> Result<(u32, u32), Failure> {
    let (own_ranks, nodes) = file.ranks.unwrap_or((1, 1));
    let ranks = args.ranks.unwrap_or(own_ranks);
    let world_size = args.world_size.unwrap_or(ranks.saturating_mul(nodes));
    if ranks > world_size.min(MOST_RANKS) {
        let cause = match ranks > MOST_RANKS {
            true => format!("--ranks {ranks} is over the limit of {MOST_RANKS}"),
            false => format!("--ranks {ranks} is more than --world-size {world_size}"),
        };
        return Err(Failure::refused(
            cause,
            "give --ranks the GPUs on this node, and --world-size those of all nodes",
        ));
    }
    Ok((ranks, world_size))
}

fn override_config(config: &mut Config, args: &Args, is_hypothetical: bool) {
    config.sub_group_size = args.sub_group_size.unwrap_or(config.sub_group_size);
    config.recomputes = args.gradient_checkpointing;
    config.batch[2] = args.micro_batches.map(u64::from).or(config.batch[2]);
    if let Some(pipeline) = args.pipeline {
        config.pipeline_read = matches!(pipeline, Pipeline::Read | Pipeline::Both);
        config.pipeline_write = matches!(pipeline, Pipeline::Write | Pipeline::Both);
    }
    let swaps_weights = config.parameters == Device::Nvme;
    (config.optimizer, config.parameters) = match args.workload {
        Some(OnDisk::Optimizer) if swaps_weights => (Device::Nvme, Device::Gpu),
        Some(OnDisk::Optimizer) => (Device::Nvme, config.parameters),
        Some(OnDisk::Parameters) if swaps_weights => (config.optimizer, Device::Nvme),
        Some(OnDisk::Parameters | OnDisk::Inference) => (Device::Nvme, Device::Nvme),
        None if is_hypothetical => (Device::Nvme, config.parameters),
        Some(OnDisk::Checkpoint) | None => (config.optimizer, config.parameters),
    };
}
