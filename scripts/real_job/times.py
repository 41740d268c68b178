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
STEPS = 4
SAMPLED = ["optimizer", "pipelined", "weights, accumulation", "weights, two ranks"]
TUNED = ["optimizer", "weights too"]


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


def replays(bench: Bench) -> list[str]:
    def row(name: str) -> list[str]:
        job = large(TIMED[name])
        real, ours = in_turns(bench, [partial(bench.train, job), partial(replayed, bench, job)])
        step, real_io, own = column(real, "seconds"), *(column(it, "io_seconds") for it in (real, ours))
        cells = [name, median(step), median(real_io), median(own), ratio(own, real_io)]
        print(*cells, file=sys.stderr)
        return cells

    header = ["config", "job's step, s", "job's I/O, s", "`swap`, s", "error (least to most)"]
    return [
        "A Llama of 68M parameters trains on the CPU. Its I/O time is that in which it has a request"
        f" under way, as the mean of {STEPS} steps. The job and `swap` take {bench.rounds} turns"
        " each, in random order. The figures are medians, and the error is that of the pairs.",
        *table(header, map(row, TIMED)),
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
