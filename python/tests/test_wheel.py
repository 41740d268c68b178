"""Run by scripts/check_install.sh, with the Python into which the wheel is installed."""

import datetime
import importlib.metadata
import pickle
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas
import pytest

import aiobench

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LABELS = {"rack": "007", "slots": "1-4", "sum": "=1+1", "note": "a, b"}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a sweep")
    grid = {"threads": 1, "queue_depth": (1, 4), "block_size": ["64K", "256K"], "verify": True}
    return folder, aiobench.sweep(folder, size="2M", loops=2, log_dir=folder, label=LABELS, **grid)


def test_the_module_is_the_installed_one_is_typed_and_needs_nothing():
    assert Path(aiobench.__file__).is_relative_to(sys.prefix)
    assert Path(aiobench.__file__).with_name("py.typed").exists()
    assert not importlib.metadata.requires("aiobench")


def test_a_sweep_and_its_report_give_rows_that_pandas_takes(swept):
    folder, rows = swept
    frame = pandas.DataFrame(rows)
    assert len(frame) == 8 and set(frame.block_size) == {65536, 262144}
    assert frame.read_speed.dtype == float and rows[0]["labels"] == LABELS and rows[0]["verify"]
    assert aiobench.report(folder, metric="read_speed") == rows[:4]
    assert aiobench.report(folder, where=["op=write", "queue_depth>1"], top=None) == rows[6:]


def test_any_command_gives_its_json():
    answer = aiobench.call("swap", params="7B", ranks=8, ram="1T")
    assert answer["needs"]["will_run"] and answer["job"]["ranks"] == 8


def test_a_failure_raises_with_the_programs_message_and_its_results(swept):
    with pytest.raises(aiobench.Error, match='"--nowhere".*\nfix: name a log') as refused:
        aiobench.report("--nowhere")
    assert pickle.loads(pickle.dumps(refused.value)).status == 2
    with pytest.raises(aiobench.Error, match="unexpected argument '--misspelt'"):
        aiobench.sweep(misspelt=1)
    with pytest.raises(aiobench.Error, match="will not run") as stopped:
        aiobench.call("swap", params="70B", ram="1G")
    assert stopped.value.status == 3 and not stopped.value.result["needs"]["will_run"]
    with pytest.raises(TypeError, match="output"):
        aiobench.report(swept[0], output="x.csv")


def test_the_programs_warnings_are_pythons(swept, tmp_path):
    (tmp_path / "notes.txt").write_text("no log")
    with pytest.warns(UserWarning, match="notes.txt"):
        aiobench.report(swept[0], tmp_path)


def test_another_library_reads_the_workbook_with_its_types(swept, tmp_path):
    (folder, rows), file = swept, tmp_path / "speeds.xlsx"
    subprocess.run([Path(sys.prefix, "bin/aiobench"), "report", folder, "-o", file], check=True)
    book = openpyxl.load_workbook(file)
    assert book.sheetnames == ["rows", "read_speed", "write_speed", "about"]
    names, cells = book["rows"][1], book["rows"][2]
    first = {name.value: cell for name, cell in zip(names, cells, strict=True)}
    for key, text in LABELS.items():
        assert (first[f"label_{key}"].value, first[f"label_{key}"].data_type) == (text, "s")
    assert first["speed"].value == pytest.approx(rows[0]["read_speed"])
    assert isinstance(first["started"].value, datetime.datetime)
    assert book["write_speed"]["C4"].value == pytest.approx(rows[7]["write_speed"])
    [scale] = book["write_speed"].conditional_formatting
    assert scale.rules[0].type == "colorScale"
