"""What ESP-IDF builds, on the ESP32-S3's twin.

The checkouts that COMPONENT_ROOT and ESP_NN_ROOT name take the place of Espressif's registry.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from hil.system.paths import SHIPPED
from support import layers
from support.ethos_u import convolutions
from support.graph import Graph
from support.own_idf import NETWORK, add_idf_project
from support.project import INVOKE, UserProject
from support.running import small_graph

pytestmark = pytest.mark.skipif(
    not os.environ.get("IDF_PATH"), reason="needs ESP-IDF: set IDF_PATH"
)
needs_esp_nn = pytest.mark.skipif(
    not os.environ.get("ESP_NN_ROOT"),
    reason="needs ESP-IDF and a checkout of esp-nn: set ESP_NN_ROOT",
)
TWIN = ("--board=esp32s3", "--virtual")


@pytest.fixture
def project(tmp_path):
    """A project whose runtime on the ESP32-S3 is `tflm`, at a path that ESP-IDF takes."""
    own = UserProject(tmp_path / "project")
    own.write("hil.toml", '[boards.esp32s3]\nruntime = "tflm"\n[runtimes.tflm]')
    for key in ("component_root", "esp_nn_root"):
        if folder := os.environ.get(key.upper()):
            own.append("hil.toml", f'{key} = "{folder}"')
    return own


def record_and_repeat(project, *options, tests=5):
    """Return the measurements of a strict run after recording. Its counts must be the same."""
    project.pytest(*TWIN, *options, "--update-baselines").assert_all_passed(tests)
    outcome = project.pytest(*TWIN, *options, "--hil-strict")
    outcome.assert_all_passed(tests)
    assert "stand-ins for the ROM's routines" in outcome.text
    for result in project.last_run().results:
        now, before = result.measurement, result.baseline
        assert (now.unit, now.mismatches, result.steps) == ("instructions", 0, ())
        assert now.latency.runs == (before.latency,) * 3
        assert now.ram_bytes == before.ram_bytes
    return [result.profiled for result in project.last_run().results]


def names(measurement):
    return [function.name for function in measurement.functions]


def test_tflm_runs_esp_nns_kernels_and_the_profile_names_them(project):
    project.add_suite("keyword")
    project.add_suite("person_detection")
    for measurement in record_and_repeat(project, tests=10):
        assert (measurement.runtime, measurement.provenance["ESP-NN"]) == ("tflm", "on")
        assert measurement.latency.median < 15e6
        assert names(measurement)[0].startswith("esp_nn_")
        assert "memcpy (in ROM)" in names(measurement)
        assert "SysTickIsrHandler" not in names(measurement)
        assert 1.1 < measurement.estimate.cycles / measurement.latency.median < 1.4


def estimated(project, *arguments):
    outcome = project.hil("estimate", *arguments, "--board=esp32s3", "--json")
    assert outcome.status == 0, outcome.text
    return {row["runtime"]: row for row in json.loads(outcome.stdout)}


@needs_esp_nn
def test_the_published_time_of_person_detect_is_in_its_range(project, assets):
    """ESP-NN's README has 47 ms, with the arena in internal RAM."""
    row = estimated(project, assets / "models/person_detect.tflite", "--max-ms=200")["tflm"]
    assert row["ms_low"] < 47 < row["ms_high"]
    assert (row["clock_mhz"], row["deadline"]) == (240, "meets")


def test_an_estimate_has_the_clock_and_the_flash_of_its_image(project):
    """The model streams more weights than the cache holds."""
    g = Graph()
    layers.dense(g, g.input([1, 512]), units=256)
    g.save(project.root / "m.tflite")
    slower = '["CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ_160=y", "CONFIG_ESPTOOLPY_FLASHMODE_DIO=y"]'
    project.append("hil.toml", f'[runtimes.slower]\nextends = "tflm"\nsdkconfig = {slower}')
    rows = estimated(project, "m.tflite", "--runtime=tflm", "--runtime=slower")
    for runtime, clock_mhz, bits_a_clock in (("tflm", 240, 4), ("slower", 160, 2)):
        streaming_ms = 512 * 256 * 8 / bits_a_clock / 80e3
        assert rows[runtime]["clock_mhz"] == clock_mhz
        assert streaming_ms < rows[runtime]["ms"] < 2 * streaming_ms


def test_an_arena_that_needs_psram_is_estimated_there_unless_the_runtime_says_where(project):
    convolutions((1,), side=192).save(project.root / "m.tflite")
    project.append("hil.toml", '[runtimes.inside]\nextends = "tflm"\narena = "internal"')
    rows = estimated(project, "m.tflite", "--runtime=tflm", "--runtime=inside", "--max-ms=9000")
    free, inside = rows["tflm"], rows["inside"]
    assert (free["fits"], free["needs_psram"], free["deadline"]) == (True, True, "meets")
    assert 'set arena = "psram" under [runtimes.tflm]' in free["reason"]
    assert (inside["fits"], inside["needs_psram"]) == (False, False)


def test_a_budget_of_milliseconds_is_judged(project):
    project.add_suite("keyword")
    [measurement] = record_and_repeat(project)
    budget = f"[board.esp32s3.budget]\nestimated_ms = {0.9 * measurement.estimate.ms}"
    project.append("suites/keyword/benchmark.toml", budget)
    assert project.pytest(*TWIN).red == {"test_latency"}


@pytest.mark.parametrize(
    "settings", ["", 'arena = "psram"', 'arena = "psram"\nsdkconfig = ["CONFIG_SPIRAM_MODE_OCT=y"]']
)
def test_builtin_runs_with_its_arena_in_each_kind_of_memory(project, settings):
    project.add_suite("keyword")
    project.append("hil.toml", f'[runtimes.own]\nextends = "builtin-idf"\n{settings}')
    [measurement] = record_and_repeat(project, "--runtime=own")
    assert measurement.provenance["arena"] == ("psram" if settings else "internal")


@pytest.mark.parametrize("runtime", ["tflm", "builtin-idf"])
def test_a_pipeline_with_functions_runs(project, runtime):
    project.add_suite("keyword")
    shutil.copytree(SHIPPED / "examples/pipeline", project.root / "suites/pipeline")
    [measurement] = record_and_repeat(project, f"--runtime={runtime}", "--hil-benchmark=pipeline")
    assert len(measurement.stages) == 3


FUNCTION = """
#include <math.h>
#include <stdlib.h>
void function(const void *in, void *out) {
  volatile float *copy = malloc(4000);
  copy[0] = ((const float *)in)[0];
  *(float *)out = (float)tanh(copy[0]) / sqrtf(2 + copy[0] * copy[0]);
  free((void *)copy);
}
"""
FUNCTION_SETTINGS = """
[model]
sources = ["function.c"]
function = "function"
inputs = [{ type = "float32", shape = [1] }]
outputs = [{ type = "float32", shape = [1] }]
reference = "reference.py:function"
"""


def test_a_function_has_its_heap_measured_and_its_crash_located(project):
    project.write("suites/f/function.c", FUNCTION)
    project.write("suites/f/benchmark.toml", FUNCTION_SETTINGS)
    project.write(
        "suites/f/reference.py",
        "import numpy as np\ndef function(x):\n    return np.tanh(x) / np.sqrt(2 + x * x)\n",
    )
    [measurement] = record_and_repeat(project)
    assert measurement.runtime == "c-idf"
    assert 4000 <= measurement.heap_bytes < 8000  # ESP-IDF's own constructors take some too.

    project.edit("suites/f/function.c", "4000", "5000")
    assert "test_footprint" in project.pytest(*TWIN).red
    [result] = project.last_run().results
    assert result.measurement.heap_bytes - measurement.heap_bytes == pytest.approx(1000, abs=128)

    project.edit("suites/f/function.c", "free(", "*(volatile int *)4 = 0;\n  free(")
    message = project.pytest(*TWIN).failed["test_latency[esp32s3-virtual-f]"]
    source = project.root / "suites/f/function.c"
    assert f"crashed: ESP panic (StoreProhibited) in function ({source}:8)" in message


REGIONS = """
#include "esp_heap_caps.h"
__attribute__((noinline)) static void borrow(size_t bytes, uint32_t kind) {
  heap_caps_free(heap_caps_malloc(bytes, kind));
}
__attribute__((constructor)) static void early(void) {
  volatile char deep[100];
  for (unsigned at = 0; at < sizeof deep; at++) deep[at] = 1;
  borrow(500, MALLOC_CAP_DMA);
}
void function(const void *in, void *out) {
  borrow(6000, MALLOC_CAP_DMA);
  *(float *)out = *(const float *)in;
}
"""


def test_the_heap_is_what_is_in_use_at_once_and_constructors_are_set_up(project):
    project.write("suites/f/function.c", REGIONS)
    project.write("suites/f/benchmark.toml", FUNCTION_SETTINGS)
    project.write("suites/f/reference.py", "def function(x):\n    return x\n")
    [before] = record_and_repeat(project)
    assert before.worst.time.value == pytest.approx(before.latency.median, rel=0.05)

    project.edit("suites/f/function.c", "*(float", "borrow(4000, MALLOC_CAP_RTCRAM);\n  *(float")
    project.edit("suites/f/function.c", "deep[100]", "deep[5000]")
    assert "test_footprint" in project.pytest(*TWIN).red
    after = project.last_run().results[0].measurement
    assert after.heap_bytes == before.heap_bytes >= 6000
    assert before.stack_bytes < 2000 < 5000 <= after.stack_bytes < 5500
    assert after.worst.set_up > before.worst.set_up + 3 * 4900

    project.edit("suites/f/function.c", "borrow(500,", "borrow(20000,")
    project.pytest(*TWIN)
    assert project.last_run().results[0].measurement.heap_bytes >= 20000

    project.edit("suites/f/function.c", "borrow(4000", "heap_caps_malloc(8")
    assert "the heap leaks" in project.pytest(*TWIN).failed["test_latency[esp32s3-virtual-f]"]


@needs_esp_nn
def test_the_fault_of_esp_nn_with_uneven_padding_is_red_and_its_layer_is_named(project):
    """esp-nn #31, which a release after 1.2.3 mends."""
    g = Graph()
    x = g.input([1, 49, 20, 16])
    for stride, size, taps in ((1, [49, 20], 1), (2, [25, 10], 3)):
        weights, bias, y = layers.weigh(g, x, [16, taps, taps, 16], 0, [1, *size, 16], 16 * taps**2)
        x = g.op("CONV_2D", [x, weights, bias], y, "Conv2DOptions", strideH=stride, strideW=stride)
    project.add_model("padded", g)
    outcome = project.pytest(*TWIN, "--update-baselines")
    assert "layer 1 CONV_2D" in outcome.failed["test_outputs[esp32s3-virtual-padded]"]


@needs_esp_nn
def test_bisect_finds_a_slowdown_in_a_checkout_of_esp_nn_under_any_name(project):
    fork = UserProject(project.root / "our-kernels-1.2")
    shutil.rmtree(fork.root)
    project.git("clone", "--quiet", os.environ["ESP_NN_ROOT"], fork.root)
    project.edit("hil.toml", os.environ["ESP_NN_ROOT"], fork.root.name)
    project.add_model("small", small_graph())
    source, commits = Path("src/convolution/esp_nn_conv_esp32s3.c"), []
    for at in range(4):
        fork.append(source, f"// {at}")
        if at == 1:
            start = "const uint16_t input_wd = input_dims->width;"
            text = (fork.root / source).read_text()
            idle = "for (volatile int i = 0; i < 500; i++) continue;"
            fork.write(source, text.replace(start, f"{start} {idle}"))
        commits.append(fork.commit(f"Change {at}"))
    outcome = project.hil("bisect", "HEAD~4", "HEAD", *TWIN, "--repo", fork.root.name)
    assert f"the first bad commit is:\n  {commits[1]} Change 1" in outcome.stdout, outcome.text
    assert "function esp_nn_conv_s8_esp32s3" in outcome.stdout


def test_a_users_own_project_runs_with_its_stamped_id_and_is_gated(project):
    add_idf_project(project)
    busy = "for (volatile int i = 0; i < 40000; i++) continue;"
    project.edit(NETWORK, INVOKE, INVOKE + busy)
    [measurement] = record_and_repeat(project)
    assert (measurement.accuracy, [layer.op for layer in measurement.layers]) == (
        1,
        ["slopes", "votes"],
    )
    project.edit(NETWORK, "40000", "40400")
    assert project.pytest(*TWIN).red == {"test_latency"}
