#!/usr/bin/env python3
"""Measures how well the default sweep repeats, and writes results/sweep.md."""

import argparse
import dataclasses
import itertools
import json
import random
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchlib.common import GIB, machine, output_of, publish, release_binary, table

Row = dict[str, Any]
Point = tuple[int, int, int]


def point_of(row: Row) -> Point:
    return row["threads"], row["queue_depth"], row["block_size"]


@dataclasses.dataclass(eq=False)
class Sweep:
    """One operation of one run."""

    speeds: dict[Point, float]
    margins: dict[Point, float]
    pick: Point
    headline: float
    has_fall: bool

    @staticmethod
    def of(answer: Row, op: str) -> "Sweep":
        rows = [row for row in answer["rows"] if row["op"] == op]
        named = [row for row in answer.get("best", []) if row["op"] == op]
        best = max(named or rows, key=lambda row: row[f"{op}_speed"])
        return Sweep(
            {point_of(row): row[f"{op}_speed"] for row in rows},
            {point_of(row): row[f"{op}_margin"] / 100 for row in rows},
            point_of(best),
            best[f"{op}_speed"],
            best[f"{op}_fall_after"] is not None,
        )

    def level(self) -> float:
        return statistics.mean(self.speeds.values())


def run(binary: Path, folder: Path) -> Row:
    """The JSON, with the seconds that it took and the GiB that it wrote."""
    with tempfile.TemporaryDirectory() as logs:
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock, time.monotonic()
        text = output_of([binary, "sweep", folder, f"--log-dir={logs}", "--format=json"])
        blocks = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - before
    answer: Row = json.loads(text)
    return answer | {"took": time.monotonic() - start, "wrote": blocks * 512 / GIB}


def agreement(own: Sequence[Sweep]) -> float:
    return statistics.mean(
        abs(a.speeds[point] - b.speeds[point])
        <= a.speeds[point] * a.margins[point] + b.speeds[point] * b.margins[point]
        for a, b in itertools.combinations(own, 2)
        for point in a.speeds
    )


def levelled(own: Sequence[Sweep]) -> list[Sweep]:
    return [
        dataclasses.replace(
            it, speeds={point: own / it.level() for point, own in it.speeds.items()}
        )
        for it in own
    ]


def optimism(own: Sequence[Sweep]) -> str:
    def elsewhere(one: Sweep) -> float:
        return statistics.mean(other.speeds[one.pick] for other in own if other is not one)

    each = [one.headline / elsewhere(one) - 1 for one in own]
    return f"{statistics.mean(each):+.1%} ± {statistics.stdev(each) / len(each) ** 0.5:.1%}"


def loss(one: Sweep, everything: Sequence[Sweep]) -> float:
    """The highest of many noisy means is too high, so one half names the best for the other."""
    others, chance, losses = [it for it in everything if it is not one], random.Random(1), []

    def speed(point: Point, sweeps: Sequence[Sweep]) -> float:
        return statistics.mean(sweep.speeds[point] / sweep.level() for sweep in sweeps)

    for _ in range(50):
        chance.shuffle(others)
        naming, judging = others[::2], others[1::2]
        best = max((speed(point, naming), point) for point in one.speeds)[1]
        losses.append(1 - speed(one.pick, judging) / speed(best, judging))
    return statistics.mean(losses)


def of_op(op: str, answers: dict[str, list[Row]]) -> list[str]:
    kinds = [[Sweep.of(answer, op) for answer in own] for own in answers.values()]
    everything = [sweep for own in kinds for sweep in own]

    def row(name: str, figure: Callable[[list[Sweep]], str]) -> list[str]:
        return [name, *map(figure, kinds)]

    def drift(own: list[Sweep]) -> str:
        levels = [sweep.level() for sweep in own]
        return f"{statistics.mean(levels):.2f} ± {statistics.stdev(levels):.2f}"

    rows = [
        row("a point's figures in two sweeps agree", lambda own: f"{agreement(own):.0%}"),
        row(
            "the same, with each sweep's mean divided out",
            lambda own: f"{agreement(levelled(own)):.0%}",
        ),
        row(
            "the median margin",
            lambda own: f"{statistics.median(m for it in own for m in it.margins.values()):.1%}",
        ),
        row(
            "the best speed, over that point's in the other sweeps",
            optimism,
        ),
        row(
            "the pick's loss against the true best",
            lambda own: f"{statistics.mean(loss(one, everything) for one in own):.1%}",
        ),
        row("a sweep's mean GiB/s, and its standard deviation", drift),
        row("sweeps that stated a fall", lambda own: str(sum(it.has_fall for it in own))),
    ]
    return [f"## {op.capitalize()}s", *table(["", *answers], rows)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder on the disk")
    parser.add_argument("--binary", type=Path, help="default: a fresh release build")
    parser.add_argument("--peer", type=Path, help="a build that measures each point in one block")
    parser.add_argument("--sweeps", type=int, default=10, help="of each build, a minute each")
    parser.add_argument("--keep", type=Path, help="a file that holds the sweeps so far")
    arguments = parser.parse_args()
    binaries = {"in turns": arguments.binary or release_binary()}
    binaries |= {"in blocks": arguments.peer} if arguments.peer else {}
    answers: dict[str, list[Row]] = {name: [] for name in binaries}
    if arguments.keep and arguments.keep.exists():
        answers = json.loads(arguments.keep.read_text())
    for _ in range(arguments.sweeps - len(answers["in turns"])):
        for name in random.sample(list(binaries), len(binaries)):
            answers[name].append(run(binaries[name], arguments.dir))
            if arguments.keep:
                arguments.keep.write_text(json.dumps(answers))
    costs = (
        [name, *(f"{statistics.median(it[key] for it in own):.1f}" for own in answers.values())]
        for name, key in (("seconds", "took"), ("GiB written", "wrote"))
    )
    with_peer = (
        " with each build, interleaved. The peer is a build that measures each point in one block"
        " of passes and names the highest figure"
    )
    lines = [
        "# How well the default sweep repeats\n",
        *machine(arguments.dir),
        f"- Method: `scripts/sweep_quality.py DIR{' --peer BINARY' if arguments.peer else ''}`\n",
        f"{arguments.sweeps} default sweeps ran{with_peer if arguments.peer else ''}. Two figures"
        " agree if their 95% intervals overlap. Half of the other sweeps name the true best, and"
        " the other half judge the pick against it. The best speed and the loss are"
        " means, the first with its standard error.\n",
        *of_op("read", answers),
        *of_op("write", answers),
        "## Cost of a sweep\n",
        "These are medians, for reads and writes together.",
        *table(["", *answers], costs),
    ]
    publish("sweep.md", lines)


if __name__ == "__main__":
    main()
