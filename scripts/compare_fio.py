#!/usr/bin/env python3
"""Runs aiobench and fio in turns on one disk, and writes results/fio.md."""

import argparse
import random
import shutil
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from benchlib.common import ROOT, machine, output_of, release_binary, table
from benchlib.peers import Aiobench, Bench, Cell, Fio, Peer

PEERS: list[Peer] = [Aiobench("aiobench", "uring"), Fio("fio io_uring", "io_uring")]
CELLS = [Cell(op, "seq", kib, 1, 32) for op in ("read", "write") for kib in (128, 1024, 8192)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder on the disk")
    parser.add_argument("--fio", default="fio")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.5)
    arguments = parser.parse_args()
    fio = shutil.which(arguments.fio) or parser.error("fio is not installed; give --fio")
    speeds: dict[tuple[Cell, Peer], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=arguments.dir) as folder:
        bench = Bench(release_binary(), Path(fio), Path(), Path(folder), arguments.seconds)
        fill = ["--name=fill", "--rw=write", "--bs=1M", "--size=400M", "--refill_buffers"]
        output_of([fio, *fill, "--direct=1", f"--filename={bench.fio_file}"])
        for _ in range(arguments.rounds):
            for cell in CELLS:
                for peer in random.sample(PEERS, len(PEERS)):
                    speeds[cell, peer].append(peer.measure(bench, cell).gib_per_second)

    def row(cell: Cell) -> list[str]:
        each = [speeds[cell, peer] for peer in PEERS]
        ours, theirs = map(statistics.median, each)
        shown = [f"{statistics.median(all):.2f} ({min(all):.2f}-{max(all):.2f})" for all in each]
        return [cell.name, *shown, f"{ours / theirs:.2f}"]

    lines = [
        "# aiobench beside fio\n",
        *machine(arguments.dir),
        f"- Peer: {output_of([fio, '--version'])} with `fixedbufs`, `registerfiles` and batching",
        f"- Method: `scripts/compare_fio.py`; GiB/s as median (least-most) of {arguments.rounds}"
        f" interleaved runs of {arguments.seconds} s on a 400M file",
        *table(["cell", *(peer.name for peer in PEERS), "ratio"], map(row, CELLS)),
    ]
    (ROOT / "results" / "fio.md").write_text("\n".join(lines))
    print("\n".join(lines))


if __name__ == "__main__":
    main()
