#!/usr/bin/env python3
"""Times `aiobench report` on 1,000 simulated nodes, and writes results/cluster-report.md."""

import argparse
import random
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchlib.common import machine, output_of, publish, release_binary, table

NODES = 1000
SLOW = {137: 0.5, 802: 0.7}


def real_logs(aiobench: Path, folder: Path) -> list[Path]:
    """Those of one rank in a real job of two."""
    sweep = [str(aiobench), "sweep", str(folder), "--size=8M", "--loops=3", "--quiet"]
    sweep += ["--world-size=2", f"--log-dir={folder}/real"]
    with subprocess.Popen([*sweep, "--rank=1"]):
        output_of([*sweep, "--rank=0"])
    return sorted(folder.glob("real/*/rank-0000/*.txt"))


def simulate(logs: list[Path], folder: Path) -> None:
    chance, texts = random.Random(1), {log.name: log.read_text() for log in logs}
    for rank in range(NODES):
        (folder / f"rank-{rank:04}").mkdir(parents=True)
        for name, text in texts.items():
            speed = 6 * SLOW.get(rank, 1) * chance.gauss(1, 0.03)
            for key, value in [
                ("host", f"gpu-{rank:04}"),
                (r"cluster\.rank", str(rank)),
                (r"cluster\.ranks", str(NODES)),
                ("(?:read|write)_speed", f"{speed} GiB/s"),
            ]:
                text = re.sub(rf"(?m)^({key}) = .*", rf"\1 = {value}", text)
            (folder / f"rank-{rank:04}" / name).write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder with 400 MiB free")
    parser.add_argument("--binary", type=Path, help="default: a fresh release build")
    arguments = parser.parse_args()
    aiobench, times, text = arguments.binary or release_binary(), [], ""
    with tempfile.TemporaryDirectory(dir=arguments.dir) as scratch:
        simulate(real_logs(aiobench, Path(scratch)), Path(scratch, "job"))
        for _ in range(5):
            start = time.monotonic()
            text = output_of([aiobench, "report", Path(scratch, "job")])
            times.append(time.monotonic() - start)
    named = re.findall(r"(gpu-\d+): an outlier in (\d+)", text)
    rows = [
        ["wall time, median of 5", f"{statistics.median(times):.2f} s"],
        ["the output", f"{len(text.splitlines())} lines, {max(map(len, text.splitlines()))} wide"],
        ["the slow nodes that it names", ", ".join(f"{node} in {count}" for node, count in named)],
    ]
    lines = [
        "# `report` on a thousand nodes\n",
        *machine(arguments.dir),
        f"- Method: `scripts/cluster_report_speed.py DIR`. A real rank's 72 logs, copied to {NODES}"
        " nodes with 3% noise; gpu-0137 has 50% of the speed and gpu-0802 70%. In the page cache",
        *table(["what", "measured"], rows),
    ]
    publish("cluster-report.md", lines)


if __name__ == "__main__":
    main()
