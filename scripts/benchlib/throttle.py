"""A control group that limits the I/O of its own processes."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from .common import GIB


class Throttle:
    """A control group that limits its own processes on one disk."""

    def __init__(self, group: Path, disk: str) -> None:
        self.group, self.disk = group, disk

    def limit(self, op: str, speed: float) -> None:
        if (self.group / "io.max").exists():
            (self.group / "io.max").write_text(f"{self.disk} {op[0]}bps={int(speed * GIB)}")
        else:
            limits = self.group / f"blkio.throttle.{op}_bps_device"
            limits.write_text(f"{self.disk} {int(speed * GIB)}")

    def prefix(self) -> list[str | Path]:
        return ["sh", "-c", 'echo $$ >"$0"/cgroup.procs && exec "$@"', self.group]


@contextlib.contextmanager
def throttle_on(folder: Path) -> Iterator[Throttle | None]:
    """None without root, the I/O controller or a block device."""
    number = folder.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    disk = (device.parent if (device / "partition").exists() else device) / "dev"
    controllers = Path("/sys/fs/cgroup/cgroup.subtree_control")
    has_v2 = controllers.exists() and "io" in controllers.read_text().split()
    root = Path("/sys/fs/cgroup" if has_v2 else "/sys/fs/cgroup/blkio")
    if not disk.exists() or not os.access(root, os.W_OK):
        yield None
        return
    group = root / f"aiobench-quality-{os.getpid()}"
    group.mkdir()
    try:
        yield Throttle(group, disk.read_text().strip())
    finally:
        group.rmdir()
