"""Any prefix, interleaving or cut of a good log gives the same figures, or an error."""

import random

import pytest

from hil.errors import HilError
from hil.gate.baseline import Baseline
from hil.gate.judge import judge
from hil.gate.limits import Limits
from hil.gate.metrics import Metric
from hil.gate.verdict import Status
from hil.logs.parse import parse_log
from hil.measure.dialects.log.figures import log_figures
from hil.measurement import Measurement, Origin
from hil.store.baselines import read_baseline
from hil.store.stored import write_stored
from support import logs
from support.logs import OPS, TOTAL, events, log
from support.tool_logs import TIMES

PREFIXES = {
    "ESP-IDF": "I ({n}) {tag}: ",
    "ESP-IDF in colour": "\x1b[0;32mW ({n}) dl::Model: ",
    "ESP-IDF with the time of day": "I (12:00:{s}.250) {tag}: ",
    "ESP-IDF with the date": "I (25-01-31 12:00:{s}.250) {tag}: ",
    "ESP-IDF with no time": "I {tag}: ",
    "ESPHome": "[12:00:{s}][D][{tag}:{n}]: ",
    "ESPHome in a task": "[12:00:{s}.250][I][{tag}:{n}][mww]: ",
    "Arduino's core": "[{n:6}][I][main.cpp:{s}] loop(): ",
    "Zephyr": "[00:00:{s}.250,000] <inf> {tag}: ",
    "Zephyr's debug level": "[{n:08}] <dbg> {tag}: run_model: ",
    "Zephyr's shell": "\x1b[1;32muart:~$ \x1b[m\x1b[8D\x1b[J[00:00:{s}.250,000] <inf> {tag}: ",
    "Zephyr's minimal log": "I: ",
    "Arduino's monitor": "12:00:{s}.250 -> ",
    "PlatformIO": "12:00:{s}.250 > ",
    "minicom and Tera Term": "[2025-01-31 12:00:{s}.250] ",
    "Tera Term's older stamp": "[Fri Jan 31 12:00:{s}.250 2025] ",
    "grabserial": "[{n}.000123 0.000{s}1] ",
    "pytest-embedded": "2025-01-31 12:00:{s} [dut-0] I ({n}) {tag}: ",
    "Twister": "DEBUG   - DEVICE: ",
    "Twister's file": "2025-01-31 12:00:{s},250 - twister - DEBUG - QEMU ({n}): ",
    "Renode": "12:00:{s}.2501 [INFO] uart0: [host: {n}s (+0.1ms)|virt: 0.{s}s (+0s)] ",
    "GitHub Actions": "2025-01-31T12:00:{s}.1234567Z ",
    "SEGGER RTT": "00> ",
    "defmt": "{n}.000250 INFO  ",
    "defmt in brackets": "[INFO ] ",
    "Mbed": "[INFO][{tag}]: ",
    "stacked": "2025-01-31T12:00:{s}.1234567Z 00> [00:00:{s}.250,000] <inf> {tag}: ",
    "unknown": "node-a|{n}| ",
    "unknown, in brackets": "<{tag}@{n}> ",
    "unknown, before a known one": "rig_1  | I ({n}) {tag}: ",
    "unknown, after a known one": "12:00:{s}.250 -> (cpu{s}) ",
}
NOISE = ["[WLAN-A] radio asleep", "I (77) wifi: state: run -> init (0)", "battery 3.71 V", "", "."]
MODELS = {
    "a classifier": OPS,
    "one kind of layer": [("FULLY_CONNECTED", n) for n in (900, 7000, 400)],
    "repeated blocks": [*[("CONV_2D", 5000), ("DEPTHWISE_CONV_2D", 900)] * 3, ("SOFTMAX", 70)],
    "conversions": [("QUANTIZE", 90), ("SVDF", 4000), ("SOFTMAX", 300), ("QUANTIZE", 20)],
    "no softmax": [("CONV_2D", 5000), ("MAX_POOL_2D", 800), ("CONV_2D", 3000), ("LOGISTIC", 50)],
}


def csv(ops=OPS):
    return ['"Event","Tag","Ticks"', *(f"{at},{op},{n}" for at, (op, n) in enumerate(ops))]


GOOD = {
    "keyword": logs.keyword_benchmark(),
    "macro era": logs.MACRO_ERA,
    "generic": logs.GENERIC,
    "layers": events(),
    "frames": ["frame", *events()] * 3,
    "microseconds": [f"{op} took {n} microseconds." for op, n in OPS] * 2,
    "events": csv(),
    "more events": csv() * 3,
    "tags": logs.per_tag(OPS, TOTAL),
    "mlperf": logs.MLPERF,
    "edge impulse": logs.EDGE_IMPULSE,
    "new edge impulse": ["Timing: DSP 412 us, inference 200 ms, anomaly 0 ms", "  yes: 0.5"],
    # MLPerf's results.json is a file, which no logger or other task writes into.
    **{name: lines for name, (lines, _, _) in TIMES.items() if name != "json"},
}


def prefixed(lines, prefix, rng):
    end = rng.choice(["\n", "\r\n", "\r\n\r\n", "\n\n\n"])
    fields = (
        {"n": rng.randrange(10 ** rng.randint(1, 6)), "s": rng.randint(10, 59), "tag": tag}
        for tag in rng.choices(["app", "tf_model"], k=len(lines))
    )
    return log([prefix.format(**x) + line for x, line in zip(fields, lines, strict=True)], end=end)


def interleaved(lines, rng):
    lines = list(lines)
    for _ in range(rng.randint(1, 3)):
        lines.insert(rng.randint(0, len(lines)), rng.choice(NOISE))
    return lines


def latency_verdict(text, baseline, update=False, **options):
    """Return the verdict, or None if the log is refused."""
    frames = parse_log(text, **options)
    if frames.failure:
        return None
    try:
        origin = Origin(benchmark="", board="", runtime="own", build_id="")
        measurement = Measurement.of(origin, *log_figures(frames))
        if update:
            write_stored(baseline, Baseline.of(measurement))
        return judge(measurement, read_baseline(baseline), Limits())[Metric.LATENCY]
    except HilError:
        return None


@pytest.mark.parametrize("name", GOOD)
@pytest.mark.parametrize("count", [6, pytest.param(len(PREFIXES), marks=pytest.mark.slow)])
def test_no_prefix_changes_a_figure(name, count):
    rng, plain = random.Random(name), parse_log(log(GOOD[name]))
    assert plain.failure is None
    for logger, prefix in rng.sample(sorted(PREFIXES.items()), count):
        frames = parse_log(prefixed(GOOD[name], prefix, rng))
        assert frames.table.equals(plain.table), logger


@pytest.mark.parametrize("name", GOOD)
def test_another_tasks_lines_change_no_time(name):
    rng, plain = random.Random(name), parse_log(log(GOOD[name]))
    for _ in range(4):
        frames = parse_log(log(lines := interleaved(GOOD[name], rng)))
        assert frames.runs.equals(plain.runs), lines
        assert frames.layers.equals(plain.layers), lines


@pytest.mark.parametrize("name", GOOD)
@pytest.mark.parametrize("count", [5, pytest.param(60, marks=pytest.mark.slow)])
def test_a_cut_log_gives_the_same_time_or_does_not_pass(name, count, tmp_path):
    rng, text, baseline = random.Random(name), log(GOOD[name]), tmp_path / "baseline.json"
    whole = latency_verdict(text, baseline, update=True)
    for _ in range(count):
        start, end = sorted(rng.randint(0, len(text)) for _ in range(2))
        cut = rng.choice([text[start:], text[:end], text[start:end]])
        verdict = latency_verdict(cut, baseline)
        if verdict and verdict.status is not Status.NOT_COMPARABLE:
            assert verdict.value == whole.value, cut


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("separator", [[], ["frame"], [""]])
@pytest.mark.parametrize("count", [8, pytest.param(40, marks=pytest.mark.slow)])
def test_whole_inferences_are_found_in_a_cut_and_interrupted_log(model, separator, count):
    rng, ops = random.Random(model), MODELS[model]
    total = sum(ticks for _, ticks in ops)
    for _ in range(count):
        lines = []
        for _ in range(inferences := rng.randint(4, 7)):
            lines += separator + events([(op, n + rng.randint(0, n // 100)) for op, n in ops])
        lines = lines[rng.randrange(len(ops)) : len(lines) - rng.randrange(len(ops))]
        frames = parse_log(log(lines := interleaved(lines, rng)))
        assert inferences - 2 <= len(frames.runs) <= inferences, lines
        assert frames.runs["ticks"].between(total, 1.01 * total).all(), lines


def test_a_last_inference_that_is_cut_is_left_out_with_a_note():
    frames = parse_log(log(["frame", *events()] * 5 + ["frame", events()[0]]))
    assert frames.runs["ticks"].tolist() == [TOTAL] * 5
    assert frames.notes == ("left out, as no whole inference: 1 layer at the end of the log",)


def test_an_inference_that_lost_a_line_is_left_out():
    lines = ["frame", *events()] * 4
    del lines[6]
    frames = parse_log(log(lines))
    assert frames.runs["ticks"].tolist() == [TOTAL] * 3
    assert "2 layers in the middle" in frames.notes[0]


def test_inferences_with_nothing_between_them_are_told_apart_with_a_note():
    frames = parse_log(log(events() * 2))
    assert frames.runs["ticks"].tolist() == [TOTAL] * 2
    assert "no line parts the inferences" in frames.notes[0]


@pytest.mark.parametrize(
    "ops",
    [
        *MODELS.values(),
        [("GATHER", 9), *[("BATCH_MATMUL", 800), ("SOFTMAX", 90)] * 6, ("MEAN", 7), ("SOFTMAX", 5)],
        [("FULLY_CONNECTED", n) for n in (820, 160, 160, 160, 10, 11, 160, 160, 160, 830)],
    ],
)
def test_a_model_that_repeats_its_own_layers_is_one_inference(ops):
    for at in range(len(ops)):
        lines = events(ops)
        lines.insert(at, NOISE[0])
        assert parse_log(log(lines)).runs["ticks"].tolist() == [sum(n for _, n in ops)], at


def test_a_sum_of_other_layers_is_not_comparable_unless_it_is_slower(tmp_path):
    baseline = tmp_path / "baseline.json"
    latency_verdict(log(events()), baseline, update=True)
    cut = latency_verdict(log(events()[:2]), baseline)
    assert cut.status is Status.NOT_COMPARABLE
    assert "the log has 2 layers, and the baseline 3" in cut.summary
    grown, faster = [("ADD", 90_000), *OPS], [(op, n // 2) for op, n in OPS]
    assert latency_verdict(log(events(grown)), baseline).status is Status.REGRESSED
    assert latency_verdict(log(events(faster)), baseline).status is Status.IMPROVED


def test_a_number_that_may_be_cut_is_no_improvement(tmp_path):
    baseline, options = tmp_path / "baseline.json", {"patterns": [r"ticks: (?P<latency>\d+)"]}
    latency_verdict(b"ticks: 5000\n", baseline, update=True, **options)
    texts = b"ticks: 5000", b"ticks: 500", b"ticks: 500\n", b"ticks: 500\nheap 12"
    statuses = [latency_verdict(text, baseline, **options).status for text in texts]
    assert statuses == [Status.PASSED, Status.NOT_COMPARABLE, Status.IMPROVED, Status.IMPROVED]
    assert "in the middle of a number" in parse_log(log(csv())[:-3]).failure.message


@pytest.mark.parametrize(
    "pattern", [r"I \(\d+\) app: run (?P<latency>\d+)", r"^run (?P<latency>\d+)"]
)
def test_a_pattern_may_name_the_loggers_prefix_or_leave_it_out(pattern):
    frames = parse_log(log(["run 40", "run 41"], "12:00:01.250 -> I (5) app: "), patterns=[pattern])
    assert frames.runs["ticks"].tolist() == [40, 41]


def test_a_failure_is_diagnosed_through_any_prefix():
    rng = random.Random(0)
    lines = ["Didn't find op for builtin opcode 'SHAPE'", "AllocateTensors() failed"]
    for logger, prefix in PREFIXES.items():
        assert "no SHAPE" in parse_log(prefixed(lines, prefix, rng)).failure.message, logger
