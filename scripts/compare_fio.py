#!/usr/bin/env python3
"""Runs aiobench and fio in turns on one disk, and writes results/fio.md.

It takes about 25 minutes and writes about 1.5 TiB, onto 400 MiB of space. Run it as root, on an
idle machine, so that both tools may register their buffers.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from benchlib import bandwidth, loop_cost
from benchlib.common import ROOT, bench_program, machine, output_of, publish, release_binary
from benchlib.peers import Bench, Cell


def current_fio() -> str:
    """conda-forge's build is newer than most distributions'."""
    home = ROOT / "target" / "fio"
    if not home.exists() and shutil.which("micromamba"):
        output_of(["micromamba", "create", "--yes", "-p", home, "-c", "conda-forge", "fio"])
    return str(home / "bin" / "fio") if home.exists() else "fio"


def prepare(folder: Path, fio: Path) -> Bench:
    """Everything goes where a user without root can reach it."""
    aiobench = Path(shutil.copy(release_binary(), folder))
    bench = Bench(aiobench, fio, folder / "huge_malloc.so", folder)
    source = ROOT / "scripts" / "huge_malloc.c"
    output_of(["cc", "-O2", "-shared", "-fPIC", "-o", bench.huge_malloc, source])
    folder.chmod(0o777)
    return bench


def check_that_fio_gets_huge_pages(bench: Bench) -> None:
    cell, most_kib = Cell("read", "seq", 8192, 1, 32, 0.5), 0
    command, environment = bandwidth.FIO_HUGE.command(bench, cell), bench.on_huge_pages()
    start = partial(subprocess.Popen, command, env=environment, stdout=subprocess.DEVNULL)
    with bench.new_file(cell), start() as fio:
        while fio.poll() is None and most_kib < cell.block_kib * cell.depth:
            memory = Path(f"/proc/{fio.pid}/smaps_rollup").read_text()
            most_kib = max([most_kib, *map(int, re.findall(r"AnonHugePages: *(\d+)", memory))])
            time.sleep(0.05)
    if most_kib < cell.block_kib * cell.depth:
        raise SystemExit("fio got no huge pages; set transparent huge pages to madvise")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder on the disk, which any user can reach")
    parser.add_argument("--fio", help="default: conda-forge's with micromamba, else the path's")
    parser.add_argument("--t-io-uring", type=Path, help="fio's t/io_uring, to race that too")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N")
    arguments = parser.parse_args()
    fio = shutil.which(arguments.fio or current_fio()) or parser.error("install fio, or give --fio")
    loop_program, races = bench_program("loop_cost"), bandwidth.races(arguments.t_io_uring)
    with tempfile.TemporaryDirectory(dir=arguments.dir.resolve()) as folder:
        bench = prepare(Path(folder), Path(fio))
        check_that_fio_gets_huge_pages(bench)
        loop_costs = loop_cost.report(loop_program, bench.fio, arguments.rounds)
        samples = bandwidth.measure(bench, races, arguments.rounds)
        versions = [output_of([program, "--version"]) for program in (bench.aiobench, fio)]
    lines = [
        "# aiobench beside fio\n",
        *machine(arguments.dir),
        f"- Programs: {' and '.join(versions)}, {'as' if os.geteuid() == 0 else 'without'} root",
        f"- Method: `scripts/compare_fio.py DIR`. {arguments.rounds} rounds; in each, the programs"
        f" run each cell one after another in random order, for {bandwidth.SHORT} s unless said"
        " otherwise. Every run gets a newly filled file of 400M, or in the 4K cells of 64M, or 8M"
        " at depth 1. aiobench keeps its latency histogram and renews its data; fio is spared both,"
        " but for the latencies of a paced load. fio's CPU time leaves out io_uring's kernel"
        " workers.\n",
        *bandwidth.summary(samples),
        *loop_costs,
        *bandwidth.details(samples, races),
        *bandwidth.job_lines(bench, races),
    ]
    publish("fio.md", lines)


if __name__ == "__main__":
    main()
