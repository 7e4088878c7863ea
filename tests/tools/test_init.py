"""`hil init` with models of the user's."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from hil import run_benchmark
from hil.config.project import Project
from hil.errors import InputError
from hil.system.paths import SHIPPED
from hil.tools.new_function import model_table
from hil.tools.scaffold import upstream_suites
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


def test_samples_that_need_a_key_with_no_option_say_how_to_get_a_file_for_it(project):
    model = small_graph().save(project.root / "small.tflite")
    np.save(project.root / "rows.npy", np.zeros((3, 5), np.float32))
    outcome = project.hil("init", model, "--data=rows.npy", "--board=host")
    assert (outcome.status, "run `hil init` without --data" in outcome.text) == (2, True)


def test_a_second_init_asks_only_for_what_hil_toml_lacks(project):
    project.hil("init", "--board=esp32s3")
    again = project.hil("init", "--board=esp32s3").stdout
    assert (
        again
        == "Nothing to write: the project is set up already.\nNext: pytest --update-baselines\n"
    )
    other = project.hil("init", "--board=mps2-an386", "--runtime=builtin").stdout
    assert 'set default_board = "mps2-an386" at its top.\n' in other
    assert other.endswith("Next: pytest --board mps2-an386\n")


def test_the_upstream_benchmarks_are_written_once_their_models_are_here(project, assets):
    def names():
        return {path.parent.name for path in project.root.glob("suites/*/benchmark.toml")}

    project.env["HIL_ASSETS"] = str(project.root / "nothing")
    project.hil("init")
    assert names() == {"keyword", "person_detection"}
    assert "Run `hil fetch`" in project.hil("run", SHIPPED / "suites/mlperf_kws").text
    project.env["HIL_ASSETS"] = str(assets)
    assert "wrote suites/mlperf_kws" in project.hil("fetch", "--server=file:///nowhere").stdout
    assert len(names()) == 9
    shutil.rmtree(project.root / "suites/mlperf_ad")
    assert upstream_suites(project.root) == {}


FLOATS = {"type": "float32", "shape": [1, 4]}
ENTRY = """
#include <stdint.h>
#define WIDTH (2 * 2)
typedef float real;
static void node_relu(const real x[1][WIDTH], real y[1][WIDTH]) { y[0][0] = x[0][0] > 0; }
void entry(const real x[restrict 1][WIDTH],
           real y[restrict 1][WIDTH], uint8_t flag[1]) { node_relu(x, y); *flag = 1; }
"""


def test_a_c_file_whose_arrays_have_sizes_runs_with_no_edit(project):
    project.write("net.c", ENTRY)
    command = project.hil("run", "net.c").text.split("`")[1].removeprefix("hil ")
    said = project.hil(*shlex.split(command)).stdout
    assert written(project, "net")["model"] == {
        "sources": ["../../net.c"],
        "function": "entry",
        "inputs": [FLOATS],
        "outputs": [FLOATS, {"type": "uint8", "shape": [1]}],
    }
    assert project.pytest(*said.partition("Next: pytest")[2].split()).status == 0


def test_emlearns_header_gets_a_wrapper_and_leaves_only_the_size_open(project):
    shutil.copy(SHIPPED / "examples/emlearn/train.py", project.root)
    subprocess.run([sys.executable, "train.py"], cwd=project.root, check=True)
    said = project.hil(
        "init", "generated/forest.h", "--data=generated/digits.npz", "--reference=train.py:predict"
    ).stdout
    assert "taken to be forest_predict. It could also be forest_predict_proba." in said
    assert "declare the `inputs`" in project.hil("run", "suites/forest").text
    path = project.root / "suites/forest/benchmark.toml"
    path.write_text(re.sub(r"# (.*)\?", r"\g<1>64", path.read_text()))
    measurement = run_benchmark(path.parent).measurement
    assert (measurement.accuracy > 0.9, measurement.mismatches) == (True, 0)
    assert measurement.references


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        ("a.c", "double score(double *input) { return input[1]; }", "*result = score(input);"),
        ("a.c", "void score(double *input, double *output) {}", 'function = "score"'),
        ("a.c", "void run(void *out, const void *in) {}", "call_run(const void *in, void *out)"),
        ("a.c", "int run(const short x[2][3]) { return 1; }", "run((const int16_t (*)[3])x)"),
        ("a.c", "void f(int batch, const float x[batch][2], float y[batch]) {}", "f(1, (const"),
        ("a.cc", "void run(const float *x, float *y) {}", 'extern "C" void call_run('),
        ("a.c", '#include "sdk/lost.h"\nvoid run(const float *x, float *y) {}', "of sdk/lost.h"),
        ("a.h", "void run(const float *, float *);", 'sources = ["a.c"]'),
    ],
)
def test_the_forms_that_generators_write(tmp_path, name, code, expected):
    (tmp_path / "a.c").touch()
    (tmp_path / name).write_text(code)
    table = model_table(tmp_path / name, tmp_path)
    assert expected in "".join([table.text, *table.wrapper.values(), *table.advice])
    assert "model" in tomllib.loads(table.text)


@pytest.mark.parametrize("code", ["", "const float w[] = {1.5f};", "int main(void) {}", "}{ \0"])
def test_a_c_file_with_no_model_is_told_what_one_looks_like(tmp_path, code):
    (tmp_path / "a.c").write_text(code)
    with pytest.raises(InputError, match="void predict"):
        model_table(tmp_path / "a.c", tmp_path)
