"""The sizes of every family that both Transformers and vLLM know, at its default shape."""

import json
import signal
from collections import defaultdict
from pathlib import Path

from transformers import CONFIG_MAPPING
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
from vllm.model_executor.models.registry import _VLLM_MODELS

from kv_tier.cases import Case
from kv_tier.sizes import real_sizes, verdict

MOST_SECONDS = 15
LENGTHS = ("max_position_embeddings", "n_positions", "max_seq_len")


def case_of(family: str, architecture: str) -> Case:
    config = json.loads(CONFIG_MAPPING[family]().to_json_string(use_diff=False))
    longer = {key: 32768 for key in LENGTHS if key in config}
    return Case(family, config | longer | {"architectures": [architecture], "dtype": "bfloat16"})


def give_up(*_: object) -> None:
    raise TimeoutError


def compare(folder: Path, binary: Path) -> list[str]:
    signal.signal(signal.SIGALRM, give_up)
    found = defaultdict(list)
    for family, architecture in sorted(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.items()):
        if architecture not in _VLLM_MODELS:
            continue
        signal.alarm(MOST_SECONDS)
        try:
            case = case_of(family, architecture)
            real = real_sizes(case, folder)
        except (Exception, SystemExit) as error:
            print(family, "does not start:", repr(error)[:200], flush=True)
            found["vLLM does not start here with that config"].append(family)
            continue
        finally:
            signal.alarm(0)
        outcome = verdict(case, real, folder, binary)
        kind = {"same": "The same sizes", "refused": "Refused by aiobench"}.get(outcome)
        found[kind or "**Other sizes**"].append(family if kind else f"{family} ({outcome})")
    return [
        "## Families",
        "",
        "The same comparison for each family of language models that both Transformers and vLLM "
        "know, with the config that Transformers gives it by default.",
        "",
        *(f"- {kind} ({len(names)}): {', '.join(names)}." for kind, names in sorted(found.items())),
        "",
    ]
