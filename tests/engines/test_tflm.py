"""The runtime `tflm`. Most of it needs a library for a Cortex-M4 with hard floats."""

import os
import struct
import subprocess

import pytest

from hil import InputError, SubjectError, run_model
from hil.config.project import Project
from hil.devices.protocols.batches import FEWEST_SAMPLES
from hil.engines.table import build_image
from hil.models.seeded import seeded_input
from hil.models.table import load_model
from support.running import TFLM_FIGURES, assert_same_as_wheel, running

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
