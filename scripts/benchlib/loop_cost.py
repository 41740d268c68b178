"""CPU per request with no device in the way, for aiobench's loop and for fio."""

import json
import statistics
from collections import defaultdict
from pathlib import Path

from .common import output_of, table

# Our case, fio's engine, and what the row shows.
CASES = [
    ("sequential-write", "null", "the loop alone: no system call"),
    ("uring", "io_uring", "io_uring writes to `/dev/null`"),
    ("libaio", "libaio", "libaio writes to `/dev/null`"),
]
SOURCES = ["sequential", "random", "paced", "swap", "sequential-write", "swap-write"]
FIO_JOB = [
    *("--name=loop", "--filename=/dev/null", "--rw=write", "--bs=4k", "--size=64M", "--thread"),
    *("--iodepth=32", "--iodepth_batch_submit=32", "--iodepth_batch_complete_max=32"),
    *("--scramble_buffers=0", "--time_based", "--runtime=500ms", "--output-format=json"),
]
FIO_URING = ["--fixedbufs", "--registerfiles", "--nonvectored=1"]


def _fio_cost(fio: Path, engine: str, keeps_latencies: bool) -> float:
    tuning = FIO_URING if engine == "io_uring" else []
    clock = f"--gtod_reduce={int(not keeps_latencies)}"
    text = output_of([fio, *FIO_JOB, f"--ioengine={engine}", *tuning, clock])
    job = json.loads(text[text.index("{") :])["jobs"][0]
    cpu_ns = (job["usr_cpu"] + job["sys_cpu"]) * job["job_runtime"] * 1e4
    return float(cpu_ns / job["write"]["total_ios"])


def report(program: str, fio: Path, rounds: int) -> list[str]:
    costs: dict[tuple[str, int], list[float]] = defaultdict(list)
    for _ in range(rounds):
        for source, cost in map(str.split, output_of([program, *SOURCES]).splitlines()):
            costs[source, 0].append(float(cost))
        for ours, theirs, title in CASES:
            costs[title, 0].append(float(output_of([program, ours]).split()[-1]))
            costs[title, 1].append(_fio_cost(fio, theirs, keeps_latencies=True))
            costs[title, 2].append(_fio_cost(fio, theirs, keeps_latencies=False))

    def shown(all: list[float]) -> str:
        return f"{statistics.median(all):.0f} ({min(all):.0f}-{max(all):.0f})"

    rows = ([title, *(shown(costs[title, peer]) for peer in range(3))] for *_, title in CASES)
    return [
        "## No device in the way\n",
        "CPU nanoseconds per 4K write at depth 32: `cargo bench --bench loop_cost -- CASE` beside",
        f"`fio {' '.join(FIO_JOB)}`, on io_uring with `{' '.join(FIO_URING)}`.",
        *table(["case", "aiobench, with latencies", "fio, with latencies", "fio, without"], rows),
        "The loop alone, for each source of requests. Only the last two write, and so renew data.",
        *table(["source", "ns"], ([source, shown(costs[source, 0])] for source in SOURCES)),
    ]
