"""A .tflite model on a machine that has no host reference."""

import pytest

from hil.devices.emulators import host
from support import classifier
from support.functions import recorded, run, told
from support.project import INVOKE
from support.running import small_graph

KERNEL = "firmware/runtime/builtin/arithmetic.h"
RUNTIME = "firmware/runtime/builtin/runtime.c"


def test_the_same_model_must_repeat_the_outputs_of_its_baseline(project, monkeypatch):
    monkeypatch.setattr(host, "has_wheel", lambda: False)
    project.add_model("net", small_graph())
    recorded(project)
    result = run(project)
    assert result.verdicts["outputs"].status == "no reference"
    assert "Python 3.11 to 3.13" in told(result, "outputs")

    project.plant(KERNEL, "int32_t sum = 0;", "int32_t sum = 9000;")
    result = run(project)
    assert result.verdicts["outputs"].status == "regressed"
    assert "differ from those stored with the baseline on 8 of 8" in told(result, "outputs")

    project.add_model("net", small_graph(width=7))
    assert run(project).verdicts["outputs"].status == "no reference"


def with_rows(project, graph, settings=""):
    project.write("suites/net/rows.csv", classifier.rows(classifier.examples(100)))
    project.add_model("net", graph, f'{settings}\n[data]\npath = "rows.csv"')


def spoil_a_late_sample(project, measurement, mask):
    """Flip bits of the output of the one sample whose input has the last of all the digests."""
    at = max(range(100), key=lambda at: measurement.samples[at].input_digest)
    condition = " && ".join(
        f"((uint8_t *)hil_runtime_output(0).data)[{place}] == {byte}"
        for place, byte in enumerate(measurement.outputs[at][0])
    )
    spoilt = f"""static bool invoke(void);
    {INVOKE}
      invoke();
      if ({condition}) ((uint8_t *)hil_runtime_output(0).data)[2] ^= {mask};
      return true;
    }}
    static bool invoke(void) {{"""
    project.plant(RUNTIME, INVOKE, spoilt)
    return measurement.samples[at].name


@pytest.mark.parametrize(
    "graph",
    [pytest.param(classifier.classifier, marks=pytest.mark.slow), classifier.float_classifier],
)
def test_a_wrong_output_is_red_on_a_sample_whose_values_are_not_stored(project, monkeypatch, graph):
    with_rows(project, graph())
    name = spoil_a_late_sample(project, recorded(project), 16)
    monkeypatch.setattr(host, "has_wheel", lambda: False)
    verdict = run(project).verdicts["outputs"]
    assert (verdict.status, f"samples: {name}" in verdict.details) == ("regressed", True)


def test_a_sample_that_may_differ_must_repeat_itself_and_excuses_no_other(project, monkeypatch):
    with_rows(project, classifier.classifier(), 'tolerance.mismatches = "3%"')
    spoil_a_late_sample(project, run(project).measurement, 16)
    assert recorded(project).mismatches == 1

    monkeypatch.setattr(host, "has_wheel", lambda: False)
    project.append("suites/net/rows.csv", classifier.rows(classifier.examples(4, seed=1)))
    assert "can check 4 of 104 samples" in run(project).verdicts["outputs"].summary
    project.edit(RUNTIME, "^= 16", "^= 8")
    assert run(project).verdicts["outputs"].status == "regressed"
