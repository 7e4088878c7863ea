"""What a result's section says of wrong outputs, of shares, and of what it folds away."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.gate.judge import Side, judge_sides
from hil.gate.limits import Tolerances
from hil.gate.metrics import Metric
from hil.measurement import FunctionResult, Latency, StageResult, Stream
from hil.report import details, figures
from hil.report.drawings import curve_of
from hil.report.terminal import advice, comparison_text, results_tables
from support.results import layer, measured, result_of, samples, verdicts

WRONG = [sample.changed(matches=False) for sample in samples(200)]


def layered(*ticks, **changes):
    layers = [layer(at, ticks=own) for at, own in enumerate(ticks)]
    return measured([sum(ticks)], layers=layers, **changes)


def profiled(*counts):
    functions = [FunctionResult(name=f"f{at}", instructions=n) for at, n in enumerate(counts)]
    return measured([sum(counts)], functions=functions)


def sized(*sizes):
    symbols = {f"s{at}": size for at, size in enumerate(sizes)}
    return measured(flash_bytes=sum(sizes), flash_symbols=symbols)


def test_wrong_outputs_earn_no_improvement_and_no_pass():
    before = measured(samples=samples(200, wrong=range(50)))
    now = measured([500_000], flash_bytes=40_000, samples=WRONG)
    result = result_of(now, before)
    assert {m: figures.word(result, v) for m, v in result.verdicts.items()} == {
        **dict.fromkeys(["latency", "accuracy", "flash"], "not comparable"),
        **dict.fromkeys(["arena", "ram"], "no credit"),
        "outputs": "regressed",
    }
    assert "the outputs are wrong, so a change of 50.0%" in result.verdicts["latency"].summary
    compared = comparison_text(result_of(before), result, "ab")
    for text in (compared, results_tables([result]) + "\n".join(advice([result], []))):
        assert "outputs are wrong" in text
        assert not re.search("improved|passed", text)
    sound = result_of(now.changed(samples=samples(200)), before)
    assert {figures.word(sound, v) for v in sound.verdicts.values()} == {"improved", "passed"}


def test_a_stage_gains_nothing_and_a_regression_stands_beside_wrong_outputs():
    def staged(ticks, **changes):
        stages = [StageResult(name="front", latency=Latency(runs=[ticks]))]
        return measured(stages=stages, **changes)

    found = verdicts(staged(100, samples=WRONG, arena_bytes=2000), staged(200))
    assert found["latency"].summary.startswith("stage front is not comparable: the outputs are")
    assert found["arena"].status == "regressed"


@pytest.mark.parametrize(("ticks", "status"), [(500, "not comparable"), (2000, "regressed")])
def test_a_comparison_says_that_its_first_side_is_wrong(ticks, status):
    first, second = measured([1000], samples=WRONG), measured([ticks])
    found = judge_sides(Side(first), Side(second), Tolerances())
    assert found["latency"].status == status
    after = result_of(second, first).changed(verdicts=found)
    assert "the first side's outputs are wrong" in comparison_text(result_of(first), after, "ab")


def test_shares_are_of_what_moved_the_same_way_and_no_layer_that_doubled_is_left_out():
    before = layered(100_000, 100_000, 100_000, 400_000, 100, 50_000)
    now = layered(186_000, 186_000, 186_000, 251_628, 472, 40_000)
    assert verdicts(now, before)["latency"].details[:5] == (
        *(f"layer {at} CONV_2D +86,000 (33% of all increases)" for at in range(3)),
        "against that, layer 3 CONV_2D -148,372, and 1 more (-10,000)",
        "also much slower: layer 4 CONV_2D +372% (100 -> 472)",
    )


def test_a_layer_that_got_slower_is_named_under_an_improvement():
    before, now = layered(900_000, 9000, 9000, 9000, 1000), layered(1, *[18_000] * 3, 4720)
    verdict = verdicts(now, before)["latency"]
    assert verdict.status == "improved"
    assert "layer 4 CONV_2D +372% (1,000 -> 4,720)" in verdict.basis


def test_a_small_function_that_doubled_is_named():
    found = verdicts(profiled(1_500_000, 4720), profiled(1_000_000, 1000))["latency"].details
    assert found[1] == "also much slower: function f1 +372%"


@pytest.mark.parametrize(
    ("make", "metric"), [(layered, "latency"), (profiled, "latency"), (sized, "flash")]
)
@settings(max_examples=30)
@given(pairs=st.lists(st.tuples(*[st.integers(1, 10**6)] * 2), min_size=1, max_size=9))
def test_the_shares_of_a_change_add_up_to_about_all_of_it(make, metric, pairs):
    before, now = (make(*side) for side in zip(*pairs, strict=True))
    lines = verdicts(now, before)[metric].details
    shares = [int(x) for line in lines for x in re.findall(r"\((\d+)% of (?:the|all) ", line)]
    assert not lines or 93 <= sum(shares) <= 102


def test_the_flash_table_shows_the_declarations_of_cxx_symbols():
    symbols = {"_ZN6tflite4EvalEPKaj": 300, "_Z_is_not_mangled": 200, "f": 100}
    result = result_of(measured(flash_bytes=600, flash_symbols=symbols), sized(50))
    names = [row[0] for row in details.symbol_grid(result, Metric.FLASH).rows]
    assert names[:3] == ["tflite::Eval(signed char const*, unsigned int)", "_Z_is_not_mangled", "f"]


def test_the_flash_table_keeps_the_largest_savings_and_folds_the_rest():
    before, now = sized(*[5000] * 60), sized(*range(5010, 5410, 10), *range(4900, 2900, -100))
    result = result_of(now, before)
    grid = details.symbol_grid(result, Metric.FLASH)
    assert (grid.rows[0][-1], grid.rows[-1][-1]) == ("+400", "-2,000")
    assert len({row[0] for row in (*grid.rows, *grid.rest)}) == 60
    assert grid.rest_title == "44 more symbols, -2,520 bytes in all"
    text = comparison_text(result_of(before), result, "ab")
    assert re.search(r"s59 +3,000 +5,000 +-2,000\nand 44 more symbols", text)


def test_the_curve_has_its_ticks_and_its_threshold_where_the_figures_are():
    bounds = {"most_misses": 1, "most_false_alarms": 1, "stride": 0.03, "threshold": 0.5}
    points = (0.0, 0, 2000), (0.5, 1, 20), (0.9, 4, 0)
    curve = curve_of(Stream(hours=2, said=4, missed=1, false_alarms=20, curve=points, **bounds))
    ticks = {text: at for at, text in curve.x_ticks}
    assert [point[:2] for point in curve.points] == [(100, 100), (ticks["10"], 75), (0, 0)]
    assert (ticks["0"], ticks["1,000"]) == (0, 100)
    text = "threshold 0.5: 1 of 4 missed, 10 false alarms an hour"
    assert curve.chosen == (ticks["10"], 75, text)
