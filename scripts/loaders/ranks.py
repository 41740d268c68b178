"""Processes that outlive a load, so that imports are paid once and never timed."""

import ctypes
import gc
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


def weight_files(model: Path) -> list[Path]:
    return sorted(model.glob("*.safetensors")) if model.is_dir() else [model]


def evict(model: Path) -> None:
    for path in weight_files(model):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def bytes_from_storage() -> int:
    return int(re.findall(r"(?m)^read_bytes: (\d+)", Path("/proc/self/io").read_text())[0])


def serve(load: Callable[[str], float]) -> None:
    """The rank's side. `load` returns the time at which the weights were in place."""
    # The loaders log to standard output.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    # Keeps the imports' objects out of the collections below.
    gc.freeze()
    print("{}", file=replies)
    for line in sys.stdin:
        before, start = bytes_from_storage(), time.monotonic()
        end = load(line.strip())
        read = bytes_from_storage() - before
        # A mapping that lived on would keep its pages from being evicted.
        gc.collect()
        # A server loads once, so it finds no touched memory left by an earlier load.
        ctypes.CDLL(None).malloc_trim(0)
        print(json.dumps({"start": start, "end": end, "read": read}), file=replies)


@contextmanager
def real_loaders(model: Path, count: int) -> Iterator[Callable[[str], float]]:
    """Gives a function from a loader's name to the seconds of one cold load by all ranks."""
    module = f"{__package__}.{'vllm_rank' if model.is_dir() else 'llama_rank'}"
    size = sum(path.stat().st_size for path in weight_files(model))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log = stack.enter_context((scratch / "log").open("a"))
        ranks = []
        for index in range(count):
            command = [sys.executable, "-m", module, model, index, count, scratch / "group"]
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                list(map(str, command)), stdin=pipe, stdout=pipe, stderr=log, text=True, bufsize=1
            )
            ranks.append(stack.enter_context(process))
            stack.callback(process.kill)

        def reply(rank: subprocess.Popen[str]) -> dict[str, float]:
            assert rank.stdout
            if not (line := rank.stdout.readline()):
                raise SystemExit(f"a rank failed:\n{(scratch / 'log').read_text()[-4000:]}")
            return dict(json.loads(line))

        def load(loader: str) -> float:
            evict(model)
            for rank in ranks:
                print(loader, file=rank.stdin)
            done = [reply(rank) for rank in ranks]
            if (read := sum(each["read"] for each in done)) < 0.98 * size:
                raise SystemExit(
                    f"{loader} was not cold: it read {read} of {size} bytes from storage. "
                    f"Is {model} on a local disk, and mapped by no other process?"
                )
            return max(each["end"] for each in done) - min(each["start"] for each in done)

        for rank in ranks:
            reply(rank)
        yield load
