"""The cells of the comparison with fio, and the figures that sum them up."""

import random
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence

from .common import table
from .peers import Aiobench, Bench, Cell, Fio, Peer, Sample

OURS = Aiobench("aiobench", "uring")
OUR_LIBAIO = Aiobench("aiobench libaio", "libaio")
OURS_AS_USER = Aiobench("aiobench, no root", "uring", as_user=True)
FIO_LIBAIO = Fio("fio libaio", "libaio")
FIO_URING = Fio("fio io_uring", "io_uring")
FIO_HUGE = Fio("fio io_uring, huge pages", "io_uring", huge_pages=True)
FIO_AS_USER = Fio("fio io_uring, no root", "io_uring", as_user=True)
ORDINARY = [FIO_LIBAIO, FIO_URING]
EVERY_FIO = [*ORDINARY, FIO_HUGE]

SHAPES = [
    *((op, "seq", kib) for op in ("read", "write") for kib in (4, 128, 1024, 8192)),
    ("read", "random", 4),
]
CELLS = [
    Cell(*shape, threads, depth) for depth in (32, 1) for threads in (1, 2) for shape in SHAPES
]
DEEP = [cell for cell in CELLS if cell.depth == 32]

Samples = dict[tuple[Cell, Peer], list[Sample]]
Figure = Callable[[Sample], float]


def peers_at(depth: int) -> list[Peer]:
    more: list[Peer] = [OUR_LIBAIO, OURS_AS_USER, FIO_AS_USER]
    return [OURS, *EVERY_FIO, *(more if depth == 32 else [])]


def measure(bench: Bench, rounds: int) -> Samples:
    samples: Samples = defaultdict(list)
    for round in range(1, rounds + 1):
        print(f"round {round} of {rounds}", file=sys.stderr)
        for cell in CELLS:
            peers = peers_at(cell.depth)
            for peer in random.sample(peers, len(peers)):
                samples[cell, peer].append(peer.measure(bench, cell))
    return samples


def _speed(sample: Sample) -> float:
    return sample.gib_per_second


def _thrift(sample: Sample) -> float:
    return 1 / sample.cpu_seconds_per_gib


def _best(samples: Samples, cell: Cell, peers: Sequence[Peer], figure: Figure) -> list[float]:
    """The runs of the peer with the highest median."""
    return max(([*map(figure, samples[cell, peer])] for peer in peers), key=statistics.median)


def _lead(
    samples: Samples, cell: Cell, ours: Peer, rivals: Sequence[Peer], figure: Figure
) -> float:
    own, theirs = (_best(samples, cell, peers, figure) for peers in ([ours], rivals))
    return statistics.median(own) / statistics.median(theirs)


def _is_behind(samples: Samples, cell: Cell) -> bool:
    """Beyond the noise: the upper quartile of our runs is below the lower one of the best fio's."""
    ours, theirs = (_best(samples, cell, peers, _speed) for peers in ([OURS], EVERY_FIO))
    return statistics.quantiles(ours)[2] < statistics.quantiles(theirs)[0]


def summary(samples: Samples) -> list[str]:
    def over(cells: list[Cell], ours: Peer, rivals: Sequence[Peer], figure: Figure) -> list[str]:
        leads = [_lead(samples, cell, ours, rivals, figure) for cell in cells]
        return [f"{statistics.geometric_mean(leads):.2f}", f"{min(leads):.2f}-{max(leads):.2f}"]

    large = [cell for cell in DEEP if cell.block_kib >= 1024]
    small = [cell for cell in DEEP if cell.block_kib == 4]
    shallow = [cell for cell in CELLS if cell.depth == 1]
    rows = [
        ["bandwidth over the better fio on ordinary pages", *over(DEEP, OURS, ORDINARY, _speed)],
        ["bandwidth over the best fio of all", *over(DEEP, OURS, EVERY_FIO, _speed)],
        ["the same at depth 1", *over(shallow, OURS, EVERY_FIO, _speed)],
        ["libaio over fio's libaio", *over(DEEP, OUR_LIBAIO, [FIO_LIBAIO], _speed)],
        [
            "no root, over the better of fio's libaio and its io_uring without root",
            *over(DEEP, OURS_AS_USER, [FIO_LIBAIO, FIO_AS_USER], _speed),
        ],
        [
            "GiB per CPU second at 1M and 8M, over the thriftier fio on ordinary pages",
            *over(large, OURS, ORDINARY, _thrift),
        ],
        [
            "requests per CPU second at 4K, over the thriftiest fio of all",
            *over(small, OURS, EVERY_FIO, _thrift),
        ],
    ]
    behind = ", ".join(cell.name for cell in CELLS if _is_behind(samples, cell)) or "none"
    return [
        "## Summary\n",
        "Ratios of medians, at depth 32 unless said otherwise. The rival is chosen cell by cell.",
        *table(["aiobench's", "geometric mean", "least-most cell"], rows),
        f"Cells where our upper quartile is below the best fio's lower quartile: {behind}.\n",
    ]


def details(samples: Samples) -> list[str]:
    def shown(runs: list[Sample]) -> str:
        speeds = [*map(_speed, runs)]
        cpu = statistics.median(run.cpu_seconds_per_gib for run in runs) * 1e3
        return f"{statistics.median(speeds):.3f} ({min(speeds):.2f}-{max(speeds):.2f}) {cpu:.1f}"

    lines = ["## Cells\n", "Median GiB/s (least-most), then median CPU ms per GiB."]
    for depth in (32, 1):
        peers = peers_at(depth)
        rows = (
            [cell.name, *(shown(samples[cell, peer]) for peer in peers)]
            for cell in CELLS
            if cell.depth == depth
        )
        lines += table(["cell", *(peer.name for peer in peers)], rows)
    return lines


def job_lines(bench: Bench) -> list[str]:
    cell = Cell("read", "seq", 1024, 2, 32)
    lines = [f"# {peer.name}\n{' '.join(peer.command(bench, cell))}" for peer in peers_at(32)]
    text = "\n".join(lines).replace(str(bench.aiobench), "aiobench").replace(str(bench.fio), "fio")
    return [
        "## Job lines\n",
        f"For {cell.name}. Other cells change the operation, sizes, threads and depth. Without",
        "root means another user with `ulimit -l` at 8 MiB; fio then keeps `--fixedbufs` wherever",
        "its buffers fit. On huge pages, fio runs with `scripts/huge_malloc.c` preloaded.\n",
        f"```sh\n{text.replace(str(bench.folder), 'DIR')}\n```\n",
    ]
