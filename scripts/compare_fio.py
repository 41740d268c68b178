#!/usr/bin/env python3
"""Runs aiobench and fio in turns on one disk, and writes results/fio.md.

It takes about 25 minutes and writes about 500 GiB, onto 800 MiB of space. Run it as root, on an
idle machine, so that both tools may register their buffers.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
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


def prepare(folder: Path, fio: Path, seconds: float) -> Bench:
    """Everything goes where a user without root can reach it."""
    aiobench = Path(shutil.copy(release_binary(), folder))
    bench = Bench(aiobench, fio, folder / "huge_malloc.so", folder, seconds)
    source = ROOT / "scripts" / "huge_malloc.c"
    output_of(["cc", "-O2", "-shared", "-fPIC", "-o", bench.huge_malloc, source])
    fill = ["--name=fill", "--rw=write", "--bs=1M", "--size=400M", "--refill_buffers", "--direct=1"]
    output_of([fio, *fill, f"--filename={bench.fio_file}"])
    folder.chmod(0o777)
    bench.fio_file.chmod(0o666)
    return bench


def check_that_fio_gets_huge_pages(bench: Bench) -> None:
    peer, cell = bandwidth.FIO_HUGE, Cell("read", "seq", 8192, 1, 32)
    command, environment = peer.command(bench, cell), peer.environment(bench)
    most_kib = 0
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as fio:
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
    parser.add_argument("--rounds", type=int, default=7, choices=range(2, 100), metavar="N")
    parser.add_argument("--seconds", type=float, default=0.4, help="of each run")
    arguments = parser.parse_args()
    fio = shutil.which(arguments.fio or current_fio()) or parser.error("install fio, or give --fio")
    loop_program = bench_program("loop_cost")
    with tempfile.TemporaryDirectory(dir=arguments.dir.resolve()) as folder:
        bench = prepare(Path(folder), Path(fio), arguments.seconds)
        check_that_fio_gets_huge_pages(bench)
        loop_costs = loop_cost.report(loop_program, bench.fio, arguments.rounds)
        samples = bandwidth.measure(bench, arguments.rounds)
        versions = [output_of([program, "--version"]) for program in (bench.aiobench, fio)]
    lines = [
        "# aiobench beside fio\n",
        *machine(arguments.dir),
        f"- Programs: {' and '.join(versions)}, {'as' if os.geteuid() == 0 else 'without'} root",
        f"- Method: `scripts/compare_fio.py DIR`. {arguments.rounds} rounds; in each, the programs"
        f" run each cell one after another in random order, for {arguments.seconds} s. Both use a"
        " 400M file, or 64M in the 4K cells. aiobench keeps its latency histogram and renews its"
        " data; fio is spared both. fio's CPU time leaves out io_uring's kernel workers.\n",
        *bandwidth.summary(samples),
        *loop_costs,
        *bandwidth.details(samples),
        *bandwidth.job_lines(bench),
    ]
    publish("fio.md", lines)


if __name__ == "__main__":
    main()
