"""Measures storage and reads logs by running the `aiobench` program of the same wheel.

A keyword is the flag of that name, so `queue_depth=[8, 32]` is `--queue-depth 8,32`. `True` gives a
switch, and a dict gives `KEY=VALUE` pairs, as for `label`.
"""

from __future__ import annotations

import json
import os
import subprocess
import warnings
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from typing import Any

__all__ = ["Error", "call", "report", "sweep"]

# Their values may hold commas, so the flag is repeated.
_REPEATED = {"where", "label", "model", "from", "log-dir", "file"}


class Error(Exception):
    """The program refused, failed or did not pass a gate. The message is its own."""

    def __init__(self, message: str, status: int, result: dict[str, Any] | None) -> None:
        super().__init__(message, status, result)
        self.status = status
        """The exit status: 1 if some work failed, 2 if it was refused, and 3 if a gate failed."""
        self.result = result
        """The JSON that it printed all the same, if any."""

    def __str__(self) -> str:
        return str(self.args[0])


def sweep(*dirs: str | os.PathLike[str], **flags: object) -> list[dict[str, Any]]:
    """Measures every combination of the settings in these folders, and gives a row for each."""
    return list(_run("sweep", dirs, flags)["rows"])


def report(*paths: str | os.PathLike[str], **flags: object) -> list[dict[str, Any]]:
    """Gives a row for each log under these paths, or of the newest run in `aiobench-logs`."""
    return list(_run("report", paths, flags)["rows"])


def call(command: str, /, *arguments: str | os.PathLike[str], **flags: object) -> dict[str, Any]:
    """Runs any command that has `--format json`, and gives all of that JSON."""
    return _run(command, arguments, flags)


def _run(
    command: str, arguments: Iterable[str | os.PathLike[str]], flags: Mapping[str, object]
) -> dict[str, Any]:
    if taken := {"format", "output"} & flags.keys():
        raise TypeError(f"{taken.pop()} cannot be given, since the results are returned")
    words = [command, "--format=json", *_words(flags), "--", *(os.fspath(it) for it in arguments)]
    done = subprocess.run(
        [_program(), *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    lines = done.stderr.splitlines()
    for line in lines:
        if line.startswith("warning: "):
            warnings.warn(line.partition(" ")[2], stacklevel=3)
    if done.returncode == 0:
        return dict(json.loads(done.stdout))
    try:
        result = json.loads(done.stdout)
    except ValueError:
        result = None
    causes = [line for line in lines if line.startswith(("failed: ", "error: ", "fix: "))]
    message = "\n".join(causes or lines[-3:]) or f"aiobench ended with status {done.returncode}"
    raise Error(message, done.returncode, result)


def _words(flags: Mapping[str, object]) -> Iterator[str]:
    for keyword, value in flags.items():
        # `from` is reserved in Python, and can be written `from_`.
        name = keyword.rstrip("_").replace("_", "-")
        if isinstance(value, Mapping):
            value = [f"{key}={own}" for key, own in value.items()]
        if value is True:
            yield f"--{name}"
        elif isinstance(value, Iterable) and not isinstance(value, str):
            items = [str(item) for item in value]
            yield from (
                f"--{name}={it}" for it in (items if name in _REPEATED else [",".join(items)])
            )
        elif value is not None and value is not False:
            yield f"--{name}={value}"


def _program() -> str:
    """That of this wheel, whatever the PATH is."""
    for file in metadata.files("aiobench") or []:
        if file.name == "aiobench":
            return str(file.locate())
    raise FileNotFoundError("the aiobench program of this wheel is missing; install it again")
