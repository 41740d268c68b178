//! The size of a model's KV cache, and the files that vLLM 0.36.0 makes of it.

use itertools::Itertools;
use serde_json::Value as Json;

use super::architecture::{FAMILIES, KEY_HEADS};
use super::keys::Keys;
use super::kv_families;
use crate::model::warning::Warning;
use crate::model::words::words;

words!(CacheType { Auto = "auto", Fp8 = "fp8", Fp8DsMla = "fp8_ds_mla" });

const MOST_LAYERS: u64 = 10_000;
const PADDING: u64 = 4096;
/// Without `layer_types`, every so many layers of these have no window. 0 is none of them.
const FULL_EVERY: [(&str, u64); 9] = [
    ("mistral", 0),
    ("mixtral", 0),
    ("phi3", 0),
    ("starcoder2", 0),
    ("gemma2", 2),
    ("gpt_oss", 2),
    ("cohere2", 4),
    ("gemma3", 6),
    ("gemma3_text", 6),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Attention {
    Full,
    /// Over so many tokens.
    Sliding(u64),
    Chunked(u64),
}

pub struct KvCache {
    /// Of one token in one layer, on all ranks together.
    layer_bytes: u64,
    layers: Vec<Attention>,
    pub warnings: Vec<Warning>,
}

/// What one request has the tier move.
#[derive(Clone, Copy)]
pub struct RequestFiles {
    pub file_bytes: u64,
    pub hit_tokens: u64,
    pub loaded: u64,
    pub stored: u64,
}

impl KvCache {
    pub fn of_size(bytes_per_token: u64) -> Self {
        Self { layer_bytes: bytes_per_token, layers: vec![Attention::Full], warnings: Vec::new() }
    }

    pub fn of(whole: &Json, ranks: u32, kind: CacheType) -> Result<Self, String> {
        let mut nested = ["text_config", "llm_config", "language_config"].into_iter();
        let config = nested.find_map(|key| whole.get(key).filter(|it| it.is_object()));
        let config = config.unwrap_or(whole);
        let family = config["model_type"].as_str().or(whole["model_type"].as_str()).unwrap_or("");
        let defaults = FAMILIES.iter().find(|it| it.0 == family).map_or(&[][..], |it| it.1);
        let mut warnings = Vec::from_iter(kv_families::check(family, config)?);
        let keys = Keys { config, defaults };
        let count = keys.needed_size(&["num_hidden_layers", "n_layer", "num_layers"])?;
        if count > MOST_LAYERS {
            return Err(format!("it has {count} layers, over the limit of {MOST_LAYERS}"));
        }
        let kind = if kind == CacheType::Auto { type_of_checkpoint(whole)? } else { kind };
        let layer_bytes = layer_bytes(keys, ranks.into(), kind)?;
        Ok(Self { layer_bytes, layers: layers(keys, family, count, &mut warnings)?, warnings })
    }

    /// For all layers and ranks. Ranks that have the same copy count once where the tier knows it.
    pub fn bytes_per_token(&self) -> u64 {
        self.layer_bytes.saturating_mul(self.layers.len() as u64)
    }

    /// Whether some layers keep only the end of such a prompt.
    pub fn has_window_within(&self, prompt: u64) -> bool {
        self.layers.iter().any(|it| matches!(it, Attention::Sliding(tokens) if *tokens < prompt))
    }

    /// `hit_rate` is the share of the prompt that is stored already. Each file has `block` tokens
    /// of one group of like layers, and the groups are padded to one size.
    pub fn files(&self, block: u64, prompt: u64, hit_rate: f64) -> RequestFiles {
        let kinds = self.layers.iter().counts();
        let (fewest, most) = kinds.values().copied().minmax().into_option().expect("it has layers");
        let group = if 2 * most < 3 * fewest { most } else { fewest };
        let known = (prompt as f64 * hit_rate).round() as u64 / block;
        // The last token is always computed.
        let (hit, new) = (known.min((prompt - 1) / block), prompt / block - known);
        let (mut loaded, mut stored) = (0, 0);
        for (kind, count) in kinds {
            let (loads, stores) = match *kind {
                Attention::Full => (hit, new),
                Attention::Chunked(tokens) => (hit.min(tokens.div_ceil(block)), new),
                // It keeps what the next turn needs, and what the same prompt would again.
                Attention::Sliding(tokens) => {
                    let kept =
                        (tokens - 1).div_ceil(block) + u64::from(prompt.is_multiple_of(block));
                    (hit.min(tokens.div_ceil(block)), new.min(kept))
                }
            };
            loaded += loads * count.div_ceil(group) as u64;
            stored += stores * count.div_ceil(group) as u64;
        }
        let bytes = self.layer_bytes.saturating_mul(group as u64 * block);
        let file_bytes = bytes.div_ceil(PADDING).saturating_mul(PADDING);
        RequestFiles { file_bytes, hit_tokens: hit * block, loaded, stored }
    }
}

impl RequestFiles {
    pub fn loaded_bytes(&self) -> u64 {
        self.loaded.saturating_mul(self.file_bytes)
    }

    pub fn stored_bytes(&self) -> u64 {
        self.stored.saturating_mul(self.file_bytes)
    }
}

/// Quantised weights do not imply a quantised cache.
fn type_of_checkpoint(config: &Json) -> Result<CacheType, String> {
    let quantisation = &config["quantization_config"];
    let places = [&quantisation["quantization"], quantisation].into_iter();
    let mut named = places.flat_map(|it| [&it["kv_cache_scheme"], &it["kv_cache_quant_algo"]]);
    match named.find(|scheme| !scheme.is_null()) {
        None => Ok(CacheType::Auto),
        Some(it) if it["num_bits"] == 8 || it == "FP8" || it == "fp8" => Ok(CacheType::Fp8),
        Some(it) => Err(format!("its cache is quantised as {it}, whose size is not known")),
    }
}

fn layer_bytes(keys: Keys, ranks: u64, kind: CacheType) -> Result<u64, String> {
    // vLLM runs a float32 model in 16 bits.
    let element = if kind == CacheType::Auto { 2 } else { 1 };
    let heads = || keys.needed_size(&["num_attention_heads", "n_head"]);
    let (latent, index) = (keys.size(&["kv_lora_rank"])?, keys.size(&["index_head_dim"])?);
    if kind == CacheType::Fp8DsMla && index.is_none() {
        return Err(format!("only a model with sparse latent attention has an {kind} cache"));
    } else if ranks > 1 && !heads()?.is_multiple_of(ranks) {
        return Err(format!("{ranks} ranks cannot share its {} attention heads", heads()?));
    }
    match (latent, index) {
        (Some(latent), None) => return Ok((latent + keys.number("qk_rope_head_dim")?) * element),
        (Some(latent), Some(index)) => {
            let (rotated, scaled) = (keys.number("qk_rope_head_dim")?, |n| n + n / 128 * 4);
            let own = if kind == CacheType::Auto { 2 * latent } else { scaled(latent) };
            return Ok(own + 2 * rotated + scaled(index));
        }
        (None, Some(_)) => return Err("it has index_head_dim, but no kv_lora_rank".into()),
        (None, None) => {}
    }
    let has_one = keys.is_on("multi_query")? && !keys.is_on("new_decoder_architecture")?;
    let names =
        [KEY_HEADS, "num_kv_heads", "n_head_kv", "multi_query_group_num", "num_attention_groups"];
    let key_heads = if has_one { 1 } else { keys.size(&names)?.map_or_else(heads, Ok)? };
    let head = match keys.size(&["head_dim"])? {
        Some(head) => head,
        None => (keys.needed_size(&["hidden_size", "n_embd"])? / heads()?).max(1),
    };
    if keys.size(&["v_head_dim"])?.is_some_and(|value| value != head) {
        return Err("its v_head_dim is not its head_dim, and such a cache is not known".into());
    } else if !key_heads.max(ranks).is_multiple_of(key_heads.min(ranks)) {
        return Err(format!("{ranks} ranks cannot share its {key_heads} key and value heads"));
    }
    Ok(2 * key_heads.max(ranks) * head * element)
}

fn layers(
    keys: Keys,
    family: &str,
    count: u64,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Attention>, String> {
    let is_qwen = family.starts_with("qwen");
    let is_used = keys.optional("use_sliding_window")?.map_or(!is_qwen, |is_on| is_on > 0);
    let window = keys.optional("sliding_window")?.filter(|tokens| is_used && *tokens > 0);
    // vLLM does not count the token itself in Cohere's window.
    let own = u64::from(family.starts_with("cohere2"));
    let sliding = window.map_or(Attention::Full, |tokens| Attention::Sliding(tokens + own));
    let chunk = keys.size(&["attention_chunk_size"])?;
    let chunked = chunk.map_or(Attention::Full, Attention::Chunked);
    if let Some(types) = keys.config["layer_types"].as_array() {
        if (types.len() as u64) < count {
            return Err(format!("layer_types has {} of its {count} layers", types.len()));
        }
        let layer = |(number, name): (u64, &Json)| match name.as_str() {
            Some("full_attention" | "indexed_attention") => Ok(Attention::Full),
            Some("sliding_attention") => Ok(sliding),
            Some("chunked_attention") => Ok(chunked),
            _ => Err(format!("layer {number} is {name}, whose cache is not known")),
        };
        return (0..count).zip(types).map(layer).collect();
    }
    let every = FULL_EVERY.iter().find(|it| it.0 == family).map(|it| it.1);
    let (kind, first, every) = match (chunk, window, every) {
        (Some(_), ..) => (chunked, 0, keys.size(&["no_rope_layer_interval"])?.unwrap_or(4)),
        (_, None, _) => (Attention::Full, 0, 0),
        (.., Some(every)) => (sliding, 0, keys.size(&["sliding_window_pattern"])?.unwrap_or(every)),
        _ if matches!(family, "qwen2" | "qwen3") => (sliding, keys.number("max_window_layers")?, 0),
        _ => {
            let message = "the config has a sliding_window but no layer_types, so the model is \
                           taken to have no window, which moves the most bytes";
            warnings.push(Warning::new("not-modelled", message));
            (Attention::Full, 0, 0)
        }
    };
    let is_full = |layer: u64| layer < first || (layer + 1).is_multiple_of(every);
    Ok((0..count).map(|layer| if is_full(layer) { Attention::Full } else { kind }).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded_cases(256))]
        #[test]
        fn a_window_never_moves_more_files_and_without_one_each_block_moves_once(
            (block, prompt, hit_rate) in (1..99u64, 1..9999u64, 0.0..=1.0),
            window in 1..999u64,
        ) {
            let files = |layer| {
                let cache = KvCache { layers: vec![layer; 3], ..KvCache::of_size(100) };
                cache.files(block, prompt, hit_rate)
            };
            let (full, sliding) = (files(Attention::Full), files(Attention::Sliding(window)));
            prop_assert!(sliding.loaded <= full.loaded && sliding.stored <= full.stored);
            let blocks = (prompt - 1) / block..=prompt / block;
            prop_assert!(blocks.contains(&(full.loaded + full.stored)));
            prop_assert!(full.hit_tokens < prompt && full.file_bytes >= 300 * block);
        }
    }
}
