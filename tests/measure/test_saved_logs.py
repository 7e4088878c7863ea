"""`hil parse` and `hil.read_log`."""

import json

import pytest

import hil
from support import logs


def test_the_log_of_a_real_run_gives_the_frames_of_its_measurement(model, tmp_path):
    measurement = hil.run_model(model)
    (tmp_path / "log").write_bytes(logs.log(measurement.serial_log.decode().splitlines(), "> "))
    frames = hil.read_log(tmp_path / "log")
    assert frames.runs["ticks"].tolist() == list(measurement.latency.runs)
    assert frames.layers["ticks"].tolist() == [layer.ticks for layer in measurement.layers]
    assert frames.outputs["data"].tolist() == [output for [output] in measurement.outputs]

    (tmp_path / "log").write_bytes(measurement.serial_log[:-20])
    with pytest.raises(hil.LogError, match="cut short"):
        hil.read_log(tmp_path / "log")


def test_parse_prints_rows_and_gates_them_against_a_baseline(project):
    path = project.root / "run.log"
    path.write_bytes(logs.log(logs.keyword_benchmark()))
    rows = json.loads(project.hil("parse", path, "--format", "json").stdout)
    assert [row["iterations"] for row in rows if row["kind"] == "run"] == [1, 10]

    gate = ["parse", path, "--baseline", "base.json"]
    assert [project.hil(*gate, *more).status for more in ([], ["--update-baseline"], [])] == [
        1,
        0,
        0,
    ]
    path.write_bytes(logs.log(logs.keyword_benchmark([*logs.OPS[:2], ("SOFTMAX", 9000)])))
    outcome = project.hil(*gate)
    assert (outcome.status, "layer 2 SOFTMAX +8,200" in outcome.text) == (1, True), outcome.text


def test_a_log_with_nothing_in_it_is_an_error(project):
    project.write("run.log", "hello")
    outcome = project.hil("parse", "run.log", "--format", "json")
    assert (outcome.status, outcome.stdout) == (2, "")


def test_a_name_from_a_log_stays_text(project):
    project.write("run.log", "=cmd|x\x07 took 5 ticks (0 ms)\n")
    assert "run,'=cmd|x\\x07,5," in project.hil("parse", "run.log", "--format", "csv").stdout
