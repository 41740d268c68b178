"""Trains under real DeepSpeed on the CPU: a job for each line of input, and a line on each.

It imports torch once and forks each rank, since the imports take longer than a job.
"""

import ctypes
import functools
import json
import multiprocessing
import os
import shutil
import socket
import statistics
import sys
import time
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import accelerate
import cpuinfo
import deepspeed
import deepspeed.runtime.zero.muon.muon_optimizer
import peft
import psutil
import torch
import transformers
from accelerate.commands import launch

Json = dict[str, Any]
# DeepSpeed records the order of the weights in these, and prefetches only afterwards.
UNSETTLED_STEPS = 2
LONGEST_JOB_SECONDS = 600


def model_of(job: Json) -> torch.nn.Module:
    config = transformers.AutoConfig.from_pretrained("model")
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    if job.get("recomputes"):
        model.gradient_checkpointing_enable()
    if rank := job.get("lora"):
        return peft.get_peft_model(model, peft.LoraConfig(r=rank, target_modules="all-linear"))
    return model


def engine_under_accelerate(job: Json) -> deepspeed.DeepSpeedEngine:
    """With the environment that `accelerate launch` would give it."""
    prepare = launch.prepare_deepspeed_cmd_env
    launch.deepspeed_launcher = lambda it: os.environ.update(prepare(it)[1])
    command = ["--config_file", job["file"], "-"]
    launch.launch_command(launch.launch_command_parser().parse_args(command))
    accelerator, model = accelerate.Accelerator(), model_of(job)
    data = torch.utils.data.DataLoader([0], batch_size=1)
    in_config = "optimizer" in accelerator.state.deepspeed_plugin.deepspeed_config
    optimizer = accelerate.utils.DummyOptim if in_config else torch.optim.AdamW
    return accelerator.prepare(model, optimizer(model.parameters()), data)[0]


def engine_of(job: Json) -> deepspeed.DeepSpeedEngine:
    if job["file"].endswith(".yaml"):
        return engine_under_accelerate(job)
    model = model_of(job)
    trained = None if job.get("inference") else [p for p in model.parameters() if p.requires_grad]
    return deepspeed.initialize(model=model, model_parameters=trained, config=job["file"])[0]


def counters() -> Json:
    shim, moved = ctypes.CDLL(None), psutil.Process().io_counters()
    shim.busy_seconds.restype = ctypes.c_double
    return {
        "read_bytes": moved.read_bytes,
        "write_bytes": moved.write_bytes,
        "io_seconds": shim.busy_seconds(),
        "seconds": time.monotonic(),
    }


def step(engine: deepspeed.DeepSpeedEngine, is_inference: bool) -> None:
    tokens = torch.arange(8).unsqueeze(0)
    engine.train(not is_inference)
    for _ in range(1 if is_inference else engine.gradient_accumulation_steps()):
        with torch.set_grad_enabled(not is_inference):
            loss = engine(input_ids=tokens, labels=tokens, use_cache=False).loss
        if not is_inference:
            engine.backward(loss)
            engine.step()


def train(job: Json) -> Json:
    deepspeed.init_distributed("gloo", auto_mpi_discovery=False)
    engine, readings = engine_of(job), []
    for _ in range(UNSETTLED_STEPS + job.get("steps", 1)):
        step(engine, job.get("inference", False))
        readings.append(counters())
    pairs = list(zip(readings, readings[1:], strict=False))[UNSETTLED_STEPS - 1 :]
    figures = {key: statistics.mean(b[key] - a[key] for a, b in pairs) for key in readings[0]}
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    torch.distributed.barrier()
    return figures | {"locked_memory_bytes": 1024 * int(status["VmLck"].split()[0])}


def as_rank(job: Json, rank: int, answer: Connection) -> None:
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    # A log on the disk would count among the bytes written.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        answer.send(train(job))
    except Exception as error:
        answer.send({"error": " ".join(f"{type(error).__name__}: {error}".split())[:160]})
    os._exit(0)


def run(job: Json) -> Json:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), GLOO_SOCKET_IFNAME="lo")
    os.environ.update(WORLD_SIZE=str(job["ranks"]), LOCAL_SIZE=str(job["ranks"]))
    ranks, answers = [], []
    results: list[Json] = []
    for rank in range(job["ranks"]):
        ours, theirs = multiprocessing.Pipe(duplex=False)
        fork = multiprocessing.get_context("fork")
        ranks.append(fork.Process(target=as_rank, args=(job, rank, theirs)))
        ranks[-1].start()
        theirs.close()
        answers.append(ours)
    for answer in answers:
        try:
            is_ready = wait([answer], job.get("timeout", LONGEST_JOB_SECONDS))
            results.append(answer.recv() if is_ready else {"error": "it hung"})
        except EOFError:
            results.append({"error": "it crashed"})
    for process in ranks:
        process.kill()
        process.join()
        Path(f"/dev/shm/__KMP_REGISTERED_LIB_{process.pid}_{os.getuid()}").unlink(missing_ok=True)
    # DeepSpeed leaves 66 MB there for each rank.
    for left in Path("/dev/shm").glob(f"deepspeed_allreduce_buffer_*_{port}_*"):
        left.unlink()
    # Under Accelerate, the folder may be called "none".
    folders = list(Path().glob("*/zero_stage_3"))
    disk = sum(it.stat().st_size for folder in folders for it in folder.rglob("*") if it.is_file())
    for folder in folders:
        shutil.rmtree(folder.parent)
    if failed := [result for result in results if "error" in result]:
        return failed[0]
    together = {key: max if key.endswith("seconds") else sum for key in results[0]}
    figures = {key: join(result[key] for result in results) for key, join in together.items()}
    return figures | {"disk_bytes": disk}


def shapes(job: Json) -> Json:
    """The elements of each tensor of the model, which gets no memory."""
    config = transformers.AutoConfig.for_model(**job["shapes_of"])
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    return {"tensors": [tensor.numel() for tensor in model.parameters()]}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    # Each job would spend a second on it.
    deepspeed.ops.adam.cpu_adam.get_cpu_info = functools.cache(cpuinfo.get_cpu_info)
    deepspeed.ops.adam.cpu_adam.get_cpu_info()
    # The first time, this compiles them, which takes minutes.
    for name in ("AsyncIO", "CPUAdam", "CPULion", "CPUAdagrad"):
        getattr(deepspeed.ops.op_builder, f"{name}Builder")().load(verbose=False)
    versions = {it.__name__: it.__version__ for it in (deepspeed, torch, transformers, accelerate)}
    print(json.dumps(versions), file=answers, flush=True)
    for job in map(json.loads, sys.stdin):
        print(json.dumps(shapes(job) if "shapes_of" in job else run(job)), file=answers, flush=True)


if __name__ == "__main__":
    main()
