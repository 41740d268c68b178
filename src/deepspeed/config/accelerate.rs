//! The config of Hugging Face's Accelerate, which holds a few of DeepSpeed's settings or names a
//! file with all of them.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::keys::is_among;
use crate::deepspeed::problem::Problem;
use crate::model::finding::Finding;
use crate::model::warning::Warning;

/// Accelerate refuses these beside a `deepspeed_config_file`.
const OWN_SETTINGS: &str = "gradient_accumulation_steps gradient_clipping zero_stage \
    offload_optimizer_device offload_param_device offload_optimizer_nvme_path \
    offload_param_nvme_path zero3_save_16bit_model mixed_precision";
const OTHER_KEYS: &str = "deepspeed_config_file zero3_init_flag deepspeed_multinode_launcher \
    deepspeed_hostfile deepspeed_exclusion_filter deepspeed_inclusion_filter \
    deepspeed_moe_layer_cls_names";

pub struct Accelerate(Json);

impl Accelerate {
    /// `None` if the text is not Accelerate's.
    pub fn parse(text: &str) -> Option<Result<Self, String>> {
        let key = |line: &str| line.split(':').next().map(|it| it.trim().replace('"', ""));
        let mut keys = text.lines().filter_map(key);
        keys.find(|key| is_among("compute_environment distributed_type deepspeed_config", key))?;
        Some(match serde_saphyr::from_str::<Json>(text) {
            Ok(yaml) if yaml["distributed_type"] != "DEEPSPEED" => {
                Err("its distributed_type is not DEEPSPEED, so Accelerate swaps nothing".into())
            }
            Ok(yaml) => Ok(Self(yaml)),
            Err(error) => Err(format!("bad YAML: {}", error.without_snippet())),
        })
    }

    pub fn config_file(&self) -> Option<PathBuf> {
        self.0["deepspeed_config"]["deepspeed_config_file"].as_str().map(Into::into)
    }

    /// The ranks of a node, and the nodes.
    pub fn ranks(&self) -> Option<(u32, u32)> {
        let count = |key| u32::try_from(self.0[key].as_u64()?).ok().filter(|count| *count > 0);
        let nodes = count("num_machines").unwrap_or(1);
        Some((count("num_processes")?.div_ceil(nodes), nodes))
    }

    /// What Accelerate gives to DeepSpeed where it has no file.
    pub fn config(&self) -> Json {
        let own = &self.0["deepspeed_config"];
        let offload = |what: &str| {
            let setting = |key| own[format!("offload_{what}_{key}")].as_str().unwrap_or("none");
            json!({"device": setting("device").to_lowercase(), "nvme_path": setting("nvme_path")})
        };
        // Accelerate passes each on as text.
        let number = |key, default: Json| match own.get(key) {
            Some(Json::String(text)) => {
                text.parse::<u64>().map_or(text.as_str().into(), Json::from)
            }
            other => other.cloned().unwrap_or(default),
        };
        let is_mixed = is_among("bf16 fp16 fp8", self.0["mixed_precision"].as_str().unwrap_or(""));
        json!({
            "train_micro_batch_size_per_gpu": "auto",
            "gradient_accumulation_steps": number("gradient_accumulation_steps", "auto".into()),
            "bf16": {"enabled": is_mixed},
            "zero_optimization": {
                "stage": number("zero_stage", 2.into()),
                "offload_optimizer": offload("optimizer"),
                "offload_param": offload("param"),
            },
        })
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        let own = self.0["deepspeed_config"].as_object();
        own.into_iter().flat_map(|own| own.keys()).map(String::as_str)
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let ignored = |key: &str| {
            let device = key.strip_suffix("nvme_path").map(|start| format!("{start}device"));
            if device.is_some_and(|device| self.0["deepspeed_config"][device] == "nvme") {
                return Some(format!(
                    "accelerate launch (as of 1.16) does not pass on {key}, so the job swaps to \
                     ./none; set ACCELERATE_DEEPSPEED_{} too, or use a deepspeed_config_file",
                    key.to_uppercase()
                ));
            }
            (!is_among(OWN_SETTINGS, key) && !is_among(OTHER_KEYS, key)).then(|| {
                format!(
                    "Accelerate ignores {key:?} in deepspeed_config; check its spelling, or put \
                     it into a deepspeed_config_file"
                )
            })
        };
        self.keys().filter_map(ignored).map(|message| Warning::new("ignored-config", message))
    }

    pub fn problem(&self) -> Option<Problem> {
        let precision = self.0.get("mixed_precision").map(|_| "mixed_precision");
        let both =
            self.keys().chain(precision).filter(|key| is_among(OWN_SETTINGS, key)).join(", ");
        let message = format!("Accelerate refuses {both} beside a deepspeed_config_file");
        let fix = "remove that from Accelerate's config, and set it in DeepSpeed's";
        (self.config_file().is_some() && !both.is_empty())
            .then(|| Finding::new("refused-config", message, fix).into())
    }
}
