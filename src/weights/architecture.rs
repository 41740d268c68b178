//! The tensors that Transformers makes from a model's `config.json`, in its order.

use itertools::Itertools;
use serde_json::Value as Json;

use super::{MOST_TENSORS, Tensor, Weights};
use crate::model::warning::Warning;

/// Far above any model's sizes and counts, and low enough that no product of two overflows.
const LARGEST_NUMBER: u64 = 1 << 26;

/// What a config may leave out. A switch is 0 or 1.
type Defaults = &'static [(&'static str, u64)];

const TIED: &str = "tie_word_embeddings";
const KEY_HEADS: &str = "num_key_value_heads";
const LATENT: Defaults = &[
    ("q_lora_rank", 1536),
    ("kv_lora_rank", 512),
    ("qk_rope_head_dim", 64),
    ("qk_nope_head_dim", 128),
    ("v_head_dim", 128),
];
/// Its published configs have only what differs from these.
const GEMMA_3: Defaults = &[
    (TIED, 1),
    (KEY_HEADS, 4),
    ("head_dim", 256),
    ("vocab_size", 262_208),
    ("num_attention_heads", 8),
];
/// By `model_type`.
const FAMILIES: [(&str, Defaults); 14] = [
    ("llama", &[]),
    ("mistral", &[(KEY_HEADS, 8)]),
    ("mixtral", &[(KEY_HEADS, 8)]),
    ("qwen2", &[(KEY_HEADS, 32)]),
    ("qwen2_moe", &[(KEY_HEADS, 16), ("qkv_bias", 1), ("decoder_sparse_step", 1)]),
    ("qwen3", &[(KEY_HEADS, 32), ("head_dim", 128)]),
    ("qwen3_moe", &[(KEY_HEADS, 4), ("decoder_sparse_step", 1)]),
    ("gemma", &[(TIED, 1), (KEY_HEADS, 16), ("head_dim", 256)]),
    ("gemma2", &[(TIED, 1), (KEY_HEADS, 4), ("head_dim", 256)]),
    ("gemma3", GEMMA_3),
    ("gemma3_text", GEMMA_3),
    ("deepseek_v2", LATENT),
    ("deepseek_v3", LATENT),
    ("gpt2", &[(TIED, 1), ("n_positions", 1024)]),
];

pub fn weights(config: &Json) -> Result<Weights, String> {
    let family = config["model_type"].as_str().ok_or(
        "it has no model_type and no weight_map, so it is neither a config.json nor an index",
    )?;
    let (family, defaults) = FAMILIES.into_iter().find(|it| it.0 == family).ok_or_else(|| {
        let known = FAMILIES.iter().map(|(name, _)| name).join(", ");
        format!("the tensors of a {family:?} model are not known; those of these are: {known}")
    })?;
    let build = |joins_experts| {
        let made = Weights { warnings: left_out(config), ..Weights::default() };
        let mut model = Builder { config, family, defaults, joins_experts, made };
        if family == "gpt2" { model.gpt2() } else { model.decoder() }?;
        model.made.checked()
    };
    let major = config["transformers_version"].as_str().and_then(|it| it.split('.').next());
    let joined = build(true)?;
    if major.and_then(|major| major.parse::<u32>().ok()) >= Some(5) {
        return Ok(joined);
    }
    let apart = build(false)?;
    let differs = apart.tensors.len() != joined.tensors.len();
    Ok(Weights { largest_if_joined: differs.then(|| joined.largest()), ..apart })
}

fn left_out(config: &Json) -> Vec<Warning> {
    let heads = ["ForCausalLM", "LMHeadModel", "ForConditionalGeneration"];
    let class = config["architectures"][0].as_str();
    let other_head = class.is_some_and(|class| !heads.iter().any(|head| class.ends_with(head)));
    let cases = [
        (config["quantization_config"].is_object(), "is quantised, but is taken as if it were not"),
        (other_head, "is taken with the head of a language model, which its class does not have"),
    ];
    let warning = |(_, what)| Warning::new("not-modelled", format!("the model {what}"));
    cases.into_iter().filter(|(applies, _)| *applies).map(warning).collect()
}

struct Builder<'a> {
    config: &'a Json,
    family: &'static str,
    defaults: Defaults,
    /// Whether a layer's experts are two tensors, as they are since Transformers 5.
    joins_experts: bool,
    made: Weights,
}

impl Builder<'_> {
    fn decoder(&mut self) -> Result<(), String> {
        let is_tied = self.is_on(TIED)?;
        if self.family == "gemma3" {
            let whole = self.config;
            self.config = &whole["text_config"];
            self.vision_tower(&whole["vision_config"], self.number("hidden_size")?)?;
        }
        let (width, words) = (self.number("hidden_size")?, self.number("vocab_size")?);
        self.embedding(words * width, is_tied);
        for layer in 0..self.number("num_hidden_layers")? {
            let first = self.made.tensors.len();
            match self.family {
                "deepseek_v2" | "deepseek_v3" => self.latent_attention(width),
                _ => self.attention(width),
            }?;
            self.feed_forward(width, layer)?;
            let norms =
                if self.family.starts_with("gemma") && self.family != "gemma" { 4 } else { 2 };
            self.plain(&vec![width; norms]);
            self.end_layer(first, layer)?;
        }
        self.plain(&[width]);
        self.plain(&Vec::from_iter((!is_tied).then_some(words * width)));
        Ok(())
    }

    fn attention(&mut self, width: u64) -> Result<(), String> {
        let heads = self.number("num_attention_heads")?;
        let head = self.optional("head_dim")?.unwrap_or(width / heads.max(1));
        let keys = self.optional(KEY_HEADS)?.unwrap_or(heads);
        let (has_bias, has_output_bias) = match self.family {
            "mistral" | "mixtral" => (false, false),
            "qwen2" => (true, false),
            "qwen2_moe" => (self.is_on("qkv_bias")?, false),
            _ => (self.is_on("attention_bias")?, self.is_on("attention_bias")?),
        };
        for count in [heads, keys, keys] {
            self.linear(width, count * head, has_bias);
        }
        self.linear(heads * head, width, has_output_bias);
        if self.family.starts_with("qwen3") || self.family.starts_with("gemma3") {
            self.plain(&[head, head]);
        }
        Ok(())
    }

    /// DeepSeek's, which compresses queries, keys and values.
    fn latent_attention(&mut self, width: u64) -> Result<(), String> {
        let (heads, has_bias) =
            (self.number("num_attention_heads")?, self.is_on("attention_bias")?);
        let (rotated, plain) = (self.number("qk_rope_head_dim")?, self.number("qk_nope_head_dim")?);
        let (latent, value) = (self.number("kv_lora_rank")?, self.number("v_head_dim")?);
        let query = self.optional("q_lora_rank")?;
        if let Some(rank) = query {
            self.linear(width, rank, has_bias);
            self.plain(&[rank]);
        }
        self.linear(query.unwrap_or(width), heads * (plain + rotated), false);
        self.linear(width, latent + rotated, has_bias);
        self.plain(&[latent]);
        self.linear(latent, heads * (plain + value), false);
        self.linear(heads * value, width, has_bias);
        Ok(())
    }

    fn feed_forward(&mut self, width: u64, layer: u64) -> Result<(), String> {
        let has_bias = matches!(self.family, "llama" | "deepseek_v2") && self.is_on("mlp_bias")?;
        let experts = self.experts_in(layer)?;
        if experts == 0 {
            self.gated(width, self.number("intermediate_size")?, has_bias);
            return Ok(());
        }
        let is_mixtral = self.family == "mixtral";
        let inner =
            self.number(if is_mixtral { "intermediate_size" } else { "moe_intermediate_size" })?;
        let is_router_first = is_mixtral || self.family == "qwen2_moe";
        let router = |is_due: bool| Vec::from_iter(is_due.then_some(experts * width));
        let first = self.made.tensors.len();
        self.plain(&router(is_router_first));
        if self.joins_experts {
            self.plain(&[2, 1].map(|halves| (halves * experts * inner).saturating_mul(width)));
        }
        for _ in 0..if self.joins_experts { 0 } else { experts } {
            self.gated(width, inner, false);
            self.check_count()?;
        }
        self.plain(&router(!is_router_first));
        if self.family == "qwen2_moe" {
            self.gated(width, self.number("shared_expert_intermediate_size")?, false);
            self.linear(width, 1, false);
        } else if self.family.starts_with("deepseek") {
            self.gated(width, inner * self.number("n_shared_experts")?, has_bias);
        }
        // DeepSpeed takes the whole block of these for a leaf module, but not DeepSeek's.
        let joined = if self.joins_experts { 2 } else { 0 };
        let together = if self.family.starts_with("deepseek") { joined } else { usize::MAX };
        self.made.tensors[first..].iter_mut().take(together).for_each(|it| it.is_in_block = true);
        Ok(())
    }

    fn experts_in(&self, layer: u64) -> Result<u64, String> {
        let is_sparse = match self.family {
            "mixtral" => true,
            "deepseek_v2" | "deepseek_v3" => layer >= self.number("first_k_dense_replace")?,
            "qwen2_moe" | "qwen3_moe" => {
                let dense = self.config["mlp_only_layers"].as_array();
                (layer + 1).is_multiple_of(self.number("decoder_sparse_step")?)
                    && !dense.is_some_and(|layers| layers.contains(&layer.into()))
            }
            _ => false,
        };
        let keys = ["n_routed_experts", "num_local_experts"];
        let key = keys.into_iter().find(|key| self.config.get(key).is_some());
        if is_sparse { self.number(key.unwrap_or("num_experts")) } else { Ok(0) }
    }

    fn gpt2(&mut self) -> Result<(), String> {
        let (width, words) = (self.number("n_embd")?, self.number("vocab_size")?);
        let (inner, is_tied) = (self.optional("n_inner")?.unwrap_or(4 * width), self.is_on(TIED)?);
        self.embedding(words * width, is_tied);
        self.plain(&[self.number("n_positions")? * width]);
        for layer in 0..self.number("n_layer")? {
            let first = self.made.tensors.len();
            for (outputs, inputs) in [(3 * width, width), (inner, inner)] {
                self.plain(&[width, width]);
                self.linear(width, outputs, true);
                self.linear(inputs, width, true);
            }
            self.end_layer(first, layer)?;
        }
        self.plain(&[width, width]);
        self.plain(&Vec::from_iter((!is_tied).then_some(words * width)));
        Ok(())
    }

    /// SigLIP, and its projection to a language model of `text_width`.
    fn vision_tower(&mut self, config: &Json, text_width: u64) -> Result<(), String> {
        let defaults: Defaults = &[("num_channels", 3), ("vision_use_head", 1)];
        let mut tower = Builder { config, defaults, made: Weights::default(), ..*self };
        let (width, inner) = (tower.number("hidden_size")?, tower.number("intermediate_size")?);
        let patch = tower.number("patch_size")?.max(1);
        let places = (tower.number("image_size")? / patch).pow(2).saturating_mul(width);
        let filters = (tower.number("num_channels")? * width).saturating_mul(patch * patch);
        tower.plain(&[filters, width, places]);
        let norm_and_mlp = |tower: &mut Builder| {
            tower.plain(&[width, width]);
            tower.linear(width, inner, true);
            tower.linear(inner, width, true);
        };
        for layer in 0..tower.number("num_hidden_layers")? {
            let first = tower.made.tensors.len();
            tower.plain(&[width, width]);
            (0..4).for_each(|_| tower.linear(width, width, true));
            norm_and_mlp(&mut tower);
            tower.end_layer(first, layer)?;
        }
        tower.plain(&[width, width]);
        if tower.is_on("vision_use_head")? {
            tower.plain(&[width, 3 * width * width, 3 * width]);
            tower.linear(width, width, true);
            norm_and_mlp(&mut tower);
        }
        tower.plain(&[width * text_width, width]);
        self.made.tensors = tower.made.tensors;
        Ok(())
    }

    fn embedding(&mut self, elements: u64, is_tied: bool) {
        self.made.tied = is_tied.then_some(self.made.tensors.len());
        self.plain(&[elements]);
    }

    fn gated(&mut self, width: u64, inner: u64, has_bias: bool) {
        for (inputs, outputs) in [(width, inner), (width, inner), (inner, width)] {
            self.linear(inputs, outputs, has_bias);
        }
    }

    fn linear(&mut self, inputs: u64, outputs: u64, has_bias: bool) {
        self.made.tensors.push(Tensor::linear(inputs, outputs));
        self.made.tensors.extend(has_bias.then_some(Tensor::of(outputs)));
    }

    fn plain(&mut self, elements: &[u64]) {
        self.made.tensors.extend(elements.iter().copied().map(Tensor::of));
    }

    /// `first` is the place of its first tensor.
    fn end_layer(&mut self, first: usize, number: u64) -> Result<(), String> {
        self.made.tensors[first..].iter_mut().for_each(|it| it.layer = Some(number as u32));
        self.check_count()
    }

    fn check_count(&self) -> Result<(), String> {
        match self.made.tensors.len() > MOST_TENSORS {
            true => self.made.clone().checked().map(drop),
            false => Ok(()),
        }
    }

    fn optional(&self, key: &str) -> Result<Option<u64>, String> {
        match self.config.get(key) {
            None => Ok(self.defaults.iter().find(|it| it.0 == key).map(|it| it.1)),
            Some(Json::Null) => Ok(None),
            Some(Json::Bool(is_on)) => Ok(Some((*is_on).into())),
            Some(value) => match value.as_u64() {
                Some(number @ ..=LARGEST_NUMBER) => Ok(Some(number)),
                _ => Err(format!("{key} is {value}, not a whole number up to {LARGEST_NUMBER}")),
            },
        }
    }

    fn number(&self, key: &str) -> Result<u64, String> {
        self.optional(key)?.ok_or_else(|| format!("it lacks {key}"))
    }

    fn is_on(&self, key: &str) -> Result<bool, String> {
        Ok(self.optional(key)? > Some(0))
    }
}
