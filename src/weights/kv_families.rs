//! Which models the formulas for a KV cache hold for.

use serde_json::Value as Json;

use crate::model::warning::Warning;

/// vLLM's running engine gives these the same sizes, as `results/kv.md` shows.
const CHECKED: &str = "\
    arcee axk1 beam cohere2 cohere2_moe cwm deepseek_v3 deepseek_v32 ergo ernie4_5 ernie4_5_moe \
    exaone exaone4 exaone_moe falcon flex_olmo gemma gemma2 gemma3 gemma3_text glm glm4 \
    glm_moe_dsa gpt-sw3 gpt2 gpt_bigcode gpt_neox gpt_oss gptj granite granite_swa granitemoe \
    granitemoe_swa granitemoeshared hrm_text hyperclovax internlm3 iquestcoder jais2 kolibri1 \
    laguna llama llama4_text mellum ministral3 mistral mixtral modernbert-decoder olmo olmo2 \
    olmo3 olmoe opt param2moe phi phi3 qwen2 qwen2_moe qwen3 qwen3_moe sarvam_moe seed_oss \
    smollm3 stablelm starcoder2 vaultgemma youtu";
/// Their configs do not show that they differ.
const UNKNOWN_FAMILIES: [&str; 3] = ["minicpm3", "longcat_flash", "rwkv"];
/// Each with a layer whose cache has another shape than these formulas know.
const UNKNOWN_LAYERS: [&str; 19] = [
    "mamba_d_state",
    "ssm_cfg",
    "state_size",
    "hybrid_override_pattern",
    "layers_block_type",
    "block_types",
    "block_configs",
    "attn_type_list",
    "full_attention_interval",
    "linear_attn_config",
    "conv_L_cache",
    "num_kv_shared_layers",
    "cross_attention_layers",
    "is_encoder_decoder",
    "compress_ratios",
    "global_head_dim",
    "swa_head_dim",
    "per_layer_config",
    "index_topk_pattern",
];
/// Over 1, these leave only some of the layers with a whole cache.
const INTERVALS: [&str; 2] = ["layer_group_size", "index_topk_freq"];

/// Refuses a model that is known to differ, and warns of one that may.
pub(super) fn check(family: &str, config: &Json) -> Result<Option<Warning>, String> {
    let is_set = |value: &Json| !(value.is_null() || *value == false || *value == 0);
    let shares = config["indexer_types"].as_array().is_some_and(|it| it.contains(&"shared".into()));
    let odd = (UNKNOWN_LAYERS.into_iter().find(|key| is_set(&config[key])))
        .or(INTERVALS.into_iter().find(|key| config[key].as_u64() > Some(1)))
        .or(shares.then_some("shared indexer_types"));
    if let Some(key) = odd {
        return Err(format!("it has {key}, and the cache of such layers is not known"));
    } else if UNKNOWN_FAMILIES.iter().any(|start| family.starts_with(start)) {
        return Err(format!("the cache of a {family:?} model is not known"));
    }
    let message = format!(
        "the sizes for the model_type {family:?} follow the usual formulas, and were not checked \
         against vLLM; if its cache is unusual, give --bytes-per-token"
    );
    let is_checked = CHECKED.split(' ').any(|checked| checked == family);
    Ok((!is_checked).then(|| Warning::new("unchecked-family", message)))
}
