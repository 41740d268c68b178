"""An Airflow DAG that measures each host's folders every night, and keeps a page of the results.

Put this file, measure.sh and a nightly.json into the DAG folder; docs/nightly.md describes them.
"""

import datetime
import json
import os
import re
import subprocess
import time
import zlib
from pathlib import Path

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator, ShortCircuitOperator
from airflow.sdk import DAG, get_current_context

HERE = Path(__file__).resolve().parent
SETTINGS = json.loads(Path(os.environ.get("AIOBENCH_NIGHTLY", HERE / "nightly.json")).read_text())
RESULTS = Path(SETTINGS["results"])
AIOBENCH = SETTINGS.get("aiobench", "aiobench")
MINUTES = SETTINGS.get("timeout_minutes", 30)
MOST_SECONDS_LATE = 3600


def is_on_time() -> bool:
    """Airflow makes up for a missed night at any hour, when the drives may be in use."""
    run = get_current_context()["dag_run"]
    seconds_late: float = time.time() - run.run_after.timestamp()
    return run.run_type != "scheduled" or seconds_late < MOST_SECONDS_LATE


def measure(host: str, folder: str) -> None:
    # aiobench's own timeout comes first, since it saves what is done.
    flags = [*SETTINGS.get("sweep", []), f"--timeout={MINUTES}m"]
    variables = {"AIOBENCH": AIOBENCH, "FAIL_BELOW": str(SETTINGS.get("fail_below", 0.9))}
    command = ["bash", HERE / "measure.sh", RESULTS, host, folder, *flags]
    subprocess.run(command, env=os.environ | variables, check=True)


def write_page() -> None:
    command = [AIOBENCH, "report", RESULTS, "--format=html", "--output", f"{RESULTS}.html"]
    subprocess.run(command, check=True)


def measuring(host: str, folder: str) -> PythonOperator:
    name = re.sub(r"[^A-Za-z0-9]+", "_", f"{host}_{folder}")[:200]
    return PythonOperator(
        task_id=f"{name}_{zlib.crc32(f'{host} {folder}'.encode()):08x}",
        # Arguments in op_args would be read as templates.
        python_callable=lambda: measure(host, folder),
        # A drop is confirmed by a second sweep.
        execution_timeout=datetime.timedelta(minutes=2 * MINUTES + 2),
    )


# With a start_date in the past, unpausing would start the first run at once.
with DAG(
    dag_id="aiobench_nightly",
    schedule=SETTINGS.get("schedule", "0 2 * * *"),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=256,
):
    matrix = [measuring(host, path) for host, paths in SETTINGS["hosts"].items() for path in paths]
    ShortCircuitOperator(task_id="on_time", python_callable=is_on_time).set_downstream(matrix)
    page = PythonOperator(
        task_id="page",
        python_callable=write_page,
        trigger_rule="all_done",
        execution_timeout=datetime.timedelta(minutes=10),
    )
    page.set_upstream(matrix)
    # Only the last tasks decide a run's state, and the page is written after a regression too.
    EmptyOperator(task_id="all_passed").set_upstream([*matrix, page])
