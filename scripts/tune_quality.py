#!/usr/bin/env python3
"""Checks the picks of `tune`, and writes results/tune.md."""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from benchlib.common import bench_program, machine, output_of, publish, release_binary, table

Row = dict[str, Any]
AXES = ["threads", "queue_depth", "block_size", "submit", "mode"]
SIZE = "--size=64M"
DEFAULTS = dict(zip(AXES, [1, 8, 1 << 20, "block", "overlap"], strict=True))


def simulated(drives: int) -> list[str]:
    shortfalls = [*map(float, output_of([bench_program("tune_quality"), str(drives)]).split())]
    hits = sum(shortfall <= 0.03 for shortfall in shortfalls) / drives
    row = [f"{share:.1%}" for share in (hits, statistics.mean(shortfalls), max(shortfalls))]
    return [
        "## `tune` on simulated drives\n",
        f"{drives} seeded drives (`simulated.rs`) with knees, plateaus, cliffs, drift and"
        " 10% noise per pass. The search gets a tenth of the passes that its 1188 candidates take"
        " at three loops. The simulator is ours, so this is the kinder figure.",
        *table(["picks within 3% of the true best", "mean shortfall", "worst"], [row]),
    ]


class Disk:
    def __init__(self, aiobench: Path, folder: Path) -> None:
        self.aiobench, self.folder = aiobench, folder

    def ask(self, command: str, *flags: str) -> tuple[Row, float]:
        """The JSON, and the seconds that it took."""
        with tempfile.TemporaryDirectory(dir=self.folder) as logs:
            start, own = time.monotonic(), ["--format=json", f"--log-dir={logs}"]
            text = output_of([self.aiobench, command, self.folder, *own, *flags])
            return json.loads(text), time.monotonic() - start

    def speed_of(self, point: Row) -> float:
        flags = [f"--{axis}={point[axis]}" for axis in AXES]
        answer, _ = self.ask("run", "--engine=libaio", "--pages=normal", SIZE, "--loops=4", *flags)
        return float(answer["rows"][0]["read_speed"])


def against_the_grid(disk: Disk, peer: Disk | None, searches: int, rounds: int) -> list[str]:
    cpus = len(os.sched_getaffinity(0))
    threads = sorted({min(cpus, 1 << doublings) for doublings in range(10)})
    grid, grid_seconds = disk.ask(
        *("sweep", "--op=read", "--engine=libaio", "--pages=normal", SIZE, "--loops=3"),
        *("--warmup=0", "--submit=block,single", "--mode=overlap,sequential"),
        f"--threads={','.join(map(str, threads))}",
        f"--queue-depth={','.join(str(1 << doublings) for doublings in range(9))}",
        f"--block-size={','.join(f'{64 << doublings}K' for doublings in range(9))}",
    )
    picks = [
        ("DeepSpeed's defaults", DEFAULTS),
        (f"the full grid, {grid_seconds:.0f} s", grid["best"][0]),
    ]
    tuners = {"`tune`, 5 s": disk} | ({"a Gaussian process, 5 s": peer} if peer else {})
    for _ in range(searches):
        for name in random.sample(list(tuners), len(tuners)):
            answer, _ = tuners[name].ask("tune", "--objective=read", SIZE, "--budget=5s")
            picks.append((name, answer["best"]))
    ratios: list[list[float]] = [[] for _ in picks]
    for _ in range(rounds):
        order = random.sample(range(len(picks)), len(picks))
        speeds = {place: disk.speed_of(picks[place][1]) for place in order}
        for place, speed in speeds.items():
            ratios[place].append(speed / statistics.median(speeds.values()))

    def row(name: str) -> list[str]:
        own = [statistics.median(ratios[at]) for at, pick in enumerate(picks) if pick[0] == name]
        shown = (statistics.mean(own), min(own), max(own))
        return [name, str(len(own)), *(f"{it / statistics.median(ratios[0]):.2f}" for it in shown)]

    return [
        "## `tune` beside the full grid on the real disk\n",
        f"These are reads of 64M. The grid has {len(grid['rows'])} points at three loops. Each pick"
        f" was then measured in {rounds} interleaved runs, and its median is given over that of"
        " DeepSpeed's defaults."
        + (" The Gaussian process is the search of commit b7bd184." if peer else ""),
        *table(["picked by", "picks", "mean", "worst", "best"], map(row, dict(picks))),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder on the disk, with 2 GiB free")
    parser.add_argument("--drives", type=int, default=400)
    parser.add_argument("--searches", type=int, default=8, help="how many by each build")
    parser.add_argument("--rounds", type=int, default=21, help="how often each pick is measured")
    parser.add_argument("--peer", type=Path, help="a build whose tune has a Gaussian process")
    arguments = parser.parse_args()
    disk = Disk(release_binary(), arguments.dir)
    peer = arguments.peer and Disk(arguments.peer, arguments.dir)
    lines = [
        "# How good `tune` is\n",
        *machine(arguments.dir),
        f"- Method: `scripts/tune_quality.py DIR{' --peer BINARY' if peer else ''}"
        f" --searches {arguments.searches} --rounds {arguments.rounds}`\n",
        *simulated(arguments.drives),
        *against_the_grid(disk, peer, arguments.searches, arguments.rounds),
    ]
    publish("tune.md", lines)


if __name__ == "__main__":
    main()
