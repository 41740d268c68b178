"""Which files vLLM's scheduler has its tier look up, load and store, and how big they are."""

import json
import random
from dataclasses import asdict, dataclass, field
from pathlib import Path
from unittest.mock import patch

import vllm
from vllm.v1.kv_offload.fs import lookup
from vllm.v1.kv_offload.tiering.fs import manager

from benchlib.common import GIB, ROOT, share, table
from kv_tier.cases import HIT_RATE, SIZES, Case
from kv_tier.engine import Engine, running

PROMPT_TOKENS = 8192
# Room for any case's prompt. Nothing touches it, so it takes no memory.
CPU_BYTES = 10 * GIB


@dataclass
class Files:
    """One request's paths. Its methods stand in for the tier's calls, and leave empty files."""

    looked_up: list[str] = field(default_factory=list)
    loaded: list[str] = field(default_factory=list)
    stored: list[str] = field(default_factory=list)

    def look_up(self, paths: list[str]) -> list[bool]:
        self.looked_up += paths
        return [Path(path).exists() for path in paths]

    def load(self, paths: list[str], *memory: object) -> None:
        self.loaded += paths

    def store(self, paths: list[str], *memory: object) -> int:
        new = [path for path in paths if not Path(path).exists()]
        for path in map(Path, new):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        self.stored += new
        return len(new)


def files_of(engine: Engine, prompt: list[int]) -> Files:
    files = Files()
    transfers = patch.multiple(manager, batch_load_block=files.load, batch_store_block=files.store)
    with transfers, patch.object(lookup, "batch_lookup_C", files.look_up):
        engine.serve(prompt)
        engine.forget()
    return files


def random_prompt(tokens: int) -> list[int]:
    return random.choices(range(1000), k=tokens)


def files_of_hit(engine: Engine, prompt_tokens: int) -> Files:
    """Of a prompt that extends an earlier one: layers with a window hit only where one ended."""
    prompt = random_prompt(prompt_tokens)
    files_of(engine, prompt[: int(prompt_tokens * HIT_RATE)])
    return files_of(engine, prompt)


def real_sizes(case: Case, folder: Path) -> dict[str, int]:
    with running(case, folder / "vllm", CPU_BYTES) as engine:
        miss = files_of(engine, random_prompt(PROMPT_TOKENS))
        hit = files_of_hit(engine, PROMPT_TOKENS)
        return {
            "bytes_per_token": engine.bytes_per_token(),
            "file_bytes": engine.tier.block_size_bytes,
            "stored_files": len(miss.stored),
            "loaded_files": len(hit.loaded),
            "stored_files_after_hit": len(hit.stored),
            "looked_up_files": len(hit.looked_up),
        }


def our_sizes(case: Case, folder: Path, binary: Path) -> dict[str, float]:
    options = ["--dry-run", f"--prompt-tokens={PROMPT_TOKENS}"]
    miss = case.ask(binary, folder, *options, "--hit-rate=0")
    hit = case.ask(binary, folder, *options, f"--hit-rate={HIT_RATE}")
    return {
        "bytes_per_token": hit["bytes_per_token"],
        "file_bytes": hit["file_bytes"],
        "stored_files": miss["stored_bytes_per_request"] / hit["file_bytes"],
        "loaded_files": hit["loaded_bytes_per_request"] / hit["file_bytes"],
        "stored_files_after_hit": hit["stored_bytes_per_request"] / hit["file_bytes"],
    }


def verdict(case: Case, real: dict[str, int], folder: Path, binary: Path) -> str:
    try:
        ours = our_sizes(case, folder, binary)
    except SystemExit as refusal:
        print(refusal)
        return "refused"
    wrong = [f"{key} {value:,.0f}" for key, value in ours.items() if value != real[key]]
    return ", ".join(wrong) or "same"


def compare(folder: Path, binary: Path | None) -> list[str]:
    found = [(case, real_sizes(case, folder)) for case in SIZES]
    entries = ",\n".join(json.dumps(asdict(case) | real) for case, real in found)
    (ROOT / "fixtures" / "kv" / f"vllm-{vllm.__version__}.json").write_text(f"[\n{entries}\n]\n")

    verdicts = [verdict(case, real, folder, binary) if binary else "-" for case, real in found]
    header = ["Model", "Bytes a token", "File bytes", "Stored, miss", "Loaded, hit"]
    header += ["Stored, hit", "Looked up", "aiobench"]
    rows = [
        [case.name, *(f"{value:,}" for value in real.values()), outcome]
        for (case, real), outcome in zip(found, verdicts, strict=True)
    ]
    same = share(outcome == "same" for outcome in verdicts)
    return [
        "## Sizes",
        "",
        "vLLM reads each `config.json`, builds the model on the meta device, picks the attention "
        "backend for an H100, groups the layers, and runs its scheduler, offloading connector and "
        "tier. The script stands in for the workers: the first rank answers for all, copies to and "
        "from the GPU end at once, and the files are empty. It also adds up bytes a token from "
        "vLLM's page sizes, counting once a copy that all ranks share.",
        "",
        f"The counts are files, for a prompt of {PROMPT_TOKENS} tokens. In a hit, it extends a "
        f"stored prompt of {PROMPT_TOKENS * HIT_RATE:.0f} that is in neither GPU nor CPU memory. "
        "The configs have the published shapes, but all allow 32,768 positions.",
        *table(header, rows),
        *([f"aiobench gives the same sizes in {same} cases.", ""] if binary else []),
    ]
