#!/usr/bin/env python3
"""Measures the ways between a disk and a GPU, and writes results/gpu.md.

It needs an NVIDIA GPU, cuFile, and a Python with DeepSpeed and libaio's headers. It takes about
three minutes, on 3 GiB of space.
"""

import argparse
import contextlib
import importlib
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchlib.common import GIB, machine, output_of, publish, release_binary, table

Row = dict[str, Any]
OPS = ("read", "write")
TARGET = 0.9
TENSOR_MIB = 400
LOOPS = 4
GRIDS = [
    "--threads=1,4 --queue-depth=1,32 --block-size=128K,1M,8M --time=0.5s",
    "--threads=1,4 --queue-depth=1,32 --block-size=4K --pattern=random --size=8M --time=0.4s",
]
# One sequential batch of all blocks is read whole and then copied, or copied and then written.
BASELINE_GRID = (
    f"--threads=1 --block-size=1M --mode=overlap,sequential --queue-depth=32,{TENSOR_MIB}"
    " --time=0.8s"
)


def measure(aiobench: Path, folder: Path, arguments: str) -> list[Row]:
    with tempfile.TemporaryDirectory() as logs:
        command, *flags = arguments.split()
        flags += ["--quiet", "--format=json", f"--log-dir={logs}"]
        rows: list[Row] = json.loads(output_of([aiobench, command, folder, *flags]))["rows"]
    return rows


def figure(row: Row, name: str = "speed") -> float:
    return float(row[f"{row['op']}_{name}"])


def shown(row: Row) -> str:
    return f"{figure(row):.3g} ±{figure(row, 'margin'):.0f}%"


def find(rows: list[Row], **settings: object) -> Row:
    return next(row for row in rows if all(row[key] == it for key, it in settings.items()))


def of_the_slower(disk: Row, gpu: Row) -> float:
    return figure(gpu) / min(figure(disk), figure(gpu, "copy_speed"))


def baseline(rows: list[Row]) -> list[str]:
    def line(op: str) -> list[str]:
        disk, gpu = (
            find(rows, op=op, memory=it, mode="overlap", queue_depth=32) for it in ("cpu", "gpu")
        )
        whole = find(rows, op=op, memory="gpu", mode="sequential", queue_depth=TENSOR_MIB)
        shares = [f"{shown(it)} ({of_the_slower(disk, it):.0%})" for it in (gpu, whole)]
        return [op, shown(disk), f"{figure(gpu, 'copy_speed'):.3g}", *shares]

    header = ["", "disk alone", "copy alone", "`gpu`", "all I/O, and then one copy"]
    return [
        "## Overlap\n",
        f"One `sweep --memory=cpu,gpu {BASELINE_GRID}`. GiB/s with the 95% margin, and in brackets"
        " the share of the slower of the first two. The last column is the sequential batch of all"
        " blocks; the others overlap at depth 32.",
        *table(header, map(line, OPS)),
    ]


def shapes(rows: list[Row]) -> list[str]:
    lines, shares = [], []
    for disk in (row for row in rows if row["memory"] == "cpu"):
        shape = {key: disk[key] for key in ("op", "block_size", "threads", "queue_depth")}
        gpu, gds = (find(rows, memory=it, **shape) for it in ("gpu", "gds"))
        shares.append(of_the_slower(disk, gpu))
        name = f"{disk['op']} {disk['block_size'] >> 10}K t{disk['threads']} d{disk['queue_depth']}"
        cpu = " / ".join(f"{figure(it, 'cpu_per_gib') * 1e3:.0f}" for it in (disk, gpu, gds))
        lines.append([name, shown(disk), shown(gpu), f"{shares[-1]:.0%}", shown(gds), cpu])
    header = ["point", "disk alone", "`gpu`", "share", "`gds`", "CPU ms per GiB of the three"]
    return [
        "## Every shape\n",
        f"`gpu` reached {TARGET:.0%} of the slower of the disk alone and the copy alone at"
        f" {sum(share >= TARGET for share in shares)} of {len(shares)} points. The median is"
        f" {statistics.median(shares):.0%} and the least {min(shares):.0%}. `gds` always has one"
        " request in flight for each thread. The two runs are `sweep --memory=cpu,gpu,gds` with "
        + " and with ".join(f"`{grid}`" for grid in GRIDS)
        + ".",
        *table(header, lines),
    ]


def deepspeed_speed(folder: Path, op: str, flags: str) -> Callable[[], float]:
    """The engine behind DeepSpeed's ds_io, which is kept, since starting it takes seconds."""
    own = tempfile.mkdtemp(dir=folder)
    sys.argv = ["ds_io", f"--folder={own}", f"--io_size={TENSOR_MIB}M", *flags.split()]
    sys.argv += ["--read"] * (op == "read")
    with contextlib.redirect_stdout(sys.stderr):
        args = importlib.import_module("deepspeed.nvme.ds_aio_args").get_validated_args()
        handle = importlib.import_module("deepspeed.nvme.ds_aio_handle")
        engine = handle.AIOHandle_Engine(args, 0, args.read)

    def speed() -> float:
        ends = []
        for _ in range(1 + LOOPS):
            getattr(engine, op)(args, 0, 0)
            ends.append(time.perf_counter())
        return LOOPS * (TENSOR_MIB << 20) / GIB / (ends[-1] - ends[0])

    return speed


def stand_in_speed(aiobench: Path, folder: Path, op: str, flags: str) -> float:
    command = [f"--folder={folder}", f"--io_size={TENSOR_MIB}M", f"--loops={LOOPS}", *flags.split()]
    log = output_of([aiobench, "ds_io", *command, *["--read"] * (op == "read")])
    return next(
        float(it.split()[-2]) for it in log.splitlines() if it.startswith("E2E") and "GB" in it
    )


def beside_deepspeed(aiobench: Path, folder: Path, rounds: int) -> list[str]:
    lines = []
    # An engine that is dropped leaves its tensor registered, and cuFile then refuses the next.
    kept = []
    for flags in ("--gpu", "--gpu --use_gds", "--gpu --use_gds --io_parallel=8"):
        for op in OPS:
            programs: list[Callable[[], float]] = [
                deepspeed_speed(folder, op, flags),
                partial(stand_in_speed, aiobench, folder, op, flags),
            ]
            kept.append(programs)
            speeds: list[list[float]] = [[], []]
            for _ in range(rounds):
                for index in random.sample(range(2), 2):
                    speeds[index].append(programs[index]())
            cells = [f"{statistics.median(it):.2f} ({min(it):.2f}-{max(it):.2f})" for it in speeds]
            theirs, ours = map(statistics.median, speeds)
            lines.append([f"{op} `{flags}`", *cells, f"{ours / theirs:.2f}"])
            print(lines[-1], file=sys.stderr)
    version = importlib.import_module("deepspeed").__version__
    return [
        f"## Beside DeepSpeed {version}\n",
        f"Its `ds_io` engine and `aiobench ds_io` with the same flags, in {rounds} rounds of"
        f" {LOOPS} timed passes, in random order. Median GiB/s (least-most).",
        *table(["flags", "DeepSpeed", "aiobench", "ratio"], lines),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder on the disk")
    parser.add_argument("--rounds", type=int, default=3, help="beside DeepSpeed; 0 leaves it out")
    parser.add_argument("--binary", type=Path, help="aiobench [default: a release build]")
    arguments = parser.parse_args()
    aiobench, folder = (arguments.binary or release_binary()).resolve(), arguments.dir.resolve()
    found = json.loads(output_of([aiobench, "doctor", folder, "--format=json"]))
    driver = output_of(["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"])
    grids = (measure(aiobench, folder, f"sweep --memory=cpu,gpu,gds {grid}") for grid in GRIDS)
    lines = [
        "# To and from a GPU\n",
        *machine(folder),
        f"- GPU: {found['gpus'][0]['model']}, driver {driver.split()[0]}",
        f"- GPUDirect Storage: {found['dirs'][0]['gds']}",
        "- Method: `scripts/gpu_speed.py DIR`\n",
        *baseline(measure(aiobench, folder, f"sweep --memory=cpu,gpu {BASELINE_GRID}")),
        *shapes([row for grid in grids for row in grid]),
    ]
    publish("gpu.md", lines)
    if arguments.rounds:
        # DeepSpeed and cuFile write files into the current folder.
        with tempfile.TemporaryDirectory(dir=folder) as own, contextlib.chdir(own):
            lines += beside_deepspeed(aiobench, Path(own), arguments.rounds)
        publish("gpu.md", lines)


if __name__ == "__main__":
    main()
