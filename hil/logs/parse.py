"""Any log to DataFrames. Its formats are recognised by what they always print."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hil.errors import InputError
from hil.logs import tflm_tables
from hil.logs.cleaning import clean
from hil.logs.diagnosis import Finding, boot_loop, cut_short, diagnose
from hil.logs.edge_impulse import parse_edge_impulse
from hil.logs.frames import Frames, Row, joined, table_of
from hil.logs.harness import parse_records
from hil.logs.mlperf import parse_mlperf, parse_mlperf_results
from hil.logs.patterns import parse_patterns
from hil.logs.records import sift
from hil.logs.tflm_memory import parse_memory
from hil.logs.tflm_timing import parse_timings, sift_timings
from hil.text import suggestion

FORMATS = ("hil", "tflm", "mlperf", "edge-impulse", "patterns")

NOTHING = Finding(
    "nothing recognised",
    "no figure in the log is recognised. Check the baud rate, save it as UTF-8, or give patterns",
    is_subjects_fault=False,
)
_DEAD_TIMER = Finding(
    "dead timer", "dead timer: it is stuck at zero. The firmware's port has no time source", False
)

_Reader = tuple[str, object, Callable[[], Frames]]
"""A format, whether the log has it, and its parser."""


def _readers(log: bytes, patterns: Sequence[str]) -> tuple[list[_Reader], str]:
    """Return the readers, and the log's text without its two commonest kinds of line."""
    records, others = sift(log) if b"@hil" in log else ([], log)
    whole = clean(others)
    timings, text = sift_timings(whole)

    def has(*marks: str) -> bool:
        return any(mark in text for mark in marks)

    tags, events = has(tflm_tables.TAGS_HEADER), has(tflm_tables.EVENTS_HEADER)
    return [
        ("patterns", patterns, lambda: parse_patterns(whole, patterns)),
        ("hil", records, lambda: parse_records(records)),
        ("tflm", len(timings) > 1, lambda: parse_timings(timings, tags or events)),
        ("tflm", events, lambda: tflm_tables.parse_events(text)),
        ("tflm", tags, lambda: tflm_tables.parse_tags(text, events or "." in timings[3::4])),
        ("tflm", has("MicroAllocator]", "arena size =", " ]]: A"), lambda: parse_memory(text)),
        ("mlperf", has("\nm-"), lambda: parse_mlperf(text)),
        ("mlperf", has("Median through", "Top-1: ", "AUC: "), lambda: parse_mlperf_results(text)),
        ("edge-impulse", has("Predictions (DSP", "Timing: DSP"), lambda: parse_edge_impulse(text)),
    ], text


def parse_log(log: bytes, only: str | None = None, patterns: Sequence[str] = ()) -> Frames:
    """Parse a log. What is wrong with the run is not raised, but kept in `failure`."""
    if only is not None and only not in FORMATS:
        raise InputError(f"no log format is called {only}. {suggestion(only, FORMATS)}")
    readers, text = _readers(log, patterns)
    parts = [
        (name, read())
        for name, is_there, read in readers
        if is_there and name in (only or name, "patterns")
    ]
    table = joined(part.table for _, part in parts)
    outputs = next((part.outputs for name, part in parts if name == "hil"), Frames.of().outputs)
    formats = tuple(dict.fromkeys(name for name, part in parts if len(part.table)))
    frames = Frames(table, outputs, None, formats)
    failure = diagnose(text) or next((part.failure for _, part in parts if part.failure), None)
    failure = failure or _emptiness(frames, text)
    if failure is None:
        return frames
    value, unit = (failure.pc, "address") if failure.pc else (failure.missing_bytes, "bytes")
    fault = Row("fault", failure.name, value, "" if value is None else unit)
    return replace(frames, table=joined([table, table_of([fault])]), failure=failure)


def _emptiness(frames: Frames, text: str) -> Finding | None:
    table = frames.table
    times = table["value"][table["kind"] == "run"]
    if len(times):
        return None if times.any() else _DEAD_TIMER
    if loop := boot_loop(text):
        return loop
    if table.empty:
        return NOTHING
    has_begun = ((table["kind"] == "init") | (table["name"] == "capacity")).any()
    return cut_short("before the first inference") if has_begun else None
