//! The tensors that Transformers makes from a model's `config.json`, in its order.

use itertools::Itertools;
use serde_json::Value as Json;

use super::keys::{Defaults, Keys};
use super::{MOST_TENSORS, Tensor, Weights};
use crate::model::warning::Warning;

const TIED: &str = "tie_word_embeddings";
pub(super) const KEY_HEADS: &str = "num_key_value_heads";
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
    ("sliding_window", 4096),
];
/// By `model_type`.
pub(super) const FAMILIES: [(&str, Defaults); 14] = [
    ("llama", &[]),
    ("mistral", &[(KEY_HEADS, 8), ("sliding_window", 4096)]),
    ("mixtral", &[(KEY_HEADS, 8)]),
    ("qwen2", &[(KEY_HEADS, 32)]),
    ("qwen2_moe", &[(KEY_HEADS, 16), ("qkv_bias", 1), ("decoder_sparse_step", 1)]),
    ("qwen3", &[(KEY_HEADS, 32), ("head_dim", 128)]),
    ("qwen3_moe", &[(KEY_HEADS, 4), ("decoder_sparse_step", 1)]),
    ("gemma", &[(TIED, 1), (KEY_HEADS, 16), ("head_dim", 256)]),
    ("gemma2", &[(TIED, 1), (KEY_HEADS, 4), ("head_dim", 256), ("sliding_window", 4096)]),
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
        let mut model = Builder { keys: Keys { config, defaults }, family, joins_experts, made };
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
    keys: Keys<'a>,
    family: &'static str,
    /// Whether a layer's experts are two tensors, as they are since Transformers 5.
    joins_experts: bool,
    made: Weights,
}

impl Builder<'_> {
    fn decoder(&mut self) -> Result<(), String> {
        let is_tied = self.keys.is_on(TIED)?;
        if self.family == "gemma3" {
            let whole = self.keys.config;
            self.keys.config = &whole["text_config"];
            self.vision_tower(&whole["vision_config"], self.keys.number("hidden_size")?)?;
        }
        let (width, words) = (self.keys.number("hidden_size")?, self.keys.number("vocab_size")?);
        self.embedding(words * width, is_tied);
        for layer in 0..self.keys.number("num_hidden_layers")? {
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
        let heads = self.keys.number("num_attention_heads")?;
        let head = self.keys.optional("head_dim")?.unwrap_or(width / heads.max(1));
        let keys = self.keys.optional(KEY_HEADS)?.unwrap_or(heads);
        let (has_bias, has_output_bias) = match self.family {
            "mistral" | "mixtral" => (false, false),
            "qwen2" => (true, false),
            "qwen2_moe" => (self.keys.is_on("qkv_bias")?, false),
            _ => (self.keys.is_on("attention_bias")?, self.keys.is_on("attention_bias")?),
        };
        for count in [heads, keys, keys] {
            self.linear(width, count * head, has_bias);
        }
        self.projection(heads * head, width, has_output_bias);
        if self.family.starts_with("qwen3") || self.family.starts_with("gemma3") {
            self.plain(&[head, head]);
        }
        Ok(())
    }

    /// DeepSeek's, which compresses queries, keys and values.
    fn latent_attention(&mut self, width: u64) -> Result<(), String> {
        let (heads, has_bias) =
            (self.keys.number("num_attention_heads")?, self.keys.is_on("attention_bias")?);
        let (rotated, plain) =
            (self.keys.number("qk_rope_head_dim")?, self.keys.number("qk_nope_head_dim")?);
        let (latent, value) = (self.keys.number("kv_lora_rank")?, self.keys.number("v_head_dim")?);
        let query = self.keys.optional("q_lora_rank")?;
        if let Some(rank) = query {
            self.linear(width, rank, has_bias);
            self.plain(&[rank]);
        }
        self.linear(query.unwrap_or(width), heads * (plain + rotated), false);
        self.linear(width, latent + rotated, has_bias);
        self.plain(&[latent]);
        self.linear(latent, heads * (plain + value), false);
        self.projection(heads * value, width, has_bias);
        Ok(())
    }

    fn feed_forward(&mut self, width: u64, layer: u64) -> Result<(), String> {
        let has_bias =
            matches!(self.family, "llama" | "deepseek_v2") && self.keys.is_on("mlp_bias")?;
        let experts = self.experts_in(layer)?;
        if experts == 0 {
            self.gated(width, self.keys.number("intermediate_size")?, has_bias);
            return Ok(());
        }
        let is_mixtral = self.family == "mixtral";
        let inner = self.keys.number(if is_mixtral {
            "intermediate_size"
        } else {
            "moe_intermediate_size"
        })?;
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
            self.gated(width, self.keys.number("shared_expert_intermediate_size")?, false);
            self.linear(width, 1, false);
        } else if self.family.starts_with("deepseek") {
            self.gated(width, inner * self.keys.number("n_shared_experts")?, has_bias);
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
            "deepseek_v2" | "deepseek_v3" => layer >= self.keys.number("first_k_dense_replace")?,
            "qwen2_moe" | "qwen3_moe" => {
                let dense = self.keys.config["mlp_only_layers"].as_array();
                (layer + 1).is_multiple_of(self.keys.number("decoder_sparse_step")?)
                    && !dense.is_some_and(|layers| layers.contains(&layer.into()))
            }
            _ => false,
        };
        let keys = ["n_routed_experts", "num_local_experts"];
        let key = keys.into_iter().find(|key| self.keys.config.get(key).is_some());
        if is_sparse { self.keys.number(key.unwrap_or("num_experts")) } else { Ok(0) }
    }

    fn gpt2(&mut self) -> Result<(), String> {
        let (width, words) = (self.keys.number("n_embd")?, self.keys.number("vocab_size")?);
        let (inner, is_tied) =
            (self.keys.optional("n_inner")?.unwrap_or(4 * width), self.keys.is_on(TIED)?);
        self.embedding(words * width, is_tied);
        self.plain(&[self.keys.number("n_positions")? * width]);
        for layer in 0..self.keys.number("n_layer")? {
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
        let mut tower =
            Builder { keys: Keys { config, defaults }, made: Weights::default(), ..*self };
        let (width, inner) =
            (tower.keys.number("hidden_size")?, tower.keys.number("intermediate_size")?);
        let patch = tower.keys.number("patch_size")?.max(1);
        let places = (tower.keys.number("image_size")? / patch).pow(2).saturating_mul(width);
        let filters = (tower.keys.number("num_channels")? * width).saturating_mul(patch * patch);
        tower.plain(&[filters, width, places]);
        let norm_and_mlp = |tower: &mut Builder| {
            tower.plain(&[width, width]);
            tower.linear(width, inner, true);
            tower.linear(inner, width, true);
        };
        for layer in 0..tower.keys.number("num_hidden_layers")? {
            let first = tower.made.tensors.len();
            tower.plain(&[width, width]);
            (0..4).for_each(|_| tower.linear(width, width, true));
            norm_and_mlp(&mut tower);
            tower.end_layer(first, layer)?;
        }
        tower.plain(&[width, width]);
        if tower.keys.is_on("vision_use_head")? {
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
        (0..2).for_each(|_| self.linear(width, inner, has_bias));
        self.projection(inner, width, has_bias);
    }

    /// The linear layer that ends a block.
    fn projection(&mut self, inputs: u64, outputs: u64, has_bias: bool) {
        let place = self.made.tensors.len();
        self.linear(inputs, outputs, has_bias);
        self.made.tensors[place].splits_inputs = true;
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
}
