"""Stages that run one after another on the device, and models that share an image."""

import shutil

import pytest

from hil.config.benchmark import load_benchmark
from hil.devices.emulators import host
from hil.errors import InputError
from hil.models.table import load_model
from hil.system.paths import SHIPPED
from support import layers
from support.functions import FOUR_TO_TWO, NET, add_function, recorded, run, told
from support.graph import Graph
from support.project import INVOKE, RUNTIME
from support.running import small_graph

pytestmark = pytest.mark.same_folder

SETTINGS, CODE = "suites/chain/benchmark.toml", "suites/chain/stages.c"
STAGES = """
[[stages]]
name = "front"
sources = ["stages.c"]
function = "differences"
reset = "forget"
inputs = [{ type = "int16", shape = [6] }]
outputs = [{ type = "int8", shape = [3] }]
stride = 4
reference = "stages.py:differences"

[[stages]]
model = "small.tflite"

[[stages]]
sources = ["stages.c"]
function = "decide"
outputs = [{ type = "uint8", shape = [1] }]
"""
SOURCE = """
#include <stdint.h>
static int8_t last;
void forget(void) { last = 0; }
void differences(const int16_t *x, int8_t *y) {
  for (volatile int left = 20; left; left--) continue;
  for (int at = 0; at < 3; at++) y[at] = (int8_t)((x[2 * at] - x[2 * at + 1]) >> 10) ^ last;
  last = y[0];
}
void decide(const int8_t *scores, uint8_t *best) {
  for (volatile int left = 10; left; left--) continue;
  *best = 0;
  for (int at = 1; at < 4; at++) if (scores[at] > scores[*best]) *best = at;
}
"""
REFERENCE = """
import numpy as np
last = np.zeros(1, np.int8)
def reset():
    last[0] = 0
def differences(x):
    y = ((x[::2].astype(int) - x[1::2]) >> 10).astype(np.int8) ^ last
    last[0] = y[0]
    return y
"""


@pytest.fixture
def chain(project):
    """A front end on 64 windows, a model, and a decision that has no reference."""
    project.write(SETTINGS, STAGES)
    project.write(CODE, SOURCE)
    project.write("suites/chain/stages.py", REFERENCE)
    small_graph().save(project.root / "suites/chain/small.tflite")
    return project


def test_each_stage_has_its_time_its_layers_and_its_reference(chain, monkeypatch):
    m = recorded(chain, "chain", samples=20)
    assert (m.runtime, m.mismatches, len(m.outputs[0])) == ("builtin", 0, 1)
    assert [(stage.name, stage.reference) for stage in m.stages] == [
        ("front", "stages.py:differences"),
        ("small", "small.tflite"),
        ("decide", ""),
    ]
    assert sum(x.latency.median for x in m.stages) == pytest.approx(m.latency.median, abs=100)
    assert [layer.op for layer in m.layers][:2] == ["front/differences", "small/CONV_2D"]
    monkeypatch.setattr(host, "has_wheel", lambda: False)
    result = run(chain, "chain", samples=20)
    assert result.status == "passed"
    assert "stage decide has no `reference`" in result.verdicts["outputs"].basis
    (chain.root / "suites/chain/expected.json").unlink()
    assert run(chain, "chain").verdicts["outputs"].status == "no reference"


def test_a_slower_stage_is_red_although_the_whole_is_faster(chain):
    recorded(chain, "chain")
    chain.edit(CODE, "left = 10", "left = 30")
    chain.edit(CODE, "left = 20", "left = 2")
    result = run(chain, "chain")
    verdict = result.verdicts["latency"]
    assert (verdict.status, verdict.value < verdict.baseline) == ("regressed", True)
    assert verdict.summary.startswith("stage decide regressed")
    assert "stage front improved" in told(result, "latency")
    assert "what changed: source suites/chain/stages.c" in told(result, "latency")


@pytest.mark.slow
def test_the_page_lists_the_stages_and_the_models_of_an_image(chain):
    chain.add_model("small", small_graph())
    chain.edit(SETTINGS, "[[stages]]", 'beside = ["../small"]\n[[stages]]')
    outcome = chain.pytest("--update-baselines", "--hil-benchmark", "chain")
    assert (outcome.status, "in separate images (chain " in outcome.text) == (0, True)
    pages = "".join(path.read_text() for path in (chain.root / "reports/html").rglob("*.html"))
    cell = '<td data-label="outputs held against">stages.py:differences'
    wanted = ["<h3>Stages", cell, "<th>small alone", "<th>together"]
    assert [text for text in wanted if text not in pages] == []


@pytest.mark.slow
def test_an_onnx_model_is_a_stage(project):
    shutil.copytree(SHIPPED / "tests/models/cases/onnx", project.root / "suites/chain")
    project.write(
        CODE,
        """void scale(const unsigned char *x, float *y) {
          for (int at = 0; at < 64; at++) y[at] = x[at] / 255.0f;
        }""",
    )
    front = 'sources = ["stages.c"]\nfunction = "scale"\ninputs = { type = "uint8", shape = 64 }'
    project.write(SETTINGS, f'[[stages]]\n{front}\n[[stages]]\nmodel = "digits_script.onnx"')
    m = recorded(project, "chain")
    assert (m.runtime, m.mismatches) == ("emx-onnx-cgen", 0)
    assert [layer.op for layer in m.layers][:2] == ["scale", "digits_script/Conv"]


@pytest.mark.slow
def test_a_wake_word_keeps_its_state_through_the_stages(project, assets):
    project.write(CODE, "void decide(const unsigned char *x, float *y) { *y = *x / 256.0f; }")
    project.write("suites/chain/stages.py", "def decide(x):\n    return x / 256")
    project.write(
        SETTINGS,
        """
        [[stages]]
        model = "assets:models/mww_okay_nabu_v2.tflite"
        [[stages]]
        sources = ["stages.c"]
        function = "decide"
        outputs = { type = "float32", shape = 1 }
        reference = "stages.py:decide"
        [data]
        path = "assets:data/wake_words"
        classes = ["okay_nabu"]
        [preprocess]
        micro_frontend = true
        [score]
        kind = "stream"
        threshold = 0.97
        average = 0.15
        """,
    )
    m = recorded(project, "chain")
    assert (m.mismatches, m.stream.said, m.stream.missed, m.stream.false_alarms) == (0, 3, 0, 0)


@pytest.mark.slow
def test_the_examples_front_end_serves_mlperfs_model_on_real_speech(project, assets):
    shutil.copytree(SHIPPED / "examples/pipeline", project.root / "suites/chain")
    [tensor] = load_model(assets / "models/mlperf_kws_int8.tflite").inputs
    steps = f"scale = {tensor.scale}, zero_point = {tensor.zero_point}"
    project.edit(SETTINGS, "scale = 0.1241236, zero_point = -60", steps)
    project.edit("suites/chain/mfcc.c", "0.1241236", str(tensor.scale))
    project.edit("suites/chain/mfcc.c", "(-60)", str(tensor.zero_point))
    project.edit(SETTINGS, "../../suites/keyword/model", "assets:models/mlperf_kws_int8")
    project.edit(SETTINGS, '"clips"', '"assets:data/speech_commands"')
    project.append(SETTINGS, '[preprocess]\nnormalise = "peak"')
    m = recorded(project, "chain", samples=120)
    print(f"{m.accuracy:.1%} of {len(m.samples)}")
    assert (m.mismatches, m.accuracy > 0.85) == (0, True)


def test_a_stage_that_has_gone_is_not_judged_and_is_said_to_be(chain):
    recorded(chain, "chain")
    chain.edit(SETTINGS, 'function = "decide"', 'function = "decide"\nname = "verdict"')
    gaps = list(map(str, run(chain, "chain").unjudged))
    assert "stage decide: the baseline has it, and this run does not" in gaps
    assert "stage verdict: it has no baseline yet" in gaps


def test_a_stage_has_a_budget_which_a_board_can_change(chain):
    chain.edit(SETTINGS, "stride = 4", "stride = 4\nbudget.latency_instructions = 100")
    chain.edit(SETTINGS, 'small.tflite"', 'small.tflite"\nbudget.latency_ms = 1')
    assert "stage front is over its budget" in run(chain, "chain", update_baseline=True).refusal
    chain.append(SETTINGS, "[board.mps2-an386.budget.stages.front]\nlatency_instructions = 99_000")
    result = run(chain, "chain", update_baseline=True)
    assert list(map(str, result.unjudged)) == [
        "budget.latency_ms of stage small: this device counts instructions"
    ]
    assert result.recorded


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("last = y[0]", "last = y[1]", "stage front: seed 0: output 0["),
        ("> scores[*best]", "< scores[*best]", "stage decide: seed 0: output 0[0] is "),
    ],
)
def test_wrong_outputs_name_their_stage_and_no_other(chain, old, new, message):
    recorded(chain, "chain")
    chain.edit(CODE, old, new)
    text = told(run(chain, "chain"), "outputs")
    assert (message in text, "stage small" in text) == (True, False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("stride = 4", "", "front gives int8 3, but stage small takes int8 1x8x8x3. To run front"),
        ('"int8", shape = [3]', '"int8", shape = [5]', "front gives int8 38x5, but stage small"),
        ('"int8", shape = [3]', '"int8", shape = [3], scale = 7', "front gives scale 7 and"),
        ('outputs = [{ type = "uint8", shape = [1] }]', "", "declare the `outputs` of decide"),
    ],
)
def test_stages_that_do_not_fit_together_are_named(chain, old, new, message):
    chain.edit(SETTINGS, old, new)
    assert message in run(chain, "chain").failure.message


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"front"', '"small"', "two stages are called small"),
        ("[[stages]]", "budget.stages.frnt.latency_ms = 1\n[[stages]]", "Did you mean front"),
        ('small.tflite"', 'small.tflite"\ninit = "start"', "a `model` takes no `init`"),
    ],
)
def test_a_bad_table_of_stages_is_refused(chain, old, new, message):
    chain.edit(SETTINGS, old, new)
    with pytest.raises(InputError, match=message):
        load_benchmark(chain.root / "suites/chain")


def stateful(seed):
    g = Graph(seed)
    layers.svdf(g, g.input([1, 16]))
    return g


@pytest.fixture
def doorbell(project):
    project.add_model("one", stateful(1), 'beside = ["../two", "../small"]')
    project.add_model("two", stateful(2))
    project.add_model("small", small_graph())
    return project


def test_models_stack_their_states_and_share_their_scratch(doorbell):
    result = run(doorbell, "one", update_baseline=True)
    m, apart = result.measurement, [recorded(doorbell, name) for name in ("two", "small")]
    assert [(x.benchmark, x.arena_bytes, x.flash_bytes, x.ram_bytes) for x in m.alone[1:]] == [
        (x.benchmark, x.arena_bytes, x.flash_bytes, x.ram_bytes) for x in apart
    ]
    assert m.arena_persistent_bytes > apart[0].arena_persistent_bytes > 0
    assert m.arena_bytes == m.arena_persistent_bytes + apart[1].arena_bytes
    total = sum(alone.flash_bytes for alone in m.alone)
    assert max(alone.flash_bytes for alone in m.alone) < m.flash_bytes < total
    assert f"against {total:,} in separate images" in result.verdicts["flash"].basis
    assert m.mismatches == 0

    doorbell.add_model("small", small_graph(width=16))
    assert "what changed: the model small beside it" in told(run(doorbell, "one"), "arena")


def test_a_model_that_tramples_anothers_state_is_caught(doorbell):
    spill = "if (plan->layer_count == 4) for (int at = 0; at < 64; at++) arena[at] = 77;"
    doorbell.plant(RUNTIME, INVOKE, f"{INVOKE} if (plan->persistent_bytes) {{ {spill} }}")
    message = run(doorbell, "one").failure.message
    assert message.startswith("one gives other outputs in turn with two, small than it does alone")


@pytest.mark.slow
def test_two_functions_of_one_name_share_an_image_with_a_model(project):
    add_function(project, top='beside = ["../other", "../small"]')
    add_function(project, NET.replace("1.5", "2.5"), FOUR_TO_TWO, None, "other")
    project.add_model("small", small_graph())
    m = recorded(project)
    assert (m.runtime, m.mismatches, len(m.alone)) == ("builtin", 0, 3)


@pytest.mark.parametrize(
    ("name", "message"), [("../nothing", "is no folder with a"), (".", "is there already")]
)
def test_a_wrong_neighbour_is_named(project, name, message):
    project.add_model("one", small_graph(), f'beside = ["{name}"]')
    outcome = project.pytest()
    assert (outcome.status, f"`beside` names {name}, which {message}" in outcome.text) == (4, True)


def test_what_is_reserved_counts_in_the_budgets_and_in_the_fit(project):
    project.add_model("one", small_graph())
    m, settings = recorded(project, "one"), "suites/one/benchmark.toml"
    project.append(settings, f"budget.ram_bytes = {m.ram_bytes + 1000}\nreserve.ram = 1000")
    assert run(project, "one").status == "passed"
    project.edit(settings, "ram = 1000", "ram = 1001")
    text = told(run(project, "one"), "ram")
    assert ("RAM is over its budget" in text, "1,001 bytes are reserved" in text) == (True, True)

    project.append(settings, f"reserve.flash = {(4 << 20) - m.flash_bytes + 5}")
    wanted = "does not fit: it needs 5 bytes more flash than the board's 4,194,304"
    assert wanted in run(project, "one").failure.message
    inspected = project.hil("inspect", "suites/one", "--board", "mps2-an386")
    assert (inspected.status, wanted in inspected.text) == (1, True)


def test_the_example_hears_keywords_in_raw_audio(project):
    project.add_suite("keyword")
    shutil.copytree(SHIPPED / "examples/pipeline", project.root / "examples/pipeline")
    outcome = project.hil("run", "examples/pipeline", "--samples", "2")
    assert (outcome.status, "outputs  equal" in outcome.text) == (0, True), outcome.text
    assert [
        name for name in ("mfcc", "keyword", "decision") if f"\n{name} " not in outcome.text
    ] == []
