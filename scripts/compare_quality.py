#!/usr/bin/env python3
"""Counts the false alarms and the catches of `compare`, and writes results/compare.md."""

import argparse
import itertools
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchlib.common import machine, output_of, publish, release_binary, table

POINTS = list(itertools.product(("Read", "Write"), (1, 2, 4, 8), (8, 32, 128), (128, 1024, 8192)))


def fails(aiobench: Path, old: Path, new: Path) -> bool:
    command: list[str | Path] = [aiobench, "compare", old, new, "--fail-below=0.9"]
    status = subprocess.run(command, capture_output=True, check=False).returncode
    if status not in (0, 3):
        raise SystemExit(f"compare ended with {status}")
    return status == 3


def simulate(folder: Path, rounds: int, drop: float, chance: random.Random) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for place, (op, threads, depth, kib) in enumerate(POINTS):
        for repeat in range(1, rounds + 1):
            speed = (1 + place / 20) * (drop if place == 7 else 1) * chance.gauss(1, 0.05)
            name = f"{op.lower()}_block_overlap_t{threads}_p1_d{depth}_bs{kib}K_r{repeat}.txt"
            (folder / name).write_text(f"E2E {op} Speed = {speed} GB/sec\n")
    return folder


def simulated(aiobench: Path, comparisons: int) -> list[str]:
    def share(rounds: int, drop: float) -> str:
        chance = random.Random(f"{rounds} {drop}")
        with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
            old, new = Path(scratch, "old"), Path(scratch, "new")
            count = sum(
                fails(
                    aiobench, simulate(old, rounds, 1, chance), simulate(new, rounds, drop, chance)
                )
                for _ in range(comparisons)
            )
        return f"{count / comparisons:.1%}"

    return [
        "## Simulated\n",
        f"{comparisons} seeded comparisons for each cell, of 72 points with 5% noise per sample."
        " With one sample a point, a 20% drop is only three standard deviations.",
        *table(
            ["samples per point", "identical drives fail", "a 20% drop in one point fails"],
            ([str(rounds), share(rounds, 1), share(rounds, 0.8)] for rounds in (1, 3)),
        ),
    ]


def against_the_others(aiobench: Path, runs: list[Path]) -> str:
    failed = 0
    for run in runs:
        with tempfile.TemporaryDirectory(dir=run.parent) as others:
            for other in set(runs) - {run}:
                shutil.copytree(other, Path(others, other.name))
            failed += fails(aiobench, Path(others), run)
    return f"{failed} of {len(runs)}"


def real(aiobench: Path, folder: Path, sweeps: int) -> list[str]:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for number, rounds in itertools.product(range(sweeps), (1, 3)):
            flags = [f"--rounds={rounds}", f"--log-dir={scratch}/{rounds}-{number}"]
            output_of([aiobench, "sweep", folder, "--size=32M", "--loops=3", *flags])

        def row(rounds: int) -> list[str]:
            runs = [Path(scratch, f"{rounds}-{number}") for number in range(sweeps)]
            failed = [fails(aiobench, *pair) for pair in itertools.permutations(runs, 2)]
            alone = f"{sum(failed)} of {len(failed)}"
            return [str(rounds), alone, against_the_others(aiobench, runs)]

        return [
            "## The real disk against itself\n",
            f"{sweeps} default grids at `--size 32M --loops 3` for each row, in every ordered pair."
            " The disk is a virtual one whose speed drifts, so some of these drops were real.",
            *table(
                ["`--rounds`", "pairs that fail", "runs that fail against all the others"],
                map(row, (1, 3)),
            ),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder on the disk")
    parser.add_argument("--binary", type=Path, help="default: a fresh release build")
    arguments = parser.parse_args()
    aiobench = arguments.binary or release_binary()
    lines = [
        "# How often `compare --fail-below 0.9` is right\n",
        *machine(arguments.dir),
        "- Method: `scripts/compare_quality.py DIR`\n",
        *real(aiobench, arguments.dir, 8),
        *simulated(aiobench, 400),
    ]
    publish("compare.md", lines)


if __name__ == "__main__":
    main()
