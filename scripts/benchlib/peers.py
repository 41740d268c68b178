"""The programs that the comparison with fio runs, and how each is asked for one cell.

A virtual disk's speed depends on a file's place and past, so every run gets a new file, which is
allocated and filled as aiobench does its own.
"""

import contextlib
import json
import os
import re
import resource
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .common import GIB, output_of

# No account needs to exist for this id.
ORDINARY_USER = [
    *("prlimit", "--memlock=8388608", "setpriv"),
    *("--reuid=61299", "--regid=61299", "--clear-groups"),
]
READ_PERCENT = 70


@dataclass(frozen=True)
class Cell:
    op: str
    pattern: str
    block_kib: int
    threads: int
    depth: int
    seconds: float
    io: str = "direct"
    # Whether aiobench gets a file that is there already, as fio always does.
    is_existing: bool = False
    # Of all threads; 0 is no limit.
    rate_mib: int = 0

    @property
    def file_mib(self) -> int:
        """aiobench ends with a whole pass, which must be short beside the time."""
        return 400 if self.block_kib > 4 else 64 if self.depth > 1 else 8

    @property
    def ways(self) -> list[str]:
        return ["read", "write"] if self.op == "mixed" else [self.op]

    @property
    def name(self) -> str:
        block = f"{self.block_kib}K" if self.block_kib < 1024 else f"{self.block_kib // 1024}M"
        words = [
            self.io * (self.io != "direct"),
            "existing file" * self.is_existing,
            self.pattern * (self.pattern != "seq"),
            f"{self.op} {block} t{self.threads} d{self.depth}",
            f"at {self.rate_mib} MiB/s" * (self.rate_mib > 0),
        ]
        return " ".join(filter(None, words))


@dataclass(frozen=True)
class Sample:
    gib_per_second: float
    cpu_seconds_per_gib: float
    seconds: float
    # Of a paced load, from a request's due time to its end.
    p99_us: float = 0.0


@dataclass(frozen=True)
class Bench:
    aiobench: Path
    fio: Path
    huge_malloc: Path
    folder: Path

    @property
    def file(self) -> Path:
        return self.folder / "file.data"

    @contextlib.contextmanager
    def new_file(self, cell: Cell) -> Iterator[None]:
        fill = ["--name=fill", "--rw=write", "--bs=2M", "--direct=1", "--fallocate=native"]
        fill += ["--ioengine=libaio", "--iodepth=8", "--refill_buffers", f"--size={cell.file_mib}M"]
        output_of([self.fio, *fill, f"--filename={self.file}"], self.on_huge_pages())
        self.file.chmod(0o666)
        try:
            yield
        finally:
            self.file.unlink()

    def on_huge_pages(self) -> dict[str, str]:
        return {**os.environ, "LD_PRELOAD": str(self.huge_malloc)}


@dataclass(frozen=True)
class Aiobench:
    name: str
    engine: str
    as_user: bool = False

    def command(self, bench: Bench, cell: Cell) -> list[str]:
        return [
            *(str(bench.aiobench), "run", f"--engine={self.engine}", f"--io={cell.io}"),
            f"--file={bench.file}" if cell.is_existing else str(bench.folder),
            f"--read-percent={READ_PERCENT}" if cell.op == "mixed" else f"--op={cell.op}",
            *(f"--pattern={cell.pattern}", f"--block-size={cell.block_kib}K"),
            *(f"--threads={cell.threads}", f"--queue-depth={cell.depth}"),
            *(f"--size={cell.file_mib}M", f"--rate={cell.rate_mib}M"),
            f"--time={cell.seconds}" if cell.io == "direct" else "--loops=1",
            *(f"--warmup={int(cell.io != 'direct')}", "--quiet", "--format=json"),
        ]

    def measure(self, bench: Bench, cell: Cell) -> Sample:
        with bench.new_file(cell) if cell.is_existing else contextlib.nullcontext():
            text = output_of(_launcher(self.as_user) + self.command(bench, cell))
        row = json.loads(text)["rows"][0]
        gib, seconds, p99 = row["bytes"] / GIB, row["seconds"], row[f"{cell.ways[0]}_latency_p99"]
        return Sample(gib / seconds, row["cpu_seconds"] / gib, seconds, p99)


@dataclass(frozen=True)
class Fio:
    name: str
    engine: str
    huge_pages: bool = False
    as_user: bool = False

    def command(self, bench: Bench, cell: Cell) -> list[str]:
        share = f"{cell.file_mib // cell.threads}M"
        command = [
            *(str(bench.fio), "--name=cell", f"--filename={bench.file}"),
            f"--ioengine={'mmap' if cell.io == 'mmap' else self.engine}",
            *(f"--bs={cell.block_kib}K", f"--iodepth={cell.depth}"),
            f"--rw={'rand' * (cell.pattern == 'random')}{cell.op.replace('mixed', 'rw')}",
            *("--thread", f"--numjobs={cell.threads}", f"--size={share}"),
            *(f"--offset_increment={share}", "--scramble_buffers=0", "--output-format=json"),
        ]
        command += [f"--rwmixread={READ_PERCENT}"] * (cell.op == "mixed")
        if cell.io == "direct":
            command += ["--direct=1", "--norandommap", "--invalidate=0", "--time_based"]
            command += [f"--runtime={cell.seconds * 1000:.0f}ms"]
        else:
            # One cold pass, since fio would drop the pages for the next one on its clock.
            command += ["--fadvise_hint=0", "--end_fsync=1"]
        if cell.rate_mib:
            command += [f"--rate={cell.rate_mib // cell.threads}M"]
        else:
            command += [f"--iodepth_batch_submit={cell.depth}", "--iodepth_batch_complete_min=1"]
            command += [f"--iodepth_batch_complete_max={cell.depth}", "--gtod_reduce=1"]
        if self.engine == "io_uring":
            command += ["--registerfiles", "--nonvectored=1"]
            # fio stops with an error if its buffers exceed the locked-memory limit.
            if _is_root(self.as_user) or cell.block_kib * cell.depth * cell.threads < 8192:
                command.append("--fixedbufs")
        return command

    def measure(self, bench: Bench, cell: Cell) -> Sample:
        with bench.new_file(cell):
            if cell.io != "direct":
                # A warm-up for both, since a virtual machine's first use of memory is slow.
                self._jobs(bench, self.command(bench, cell))
                with bench.file.open("rb") as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            jobs = self._jobs(bench, self.command(bench, cell))
            p99 = self._p99_from_due_times(bench, cell) if cell.rate_mib else 0.0
        gib = sum(job[way]["io_bytes"] for job in jobs for way in cell.ways) / GIB
        seconds = max(job[way]["runtime"] for job in jobs for way in cell.ways) / 1000
        cpu = sum((job["usr_cpu"] + job["sys_cpu"]) * job["job_runtime"] / 1e5 for job in jobs)
        return Sample(gib / seconds, cpu / gib, seconds, p99)

    def _jobs(self, bench: Bench, command: list[str]) -> list[Any]:
        environment = bench.on_huge_pages() if self.huge_pages else None
        text = output_of(_launcher(self.as_user) + command, environment)
        return list(json.loads(text[text.index("{") :])["jobs"])

    def _p99_from_due_times(self, bench: Bench, cell: Cell) -> float:
        """In a run of its own, since the log costs CPU. The schedule starts as late as it can."""
        log = [f"--write_lat_log={bench.folder}/paced", "--log_offset=1", "--log_issue_time=1"]
        self._jobs(bench, self.command(bench, cell) + log)
        rows = [line.split(",") for line in (bench.folder / "paced_clat.1.log").open()]
        requests = sorted((int(row[-1]), int(row[1])) for row in rows)
        interval = 1e9 * cell.block_kib / 1024 / cell.rate_mib
        sent = [(issued - index * interval, took) for index, (issued, took) in enumerate(requests)]
        start = min(late for late, _ in sent[len(sent) // 10 :])
        return statistics.quantiles([late - start + took for late, took in sent], n=100)[-1] / 1e3


@dataclass(frozen=True)
class TIoUring:
    """fio's `t/io_uring`, which does nothing but random reads, and counts in whole seconds."""

    name: str
    program: Path

    def command(self, bench: Bench, cell: Cell) -> list[str]:
        shape = [f"-d{cell.depth}", f"-b{cell.block_kib << 10}", f"-n{cell.threads}"]
        tuning = ["-s8", "-c1", "-p0", "-F1", "-B1", f"-r{cell.seconds:.0f}"]
        return [str(self.program), *shape, *tuning, str(bench.file)]

    def measure(self, bench: Bench, cell: Cell) -> Sample:
        with bench.new_file(cell):
            start, used = time.perf_counter(), _cpu_of_children()
            text = output_of(self.command(bench, cell))
            seconds, used = time.perf_counter() - start, _cpu_of_children() - used
        factors = {"": 1, "K": 1e3, "M": 1e6}
        each = re.findall(r"^IOPS=([\d.]+)([KM]?),", text, re.MULTILINE)
        iops = statistics.mean(float(number) * factors[unit] for number, unit in each)
        speed = iops * (cell.block_kib << 10) / GIB
        return Sample(speed, used / seconds / speed, seconds)


Peer = Aiobench | Fio | TIoUring


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _is_root(as_user: bool) -> bool:
    return os.geteuid() == 0 and not as_user


def _launcher(as_user: bool) -> list[str]:
    return ORDINARY_USER if as_user and os.geteuid() == 0 else []
