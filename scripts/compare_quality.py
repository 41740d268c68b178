#!/usr/bin/env python3
"""Counts the false alarms and the catches of the gate, and writes results/compare.md.

It records small sweeps once, and replays them through `compare` and the nightly script.
"""

import argparse
import itertools
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchlib.common import ROOT, machine, output_of, publish, release_binary, share, table
from benchlib.throttle import throttle_on

NIGHT = ["--size=128M", "--threads=1,4", "--queue-depth=32", "--block-size=128K,1M"]
GRID = ["--size=32M", "--loops=3"]
EARLIER = 5
DROP = 0.75
NIGHTLY_LOSS = 0.92
MOST_NIGHTS = 8
OPS = ("read", "write")
# Answers each sweep of the nightly script with the next recording.
STAND_IN = """#!/bin/bash
[[ $1 == sweep ]] || exec "$REAL" "$@"
cp "$(head -n 1 queue)"/*.txt "${@: -1}" && sed -i 1d queue
"""

# The earlier runs, then the night's run and the one that would confirm it.
Trial = tuple[Sequence[Path], Sequence[Path]]


def mean_speed(runs: Iterable[Path], op: str) -> float:
    text = "".join(log.read_text() for run in runs for log in run.glob(f"{op}_*.txt"))
    speeds = re.findall(rf"^{op}_speed = ([0-9.e-]+)", text, re.MULTILINE)
    return statistics.geometric_mean(map(float, speeds))


class Study:
    def __init__(self, aiobench: Path, folder: Path, scratch: Path) -> None:
        self.aiobench, self.folder, self.scratch = aiobench, folder, scratch
        self.numbers = itertools.count()

    def new_path(self) -> Path:
        return self.scratch / f"{next(self.numbers):05}"

    def sweep(self, flags: Sequence[str], prefix: Sequence[str | Path] = ()) -> Path:
        run = self.new_path()
        output_of([*prefix, self.aiobench, "sweep", self.folder, *flags, f"--log-dir={run}"])
        return run

    def record(self, flags: Sequence[str], seconds: float) -> tuple[list[Path], list[Path]]:
        """Plain sweeps, and throttled ones: one after every third plain one."""
        plain: list[Path] = []
        throttled: list[Path] = []
        end = time.monotonic() + seconds
        with throttle_on(self.folder) as throttle:
            while time.monotonic() < end or len(plain) < EARLIER + 2:
                plain.append(self.sweep(flags))
                if throttle and len(plain) >= EARLIER and (len(plain) - EARLIER) % 3 == 0:
                    for op in OPS:
                        throttle.limit(op, DROP * mean_speed(plain[-EARLIER:], op))
                    throttled.append(self.sweep(flags, throttle.prefix()))
        return plain, throttled

    def scaled(self, run: Path, factor: float) -> Path:
        copy = self.new_path()
        copy.mkdir()
        for log in run.glob("*.txt"):
            text = re.sub(
                r"(?m)^((?:read|write)_speed = )([0-9.e-]+)",
                lambda found: f"{found[1]}{float(found[2]) * factor}",
                log.read_text(),
            )
            (copy / log.name).write_text(text)
        return copy

    def gate_fails(self, command: Sequence[str | Path], folder: Path) -> bool:
        variables = {"REAL": str(self.aiobench), "AIOBENCH": "./stand-in", "FAIL_BELOW": "0.9"}
        done = subprocess.run(
            command, cwd=folder, env=os.environ | variables, capture_output=True, check=False
        )
        if done.returncode not in (0, 3):
            raise SystemExit(f"{command} ended with {done.returncode}: {done.stderr.decode()}")
        return done.returncode == 3

    def compare_fails(self, old: Sequence[Path], new: Path) -> bool:
        command: list[str | Path] = [self.aiobench, "compare", *old, new, "--fail-below=0.9"]
        return self.gate_fails(command, self.scratch)

    def first_bad_night(self, good: Sequence[Path], nights: Iterable[Sequence[Path]]) -> int | None:
        """Counted from 1. Each night has its run, and the one that would confirm it."""
        home = self.new_path()
        books = home / "out/localhost/%2Fdisk/.aiobench"
        books.mkdir(parents=True)
        (books / "good-runs").write_text("".join(f"{run}\n" for run in good))
        (books / "last-good").symlink_to(good[-1])
        (home / "stand-in").write_text(STAND_IN)
        (home / "stand-in").chmod(0o755)
        script = ROOT / "scripts/nightly/measure.sh"
        try:
            for number, runs in enumerate(nights, 1):
                (home / "queue").write_text("".join(f"{run}\n" for run in runs))
                if self.gate_fails(["bash", script, "out", "localhost", "/disk"], home):
                    return number
            return None
        finally:
            shutil.rmtree(home)

    def row(self, name: str, trials: Sequence[Trial]) -> list[str]:
        return [
            name,
            share(self.compare_fails(old[-1:], new[0]) for old, new in trials),
            share(self.compare_fails(old, new[0]) for old, new in trials),
            share(self.first_bad_night(old, [new]) is not None for old, new in trials),
        ]

    def rates(self, plain: Sequence[Path], throttled: Sequence[Path]) -> list[str]:
        slow = [self.scaled(run, DROP) for run in plain]
        places = range(EARLIER, len(plain) - 1)

        def trials(new: Sequence[Path]) -> list[Trial]:
            return [(plain[at - EARLIER : at], new[at : at + 2]) for at in places]

        rows = [
            self.row("unchanged (false alarms)", trials(plain)),
            self.row(f"speeds scaled by {DROP} in the logs (not a real drop)", trials(slow)),
        ]
        real = [
            ([run for run in plain if run < pair[0]][-EARLIER:], pair)
            for pair in itertools.pairwise(throttled)
        ]
        if real:
            ratios = [f"{mean_speed(throttled, op) / mean_speed(plain, op):.2f}" for op in OPS]
            name = f"really throttled by a cgroup: reads to {ratios[0]}, writes to {ratios[1]}"
            rows.append(self.row(name, real))
        header = ["the new run", "`compare`, 1 earlier run", f"`compare`, {EARLIER}", "nightly"]
        return table(header, rows)

    def decline(self, plain: Sequence[Path]) -> str:
        def first_bad(start: int) -> int | None:
            nights = (
                [self.scaled(run, NIGHTLY_LOSS**night) for run in plain[start + night - 1 :][:2]]
                for night in range(1, MOST_NIGHTS + 1)
            )
            return self.first_bad_night(plain[start - EARLIER : start], nights)

        found = [first_bad(start) for start in range(EARLIER, len(plain) - MOST_NIGHTS)]
        caught = [night for night in found if night]
        when = ""
        if caught:
            when = f", on night {statistics.median(caught):g} in the median"
            when += f" and night {max(caught)} at the latest"
        return (
            f"After {EARLIER} good runs, a loss of {1 - NIGHTLY_LOSS:.0%} a night was scaled into"
            f" the logs. The nightly script failed within {MOST_NIGHTS} nights in"
            f" {share(map(bool, found))} trials{when}.\n"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder on the disk")
    parser.add_argument("--binary", type=Path, help="default: a fresh release build")
    parser.add_argument("--seconds", type=float, default=330, help="how long to record in all")
    parser.add_argument("--size", help="another --size for every sweep, to try the script out")
    arguments = parser.parse_args()
    aiobench, folder = (arguments.binary or release_binary()).resolve(), arguments.dir.resolve()
    night, grid = (
        [f"--size={arguments.size}", *flags[1:]] if arguments.size else flags
        for flags in (NIGHT, GRID)
    )
    with tempfile.TemporaryDirectory() as scratch:
        study, end = Study(aiobench, folder, Path(scratch)), time.monotonic() + arguments.seconds
        grids = [study.sweep(grid) for _ in range(8)]
        plain, throttled = study.record(night, end - time.monotonic())
        pairs = share(study.compare_fails([a], b) for a, b in itertools.permutations(grids, 2))
        spreads = [
            statistics.stdev(speeds) / statistics.mean(speeds)
            for speeds in ([mean_speed([run], op) for run in plain] for op in OPS)
        ]
        lines = [
            "# How often `--fail-below 0.9` is right\n",
            *machine(folder),
            "- Method: `scripts/compare_quality.py DIR`\n",
            "## How often the gate fails\n",
            f"{len(plain)} sweeps of `{' '.join(night)}` ran one after the other, with"
            f" {len(throttled)} throttled ones among them. From sweep to sweep the mean speed had a"
            f" standard deviation of {spreads[0]:.1%} for reads and {spreads[1]:.1%} for writes."
            " Each was judged against the sweeps just before it, so the trials overlap, and they"
            f" lie seconds apart, not nights. The nightly script had {EARLIER} earlier runs, and"
            " the next sweep of the same kind as its second measurement.",
            *study.rates(plain, throttled),
            "## A slow decline\n",
            study.decline(plain),
            "## One large grid against another\n",
            f"{len(grids)} default grids at `{' '.join(grid)}` were compared in every ordered pair,"
            f" and {pairs} failed. The disk drifts, so some of these drops were real.\n",
        ]
    publish("compare.md", lines)


if __name__ == "__main__":
    main()
