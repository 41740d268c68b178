#!/usr/bin/env python3
"""Counts the false alarms and the catches of `ab`, and writes results/ab.md.

The throttled trials need root, since only a loop device lets a cgroup limit one folder of a disk.
"""

import argparse
import contextlib
import functools
import json
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from benchlib.common import GIB, machine, output_of, publish, release_binary, share, table
from benchlib.throttle import Throttle, throttle_on

Row = dict[str, Any]
LEFT = 0.85
FOLLOWED_TURNS = 4
OPS = ("read", "write")


@contextlib.contextmanager
def loop_mount(folder: Path, name: str) -> Iterator[Path]:
    image, mount = folder / f"{name}.img", folder / name
    mount.mkdir()
    output_of(["fallocate", "-l", "400M", image])
    device = output_of(["losetup", "--find", "--show", "--direct-io=on", image])
    try:
        options = "nodiscard,lazy_itable_init=0,lazy_journal_init=0"
        output_of(["mkfs.ext4", "-q", "-b", "4096", "-E", options, device])
        output_of(["mount", device, mount])
        try:
            yield mount
        finally:
            output_of(["umount", mount])
    finally:
        output_of(["losetup", "--detach", device])


def ab(
    command: Sequence[str | Path],
    flags: Sequence[str | Path],
    meanwhile: Callable[[Path], None] = lambda _: None,
) -> Row:
    """`meanwhile` gets A's log folder once a second."""
    with tempfile.TemporaryDirectory() as logs, ThreadPoolExecutor() as pool:
        start = time.monotonic()
        text = pool.submit(
            output_of, [*command, "ab", *flags, f"--log-dir={logs}", "--format=json"]
        )
        while wait([text], timeout=1).not_done:
            meanwhile(Path(logs, "a"))
    row: Row = json.loads(text.result())["rows"][0] | {"took": time.monotonic() - start}
    print(*(row[key] for key in ("op", "ratio", "ratio_low", "ratio_high", "verdict")), flush=True)
    return row


def summary(name: str, rows: Sequence[Row], verdicts: Sequence[str]) -> list[str]:
    widths = [(row["ratio_high"] / row["ratio_low"]) ** 0.5 - 1 for row in rows if row["ratio_low"]]
    return [
        name,
        share(row["verdict"] in verdicts for row in rows),
        f"{statistics.median(row['ratio'] for row in rows):.2f}",
        f"±{statistics.median(widths):.1%}",
        f"{statistics.median(row['took'] for row in rows):.1f}",
        f"{max(row['took'] for row in rows):.1f}",
    ]


def hold_below(throttle: Throttle, op: str, logs: Path) -> None:
    """The disk drifts, so the limit follows the free side's latest turns."""
    text = "".join(log.read_text() for log in logs.glob("*.txt"))
    turns = re.findall(r"^turn = \S+ (\S+) (\d+)", text, re.MULTILINE)[-FOLLOWED_TURNS:]
    if turns:
        seconds, moved = (sum(map(float, column)) for column in zip(*turns, strict=True))
        throttle.limit(op, LEFT * moved / GIB / seconds)


def throttled(aiobench: Path, folder: Path, trials: int) -> list[Row]:
    rows = []
    with loop_mount(folder, "a") as a, loop_mount(folder, "b") as b, throttle_on(b) as throttle:
        if not throttle:
            raise SystemExit("the cgroup I/O controller is missing")
        for trial in range(trials):
            op = OPS[trial % 2]
            follow = functools.partial(hold_below, throttle, op)
            rows.append(ab([*throttle.prefix(), aiobench], [a, b, f"--op={op}"], follow))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder on the disk, with 1 GiB free")
    parser.add_argument("--binary", type=Path, help="default: a fresh release build")
    parser.add_argument("--trials", type=int, default=60, help="of each kind, 20 s each")
    arguments = parser.parse_args()
    aiobench, folder = (arguments.binary or release_binary()).resolve(), arguments.dir.resolve()
    same = [ab([aiobench], [folder, folder, f"--op={OPS[n % 2]}"]) for n in range(arguments.trials)]
    rows = [summary("a folder against itself: `slower` or `faster`", same, ["slower", "faster"])]
    if os.geteuid() == 0:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            slow = throttled(aiobench, Path(scratch), arguments.trials)
        rows.append(summary("B throttled: `slower`", slow, ["slower"]))
    header = ["trials", "with that verdict", "ratio", "interval", "took, s", "longest, s"]
    publish(
        "ab.md",
        [
            "# How often `ab` is right\n",
            *machine(folder),
            "- Method: `scripts/ab_quality.py DIR`\n",
            "Each trial is the default point, for reads and writes in turn. In the throttled ones,"
            f" A and B are loop devices on the disk, and a cgroup holds B to {LEFT:.0%} of what A"
            " did in its latest turns. aiobench can see that limit, and counts its credit. The"
            " ratio, the interval and the time are medians.",
            *table(header, rows),
        ],
    )


if __name__ == "__main__":
    main()
