"""What the gate calls not comparable, nothing else divides."""

import html
import re

import pytest

from hil.gate.baseline import Baseline
from hil.gate.judge import Side, judge_sides
from hil.gate.limits import Tolerances
from hil.gate.metrics import Metric
from hil.gate.review import review
from hil.measurement import FunctionResult, Latency, Peak, Score, StageResult, WorstCase
from hil.report import overview
from hil.report.html import report_page
from hil.report.markdown import Setting, summary
from hil.report.terminal import comparison_text, results_tables
from hil.store.history import History
from hil.store.record import read_run
from hil.store.trends import trends
from support.results import layer, measured, result_of, store, verdicts
from support.traces import energy

CHANGE = re.compile(r"[-+]?30\.0+(%| pt| points)|\+[13]00,000|\+150,000")


def timed(scale=1.0, **changes):
    ticks = round(1_000_000 * scale)
    half = Latency(runs=(ticks // 2,))
    fields = {
        "unit": "cycles",
        "clock_hz": 64_000_000,
        "stages": [StageResult(name=name, latency=half) for name in ("front", "net")],
        "layers": [layer(0, ticks=ticks)],
        "worst": WorstCase(
            time=Peak(value=3 * ticks), set_up=ticks, stages={"net": Peak(value=2 * ticks)}
        ),
    }
    return measured([ticks], **fields | changes)


def drawing(scale=1.0, **changes):
    found = energy(30 * scale, **changes)
    worst = WorstCase(time=Peak(value=1), figures={"energy_uj": Peak(value=900 * scale)})
    return measured(worst=worst).with_energy(found)


def scored(scale=1.0, **changes):
    scores = {name: Score(value=1.8 - scale) for name in ("AUC", "recall")}
    return measured(samples=[], **{"scores": scores, "split": "test"} | changes)


CASES = {
    "clock": (Metric.LATENCY, timed, {"clock_hz": 128_000_000}),
    "unit": (Metric.LATENCY, timed, {"unit": "microseconds", "clock_hz": None}),
    "supply": (Metric.ENERGY, drawing, {"volts": 1.8}),
    "meter": (Metric.ENERGY, drawing, {"is_synthetic": True}),
    "split": (Metric.ACCURACY, scored, {"split": "all"}),
}


def everything_told(now, before, folder):
    result = result_of(now, before)
    run = read_run(store(folder, 1, result))
    compared = result.changed(verdicts=judge_sides(Side(before), Side(now), Tolerances()))
    page = report_page(overview.of_run(run)).decode()
    return {
        "gate": "\n".join(map(result.message, result.verdicts.values())),
        "review": "\n".join(map(str, review(Baseline.of(before), now))),
        "terminal": results_tables([result]),
        "markdown": summary(overview.of_run(run), Setting()),
        "page": html.unescape(re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", page)),
        "comparison": comparison_text(result_of(before), compared, ["a", "b"]),
    }


@pytest.mark.parametrize(("metric", "make", "changes"), CASES.values(), ids=CASES)
def test_no_report_shows_a_change_across_other_conditions(metric, make, changes, tmp_path):
    for place, text in everything_told(make(1.3), make(), tmp_path / "alike").items():
        assert CHANGE.search(text), place
    assert verdicts(make(1.3, **changes), make())[metric].status == "not comparable"
    told = everything_told(make(1.3, **changes), make(), tmp_path / "other")
    for place, text in told.items():
        assert not CHANGE.search(text), (place, text)
    assert "NOT COMPARED, because" in told["review"]


@pytest.mark.parametrize(("metric", "make", "changes"), CASES.values(), ids=CASES)
def test_a_trend_has_only_the_runs_that_are_like_its_last(metric, make, changes, tmp_path):
    for night in range(6):
        store(tmp_path, night, result_of(make(1.3, **changes) if night < 3 else make(), make()))
    found, *_ = trends(History([tmp_path]).columns, metric)
    assert (found.values > 0).tolist() == [False] * 3 + [True] * 3
    assert not found.steps


def test_a_supply_that_wanders_a_little_is_the_same(tmp_path):
    assert verdicts(drawing(volts=3.05), drawing())["energy"].status == "passed"
    for night, volts in enumerate((3.05, 2.98, 3.0)):
        store(tmp_path, night, result_of(drawing(volts=volts), drawing()))
    assert (next(trends(History([tmp_path]).columns, Metric.ENERGY)).values > 0).all()


def test_a_score_of_other_samples_is_not_divided(tmp_path):
    told = everything_told(scored(1.3, scored_on="b"), scored(scored_on="a"), tmp_path)
    assert not [place for place, text in told.items() if CHANGE.search(text)]


def test_energy_at_another_clock_is_compared_but_no_layer_is_blamed():
    now = timed(1.3, clock_hz=32_000_000).with_energy(energy(seconds=1.3))
    verdict = verdicts(now, timed().with_energy(energy()))["energy"]
    assert verdict.status == "regressed"
    assert not [line for line in verdict.details if line.startswith("layer")]


def test_a_new_baseline_keeps_no_profile_of_another_clock():
    before = Baseline.of(timed(functions=[FunctionResult(name="f", instructions=1)]))
    assert Baseline.of(timed(), before).functions
    assert not Baseline.of(timed(clock_hz=1), before).functions
