"""Runs the named parts, or all of them. Each writes a page of `results/`."""

import argparse
import tempfile
from pathlib import Path

from benchlib.common import machine, publish, release_binary

from . import shapes, times, verdicts
from .job import Bench

PARTS = {
    "verdicts": ("real-job.md", "`swap`'s bytes and verdicts beside real DeepSpeed", verdicts.page),
    "shapes": ("real-job-shapes.md", "Models from a `config.json`", shapes.page),
    "times": ("real-job-times.md", "`swap`'s time beside real DeepSpeed", times.replays),
    "small": ("real-job-small.md", "`swap`'s time beside a very small job", times.small_replays),
    "estimates": ("swap-estimates.md", "`swap`'s estimate beside its full replay", times.estimates),
    "gain": ("real-job-gain.md", "What `tune`'s block gains in a real job", times.gain),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/real_job.sh", description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder on the disk, with 4 GiB free")
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    parser.add_argument("--rounds", type=int, default=5, help="how often each time is measured")
    parser.add_argument("--binary", type=Path, help="in place of a new release build")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}")
    with tempfile.TemporaryDirectory(dir=arguments.dir) as folder:
        bench = Bench(arguments.binary or release_binary(), Path(folder), arguments.rounds)
        versions = ", ".join(f"{name} {version}" for name, version in bench.versions.items())
        for part in arguments.parts or PARTS:
            name, title, page = PARTS[part]
            method = f"- Method: `scripts/real_job.sh DIR {part}`\n"
            head = [f"# {title}\n", *machine(arguments.dir), f"- Software: {versions}", method]
            publish(name, head + page(bench))


main()
