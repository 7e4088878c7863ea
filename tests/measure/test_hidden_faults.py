"""Faults in outputs that a reference alone, or one allowance for a whole tensor, would pass."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from hil.devices.emulators import host
from hil.gate import held
from hil.measure.checks import held_outputs
from hil.models.table import load_model
from support.functions import add_function, recorded, run, told
from support.onnx_graph import EXPORTED, copy_exported, model_of, node, save
from support.running import small_graph

pytestmark = pytest.mark.same_folder

CODE, PYTHON, SETTINGS = (f"suites/net/{x}" for x in ("net.c", "reference.py", "benchmark.toml"))
KERNEL = "firmware/runtime/builtin/arithmetic.h"
FOUR_TO_FOUR = """
inputs = [{ type = "float32", shape = [4] }]
outputs = [{ type = "float32", shape = [4] }]
"""
SMALL = """
void predict(const float *x, float *y) {
  float mean = (x[0] + x[1] + x[2]) / 3;
  y[0] = 640 * x[0];
  y[1] = 1e-6f * x[1];
  y[2] = 1e-9f * x[2];
  y[3] = (x[0] - mean) + (x[1] - mean) + (x[2] - mean);
}
"""
SMALL_REFERENCE = """
def predict(x):
    return [640 * x[0], 1e-6 * x[1], 1e-9 * x[2], (x[:3] - x[:3].mean())[::-1].sum() / 3]
"""


def outputs(project):
    result = run(project)
    return result.verdicts["outputs"].status, told(result, "outputs")


def forget_held_outputs(project):
    """Make the baseline one that an earlier hil recorded."""
    [path] = project.root.glob("suites/net/baselines/*")
    stored = json.loads(path.read_text())
    del stored["held_outputs"]
    path.write_text(json.dumps(stored))


def scale_weights(path, factor):
    model = onnx.load(path)
    tensor = next(x for x in model.graph.initializer if len(x.dims) > 1)
    weights = numpy_helper.to_array(tensor)
    scaled = (weights * factor).astype(weights.dtype)
    tensor.CopyFrom(numpy_helper.from_array(scaled, tensor.name))
    save(model, path)


def test_a_changed_model_that_nothing_scores_is_not_judged(project):
    project.add_model("net", small_graph())
    recorded(project)
    project.add_model("net", small_graph(width=7))
    result = run(project)
    assert (result.fails(strict=True), result.verdicts["outputs"].status) == (
        True,
        "not comparable",
    )
    text = told(result, "outputs")
    assert "the model has changed, and nothing scores it: output 0 moved on 8 of 8" in text
    assert ", by up to " in text

    forget_held_outputs(project)
    assert "the baseline holds no outputs that could show how far" in outputs(project)[1]
    project.add_model("net", small_graph())
    assert not run(project).fails(strict=True)


@pytest.mark.slow
def test_two_swapped_stages_are_not_judged(project):
    project.write(CODE, "void add(const int *x, int *y) { *y = *x % 99 + 1; }\n")
    project.append(CODE, "void twice(const int *x, int *y) { *y = *x % 99 * 2; }")
    project.write(PYTHON, "import numpy as np\nadd = lambda x: np.fmod(x, 99) + 1\n")
    project.append(PYTHON, "twice = lambda x: np.fmod(x, 99) * 2")
    tensor = '{ type = "int32", shape = 1 }'
    add, twice = (
        f'[[stages]]\nsources = ["net.c"]\nfunction = "{name}"\nreference = "reference.py:{name}"\n'
        f"inputs = {tensor}\noutputs = {tensor}\n"
        for name in ("add", "twice")
    )
    project.write(SETTINGS, add + twice)
    recorded(project)
    project.write(SETTINGS, twice + add)
    status, text = outputs(project)
    assert (status, "nothing scores it: output 0 moved on" in text) == ("not comparable", True)


def test_a_function_whose_reference_changed_with_it_is_not_judged(project):
    add_function(project)
    recorded(project, samples=40)
    project.edit(CODE, "exp(x[2] * 1.5) / x[3]", "expf(x[2] * 1.5f) * (1 / x[3])")
    project.edit(PYTHON, "np.exp(x[2] * 1.5) / x[3]", "np.exp(x[2]) ** 1.5 / x[3]")
    assert run(project, samples=40).verdicts["outputs"].status == "passed"

    project.edit(CODE, "x[0] + x[1]", "x[0]")
    project.edit(PYTHON, "x[0] + x[1]", "x[0]")
    status, text = outputs(project)
    assert (status, "the code with its reference has changed" in text) == ("not comparable", True)


@pytest.mark.parametrize("reference", [SMALL_REFERENCE, ""], ids=["a reference", "none"])
def test_an_element_is_held_to_its_own_values_unless_they_are_rounding_errors(project, reference):
    add_function(project, SMALL, FOUR_TO_FOUR, reference)
    recorded(project)
    project.edit(CODE, "(x[0] - mean) + (x[1] - mean) + (x[2] - mean)", "0 * mean")
    assert outputs(project)[0] == "passed"

    project.edit(CODE, "1e-9f", "0.8e-9f")
    status, text = outputs(project)
    assert (status, "output 0[2] is " in text) == ("regressed", True)
    project.edit(CODE, "1e-6f", "0")
    assert "output 0[1] is " in outputs(project)[1]

    project.edit(SETTINGS, "[model]", "tolerance.outputs = { absolute = 1e-4 }\n[model]")
    assert outputs(project)[0] == "passed"


@pytest.mark.slow
def test_scores_are_not_hidden_by_the_pixels_beside_them(project):
    scales = np.array([6400, 4800, 0.5, 0.5], np.float32)
    save(model_of([node("Mul", "x,k", "y")], [1, 4], k=scales), project.root / "suites/net/n.onnx")
    source = """void predict(const float *x, float *y) {
      y[0] = 6400 * x[0], y[1] = 4800 * x[1], y[2] = 0.5f * x[2], y[3] = 0.4f * x[3];
    }"""
    add_function(project, source, f'reference = "n.onnx"\n{FOUR_TO_FOUR}', "")
    status, text = outputs(project)
    assert (status, "output 0[3] is " in text) == ("regressed", True)


def test_code_with_a_loose_reference_must_repeat_its_baseline(project):
    nodes = [node("QuantizeLinear", "x,s,z", "q"), node("DequantizeLinear", "q,s,z", "y")]
    model = model_of(nodes, [1, 4], s=np.float32(0.25), z=np.int8(0))
    save(model, project.root / "suites/net/n.onnx")
    source = """#include <math.h>
    void predict(const float *x, float *y) {
      for (int at = 0; at < 4; at++) y[at] = 0.25f * rintf(x[at] * 4);
    }"""
    add_function(project, source, f'reference = "n.onnx"\n{FOUR_TO_FOUR}', "")
    recorded(project)
    project.edit(CODE, "0.25f", "0.275f")
    result = run(project)
    assert (result.measurement.mismatches, result.verdicts["outputs"].status) == (0, "regressed")
    assert "the reference allows more than this" in told(result, "outputs")

    project.edit(SETTINGS, "[model]", "tolerance.outputs = { absolute = 0.5 }\n[model]")
    assert outputs(project)[0] == "passed"


@pytest.mark.slow
def test_other_weights_in_a_quantised_onnx_model_are_not_judged(project):
    path = copy_exported("digits_qdq", project.root / "suites/net")
    project.write(SETTINGS, f'model = "{path.name}"')
    recorded(project)
    assert outputs(project)[0] == "passed"
    scale_weights(path, 0.9)
    status, text = outputs(project)
    assert (status, "nothing scores it: output 0 moved on" in text) == ("not comparable", True)


@pytest.mark.slow
def test_without_the_wheel_a_stage_must_repeat_its_baseline(project, monkeypatch):
    monkeypatch.setattr(host, "has_wheel", lambda: False)
    project.add_model("net", small_graph())
    project.write(CODE, "void blank(const signed char *x, signed char *y) { *y = 1; }")
    last = 'sources = ["net.c"]\nfunction = "blank"\noutputs = { type = "int8", shape = 1 }'
    project.write(SETTINGS, f'[[stages]]\nmodel = "model.tflite"\n[[stages]]\n{last}')
    recorded(project)
    assert outputs(project)[0] == "no reference"
    project.plant(KERNEL, "int32_t sum = 0;", "int32_t sum = 9000;")
    status, text = outputs(project)
    assert (status, "output 0 of stage model moved on 8 of 8" in text) == ("regressed", True)


def test_what_a_baseline_holds_is_bounded():
    tensors, count = load_model(EXPORTED / "digits_dynamo.onnx").inputs, 2 * held.MOST_SAMPLES
    rows = np.random.default_rng(0).random((count, 1, tensors[0].size), np.float32)
    sent = [(row.tobytes(),) for row in rows]
    inputs = [f"{at:016x}" for at in range(count)]
    assert len(json.dumps(held_outputs(tensors, "", inputs, sent, inputs))) < 100_000
