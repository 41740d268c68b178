#!/usr/bin/env python3
"""Times `aiobench report` beside a plain Python parser, and writes results/report-speed.md."""

import argparse
import csv
import json
import os
import platform
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchlib.common import ROOT, machine, publish, release_binary, table
from benchlib.made_up_logs import write_logs

FORMATS = ["deepspeed", "table", "csv", "json"]
PYTHON = "Python"
KEY = ["op", "submit", "mode", "threads", "procs", "queue_depth", "block_size"]
BLOCK_UNITS = {"K": 1 << 10, "M": 1 << 20}
Command = Sequence[str | Path]
Speed = tuple[tuple[str, ...], float]


class Run(NamedTuple):
    seconds: float
    peak_mib: float


def run(command: Command, output: Path) -> Run:
    environment = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    with output.open("w") as out:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=out, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} ended with {child.returncode}")
    return Run(seconds, usage.ru_maxrss / 1024)


def speeds_in(output: Path, form: str) -> Iterator[Speed]:
    with output.open() as text:
        if form in ("csv", "json"):
            for row in csv.DictReader(text) if form == "csv" else json.load(text)["rows"]:
                yield tuple(str(row[name]) for name in KEY), float(row["read_speed"])
        elif form == "table":
            yield from speeds_in_table(text.read())
        else:
            for key, speed in (line.split(" = ") for line in text):
                yield tuple(re.findall(r"\w+", key)), float(speed)


def speeds_in_table(text: str) -> Iterator[Speed]:
    """The speed is the first cell with a decimal point."""
    for cells in map(str.split, text.split("--\n")[1].split("\n\n")[0].splitlines()):
        block = int(cells[5][:-1]) * BLOCK_UNITS[cells[5][-1]]
        speed = next(cell for cell in cells if re.fullmatch(r"\d+\.\d+", cell))
        yield ("read", *cells[:5], str(block)), float(speed)


def check_values(scratch: Path, count: int) -> None:
    expected = sorted(speeds_in(scratch / PYTHON, PYTHON))
    rounded = [(key, round(speed, 2)) for key, speed in expected]
    for form in FORMATS:
        found = sorted(speeds_in(scratch / form, form))
        if len(found) != count or found != (rounded if form == "table" else expected):
            raise SystemExit(f"--format {form} and Python disagree on {count} logs")


def measure(binary: Path, scratch: Path, count: int, rounds: int) -> dict[str, Run]:
    logs = scratch / "logs"
    report: Command = [binary, "report", logs, "--metric=read_speed"]
    commands: dict[str, Command] = {
        PYTHON: [sys.executable, ROOT / "scripts/benchlib/plain_parser.py", logs],
        **{form: [*report, f"--format={form}"] for form in FORMATS},
    }
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    # A child's peak memory starts from its parent's, so the heavy work is done elsewhere.
    with ProcessPoolExecutor(1) as helper:
        helper.submit(write_logs, logs, count).result()
        os.sync()
        for name, command in commands.items():
            run(command, scratch / name)
        helper.submit(check_values, scratch, count).result()
    for _ in range(rounds):
        for name in random.sample(list(commands), len(commands)):
            runs[name].append(run(commands[name], Path(os.devnull)))
    shutil.rmtree(logs)
    return {
        name: Run(statistics.median(one.seconds for one in each), max(one.peak_mib for one in each))
        for name, each in runs.items()
    }


def row(name: str, few: dict[str, Run], many: dict[str, Run]) -> list[str]:
    return [
        name if name == PYTHON else f"`--format {name}`",
        f"{few[name].seconds:.3f}",
        f"{many[name].seconds:.3f}",
        f"{many[name].seconds / few[name].seconds:.1f}",
        f"{many[PYTHON].seconds / many[name].seconds:.1f}",
        f"{many[name].peak_mib:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=100_000, help="a tenth of it is timed too")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--dir", type=Path, default=Path(tempfile.gettempdir()))
    parser.add_argument("--binary", type=Path, help="default: a fresh release build")
    arguments = parser.parse_args()
    if arguments.logs < 5000 or arguments.rounds < 1:
        parser.error("give at least 5000 logs, so that every setting varies, and 1 round")
    binary, counts = arguments.binary or release_binary(), (arguments.logs // 10, arguments.logs)
    with tempfile.TemporaryDirectory(dir=arguments.dir) as scratch:
        few, many = (measure(binary, Path(scratch), count, arguments.rounds) for count in counts)
    times = [f"{count:,} logs, s" for count in counts]
    header = ["parser", *times, "growth", "times as fast as Python", "peak MiB"]
    lines = [
        "# The speed of `aiobench report`\n",
        *machine(arguments.dir),
        f"- Peer: `scripts/benchlib/plain_parser.py` on Python {platform.python_version()}, which"
        " reads each name and one line, on one core; aiobench reads all of a log, on all cores",
        "- Logs: generated, about 2 KiB each, nine in ten like DeepSpeed's, in the page cache",
        f"- Method: `scripts/report_speed.py`; median wall time of {arguments.rounds} interleaved"
        " runs into `/dev/null`, after one that showed the same speeds in every format; the last"
        f" two columns are for {arguments.logs:,} logs",
        *table(header, (row(name, few, many) for name in many)),
    ]
    publish("report-speed.md", lines)


if __name__ == "__main__":
    main()
