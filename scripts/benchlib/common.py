"""What every benchmark needs: the binary, the machine's description and Markdown tables."""

import datetime
import json
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GIB = 1 << 30


def output_of(command: Sequence[str | Path], env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    if done.returncode != 0:
        shown = " ".join(map(str, command))
        raise SystemExit(f"{shown} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def release_binary() -> Path:
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    return Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release" / "aiobench"


def bench_program(name: str) -> str:
    """Builds one of `benches/`."""
    command = ["cargo", "bench", "--no-run", f"--bench={name}", "--message-format=json"]
    messages = output_of([*command, f"--manifest-path={ROOT / 'Cargo.toml'}"]).splitlines()
    artifacts = [json.loads(message) for message in messages]
    benches = [each for each in artifacts if each.get("target", {}).get("kind") == ["bench"]]
    return str(benches[-1]["executable"])


def machine(folder: Path) -> list[str]:
    """Markdown bullets on where the figures come from."""
    about = dict(re.findall(r"(?m)^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text()))
    # A hypervisor may give all generations one name.
    numbers = f", family {about['cpu family']} model {about['model']}" if "model" in about else ""
    cpu = about.get("model name", "unknown") + numbers
    mount = output_of(["findmnt", "-nro", "FSTYPE,SOURCE", "-T", folder]).split()
    pages = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    mode = re.findall(r"\[(.*)\]", pages.read_text())[0] if pages.exists() else "absent"
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / GIB
    return [
        f"- Date: {datetime.datetime.now(datetime.UTC):%Y-%m-%d}",
        f"- Machine: {len(os.sched_getaffinity(0))} CPUs ({cpu}), "
        f"{memory:.0f} GiB, Linux {platform.release()}, transparent huge pages: {mode}",
        f"- Storage: {mount[0]} on {mount[-1]}",
    ]


def share(outcomes: Iterable[bool]) -> str:
    each = list(outcomes)
    return f"{sum(each)} of {len(each)} ({sum(each) / len(each):.0%})" if each else "-"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    lines = [header, ["---"] * len(header), *rows]
    return ["", *("| " + " | ".join(line) + " |" for line in lines), ""]


def publish(name: str, lines: Sequence[str]) -> None:
    """Writes a page of `results/`, and shows it."""
    text = "\n".join(lines)
    (ROOT / "results" / name).write_text(text)
    print(text)
