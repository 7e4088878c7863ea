"""Every figure of a log is gated in its own unit, or said not to be. All logs are synthetic."""

import json
import random
import tomllib

import pytest

from hil.cli import main
from hil.errors import InputError
from hil.logs.frames import Ends
from hil.logs.parse import parse_log
from hil.logs.patterns import readings
from hil.measure.dialects.log.figures import log_figures
from support.logs import OPS, TOTAL, events, log

TIME, ACCURACY = r"took (?P<latency>[\d.,]+)", r"accuracy (?P<accuracy>[\d.,]+)"


@pytest.fixture
def parse(tmp_path, capsys):
    def run(text, *patterns, more=()):
        (tmp_path / "run.log").write_text(text + "\n")
        options = [f"--pattern={pattern}" for pattern in patterns]
        status = main(["parse", str(tmp_path / "run.log"), *options, *more])
        return status, capsys.readouterr().err

    return run


@pytest.fixture
def gate(parse, tmp_path):
    """Gate a log against another, or against the fields of a baseline of format 1."""

    def run(before, after, *patterns, more=()):
        more = ["--baseline", str(path := tmp_path / "base.json"), *more]
        path.unlink(missing_ok=True)
        if isinstance(before, dict):
            path.write_text(json.dumps({"format": 1, "unit": "microseconds"} | before))
        else:
            status, text = parse(before, *patterns, more=[*more, "--update-baseline"])
            assert status == 0, text
        return parse(after, *patterns, more=more)

    return run


def laps(microseconds):
    end = round(200_000 * microseconds)
    return f"m-infer-start-200000\nm-lap-us-0\nm-lap-us-{end}\nm-infer-done"


def impulse(dsp="10 ms", inference="40 ms", anomaly="0 ms"):
    return f"Timing: DSP {dsp}, inference {inference}, anomaly {anomaly}\nPredictions:\n  up: 0.90"


@pytest.mark.parametrize(
    ("before", "after", "status", "said"),
    [
        (laps(60.49), laps(60.51), 0, "latency passed"),
        (laps(9.6), laps(10.4), 1, "(9.6 -> 10.4 microseconds"),
        (laps(0.2), laps(0.3), 1, "regressed 50.0%"),
        (impulse(), impulse("300 ms"), 1, "stage dsp regressed"),
        (impulse(), impulse("11 ms"), 0, "not judged: the log's score figures (up)"),
        (impulse(), impulse(anomaly="9 ms"), 1, "stage anomaly regressed"),
        (impulse("400 us"), impulse("600 us"), 1, "stage dsp regressed 50.0%"),
        (impulse("400 us"), impulse("1 ms"), 1, "stage dsp regressed"),
        (impulse(inference="1.200 ms"), impulse(inference="2.000 ms"), 1, "latency regressed"),
        (impulse(inference="0 ms"), impulse(inference="0 ms"), 0, "it is under one ms"),
        (impulse(inference="0 ms"), impulse(inference="7 ms"), 1, "latency regressed"),
        (impulse(), impulse("0 ms", "0 ms"), 3, "dead timer"),
        ("Top-1: 91.5%\nAUC: 0.97", "Top-1: 91.5%\nAUC: 0.97", 0, "accuracy passed"),
        ("Top-1: 91.5%", "Top-1: 0.9%", 1, "accuracy regressed 90.6 points"),
        (f"{laps(9)}\nTop-1: 91.5%", "Top-1: 91.5%", 1, "latency is not comparable"),
        (f"[APP] Accuracy: 99/100\n{laps(9)}", f"Accuracy: 40/100\n{laps(9)}", 1, "99.0% -> 40.0%"),
        (laps(9), f"{laps(9)}\naccuracy = 0.9", 0, "0.9 is not judged"),
        (laps(9), f"{laps(9)}\ncat accuracy 9%\ndog accuracy 8%", 0, "the log has several"),
        ({"latency": 10}, laps(10.49), 0, "latency passed"),
        ({"latency": 10}, laps(10.9), 1, "latency regressed"),
        ({"latency": 40_000}, impulse(), 0, "not judged: stage dsp: an earlier hil"),
        ({"latency": 9}, f"{laps(9)}\nTop-1: 91.5%", 0, "not judged: accuracy: an earlier hil"),
    ],
)
def test_a_figure_is_gated_or_said_not_to_be(gate, before, after, status, said):
    outcome = gate(before, after)
    assert (outcome[0], said in outcome[1]) == (status, True), outcome[1]


def test_a_stage_can_be_the_latency(gate):
    status, text = gate({"latency": 10_000}, impulse(), more=["--latency", "dsp"])
    assert (status, "not judged: the log's run figures (inference)" in text) == (0, True), text


SHARE = {"latency": 5000, "scores": {"accuracy": {"value": 0.91}}, "unit": "ticks"}


@pytest.mark.parametrize(
    ("before", "after", "status", "said"),
    [
        ("accuracy 91.0%", "accuracy 1.0%", 1, "regressed 90.0 points"),
        ("accuracy 91,5 %", "accuracy 1/200", 1, "91.5% -> 0.5%"),
        ("accuracy 91.0", "accuracy 1.0", 2, "accuracy_share"),
        ("accuracy 91%", "accuracy 910%", 2, "not between none and all"),
        ("took 900 usec", "took 2 Seconds", 1, "900 -> 2,000,000 microseconds"),
        ("took 900 cycles", "took 800 NPU cycles", 1, "not comparable"),
        ("took 5 ms\n3 mJ", "took 5 ms\n9 mJ", 1, "energy regressed 200.0% (3,000 -> 9,000 uJ"),
        ("arena 12 kB", "arena 13,000 bytes", 1, "12,288 -> 13,000 bytes"),
        (SHARE, "took 5000\naccuracy 0.91", 0, "not judged: the unit of accuracy"),
        (SHARE, "took 5000\naccuracy 1.0", 2, "accuracy_percent"),
        ({"latency": 12, "unit": "ticks"}, "took 15", 1, "latency regressed 25.0%"),
        ({"latency": 12, "unit": "ticks"}, "took 15 msec", 1, "Record the baseline again"),
    ],
)
def test_units_are_read(gate, before, after, status, said):
    others = r"arena (?P<arena>[\d.,]+)", r"(?P<energy>\d+) mJ"
    outcome = gate(before, after, TIME, ACCURACY, *others)
    assert (outcome[0], said in outcome[1]) == (status, True), outcome[1]


@pytest.mark.parametrize(
    ("text", "pattern", "ticks"),
    [
        ("took 12,5 ms", TIME, 12_500),
        ("took 1,234,567 ns", TIME, 1234.567),
        ("took 1,234 cycles", TIME, 1234),
        ("took 1,500 ms\ntook 0,5 ms", TIME, 1000),
        ("took 3 \N{MICRO SIGN}s.", TIME, 3),
        ("took 12.5 ms", r"(?P<latency>\d+) ms", 12_500),
        ("took 12.5 ms", r"took (?P<latency>\d+)", 12_500),
        ("time (MS): 4", r"\((?P<unit>\w+)\): (?P<latency>\d+)", 4000),
        ("3,120,7", r"^\d+,(?P<latency>\d+)", 120),
    ],
)
def test_a_time_is_read_as_a_person_would_read_it(text, pattern, ticks):
    assert log_figures(parse_log(text.encode(), patterns=[pattern])).timing.latency.median == ticks


def test_a_comma_that_could_be_either_is_refused():
    with pytest.raises(InputError, match=r"1,234 could be 1234 or 1\.234"):
        parse_log(b"took 1,234 ms", patterns=[TIME])


def test_a_number_in_any_locale_is_among_its_readings():
    rng = random.Random(17)
    for _ in range(2000):
        text = f"{rng.random() * 10 ** rng.randrange(9):,.{rng.randrange(5)}f}"
        group, point = rng.choice([",.", ".,", " ,", "'.", ("", ","), ("", ".")])
        local = text.translate({ord(","): group, ord("."): point})
        assert readings(local)[point] == float(text.replace(",", "")), local


@pytest.mark.parametrize(
    "text",
    [
        "Predictions (DSP: 3 ms., Classification: 8 ms., Anomaly: 0 ms.): \n    up: 0.50000",
        "Predictions (DSP: 3.000 ms., Classification: 8.000 ms., Anomaly: 0ms.): \nup: \t0.5",
        "Timing: DSP 3 ms, inference 8 ms, postprocessing 9 us\n#Regression prediction: 0.5",
        "Timing: DSP 3000 us, inference 8 ms\n#Tracks:\n  up (ID 4) (0.5) [ x: 1, y: 2 ]",
        "result (DSP: 3 ms, Classification: 8 ms)\nAll scores:\n  up: 0.5",
        "DSP time: 3ms\nClassification time: 8ms\nAnomaly time: 0ms\nup: 0.5",
    ],
)
def test_edge_impulses_forms_give_the_same_figures(text):
    frames = parse_log(text.encode())
    found = log_figures(frames)
    assert (found.timing.latency.median, found.timing.stages[0].latency.median) == (8000, 3000)
    assert frames.table["value"][frames.table["kind"] == "score"].tolist() == [0.5]


@pytest.mark.parametrize(
    ("text", "ticks"),
    [
        ("uptime 900 s\nnet: forward pass 12.5 msec\nnet: forward pass 13.5 msec", 13_000),
        ("Model loaded in 80 ms\n[cam] frame 12: it's done (in 7 ms)", 7000),
        ("frame=3 latency_us=450 heap=9000", 450),
        ("Duration (ms): 4", 4000),
        ("I (30) boot: loaded in 8 ms\nI (90) init: forward pass 2 ms", 2000),
        ("10 inferences took 1,200,000 cycles", 120_000),
        ("pre: 1 ms, preprocess 2 ms, invoke 30 ms, postprocess 4 ms", 30_000),
        ("9 ms for the model\nsleeping\n5 s passed", 9000),
    ],
)
def test_the_patterns_that_an_unknown_log_is_offered_read_it(parse, text, ticks):
    status, said = parse(text)
    assert (status, "These lines look like figures" in said) == (2, True), said
    patterns = tomllib.loads(said[said.index("patterns = [") :])["patterns"]
    assert (
        log_figures(parse_log(text.encode(), patterns=patterns)).timing.latency.median == ticks
    ), said


def test_hints_cover_accuracy_and_the_arena_and_keep_a_log_from_steering_the_terminal(parse):
    text = "\x07val acc 0.75\nscratch arena 3 KiB"
    said = parse(text)[1]
    patterns = tomllib.loads(said[said.index("patterns = [") :])["patterns"]
    found = log_figures(parse_log(text.encode(), patterns=patterns))
    assert (found.quality.scores["accuracy"].value, found.arena.arena_bytes) == (0.75, 3072)
    assert "\x07" not in said


@pytest.fixture
def record(tmp_path, capsys):
    """Record a log as it is, with no line end added. Return the latency, if any, and the text."""

    def run(text, *more):
        (tmp_path / "cut.log").write_bytes(text)
        options = ["--baseline", str(path := tmp_path / "base.json"), "--update-baseline"]
        path.unlink(missing_ok=True)
        status = main(["parse", str(tmp_path / "cut.log"), *options, *more])
        assert (status == 0) == path.exists()
        return None if status else json.loads(path.read_text())["latency"], capsys.readouterr().err

    return run


TABLE = ['"Event","Tag","Ticks"', *(f"{at},{op},{n}" for at, (op, n) in enumerate(OPS))]


@pytest.mark.parametrize(
    ("lines", "pattern", "latency"),
    [
        (["start", *events(), "done"], None, TOTAL),
        (["start", *events([*OPS[:2] * 2, ("MEAN", 5)]), "done"], None, 398_405),
        ([*TABLE, "done"], None, TOTAL),
        (["start", "15120 us", "15120 us"], r"(?P<latency>\d+) us", 15120),
        (["start", "12.75 ms", "12.75 ms"], r"(?P<latency>\d+) ms", 12750),
        (["start", "110 runs: 5500 us"], r"(?P<iterations>\d+) runs: (?P<latency>\d+) us", 50),
        (["start", "ticks: 15120"], r"ticks: (?P<latency>\d+)", 15120),
    ],
)
def test_no_cut_of_a_log_becomes_a_wrong_baseline(record, lines, pattern, latency):
    text, options = log(lines), [f"--pattern={pattern}"] if pattern else []
    assert record(text, *options)[0] == latency
    ends = [at + 1 for at, byte in enumerate(text) if byte == ord("\n")]
    places = {end + shift for end in ends for shift in (-4, 0, 1, 3)}
    for cut in (cut for at in sorted(places) for cut in (text[:at], text[at:])):
        assert record(cut, *options)[0] in (latency, None), cut


def test_a_lone_inference_is_refused_or_said_to_be_in_doubt(record, parse, gate, tmp_path):
    assert "no whole line comes before the layers" in record(log(events()))[1]
    assert "not judged: whether the model has only 3" in record(log(["go", *events(), "done"]))[1]
    assert "whether" not in record(log(["go", *events()] * 2))[1]
    assert record(log(events(OPS[:2]) * 17))[0] == 199_200
    assert record(log(events() * 2))[0] == TOTAL
    # The baseline's layers show that it is whole.
    one, baseline = "\n".join(events()), ["--baseline", str(tmp_path / "base.json")]
    assert parse(one, more=baseline)[0] == parse(one, more=[*baseline, "--update-baseline"])[0] == 0


@pytest.mark.parametrize("text", ["120 cycles", "go\nCONV_2D took 120 cycles."])
def test_a_figure_that_may_be_cut_is_shown_and_meets_no_budget(parse, tmp_path, text):
    (tmp_path / "benchmark.toml").write_text(
        "firmware = { image = 'a.elf', end = 'done' }\nbudget.latency_cycles = 500"
    )
    pattern, budget = r"^(?P<latency>\d+) cycles", ["--benchmark", str(tmp_path)]
    assert parse(text, pattern)[0] == 0
    assert parse(text, pattern, more=budget)[0] == 3
    assert parse(f"boot\n{text}\ndone", pattern, more=budget)[0] == 0


def test_a_first_number_that_may_be_cut_neither_passes_nor_improves(gate):
    pattern = r"(?P<latency>\d+) us"
    for cut in ("5120 us", "120 us"):
        status, said = gate("go\n5120 us", cut, pattern)
        assert (status, "may lack its first digits" in said) == (3, True)
    assert gate("go\n5120 us", "12:00:01.250 -> 5120 us", pattern)[0] == 0
    status, said = gate("5120 us\n5120 us", "120 us\n5120 us", pattern)
    assert (status, "latency passed" in said, "the log's first line" in said) == (0, True, True)


@pytest.mark.parametrize(
    ("pattern", "whole", "cut"),
    [
        # The whole figures would be ten times the baseline's, or a false regression.
        (r"ticks: (?P<latency>\d+)", "ticks: 500", "ticks: 500"),
        (r"ticks: (?P<latency>[\d,]+)", "ticks: 500", "ticks: 500,"),
        (r"ticks: (?P<latency>[\d,]+)", "ticks: 5,12", "ticks: 5,12"),
        (r"arena (?P<arena>\d+)", "arena 12 kB", "arena 12 "),
        (r"right (?P<accuracy_percent>\d+)", "right 95", "right 9"),
    ],
)
def test_a_last_number_that_may_be_cut_gets_no_verdict(
    record, tmp_path, capsys, pattern, whole, cut
):
    option, path = f"--pattern={pattern}", tmp_path / "cut.log"
    record(f"go\n{whole}\n".encode(), option)
    command = ["parse", str(path), option, "--baseline", str(tmp_path / "base.json")]
    assert main(command) == 0
    path.write_text(f"go\n{cut}")
    assert (main(command), "may be cut short" in capsys.readouterr().err) == (3, True)


def test_recording_reviews_every_pool(gate):
    def runner(**pools):
        sizes = (f"{name}_allocator: {size}" for name, size in pools.items())
        return "\n".join(["Inference runtime: 5000 CPU cycles total", *sizes])

    logs = runner(temp=1000, input=64), runner(temp=1500, planned=32)
    review = " ".join(gate(*logs, more=["--update-baseline"])[1].split())
    assert "pool temp_allocator 1,000 bytes 1,500 bytes WORSE by 50.00%" in review
    assert "pool planned_allocator - 32 bytes" in review
    assert "pool input_allocator 64 bytes - NO LONGER GATED" in review


def test_a_log_that_was_heard_from_start_to_end_is_in_no_doubt():
    assert parse_log(log(events()), ends=Ends.BOTH).open_ends is None
    assert parse_log(log(events()), ends=Ends.LAST).open_ends is Ends.FIRST
    frames = parse_log(b"9 us\n40 us\n", patterns=[r"(?P<latency>\d+) us"], ends=Ends.BOTH)
    assert (frames.runs["ticks"].tolist(), frames.notes) == ([9, 40], ())
