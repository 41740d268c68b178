"""Load times of vLLM's real tier and of aiobench, under the same open-loop load."""

import itertools
import math
import os
import random
import re
import shutil
import statistics
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy
from vllm.v1.kv_offload.base import LookupResult, ReqContext, make_offload_key
from vllm.v1.kv_offload.tiering.manager import TieringTransferJob

from benchlib.common import GIB, table
from kv_tier.cases import HIT_RATE, TIMES, Load
from kv_tier.engine import Engine, running
from kv_tier.sizes import files_of_hit

MIB = 1 << 20
WORKING_SET = 512 * MIB
CPU_BYTES = GIB
POLL_SECONDS = 0.0001
BYTES_TOLERANCE = 0.02
TIME_TOLERANCE = 0.2


@dataclass(frozen=True)
class Result:
    read_bytes: float
    written_bytes: float
    p50: float
    p99: float


@dataclass(frozen=True)
class Request:
    arrival: float
    context: ReqContext
    looked_up: list[bytes]
    loaded: list[bytes]
    stored: list[bytes]


def new_keys(groups: Sequence[int]) -> list[bytes]:
    return [make_offload_key(random.randbytes(32), group) for group in groups]


def groups_of(paths: Sequence[str]) -> list[int]:
    return [int(Path(path).parent.name.partition("_g")[2]) for path in paths]


def io_counters() -> dict[str, int]:
    pairs = re.findall(r"(\w+): (\d+)", Path("/proc/self/io").read_text())
    return {name: int(count) for name, count in pairs}


class RealTier:
    """Takes the scheduler's place in front of the tier, so that every hit comes from the disk."""

    def __init__(self, engine: Engine, load: Load) -> None:
        self.tier = engine.tier
        self.load = load
        # The scheduler says how many files of each group a request has.
        files = files_of_hit(engine, load.prompt_tokens)
        self.loaded = groups_of(files.loaded)
        self.stored = groups_of(files.stored)
        used = {*files.loaded, *files.stored}
        self.unused = groups_of([path for path in files.looked_up if path not in used])
        self.root = Path(files.loaded[0]).parents[2]
        shutil.rmtree(self.root)

        self.jobs = itertools.count()
        memory = numpy.frombuffer(self.tier._primary_kv_view, numpy.uint8)
        # Faults the pages in, as a worker does, and leaves a drive nothing to compress.
        for start in range(0, len(memory), MIB):
            part = memory[start : start + MIB]
            part[:] = numpy.frombuffer(os.urandom(len(part)), numpy.uint8)
        self.rows = itertools.cycle(range(len(memory) // self.tier.block_size_bytes))

    def rows_for(self, keys: list[bytes]) -> numpy.ndarray:
        return numpy.fromiter(self.rows, numpy.int64, len(keys))

    def submit_store(self, keys: list[bytes], context: ReqContext) -> None:
        rows = self.rows_for(keys)
        job = TieringTransferJob(next(self.jobs), context, keys, False, chunk_ids=rows)
        self.tier.submit_store(job)

    def submit_load(self, request: Request) -> int:
        number = next(self.jobs)
        claim = (request.loaded, self.rows_for(request.loaded))
        job = TieringTransferJob(number, request.context, request.loaded, True, lambda *_: claim)
        self.tier.submit_load(job)
        return number

    def wait_for_jobs(self) -> dict[int, float]:
        """When each job ended."""
        # The tier's own drain_jobs would cancel the loads that have not begun.
        self.tier._pool.wait_idle()
        jobs = self.tier.get_finished_jobs()
        if not all(job.success for job in jobs):
            raise SystemExit("a job of vLLM's tier failed")
        return {job.job_id: job.finished_at for job in jobs}

    def arrivals(self) -> list[float]:
        seconds = self.load.requests / self.load.rate
        return sorted(random.uniform(0, seconds) for _ in range(self.load.requests))

    def plan(self) -> list[Request]:
        """Stores the prefixes, and draws the requests that hit them."""
        count = max(1, WORKING_SET // (len(self.loaded) * self.tier.block_size_bytes))
        prefixes = [new_keys(self.loaded) for _ in range(count)]
        for prefix in prefixes:
            self.submit_store(prefix, ReqContext("prefix"))
        self.wait_for_jobs()

        requests = []
        for arrival in self.arrivals():
            loaded, stored = random.choice(prefixes), new_keys(self.stored)
            looked_up = loaded + stored + new_keys(self.unused)
            requests.append(Request(arrival, ReqContext(str(arrival)), looked_up, loaded, stored))
        return requests

    def has_answer(self, request: Request) -> bool:
        # The tier takes up its answers once in each step of the scheduler.
        self.tier.on_schedule_end(None)
        # A request's lookups come back together, and its last key is one that no other shares.
        return self.tier.lookup(request.looked_up[-1], request.context) is not LookupResult.RETRY

    def play(self, requests: list[Request]) -> list[float]:
        """The seconds from each request's planned arrival to the end of its load."""
        coming = deque(requests)
        stores = deque(zip(self.arrivals(), requests, strict=True))
        asking: deque[Request] = deque()
        arrivals = {}
        start = time.monotonic()
        while coming or asking or stores:
            wait = start + coming[0].arrival - time.monotonic() if coming else math.inf
            store_wait = start + stores[0][0] - time.monotonic() if stores else math.inf
            if asking and self.has_answer(asking[0]):
                request = asking.popleft()
                arrivals[self.submit_load(request)] = start + request.arrival
                self.tier.on_request_finished(request.context)
            elif wait <= 0:
                request = coming.popleft()
                for key in request.looked_up:
                    self.tier.lookup(key, request.context)
                self.tier.on_schedule_end(None)
                asking.append(request)
            elif store_wait <= 0:
                _, request = stores.popleft()
                self.submit_store(request.stored, request.context)
            else:
                time.sleep(min(wait, store_wait, POLL_SECONDS if asking else math.inf))
        ends = self.wait_for_jobs()
        return [ends[job] - arrival for job, arrival in arrivals.items()]

    def run(self) -> Result:
        requests = self.plan()
        before = io_counters()
        latencies = self.play(requests)
        after = io_counters()
        shutil.rmtree(self.root)
        read, written = (
            (after[name] - before[name]) / len(requests) for name in ("read_bytes", "write_bytes")
        )
        p50, p99 = numpy.percentile(latencies, [50, 99], method="inverted_cdf")
        return Result(read, written, p50, p99)


def run_ours(load: Load, folder: Path, binary: Path) -> Result:
    figures = load.case.ask(
        binary,
        folder,
        f"--prompt-tokens={load.prompt_tokens}",
        f"--hit-rate={HIT_RATE}",
        f"--arrival-rate={load.rate}",
        f"--requests={load.requests}",
        f"--working-set={WORKING_SET // MIB}M",
    )
    return Result(
        figures["loaded_bytes_per_request"],
        figures["stored_bytes_per_request"],
        figures["load_p50_seconds"],
        figures["load_p99_seconds"],
    )


def measure(load: Load, folder: Path, binary: Path | None, rounds: int) -> dict[str, list[Result]]:
    with running(load.case, folder / "vllm", CPU_BYTES) as engine:
        real = RealTier(engine, load)
        sides: dict[str, Callable[[], Result]] = {"vLLM": real.run, "vLLM again": real.run}
        if binary:
            sides["aiobench"] = partial(run_ours, load, folder, binary)
        results: dict[str, list[Result]] = {side: [] for side in sides}
        for _ in range(rounds):
            for side in random.sample(list(sides), len(sides)):
                # Or this run would pay for deleting the last one's files.
                os.sync()
                results[side].append(sides[side]())
        return results


# The field, its unit in the table, and how far from vLLM's it may be.
COLUMNS = [
    ("read_bytes", MIB, BYTES_TOLERANCE),
    ("written_bytes", MIB, BYTES_TOLERANCE),
    ("p50", 1e-3, TIME_TOLERANCE),
    ("p99", 1e-3, None),
]


def cells(results: list[Result], real: list[Result]) -> list[str]:
    shown, within = [], True
    for name, unit, tolerance in COLUMNS:
        value, truth = (
            statistics.median(getattr(each, name) for each in side) for side in (results, real)
        )
        error = value / truth - 1
        shown.append(f"{value / unit:.1f}" + ("" if results is real else f" ({error:+.1%})"))
        within &= tolerance is None or abs(error) <= tolerance
    return [*shown, "" if results is real else "yes" if within else "**no**"]


def compare(folder: Path, binary: Path | None, rounds: int) -> list[str]:
    rows = []
    for load in TIMES:
        results = measure(load, folder, binary, rounds)
        about = f"{load.requests} of {load.prompt_tokens} tokens, {load.rate:g} a second"
        for side, each in results.items():
            rows.append([load.case.name, about, side, *cells(each, results["vLLM"])])
    header = ["Model", "Requests", "Side", "Read, MiB", "Written, MiB", "p50, ms", "p99, ms"]
    return [
        "## Times",
        "",
        "The real side is vLLM's `FileSystemTierManager` as its engine builds it, with its lookup "
        "thread, thread pool, C extension and shared memory. The script takes the scheduler's "
        "place and submits the files that the scheduler chose for one such request. So the times "
        "leave out the wait for a scheduler step and the copy to the GPU.",
        "",
        f"Requests arrive at uniformly random times. Each looks up its prompt, loads the first "
        f"{HIT_RATE:.0%} from {WORKING_SET // MIB} MiB of stored prefixes, and stores the rest. "
        "The stores have random times of their own, since they follow a prefill. A time runs from "
        "the planned arrival to the end of the load. Bytes are per request: vLLM's from "
        "`/proc/self/io`, aiobench's from its report.",
        "",
        f"Figures are medians of {rounds} rounds, each with the sides in a new random order. "
        f"Bytes must be within {BYTES_TOLERANCE:.0%} of vLLM's and p50 within "
        f"{TIME_TOLERANCE:.0%}. vLLM against itself shows the noise. With so few requests, a "
        "run's p99 is its slowest load.",
        *table([*header, "Within"], rows),
    ]
