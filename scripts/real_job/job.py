"""Gives one case to real DeepSpeed and to aiobench, in the same folder."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchlib.common import ROOT

Json = dict[str, Any]
HERE = Path(__file__).resolve().parent


def patched(config: Json, patch: Json) -> Json:
    """As a JSON merge patch (RFC 7386) has it."""
    merged = config | patch
    for key, change in patch.items():
        if change is None:
            del merged[key]
        elif isinstance(change, dict):
            merged[key] = patched(old if isinstance(old := config.get(key), dict) else {}, change)
    return merged


class Bench:
    """A case has `files` to write, of which the first is the config, a `model` and `ranks`."""

    def __init__(self, aiobench: Path, folder: Path, rounds: int, tunables: str = "") -> None:
        self.aiobench, self.folder, self.rounds = aiobench.resolve(), folder.resolve(), rounds
        shim = self.folder / "busy_time.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, HERE / "busy_time.c"], check=True)
        environment = os.environ | {
            # Without it, a job on the CPU locks less than one on GPUs.
            "DS_PIN_MEMORY_BACKEND": "native",
            "OMP_NUM_THREADS": "1",
            "GLIBC_TUNABLES": tunables,
            "LD_PRELOAD": str(shim),
        }
        self.trainer = subprocess.Popen(
            [sys.executable, "-P", HERE / "trainer.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            env=environment,
            text=True,
        )
        self.versions = self.answer()

    def answer(self) -> Json:
        assert self.trainer.stdout
        return dict(json.loads(self.trainer.stdout.readline() or sys.exit("the trainer failed")))

    def ask(self, job: Json) -> Json:
        print(json.dumps(job), file=self.trainer.stdin, flush=True)
        return self.answer()

    def write(self, case: Json) -> str:
        for name, text in (case["files"] | {"model/config.json": case["model"]}).items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text if isinstance(text, str) else json.dumps(text))
        return str(next(iter(case["files"])))

    def train(self, case: Json) -> Json:
        return self.ask(case | {"file": self.write(case)})

    def predict(self, case: Json, command: str, *flags: str) -> Json:
        self.write(case)
        job = [*flags_of(case), *flags]
        arguments = [str(self.aiobench), command, ".", "--format=json", *job]
        done = subprocess.run(arguments, cwd=self.folder, capture_output=True, check=False)
        if done.returncode not in (0, 3):
            sys.exit(f"{' '.join(arguments)} failed:\n{done.stderr.decode()}")
        return dict(json.loads(done.stdout))


def flags_of(case: Json) -> list[str]:
    lora = [f"--lora={case['lora']}"] if "lora" in case else []
    inference = ["--workload=inference"] if "inference" in case else []
    recomputes = ["--gradient-checkpointing"] if "recomputes" in case else []
    config = f"--ds-config={next(iter(case['files']))}"
    return ["--model=model", config, f"--ranks={case['ranks']}", *lora, *inference, *recomputes]


def save_fixture(name: str, lines: Iterable[Json]) -> None:
    """For the tests, which have no torch."""
    (ROOT / "fixtures/real-job").mkdir(exist_ok=True)
    (ROOT / "fixtures/real-job" / name).write_text("".join(json.dumps(it) + "\n" for it in lines))
