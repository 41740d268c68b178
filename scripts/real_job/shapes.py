"""The tensors that `swap` works out from a `config.json`, beside those that Transformers makes."""

from benchlib.common import table

from .cases import case
from .job import Bench, Json, save_fixture


def model(family: str, *sizes: int, **more: object) -> Json:
    keys = "vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads"
    named = zip([*keys.split(), "num_key_value_heads"], sizes, strict=True)
    return {"model_type": family} | dict(named) | more


def experts(count_key: str, count: int, width: int) -> Json:
    return {count_key: count, "moe_intermediate_size": width, "num_experts_per_tok": 4}


def deepseek(count: int, width: int, shared: int, dense: int, query: int | None) -> Json:
    own = {"n_shared_experts": shared, "first_k_dense_replace": dense, "q_lora_rank": query}
    return experts("n_routed_experts", count, width) | own


SIGLIP = {"model_type": "siglip_vision_model", "hidden_size": 1152, "intermediate_size": 4304}
SIGLIP |= {"num_hidden_layers": 27, "num_attention_heads": 16, "image_size": 896, "patch_size": 14}
MODELS = {
    "Llama 3 8B": model("llama", 128256, 4096, 14336, 32, 32, 8),
    "Llama 3 70B": model("llama", 128256, 8192, 28672, 80, 64, 8),
    "Llama 3.2 1B": model("llama", 128256, 2048, 8192, 16, 32, 8, tie_word_embeddings=True),
    "Llama with biases": model("llama", 999, 512, 700, 2, 8, 2, attention_bias=True, mlp_bias=True),
    "Mistral 7B": model("mistral", 32000, 4096, 14336, 32, 32, 8),
    "Mistral Nemo": model("mistral", 131072, 5120, 14336, 40, 32, 8, head_dim=128),
    "Mixtral 8x7B": model("mixtral", 32000, 4096, 14336, 32, 32, 8, num_local_experts=8),
    "Qwen2.5 7B": model("qwen2", 152064, 3584, 18944, 28, 28, 4),
    "Qwen1.5 MoE": model("qwen2_moe", 151936, 2048, 5632, 24, 16, 16)
    | experts("num_experts", 60, 1408)
    | {"shared_expert_intermediate_size": 5632},
    "Qwen3 8B": model("qwen3", 151936, 4096, 12288, 36, 32, 8),
    "Qwen3 30B A3B": model("qwen3_moe", 151936, 2048, 6144, 48, 32, 4, head_dim=128)
    | experts("num_experts", 128, 768),
    "Qwen3 MoE with dense layers": model("qwen3_moe", 999, 512, 700, 6, 8, 2, mlp_only_layers=[1])
    | experts("num_experts", 8, 96)
    | {"decoder_sparse_step": 2},
    "Gemma 7B": model("gemma", 256000, 3072, 24576, 28, 16, 16),
    "Gemma 2 9B": model("gemma2", 256000, 3584, 14336, 42, 16, 8),
    "Gemma 3 1B": model("gemma3_text", 262144, 1152, 6912, 26, 4, 1),
    "Gemma 3 4B": {
        "model_type": "gemma3",
        "text_config": {"hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34},
        "vision_config": SIGLIP | {"vision_use_head": False},
    },
    "DeepSeek V2 Lite": model("deepseek_v2", 102400, 2048, 10944, 27, 16, 16)
    | deepseek(64, 1408, 2, 1, None),
    "DeepSeek V2": model("deepseek_v2", 102400, 5120, 12288, 60, 128, 128)
    | deepseek(160, 1536, 2, 1, 1536),
    "DeepSeek V3": model("deepseek_v3", 129280, 7168, 18432, 61, 128, 128)
    | deepseek(256, 2048, 1, 3, 1536),
    "GPT-2": {"model_type": "gpt2", "vocab_size": 50257, "n_embd": 768, "n_layer": 12},
}


def page(bench: Bench) -> list[str]:
    def measure(name: str) -> Json:
        tensors = bench.ask({"shapes_of": MODELS[name]})["tensors"]
        config = MODELS[name] | {"transformers_version": bench.versions["transformers"]}
        real = {"parameters": sum(tensors), "tensors": len(tensors), "largest_tensor": max(tensors)}
        return {"name": name, "config": config, "real": real}

    def row(result: Json) -> list[str]:
        job = bench.predict(case(model=result["config"]), "swap", "--dry-run")["job"]
        wrong = [f"{key} {job[key]:,}" for key, real in result["real"].items() if job[key] != real]
        real = (f"{figure:,}" for figure in result["real"].values())
        return [result["name"], *real, ", ".join(wrong) or "the same"]

    results = [*map(measure, MODELS)]
    save_fixture("models.jsonl", results)
    return [
        "Transformers builds each model without memory, and `swap --model` gets the same config.",
        *table(["model", "parameters", "tensors", "largest tensor", "`swap`"], map(row, results)),
    ]
