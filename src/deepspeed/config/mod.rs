//! A DeepSpeed config, read as its runtime reads it.

mod accelerate;
mod keys;
mod review;
mod syntax;

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value as Json, json};

use self::accelerate::Accelerate;
pub use self::keys::{BATCH, OPTIMIZER, PARAMETERS, ZERO};
use self::review::Review;
use self::syntax::Parsed;
use super::aio_block;
use super::problem::Problem;
use crate::model::point::{Mode, Point, Submit};
use crate::model::size::Size;
use crate::model::warning::Warning;

/// With any of these on, the job moves or holds other bytes than those that are worked out here.
const NOT_MODELLED: [&str; 9] = [
    "zero_optimization.zenflow",
    "zero_optimization.reflow",
    "zero_optimization.leaf_module",
    "zero_optimization.zero_quantized_nontrainable_weights",
    "zero_optimization.offload_optimizer.super_offload",
    "zero_optimization.offload_optimizer.ratio",
    "zero_optimization.zero_hpz_partition_size",
    "bf16.bf16_master_weights_and_grads",
    "fp16.fp16_master_weights_and_grads",
];
pub const DEFAULT_PARAMETER_BUFFERS: u64 = 5;
const SHARING_BATCHES: [&str; 3] =
    ["tensor_parallel.autotp_size", "tensor_parallel.tp.tp_size", "sequence_parallel_size"];

/// Sizes are in elements. Where DeepSpeed refuses a setting, it has the one that the fix names.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub aio: Point,
    pub uses_gds: bool,
    pub sub_group_size: u64,
    /// The values of [`BATCH`].
    pub batch: [Option<u64>; 3],
    /// The bytes of one weight, and of one gradient as it is accumulated.
    pub weight_bytes: u64,
    pub gradient_bytes: u64,
    pub has_auto_precision: bool,
    /// The master weights, and the optimizer's moments.
    pub optimizer_states: u64,
    pub optimizer: Device,
    pub pins_optimizer: bool,
    pub optimizer_buffers: u64,
    pub pipeline_read: bool,
    pub pipeline_write: bool,
    pub fast_init: bool,
    pub parameters: Device,
    pub pins_parameters: bool,
    pub parameter_buffers: u64,
    pub parameter_buffer_size: u64,
    pub max_in_cpu: u64,
    pub max_reuse_distance: u64,
    pub prefetch_bucket_size: u64,
    /// Those two, as the config spells them.
    pub fetch_keys: [&'static str; 2],
    pub max_live_parameters: u64,
    pub persistence_threshold: u64,
    pub most_persistent: u64,
    /// Gradient checkpointing, which the program switches on, and not its config.
    pub recomputes: bool,
}

/// Where a part of the job lies between its uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Device {
    Gpu,
    Cpu,
    Nvme,
}

/// A user's file: the settings, and what there is to say about them.
#[derive(Clone, Debug, Default)]
pub struct ConfigFile {
    pub config: Config,
    /// The `nvme_path` of each section that is offloaded.
    pub folders: Vec<PathBuf>,
    /// Whether it names NVMe as a device, even where DeepSpeed ignores that.
    pub names_nvme: bool,
    /// Whether several ranks work on one batch, so that its size is not checked here.
    pub shares_batches: bool,
    pub problems: Vec<Problem>,
    /// Settings that DeepSpeed ignores, or that the figures leave out.
    pub warnings: Vec<Warning>,
    /// The keys that have `"auto"`.
    autos: Vec<String>,
    /// Whether it is Accelerate's, which fills those in.
    pub is_accelerates: bool,
    /// As Accelerate has them: the ranks of a node, and the nodes.
    pub ranks: Option<(u32, u32)>,
    /// The file that Accelerate's config names.
    pub followed: Option<PathBuf>,
}

/// With 16-bit weights, as most jobs have them.
impl Default for Config {
    fn default() -> Self {
        let json = json!({"bf16": {"enabled": true}, ZERO: {"stage": 3}});
        Self::of(&Review { json, ..Review::default() })
    }
}

impl Config {
    pub fn is_pipelined(&self) -> bool {
        self.pipeline_read || self.pipeline_write
    }

    /// `gradient_accumulation_steps`, if it is given or the batch sizes imply it.
    pub fn micro_batches(&self, world_size: u64) -> Option<u64> {
        let [all, per_gpu, given] = self.batch;
        given.or_else(|| Some((all? / per_gpu? / world_size).max(1)))
    }

    fn of(review: &Review) -> Self {
        let at = |section: &str, key: &str| {
            let own = review.at(section);
            own.get(key).or_else(|| own.get(keys::short(key)?)).unwrap_or(&Json::Null)
        };
        let number = |section, key, default| at(section, key).as_u64().unwrap_or(default);
        let switch = |section, key, default| at(section, key).as_bool().unwrap_or(default);
        let stage = number(ZERO, "stage", 0);
        let device = |section, old_key| match at(section, "device").as_str() {
            // Below stage 3, nothing is swapped, and only the optimizer leaves the GPU.
            _ if stage == 0 || (stage < 3 && section == PARAMETERS) => Device::Gpu,
            Some("nvme") if stage < 3 => Device::Cpu,
            Some("nvme") => Device::Nvme,
            Some("cpu") => Device::Cpu,
            _ if switch(ZERO, old_key, false) => Device::Cpu,
            _ => Device::Gpu,
        };
        let precisions = ["bf16", "bfloat16", "fp16"];
        let is_named = precisions.into_iter().any(|section| switch(section, "enabled", false));
        let is_auto = precisions.iter().any(|it| review.autos.contains(&format!("{it}.enabled")));
        let is_mixed = is_named || is_auto;
        let (weight_bytes, defaults) = (if is_mixed { 2 } else { 4 }, aio_block::defaults());
        let gradient_bytes = match at("data_types", "grad_accum_dtype").as_str() {
            Some(name) if name.ends_with("32") || name == "float" => 4,
            Some(_) => 2,
            None => weight_bytes,
        };
        let [is_single, overlaps] =
            [switch("aio", "single_submit", false), switch("aio", "overlap_events", true)];
        let spelled = |key| keys::short(key).filter(|it| !at(ZERO, it).is_null()).unwrap_or(key);
        Self {
            aio: Point {
                block_size: Size(number("aio", "block_size", defaults.block_size.0)),
                queue_depth: number("aio", "queue_depth", defaults.queue_depth.into()) as u32,
                threads: number("aio", "intra_op_parallelism", defaults.threads.into()) as u32,
                submit: if is_single { Submit::Single } else { Submit::Block },
                mode: if overlaps { Mode::Overlap } else { Mode::Sequential },
                ..defaults
            },
            // Python takes any text for true.
            uses_gds: is_set(at("aio", "use_gds")) || *at("aio", "use_gds") == 1,
            sub_group_size: number(ZERO, "sub_group_size", 1_000_000_000),
            batch: BATCH.map(|key| at("", key).as_u64()),
            weight_bytes,
            gradient_bytes,
            optimizer_states: if optimizer_name(review) == "adagrad" { 2 } else { 3 },
            has_auto_precision: is_auto && !is_named,
            optimizer: device(OPTIMIZER, "cpu_offload"),
            pins_optimizer: switch(OPTIMIZER, "pin_memory", true),
            optimizer_buffers: number(OPTIMIZER, "buffer_count", 4),
            pipeline_read: switch(OPTIMIZER, "pipeline_read", false),
            pipeline_write: switch(OPTIMIZER, "pipeline_write", false),
            fast_init: switch(OPTIMIZER, "fast_init", false),
            parameters: device(PARAMETERS, "cpu_offload_param"),
            pins_parameters: switch(PARAMETERS, "pin_memory", true),
            parameter_buffers: number(PARAMETERS, "buffer_count", DEFAULT_PARAMETER_BUFFERS),
            parameter_buffer_size: number(PARAMETERS, "buffer_size", 100_000_000),
            max_in_cpu: number(PARAMETERS, "max_in_cpu", 1_000_000_000),
            max_reuse_distance: number(ZERO, "stage3_max_reuse_distance", 1_000_000_000),
            fetch_keys: ["stage3_max_reuse_distance", "stage3_prefetch_bucket_size"].map(spelled),
            prefetch_bucket_size: number(ZERO, "stage3_prefetch_bucket_size", 50_000_000),
            max_live_parameters: number(ZERO, "stage3_max_live_parameters", 1_000_000_000),
            persistence_threshold: number(ZERO, "stage3_param_persistence_threshold", 100_000),
            most_persistent: number(ZERO, "stage3_model_persistence_threshold", u64::MAX),
            recomputes: false,
        }
    }
}

impl ConfigFile {
    /// DeepSpeed's config, or Accelerate's. `read` gives the text of a file that the latter names,
    /// and where it was found.
    pub fn parse(
        text: &str,
        read: impl FnOnce(&Path) -> Result<(PathBuf, String), String>,
    ) -> Result<Self, String> {
        let Some(accelerate) = Accelerate::parse(text).transpose()? else {
            return Ok(Self::of(syntax::parse(text)?));
        };
        let mut file = match accelerate.config_file() {
            Some(path) => {
                let within = |cause| format!("its deepspeed_config_file {path:?}: {cause}");
                let (found, text) = read(&path).map_err(within)?;
                Self { followed: Some(found), ..Self::of(syntax::parse(&text).map_err(within)?) }
            }
            None => Self::of(Parsed { json: accelerate.config(), repeated: Vec::new() }),
        };
        file.problems.splice(..0, accelerate.problem());
        file.warnings.extend(accelerate.warnings());
        Ok(Self { is_accelerates: true, ranks: accelerate.ranks(), ..file })
    }

    pub fn is_auto(&self, key: &str) -> bool {
        self.autos.iter().any(|auto| auto == key)
    }

    /// False for Accelerate's config alone, which has no place for most of DeepSpeed's keys.
    pub fn takes_patches(&self) -> bool {
        !self.is_accelerates || self.followed.is_some()
    }

    fn of(parsed: Parsed) -> Self {
        let mut review = Review::of(parsed);
        let (config, zero) = (Config::of(&review), review.at(ZERO).clone());
        let on_nvme = ["offload_optimizer", "offload_param"].map(|section| &zero[section]);
        let on_nvme = on_nvme.into_iter().filter(|section| section["device"] == "nvme");
        let (names_nvme, is_stage_3) = (on_nvme.clone().next().is_some(), zero["stage"] == 3);
        if names_nvme && !is_stage_3 {
            review.ignore(format!("\"nvme\" and swaps nothing, since {ZERO}.stage is not 3"));
        }
        let name = optimizer_name(&review);
        let unknown = (!keys::is_among("adam adamw lion adagrad", &name))
            .then(|| format!("the optimizer {name:?}, and are those of Adam"));
        let others =
            NOT_MODELLED.into_iter().chain(SHARING_BATCHES).filter(|path| is_set(review.at(path)));
        let left_out = others.map(str::to_owned).chain(unknown).map(|what| {
            Warning::new("not-modelled", format!("the figures and the verdict leave out {what}"))
        });
        let folders = on_nvme.filter_map(|it| Some(it["nvme_path"].as_str()?.into()));
        Self {
            config,
            folders: folders.filter(|_| is_stage_3).dedup().collect(),
            names_nvme,
            shares_batches: SHARING_BATCHES.iter().any(|path| is_set(review.at(path))),
            warnings: review.warnings.iter().cloned().chain(left_out).collect(),
            problems: review.problems,
            autos: review.autos,
            ..Self::default()
        }
    }
}

fn optimizer_name(review: &Review) -> String {
    review.at("optimizer.type").as_str().unwrap_or("adam").to_lowercase()
}

/// Whether it switches a feature on. A share or a group size of 1 does not.
fn is_set(value: &Json) -> bool {
    let is_idle = value.as_f64().is_some_and(|number| [0.0, 1.0].contains(&number));
    !(value.is_null() || *value == false || *value == "" || is_idle)
}
