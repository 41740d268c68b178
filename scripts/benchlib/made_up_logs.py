"""Folders of logs like those of a long sweep: nine in ten DeepSpeed's, the rest aiobench's."""

import itertools
import random
from pathlib import Path
from typing import NamedTuple

from benchlib.common import ROOT

OURS = ROOT / "fixtures/logs/format-1/read_block_overlap_t4_p1_d32_bs1M.txt"


class Point(NamedTuple):
    depth: int
    submit: str
    mode: str
    threads: int
    procs: int
    block: str

    @property
    def name(self) -> str:
        numbers = f"t{self.threads}_p{self.procs}_d{self.depth}_bs{self.block}"
        return f"read_{self.submit}_{self.mode}_{numbers}.txt"


def write_logs(folder: Path, count: int) -> None:
    """Each log is another point, so that every format has a line for each."""
    folder.mkdir()
    chance, template = random.Random(count), OURS.read_text()
    points = itertools.product(
        range(1, count + 1),
        ("block", "single"),
        ("overlap", "sequential"),
        (1, 2, 4, 8, 16),
        (1, 2, 4, 8),
        ("128K", "256K", "1M", "2M", "8M"),
    )
    for point in itertools.starmap(Point, itertools.islice(points, count)):
        speed = chance.uniform(1, 25)
        is_ours = chance.random() < 0.1
        text = our_log(template, point, speed) if is_ours else deepspeed_log(point, speed)
        (folder / point.name).write_text(text)


def our_log(template: str, point: Point, speed: float) -> str:
    for old, new in [
        ("submit = block", f"submit = {point.submit}"),
        ("mode = overlap", f"mode = {point.mode}"),
        ("threads = 4", f"threads = {point.threads}"),
        ("procs = 1", f"procs = {point.procs}"),
        ("depth = 32", f"depth = {point.depth}"),
        ("block_size = 1M", f"block_size = {point.block}"),
        ("= 3.125 ", f"= {speed} "),
    ]:
        template = template.replace(old, new)
    return template


def deepspeed_log(point: Point, speed: float) -> str:
    args = (
        "args = Namespace(folder='/mnt/nvme0', folder_to_device_mapping=[], io_size='400M', "
        f"read=True, multi_process={point.procs}, block_size='{point.block}', "
        f"queue_depth={point.depth}, single_submit={point.submit == 'single'}, "
        f"sequential_requests={point.mode == 'sequential'}, validate=False, engine='aio_handle', "
        f"loops=3, io_parallel={point.threads}, gpu=False, use_gds=False)"
    )
    steps = ("running {} task", "waiting for the other workers to finish the {} task")
    chatter = [
        f"tid {worker}: {step.format(task)}"
        for worker in range(6)
        for task in ("pre", "main", "post")
        for step in steps
    ]
    seconds = point.procs * 400 / 1024 / speed
    results = [
        f"Task Read Latency = {seconds / 1.02} sec",
        f"Task Read Speed = {speed * 1.02} GB/sec",
        f"E2E Read Latency = {seconds} sec",
        f"E2E Read Speed = {speed} GB/sec",
    ]
    return "\n".join([args, *chatter, *results, ""])
