"""The baseline: what one would write in plain Python to get the read speeds out of logs."""

import os
import sys

UNITS = {"K": 1 << 10, "M": 1 << 20}
Key = tuple[str | int, ...]


def key_of(name: str) -> Key:
    op, submit, mode, threads, procs, depth, block = name.removesuffix(".txt").split("_")
    size = int(block[2:-1]) * UNITS[block[-1]]
    return (op, submit, mode, int(threads[1:]), int(procs[1:]), int(depth[1:]), size)


def speed_in(path: str) -> float | None:
    with open(path, encoding="utf-8") as log:
        for line in log:
            if line.startswith("E2E Read Speed"):
                return float(line.split("=")[1].split()[0])
    return None


def main() -> None:
    results = [
        (key_of(name), speed_in(os.path.join(folder, name)))
        for folder, _, names in os.walk(sys.argv[1])
        for name in names
    ]
    for key, speed in sorted(results):
        print(f"{key} = {speed}")


if __name__ == "__main__":
    main()
