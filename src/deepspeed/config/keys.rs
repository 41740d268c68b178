//! The keys that bear on swapping, and the values that DeepSpeed takes for each.

use serde_json::Value as Json;

use self::Kind::{Any, Fraction, Nested, Switch, Text, Whole, Word};

pub const ZERO: &str = "zero_optimization";
pub const OPTIMIZER: &str = "zero_optimization.offload_optimizer";
pub const PARAMETERS: &str = "zero_optimization.offload_param";
pub const BATCH: [&str; 3] =
    ["train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// From the one to the other.
    Whole(u64, u64),
    Switch,
    Fraction,
    /// One of these, with spaces between them.
    Word(&'static str),
    Text,
    Nested,
    Any,
}

const SIZE: Kind = Whole(0, u64::MAX);
const DEVICE: Kind = Word("nvme cpu none");
const DATA_TYPE: Kind = Word(
    "fp32 bf16 fp16 int8 float float32 bfloat16 float16 half torch.float32 torch.bfloat16 \
     torch.float16 torch.int8",
);
const COUNT: Kind = Whole(1, u32::MAX as u64);

pub struct Section {
    pub path: &'static str,
    /// Whether DeepSpeed refuses other keys, converts text, and takes `"auto"` for the default.
    pub is_validated: bool,
    /// Those of one kind, with spaces between them.
    keys: &'static [(Kind, &'static str)],
}

/// Each after the one that it lies in. The top level has many more keys.
pub const SECTIONS: [Section; 10] = [
    Section {
        path: "",
        is_validated: false,
        keys: &[
            (Nested, "zero_optimization aio bf16 bfloat16 fp16 optimizer data_types"),
            (COUNT, "train_batch_size train_micro_batch_size_per_gpu gradient_accumulation_steps"),
        ],
    },
    Section {
        path: ZERO,
        is_validated: true,
        keys: &[
            (Whole(0, 3), "stage"),
            (Whole(1, u64::MAX), "reduce_bucket_size"),
            (Nested, "offload_param offload_optimizer zenflow reflow leaf_module"),
            (
                SIZE,
                "sub_group_size allgather_bucket_size zero_hpz_partition_size \
                 stage3_prefetch_bucket_size stage3_param_persistence_threshold \
                 stage3_model_persistence_threshold stage3_max_live_parameters \
                 stage3_max_reuse_distance stage3_module_granularity_threshold",
            ),
            (
                Switch,
                "contiguous_gradients reduce_scatter use_multi_rank_bucket_allreduce \
                 allgather_partitions overlap_comm compute_grad_norm \
                 retain_gpu_grad_partition_until_step load_from_fp32_weights elastic_checkpoint \
                 cpu_offload cpu_offload_param cpu_offload_use_pin_memory \
                 stage3_gather_16bit_weights_on_model_save stage3_use_all_reduce_for_fetch_params \
                 stage3_allgather_sequential stage3_gather_fp16_weights_on_model_save \
                 ignore_unused_parameters legacy_stage1 round_robin_gradients parameter_alignment \
                 zero_quantized_weights zero_quantized_nontrainable_weights \
                 zero_quantized_gradients memory_efficient_linear pipeline_loading_checkpoint \
                 override_module_apply log_trace_cache_warnings enable_sanity_checks \
                 save_muon_momentum_buffer_in_memory",
            ),
        ],
    },
    Section {
        path: OPTIMIZER,
        is_validated: true,
        keys: &[
            (DEVICE, "device"),
            (Text, "nvme_path"),
            (SIZE, "buffer_count"),
            (Switch, "pin_memory pipeline_read pipeline_write fast_init super_offload"),
            (Fraction, "ratio cpuadam_cores_perc"),
        ],
    },
    Section {
        path: PARAMETERS,
        is_validated: true,
        keys: &[
            (DEVICE, "device"),
            (Text, "nvme_path"),
            (SIZE, "buffer_count buffer_size max_in_cpu"),
            (Switch, "pin_memory"),
        ],
    },
    Section {
        path: "aio",
        is_validated: false,
        keys: &[
            (COUNT, "block_size queue_depth intra_op_parallelism"),
            (Switch, "single_submit overlap_events"),
            (Any, "use_gds thread_count"),
        ],
    },
    Section { path: "optimizer", is_validated: false, keys: &[(Any, "type params legacy_fusion")] },
    Section {
        path: "data_types",
        is_validated: false,
        keys: &[(DATA_TYPE, "grad_accum_dtype"), (Any, "param_dtype buffer_dtype")],
    },
    Section { path: "bf16", is_validated: true, keys: BF16 },
    Section { path: "bfloat16", is_validated: true, keys: BF16 },
    Section {
        path: "fp16",
        is_validated: true,
        keys: &[
            (Switch, "enabled auto_cast consecutive_hysteresis fp16_master_weights_and_grads"),
            (Any, "loss_scale initial_scale_power loss_scale_window hysteresis min_loss_scale"),
        ],
    },
];
const BF16: &[(Kind, &str)] = &[(
    Switch,
    "enabled immediate_grad_update check_grad_overflow bf16_master_weights_and_grads \
     bf16_optimizer_states",
)];

/// Older releases had them, and this one refuses them whatever their value.
pub const REMOVED: &str = "nebula compression_training amp quantize_training sparse_gradients \
    eigenvalue sparse_attention elasticity graph_harvesting curriculum_learning \
    progressive_layer_drop mics_shard_size mics_hierarchical_params_gather zeropp_loco_param";
/// A null stands for their default.
pub const NULLABLE: &str = "offload_param offload_optimizer zenflow reflow nvme_path overlap_comm \
    cpu_offload cpu_offload_param cpu_offload_use_pin_memory aio bf16 single_submit overlap_events \
    grad_accum_dtype train_batch_size train_micro_batch_size_per_gpu gradient_accumulation_steps";

pub fn is_among(names: &str, key: &str) -> bool {
    names.split(' ').any(|name| name == key)
}

/// The same key without `stage3_`, where DeepSpeed takes that too.
pub fn short(key: &str) -> Option<&str> {
    key.strip_prefix("stage3_").filter(|rest| !rest.contains("fp16"))
}

impl Section {
    fn keys(&self) -> impl Iterator<Item = (&'static str, Kind)> {
        let all = self.keys.iter().flat_map(|(kind, names)| names.split(' ').map(|it| (it, *kind)));
        all.flat_map(|(key, kind)| [Some(key), short(key)].map(|key| Some((key?, kind)))).flatten()
    }

    pub fn kind_of(&self, key: &str) -> Option<Kind> {
        self.keys().find(|(own, _)| *own == key).map(|(_, kind)| kind)
    }

    /// The key that `written` is a slip for, and by how many letters it misses that.
    pub fn nearest(&self, written: &str) -> Option<(usize, &'static str)> {
        let letters = |key: &str| key.to_lowercase().replace(['_', '-', ' '], "");
        let (written, keys) = (letters(written), self.keys().map(|(key, _)| key));
        let alike = keys.filter(|key| written.len() <= key.len() + 2);
        let distances = alike.map(|key| (strsim::osa_distance(&written, &letters(key)), key));
        distances.filter(|(distance, key)| *distance <= (key.len() / 5).min(2)).min()
    }

    /// The sections above `key`, and the key.
    pub fn path_of<'a>(&self, key: &'a str) -> Vec<&'a str> {
        self.path.split_terminator('.').chain([key]).collect()
    }
}

impl Kind {
    /// The value as DeepSpeed has it afterwards, if it takes it. It `converts` text in the sections
    /// that it validates.
    pub fn taken(self, value: &Json, converts: bool) -> Option<Json> {
        let text = value.as_str().filter(|_| converts).map(str::trim);
        let number = value.as_f64().or(value.as_bool().map(f64::from));
        let fits = match self {
            Whole(least, most) => {
                let digits = text.filter(|text| !text.contains(['e', 'E']));
                let number = number.or_else(|| digits?.replace('_', "").parse().ok())?;
                let fits = number.fract() == 0.0 && (least as f64..=most as f64).contains(&number);
                return fits.then_some((number as u64).into());
            }
            Switch => {
                let word = text.map(str::to_lowercase).unwrap_or_default();
                let spelled = [("0 f n no off false", false), ("1 t y yes on true", true)];
                let spelled = spelled.into_iter().find(|(words, _)| is_among(words, &word));
                let number = number.filter(|it| !converts || [0.0, 1.0].contains(it));
                return number.map(|it| it != 0.0).or(spelled.map(|it| it.1)).map(Json::from);
            }
            Fraction => {
                let number = number.or_else(|| text?.parse().ok());
                return number.filter(|it| (0.0..=1.0).contains(it)).map(Json::from);
            }
            Word(words) => value.as_str().is_some_and(|name| is_among(words, name)),
            Text => value.is_string(),
            Nested => value.is_object(),
            Any => true,
        };
        fits.then(|| value.clone())
    }

    /// What the writer of a value that is not taken must have meant.
    pub fn meant(self, value: &Json) -> Option<Json> {
        let text = value.as_str()?.trim().to_lowercase();
        if let Word(words) = self {
            let distances = words.split(' ').map(|word| (strsim::osa_distance(&text, word), word));
            return distances.min().filter(|(distance, _)| *distance <= 1).map(|it| it.1.into());
        }
        self.taken(&text.parse::<f64>().map_or(text.into(), Json::from), true)
    }

    pub fn described(self) -> String {
        match self {
            Whole(least, most @ ..1000) => format!("a whole number from {least} to {most}"),
            Whole(least, _) => format!("a whole number of at least {least}"),
            Switch => "true or false".into(),
            Fraction => "a number from 0 to 1".into(),
            Word(words) => format!("one of {}", words.replace(' ', ", ")),
            Text => "text".into(),
            Nested | Any => "an object".into(),
        }
    }
}
