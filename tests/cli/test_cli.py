"""The `hil` command."""

import csv
import json
import shutil

import pytest

from hil.system.paths import SHIPPED
from support.graph import Graph
from support.running import KEYWORD, small_graph


def test_run_prints_one_json_object_and_the_same_outputs_on_host_and_emulator(project):
    found, rows = {}, {}
    for board in ("mps2-an386", "host"):
        options = ["--data", KEYWORD.with_name("data"), "--samples", 24, "--outputs", "out.csv"]
        outcome = project.hil("run", KEYWORD, "--board", board, *options, "--json")
        assert outcome.status == 0, outcome.text
        found[board] = json.loads(outcome.stdout)
        rows[board] = list(csv.reader((project.root / "out.csv").read_text().splitlines()))
    device, host = found.values()
    assert rows["host"] == rows["mps2-an386"]
    assert (len(rows["host"]), len(rows["host"][0])) == (25, 13)
    assert (device["samples"], device["mismatches"], device["ms"]) == (24, 0, None)
    assert device["accuracy"] == host["accuracy"] > 0.7
    assert device["latency"]["min"] == device["latency"]["max"] == device["latency"]["median"]
    assert device["ram_bytes"] > device["arena_bytes"] > 0
    assert (device["layers"][0]["op"], host["flash_bytes"], host["unit"]) == (
        "CONV_2D",
        None,
        "nanoseconds",
    )


def test_a_samples_name_stays_text_in_a_spreadsheet(project):
    project.write("data/=cmd().bin", "x" * 192)
    model = small_graph().save(project.root / "model.tflite")
    outcome = project.hil("run", model, "--data", "data", "--outputs", "out.csv")
    assert "FULLY_CONNECTED" in outcome.stdout
    assert (project.root / "out.csv").read_text().splitlines()[1].startswith("'=cmd().bin,")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"PK\3\4 zip", "not a TensorFlow Lite model"),
        (KEYWORD.read_bytes()[:9000], "truncated"),
    ],
    ids=["missing", "foreign", "truncated"],
)
def test_a_bad_model_gets_one_line(project, content, message):
    if content:
        (project.root / "m.tflite").write_bytes(content)
    outcome = project.hil("run", "m.tflite", "--json")
    assert (outcome.status, outcome.stdout, outcome.text.count("\n")) == (2, "", 1)
    assert message in outcome.text


def test_a_model_that_crashes_the_wheel_does_not_crash_hil(project):
    graph = Graph()
    x = graph.input([1, 4], scale=1e-12)
    graph.op("SOFTMAX", [x], graph.tensor([1, 4], "int8", 1 / 256, -128), "SoftmaxOptions", beta=1)
    outcome = project.hil("run", graph.save(project.root / "m.tflite"), "--board", "host")
    assert (outcome.status, "crashed: TFLM ended with SIGABRT" in outcome.text) == (1, True), (
        outcome.text
    )


def test_boards_lists_the_projects_own_beside_the_shipped(project):
    project.write(
        "boards/mine/board.toml", 'extends = "mps3-an547"\ndescription = "[red]\\u001b[2J"'
    )
    lines = {line.split()[0]: line for line in project.hil("boards").stdout.splitlines()}
    assert {"host", "mps2-an386", "mps2-an500", "mps3-an547"} < set(lines)
    assert "cortex-m55" in lines["mine"]
    assert lines["mine"].endswith(r"[red]\x1b[2J")


def test_init_makes_a_project_that_passes_and_changes_nothing_the_second_time(project):
    shutil.rmtree(project.root)
    project.root.mkdir()
    assert "Next: pytest\n" in project.hil("init").stdout
    project.pytest("--hil-samples", 4).assert_all_passed(10)

    project.append("suites/keyword/benchmark.toml", "# mine")
    assert "Nothing to write" in project.hil("init").stdout
    assert "# mine" in (project.root / "suites/keyword/benchmark.toml").read_text()
    assert "# mine" not in (SHIPPED / "suites/keyword/benchmark.toml").read_text()


def test_init_leaves_existing_pytest_settings_in_charge(project):
    (project.root / "pytest.ini").unlink()
    project.write("pyproject.toml", "[tool.pytest.ini_options]\ntestpaths = ['tests']")
    assert "Next: pytest suites" in project.hil("init").stdout
    assert not (project.root / "pytest.ini").exists()
