"""Logs whose plainest reading is wrong. All of them are synthetic."""

import random
import re
import tomllib
from pathlib import Path

import pytest

from hil.cli import main
from hil.logs.parse import NOTHING, hints_for, parse_log
from hil.measure.dialects.log.figures import log_figures
from support import logs
from support.logs import log

CASES = Path(__file__).with_name("cases")
ZEPHYR = "*** Booting Zephyr OS build v3.7.0 ***"


def case(name):
    return (CASES / f"{name}.log").read_text().splitlines()


def impulse(ms=50, **scores):
    lines = [f"  {name}: {score:.5f}" for name, score in (scores or {"on": 1, "off": 0}).items()]
    return [f"Timing: DSP 3 ms, inference {ms} ms, anomaly 0 ms", "Predictions:", *lines]


def events(*ticks):
    return ['"Event","Tag","Ticks"', *(f"{at},OP_{len(ticks)},{n}" for at, n in enumerate(ticks))]


def figures(lines):
    frames = parse_log(log(lines))
    assert frames.failure is None
    return log_figures(frames)


@pytest.fixture
def gate(tmp_path, capsys):
    def run(before, after):
        path = tmp_path / "run.log"
        command = ["parse", str(path), "--baseline", str(tmp_path / "base.json")]
        path.write_bytes(log(before))
        assert main([*command, "--update-baseline"]) == 0
        capsys.readouterr()
        path.write_bytes(log(after))
        return main(command), capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("crash-after-figures", "crashed: panic (Out of memory)"),
        ("selftest-fail", "own check failed"),
        ("scratch-pool", "peak_temp_allocator regressed 700.0% (120,000 -> 960,000 bytes"),
        ("two-models", "inference of still/shake regressed 100.0% (40,000 -> 80,000"),
        ("appended", "latency regressed 80.0% (50,000 -> 90,000"),
    ],
)
def test_a_worse_log_fails_with_its_cause_and_the_same_log_passes(gate, name, said):
    base = case(f"{name}.base")
    assert gate(base, base)[0] == 0
    status, text = gate(base, case(name))
    assert (status, said in text) == (1, True), text


@pytest.mark.parametrize("prefix", ["", "12:00:01.250 -> ", "E (31) app: "])
@pytest.mark.parametrize(
    "line",
    [
        "HardFault_Handler",
        "!!! FATAL: heap exhausted",
        "Unhandled exception 4 at 0x0800f00d",
        "acme-os: kernel panic",
        "Usage fault, halting",
        "Stack overflow in thread ml",
        "WDT timeout",
        "PC = 0x08001234",
        "Self-test failed",
        "Output tensor 0 does not match the reference",
    ],
)
def test_a_crash_in_any_words_after_the_last_figure_fails(prefix, line):
    for good in (impulse() * 3, logs.keyword_benchmark()):
        failure = parse_log(log([*good, line, "bye"], prefix)).failure
        assert line.strip("!") in failure.message


@pytest.mark.parametrize(
    "lines",
    [
        impulse(normal=0.25, fault=0.5, crash=0.125, panic=0.125),
        [*impulse(), "Detected: bearing fault", "Tests: 4 passed, 0 failed", "no errors"],
        ["panic handler installed", "HardFault handler enabled", *impulse()],
        [*impulse(), "Traceback (most recent call last):", '  File "m.py"', "KeyboardInterrupt:"],
        [*impulse(), "MicroPython v1.22.0 on 2024-01-01; a board"],
    ],
)
def test_alarming_words_of_a_good_run_are_no_crash(lines):
    frames = parse_log(log(lines))
    assert (frames.failure, frames.notes) == (None, ())


@pytest.mark.parametrize(
    "lines", [[*impulse(), "FATAL: radio", *impulse()], [*impulse(), "radio: send failed"]]
)
def test_trouble_that_may_be_harmless_is_quoted_in_a_note(lines):
    frames = parse_log(log(lines))
    assert (frames.failure, "radio" in frames.notes[0]) == (None, True)


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (
            ["Traceback (most recent call last):", '  File "main.py", line 3', "OSError: 19"],
            "the script stopped with OSError: 19",
        ),
        (["Feature generation failed"] * 9, "the model got no input"),
        (["hello", "camera init failed with 0x105"], "camera init failed with 0x105"),
        ([*impulse(), "  idle: nan"], "NaN"),
        ([ZEPHYR, *impulse(), ZEPHYR, "starting"], "started again after its last figure"),
        ([ZEPHYR, *impulse(), "fatal: no stack", ZEPHYR, *impulse()], "fatal: no stack"),
        (['"Event","Tag","MACs","Stalls"', "0,ADD,5,6"], "headed with a unit of time"),
    ],
)
def test_a_failure_is_named_and_not_put_down_to_the_baud_rate(lines, said):
    assert said in parse_log(log(lines)).failure.message


@pytest.mark.parametrize(
    "banner", [ZEPHYR, "--- Terminal on COM3 | 9600 8-N-1", "MPY: soft reboot"]
)
def test_only_the_last_boot_counts(banner):
    old = [*impulse(50) * 9, "Timing: DSP 3 ms, infe"]
    assert figures([*old, banner, *impulse(55)]).timing.latency.runs == (55_000,)
    slow = logs.keyword_benchmark([("ADD", 900_000)])
    lines = [banner, *logs.keyword_benchmark(), banner] * 3 + slow
    assert figures(lines).timing.latency.median == 900_000


def test_waking_from_deep_sleep_is_no_new_boot():
    wake = ["ESP-ROM:esp32s3-20210327", "rst:0x5 (DSLEEP),boot:0x8 (SPI_FAST_FLASH_BOOT)"]
    assert len(figures([*wake, *impulse()] * 3 + wake).timing.latency.runs) == 3


def test_a_boot_with_an_unknown_banner_shows_by_its_times(gate):
    status, text = gate(impulse(50) * 3, [*impulse(50) * 20, "Acme", *impulse(58) * 3])
    assert (status, "last 3 runs take 58,000 microseconds" in text) == (3, True), text


def test_each_model_keeps_its_own_times_however_rare_it_is_and_wherever_the_log_is_cut():
    rng = random.Random(30)
    models = [impulse(200, go=0.5, noise=0.25, stop=0.25), impulse(40, noise=0.5, tap=0.5)]
    for _ in range(20):
        order = [*models, *rng.choices(models, [rng.random(), 0.1], k=12)]
        rng.shuffle(order)
        lines = [line for model in order for line in model] + models[1][: rng.randrange(4)]
        timing = figures(lines).timing
        stages = {stage.name: set(stage.latency.runs) for stage in timing.stages}
        assert (set(timing.latency.runs), stages["inference of noise/tap"]) == ({200_000}, {40_000})


def test_a_sketch_that_prints_only_the_best_class_has_one_model():
    lines = [*impulse(yes=0.99), *impulse(no=0.99)] * 3
    assert len(figures(lines).timing.latency.runs) == 6


def test_tflms_models_are_told_by_their_layers(gate):
    usual = events(500, 300, 200) * 9
    status, text = gate(usual + events(10, 30) * 2, usual + events(10, 70) * 2)
    assert (status, "inference of 2 layers regressed 100.0%" in text) == (1, True), text


VARIED = [line for on in (0.25, 0.5, 0.75) for line in impulse(on=on, off=1 - on)]


@pytest.mark.parametrize(
    ("before", "after", "status", "said"),
    [
        (VARIED, VARIED[4:] + VARIED[:4], 0, "latency passed"),
        (VARIED, impulse() * 3, 1, "with on the best. At the baseline they varied"),
        (VARIED, impulse(on=0, off=0), 1, "with no class the best"),
        (impulse() * 3, impulse(on=0, off=1) * 3, 1, "At the baseline that was on"),
        (impulse() * 3, impulse() * 3, 0, "not judged: a constant answer"),
    ],
)
def test_a_constant_answer_is_noticed(gate, before, after, status, said):
    outcome = gate(before, after)
    assert (outcome[0], said in outcome[1]) == (status, True), outcome[1]


DEBUG = ["Predictions (time: 3 ms.):", "up:\t0.750000", "down:\t0.250000"]
SKETCH = "Predictions (DSP: 9 ms., Classification: 3 ms., Anomaly: 0 ms.): "


@pytest.mark.parametrize(
    "lines",
    [[SKETCH, *DEBUG], [*DEBUG, SKETCH, "[0.75, 0.25]"], ["Features (9 ms.): 1.0 2.0", *DEBUG]],
)
def test_edge_impulses_debug_output_gives_each_inference_once_with_its_scores(lines):
    table = parse_log(log(lines * 2)).table
    rows = table[table["name"] != "anomaly"]
    expected = [("inference", 3), ("dsp", 9), ("up", 0.75), ("down", 0.25)] * 2
    assert sorted(zip(rows["name"], rows["value"], strict=True)) == sorted(expected)


def test_of_several_times_each_is_offered_and_none_is_chosen():
    text = log(case("suggestion"))
    block = hints_for(text)[hints_for(text).index("patterns = [") :]
    assert not any("<latency>" in pattern for pattern in tomllib.loads(block)["patterns"])
    offered = re.findall(r"# '(.*)',", block)
    times = [parse_log(text, patterns=[x]).runs["ticks"][0] for x in offered]
    assert times == [30, 480, 555]


@pytest.mark.parametrize(
    "lines",
    [
        ["t=1000ms", "t=1500ms", "t=2010ms"],
        ["[1200 ms] ready"],
        ["inferences/s: 12"],
        ["runs per second: 12"],
        ["time since the last inference: 500 ms"],
        ["Starting inferencing in 2 seconds"],
        ["Conv2D: 3 ms"],
    ],
)
def test_a_clock_a_rate_or_a_layer_is_never_offered_as_the_latency(lines):
    assert parse_log(log(lines)).failure is NOTHING
    assert "<latency>" not in hints_for(log(lines))


@pytest.mark.parametrize(
    "lines",
    [
        case("wide-csv"),
        ['"Event","Tag","MACs","Time (us)"', "0,CONV_2D,5,700", "1,ADD,0,90", "2,MEAN,1,210"],
        ['"Event","ms","Tag"', '0,0.7,"CONV_2D"', '1,0.09,"ADD"', '2,0.21,"MEAN"'],
    ],
)
def test_the_profilers_columns_are_found_by_their_names(lines):
    timing = figures(lines).timing
    assert (timing.latency.median, timing.unit) == (1000, "microseconds")
    assert [layer.ticks for layer in timing.layers] == [700, 90, 210]


ESP_RUNNER = [
    "I [executorch:monitor.cpp:42 Stop()] Total CPU cycles: 480000 (120000.00 per inference)",
    "I [executorch:monitor.cpp:48 Stop()] Total wall time: 2002 us (500.50 us per inference)",
]
SILABS = [
    *("CPU core frequency: 78.0 MHz", "TFLM model arena size: 7,000"),
    *("0: CONV_2D", "Execution time:    15.38 ms", "CPU cycle count:   1,200,000"),
    *("1: SOFTMAX", "Execution time:    11.54 us", "CPU cycle count:   900"),
    *("Profiling summary:", "Total execution time:   15.40 ms"),
    "Total CPU cycle count:  1,200,900",
]
MLTK = [
    *("Profiling Summary", "RAM, Runtime Memory Size (bytes): 12.5k", "Layer Count: 2"),
    *("CPU Cycle Count: 90.0k", "Clock Rate (hz): 78.0M", "Time (s): 4.2m", "Model Layers"),
    "| Index | OpCode  | CPU Cycles | Time (s) |",
    *("| 0     | conv_2d | 80.0k      | 4.1m     |", "| 1     | softmax | 10.0k | 90.0u |"),
]
GENERATE = ["Exec/report summary (generate)", " activations (rw)   :   5,120 B (5.00 KiB) *"]


@pytest.mark.parametrize("prefix", ["", "12:00:01.250 -> "])
@pytest.mark.parametrize(
    ("lines", "runs", "layers", "arena"),
    [
        (ESP_RUNNER, (500.5,), [], None),
        (SILABS, (1_200_900,), [1_200_000, 900], 7000),
        (MLTK, (4200,), [4100, 90], 12_500),
        (GENERATE, (), [], 5120),
    ],
)
def test_other_tools_reports_are_read(prefix, lines, runs, layers, arena):
    found = figures([prefix + line for line in lines])
    assert (found.timing.latency.runs, found.arena.arena_bytes) == (runs, arena)
    assert [layer.ticks for layer in found.timing.layers] == layers


@pytest.mark.parametrize("lines", [ESP_RUNNER[:1], SILABS[:-1], MLTK[:5]])
def test_such_a_report_that_ends_before_its_time_is_cut_short(lines):
    assert parse_log(log(lines)).failure.name == "cut short"
