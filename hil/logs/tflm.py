"""What TFLM's benchmarks of every era, its profiler and its allocator print.

Times come as lines of the form "X took N ticks (M ms)", or as the profiler's tables of CSV.
"""

import functools
import re
from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from hil.logs.diagnosis import Finding, cut_short
from hil.logs.frames import FIRST_LINE_CUT, OF_A_MODEL, Ends, Frames, Row, joined, table_of
from hil.logs.inferences import Layers, find_inferences
from hil.logs.patterns import TIMES, spelled
from hil.text import counted

if TYPE_CHECKING:
    import pandas as pd

SUMMED = "sum of the layers"
"""The name of an inference whose time the log does not give."""

# A terminal may clip a long line anywhere after its number. Some builds print "lu" for the ticks,
# and the ticks for the ms.
_LINE = re.compile(
    r"\n(.+) took (?:lu ticks \()?(-?\d+)"
    r"(?: ticks \(-?\d+ ms\)| ms\)| (?=[cm])| t[icks (\d m-]*(?=\n))"
    r"(cycles\.?|microseconds\.|\.?) *(?=\n|\Z)"
)
_LOGGER_PREFIX = re.compile(r".*(?:\]:? ?|: )")
_IS_RUN = re.compile(r"It?eration")
_COUNT = re.compile(r"erations\((\d+)\)")
_UNFINISHED = re.compile(r" took(?: -?\d*| -?\d+ t[icks (\d m]*)? *\Z")
_TFLM_TOTALS = (
    *("InitializeKeywordRunner()", "InitializeBenchmarkRunner()", "KeywordRunTenIerations()"),
    *("KeywordRunNIerations(10)", "WithPersonDataIterations(10)", "NoPersonDataIterations(10)"),
    *("PersonDetectionTenIerationsWithPerson()", "PersonDetectionTenIerationsWithoutPerson()"),
    "PersonDetectionTenIterationsWithRandomInput()",
)
"""The tags in TFLM's benchmarks whose end alone would pass for the time of one inference."""
_LAYER_ENDINGS = (
    *("took 0 ticks (0 ms).", "took 0 ticks (0 ms)", "took lu ticks (0 ms).", "took 0 cycles."),
    *("took 0 cycles", "took 0 microseconds."),
)
"""What may be left of a layer's line at the start of a log, with each number as 0."""
_UNITS = {"cycles": "cycles", "microseconds": "us"}
_WRAP = 1 << 32

EVENTS_HEADER = '"Event","Tag","'
EVENTS_MARKS = ('"Event",', "Event,Tag,", "Event, Tag,")
TAGS_HEADER = '"Unique Tag"'

_EVENTS_HEADING = re.compile(r'((?:"Event",(?=[^\n]*"Tag")|Event, ?Tag,)[^\n]*)')
_TAG = re.compile(r"\n([^\n,]+), (-?\d+) *(?=\n|\Z)")
_TOTAL = re.compile(r'total number of (ticks|cycles|microseconds)"?, (-?\d+)')
_IN_A_NUMBER = (
    "in the middle of a number, or its last line has no line end. If it is whole, add one"
)

_NO_TIMES = Finding(
    "no column of times",
    "no column of the profiler's table is headed with a unit of time. Give a pattern for its rows",
    is_subjects_fault=False,
)

_ARENA_PARTS = {
    "total": "used",
    "head": "scratch",
    "nonpersistent": "scratch",
    "tail": "persistent",
    "persistent": "persistent",
}
_RECORDED = re.compile(
    r"\[RecordingMicroAllocator\] (?:Arena allocation (total|head|tail)|'([^'\n]+)' used) (\d+) "
)
_CONFIGURED = re.compile(r"Configured arena size = (\d+)")
_ARENA_TITLE = re.compile(r"\[\[ \w+ \]\]: (Arena|Allocations)")
_ARENA_ROW = re.compile(r'"?([A-Za-z][\w ]*?)"? *[|,] *(\d+) *[|,] *([\d.]+)')


def _iterations(tag: str) -> int:
    match = _COUNT.search(tag)
    return max(int(match[1]), 1) if match else 10 if re.search("TenIt?erations", tag) else 1


def _kind(tag: str, ending: str) -> str:
    """Return the line's kind. A full stop tells a layer from a total, where the tag does not."""
    if tag.startswith(("Initialize", "tflite::")):
        return "init"
    if tag.startswith("Decompress"):
        return ""
    if _IS_RUN.search(tag):
        return "run"
    return "op" if ending.endswith((".", "cycles")) or tag.isupper() else "run"


def _unwrapped(totals: "pd.DataFrame") -> "pd.Series[float]":
    """Undo the wrapping of 32-bit totals. A single inference says how often a longer one did."""
    values = totals["value"] % _WRAP
    single = values[totals["iterations"] == 1]
    if single.empty:
        return values
    wraps = ((single.iloc[0] * totals["iterations"] - values) / _WRAP).round().clip(lower=0)
    return values.add(wraps * _WRAP * (totals["iterations"] > 1))


def sift_timings(text: str) -> tuple[list[str], str]:
    """Split the text into (before, tag, number, ending) of each such line, and all the rest."""
    parts = _LINE.split(text) if " took " in text else [text]
    return parts, "".join(parts[::4])


def _read(parts: list[str]) -> "tuple[pd.DataFrame, np.ndarray]":
    """Return the table with no positions yet, and the index of each row's line in `parts`."""
    import pandas as pd

    codes, heads = pd.factorize(np.array(parts[1::4], object))
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    tags = [_LOGGER_PREFIX.sub("", head, count=1).strip() for head in heads]
    endings = [parts[4 * first + 3] for first in firsts]
    kinds = list(map(_kind, tags, endings))
    columns = {
        "kind": kinds,
        "name": tags,
        "value": 0.0,
        "unit": [_UNITS.get(ending.rstrip("."), "ticks") for ending in endings],
        "iterations": list(map(_iterations, tags)),
    }
    table = pd.DataFrame(columns).take(codes).reset_index(drop=True)
    table["value"] = np.fromiter(map(float, parts[2::4]), float, len(codes))
    kept = np.array(list(map(bool, kinds)), np.bool_)[codes]
    return table if kept.all() else table[kept].reset_index(drop=True), np.flatnonzero(kept)


def _gaps(parts: list[str]) -> np.ndarray:
    """Say whether other lines come before each line, beyond the blank ones that come before all."""
    between = parts[:-1:4]
    usual = min(between[1:], key=len, default="")
    blanks = len(usual) if usual.isspace() else 0
    return np.fromiter(map(len, between), np.int64, len(between)) > blanks


def _starts_in_a_tag(parts: list[str]) -> bool:
    tags = [tag for whole in _TFLM_TOTALS for tag in (whole, whole.removesuffix("()"))]
    return not parts[0] and parts[1] not in tags and any(tag.endswith(parts[1]) for tag in tags)


def parse_timings(parts: list[str], has_totals_elsewhere: bool = False) -> Frames:
    if not _starts_in_a_tag(parts):
        return _parsed(parts, has_totals_elsewhere)
    frames = _parsed(parts[4:], has_totals_elsewhere) if len(parts) > 5 else Frames.of()
    return replace(frames, notes=(FIRST_LINE_CUT, *frames.notes))


def _parsed(parts: list[str], has_totals_elsewhere: bool) -> Frames:
    import pandas as pd

    table, lines = _read(parts)
    if table.empty:
        return Frames.of()
    is_op, is_run = ((table["kind"] == kind).to_numpy() for kind in ("op", "run"))
    # Totals part one inference's layers from the next one's.
    starts = ~is_op | np.r_[True, ~is_op[:-1]]
    groups = np.cumsum(starts) - 1
    in_group = np.arange(len(table)) - np.flatnonzero(starts)[groups]
    table["position"] = pd.array(np.where(is_run, np.cumsum(is_run) - 1, in_group), dtype="Int64")
    table.loc[~(is_op | is_run), "position"] = pd.NA
    table.loc[is_run, "value"] = _unwrapped(table[is_run])
    failure = _unfinished(parts[-1], table, is_op, is_run, groups)
    if is_run.any() or not is_op.any():
        return Frames(table, Frames.of().outputs, failure)

    ops = table[is_op]
    codes, names = pd.factorize(ops["name"])
    gaps = (_gaps(parts)[lines] | np.r_[False, starts[1:]])[is_op]
    layers = Layers(codes, list(names), ops["value"].to_numpy(), gaps)
    found = find_inferences(layers, may_be_clipped=not parts[0] and is_op[0])
    if not len(found.starts):
        failure = failure or cut_short("at both ends, and holds no whole inference")
        return Frames(table[~is_op], Frames.of().outputs, failure)
    lengths = found.ends - found.starts
    firsts = np.cumsum(lengths) - lengths
    positions = np.arange(lengths.sum()) - np.repeat(firsts, lengths)
    ops = ops.iloc[np.repeat(found.starts, lengths) + positions]
    ops = ops.assign(position=pd.array(positions, dtype="Int64"))
    sums = np.add.reduceat(ops["value"].to_numpy(), firsts).tolist()
    others, notes = _other_models([] if has_totals_elsewhere else lengths.tolist())
    runs = _summed_runs(sums, lengths.tolist(), others, ops["unit"].iloc[0])
    ops = ops[~np.repeat(np.isin(lengths, others), lengths)] if others else ops
    table = joined([table[~is_op], ops, table_of([] if has_totals_elsewhere else runs)])
    frames = Frames(table, Frames.of().outputs, failure, notes=(*found.notes, *notes))
    # Layers are left out only where the sequence has been seen to repeat.
    repeats = lengths.sum() < len(layers) or len(set(lengths)) < len(lengths)
    if has_totals_elsewhere or (repeats and not found.may_be_blocks):
        return frames
    return replace(frames, open_ends=_open_ends(parts, lines[is_op]))


def _has_a_line(text: str) -> bool:
    """Say whether there is a line with its end. One without may be the start of a layer's."""
    return bool(text.rpartition("\n")[0].strip())


def _open_ends(parts: list[str], lines: np.ndarray) -> Ends:
    """Return the ends at which no other line stands beyond these lines of layers."""
    ends, before = Ends.NEITHER, re.sub(r"-?\d+", "0", parts[0].strip())
    if lines[0] == 0 and any(ending.endswith(before) for ending in _LAYER_ENDINGS):
        ends |= Ends.FIRST
    if lines[-1] == len(parts) // 4 - 1 and not _has_a_line(parts[-1]):
        ends |= Ends.LAST
    return ends


def _other_models(lengths: list[int]) -> tuple[list[int], list[str]]:
    """Return the numbers of layers of all but the largest model, with a note if there are any.

    A number that occurs only once may be that of a first inference, which also initialises.
    """
    models = sorted(length for length, count in Counter(lengths).items() if count > 1)
    note = (
        f"the log has {len(models)} models, told by their numbers of layers: the largest gives "
        "the latency, and the others are stages"
    )
    return models[:-1], [note] if len(models) > 1 else []


def _summed_runs(sums: list[float], lengths: list[int], others: list[int], unit: str) -> list[Row]:
    names = {length: f"inference{OF_A_MODEL}{counted(length, 'layer')}" for length in others}
    return [
        Row("stage" if length in names else "run", names.get(length, SUMMED), total, unit, 1, at)
        for at, (total, length) in enumerate(zip(sums, lengths, strict=True))
    ]


def _unfinished(
    text: str, table: "pd.DataFrame", is_op: np.ndarray, is_run: np.ndarray, groups: np.ndarray
) -> Finding | None:
    if _UNFINISHED.search(text[-200:]):
        return cut_short("in the middle of a line")
    if not is_op[-1]:
        return None
    last = np.flatnonzero(groups == groups[-1])
    before = last[0] - 1
    if before >= 0 and is_run[before] and table["unit"].iloc[-1] == "ticks":
        # Since 2021 a total comes first, and its layers add up to it exactly.
        total, layers = table["value"].iloc[before], table["value"].iloc[last].sum()
        if layers < total and table["iterations"].iloc[before] == 1:
            name = table["name"].iloc[before]
            return cut_short(f"in {name}: its layers make {layers:,.0f} of its {total:,.0f} ticks")
    return None


def _unit_of(heading: str) -> str:
    """Return the unit of time that a heading such as `uSeconds` or `Time (us)` names, if any."""
    words = spelled(re.sub(r"(?i)^(?:time|duration|elapsed|latency|cpu)[ _]*", "", heading))
    unit = {"useconds": "us", "mseconds": "ms", "microseconds": "us"}.get(words, words)
    return unit if unit in TIMES and unit != "min" else ""


@functools.lru_cache(maxsize=16)
def _columns(header: str) -> tuple[re.Pattern[str], str] | None:
    """Return a pattern for the rows under a header, and their unit. Ports add columns of their own.

    The first column of times counts. With only three columns, that is the one that is left.
    """
    names = [name.strip(' "') for name in header.rstrip(", ").split(",")]
    others = [at for at, name in enumerate(names) if name not in ("Event", "Tag")]
    timed = [at for at in others if _unit_of(names[at])] or (others if len(others) == 1 else [])
    if not timed or "Tag" not in names:
        return None
    cells = {
        0: r"(?P<event>\d+)",
        names.index("Tag"): r'"?(?P<tag>[^\n,"\d -][^\n,"]*)"?',
        timed[0]: r"(?P<time>-?\d+(?:\.\d+)?)",
    }
    row = ", *".join(cells.get(at, r"[^\n,]*") for at in range(max(cells) + 1))
    more = r"(?:,[^\n]*)?" if len(names) > max(cells) + 1 else ""
    return re.compile(rf"\n{row} *{more}(?=\n|\Z)"), _unit_of(names[timed[0]]) or "ticks"


def _event_tables(body: str, row: re.Pattern[str], unit: str) -> list[list[Row]]:
    """Return the rows under a header. A row numbered 0 starts a table whose header is lost."""
    tables: list[list[Row]] = [[]]
    for match in row.finditer(body):
        at, tag, time = match.group("event", "tag", "time")
        if at == "0" and tables[-1]:
            tables.append([])
        tables[-1].append(Row("op", tag, float(time) % _WRAP, unit, 1, int(at)))
    return tables


def parse_events(text: str) -> Frames:
    """Parse the table of LogCsv, which has a row for each layer and no total."""
    _, *parts = _EVENTS_HEADING.split(text)
    if not parts:
        return Frames.of()
    tables: list[list[Row]] = []
    is_open = False
    for header, body in zip(parts[::2], parts[1::2], strict=True):
        if columns := _columns(header):
            tables += _event_tables(body, *columns)
            last = columns[0].match(body, max(body.rfind("\n"), 0))
            is_open = last is not None and last.end("time") == len(body)
        elif body.strip():
            return Frames.of(failure=_NO_TIMES)
        else:
            tables.append([])
            is_open = False
    names = [[row.name for row in table] for table in tables]
    longest = max(names, key=len)
    whole = [
        table
        for table, own in zip(tables[: -1 if is_open else None], names, strict=False)
        if table
        and table[-1].position == len(table) - 1
        and not (len(own) < len(longest) and own == longest[: len(own)])
    ]
    if not whole:
        where = "after the profiler's header"
        if longest:
            where = "in the profiler's table: rows are missing"
        return Frames.of(failure=cut_short(_IN_A_NUMBER if is_open else where))
    lengths = list(map(len, whole))
    others, notes = _other_models([] if TAGS_HEADER in text else lengths)
    rows = [row for table in whole if len(table) not in others for row in table]
    sums = [sum(row.value or 0 for row in table) for table in whole]
    if TAGS_HEADER not in text:
        rows += _summed_runs(sums, lengths, others, rows[0].unit)
    lost = len(tables) - len(whole)
    note = f"left out, as cut short: {counted(lost, 'table')} of the profiler"
    frames = Frames.of(rows, notes=[*notes, note] if lost else notes)
    # Rows are numbered, so only a table's end is in doubt, and only if no other table follows it.
    if TAGS_HEADER in text or len(whole) > 1 or whole[0] is not tables[-1]:
        return frames
    assert columns is not None
    *_, last_row = columns[0].finditer(body)
    is_followed = _has_a_line(body[last_row.end() :])
    return replace(frames, open_ends=Ends.NEITHER if is_followed else Ends.LAST)


def parse_tags(text: str, has_layers_elsewhere: bool) -> Frames:
    """Parse the table of LogTicksPerTagCsv, which has a row for each operator and a total."""
    rows: list[Row] = []
    previous: list[int] = []
    runs = 0
    for table in text.split(TAGS_HEADER)[1:]:
        if (end := _TOTAL.search(table)) is None:
            return Frames.of(rows, failure=cut_short("in the profiler's table"))
        pairs, total = _TAG.findall(table[: end.start()]), int(end[2]) % _WRAP
        unit = _UNITS.get(end[1], "ticks")
        tags, printed = [tag for tag, _ in pairs], [int(ticks) for _, ticks in pairs]
        if any(tag.startswith("Decompress") for tag in tags):
            continue
        # Until August 2025, each row also held what that row of the table before it had.
        own = printed
        if sum(printed) != total:
            own = [a - b for a, b in zip(printed, previous + [0] * len(printed), strict=False)]
        if sum(own) != total and end.end() == len(table) and text.endswith(table):
            return Frames.of(rows, failure=cut_short(_IN_A_NUMBER))
        previous = [b if a is None else a for a, b in zip_longest(printed, previous)]
        if any(tag.startswith("tflite::") for tag in tags):
            rows += [Row("init", tag, ticks, unit) for tag, ticks in zip(tags, own, strict=True)]
            rows.append(Row("init", "setup", total, unit))
            continue
        rows.append(Row("run", "inference", total, unit, position=runs))
        runs += 1
        if not has_layers_elsewhere and sum(own) == total:
            rows += [Row("op", tag, own[at], unit, position=at) for at, tag in enumerate(tags)]
    is_open = text.rfind("Input CRC32") > text.rfind("Output CRC32")
    return Frames.of(rows, failure=cut_short("in the middle of an inference") if is_open else None)


def parse_memory(text: str) -> Frames:
    figures = [("capacity", size) for size in _CONFIGURED.findall(text)]
    for part, name, size in _RECORDED.findall(text):
        figures.append((_ARENA_PARTS.get(part, name), size))
    for title in _ARENA_TITLE.finditer(text):
        figures += _arena_table(title[1], text[title.end() : title.end() + 2000].split("[[")[0])
    return Frames.of(Row("arena", name, int(size), "bytes") for name, size in figures)


def _arena_table(title: str, text: str) -> list[tuple[str, str]]:
    rows = [row for row in map(_ARENA_ROW.match, text.splitlines()) if row]
    if title == "Arena":
        return [
            (_ARENA_PARTS[row[1].lower()], row[2]) for row in rows if row[1].lower() in _ARENA_PARTS
        ]
    return [(row[1], row[3]) for row in rows if row[3].isdecimal()]
