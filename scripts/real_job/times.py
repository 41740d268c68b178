"""Times on the real disk. The sides of each comparison take turns, in random order."""

import random
import statistics
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from benchlib.common import table

from .cases import LARGE, TIMED, aio, case
from .job import Bench, Json, patched

Result = TypeVar("Result")
STEPS = 2
WIDE = LARGE | {"vocab_size": 4000, "hidden_size": 2048, "intermediate_size": 5632}
WIDE |= {"num_hidden_layers": 3}
HUGE_PAGES = "glibc.malloc.hugetlb=1"
SAMPLED = ["optimizer", "pipelined", "weights, accumulation", "weights, two ranks"]
TUNED = ["optimizer", "weights too"]
COLUMNS = ["config", "job's I/O, s", "`swap`, s", "error"]
METHOD = (
    "trains on the CPU. Its I/O time is that in which it has a request under way, as the mean of"
    f" {STEPS} steps. The job and `swap` take turns in random order. Each cell has the median, the"
    " least and the most."
)


def in_turns(bench: Bench, sides: Sequence[Callable[[], Result]]) -> list[list[Result]]:
    results: list[list[Result]] = [[] for _ in sides]
    for _ in range(bench.rounds):
        for place in random.sample(range(len(sides)), len(sides)):
            results[place].append(sides[place]())
    return results


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    each = [own / other - 1 for own, other in zip(ours, theirs, strict=True)]
    return f"{statistics.median(each):+.0%} ({min(each):+.0%} to {max(each):+.0%})"


def median(seconds: Sequence[float]) -> str:
    return f"{statistics.median(seconds):.3f}"


def large(job: Json) -> Json:
    return job | {"model": LARGE, "steps": STEPS}


def replayed(bench: Bench, job: Json, *flags: str) -> Json:
    return dict(bench.predict(job, "swap", *flags)["step"])


def column(results: Sequence[Json], key: str) -> list[float]:
    return [result[key] for result in results]


def timed(bench: Bench, name: str, job: Json, pages: str = "normal") -> list[str]:
    sides = [partial(bench.train, job), partial(replayed, bench, job, f"--pages={pages}")]
    real, ours = (column(side, "io_seconds") for side in in_turns(bench, sides))
    spreads = (f"{median(it)} ({min(it):.2f} to {max(it):.2f})" for it in (real, ours))
    cells = [name, *spreads, f"{statistics.median(ours) / statistics.median(real) - 1:+.0%}"]
    print(*cells, file=sys.stderr)
    return cells


def replays(bench: Bench) -> list[str]:
    def widened(job: Json) -> Json:
        config = job["files"]["ds.json"]
        own = config["zero_optimization"]
        sizes: Json = {"sub_group_size": 50_000_000} if "sub_group_size" in own else {}
        sizes |= {"offload_param": {"buffer_size": 12_000_000}} if "offload_param" in own else {}
        files = {"ds.json": patched(config, {"zero_optimization": sizes})}
        return large(job) | {"model": WIDE, "files": files}

    return [
        f"A Llama of 170M parameters {METHOD} Each had {bench.rounds} turns, on normal pages. A"
        " sub-group has 50M parameters, which is a twentieth of DeepSpeed's default.",
        *table(COLUMNS, (timed(bench, name, widened(TIMED[name])) for name in SAMPLED)),
    ]


def small_replays(bench: Bench) -> list[str]:
    jobs = {name: large(job) for name, job in TIMED.items()}
    huge = Bench(bench.aiobench, bench.folder, bench.rounds // 2 + 1, HUGE_PAGES)
    return [
        f"A Llama of 68M parameters {METHOD} A sub-group has 5M parameters.\n",
        "## On normal pages, which is the default\n",
        f"Each had {bench.rounds} turns. The job's time depends on how scattered its pages are.",
        *table(COLUMNS, (timed(bench, *job) for job in jobs.items())),
        "## On huge pages\n",
        f"The job ran with `GLIBC_TUNABLES={HUGE_PAGES}`, and `swap` with `--pages huge`, which"
        f" takes that chance out. Each had {huge.rounds} turns.",
        *table(COLUMNS, (timed(huge, *job, "huge") for job in jobs.items())),
    ]


def estimates(bench: Bench) -> list[str]:
    def row(name: str, *flags: str) -> list[str]:
        job = large(TIMED[name])
        planned = replayed(bench, job, "--dry-run", *flags)
        quarter = f"--sample={(planned['read_bytes'] + planned['write_bytes']) // 4}"
        sides = [partial(replayed, bench, job, *flags, *more) for more in ([], [quarter])]
        full, sampled = (column(side, "seconds") for side in in_turns(bench, sides))
        title = " ".join([name, *(f"`{flag}`" for flag in flags)])
        return [title, median(full), median(sampled), ratio(sampled, full)]

    rows = [*map(row, SAMPLED), row("pipelined", "--compute-time=30ms")]
    rows.append(row("optimizer", "--workload=checkpoint"))
    return [
        "The model has 68M parameters, and `--sample` is a quarter of a step's bytes. The figures"
        f" are medians of {bench.rounds} runs in turns, and the error is that of the pairs.",
        *table(["config", "full, s", "estimate, s", "error (least to most)"], rows),
    ]


def gain(bench: Bench) -> list[str]:
    def row(name: str, job: Json) -> list[str]:
        advice = bench.predict(job, "tune", "--log-dir=logs", "--force")
        block, promised = advice["aio"], advice["gain"]
        tuned = job | {"files": {"ds.json": patched(job["files"]["ds.json"], {"aio": block})}}
        old, new = in_turns(bench, [partial(bench.train, it) for it in (job, tuned)])
        gains = [ratio(column(old, key), column(new, key)) for key in ("io_seconds", "seconds")]
        settings = "{intra_op_parallelism} x {queue_depth} x {block_size}".format(**block)
        promise = f"{promised['ratio'] - 1:+.0%}" if promised else "none, so the block is the same"
        return [name, settings, promise, *gains]

    jobs = {f"{name}, default block": TIMED[name] for name in TUNED}
    jobs["optimizer, 64K at depth 1"] = case(aio(block_size=1 << 16, queue_depth=1))
    header = ["config", "threads x depth x bytes", "promised", "gain in I/O", "gain in the step"]
    return [
        "`tune --model` advises a block for a Llama of 68M parameters. The model then trains on the"
        f" CPU with its old block and with the new one, {bench.rounds} times each in turns. A gain"
        " is the median of the pairs, with the least and the most.",
        *table(header, (row(name, large(job)) for name, job in jobs.items())),
    ]
