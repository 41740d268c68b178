"""The cells of the comparison with fio, and the figures that sum them up."""

import random
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .common import table
from .peers import Aiobench, Bench, Cell, Fio, Peer, Sample, TIoUring

OURS = Aiobench("aiobench", "auto")
OUR_LIBAIO = Aiobench("aiobench libaio", "libaio")
OURS_AS_USER = Aiobench("aiobench, no root", "uring", as_user=True)
FIO_LIBAIO = Fio("fio libaio", "libaio")
FIO_URING = Fio("fio io_uring", "io_uring")
FIO_HUGE = Fio("fio io_uring, huge pages", "io_uring", huge_pages=True)
FIO_AGAIN = replace(FIO_HUGE, name="the same again")
FIO_AS_USER = Fio("fio io_uring, no root", "io_uring", as_user=True)
FIO_SYNC = Fio("fio psync or mmap, huge pages", "psync", huge_pages=True)
ORDINARY = [FIO_LIBAIO, FIO_URING]
EVERY_FIO = [*ORDINARY, FIO_HUGE]

SHORT, LONG = 0.4, 5.0
SHAPES = [
    *((op, "seq", kib) for op in ("read", "write") for kib in (4, 128, 1024, 8192)),
    ("read", "random", 4),
]
DEEP = [Cell(*shape, threads, 32, SHORT) for threads in (1, 2) for shape in SHAPES]
SHALLOW = [Cell(*shape, 1, 1, SHORT) for shape in SHAPES]
ALONE = [cell for cell in DEEP if cell.threads == 1]
LASTING = [replace(cell, seconds=LONG) for cell in ALONE if cell.block_kib < 8192]
RANDOM = LASTING[-1]
DIRECT_LOADS = [
    Cell("mixed", "random", 4, 1, 32, 1.0),
    Cell("mixed", "seq", 1024, 1, 32, 1.0),
    Cell("read", "seq", 1024, 1, 32, 1.0, is_existing=True),
    Cell("write", "random", 4, 2, 128, 1.0),
]
CACHED_LOADS = [
    Cell(op, "seq", 1024, 1, 1, 1.0, io) for io in ("buffered", "mmap") for op in ("read", "write")
]
PACED = [
    Cell("read", "random", 4, 1, 32, 1.0, rate_mib=20),
    Cell("read", "seq", 1024, 1, 32, 1.0, rate_mib=1000),
]

Samples = dict[tuple[Cell, Peer], list[Sample]]
Figure = Callable[[Sample], float]


@dataclass(frozen=True)
class Race:
    title: str
    cells: Sequence[Cell]
    peers: Sequence[Peer]


def races(t_io_uring: Path | None) -> list[Race]:
    bare = [TIoUring("t/io_uring", t_io_uring)] if t_io_uring else []
    return [
        Race("Depth 32", DEEP, [OURS, *EVERY_FIO, FIO_AGAIN]),
        Race("Depth 1", SHALLOW, [OURS, *EVERY_FIO]),
        Race("libaio, and without root", ALONE, [OUR_LIBAIO, OURS_AS_USER, FIO_AS_USER]),
        Race(f"Runs of {LONG:.0f} s", LASTING, [OURS, FIO_HUGE]),
        *(Race(f"{peer.name}, for {LONG:.0f} s", [RANDOM], [peer]) for peer in bare),
        Race("Other direct loads, for 1 s", DIRECT_LOADS, [OURS, FIO_HUGE]),
        Race("Through the page cache, for one cold pass", CACHED_LOADS, [OURS, FIO_SYNC]),
        Race("Paced loads, for 1 s", PACED, [OURS, FIO_HUGE]),
    ]


def measure(bench: Bench, all: Iterable[Race], rounds: int) -> Samples:
    """All of a cell's programs run one after another, in a new order each time."""
    samples: Samples = defaultdict(list)
    peers_of: dict[Cell, list[Peer]] = defaultdict(list)
    for race in all:
        for cell in race.cells:
            peers_of[cell] += race.peers
    for round in range(1, rounds + 1):
        print(f"round {round} of {rounds}", file=sys.stderr)
        for cell, peers in peers_of.items():
            for peer in random.sample(peers, len(peers)):
                samples[cell, peer].append(peer.measure(bench, cell))
    return samples


def _speed(sample: Sample) -> float:
    return sample.gib_per_second


def _cpu(sample: Sample) -> float:
    return sample.cpu_seconds_per_gib


def _thrift(sample: Sample) -> float:
    return 1 / sample.cpu_seconds_per_gib


def summary(samples: Samples) -> list[str]:
    def row(
        title: str, cells: Sequence[Cell], ours: Peer, rivals: Sequence[Peer], figure: Figure
    ) -> list[str]:
        def median(cell: Cell, peer: Peer) -> float:
            return statistics.median(map(figure, samples[cell, peer]))

        best = min if figure is _cpu else max
        leads = {it: median(it, ours) / best(median(it, peer) for peer in rivals) for it in cells}
        ends = (pick(leads, key=leads.__getitem__) for pick in (min, max))
        mean = statistics.geometric_mean(leads.values())
        return [title, f"{mean:.2f}", *(f"{leads[cell]:.2f} ({cell.name})" for cell in ends)]

    large = [cell for cell in DEEP if cell.block_kib >= 1024]
    small = [cell for cell in DEEP if cell.block_kib == 4]
    short = [replace(cell, seconds=SHORT) for cell in LASTING]
    bare = [peer for _, peer in samples if isinstance(peer, TIoUring)]
    as_user = [FIO_LIBAIO, FIO_AS_USER]
    rows = [
        row("**the noise floor: fio over itself**", DEEP, FIO_AGAIN, [FIO_HUGE], _speed),
        row("bandwidth over the best fio", DEEP, OURS, EVERY_FIO, _speed),
        row("the same at depth 1", SHALLOW, OURS, EVERY_FIO, _speed),
        row(f"over fio on huge pages, in runs of {LONG:.0f} s", LASTING, OURS, [FIO_HUGE], _speed),
        row(f"the same cells in runs of {SHORT} s", short, OURS, [FIO_HUGE], _speed),
        row("bandwidth over the better fio on ordinary pages", DEEP, OURS, ORDINARY, _speed),
        row("libaio over fio's libaio", ALONE, OUR_LIBAIO, [FIO_LIBAIO], _speed),
        row("without root, over the better fio without root", ALONE, OURS_AS_USER, as_user, _speed),
        row("CPU per GiB at 1M and 8M, over fio on ordinary pages", large, OURS, ORDINARY, _cpu),
        row("4K requests per CPU second, over the thriftiest fio", small, OURS, EVERY_FIO, _thrift),
        *(row(f"the same over {it.name}", [RANDOM], OURS, [it], _thrift) for it in bare),
        row("other direct loads: bandwidth", DIRECT_LOADS, OURS, [FIO_HUGE], _speed),
        row("other direct loads: CPU per GiB", DIRECT_LOADS, OURS, [FIO_HUGE], _cpu),
        row("through the page cache: bandwidth", CACHED_LOADS, OURS, [FIO_SYNC], _speed),
        row("through the page cache: CPU per GiB", CACHED_LOADS, OURS, [FIO_SYNC], _cpu),
        row("paced loads: CPU per GiB", PACED, OURS, [FIO_HUGE], _cpu),
        row("paced loads: p99 from due time to end", PACED, OURS, [FIO_HUGE], lambda s: s.p99_us),
        row("the timed seconds", DEEP + SHALLOW, OURS, [FIO_HUGE], lambda it: it.seconds),
    ]
    return [
        "## Summary\n",
        "aiobench's median over fio's, at depth 32 unless said otherwise. Where there are several"
        " kinds of fio, the best is chosen cell by cell.",
        *table(["ratio", "geometric mean", "least cell", "greatest cell"], rows),
    ]


def details(samples: Samples, all: Iterable[Race]) -> list[str]:
    def shown(cell: Cell, peer: Peer) -> str:
        runs = samples[cell, peer]
        speeds, cpu = [*map(_speed, runs)], statistics.median(map(_cpu, runs)) * 1e3
        p99 = f", p99 {statistics.median(run.p99_us for run in runs):.0f} us" * (cell in PACED)
        spread = f"{min(speeds):.2f}-{max(speeds):.2f}"
        return f"{statistics.median(speeds):.3f} ({spread}) {cpu:.1f}{p99}"

    lines = ["## Cells\n", "Median GiB/s (least-most), then median CPU ms per GiB.\n"]
    for race in all:
        rows = ([cell.name, *(shown(cell, peer) for peer in race.peers)] for cell in race.cells)
        lines += [f"### {race.title}", *table(["cell", *(it.name for it in race.peers)], rows)]
    return lines


def job_lines(bench: Bench, all: Iterable[Race]) -> list[str]:
    examples = {
        f"# {race.cells[0].name}: {peer.name}\n{' '.join(peer.command(bench, race.cells[0]))}"
        for race in all
        for peer in race.peers
        if peer in (OURS, FIO_HUGE, FIO_SYNC) or isinstance(peer, TIoUring)
    }
    text = "\n".join(sorted(examples)).replace(str(bench.aiobench), "aiobench")
    text = re.sub(r"(?m)^/\S*/(fio|t/io_uring) ", r"\1 ", text.replace(str(bench.folder), "DIR"))
    return [
        "## Job lines\n",
        "Other cells change the operation, sizes, threads and depth. Without root means another",
        "user with `ulimit -l` at 8 MiB; fio then keeps `--fixedbufs` wherever its buffers fit. On",
        "huge pages, fio runs with `scripts/huge_malloc.c` preloaded.\n",
        f"```sh\n{text}\n```\n",
    ]
