"""The programs that the comparison with fio runs, and how each is asked for one cell."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from .common import GIB, output_of

# No account needs to exist for this id.
ORDINARY_USER = [
    *("prlimit", "--memlock=8388608", "setpriv"),
    *("--reuid=61299", "--regid=61299", "--clear-groups"),
]


@dataclass(frozen=True)
class Cell:
    op: str
    pattern: str
    block_kib: int
    threads: int
    depth: int

    @property
    def file_mib(self) -> int:
        """aiobench moves whole files, and 400M in 4K requests at depth 1 takes many seconds."""
        return 64 if self.block_kib == 4 else 400

    @property
    def name(self) -> str:
        block = f"{self.block_kib}K" if self.block_kib < 1024 else f"{self.block_kib // 1024}M"
        order = "random " if self.pattern == "random" else ""
        return f"{order}{self.op} {block} t{self.threads} d{self.depth}"


@dataclass(frozen=True)
class Sample:
    gib_per_second: float
    cpu_seconds_per_gib: float


@dataclass(frozen=True)
class Bench:
    aiobench: Path
    fio: Path
    huge_malloc: Path
    folder: Path
    seconds: float

    @property
    def fio_file(self) -> Path:
        return self.folder / "fio.data"


@dataclass(frozen=True)
class Aiobench:
    name: str
    engine: str
    as_user: bool = False

    def command(self, bench: Bench, cell: Cell) -> list[str]:
        return [
            *(str(bench.aiobench), "run", str(bench.folder), f"--engine={self.engine}"),
            *(f"--op={cell.op}", f"--pattern={cell.pattern}", f"--block-size={cell.block_kib}K"),
            *(f"--threads={cell.threads}", f"--queue-depth={cell.depth}"),
            *(f"--size={cell.file_mib}M", f"--time={bench.seconds}", "--warmup=0", "--format=json"),
        ]

    def measure(self, bench: Bench, cell: Cell) -> Sample:
        row = json.loads(output_of(_launcher(self.as_user) + self.command(bench, cell)))["rows"][0]
        return Sample(row[f"{cell.op}_speed"], row[f"{cell.op}_cpu_per_gib"])


@dataclass(frozen=True)
class Fio:
    name: str
    engine: str
    huge_pages: bool = False
    as_user: bool = False

    def command(self, bench: Bench, cell: Cell) -> list[str]:
        share = f"{cell.file_mib // cell.threads}M"
        command = [
            *(str(bench.fio), "--name=cell", f"--filename={bench.fio_file}", "--direct=1"),
            *(f"--ioengine={self.engine}", f"--bs={cell.block_kib}K", f"--iodepth={cell.depth}"),
            f"--rw={'rand' if cell.pattern == 'random' else ''}{cell.op}",
            *("--thread", f"--numjobs={cell.threads}", f"--size={share}"),
            *(f"--offset_increment={share}", f"--iodepth_batch_submit={cell.depth}"),
            *("--iodepth_batch_complete_min=1", f"--iodepth_batch_complete_max={cell.depth}"),
            *("--gtod_reduce=1", "--scramble_buffers=0", "--norandommap", "--invalidate=0"),
            *("--time_based", f"--runtime={bench.seconds * 1000:.0f}ms", "--output-format=json"),
        ]
        if self.engine == "io_uring":
            command += ["--registerfiles", "--nonvectored=1"]
            # fio stops with an error if its buffers exceed the locked-memory limit.
            if _is_root(self.as_user) or cell.block_kib * cell.depth * cell.threads < 8192:
                command.append("--fixedbufs")
        return command

    def environment(self, bench: Bench) -> dict[str, str]:
        return {**os.environ, **({"LD_PRELOAD": str(bench.huge_malloc)} if self.huge_pages else {})}

    def measure(self, bench: Bench, cell: Cell) -> Sample:
        command = _launcher(self.as_user) + self.command(bench, cell)
        text = output_of(command, self.environment(bench))
        jobs = json.loads(text[text.index("{") :])["jobs"]
        gib = sum(job[cell.op]["io_bytes"] for job in jobs) / GIB
        seconds = max(job[cell.op]["runtime"] for job in jobs) / 1000
        cpu = sum((job["usr_cpu"] + job["sys_cpu"]) * job["job_runtime"] / 1e5 for job in jobs)
        return Sample(gib / seconds, cpu / gib)


Peer = Aiobench | Fio


def _is_root(as_user: bool) -> bool:
    return os.geteuid() == 0 and not as_user


def _launcher(as_user: bool) -> list[str]:
    return ORDINARY_USER if as_user and os.geteuid() == 0 else []
