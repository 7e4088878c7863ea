"""The runtime `tflm`. Most of it needs a library for a Cortex-M4 with hard floats."""

import json
import os
import shutil
import struct
import subprocess

import pytest

from hil import InputError, SubjectError, run_benchmark, run_model
from hil.config.project import Project
from hil.devices.protocols.batches import FEWEST_SAMPLES
from hil.engines.table import build_image
from hil.models.seeded import seeded_input
from hil.models.table import load_model
from hil.system.paths import SHIPPED
from support.running import KEYWORD, TFLM_FIGURES, assert_same_as_wheel, running

needs_library = pytest.mark.skipif(
    not os.environ.get("HIL_TFLM_LIB"),
    reason="needs a TFLM library: set HIL_TFLM_LIB and HIL_TFLM_ROOT",
)
M4 = "-mthumb -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16"
OTHER_MODELS = [
    "arm_rnnoise_int8",
    "audio_preprocessor_int8",
    "dtln_noise_suppression",
    "hello_world_float",
    "hello_world_int8",
    "keyword_scrambled_8bit",
    "mcunet_detection_int8",
    "mlperf_streaming_ww_int8",
    "mnist_lstm_int8",
    "mww_okay_nabu_v2",
]


@pytest.mark.parametrize(
    ("flags", "symbols", "message"),
    [
        ("-mthumb -mcpu=cortex-m4", "", "its float ABI is soft, and the board's is hard"),
        ("-mthumb -mcpu=cortex-m55 -mfloat-abi=hard", "", r"built for Armv8\.1-M"),
        ("-mthumb -mcpu=cortex-m7 -mfloat-abi=hard", "", "it needs a larger FPU"),
        ("-mcpu=cortex-a7", "", "not built for a Cortex-M"),
        (M4, "int other;", "not a TFLM library"),
        (M4, "int MicroInterpreter, TfLiteIntArrayCreate;", "without TF_LITE_STATIC_MEMORY"),
        (M4, "int MicroInterpreter;", "built without CMSIS_NN, unlike the runtime's flags"),
    ],
)
def test_a_library_that_does_not_match_gets_one_message(project, model, flags, symbols, message):
    for header in (
        "tensorflow/lite/micro/micro_interpreter.h",
        "third_party/flatbuffers/flatbuffers.h",
    ):
        project.write(f"tflm/{header}", "")
    project.write("a.c", symbols)
    command = f"arm-none-eabi-gcc {flags} -c a.c && arm-none-eabi-ar rc lib.a a.o"
    subprocess.run(command, shell=True, cwd=project.root, check=True)
    settings = 'tflm_lib = "lib.a"\ntflm_root = "tflm"\nflags = ["-DCMSIS_NN"]'
    project.write("hil.toml", f"[runtimes.mine]\n{settings}")
    with pytest.raises(InputError, match=message):
        build_image(load_model(model), Project.find(project.root).target(runtime="mine"))


def test_with_no_library_the_message_says_how_to_name_one(project, model):
    project.env |= {"HIL_TFLM_LIB": ""}
    outcome = project.hil("run", model, "--runtime", "tflm")
    assert (outcome.status, "HIL_TFLM_LIB" in outcome.text) == (3, True)
    assert "own instructions (https://github.com/tensorflow/tflite-micro/" in outcome.text
    assert M4 in outcome.text


@needs_library
@pytest.mark.parametrize("name", [*TFLM_FIGURES, *OTHER_MODELS])
def test_an_upstream_model_gives_the_wheels_outputs_at_the_known_cost(name, assets):
    measurement = run_model(assets / f"models/{name}.tflite", runtime="tflm", samples=3)
    assert measurement.mismatches == 0, measurement.reference_notes
    assert 0 < measurement.arena_persistent_bytes < measurement.arena_bytes
    assert None not in [layer.ticks for layer in measurement.layers]
    if name in TFLM_FIGURES:
        kernels = (
            "cmsis" if "CMSIS_NN" in measurement.provenance["library defines"] else "reference"
        )
        found = (measurement.latency.median, measurement.arena_bytes)
        assert found == pytest.approx(TFLM_FIGURES[name][kernels], rel=0.02)


@needs_library
def test_every_layer_and_a_stateful_sequence_equal_the_wheels(assets):
    assert_same_as_wheel(assets / "models/keyword_scrambled.tflite", runtime="tflm")


@pytest.fixture(params=[-128, 0], ids="starting at {}".format)
def wake_word(request, assets, tmp_path):
    """Its variables start at their zero point, -128, which TFLM's own reset happens to give."""
    model = load_model(assets / "models/mww_okay_nabu_v2.tflite")
    content = model.content
    for tensor in (tensor for layer in model.inner_layers for tensor in layer.constants):
        length, values = struct.pack("<I", tensor.size), struct.pack("b", request.param)
        assert length + tensor.data in content
        content = content.replace(length + tensor.data, length + values * tensor.size)
    (path := tmp_path / "wake_word.tflite").write_bytes(content)
    return path


@needs_library
def test_a_reset_restores_resource_variables_and_keeps_the_inputs(wake_word):
    with running(wake_word, runtime="tflm") as device, running(wake_word, "host") as wheel:
        inputs = [seeded_input(device.image.model, seed) for seed in range(4)]
        for first in inputs:
            for step, content in enumerate([first, *inputs]):
                got, want = (x.infer_bytes(content, keep_state=step > 0) for x in (device, wheel))
                assert got == want, f"inference {step}"
            # The one output says little about the inputs and the state, but the layers' do.
            assert device.layer_checksums(first, 0) == wheel.layer_checksums(first, 0)


@needs_library
def test_each_sample_of_a_batch_starts_from_the_initial_variables(wake_word):
    measurement = run_model(wake_word, runtime="tflm", samples=2 * FEWEST_SAMPLES)
    assert measurement.mismatches == 0, measurement.reference_notes
    assert b"verb=reserve" in measurement.serial_log
    assert b"verb=batch" in measurement.serial_log


@needs_library
def test_person_detection_runs_on_a_twin(assets):
    model = assets / "models/person_detect.tflite"
    assert (
        run_model(model, "nucleo-f429zi", runtime="tflm", virtual=True, samples=2).mismatches == 0
    )


@needs_library
def test_all_operators_cost_flash_and_no_time(project, model, monkeypatch):
    project.write("hil.toml", '[runtimes.all]\noperators = "all"')
    monkeypatch.chdir(project.root)
    few, every = (run_model(model, runtime=name, samples=1) for name in ("tflm", "all"))
    assert every.flash_bytes > 2 * few.flash_bytes
    assert every.latency == few.latency


@needs_library
@pytest.mark.parametrize("size", [16, 1000])
def test_tflms_own_message_says_what_the_arena_lacks(model, size):
    with (
        running(model, runtime="tflm") as device,
        pytest.raises(SubjectError, match=r"arena too small: it needs at least [\d,]+ bytes"),
    ):
        device.init(size)


def measured(project, name, board=None, samples=None):
    (project.root / "hil.toml").touch()
    runtime, folder = "tflm", project.root / "suites" / name
    result = run_benchmark(folder, board, runtime=runtime, virtual=True, samples=samples)
    assert result.failure is None, result.failure
    return result.measurement


@needs_library
def test_the_audio_preprocessor_as_a_stage_answers_as_it_does_on_the_host(project, assets):
    shutil.copytree(SHIPPED / "examples/micro_speech", project.root / "suites/staged")
    project.add_suite("tflm_micro_speech")
    staged, plain = (measured(project, x, samples=24) for x in ("staged", "tflm_micro_speech"))
    assert staged.mismatches == 0, staged.reference_notes
    assert [sent[0] for sent in staged.outputs] == [sent[0] for sent in plain.outputs]
    assert [(x.name, x.answer) for x in staged.samples] == [
        (x.name, x.answer) for x in plain.samples
    ]
    assert {"yes", "no"} < {sample.answer for sample in staged.samples}
    front_end, network = (stage.latency.median for stage in staged.stages)
    assert network == pytest.approx(plain.latency.median, rel=0.01)
    assert staged.latency.median == pytest.approx(front_end + network, rel=0.001)


@needs_library
@pytest.mark.parametrize(
    "names",
    [
        ("keyword", "person_detect"),
        ("mww_okay_nabu_v2", "keyword_scrambled", "micro_speech_quantized"),
    ],
    ids="+".join,
)
def test_models_in_one_image_stack_their_persistent_parts_and_share_scratch(project, assets, names):
    for name in names:
        path = KEYWORD if name == "keyword" else assets / f"models/{name}.tflite"
        project.write(f"suites/{name}/benchmark.toml", f'model = "{path}"')
    alone = [measured(project, name, samples=2) for name in names]
    others = json.dumps([f"../{name}" for name in names[1:]])
    project.append(f"suites/{names[0]}/benchmark.toml", f"beside = {others}")
    both = measured(project, names[0], samples=2)
    assert both.mismatches == 0, both.reference_notes
    assert [x.arena_bytes for x in both.alone] == [x.arena_bytes for x in alone]
    assert both.arena_bytes - both.arena_persistent_bytes == max(
        x.arena_bytes - x.arena_persistent_bytes for x in alone
    )
    # The allocator's own objects are there only once.
    saved = sum(x.arena_persistent_bytes for x in alone) - both.arena_persistent_bytes
    assert 0 < saved < 200 * (len(names) - 1)
    assert both.latency.median == pytest.approx(alone[0].latency.median, rel=0.001)

    outcome = project.hil("arena", f"suites/{names[0]}", "--runtime", "tflm", "--json")
    found = json.loads(outcome.stdout)
    assert found["reported"] == both.arena_bytes
    assert both.arena_bytes <= found["smallest"] < sum(x.arena_bytes for x in alone)


SMOOTHER = """
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <vector>

static std::vector<float> weights(500, 0.5f);

extern "C" void smooth(const float *in, int8_t *out) {
  auto *copy = static_cast<float *>(malloc(3000));
  for (int at = 0; at < 750; at++) copy[at] = in[at % 4] * weights[at % 500];
  asm volatile("" : : "r"(copy) : "memory");
  *out = static_cast<int8_t>(std::lround(100 * std::tanh(std::accumulate(copy, copy + 4, 0.0))));
  free(copy);
}
"""
SMOOTHED_SINE = """
[[stages]]
sources = ["smooth.cc"]
function = "smooth"
inputs = [{ type = "float32", shape = [4] }]
outputs = [{ type = "int8", shape = [1] }]
reference = "reference.py:smooth"

[[stages]]
model = "assets:models/hello_world_int8.tflite"
"""


@needs_library
@pytest.mark.parametrize("board", ["mps2-an386", "nucleo-f429zi"])
def test_a_stage_with_a_heap_and_cxx_runs_ahead_of_a_model(project, assets, board):
    reference = "import numpy as np\ndef smooth(x): return np.round(100 * np.tanh(x.sum() / 2))"
    project.write("suites/sine/smooth.cc", SMOOTHER)
    project.write("suites/sine/reference.py", reference)
    project.write("suites/sine/benchmark.toml", SMOOTHED_SINE)
    measurement = measured(project, "sine", board, samples=2 * FEWEST_SAMPLES)
    assert measurement.mismatches == 0, measurement.reference_notes
    assert len(set(measurement.outputs)) > 1
    assert 5000 <= measurement.heap_bytes < 5100
