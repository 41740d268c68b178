"""The configs, good and bad, that are given to DeepSpeed and to `swap`."""

import json
from functools import reduce

from .job import Json, patched

# 20M parameters. On two ranks its attention's weights are too small to be swapped.
SMALL: Json = {
    "model_type": "llama",
    "vocab_size": 4000,
    "hidden_size": 768,
    "intermediate_size": 2048,
    "num_hidden_layers": 2,
    "num_attention_heads": 12,
}
# 68M parameters, so that a step's I/O takes long enough to be timed.
LARGE = SMALL | {"vocab_size": 8000, "hidden_size": 1024, "intermediate_size": 2816}
LARGE |= {"num_hidden_layers": 4, "num_attention_heads": 16}
GPT2 = {"model_type": "gpt2", "vocab_size": 5001, "n_embd": 768, "n_layer": 2, "n_head": 12}
MIXTRAL = SMALL | {"model_type": "mixtral", "num_local_experts": 2, "intermediate_size": 1024}
MIXTRAL |= {"num_key_value_heads": 4, "transformers_version": "5.0.0"}
QWEN = MIXTRAL | {"model_type": "qwen2_moe", "num_experts": 2, "num_experts_per_tok": 1}
QWEN |= {"moe_intermediate_size": 1024, "shared_expert_intermediate_size": 1024}
NVME = {"device": "nvme", "nvme_path": "swap"}


def zero(**keys: object) -> Json:
    return {"zero_optimization": keys}


def optimizer(**keys: object) -> Json:
    return zero(offload_optimizer=keys)


def weights(**keys: object) -> Json:
    return zero(offload_param=keys)


def aio(**keys: object) -> Json:
    return {"aio": keys}


def reuse(distance: int | None) -> Json:
    return zero(stage3_max_reuse_distance=distance)


BASE: Json = {
    "train_micro_batch_size_per_gpu": 1,
    "optimizer": {"type": "AdamW", "params": {"lr": 1e-4}},
    "bf16": {"enabled": True},
} | zero(stage=3, sub_group_size=5_000_000, offload_optimizer=NVME)
WEIGHTS = patched(weights(**NVME, buffer_size=9_000_000, max_in_cpu=0), reuse(0))
BOTH_WAYS = optimizer(pipeline_read=True, pipeline_write=True, buffer_count=12)
NO_PREFETCH = zero(stage3_prefetch_bucket_size=0)
FP32 = {"bf16": None}
ACCUMULATE = {"gradient_accumulation_steps": 4}
AUTO = dict.fromkeys(
    ["train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"], "auto"
)
HJSON = """# No braces, quotes or commas.
train_micro_batch_size_per_gpu: 1
optimizer: { type: "AdamW" }
bf16: { enabled: true } /* a comment */
zero_optimization: {
  stage: 3 // another
  sub_group_size: 5e6
  offload_optimizer: {
    device: nvme
    nvme_path: 'swap',
  }
}
"""
ACCELERATE = """compute_environment: LOCAL_MACHINE
distributed_type: DEEPSPEED
num_machines: 1
num_processes: 1
"""
INLINE = """mixed_precision: bf16
deepspeed_config:
  zero_stage: 3
  zero3_init_flag: false
  gradient_accumulation_steps: 2
  offload_optimizer_device: nvme
  offload_optimizer_nvme_path: swap
"""
POINTER = "deepspeed_config:\n  zero3_init_flag: false\n  deepspeed_config_file: ds.json\n"


def config(*patches: Json) -> Json:
    return reduce(patched, patches, BASE)


def case(*patches: Json, **job: object) -> Json:
    return {"files": {"ds.json": config(*patches)}, "model": SMALL, "ranks": 1} | job


def of_text(text: str) -> Json:
    return case(files={"ds.json": text})


def under_accelerate(yaml: str, *patches: Json) -> Json:
    pointed = {"ds.json": config(*patches)} if patches else {}
    return case(files={"accelerate.yaml": ACCELERATE + yaml} | pointed)


def twice(key: str) -> Json:
    return of_text(json.dumps(BASE).replace(f'"{key}":', f'"{key}": 2, "{key}":'))


TIMED = {
    "optimizer": case(),
    "one sub-group": case(zero(sub_group_size=None)),
    "pipelined": case(BOTH_WAYS),
    "pipelined reads": case(optimizer(pipeline_read=True, buffer_count=8)),
    "two threads, deep queue": case(aio(intra_op_parallelism=2, queue_depth=32)),
    "small blocks, one by one": case(aio(block_size=1 << 17, single_submit=True)),
    "weights too": case(WEIGHTS),
    "weights, accumulation": case(WEIGHTS, ACCUMULATE),
    "weights, fp32": case(WEIGHTS, FP32),
    "weights, optimizer in RAM": case(WEIGHTS, optimizer(device="cpu")),
    "optimizer, two ranks": case(ranks=2),
    "weights, two ranks": case(WEIGHTS, ranks=2),
}
CASES = TIMED | {
    "optimizer, fp32": case(FP32),
    "optimizer, accumulation": case(ACCUMULATE),
    "32-bit gradients": case({"data_types": {"grad_accum_dtype": "fp32"}}),
    "Lion": case({"optimizer": {"type": "Lion"}}),
    "Adagrad": case({"optimizer": {"type": "Adagrad"}}),
    "Adagrad, 3 buffers": case({"optimizer": {"type": "Adagrad"}}, optimizer(buffer_count=3)),
    "three threads, 4M blocks": case(WEIGHTS, aio(intra_op_parallelism=3, block_size=4 << 20)),
    "weights in RAM": case(weights(device="cpu")),
    "weights, optimizer on the GPU": case(WEIGHTS, zero(offload_optimizer=None)),
    "some weights in RAM": case(WEIGHTS, weights(max_in_cpu=12_000_000)),
    "all weights fit RAM": case(weights(**NVME, buffer_size=4_000_000)),
    "not pinned": case(WEIGHTS, weights(pin_memory=False), optimizer(pin_memory=False)),
    "no prefetching": case(WEIGHTS, NO_PREFETCH),
    "little prefetching": case(WEIGHTS, zero(stage3_prefetch_bucket_size=500_000)),
    "persistent weights": case(WEIGHTS, zero(stage3_param_persistence_threshold=600_000)),
    "persistent weights, 12 buffers": case(
        WEIGHTS, zero(stage3_param_persistence_threshold=600_000), weights(buffer_count=12)
    ),
    "1 weight buffer": case(WEIGHTS, weights(buffer_count=1)),
    "0 weight buffers": case(WEIGHTS, weights(buffer_count=0)),
    "12 weight buffers": case(WEIGHTS, weights(buffer_count=12)),
    "tied weights (GPT-2)": case(WEIGHTS, model=GPT2),
    "tied weights, default reuse": case(WEIGHTS, reuse(None), model=GPT2),
    "joined experts": case(WEIGHTS, model=MIXTRAL),
    "joined experts, 1 buffer": case(WEIGHTS, weights(buffer_count=1), model=MIXTRAL),
    "shared experts": case(WEIGHTS, model=QWEN),
    "shared experts, 4 buffers": case(WEIGHTS, weights(buffer_count=4), model=QWEN),
    "recomputing": case(WEIGHTS, recomputes=True),
    "recomputing, no prefetching": case(WEIGHTS, NO_PREFETCH, ACCUMULATE, recomputes=True),
    "recomputing, 1 buffer": case(WEIGHTS, weights(buffer_count=1), recomputes=True),
    "recomputing, default reuse": case(WEIGHTS, reuse(None), recomputes=True),
    "recomputing, reuse 2e7": case(
        WEIGHTS, reuse(20_000_000), weights(buffer_count=9), recomputes=True
    ),
    "recomputing, LoRA": case(WEIGHTS, recomputes=True, lora=16),
    "recomputing, LoRA, 12 buffers": case(
        WEIGHTS, weights(buffer_count=12), recomputes=True, lora=16
    ),
    "recomputing, LoRA, 16 buffers": case(
        WEIGHTS, weights(buffer_count=16), recomputes=True, lora=16
    ),
    "recomputing, LoRA, no prefetching, 6 buffers": case(
        WEIGHTS, NO_PREFETCH, weights(buffer_count=6), recomputes=True, lora=16
    ),
    "recomputing, LoRA, no prefetching, 7 buffers": case(
        WEIGHTS, NO_PREFETCH, weights(buffer_count=7), recomputes=True, lora=16
    ),
    "recomputing, joined experts": case(
        WEIGHTS, weights(buffer_count=2), model=MIXTRAL, recomputes=True
    ),
    "LoRA": case(lora=16),
    "LoRA, weights too": case(WEIGHTS, lora=16),
    "LoRA, default weight offload": case(weights(**NVME, buffer_size=4_000_000), lora=16),
    "inference": case(WEIGHTS, reuse(None), {"optimizer": None}, inference=True),
    "default reuse": case(WEIGHTS, reuse(None)),
    "default reuse, 15 buffers": case(WEIGHTS, reuse(None), weights(buffer_count=15)),
    "default reuse, 16 buffers": case(WEIGHTS, reuse(None), weights(buffer_count=16)),
    "reuse 2e7, 7 buffers": case(WEIGHTS, reuse(20_000_000), weights(buffer_count=7)),
    "reuse 2e7, 8 buffers": case(WEIGHTS, reuse(20_000_000), weights(buffer_count=8)),
    "reuse 2e7, 9 buffers": case(WEIGHTS, reuse(20_000_000), weights(buffer_count=9)),
    "3 buffers": case(optimizer(buffer_count=3)),
    "pipelined, 11 buffers": case(BOTH_WAYS, optimizer(buffer_count=11)),
    "pipelined writes, 7 buffers": case(optimizer(pipeline_write=True, buffer_count=7)),
    "pipelined, one sub-group": case(
        BOTH_WAYS, optimizer(buffer_count=4), zero(sub_group_size=1e9)
    ),
    "pipelined, two sub-groups": case(
        BOTH_WAYS, optimizer(buffer_count=8), zero(sub_group_size=12e6)
    ),
    "buffer_size just enough": case(WEIGHTS, weights(buffer_size=3_072_000)),
    "buffer_size just short": case(WEIGHTS, weights(buffer_size=3_071_999)),
    "buffer_size short, weights fit RAM": case(weights(**NVME, buffer_size=1_000_000)),
    "fast_init": case(WEIGHTS, optimizer(fast_init=True)),
    "fast_init, small buffers": case(
        WEIGHTS, optimizer(fast_init=True), weights(buffer_size=4_000_000)
    ),
    "stage 2": case(zero(stage=2)),
    "stage 2, weights too": case(WEIGHTS, zero(stage=2)),
    "stage 4": case(zero(stage=4)),
    "stage as text": case(zero(stage="3")),
    "short keys": case(WEIGHTS, reuse(None), zero(max_reuse_distance=0)),
    "short and long key": case(WEIGHTS, zero(max_reuse_distance=0)),
    "Hjson": of_text(HJSON),
    "a key twice": twice("train_micro_batch_size_per_gpu"),
    "a nested key twice": twice("stage"),
    "auto in zero_optimization": case(zero(sub_group_size="auto"), optimizer(buffer_count="auto")),
    "auto in aio": case(aio(queue_depth="auto")),
    "text in zero_optimization": case(zero(sub_group_size="5000000"), optimizer(pin_memory="no")),
    "exponent as text": case(zero(sub_group_size="5e6")),
    "a fraction": case(optimizer(buffer_count=4.5)),
    "a negative size": case(zero(reduce_bucket_size=-1)),
    "null for a number": of_text(json.dumps(BASE).replace("5000000", "null")),
    "a word for a switch": case(zero(overlap_comm="maybe")),
    "text for an aio switch": case(aio(single_submit="false")),
    "text for an aio number": case(aio(block_size="1048576")),
    "a number for an aio switch": case(aio(single_submit=1)),
    "no threads": case(aio(intra_op_parallelism=0), timeout=30),
    "no queue": case(aio(queue_depth=0), timeout=30),
    "blocks of 1e6": case(aio(block_size=1_000_000), timeout=30),
    "GDS with no GPU": case(aio(use_gds=True)),
    "aio in zero_optimization": case(zero(aio={"queue_depth": 16})),
    "misspelt aio key": case(aio(queue_dept=1)),
    "misspelt offload key": case(optimizer(buffer_cont=8)),
    "misspelt section": case(zero(offload_params=NVME | {"max_in_cpu": 0, "buffer_size": 4e6})),
    "misspelt top-level key": case({"bf16": None, "BF16": {"enabled": True}}),
    "misspelt precision key": case({"bf16": {"enabled": None, "enable": True}}),
    "upper-case key": case(zero(Stage=3, stage=None)),
    "upper-case device": case(optimizer(device="NVMe")),
    "weights at the top level": case({"offload_param": NVME}),
    "a key one level up": case(zero(pipeline_read=True)),
    "an unknown key": case(optimizer(fast_mode=True)),
    "a removed key": case({"sparse_gradients": False}),
    "deprecated cpu_offload": case(zero(cpu_offload=True)),
    "no nvme_path": case(optimizer(nvme_path=None)),
    "no nvme_path for weights": case(WEIGHTS, weights(nvme_path=None)),
    "an unknown data type": case({"data_types": {"grad_accum_dtype": "fp64x"}}),
    "bf16 states alone": case({"bf16": {"bf16_optimizer_states": True}}),
    "summed gradients": case({"gradient_allreduce_op": "sum"}),
    "misspelt device": case(optimizer(device="nvem")),
    "both precisions": case({"fp16": {"enabled": True}}),
    "batch sizes that imply accumulation": case(WEIGHTS, {"train_batch_size": 4}, ranks=2),
    "batch sizes that disagree": case({"train_batch_size": 3}, ACCUMULATE),
    "a batch that ranks cannot share": case({"train_batch_size": 3}, ranks=2),
    "Accelerate": under_accelerate(INLINE),
    "Accelerate, a config with auto": under_accelerate(POINTER, WEIGHTS, AUTO),
    "Accelerate, settings in both": under_accelerate(POINTER + "  zero_stage: 3\n", AUTO),
    "auto with no Hugging Face": case(AUTO),
    "no batch size": case({"train_micro_batch_size_per_gpu": None}),
}
