"""Other people's logs, as DataFrames."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hil import InputError
from hil.logs.parse import parse_log
from hil.measure.dialects.log.figures import log_figures
from support import logs
from support.logs import OPS, TOTAL, log

WHOLE = {
    "keyword": logs.keyword_benchmark(),
    "macro era": logs.MACRO_ERA,
    "generic": logs.GENERIC,
    "profiler": logs.events(),
    "lu": [f"{op} took lu ticks ({ticks} ms)." for op, ticks in OPS],
    "cycles": [f"{op} took {ticks} cycles" for op, ticks in OPS],
    "csv": ['"Event","Tag","Ticks"', *(f"{at},{op},{n}" for at, (op, n) in enumerate(OPS))],
    "tags": logs.per_tag(OPS, TOTAL),
    "old tags": logs.per_tag(OPS, TOTAL, quote=""),
    "mlperf": logs.MLPERF,
    "edge impulse": logs.EDGE_IMPULSE,
    "new edge impulse": ["Timing: DSP 412 us, inference 200 ms, anomaly 0 ms", "  yes: 0.5"],
}
BANNER = ["ESP-ROM:esp32s3-20210327", "rst:0x1 (POWERON),boot:0x8 (SPI_FAST_FLASH_BOOT)"]


def figures(lines, **options):
    frames = parse_log(log(lines), **options)
    assert frames.failure is None
    return log_figures(frames)


@pytest.mark.parametrize("name", WHOLE)
def test_each_format_is_recognised_and_gives_one_inferences_latency(name):
    found = figures(WHOLE[name])
    assert found.timing.latency.median == TOTAL
    if name not in ("macro era", "mlperf", "edge impulse", "new edge impulse"):
        assert [(layer.op, layer.ticks) for layer in found.timing.layers] == OPS


def test_the_arena_is_read_from_the_allocators_report_and_from_the_generic_table():
    assert figures(WHOLE["keyword"]).arena.arena_persistent_bytes == 12_500
    frames = parse_log(log(logs.GENERIC))
    names = ("capacity", "used", "scratch", "Eval tensor data")
    assert [frames.value("arena", name) for name in names] == [153_600, 84_436, 55_296, 1068]


@given(
    st.sampled_from(sorted(WHOLE)),
    st.sampled_from(["", "12:00:01.250 -> ", "[12:00:01.250]", "> ", "    ", "\x1b[0;32m"]),
    st.sampled_from(["\n", "\r\n", "\r", "\r\r\n", "  \n", "\x1b[0m\r\n"]),
    st.binary(max_size=30),
    st.sampled_from(" \N{NO-BREAK SPACE}"),
)
def test_what_terminals_and_people_add_changes_nothing(name, prefix, end, noise, space):
    pasted = [line.replace(" ", space) for line in WHOLE[name]]
    lines = [*BANNER, "Here is what I got:", *pasted, "Is that normal?"]
    messy = parse_log(b"\xff" + noise + b"\n" + log(lines, prefix, end))
    assert messy.failure is None
    assert messy.table.equals(parse_log(log(WHOLE[name])).table)


@given(st.sampled_from(sorted(WHOLE)), st.data())
def test_a_damaged_log_never_raises_and_never_passes_empty(name, data):
    whole = log(WHOLE[name])
    start, end = sorted(data.draw(st.integers(0, len(whole))) for _ in range(2))
    frames = parse_log(whole[:start] + data.draw(st.binary(max_size=3)) + whole[end:])
    assert frames.failure or len(frames.table)


def test_a_total_that_overflowed_is_unwrapped():
    lines = [logs.took("KeywordRunNIerations(1)", 300_000_000)]
    lines.append(logs.took("KeywordRunNIerations(10)", 3_000_000_000 - 2**32))
    assert figures(lines).timing.latency.median == 300_000_000


def test_a_table_that_still_holds_the_one_before_it_is_corrected():
    stale = [(op, ticks + old) for (op, ticks), old in zip(OPS, (4, 700, 0), strict=True)]
    found = figures(logs.per_tag(logs.START_UP, 704) + logs.per_tag(stale, TOTAL))
    assert [(layer.op, layer.ticks) for layer in found.timing.layers] == OPS


def test_only_the_devices_lines_of_mlperfs_runner_count():
    lines = [f"00012.345 dut: {line}" for line in logs.MLPERF]
    lines.insert(8, "00012.345 parser: m-lap-us-7")
    assert figures(lines).timing.latency.median == TOTAL


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "no figure in the log"),
        (["hello", "world"], "no figure in the log"),
        (logs.keyword_benchmark([("CONV_2D", 0)]), "dead timer"),
        (WHOLE["keyword"][:1], "cut short before the first inference"),
        (WHOLE["keyword"][:4], "cut short in KeywordRunNIerations(1)"),
        (logs.MLPERF[:8], "cut short in an inference window"),
        (logs.GENERIC[:13], "cut short in the middle of an inference"),
        (BANNER * 3, "boot loop"),
        (
            [
                "Failed to resize buffer. Requested: 55296, available 20000, missing: 35296",
                "AllocateTensors() failed",
                "Guru Meditation Error: Core  1 panic'ed (LoadProhibited).",
            ],
            "arena too small: it needs at least 35,296 bytes more",
        ),
        (
            ["Arena size is too small for all buffers. Needed 900 but only 100 was available."],
            "at least 800 bytes more",
        ),
        (
            [
                "Didn't find op for builtin opcode 'SHAPE' version '1'",
                "Failed to get registration from op code ADD",
            ],
            "the resolver has no SHAPE",
        ),
        (["Invoke failed.", *WHOLE["keyword"]], "the inference failed"),
        (["Guru Meditation Error: Core 0 panic'ed (Double exception)"], "(Double exception)"),
        (["E (5) task_wdt: Task watchdog got triggered.", *WHOLE["keyword"]], "times are void"),
        (["E BOD: Brownout detector was triggered", *BANNER * 4], "brownout"),
        (["[00:00:00.010,000] <err> os: ***** BUS FAULT *****"], "Zephyr BUS fault"),
        ([">>> ZEPHYR FATAL ERROR 2: Stack overflow on CPU 0"], "(Stack overflow)"),
        (["++ MbedOS Fault Handler ++", "", "FaultType: HardFault"], "Mbed OS HardFault"),
    ],
)
def test_a_failed_run_is_diagnosed_by_its_first_cause(lines, message):
    frames = parse_log(log(lines))
    assert message in frames.failure.message
    assert frames.table["kind"].iloc[-1] == "fault"


def test_patterns_of_the_users_own():
    patterns = [
        r"(?P<iterations>\d+) runs in (?P<latency>[\d.]+) (?P<unit>ms)",
        r"RAM (?P<arena>\d+)",
    ]
    found = figures(["RAM 900", "4 runs in 10.5 ms"], patterns=patterns)
    assert (found.timing.latency.median, found.timing.unit) == (2625, "microseconds")
    assert found.arena.arena_bytes == 900


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(", "not a regular"), (r"(?P<latncy>\d+)", "Did you mean latency"), (r"\d+", "no figure")],
)
def test_a_bad_pattern_is_named(pattern, message):
    with pytest.raises(InputError, match=message):
        parse_log(b"1", patterns=[pattern])
