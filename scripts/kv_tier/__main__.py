"""Compares `aiobench kv` with vLLM's file system tier, and writes results/kv.md."""

import argparse
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchlib.common import machine, output_of, publish, release_binary
from kv_tier import no_gpu

PARTS = ["sizes", "families", "times"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="compare_kv.sh", description=__doc__)
    parser.add_argument("dir", type=Path, help="a folder on the disk, with 1.2 GiB free")
    parser.add_argument("parts", nargs="*", help="sizes, families, times or, by default, all")
    parser.add_argument("--binary", type=Path, help="aiobench; by default a new release build")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only-real", action="store_true", help="leave aiobench out")
    args = parser.parse_intermixed_args()
    parts = args.parts or PARTS
    if not set(parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if not args.dir.is_dir():
        parser.error(f"{args.dir} is not a folder")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    binary = None if args.only_real else (args.binary or release_binary()).resolve()

    versions = [f"{name} {version(name)}" for name in ("vllm", "torch", "transformers")]
    if binary:
        versions.append(output_of([binary, "--version"]))
    lines = ["# `aiobench kv` against vLLM's file system tier", ""]
    lines += ["Written by `scripts/compare_kv.sh DIR`, with no GPU.", ""]
    lines += [*machine(args.dir), f"- Versions: {', '.join(versions)}", ""]

    no_gpu.pretend()
    from kv_tier import families, sizes, times

    with tempfile.TemporaryDirectory(prefix="compare-kv-", dir=args.dir.resolve()) as folder:
        if "sizes" in parts:
            lines += sizes.compare(Path(folder), binary)
        if "families" in parts and binary:
            lines += families.compare(Path(folder), binary)
        if "times" in parts:
            lines += times.compare(Path(folder), binary, args.rounds)
    publish("kv.md", lines)


if __name__ == "__main__":
    main()
