"""Any log to DataFrames. Its formats are recognised by what they always print."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from hil.errors import InputError
from hil.logs.alarms import alarm_without_figures, alarms_among_figures, may_have_alarms
from hil.logs.boots import last_boot
from hil.logs.cleaning import clean, without_prefixes
from hil.logs.diagnosis import (
    Finding,
    boot_loop,
    cut_short,
    diagnose,
    seems_to_measure,
    why_no_figures,
)
from hil.logs.frames import Ends, Frames, Row, joined, table_of
from hil.logs.hints import pattern_hints
from hil.logs.mlperf import with_origin, without_length_rule
from hil.logs.patterns import SCORE_NAME, compile_pattern, opening_number, parse_accuracy
from hil.logs.records import sift
from hil.logs.table import FORMATS, OPENINGS, TABLE, Log
from hil.logs.tflm import sift_timings
from hil.text import suggestion

if TYPE_CHECKING:
    import pandas as pd

NOTHING = Finding(
    "nothing recognised",
    "no figure in the log is recognised. Check the baud rate, save it as UTF-8, or give patterns",
    is_subjects_fault=False,
)
_DEAD_TIMER = Finding(
    "dead timer", "dead timer: it is stuck at zero. The firmware's port has no time source", False
)
_SILENT_BOOT = Finding(
    "silent boot",
    "the chip started again after its last figure, and then measured nothing. Look for a crash "
    "or a hang, or cut the log off before that boot if the reset was meant",
    is_subjects_fault=False,
)
_LAST_BOOT = "the log has figures of several boots, and only those of the last are read"

_BLANK_LINES = re.compile(r"\n\n+")
_OPEN_NUMBER = re.compile(rb"\d[., ]?\Z")
_LONGEST_NUMBER = 64


def _for_patterns(patterns: Sequence[str], prefixed: str, bare: str) -> str:
    """Return the text with the logger's prefixes, unless they only stand in a pattern's way."""
    if prefixed == bare:
        return bare
    found = {
        (bool(x.search(prefixed)), bool(x.search(bare))) for x in map(compile_pattern, patterns)
    }
    return bare if (False, True) in found and (True, False) not in found else prefixed


def _prepared(log: bytes, patterns: Sequence[str], ends: Ends) -> Log:
    records, others = sift(log) if b"@hil" in log else ([], log)
    prefixed = clean(others)
    bare = without_prefixes(prefixed, OPENINGS)
    timings, text = sift_timings(bare)
    whole = _for_patterns(patterns, prefixed, bare)
    number = "" if Ends.FIRST in ends else opening_number(log[:_LONGEST_NUMBER].decode("latin-1"))
    return Log(_BLANK_LINES.sub("\n", text), whole, records, timings, patterns, ends, number)


def hints_for(log: bytes) -> str:
    """Return the lines of an unknown log that look like figures, with patterns that read them."""
    return pattern_hints(without_prefixes(clean(log), OPENINGS))


def _parts(log: Log, only: str | None) -> list[tuple[str, Frames]]:
    parts: list[tuple[str, Frames]] = []
    for row in TABLE:
        if row.name in (only or row.name, "patterns") and row.is_in(log):
            part = row.parse(log)
            timed = row.gives_way and next((name for name, it in parts if len(it.runs)), None)
            if timed:
                note = f"the figures of {row.name} are left out, as {timed} times the inferences"
                part = Frames.of(notes=[note] if len(part.table) else [])
            parts.append((row.name, part))
    return parts + _own_accuracy(log, parts)


def _own_accuracy(log: Log, parts: list[tuple[str, Frames]]) -> list[tuple[str, Frames]]:
    """Add the application's accuracy to a format that has figures, and no accuracy among them."""
    names = [name for name, part in parts if len(part.table)]
    if not names or "hil" in names or not log.has("ccuracy", "CCURACY"):
        return []
    table = joined(part.table for _, part in parts)
    if any(map(SCORE_NAME.fullmatch, table["name"][table["kind"] == "score"].unique())):
        return []
    return [(names[0], parse_accuracy(log.text))]


def parse_log(
    log: bytes, only: str | None = None, patterns: Sequence[str] = (), *, ends: Ends = Ends.NEITHER
) -> Frames:
    """Parse a log. What is wrong with the run is not raised, but kept in `failure`.

    `ends` are those at which the log is known not to be cut.
    """
    if only is not None and only not in FORMATS:
        raise InputError(f"no log format is called {only}. {suggestion(only, FORMATS)}")
    prepared = _prepared(log, patterns, ends)
    if prepared.records:
        return _parsed(prepared, only)
    start = last_boot(log, prepared.text)
    earlier = _prepared(log[:start], patterns, ends) if start else None
    if not (earlier and _has_results(earlier, only)) or diagnose(
        without_length_rule(prepared.text)
    ):
        return _of_one_boot(log, prepared, only)
    before = _with_alarms(_parsed(earlier, only, is_whole=False), log[:start], earlier, only)
    if before.failure:
        return before
    last = _of_one_boot(log[start:], _prepared(log[start:], patterns, ends | Ends.FIRST), only)
    if not last.formats:
        return _failed(before, _SILENT_BOOT if last.failure is NOTHING else last.failure)
    return replace(last, notes=(_LAST_BOOT, *last.notes))


def _has_results(prepared: Log, only: str | None) -> bool:
    """Say whether the firmware got further than its set-up."""
    kinds = (part.table["kind"] for _, part in _parts(prepared, only))
    return any(kind.isin(("run", "score", "energy")).any() for kind in kinds)


def _count_figures(prepared: Log, only: str | None) -> int:
    return sum(len(part.table) for _, part in _parts(prepared, only))


def _without_class_scores(frames: Frames) -> "pd.Series[float]":
    table = frames.table
    gated = list(filter(SCORE_NAME.fullmatch, table["name"].unique()))
    return table["value"][(table["kind"] != "score") | table["name"].isin(gated)]


def _of_one_boot(log: bytes, prepared: Log, only: str | None) -> Frames:
    frames = _with_alarms(_parsed(prepared, only), log, prepared, only)
    if frames.failure or not _OPEN_NUMBER.search(log[-2:]):
        return frames
    # The last number may have lost digits or its unit. That matters if more would change a figure.
    whole = log + (b"kB" if log.endswith(b" ") else b"1")
    try:
        longer = _parsed(_prepared(whole, prepared.patterns, prepared.known_ends), only)
    except InputError:
        # The digit has made a figure's comma ambiguous, so it belongs to that figure.
        return replace(frames, may_be_cut=True)
    ours, theirs = _without_class_scores(frames), _without_class_scores(longer)
    return frames if longer.failure or ours.equals(theirs) else replace(frames, may_be_cut=True)


def _with_alarms(frames: Frames, log: bytes, prepared: Log, only: str | None) -> Frames:
    """Add what the lines say that look like trouble, and that no sign describes."""
    if frames.failure not in (None, NOTHING) or not may_have_alarms(prepared.text):
        return frames
    text = clean(log)
    if frames.failure:
        alarm = alarm_without_figures(text, lambda at: not seems_to_measure(text[at:]))
        return _failed(Frames.of(notes=frames.notes), alarm) if alarm else frames

    def is_late(at: int) -> bool:
        before = _prepared(text[:at].encode(), prepared.patterns, prepared.known_ends)
        before = replace(before, opening_number=prepared.opening_number)
        return _count_figures(before, only) >= count

    count = len(frames.table)
    failure, notes = alarms_among_figures(text, is_late)
    return _failed(replace(frames, notes=(*frames.notes, *notes)), failure)


def _with_doubts(frames: Frames, parts: list[tuple[str, Frames]], known: Ends) -> Frames:
    """Add what the parts say may have been cut off, unless the log is known to be whole there."""
    ends = next((part.open_ends for _, part in parts if part.open_ends is not None), None)
    return replace(
        frames,
        may_lack_digits=any(part.may_lack_digits for _, part in parts),
        open_ends=None if ends is None or known is Ends.BOTH else ends & ~known,
    )


def _parsed(prepared: Log, only: str | None, *, is_whole: bool = True) -> Frames:
    """Parse the figures. Unless `is_whole`, a reset may have cut them off at any point."""
    text = prepared.text
    parts = _parts(prepared, only)
    table = joined(part.table for _, part in parts)
    outputs = next((part.outputs for name, part in parts if name == "hil"), Frames.of().outputs)
    formats = tuple(dict.fromkeys(name for name, part in parts if len(part.table)))
    notes = tuple(dict.fromkeys(note for _, part in parts for note in part.notes))
    with_decimals = frozenset(key for _, part in parts for key in part.with_decimals)
    frames = Frames(table, outputs, None, formats, notes, with_decimals=with_decimals)
    frames = with_origin(_with_doubts(frames, parts, prepared.known_ends), text)
    if not is_whole:
        return frames
    failure = diagnose(without_length_rule(text))
    failure = failure or next((part.failure for _, part in parts if part.failure), None)
    return _failed(frames, failure or _emptiness(frames, text))


def _failed(frames: Frames, failure: Finding | None) -> Frames:
    if failure is None:
        return frames
    value, unit = (failure.pc, "address") if failure.pc else (failure.missing_bytes, "bytes")
    fault = Row("fault", failure.name, value, "" if value is None else unit)
    return replace(frames, table=joined([frames.table, table_of([fault])]), failure=failure)


def _emptiness(frames: Frames, text: str) -> Finding | None:
    table = frames.table
    times = table["value"][table["kind"] == "run"]
    if len(times):
        is_running = times.any() or table["value"][table["kind"] == "stage"].any()
        return None if is_running else _DEAD_TIMER
    if table.empty:
        return why_no_figures(text) or NOTHING
    if ((table["kind"] == "init") | (table["name"] == "capacity")).any():
        return why_no_figures(text) or cut_short("before the first inference")
    return boot_loop(text)
