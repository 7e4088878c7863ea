"""Verdicts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hil import FarmError, InputError
from hil.gate.baseline import Baseline
from hil.gate.causes import match_layers
from hil.store.baselines import read_baseline
from hil.store.stored import write_stored
from support.results import layer, measured, samples, verdicts

SILICON = {"unit": "cycles", "clock_hz": 100_000_000}


@pytest.mark.parametrize(
    ("metric", "change", "status"),
    [
        ("latency", {"runs": [1_001_000]}, "passed"),
        ("latency", {"runs": [1_001_001]}, "regressed"),
        ("latency", {"runs": [999_000]}, "passed"),
        ("latency", {"runs": [998_999]}, "improved"),
        ("arena", {"arena_bytes": 1001}, "regressed"),
        ("arena", {"arena_bytes": 999}, "improved"),
        ("flash", {"flash_bytes": 50_500}, "passed"),
        ("flash", {"flash_bytes": 50_501}, "regressed"),
        ("flash", {"flash_bytes": None}, "not comparable"),
        ("ram", {"ram_bytes": 2021}, "regressed"),
        ("accuracy", {"samples": samples(200, wrong=[1])}, "passed"),
        ("accuracy", {"samples": samples(200, wrong=[1, 2])}, "regressed"),
        ("accuracy", {"samples": samples(5, first=200)}, "not comparable"),
        ("accuracy", {"samples": []}, "not comparable"),
    ],
)
def test_default_tolerances_hold_to_the_last_unit(metric, change, status):
    assert verdicts(measured(**change), measured())[metric].status == status


@pytest.mark.parametrize(("ticks", "status"), [(1_010_000, "passed"), (1_010_001, "regressed")])
def test_silicon_is_allowed_one_percent(ticks, status):
    assert verdicts(measured([ticks], **SILICON), measured(**SILICON))["latency"].status == status


@pytest.mark.parametrize(
    "tolerance", ["2%", " 2 % ", 20_000, {"relative": "1%", "absolute": 20_000}]
)
def test_a_tolerance_is_relative_absolute_or_the_larger_of_both(tolerance):
    found = [
        verdicts(measured([ticks]), measured(), tolerance={"latency": tolerance})["latency"].status
        for ticks in (1_020_000, 1_020_001)
    ]
    assert found == ["passed", "regressed"]


@pytest.mark.parametrize(
    "tuning",
    [
        {"tolerance": {"latency": 0.01}},
        {"tolerance": {"latency": {"relative": 0.01}}},
        {"tolerance": {"latency": "1,5%"}},
        {"tolerance": {"accuracy": 0.5}},
        {"tolerance": {"accuracy": {"absolute": 1}}},
        {"budget": {"accuracy": 90}},
    ],
)
def test_a_limit_that_could_mean_two_things_is_refused(tuning):
    with pytest.raises(InputError, match="write"):
        verdicts(measured(), **tuning)


@pytest.mark.parametrize("before", [{"unit": "instructions"}, SILICON | {"clock_hz": 64_000_000}])
def test_another_unit_or_clock_stops_only_the_latency_comparison(before):
    found = verdicts(measured(arena_bytes=1001, **SILICON), measured(**before))
    assert (found["latency"].status, found["arena"].status) == ("not comparable", "regressed")


def test_a_subset_is_held_against_the_same_samples_of_the_baseline():
    before = measured(samples=samples(200, wrong=range(5)))
    part = measured(samples=samples(10, wrong=range(5)), is_subset=True, left_out=190)
    assert verdicts(part, before)["accuracy"].status == "passed"
    verdict = verdicts(measured(samples=samples(10, wrong=range(1, 7))), before)["accuracy"]
    assert verdict.details[:2] == (
        "now wrong: s5 (a, taken for b), s6 (a, taken for b)",
        "now right: s0",
    )


@pytest.mark.parametrize(
    ("device", "budget", "broken"),
    [
        ({}, {"latency_instructions": 1_000_000}, False),
        ({}, {"latency_instructions": 999_999}, True),
        ({}, {"latency_ms": 0.001, "latency_cycles": 1}, False),
        (SILICON, {"latency_ms": 10}, False),
        (SILICON, {"latency_ms": 9.99}, True),
        ({"samples": samples(10, wrong=[0])}, {"accuracy": "90%"}, False),
        ({"samples": samples(10, wrong=[0])}, {"accuracy": 0.91}, True),
    ],
)
def test_a_budget_holds_in_its_own_unit_even_when_the_baseline_agrees(device, budget, broken):
    found = verdicts(measured(**device), measured(**device), budget=budget).values()
    assert any(v.status == "regressed" and not v.can_be_accepted for v in found) == broken


def test_the_hosts_time_is_gated_only_when_asked():
    now, before = measured([9_000_000], unit="nanoseconds"), measured(unit="nanoseconds")
    assert verdicts(now, before)["latency"].status == "not applicable"
    assert verdicts(now, before, tolerance={"latency": "50%"})["latency"].status == "regressed"


def test_scattered_runs_are_a_farm_error_but_one_spike_is_not():
    assert verdicts(measured([10**6] * 10 + [10**7]), measured())["latency"].status == "passed"
    with pytest.raises(FarmError, match="too scattered"):
        verdicts(measured(range(990_000, 1_010_000, 2000)), measured())


def test_an_inserted_layer_is_the_one_that_is_blamed():
    before = [layer(at, weights=name) for at, name in enumerate("abc")]
    after = [layer(at, weights=name) for at, name in enumerate("aXbc")]
    verdict = verdicts(measured([4000], layers=after), measured([3000], layers=before))["latency"]
    assert verdict.details[0] == "layer 1 CONV_2D (new) +1,000 (100% of the change)"


ops = st.lists(st.tuples(st.sampled_from(["ADD", "MUL", "PAD"]), st.sampled_from("xy")), max_size=9)


@given(ops, ops)
def test_matching_keeps_every_layer_once_and_in_order(old, new):
    before, after = (
        [layer(at, op, 1, w) for at, (op, w) in enumerate(side)] for side in (old, new)
    )
    pairs = match_layers(before, after)
    assert [a for a, _ in pairs if a] == before
    assert [b for _, b in pairs if b] == after
    assert all(a.op == b.op for a, b in pairs if a and b)


def test_a_baseline_reads_back_and_is_written_the_same_again(tmp_path):
    baseline, path = Baseline.of(measured(layers=[layer(0)])), tmp_path / "b.json"
    write_stored(path, baseline)
    text = path.read_text()
    assert read_baseline(path) == baseline
    write_stored(path, read_baseline(path))
    assert path.read_text() == text
    assert [child.name for child in tmp_path.iterdir()] == ["b.json"]
