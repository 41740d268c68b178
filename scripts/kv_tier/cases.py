"""What both sides are asked, and how aiobench is asked it."""

import json
from dataclasses import dataclass
from pathlib import Path

from benchlib.common import output_of
from kv_tier import models
from kv_tier.models import Config

HIT_RATE = 0.75


@dataclass(frozen=True)
class Case:
    name: str
    config: Config
    ranks: int = 1
    kv_cache_dtype: str = "auto"
    block_tokens: int = 64

    def write_config(self, folder: Path) -> Path:
        path = folder / "config.json"
        path.write_text(json.dumps(self.config))
        return path

    def ask(self, binary: Path, folder: Path, *options: str) -> dict[str, float]:
        """The `kv` figures of aiobench's report."""
        command: list[str | Path] = [binary, "kv", folder, "--model", self.write_config(folder)]
        command += [f"--ranks={self.ranks}", f"--kv-cache-dtype={self.kv_cache_dtype}"]
        command += [f"--block-tokens={self.block_tokens}", "--quiet", "--format=json", *options]
        return dict(json.loads(output_of(command))["kv"])


SIZES = [
    Case("Llama-2-7B", models.LLAMA_2_7B),
    Case("Llama-3-8B", models.LLAMA_3_8B),
    Case("Llama-3-8B, fp8", models.LLAMA_3_8B, kv_cache_dtype="fp8"),
    Case("Llama-3-8B, 256 tokens a file", models.LLAMA_3_8B, block_tokens=256),
    Case("Llama-3-70B, 8 ranks", models.LLAMA_3_70B, ranks=8),
    Case("Llama-3-70B, 16 ranks", models.LLAMA_3_70B, ranks=16),
    Case("Qwen2.5-7B, 4 ranks", models.QWEN_2_5_7B, ranks=4),
    Case(
        "Qwen2.5-7B, window turned on",
        models.QWEN_2_5_7B
        | {"use_sliding_window": True, "sliding_window": 1024, "max_window_layers": 21},
    ),
    Case("Qwen3-0.6B", models.QWEN_3_0_6B),
    Case("GPT-2", models.GPT_2),
    Case("Falcon-7B", models.FALCON_7B),
    Case("Falcon-40B, 2 ranks", models.FALCON_40B, ranks=2),
    Case("StarCoder, 4 ranks", models.STARCODER, ranks=4),
    Case("Mistral-7B-v0.1", models.MISTRAL_7B),
    Case("Mistral-7B-v0.2", models.MISTRAL_7B | {"sliding_window": None}),
    Case("Gemma-2-9B", models.GEMMA_2_9B),
    Case("Gemma-3-1B", models.GEMMA_3_1B),
    Case("Gemma-3-27B", models.GEMMA_3_27B_WITH_IMAGES),
    Case("Gemma-3-27B, text only, fp8, 2 ranks", models.GEMMA_3_27B, ranks=2, kv_cache_dtype="fp8"),
    Case("gpt-oss-20b", models.GPT_OSS_20B),
    Case("gpt-oss-20b, 256 tokens a file", models.GPT_OSS_20B, block_tokens=256),
    Case("Llama-4-Scout, text only, 8 ranks", models.LLAMA_4_SCOUT, ranks=8),
    Case("Llama-4-Scout, chunks of 2560", models.LLAMA_4_SCOUT | {"attention_chunk_size": 2560}),
    Case("Phi-3-mini", models.PHI_3_MINI),
    Case("StarCoder2-7B", models.STARCODER_2_7B),
    Case("Command-R7B", models.COMMAND_R_7B),
    Case("Llama-3-8B, ModelOpt's fp8 cache", models.LLAMA_3_8B | models.quantised("modelopt")),
    Case(
        "Llama-3-8B, compressed-tensors' fp8 cache",
        models.LLAMA_3_8B | models.quantised("compressed-tensors"),
    ),
    Case("DeepSeek-V3", models.DEEPSEEK_V3),
    Case("DeepSeek-V3, fp8, 8 ranks", models.DEEPSEEK_V3, ranks=8, kv_cache_dtype="fp8"),
    Case("DeepSeek-V3, 8 ranks, 16 tokens a file", models.DEEPSEEK_V3, ranks=8, block_tokens=16),
    Case("DeepSeek-V3.2", models.DEEPSEEK_V3_2),
    Case("DeepSeek-V3.2, fp8", models.DEEPSEEK_V3_2, kv_cache_dtype="fp8"),
    Case(
        "DeepSeek-V3.2, fp8_ds_mla, 8 ranks",
        models.DEEPSEEK_V3_2,
        ranks=8,
        kv_cache_dtype="fp8_ds_mla",
    ),
]


@dataclass(frozen=True)
class Load:
    case: Case
    prompt_tokens: int
    rate: float
    requests: int


# Each run stores at most 640 MiB beside its prefixes.
TIMES = [
    Load(Case("Qwen2.5-0.5B", models.QWEN_2_5_0_5B), prompt_tokens=2048, rate=30, requests=60),
    Load(Case("Llama-3-8B, light", models.LLAMA_3_8B), prompt_tokens=512, rate=8, requests=20),
    Load(Case("Llama-3-8B, heavy", models.LLAMA_3_8B), prompt_tokens=512, rate=25, requests=40),
    Load(Case("Gemma-3-1B", models.GEMMA_3_1B), prompt_tokens=4096, rate=15, requests=30),
]
