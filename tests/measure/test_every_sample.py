"""The time, stack and heap of every sample, of set-up, and of the models beside."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hil import run_benchmark
from hil.devices.protocols.costs import costs_in
from hil.logs.records import Record
from hil.measure.dialects.harness.survey import without_interrupts
from support.functions import add_function, recorded, run, told

pytestmark = pytest.mark.same_folder

SOURCE = """
#include <stdlib.h>
#include <string.h>
static void spin(int rounds) { for (volatile int i = 0; i < rounds; i++) continue; }
__attribute__((noinline)) static void dive(void) { volatile char deep[3000]; deep[0] = 1; }
static void *volatile block;
void start(void) { /* start */ }
void predict(const void *in, void *out) {
  const float *x = in;
  float *y = out;
  int is_rare = x[0] == 17;
  y[0] = x[1];
  y[1] = -x[1];
  /* before */
  spin(100);
  /* after */
}
"""
KEYS = """
init = "start"
inputs = [{ type = "float32", shape = [2] }]
outputs = [{ type = "float32", shape = [2] }]
[data]
path = "rows.csv"
"""
REFERENCE = "def predict(x):\n    return [x[1], -x[1]]\n"
FILE = "suites/net/net.c"
SHORTCUT = "static float last[2]; if (!memcmp(last, x, 8)) return; memcpy(last, x, 8);"


def rows(numbers):
    return "a,b,label\n" + "".join(f"{n},{1 - n % 2 * 2},{n % 2}\n" for n in numbers)


def add_net(project, name="net", top=""):
    add_function(project, SOURCE, KEYS, REFERENCE, name, top)
    project.write(f"suites/{name}/rows.csv", rows(range(40)))


@pytest.fixture
def net(project):
    add_net(project)
    return project


def plant(project, code, mark="after", file=FILE):
    project.edit(file, f"/* {mark} */", f"{code} /* {mark} */")


def as_format_2(project):
    [path] = project.root.glob("suites/net/baselines/*.json")
    stored = json.loads(path.read_text())
    worst = stored.pop("worst")
    for key in ("stack", "heap"):
        stored[f"{key}_bytes"] -= worst[key]["value"]
        stored["ram_bytes"] -= worst[key]["value"]
    stored["latency"] = worst["shortcut"] or stored["latency"]
    path.write_text(json.dumps(stored | {"format": 2, "timed_samples": ""}))


def test_one_slow_and_deep_sample_is_red_named_and_profiled(net):
    before = recorded(net)
    assert {sample.ticks for sample in before.samples} == {before.latency.median}
    assert (before.worst.ram_bytes, before.worst_functions) == (0, ())
    plant(net, "if (is_rare) { spin(5000); dive(); }")
    result = run(net, update_baseline=False)
    slow = max(result.measurement.samples, key=lambda sample: sample.ticks)
    assert (slow, slow.ticks > 40 * before.latency.median) == (result.measurement.samples[17], True)
    assert "the worst latency regressed" in (text := told(result, "latency"))
    assert f"the slowest is sample {slow.name}" in text
    assert "function spin (suites/net/net.c:4" in text
    assert f"on sample {slow.name}" in told(result, "ram")
    assert 2900 < result.measurement.stack_bytes - before.stack_bytes < 3100
    assert f"the slowest is sample {slow.name}" in net.hil("run", "suites/net").stdout


@pytest.mark.parametrize(
    ("place", "now", "metric", "words"),
    [
        ("n == 999", "n == 8", "latency", "the worst latency regressed"),
        ("n == 999", "n == 60", "latency", "the worst latency regressed"),
        ("n == 999", "n == 1", "latency", "set-up regressed"),
        ("/* start */", "spin(5000);", "latency", "set-up regressed"),
        ("x[0] == 999", "x[0] == 17", "ram", "the heap reaches 5,0"),
    ],
)
def test_what_hides_from_the_seeded_input_is_red(net, place, now, metric, words):
    plant(net, "static int n; if (++n == 999) spin(5000);")
    plant(net, "if (x[0] == 999) free(block = malloc(5000));")
    recorded(net)
    net.edit(FILE, place, now)
    result = run(net)
    assert result.verdicts[metric].status == "regressed"
    assert words in told(result, metric)


def test_a_constructor_is_set_up(net):
    recorded(net)
    net.append(FILE, "__attribute__((constructor)) static void early(void) { spin(5000); }")
    assert "set-up regressed" in told(run(net), "latency")


def test_slower_samples_under_the_same_worst_are_red(net):
    plant(net, "if (is_rare) spin(5000); if (x[0] > 30) spin(10);")
    recorded(net)
    net.edit(FILE, "spin(10);", "spin(900);")
    assert "the samples' mean latency regressed" in told(run(net), "latency")


def test_a_leak_on_the_samples_fails_and_memory_that_is_kept_once_does_not(net):
    plant(net, "if (x[0] > 5 && !block) block = malloc(24);")
    assert recorded(net).worst.heap.value >= 24
    net.edit(FILE, " && !block", "")
    assert "the heap leaks: it grew on 34 of 40 calls" in run(net).failure.message


@pytest.mark.parametrize("board", ["mps2-an386", pytest.param("esp32s3", marks=pytest.mark.slow)])
def test_a_leak_into_memory_that_was_freed_fails_and_a_changing_buffer_does_not(net, board):
    net.edit(FILE, "/* start */", "block = malloc(30000); free(block); block = 0;")
    plant(net, "free(block); block = malloc(100 + 40 * ((int)x[0] & 3));")
    folder = net.root / "suites/net"
    assert run_benchmark(folder, board, virtual=True).failure is None
    plant(net, "static void *volatile lost; if (is_rare) lost = malloc(24);", "before")
    assert "the heap leaks" in run_benchmark(folder, board, virtual=True).failure.message


def test_a_shortcut_for_a_repeated_input_is_no_gain(net):
    before = recorded(net)
    as_format_2(net)
    plant(net, f"{SHORTCUT} spin(10000);", "before")
    result = run(net)
    assert result.measurement.latency.median > 90 * before.latency.median
    assert "latency regressed" in told(result, "latency")
    assert "function spin" in told(result, "latency")

    recorded(net)
    as_format_2(net)
    assert not run(net).fails(strict=True)


def test_an_earlier_baseline_stays_green_but_its_budgets_hold_for_the_worst(net):
    plant(net, "if (is_rare) { spin(5000); dive(); }")
    worst = recorded(net)
    as_format_2(net)
    outcome = net.pytest("--hil-strict")
    outcome.assert_all_passed(5)
    assert outcome.text.count("the baseline is of an earlier hil. Record it again") == 1
    limits = f"latency_instructions = {worst.longest - 1}\nram_bytes = {worst.ram_bytes - 1}"
    net.append("suites/net/benchmark.toml", f"[budget]\n{limits}")
    result = run(net)
    assert "the worst latency is over its budget" in told(result, "latency")
    assert "RAM is over its budget" in told(result, "ram")
    assert "the stack reaches" in told(result, "ram")


def test_a_subset_neither_improves_nor_forgets_the_worst_and_new_samples_are_not_judged(net):
    plant(net, "if (is_rare) { spin(5000); dive(); } if (x[0] == 50) spin(9000);")
    whole = recorded(net)
    part = run(net, samples=2)
    assert part.measurement.worst.time.value < whole.worst.time.value / 10
    assert {part.verdicts[metric].status for metric in ("latency", "ram")} == {"passed"}
    recorded(net, samples=2)
    assert {run(net).verdicts[metric].status for metric in ("latency", "ram")} == {"passed"}

    net.write("suites/net/rows.csv", rows(range(51)))
    verdict = run(net).verdicts["latency"]
    assert verdict.status == "not comparable"
    assert "more than any that the baseline has measured" in verdict.summary


def test_the_stack_and_heap_of_a_neighbours_samples_count(project):
    add_net(project, top='beside = ["../other"]')
    add_net(project, "other")
    before = recorded(project)
    code = "if (is_rare) { dive(); free(block = malloc(5000)); }"
    plant(project, code, file="suites/other/net.c")
    result = run(project)
    assert result.measurement.ram_bytes - before.ram_bytes > 7900
    assert "of other, beside it" in told(result, "ram")


def test_a_stage_that_is_slow_on_one_sample_is_named_and_held_to_its_budget(project):
    add_net(project)
    project.write("suites/net/tail.c", SOURCE.replace("predict", "tail").replace("start", "begin"))
    tensors = KEYS.partition("[data]")[0].replace('init = "start"', "")
    stages = [
        f'[[stages]]\nname = "{name}"\nsources = ["{file}"]\nfunction = "{name}"\n{tensors}'
        for name, file in (("predict", "net.c"), ("tail", "tail.c"))
    ]
    project.write("suites/net/benchmark.toml", "\n".join([*stages, '[data]\npath = "rows.csv"']))
    plant(project, "if (is_rare) spin(300);")
    plant(project, "spin(900000);", file="suites/net/tail.c")
    before = recorded(project).worst.stages["predict"].value
    project.edit(FILE, "spin(300)", "spin(400)")
    assert "the worst latency of stage predict regressed" in told(run(project), "latency")
    budget = f"[budget.stages.predict]\nlatency_instructions = {before}"
    project.append("suites/net/benchmark.toml", budget)
    assert "of stage predict is over its budget" in told(run(project), "latency")


@given(st.lists(st.integers(0, 2**62) | st.just(7), min_size=1))
def test_a_list_of_costs_is_read_with_its_repeats_left_out(values):
    pairs = zip([None, *values], values, strict=False)
    text = ",".join("" if last == value else str(value) for last, value in pairs)
    costs = costs_in([Record(1, 1, "cost", dict.fromkeys(("ticks", "stack", "heap"), text))])
    assert costs.ticks.tolist() == costs.heap.tolist() == values


@pytest.mark.parametrize("slow", [1, 1.05, 3])
def test_interrupts_are_told_from_a_slow_sample_with_few_more_calls(slow):
    """The times are synthetic: 0.3% of noise, and an interrupt of up to 20% in one call of 20."""
    rng, calls = random.Random(0), []

    def measure(call):
        calls.append(call)
        factor = rng.gauss(1, 0.003) * (1 + rng.uniform(0.01, 0.2) * (rng.random() < 0.05))
        return np.array([round(1e6 * factor * (slow if call == 9 else 1))])

    for _ in range(200):
        ticks = without_interrupts(np.array(list(map(measure, range(120)))), measure, 0.01)
        assert ticks.max() == pytest.approx(1e6 * slow, rel=0.012)
        assert slow == 1 or ticks.argmax() == 9
    assert len(calls) < 1.12 * 200 * 120
