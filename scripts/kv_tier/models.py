"""The keys of published models' config.json that bear on the KV cache or that vLLM insists on."""

from typing import Any

Config = dict[str, Any]


def shape(
    architecture: str, model_type: str, layers: int, width: int, heads: int, **more: object
) -> Config:
    return {
        "architectures": [architecture],
        "model_type": model_type,
        "num_hidden_layers": layers,
        "hidden_size": width,
        "num_attention_heads": heads,
        "max_position_embeddings": 32768,
        "torch_dtype": "bfloat16",
        **more,
    }


def without(config: Config, *keys: str) -> Config:
    return {key: value for key, value in config.items() if key not in keys}


def quantised(method: str) -> Config:
    """A checkpoint that asks for an fp8 cache by itself."""
    scheme = {"dynamic": False, "num_bits": 8, "type": "float"}
    own: Config = {"quant_algo": "FP8", "ignore": []}
    if method == "compressed-tensors":
        scheme |= {"strategy": "tensor", "symmetric": True}
        own = {"format": "dense", "config_groups": {}}
    return {"quantization_config": {"quant_method": method, "kv_cache_scheme": scheme, **own}}


LLAMA_2_7B = shape("LlamaForCausalLM", "llama", 32, 4096, 32, torch_dtype="float16")
LLAMA_3_8B = shape("LlamaForCausalLM", "llama", 32, 4096, 32, num_key_value_heads=8)
LLAMA_3_70B = shape("LlamaForCausalLM", "llama", 80, 8192, 64, num_key_value_heads=8)
QWEN_2_5_0_5B = shape("Qwen2ForCausalLM", "qwen2", 24, 896, 14, num_key_value_heads=2)
QWEN_2_5_7B = shape(
    "Qwen2ForCausalLM",
    "qwen2",
    28,
    3584,
    28,
    num_key_value_heads=4,
    sliding_window=131072,
    use_sliding_window=False,
    max_window_layers=28,
)
QWEN_3_0_6B = shape("Qwen3ForCausalLM", "qwen3", 28, 1024, 16, num_key_value_heads=8, head_dim=128)
# The published model has 1024 positions, too few for the prompt.
GPT_2 = {
    "architectures": ["GPT2LMHeadModel"],
    "model_type": "gpt2",
    "n_layer": 12,
    "n_embd": 768,
    "n_head": 12,
    "n_positions": 32768,
}
MISTRAL_7B = shape(
    "MistralForCausalLM", "mistral", 32, 4096, 32, num_key_value_heads=8, sliding_window=4096
)
PHI_3_MINI = shape("Phi3ForCausalLM", "phi3", 32, 3072, 32, sliding_window=2047)
STARCODER_2_7B = shape(
    "Starcoder2ForCausalLM", "starcoder2", 32, 4608, 36, num_key_value_heads=4, sliding_window=4096
)
COMMAND_R_7B = shape(
    "Cohere2ForCausalLM", "cohere2", 32, 4096, 32, num_key_value_heads=8, sliding_window=4096
)
GEMMA_2_9B = shape(
    "Gemma2ForCausalLM",
    "gemma2",
    42,
    3584,
    16,
    num_key_value_heads=8,
    head_dim=256,
    sliding_window=4096,
    torch_dtype="float32",
)
GEMMA_3_1B = shape(
    "Gemma3ForCausalLM",
    "gemma3_text",
    26,
    1152,
    4,
    num_key_value_heads=1,
    head_dim=256,
    sliding_window=512,
    sliding_window_pattern=6,
)
GEMMA_3_27B = shape(
    "Gemma3ForCausalLM",
    "gemma3_text",
    62,
    5376,
    32,
    num_key_value_heads=16,
    head_dim=128,
    sliding_window=1024,
)
GPT_OSS_20B = shape(
    "GptOssForCausalLM",
    "gpt_oss",
    24,
    2880,
    64,
    num_key_value_heads=8,
    head_dim=64,
    sliding_window=128,
    layer_types=["sliding_attention", "full_attention"] * 12,
)
LLAMA_4_SCOUT = shape(
    "Llama4ForCausalLM",
    "llama4_text",
    48,
    5120,
    40,
    num_key_value_heads=8,
    head_dim=128,
    attention_chunk_size=8192,
)
DEEPSEEK_V3 = shape(
    "DeepseekV3ForCausalLM",
    "deepseek_v3",
    61,
    7168,
    128,
    num_key_value_heads=128,
    kv_lora_rank=512,
    q_lora_rank=1536,
    qk_rope_head_dim=64,
    qk_nope_head_dim=128,
    v_head_dim=128,
)
DEEPSEEK_V3_2 = DEEPSEEK_V3 | {
    "architectures": ["DeepseekV32ForCausalLM"],
    "model_type": "deepseek_v32",
    "index_head_dim": 128,
    "index_n_heads": 64,
    "index_topk": 2048,
}
FALCON_7B = shape("FalconForCausalLM", "falcon", 32, 4544, 71, multi_query=True)
FALCON_40B = shape(
    "FalconForCausalLM",
    "falcon",
    60,
    8192,
    128,
    multi_query=True,
    num_kv_heads=8,
    new_decoder_architecture=True,
)
STARCODER = {
    "architectures": ["GPTBigCodeForCausalLM"],
    "model_type": "gpt_bigcode",
    "n_layer": 40,
    "n_embd": 6144,
    "n_head": 48,
    "n_positions": 32768,
    "multi_query": True,
}
GEMMA_3_27B_WITH_IMAGES = {
    "architectures": ["Gemma3ForConditionalGeneration"],
    "model_type": "gemma3",
    "torch_dtype": "bfloat16",
    "text_config": without(GEMMA_3_27B, "architectures", "torch_dtype"),
}
