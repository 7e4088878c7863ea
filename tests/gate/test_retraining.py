"""A retrained model may cost what the team has said. Changed code may not."""

import shutil
import sys
from pathlib import Path

import pytest

from hil.config.benchmark import Definition
from hil.errors import InputError
from hil.gate.verdict import Status
from hil.measurement import SampleResult, Score
from hil.system.paths import SHIPPED
from hil.tools.export_harness import export_harness
from support import classifier, functions
from support.results import measured, samples, verdicts

ALLOWED = {"latency": "10%", "flash": "5%"}
KERNEL = "source firmware/runtime/builtin/conv.c"
FOREST = "suites/digits/train.py"


def model(weights="a", ticks=1_000_000, wrong=range(20), facts=(), **changes):
    provenance = {"model": weights, "plan": weights, KERNEL: "1", **dict(facts)}
    return measured([ticks], provenance=provenance, **{"samples": samples(200, wrong)} | changes)


def red(judged):
    return {str(metric) for metric in judged if judged[metric].status is Status.REGRESSED}


@pytest.mark.parametrize(
    ("wrong", "word", "regressed"),
    [
        (range(15), "better", set()),
        (range(1, 21), "the same", set()),
        (range(30), "worse", {"accuracy"}),
    ],
)
def test_the_summary_says_how_it_compares_with_the_evidence(wrong, word, regressed):
    judged = verdicts(model("b", 1_050_000, wrong), model(), retrained=ALLOWED)
    assert red(judged) == regressed
    now_right, now_wrong = len({*range(20)} - {*wrong}), len({*wrong} - {*range(20)})
    told = judged["accuracy"].retraining
    assert told.startswith(f"the retrained model is {word}: accuracy 90.0% -> ")
    assert f"{now_right} are now right and {now_wrong} now wrong (p = " in told
    assert told.endswith("It costs +5% of latency (10% allowed)")


def test_one_worse_score_makes_it_worse_whatever_the_others_do():
    def scored(weights, wrong, error):
        scores = {"error": Score(value=error, better="lower", is_share=False)}
        return model(weights, wrong=wrong, scores=scores)

    told = verdicts(scored("b", (), 3), scored("a", range(20), 2), retrained={})["accuracy"]
    assert "is worse: accuracy 90.0% -> 100.0%; error 2 -> 3" in told.retraining


@pytest.mark.parametrize(
    ("now", "settings", "regressed"),
    [
        (model("b", 1_110_000), {}, {"latency"}),
        (model("b", arena_bytes=1001), {}, {"arena"}),
        (model("b", 1_050_000), {"budget": {"latency_instructions": 1_040_000}}, {"latency"}),
        (model("a", 1_002_000, facts={KERNEL: "2"}), {}, {"latency"}),
        (model("b", 1_110_000, facts={KERNEL: "2"}), {}, {"latency"}),
    ],
    ids=["too slow", "not allowed", "budget", "kernel", "both and too slow"],
)
def test_what_is_red_all_the_same(now, settings, regressed):
    assert red(verdicts(now, model(), retrained=ALLOWED, **settings)) == regressed


@pytest.mark.parametrize("key", [KERNEL, "compiler flags"])
def test_a_change_of_code_cannot_hide_behind_a_retraining_that_was_never_recorded(key):
    judged = verdicts(model("b", 1_050_000, facts={key: "2"}), model(), retrained=ALLOWED)
    assert judged["latency"].status is Status.NOT_COMPARABLE
    assert f"besides the model, {key.removeprefix('source ')} changed" in judged["latency"].summary
    assert judged["flash"].status is Status.PASSED


def test_more_data_and_the_kernel_of_a_new_operator_belong_to_the_retraining():
    facts = {"source firmware/runtime/builtin/add.c": "1", "samples": "210 x"}
    now = model("b", 1_050_000, facts=facts, samples=samples(210, range(20)))
    judged = verdicts(now, model(), retrained=ALLOWED)
    assert all(gap.asked for verdict in judged.values() for gap in verdict.unjudged)
    fewer = verdicts(model("b", samples=samples(180, first=20)), model(), retrained=ALLOWED)
    assert fewer["accuracy"].status is Status.NOT_COMPARABLE


def test_files_that_name_nothing_are_not_passed_over():
    judged = verdicts(model(), model(), retrained={"files": "forrest.h"})
    assert "the image is not made from any forrest.h" in judged["outputs"].summary


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        ({"model": {"function": "f", "sources": "f.c"}}, "name the sources that training writes"),
        ({"firmware": {"image": "a.elf", "end": "done"}}, "only by its `reference`"),
    ],
)
def test_a_table_that_could_never_apply_is_refused(subject, words):
    with pytest.raises(InputError, match=words):
        Definition.parse(subject | {"retrained": ALLOWED}, "benchmark.toml")


def differing(*places, count=100, **changes):
    own = [SampleResult(name=f"s{at}", matches=at not in places, ticks=1) for at in range(count)]
    return model(samples=own, **changes)


@pytest.mark.parametrize(
    ("now", "status", "words"),
    [
        (
            differing(3, 7),
            "passed",
            "differ from the reference, as 3% may: s3, s7",
        ),
        (differing(3, 7, count=10, is_subset=True, left_out=90), "passed", "2 of 10 samples"),
        (differing(3, 8), "regressed", "samples: s8"),
        (differing(1, 2, 9, weights="b"), "passed", "s1, s2, s9"),
        (differing(1, 2, 3, 4, weights="b"), "regressed", "on 4 of 100 samples, and 3% may"),
    ],
    ids=["same", "subset", "another sample", "another model", "too many"],
)
def test_a_share_of_the_samples_may_differ_from_the_reference(now, status, words):
    verdict = verdicts(now, differing(3, 7), tolerance={"mismatches": "3%"})["outputs"]
    assert verdict.status == status
    assert words in "\n".join([verdict.summary, verdict.basis, *verdict.details])


def test_a_retrained_file_is_green_in_pytest_and_its_summary_says_better(project):
    project.write("suites/net/rows.csv", classifier.rows(classifier.examples(40)))
    settings = '[data]\npath = "rows.csv"\n'
    project.add_model("net", classifier.classifier((1, 0, 2, 3)), settings)
    functions.recorded(project)
    project.add_model("net", classifier.classifier(idle_layers=1), settings)
    assert "[retrained] in benchmark.toml says once" in functions.run(project).retraining
    allowed = 'latency = "150%"\narena = 64\nflash = "5%"\nram = "20%"'
    project.append("suites/net/benchmark.toml", f"[retrained]\n{allowed}")
    outcome = project.pytest("--hil-strict")
    told = "the retrained model is better: accuracy 50.0% -> 100.0%; of 40 samples 20 are now right"
    assert (outcome.status, told in outcome.text) == (0, True), outcome.text
    assert told in project.hil("report", "--markdown", "-").text
    assert told.replace(">", "&gt;") in (project.root / "reports/html/latest.html").read_text()


LOOKUP = """\
#include "hil/serve.h"
const float weights[] = {[0 ... 1] = WEIGHT, [SIZE] = 0};
volatile const int size = SIZE;
const char *volatile name;
static float in[1], out[1];
static void infer(void) {
  name = "a string behind the weights";
  for (volatile int at = 0; at < ROUNDS; at++) continue;
  out[0] = 0;
  for (int at = 0; at < size; at++) out[0] += in[0] * weights[at];
}
int main(void) { hil_input(in); hil_output(out); hil_serve_function(infer); }
"""


def test_in_an_image_of_the_users_code_cannot_hide_behind_the_model(project, monkeypatch):
    """The second edit leaves every function as long as it was."""
    shutil.copytree(SHIPPED / "examples/own-firmware", project.root, dirs_exist_ok=True)
    export_harness(project.root / "third_party/hil")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    folder = next(project.root.glob("suites/*/reference.py")).parent
    project.append(folder / "benchmark.toml", '[retrained]\nlatency = "50%"\nflash = "50%"')

    def run(weight, size, rounds, **options):
        project.write("main.c", f"enum {{ WEIGHT = {weight}, SIZE = {size}, ROUNDS = {rounds} }};")
        project.append("main.c", LOOKUP)
        project.write(folder / "reference.py", f"def predict(x):\n    return x * {2 * weight}")
        return functions.run(project, folder.name, **options).verdicts["latency"]

    run(1, 100, 100, update_baseline=True)
    retrained = run(2, 120, 100)
    assert (retrained.status, retrained.value > 1.05 * retrained.baseline) == ("passed", True)
    both = run(2, 120, 110)
    assert both.status is Status.NOT_COMPARABLE
    assert "the image's machine code changed too" in both.summary


@pytest.mark.parametrize(
    ("now", "before", "words"),
    [({}, {}, "name an ELF file"), ({"machine code": "1"}, {}, "the baseline does not say")],
)
def test_an_image_whose_code_is_not_known_is_not_comparable(now, before, words):
    retrained = model("b", 1_050_000, facts={"image": "2"} | now)
    judged = verdicts(retrained, model(facts={"image": "1"} | before), retrained=ALLOWED)
    assert judged["latency"].status is Status.NOT_COMPARABLE
    assert words in judged["latency"].summary


def test_a_week_with_emlearns_forest_and_scikit_learn(project, monkeypatch):
    """Leaves of several classes give ties, which the two libraries break otherwise."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    folder = shutil.copytree(SHIPPED / "examples/emlearn", project.root / "suites/digits")
    project.edit(FOREST, "Classifier(10, ", "Classifier(10, max_depth=9, ")
    project.edit("suites/digits/benchmark.toml", '"90%"', '"80%"')
    # Training takes longer than a run, so it is done only when train.py has changed.
    project.edit("suites/digits/benchmark.toml", '["python3", "train.py"]', '["make"]')
    project.write("suites/digits/Makefile", "generated/forest.h: train.py\n\tpython3 train.py")

    def run(**options):
        return functions.run(project, "digits", **options)

    assert "outputs differ from the host reference" in run(update_baseline=True).refusal
    project.append("suites/digits/benchmark.toml", '[tolerance]\nmismatches = "8%"')
    listed = run(update_baseline=True).verdicts["outputs"]
    assert (listed.status, "as 8% may: " in listed.basis) == (Status.PASSED, True)

    project.edit(FOREST, "max_depth=9, random_state=0", "max_depth=9, random_state=1")
    retrained = run()
    assert not retrained.fails(strict=True), retrained.verdicts
    assert retrained.retraining.startswith("the retrained model is ")
    project.edit("suites/digits/benchmark.toml", 'reference = "train.py:predict"', "")
    assert not run().fails(strict=True)

    assert run(update_baseline=True).recorded
    code = (folder / "predict.c").read_text()
    slower = "{ for (volatile int at = 0; at < 2; at++) continue; *digit"
    (folder / "predict.c").write_text(code.replace("{ *digit", slower))
    assert red(run().verdicts) == {"latency"}
    (folder / "predict.c").write_text(code.replace("64);", "64) & 7;"))
    assert "outputs" in red(run().verdicts)
