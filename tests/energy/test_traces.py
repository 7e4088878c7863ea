"""From synthetic traces to figures, verdicts and a battery's life."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hil.config.benchmark import Tuning
from hil.energy.figures import Battery, life_of
from hil.energy.trace import check_steady, energy_of
from hil.errors import FarmError, InputError
from hil.gate.judge import Side, confirm, judge_sides, regressions
from hil.gate.metrics import Metric
from hil.gate.verdict import Status
from hil.report import markdown
from hil.report.html import report_page
from hil.report.latest import of_history
from hil.report.terminal import measurement_text, results_tables
from hil.store.history import History
from support.browser import opened
from support.results import layer, measured, result_of, store, verdicts
from support.traces import energy, square_trace

COIN = Battery(rate_hz=2, sleep_ua=5, capacity_mah=225)


def drawing(mw=30, seconds=1, ticks=1_000_000, **changes):
    layers = [layer(0, ticks=500_000), layer(1, "SOFTMAX", ticks - 500_000)]
    return measured((ticks,), layers=layers).with_energy(energy(mw, seconds, **changes))


def test_the_figure_is_the_median_window_and_the_rest_is_described():
    found = energy_of(square_trace([30, 90, 31, 29, 28]), [100] * 5, [1.01] * 5)
    assert found.microjoules == pytest.approx(300)
    assert str(found.power) == "mean 13.87 mA (41.6 mW), peak 30 mA (90 mW), idle 3 mW at 3 V"


@given(st.floats(0.1, 500), st.integers(200, 3000), st.integers(1, 10_000))
def test_energy_is_power_times_time_over_the_count(mw, samples, count):
    found = energy_of(square_trace(mw, (samples / 1000,) * 5), [count] * 5)
    assert found.microjoules == pytest.approx(mw * samples / count, rel=1e-5)


def with_hole():
    watts = square_trace().watts
    watts[700] = np.nan
    return watts


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"dropped": 3}, "dropped 3 samples"),
        ({"watts": with_hole()}, "dropped 1 sample,"),
        ({"ceiling": 0.03}, "range was clipped"),
        ({"edges": []}, "saw no marker"),
        ({"edges": square_trace().edges[:-1]}, "saw 9 edges"),
        ({"watts": square_trace().watts[:-800]}, "cut short"),
        ({"seconds": (1, 1, 1.05, 1, 1)}, "window 3 lasted 1.05 s by the meter and 1 s by"),
        ({"mw": 0}, "too little for a running chip"),
        ({"mw": -30}, "polarity"),
    ],
)
def test_a_trace_in_doubt_is_a_farm_error(changes, said):
    with pytest.raises(FarmError, match=said):
        energy_of(square_trace(**changes), [100] * 5, [1] * 5)


def test_short_or_scattered_windows_give_no_figure():
    with pytest.raises(FarmError, match="only 50 samples"):
        energy(seconds=0.05)
    check_steady(energy([30, 90, 30.1, 30.2, 10]))
    with pytest.raises(FarmError, match="too scattered"):
        check_steady(energy([30, 40, 30, 40, 35]))


def test_windows_that_are_longer_at_the_same_power_are_no_fault_of_the_farm():
    even = energy([30] * 5)
    windows = [
        window.changed(seconds=window.seconds * share, microjoules=window.microjoules * share)
        for window, share in zip(even.windows, [1, 1.2, 1, 1.2, 1.1], strict=True)
    ]
    check_steady(uneven := even.changed(windows=tuple(windows)))
    assert uneven.microjoules == pytest.approx(1.1 * even.microjoules)


def test_a_regression_is_parted_into_time_and_power():
    assert verdicts(drawing(30.3), drawing())[Metric.ENERGY].status is Status.PASSED
    hungrier = verdicts(drawing(33), drawing())[Metric.ENERGY]
    assert hungrier.summary == "energy regressed 10.0% (300 -> 330 uJ; tolerance 2%)"
    assert "unchanged; its mean power: +10.0% (30 -> 33 mW)" in hungrier.details[0]
    slower = verdicts(drawing(30, 1.2, 1_200_000), drawing())[Metric.ENERGY]
    assert "+20.0%; its mean power: unchanged" in slower.details[0]
    assert slower.details[1].startswith("layer 1 SOFTMAX")
    limits = {"tolerance": {"energy": "20%"}, "budget": {"energy_uj": 320.5}}
    assert verdicts(drawing(33), drawing(), **limits)[Metric.ENERGY].over_budget


@pytest.mark.parametrize(
    ("changes", "said"),
    [({"volts": 1.8}, "the supply was 3 V"), ({"is_synthetic": True}, "this figure is synthetic")],
)
def test_figures_of_two_kinds_are_not_divided(changes, said):
    sides = Side(drawing()), Side(drawing(20, **changes))
    for found in (
        verdicts(sides[1].measurement, drawing()),
        judge_sides(*sides, Tuning().tolerance),
    ):
        assert found[Metric.ENERGY].status is Status.NOT_COMPARABLE
        assert said in found[Metric.ENERGY].summary


def test_a_run_with_no_meter_cannot_pass_a_baseline_or_a_budget_of_energy():
    assert Metric.ENERGY not in verdicts(measured(), measured())
    for found in (verdicts(measured(), drawing()), verdicts(measured(), budget={"energy_uj": 9})):
        assert found[Metric.ENERGY].status.is_undecided
        assert "has no meter" in found[Metric.ENERGY].summary


@pytest.mark.parametrize(("second", "outcome"), [(30, "did not repeat"), (34, "is confirmed")])
def test_the_lower_energy_stands_even_if_it_was_the_slower_run(second, outcome):
    runs = drawing(36), drawing(second, ticks=1_000_100)
    stands, note = confirm(*((x, regressions(verdicts(x, drawing()))) for x in runs))
    assert (Metric.ENERGY.figure(stands), stands.latency.median) == (10 * second, 1_000_000)
    assert outcome in note


def test_a_batterys_life():
    # Two inferences of 100 uC, and 5 uA for the other 98% of the second.
    life = drawing().with_battery(COIN).battery
    assert life.hours == pytest.approx(225_000 / (200 + 4.9))
    assert str(life).startswith("45.8 days on 225 mAh")
    assert "manages 100 inferences a second" in str(life_of(COIN.changed(rate_hz=101), 1, 0.01, 3))
    assert "voltage is not known" in str(life_of(COIN, 300, 0.01, None))
    assert "no energy was measured" in str(measured().with_battery(COIN).battery)
    with pytest.raises(InputError, match=r"battery\.capacity_mah is missing"):
        Tuning.parse({"battery": {"rate_hz": 1, "sleep_ua": 0}}, "test")


def test_every_report_shows_it_and_calls_a_virtual_meter_synthetic(tmp_path):
    made_up = {"is_synthetic": True, "meter": "<b>meter"}
    before, now = (drawing(mw, **made_up).with_battery(COIN) for mw in (30, 33))
    store(tmp_path, 1, result_of(before, before))
    store(tmp_path, 2, result := result_of(now, before))
    overview = of_history(history := History([tmp_path]))
    assert history.frame["energy"].tolist() == [300, 330]
    for text in (results_tables([result]), measurement_text(now), markdown.summary(overview)):
        assert "330 uJ an inference (synthetic" in text
        assert "41.7 days" in text
    assert "energy" not in results_tables([result_of(measured())])
    (tmp_path / "page.html").write_bytes(report_page(overview))
    with opened(tmp_path / "page.html") as page:
        assert page.locator(".trace rect").count() == 5
        assert "The meter: <b>meter" in page.inner_text(".trace")
        assert "(synthetic)" in page.inner_text("dd.battery")
        assert page.locator('.chart[data-metric="energy"]').count() == 1
