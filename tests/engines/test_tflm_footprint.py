"""TFLM's needs, worked out from a model's file and held against a real TFLM on a Cortex-M4."""

import numpy as np
import pytest

from hil import run_model
from hil.engines.tflm.footprint import Kernels, footprint
from hil.models.offline_plan import offline_plan
from hil.models.table import load_model
from hil.system.paths import SHIPPED
from support.ethos_u import convolutions, vela
from support.running import TFLM_FIGURES

# What `hil run MODEL --runtime tflm` reported on mps2-an386, with the reference kernels.
MEASURED = {
    "suites/keyword/model.tflite": 22_772,
    "suites/person_detection/model.tflite": 82_164,
    "tests/engines/models/conv1d.tflite": 1_572,
    "tests/engines/models/int16.tflite": 3_248,
    "tests/engines/models/streaming.tflite": 1_252,
    "tests/engines/models/bilinear.tflite": 580,
}


@pytest.mark.parametrize("name", MEASURED)
def test_the_arena_is_that_of_a_32_bit_core(name):
    found = footprint(load_model(SHIPPED / name))
    assert found.arena_bytes == pytest.approx(MEASURED[name], abs=32)
    assert found.uncounted == ()


def test_the_scratch_buffers_of_cmsis_nn_are_counted_for_each_kind_of_core(tmp_path):
    """The figures are those of `hil run` on mps2-an386 and mps3-an547, with CMSIS-NN 4ab83cc3."""
    wide = convolutions((1,), side=4, channels=128).save(tmp_path / "m.tflite")
    keyword = SHIPPED / "suites/keyword/model.tflite"
    for path, kernels, arena in (
        (wide, Kernels.CMSIS_NN, 10_164),
        (keyword, Kernels.CMSIS_NN, 22_820),
        (keyword, Kernels.HELIUM, 27_348),
    ):
        assert footprint(load_model(path), kernels).arena_bytes == pytest.approx(arena, abs=64)


def test_a_plan_in_the_file_is_followed_as_the_wheel_follows_it(tmp_path):
    """Vela leaves both layers to the CPU, and writes a plan. Its output is then moved far out."""
    path, _ = vela(convolutions((5, 5), side=64).save(tmp_path / "m.tflite"))
    model = load_model(path)
    assert footprint(model, Kernels.CMSIS_NN).arena_bytes == pytest.approx(35_140, abs=32)
    before = footprint(model).arena_bytes, run_model(path, "host").arena_bytes

    offsets = [offline_plan(model).get(tensor, -1) for tensor in model.tensors]
    old = np.array(offsets, "<i4").tobytes()
    offsets[model.tensors.index(model.outputs[0])] = 100_000
    path.write_bytes(model.content.replace(old, np.array(offsets, "<i4").tobytes()))
    after = footprint(load_model(path)).arena_bytes, run_model(path, "host").arena_bytes
    assert after[0] - before[0] == after[1] - before[1] > 60_000

    # TFLM refuses a plan that is for another number of tensors.
    right, wrong = (np.array([count], "<i4").tobytes() for count in (len(offsets), 2))
    path.write_bytes(model.content.replace(right + old, wrong + old))
    assert footprint(load_model(path)) is None


def upstream(assets, name):
    return footprint(load_model(assets / "models" / f"{name}.tflite"))


@pytest.mark.slow
@pytest.mark.parametrize("name", TFLM_FIGURES)
def test_the_arena_of_each_upstream_model_is_near(assets, name):
    assert upstream(assets, name).arena_bytes == pytest.approx(
        TFLM_FIGURES[name]["reference"][1], abs=32
    )


@pytest.mark.slow
def test_operators_whose_buffers_are_not_counted_are_named(assets):
    assert "SignalRfft" in upstream(assets, "audio_preprocessor_int8").uncounted
