"""Models that are C functions, on the emulator and on twins."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from hil.config.benchmark import load_benchmark
from hil.errors import InputError
from hil.system.paths import SHIPPED
from support.functions import FOUR_TO_TWO, NET, add_function, recorded, run, told
from support.graph import Graph

pytestmark = pytest.mark.same_folder

SOURCE, SETTINGS = "suites/net/net.c", "suites/net/benchmark.toml"
SLOW_START = "{\n  for (volatile int left = 200; left; left--) continue;"

BUSY = """
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include "hil/mark.h"
static float *hidden;
static int calls;
void set_up(void) {
  volatile char table[3000];
  for (int at = 0; at < 3000; at++) table[at] = 1;
  hidden = malloc(5000);
  printf("ready %d\\n", table[7]);
  errno = rand() >= 0 ? 0 : 1;
}
void forget(void) { calls = errno; }
void predict(const void *in, void *out) {
  const float *x = in;
  float *y = out;
  for (int at = 0; at < 2; at++) {
    hil_mark("hidden");
    hidden[at] = tanhf(x[0] + x[1]);
  }
  hil_mark("head");
  y[0] = hidden[1] + calls++;
  y[1] = exp(x[2] * 1.5) / x[3];
}
"""


def test_a_function_gets_all_that_a_model_gets(project):
    rows = np.random.default_rng(0).uniform(0.2, 1, (20, 4))
    labels = np.exp(rows[:, 2] * 1.5) / rows[:, 3] > np.tanh(rows[:, 0] + rows[:, 1])
    lines = [f"{','.join(map(str, x))},{int(y)}\n" for x, y in zip(rows, labels, strict=True)]
    project.write("suites/net/rows.csv", "a,b,c,d,label\n" + "".join(lines))
    add_function(project, keys=f'{FOUR_TO_TWO}[data]\npath = "rows.csv"\nclasses = ["a", "b"]')
    assert project.pytest("--update-baselines").status == 0
    assert (project.root / "suites/net/baselines/mps2-an386.c.json").exists()

    project.edit(SOURCE, "{", SLOW_START)
    outcome = project.pytest("--hil-strict")
    assert "test_latency" in outcome.red
    assert "what changed: source suites/net/net.c" in outcome.text
    [result] = project.last_run().results
    assert (result.measurement.accuracy, result.measurement.mismatches) == (1, 0)
    assert result.command == "pytest --board mps2-an386 --runtime c --hil-benchmark net"

    project.edit(SOURCE, "1.5", "1.51")
    wrong = run(project, runtime="c", update_baseline=True)
    assert "outputs differ from the host reference on 20 of 20" in wrong.refusal


@pytest.mark.parametrize(
    "board",
    ["mps2-an386", "esp32s3", pytest.param("esp32c3", marks=pytest.mark.slow)],
)
def test_the_heap_and_the_stack_of_set_up_are_ram_and_marks_are_layers(project, board):
    add_function(project, BUSY, f'init = "set_up"\nreset = "forget"{FOUR_TO_TWO}')
    m = recorded(project, board=board)
    assert (m.mismatches, b"ready 1" in m.serial_log) == (0, True)
    assert 5000 <= m.heap_bytes < 7000
    assert m.stack_bytes > 3000 > m.stack_bytes - m.set_up_stack_bytes
    assert m.ram_bytes > m.heap_bytes + m.stack_bytes + m.arena_bytes
    assert [layer.op for layer in m.layers][:2] == ["hidden", "head"]
    assert sum(layer.ticks for layer in m.layers) == pytest.approx(m.latency.median, rel=0.05)
    if board == "mps2-an386":
        assert '"smallest": 24, "reported": 24' in project.hil("arena", "suites/net", "--json").text
        project.edit(SOURCE, "5000", "9000")
        project.edit(SOURCE, "table[3000]", "table[4000]")
        text = told(run(project), "ram")
        assert "the heap +4,000" in text
        assert "the stack of set-up +1,000" in text


def test_with_no_reference_the_baseline_is_one_and_the_result_says_so(project):
    add_function(project, reference=None)
    assert run(project).verdicts["outputs"].status == "no baseline"
    recorded(project)
    verdict = run(project).verdicts["outputs"]
    assert (verdict.status, verdict.is_basis_news) == ("passed", True)
    assert "the outputs stored with the baseline are the reference" in verdict.basis
    assert "the baseline has none for 2 samples" in told(run(project, samples=10), "outputs")

    project.edit(SOURCE, "1.5", "1.51")
    text = told(run(project), "outputs")
    assert "outputs differ from those stored with the baseline on 8 of 8 samples" in text
    assert "seed 0: output 0[1] is " in text
    accepted = run(project, update_baseline=True)
    assert "outputs stored -> stored: CHANGED on 8 samples" in map(str, accepted.changes)
    assert run(project).status == "passed"


SEVERAL = """
inputs = [{ type = "int8", shape = [3], scale = 0.5 }, { type = "double", shape = 2 }]
outputs = [{ type = "int16", shape = [1] }, { type = "float32", shape = [2] }]
"""
BODY = "{ *sum = a[0] + a[1] + a[2]; y[0] = b[0] * a[0]; y[1] = b[1]; }"
EACH = f"void each(const int8_t *a, const double *b, int16_t *sum, float *y) {BODY}"


@pytest.mark.parametrize(
    "wrapper",
    [
        EACH.replace("each", "predict"),
        EACH
        + """struct in { int8_t a[3]; double b[2]; }; struct out { int16_t sum; float y[2]; };
        void predict(const struct in *x, struct out *y) { each(x->a, x->b, &y->sum, y->y); }""",
        EACH + "void predict(const void **x, void **y) { each(x[0], x[1], y[0], y[1]); }",
    ],
    ids=["each", "packed", "lists"],
)
def test_several_tensors_are_passed_as_the_function_takes_them(project, wrapper):
    reference = "def predict(a, b):\n    return a.astype(int).sum(), [b[0] * a[0], b[1]]"
    add_function(project, f"#include <stdint.h>\n{wrapper}", SEVERAL, reference)
    assert run(project).measurement.mismatches == 0


def test_cxx_has_its_library_and_its_constructors_and_needs_no_extern_c(project):
    source = """
    #include <cmath>
    #include <vector>
    static std::vector<float> gains(1000, 1.5f);
    void predict(const float *x, float *y) {
      y[0] = std::tanh(x[0] + x[1]);
      y[1] = std::exp(x[2] * gains[999]) / x[3];
    }"""
    add_function(project, source)
    m = recorded(project)
    assert (m.mismatches, m.heap_bytes >= 4000) == (0, True)


def test_a_build_command_makes_a_library_and_its_changes_are_seen(project):
    project.write("suites/net/lib/inner.c", NET.replace("predict", "inner"))
    project.write("suites/net/api/inner.h", "void inner(const void *in, void *out);")
    project.write(
        "suites/net/make.sh",
        "arm-none-eabi-gcc -mthumb -mcpu=cortex-m4 -mfloat-abi=hard -O2 -c lib/inner.c &&"
        " arm-none-eabi-ar rcD $1.a inner.o",
    )
    keys = 'build = ["sh", "make.sh", "{board}"]\nlibraries = ["{board}.a"]\ninclude = "api"\n'
    source = '#include "inner.h"\nvoid predict(const void *x, void *y) { CALL(x, y); }'
    add_function(project, source, f'{keys}defines = {{ CALL = "inner" }}{FOUR_TO_TWO}')
    assert recorded(project).mismatches == 0
    project.edit("suites/net/lib/inner.c", "{", SLOW_START)
    assert "what changed: source suites/net/mps2-an386.a" in told(run(project), "latency")


def test_a_tflite_file_is_the_reference_of_a_function_in_other_types(project):
    g = Graph()
    x = g.input([1, 4], scale=0.05)
    g.op("RELU", [x], g.like(x, [1, 4]))
    source = """void predict(const float *x, float *y) {
      for (int at = 0; at < 4; at++) y[at] = x[at] > 0 ? x[at] : 0;
    }"""
    keys = f'reference = "relu.tflite"{FOUR_TO_TWO}'
    add_function(project, source, keys, None)
    g.save(project.root / "suites/net/relu.tflite")
    assert "declared as float32 2, but those of the reference" in run(project).failure.message
    project.edit(SETTINGS, "[2]", "[4]")
    assert recorded(project).mismatches == 0
    project.edit(SOURCE, ": 0;", ": x[at];")
    assert "(relu.tflite)" in told(run(project), "outputs")


def test_a_runtimes_flags_reach_the_function_under_a_name_of_its_own(project):
    add_function(project)
    project.write("hil.toml", '[runtimes.plain]\nflags = ["-O0"]')
    usual, plain, again = (run(project, runtime=name) for name in (None, "plain", "c-plain"))
    assert (usual.runtime, plain.runtime) == ("c", "c-plain")
    assert plain.failure is None
    assert usual.measurement.latency.median < plain.measurement.latency.median
    assert plain.measurement.build_id == again.measurement.build_id
    assert "Use another board" in run(project, board="host").failure.message


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (SOURCE, "y[1] =", "y[1] = y[4] =", "`predict` wrote past the end of its output 0, by 12"),
        (SOURCE, "void predict", "void other", "`function` is predict, but no source or library"),
        (SETTINGS, "inputs", 'reset = "forget"\ninputs', "`reset` is forget, but no source"),
        (SOURCE, "void *out", "void *out, int count", "`predict` takes 3 parameters"),
        (SOURCE, "void *out", "short *out", "declared as float32, but `predict` takes a pointer"),
        (SETTINGS, "[2]", "[3]", "gives 2 values for output 0, which is declared as float32 3"),
        (SETTINGS, "net.c", "nett.c", "`sources` names nett.c, but there is no such file"),
        (SOURCE, "y[0] =", "static int n; y[0] = n++ +", "Name a `reset` function"),
        (SETTINGS, "py:predict", "py", "name the function too"),
        (SOURCE, "y[0] =", "for (;;) *(void *volatile *)y = __builtin_malloc(99); y[0] =", "heap"),
    ],
)
def test_a_wrong_declaration_is_named(project, file, old, new, message):
    add_function(project)
    project.edit(file, old, new)
    if "short" in new:
        project.edit(SOURCE, "= out", "= (float *)out")
    assert message in run(project).failure.message


@pytest.mark.parametrize(
    "board",
    [
        "mps2-an386",
        *(
            pytest.param(board, marks=pytest.mark.slow)
            for board in ("mps2-an500", "mps3-an547", "nrf52840dk")
        ),
    ],
)
def test_a_frame_that_jumps_past_the_stack_is_caught(project, board):
    frame = "volatile float table[5000]; table[0] = x[3];\n  y[0] ="
    add_function(project, NET.replace("y[0] =", frame).replace("/ x[3]", "/ table[0]"))
    assert "stack overflow" in run(project, board=board).failure.message
    project.append(SETTINGS, "stack = 24_000")
    assert 20_000 < recorded(project, board=board).stack_bytes < 21_000


def test_one_plain_integer_is_the_number_of_a_class(project):
    project.write("suites/net/rows.csv", "x,label\n0,ash\n1,birch\n2,cedar\n2,ash\n-1,cedar\n")
    keys = 'inputs = { type = "float", shape = 1 }\noutputs = { type = "int8_t", shape = 1 }'
    source = "void predict(const float *x, signed char *y) { *y = (signed char)*x; }"
    add_function(project, source, f'{keys}\n[data]\npath = "rows.csv"', None)
    answers = [sample.answer for sample in run(project).measurement.samples]
    assert answers == ["ash", "birch", "cedar", "cedar", "no class"]


def test_values_that_a_function_never_writes_are_listed(project):
    add_function(project, keys=FOUR_TO_TWO.replace("[2]", "[5]"), reference=None)
    result = run(project, update_baseline=True)
    assert "`predict` never wrote the last 3 of the 5 values" in str(result.unjudged[0])


def test_a_missing_reference_is_named_with_the_file_that_names_it(project):
    add_function(project)
    project.edit(SETTINGS, "reference.py", "absent.py")
    assert "names absent.py:predict, but there is no file" in run(project).failure_message()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("function", "funktion", "unknown key model.funktion. Did you mean function?"),
        ("function =", "tags = []\nfunction =", "model.tags. Move tags to the top"),
        ("shape = [4]", "shape = [0]", "model.inputs.0.shape.0 = 0"),
        ("shape = [4]", "shape = [99999, 99999]", "over the limit"),
        ("shape = [4]", "shape = [4], scale = 2", "only integers take a `scale`"),
        ('"predict"', '"predict()"', "give only the function's name"),
        ('sources = ["net.c"]', "", "name the `sources` or `libraries`"),
    ],
)
def test_a_bad_table_is_refused_by_its_key(project, old, new, message):
    add_function(project)
    project.edit(SETTINGS, old, new)
    with pytest.raises(InputError) as raised:
        load_benchmark(project.root / "suites/net")
    assert message in str(raised.value)


@pytest.mark.slow
def test_bisect_and_compare_take_a_function(project):
    add_function(project)
    first = project.commit("Add the net")
    assert project.pytest("--update-baselines").status == 0
    project.commit("Record it")
    project.edit(SOURCE, "{", SLOW_START)
    project.commit("Slow it down")
    project.write("notes.txt", "")
    project.commit("Add notes")
    project.pytest()
    found = project.hil("bisect", first, "HEAD", "--benchmark", "net")
    assert "Slow it down" in found.stdout, found.text
    assert "latency regressed" in project.hil("compare", first, "HEAD").text


def test_the_emlearn_example_trains_a_classifier_and_gates_it(project, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    shutil.copytree(SHIPPED / "examples/emlearn", project.root / "suites/digits")
    m = recorded(project, "digits")
    assert (m.mismatches, m.references, m.accuracy > 0.9) == (0, ("train.py:predict",), True)


@pytest.mark.parametrize("board", ["mps2-an386", pytest.param("esp32s3", marks=pytest.mark.slow)])
def test_a_stack_overflow_names_its_function_and_its_sample(project, board):
    source = """
    __attribute__((noinline)) static float deep(float x) {
      volatile float table[5000];
      table[0] = x;
      return table[0];
    }
    void predict(const float *x, float *y) { y[0] = x[0] == 1234 ? deep(x[1]) : 0; }
    """
    add_function(project, source, reference="", top='data.path = "rows.npy"')
    rows = np.zeros((60, 4), np.float32)
    rows[41, 0] = 1234
    np.save(project.root / "suites/net/rows.npy", rows)
    message = run(project, board=board).failure.message
    assert re.match(r"crashed: stack overflow in (predict|deep)", message)
    assert re.search(r"frame is that of deep \(.*net.c:2\), with 20,0\d\d bytes", message)
    assert message.endswith("It failed on sample row 42.")
