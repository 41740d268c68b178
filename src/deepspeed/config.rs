//! A DeepSpeed config, read as its runtime reads it.

use std::path::PathBuf;

use itertools::Itertools;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value as Json;

use super::aio_block;
use crate::model::point::{Mode, Point, Submit};
use crate::model::size::Size;
use crate::model::warning::Warning;

const MICRO_BATCHES: &str = "gradient_accumulation_steps";
const OPTIMIZER: &str = "zero_optimization.offload_optimizer";
const PARAMETERS: &str = "zero_optimization.offload_param";

/// Sizes are in elements.
#[derive(Clone, Debug)]
pub struct Config {
    pub aio: Point,
    pub sub_group_size: u64,
    pub micro_batches: u32,
    /// Those of all GPUs together, where only the batch sizes tell them.
    pub implied_micro_batches: Option<u32>,
    pub has_auto_micro_batches: bool,
    pub swaps_optimizer: bool,
    pub optimizer_buffers: u64,
    pub pipeline_read: bool,
    pub pipeline_write: bool,
    pub swaps_parameters: bool,
    pub parameter_buffers: u64,
    pub parameter_buffer_size: u64,
    pub max_in_cpu: u64,
    pub max_reuse_distance: u64,
    /// The `nvme_path` of each section that is offloaded.
    pub folders: Vec<PathBuf>,
    /// Settings that DeepSpeed ignores or misreads.
    pub warnings: Vec<Warning>,
}

impl Default for Config {
    fn default() -> Self {
        Reader(Json::Null).config().expect("the defaults are valid")
    }
}

impl Config {
    /// Three states and the gradients, for each sub-group that is in memory at once.
    pub fn optimizer_buffers_needed(&self) -> u64 {
        4 * (1 + u64::from(self.pipeline_read) + u64::from(self.pipeline_write))
    }

    pub fn is_pipelined(&self) -> bool {
        self.pipeline_read || self.pipeline_write
    }

    /// Comments and trailing commas pass, as they do in DeepSpeed.
    pub fn parse(text: &str) -> Result<Self, String> {
        let root = CstRootNode::parse(text, &ParseOptions::default())
            .map_err(|error| format!("bad JSON: {error}"))?;
        let top = root.object_value().ok_or("it is not a JSON object")?;

        let keys = top
            .properties()
            .into_iter()
            .filter_map(|property| property.name()?.decoded_value().ok());
        if let Some(twice) = keys.duplicates().next() {
            return Err(format!("it has {twice:?} twice, which DeepSpeed refuses too"));
        }
        Reader(top.to_serde_value().ok_or("it holds a value that is not JSON")?).config()
    }
}

struct Reader(Json);

impl Reader {
    fn config(&self) -> Result<Config, String> {
        let defaults = aio_block::defaults();
        let is_single = self.switch("aio.single_submit", false)?;
        let overlaps = self.switch("aio.overlap_events", true)?;
        let aio = Point {
            block_size: Size(self.number("aio.block_size", 1, defaults.block_size.0)?),
            queue_depth: self.count("aio.queue_depth", defaults.queue_depth)?,
            threads: self.count("aio.intra_op_parallelism", defaults.threads)?,
            submit: if is_single { Submit::Single } else { Submit::Block },
            mode: if overlaps { Mode::Overlap } else { Mode::Sequential },
            ..defaults
        };
        let (batch, micro_batch) =
            (self.count("train_batch_size", 0)?, self.count("train_micro_batch_size_per_gpu", 0)?);
        let is_on_nvme = |section: &str| {
            self.at(&format!("{section}.device")).is_some_and(|device| device == "nvme")
        };
        let folder =
            |section: &str| Some(self.at(&format!("{section}.nvme_path"))?.as_str()?.into());
        let offloaded = [OPTIMIZER, PARAMETERS].into_iter().filter(|section| is_on_nvme(section));
        Ok(Config {
            aio,
            folders: offloaded.filter_map(folder).dedup().collect(),
            swaps_optimizer: is_on_nvme(OPTIMIZER),
            swaps_parameters: is_on_nvme(PARAMETERS),
            sub_group_size: self.number("zero_optimization.sub_group_size", 0, 1_000_000_000)?,
            micro_batches: self.count(MICRO_BATCHES, 1)?,
            implied_micro_batches: batch
                .checked_div(micro_batch)
                .filter(|count| *count > 0 && self.at(MICRO_BATCHES).is_none()),
            has_auto_micro_batches: self.0[MICRO_BATCHES] == "auto",
            optimizer_buffers: self.number(&format!("{OPTIMIZER}.buffer_count"), 0, 4)?,
            pipeline_read: self.switch(&format!("{OPTIMIZER}.pipeline_read"), false)?,
            pipeline_write: self.switch(&format!("{OPTIMIZER}.pipeline_write"), false)?,
            parameter_buffers: self.number(&format!("{PARAMETERS}.buffer_count"), 1, 5)?,
            parameter_buffer_size: self.number(
                &format!("{PARAMETERS}.buffer_size"),
                0,
                100_000_000,
            )?,
            max_in_cpu: self.number(&format!("{PARAMETERS}.max_in_cpu"), 0, 1_000_000_000)?,
            max_reuse_distance: self.number(
                "zero_optimization.stage3_max_reuse_distance",
                0,
                1_000_000_000,
            )?,
            warnings: self.ignored_keys().chain(self.quoted_switches()).collect(),
        })
    }

    fn ignored_keys(&self) -> impl Iterator<Item = Warning> {
        let mut ignored = Vec::new();
        for section in ["zero_optimization", OPTIMIZER, PARAMETERS] {
            if self.at(&format!("{section}.aio")).is_some() {
                ignored.push(format!(
                    "DeepSpeed ignores the aio block inside {section}; move it to the top level"
                ));
            }
        }
        if self.at("aio.thread_count").is_some() && self.at("aio.intra_op_parallelism").is_none() {
            ignored.push(
                "DeepSpeed ignores aio.thread_count since 0.16.4 and runs one thread; add \
                 intra_op_parallelism"
                    .into(),
            );
        }
        let known = aio_block::of(&aio_block::defaults());
        let keys =
            self.at("aio").and_then(Json::as_object).into_iter().flat_map(|block| block.keys());
        ignored.extend(
            keys.filter(|key| known.get(key).is_none() && *key != "use_gds")
                .map(|key| format!("DeepSpeed ignores {key:?} in the aio block")),
        );
        if self.at("zero_optimization").is_some()
            && self.at("zero_optimization.stage").is_none_or(|stage| stage != 3)
        {
            ignored
                .push("DeepSpeed ignores NVMe offload unless zero_optimization.stage is 3".into());
        }
        ignored.into_iter().map(|message| Warning::new("ignored-config", message))
    }

    fn quoted_switches(&self) -> impl Iterator<Item = Warning> {
        ["aio.single_submit", "aio.overlap_events"].into_iter().filter_map(|path| {
            let text = self.at(path)?.as_str()?;
            let message = format!(
                "{path} is the string {text:?}, and DeepSpeed takes any text for true; remove the \
                 quotes"
            );
            Some(Warning::new("misread-config", message))
        })
    }

    /// Hugging Face fills in `"auto"` at run time, so that is as good as missing.
    fn at(&self, path: &str) -> Option<&Json> {
        let value = path.split('.').try_fold(&self.0, |json, key| json.get(key));
        value.filter(|value| !value.is_null() && *value != "auto")
    }

    fn number(&self, path: &str, least: u64, default: u64) -> Result<u64, String> {
        let Some(value) = self.at(path) else { return Ok(default) };
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        let whole = number
            .filter(|number| *number >= least as f64 && number.fract() == 0.0)
            .map(|number| number as u64);
        whole.ok_or_else(|| format!("{path} is {value}, not a whole number of at least {least}"))
    }

    fn count(&self, path: &str, default: u32) -> Result<u32, String> {
        u32::try_from(self.number(path, 1, default.into())?)
            .map_err(|_| format!("{path} is too large"))
    }

    fn switch(&self, path: &str, default: bool) -> Result<bool, String> {
        match self.at(path) {
            None => Ok(default),
            Some(Json::Bool(is_on)) => Ok(*is_on),
            Some(Json::Number(number)) => Ok(number.as_f64() != Some(0.0)),
            // The aio block goes unchecked, and Python takes any text for true.
            Some(Json::String(text)) if path.starts_with("aio.") => Ok(!text.is_empty()),
            Some(other) => (other.as_str().and_then(|text| text.to_lowercase().parse().ok()))
                .ok_or_else(|| format!("{path} is {other}, not true or false")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_batch_sizes_imply_the_accumulation_unless_it_is_given() {
        let implied = |more| {
            Config::parse(&format!(r#"{{"train_batch_size": 64, {more}}}"#))
                .unwrap()
                .implied_micro_batches
        };
        assert_eq!(implied(r#""train_micro_batch_size_per_gpu": 2"#), Some(32));
        assert_eq!(
            implied(r#""train_micro_batch_size_per_gpu": 2, "gradient_accumulation_steps": 4"#),
            None
        );
        assert_eq!(implied(""), None);
    }

    #[test]
    fn auto_and_exponents_and_comments_are_read() {
        let text = r#"{"gradient_accumulation_steps": "auto", // from Hugging Face
            "zero_optimization": {
                "stage": 3,
                "sub_group_size": 2.5e8,
                "offload_param": {"device": "nvme", "buffer_size": "1e9"},
            },
            "aio": {
                "block_size": 262144,
                "queue_depth": "auto",
                "intra_op_parallelism": 4,
                "thread_count": 2,
            }}"#;
        let config = Config::parse(text).unwrap();
        assert_eq!(
            (config.sub_group_size, config.parameter_buffer_size, config.micro_batches),
            (250_000_000, 1_000_000_000, 1)
        );
        assert_eq!(
            config.aio,
            Point { block_size: Size(262_144), threads: 4, ..aio_block::defaults() }
        );
        assert!(config.swaps_parameters && !config.swaps_optimizer && config.warnings.is_empty());
    }

    #[test]
    fn what_deepspeed_misreads_is_misread_alike_and_said() {
        let text = r#"{"aio": {"single_submit": "false", "num_threads": 8, "thread_count": 8},
            "zero_optimization": {"stage": 3, "aio": {"queue_depth": 64}}}"#;
        let config = Config::parse(text).unwrap();
        assert_eq!(config.aio, Point { submit: Submit::Single, ..aio_block::defaults() });
        assert_eq!(config.warnings.len(), 4);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("[1]", "not a JSON object"),
            ("{\"aio\": ", "bad JSON"),
            (r#"{"aio": {}, "aio": {}}"#, "twice"),
            (r#"{"aio": {"queue_depth": 0}}"#, "aio.queue_depth is 0"),
            (r#"{"aio": {"block_size": "1M"}}"#, "not a whole number"),
            (r#"{"aio": {"intra_op_parallelism": 1e12}}"#, "too large"),
        ] {
            assert!(Config::parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
