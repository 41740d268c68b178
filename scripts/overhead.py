#!/usr/bin/env python3
"""Measures how much of aiobench's wall time is not I/O, and writes results/overhead.md."""

import argparse
import datetime
import itertools
import statistics
import tempfile
import time
from pathlib import Path

from benchlib.common import machine, output_of, publish, release_binary, table

DEEPSPEED_GRID = [
    *("--block-size=1M,8M", "--queue-depth=32,128", "--mode=sequential,overlap"),
    *("--submit=block,single", "--threads=1,2,4,8"),
]


def _fields(log: str) -> dict[str, str]:
    return dict(line.split(" = ", 1) for line in log.splitlines())


def _start(log: dict[str, str]) -> float:
    return datetime.datetime.fromisoformat(log["started"]).timestamp()


def _sweep(aiobench: Path, folder: Path, flags: list[str]) -> tuple[float, list[dict[str, str]]]:
    """The wall time, and the logs in the order of their points."""
    with tempfile.TemporaryDirectory(dir=folder) as logs:
        start = time.monotonic()
        output_of([aiobench, "sweep", folder, f"--log-dir={logs}", "--quiet", *flags])
        wall = time.monotonic() - start
        return wall, sorted(
            (_fields(log.read_text()) for log in Path(logs).glob("*.txt")), key=_start
        )


def gaps_ms(aiobench: Path, folder: Path) -> list[float]:
    """From the end of one point's pass to the start of the next one's."""
    _, logs = _sweep(aiobench, folder, ["--op=read", "--warmup=0", "--loops=1"])
    pairs = itertools.pairwise(logs)
    return [(_start(next) - _start(last) - float(last["seconds"])) * 1e3 for last, next in pairs]


def wall_over_io(aiobench: Path, folder: Path, method: list[str]) -> float:
    wall, logs = _sweep(aiobench, folder, [*DEEPSPEED_GRID, *method, "--warmup=1", "--loops=1"])
    return wall / sum(float(log["seconds"]) + float(log["warmup_seconds"]) for log in logs)


def start_over_write(aiobench: Path, folder: Path) -> float:
    def run(op: str, warmup: int) -> dict[str, str]:
        flags = [f"--op={op}", f"--warmup={warmup}", "--loops=1", "--quiet"]
        return _fields(output_of([aiobench, "run", folder, *flags]))

    launched = time.time()
    return (_start(run("read", 0)) - launched) / float(run("write", 1)["seconds"])


def report(aiobench: Path, folder: Path, rounds: int) -> list[str]:
    gaps = gaps_ms(aiobench, folder)
    starts = [start_over_write(aiobench, folder) for _ in range(rounds)]
    tuned = wall_over_io(aiobench, folder, [])
    plain = wall_over_io(aiobench, folder, ["--engine=libaio", "--pages=normal"])
    grid = "DeepSpeed's default grid, wall time over I/O time"
    rows = [
        [
            f"time between two points ({len(gaps)} gaps of the default read sweep)",
            f"median {statistics.median(gaps):.1f} ms, longest {max(gaps):.1f} ms",
        ],
        [f"{grid} (one run, warm-ups count as I/O)", f"{tuned:.2f}"],
        ["the same with libaio on normal pages", f"{plain:.2f}"],
        [
            "launch to the first I/O of a 400M read, over one 400M write pass",
            f"{statistics.median(starts):.2f} ({min(starts):.2f}-{max(starts):.2f})",
        ],
    ]
    return table(["what", "measured"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder on the disk")
    parser.add_argument("--rounds", type=int, default=11)
    arguments = parser.parse_args()
    lines = [
        "# Time that is not I/O\n",
        *machine(arguments.dir),
        "- Method: `scripts/overhead.py DIR`, from the times in aiobench's own logs. The last row"
        f" is the median (least-most) of {arguments.rounds} pairs of runs",
        *report(release_binary(), arguments.dir, arguments.rounds),
    ]
    publish("overhead.md", lines)


if __name__ == "__main__":
    main()
