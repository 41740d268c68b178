"""Whether each config runs, what it moves and holds, and whether `swap`'s fixes work."""

import json
import sys

import hjson

from benchlib.common import share, table

from .cases import CASES
from .job import Bench, Json, flags_of, patched, save_fixture

SIZES = {
    "read_bytes": "step",
    "write_bytes": "step",
    "disk_bytes": "needs",
    "locked_memory_bytes": "needs",
}


def mended(case: Json, problems: list[Json]) -> Json | None:
    """With each patch applied to the DeepSpeed config. `None` if a problem has none."""
    if any(problem["patch"] is None for problem in problems):
        return None
    config = case["files"]["ds.json"]
    config = hjson.loads(config) if isinstance(config, str) else config
    for problem in problems:
        config = patched(config, problem["patch"])
    return case | {"files": case["files"] | {"ds.json": config}}


def measure(bench: Bench, name: str, case: Json) -> Json:
    print(name, file=sys.stderr)
    answer, job = bench.predict(case, "swap", "--dry-run"), bench.train(case)
    problems = answer["needs"]["problems"]
    fixed = mended(case, problems) if problems else None
    return {"name": name, "answer": answer, "job": job, "fixed": fixed and bench.train(fixed)}


def error(result: Json, key: str) -> float:
    predicted, real = result["answer"][SIZES[key]][key], result["job"][key]
    return float(predicted / real - 1 if real else predicted > 0)


def verdict(result: Json) -> str:
    needs = result["answer"]["needs"]
    codes = sorted({f"`{it['code']}`" for it in needs["problems"] or result["answer"]["warnings"]})
    return ("runs" if needs["will_run"] else "will not run") + "".join(f", {it}" for it in codes)


def page(bench: Bench) -> list[str]:
    results = [measure(bench, name, case) for name, case in CASES.items()]
    save_fixture("jobs.jsonl", map(recorded, results))
    ran = [it for it in results if "error" not in it["job"]]
    failed = [it for it in results if "error" in it["job"]]
    fixed = [it["fixed"] for it in results if it["fixed"]]
    agrees = (it["answer"]["needs"]["will_run"] == (it in ran) for it in results)
    totals = [
        ["the verdict is DeepSpeed's", share(agrees)],
        ["the job runs after the printed fixes", share("error" not in job for job in fixed)],
        *([f"worst error of `{key}`", f"{worst(ran, key):+.2%}"] for key in SIZES),
    ]

    def sizes(result: Json) -> list[str]:
        cells = (f"{result['job'][key] / 1e6:.1f} ({error(result, key):+.1%})" for key in SIZES)
        return [result["name"], *cells, verdict(result)]

    def failure(result: Json) -> list[str]:
        after = result["fixed"] and ("fails" if "error" in result["fixed"] else "runs")
        cause = result["job"]["error"].split(":")[0]
        return [result["name"], cause, verdict(result), after or "not tried"]

    return [
        "A Llama of 20M parameters trains on the CPU under each config of"
        " `scripts/real_job/cases.py`. Its bytes are the kernel's count for the third step, and its"
        " locked memory is `VmLck`, each for all ranks together. Nothing ran on a GPU. These"
        " configs also served to develop the prediction, so they are no blind test.",
        *table(["figure", "result"], totals),
        "## Jobs that run\n",
        "Each cell has the job's megabytes, and the error of `swap --dry-run`.",
        *table(["config", "read", "written", "disk", "locked", "`swap`"], map(sizes, ran)),
        "## Jobs that DeepSpeed refuses or aborts\n",
        "A fix is tried where `swap` gives it as a patch to the config.",
        *table(["config", "DeepSpeed", "`swap`", "after the fixes"], map(failure, failed)),
    ]


def worst(results: list[Json], key: str) -> float:
    return max((error(result, key) for result in results), key=abs)


def recorded(result: Json) -> Json:
    case, job = CASES[result["name"]], result["job"]
    files = case["files"] | {"model/config.json": case["model"]}
    return {
        "name": result["name"],
        "files": {
            name: it if isinstance(it, str) else json.dumps(it) for name, it in files.items()
        },
        "flags": " ".join(flags_of(case)),
        "sizes": None if "error" in job else {key: int(job[key]) for key in SIZES},
        "fixes": result["fixed"]
        and "error" not in result["fixed"]
        and [problem["patch"] for problem in result["answer"]["needs"]["problems"]],
    }
