"""Times the real loaders and `aiobench load` in turns, and writes results/loaders.md."""

import argparse
import json
import os
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import permutations
from pathlib import Path
from statistics import median

from benchlib.common import GIB, machine, output_of, publish, release_binary, share, table

from . import models
from .ranks import real_loaders, weight_files

TOLERANCE = 0.2
VLLM = ("safetensors", "eager", "prefetch", "runai", "fastsafetensors")
ON_CPU = ("runai-on-cpu", "fastsafetensors-on-cpu")
LLAMA_CPP = ("llama-mmap", "llama-read", "llama-dio")
PACKAGES = ("vllm", "torch", "safetensors", "runai-model-streamer", "fastsafetensors")

# Seconds of each round, by side ("real", "again" or "aiobench") and loader.
Times = dict[tuple[str, str], list[float]]


@dataclass(frozen=True)
class Case:
    title: str
    model: Callable[[Path], Path]
    ranks: int
    loaders: tuple[str, ...]
    # Real loaders that aiobench does not imitate.
    beside: tuple[str, ...] = ()


CASES = {
    "t5": Case("flan-t5-base", models.t5, 1, VLLM),
    "shards": Case("SmolLM2-135M in float32", models.llama_shards, 1, VLLM, ON_CPU),
    "ranks": Case("SmolLM2-135M in float32", models.llama_shards, 3, VLLM, ON_CPU),
    "gguf": Case("SmolLM2-135M as a float32 GGUF", models.llama_gguf, 1, LLAMA_CPP),
}

METHOD = """\
- Each round loads once with every loader of both sides, in a new random order. A first round is
  dropped, since a virtual machine's first use of memory is slow. Times are medians, with the least
  and the most in brackets.
- Files are evicted before each load. A real load counts only if its processes fetched the model
  from storage, by `read_bytes` in `/proc/self/io`.
- Each real rank is a process that outlives the load, with torch on one thread and its heap
  trimmed between loads. A load runs from the first rank's start to the last one's end.
- No GPU takes part. Memory that is already touched stands for it, and one copy into that memory
  for the transfer.
- `safetensors`, `eager` and `prefetch` are vLLM's own iterator. Each rank copies its slice.
- `runai` is Run:ai's reader on the span that its distributed mode gives the rank, through a reused
  ring of 8 MiB buffers that stands for its pinned staging. `fastsafetensors` is `ParallelLoader`
  on the rank's files, with the touched memory as its device buffer. Neither clones or broadcasts,
  which is a GPU's work.
- The `-on-cpu` rows are those two unchanged, with fresh memory and broadcasts over gloo. aiobench
  does not imitate them, and they are in no verdict.
- llama.cpp is `llama_model_load_from_file` on the CPU, of a file without a vocabulary. It has no
  stand-in for a GPU: `llama-mmap` copies nothing, and the others fill fresh memory.
"""


def imitate(binary: Path, model: Path, ranks: int, loader: str) -> float:
    options = [f"--ranks={ranks}", f"--loader={loader}", "--rounds=1", "--quiet", "--format=json"]
    rows = json.loads(output_of([binary, "load", model, *options]))["rows"]
    return float(next(row["seconds"] for row in rows if row["loader"] == loader))


def measure(case: Case, model: Path, binary: Path | None, rounds: int) -> Times:
    with real_loaders(model, case.ranks) as load:
        arms = {("real", name): partial(load, name) for name in case.loaders + case.beside}
        arms["again", case.loaders[0]] = partial(load, case.loaders[0])
        if binary:
            for name in (*case.loaders, "ceiling"):
                arms["aiobench", name] = partial(imitate, binary, model, case.ranks, name)
        times: Times = {arm: [] for arm in arms}
        for _ in range(1 + rounds):
            for arm in random.sample(list(arms), len(arms)):
                times[arm].append(arms[arm]())
    return {arm: each[1:] for arm, each in times.items()}


def section(case: Case, model: Path, times: Times) -> list[str]:
    def side(wanted: str) -> dict[str, float]:
        return {name: median(each) for (its, name), each in times.items() if its == wanted}

    def shown(its: str, name: str) -> str:
        each = times.get((its, name))
        return f"{median(each):.3f} ({min(each):.3f} to {max(each):.3f})" if each else "-"

    real, ours = side("real"), side("aiobench")
    ratios = {name: ours[name] / real[name] for name in case.loaders if name in ours}
    close = {name: abs(ratio - 1) <= TOLERANCE for name, ratio in ratios.items()}
    rows = []
    for name in real | ours:
        verdict = ["-", "-"]
        if name in ratios:
            verdict = [f"{ratios[name]:.2f}", "yes" if close[name] else "**no**"]
        rows.append([f"`{name}`", shown("real", name), shown("aiobench", name), *verdict])
    sizes = [path.stat().st_size for path in weight_files(model)]
    twice = case.loaders[0]
    lines = [
        f"## {case.title}, {case.ranks} rank{'s' * (case.ranks > 1)}",
        "",
        f"{sum(sizes) / GIB:.2f} GiB in {len(sizes)} file{'s' * (len(sizes) > 1)}.",
        *table(["loader", "real, s", "aiobench, s", "ratio", f"within {TOLERANCE:.0%}"], rows),
        f"- Noise floor: real `{twice}` against itself has a ratio of "
        f"{side('again')[twice] / real[twice]:.2f}.",
    ]
    if ours:
        pairs = permutations(case.loaders, 2)
        agrees = {
            (a, b): ours[a] < ours[b] for a, b in pairs if real[b] > real[a] * (1 + TOLERANCE)
        }
        fastest = min(case.loaders, key=real.__getitem__)
        lines += [
            f"- Within {TOLERANCE:.0%}: {share(close.values())}.",
            f"- Same order, of the pairs whose real times differ by over {TOLERANCE:.0%}: "
            f"{share(agrees.values())}.",
            *(
                f"  - `{a}` beats `{b}`, but not in aiobench."
                for (a, b), same in agrees.items()
                if not same
            ),
            f"- The ceiling is {real[fastest] / ours['ceiling']:.2f} times as fast as the fastest "
            f"real loader, `{fastest}`.",
        ]
    return [*lines, ""]


def llama_cpp_build() -> str:
    """From conda's record, since the programs of its build all say version 1."""
    records = Path(os.environ["LLAMA_CPP_ENV"], "conda-meta").glob("llama.cpp-*.json")
    return next((json.loads(path.read_text())["version"] for path in records), "unknown")


def main() -> None:
    parser = argparse.ArgumentParser(prog="compare_loaders.sh", description=__doc__)
    parser.add_argument("dir", type=Path, help="for the models: on the disk, with 3 GiB free")
    parser.add_argument("--binary", type=Path, help="aiobench [default: a release build]")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--case", action="append", choices=CASES, help="[default: all]")
    parser.add_argument("--only-real", action="store_true", help="leave aiobench out")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    args.dir.mkdir(parents=True, exist_ok=True)
    binary = None if args.only_real else args.binary or release_binary()
    names = args.case or list(CASES)
    versions = [f"{package} {version(package)}" for package in PACKAGES]
    if "gguf" in names:
        versions.append(f"llama.cpp {llama_cpp_build()}")
    if binary:
        versions.append(output_of([binary, "--version"]))
    lines = [
        "# `load` against the real loaders",
        "",
        f"Written by `scripts/compare_loaders.sh DIR --rounds {args.rounds}`.",
        "",
        *machine(args.dir),
        f"- Versions: {', '.join(versions)}",
        "",
    ]
    for name in names:
        print(f"timing {name}", file=sys.stderr)
        case = CASES[name]
        model = case.model(args.dir)
        lines += section(case, model, measure(case, model, binary, args.rounds))
    publish("loaders.md", [*lines, "## Method", "", METHOD])


if __name__ == "__main__":
    main()
