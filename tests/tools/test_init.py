"""`hil init` with models of the user's."""

import tomllib
from pathlib import Path

import numpy as np

from hil import run_benchmark
from hil.config.project import Project
from support.running import small_graph

HYBRID = Path(__file__).parents[1] / "models/cases/hybrid.tflite"


def written(project, name):
    return tomllib.loads((project.root / f"suites/{name}/benchmark.toml").read_text())


def test_of_several_models_only_those_that_the_board_can_run_get_a_suite(project):
    small, large = (small_graph(w).save(project.root / f"w{w}.tflite") for w in (4, 1800))
    outcome = project.hil(
        "init", small, HYBRID, large, "--board=stm32h7s78-dk", "--runtime=builtin"
    )
    assert [path.parent.name for path in project.root.glob("suites/*/*.toml")] == ["w4"]
    assert (outcome.status, outcome.text.count("no suite is written for")) == (1, 2)
    assert ("It is hybrid" in outcome.text, "does not fit" in outcome.text) == (True, True)
    assert Project.find(project.root).settings.boards["stm32h7s78-dk"].runtime == "builtin"


def test_the_guesses_about_sound_are_keys_that_change_nothing_until_they_are_edited(
    project, assets
):
    model, data = assets / "models/mlperf_kws_int8.tflite", assets / "data/tflm_speech"
    classes = "down,go,left,no,off,on,right,stop,up,yes,silence,unknown"
    options = ["--data", data, "--classes", classes, "--other=unknown", "--board=host"]
    assert "guessed under [preprocess]" in project.hil("init", model, *options, "--name=kws").text
    suite = written(project, "kws")
    assert (suite["model"], suite["data"]["path"]) == (
        "assets:models/mlperf_kws_int8.tflite",
        "assets:data/tflm_speech",
    )
    mfcc = {"window": 480, "stride": 320, "bands": 40, "low": 20, "high": 4000, "coefficients": 10}
    assert suite["preprocess"] == {
        "values": "real",
        "rate": 16_000,
        "mfcc": mfcc | {"log_mel": False},
    }

    def inputs():
        samples = run_benchmark(project.root / "suites/kws", samples=3).measurement.samples
        return [sample.input_digest for sample in samples]

    spelt_out, path = inputs(), project.root / "suites/kws/benchmark.toml"
    project.edit(path, "high = 4000", "high = 7000")
    edited = inputs()
    project.write(path, path.read_text().partition("[preprocess]")[0])
    assert edited != inputs() == spelt_out


def test_the_guesses_about_a_table_are_keys(project):
    model = small_graph().save(project.root / "small.tflite")
    pixels = np.random.default_rng(0).integers(0, 256, (8, 192))
    np.savetxt(project.root / "rows.csv", np.c_[np.arange(8) % 4, pixels], "%d", ",")
    assert project.hil("init", model, "--data=rows.csv", "--board=host").status == 0
    suite = written(project, "small")
    assert (suite["data"]["label_column"], suite["score"]) == (1, {"kind": "classes"})
    assert suite["preprocess"] == {"values": "pixels"}
