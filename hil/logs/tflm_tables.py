"""The CSV forms of TFLM's profiler, which its generic benchmark also prints."""

import re
from itertools import zip_longest

from hil.logs.diagnosis import cut_short
from hil.logs.frames import Frames, Row
from hil.logs.tflm_timing import summed_runs

EVENTS_HEADER = '"Event","Tag","Ticks"'
TAGS_HEADER = '"Unique Tag"'

_EVENT = re.compile(r"\n(\d+),([^\n,]+),(-?\d+) *(?=\n|\Z)")
_TAG = re.compile(r"\n([^\n,]+), (-?\d+) *(?=\n|\Z)")
_TOTAL = re.compile(r'total number of ticks"?, (-?\d+)')
_WRAP = 1 << 32


def parse_events(text: str) -> Frames:
    """Parse the table of LogCsv, which has a row for each layer and no total."""
    rows: list[Row] = []
    sums: list[float] = []
    for table in text.split(EVENTS_HEADER)[1:]:
        events = [
            Row("op", tag, int(ticks) % _WRAP, "ticks", 1, int(at))
            for at, tag, ticks in _EVENT.findall(table)
        ]
        if not events:
            return Frames.of(rows, failure=cut_short("after the profiler's header"))
        rows += events
        sums.append(sum(event.value or 0 for event in events))
    return Frames.of(rows + ([] if TAGS_HEADER in text else summed_runs(sums, "ticks")))


def parse_tags(text: str, has_layers_elsewhere: bool) -> Frames:
    """Parse the table of LogTicksPerTagCsv, which has a row for each operator and a total."""
    rows: list[Row] = []
    previous: list[int] = []
    runs = 0
    for table in text.split(TAGS_HEADER)[1:]:
        if (end := _TOTAL.search(table)) is None:
            return Frames.of(rows, failure=cut_short("in the profiler's table"))
        pairs, total = _TAG.findall(table[: end.start()]), int(end[1]) % _WRAP
        tags, printed = [tag for tag, _ in pairs], [int(ticks) for _, ticks in pairs]
        if any(tag.startswith("Decompress") for tag in tags):
            continue
        # Until August 2025, each row also held what that row of the table before it had.
        own = (
            printed
            if sum(printed) == total
            else [a - b for a, b in zip(printed, previous + [0] * len(printed), strict=False)]
        )
        previous = [b if a is None else a for a, b in zip_longest(printed, previous)]
        if any(tag.startswith("tflite::") for tag in tags):
            rows += [Row("init", tag, ticks, "ticks") for tag, ticks in zip(tags, own, strict=True)]
            rows.append(Row("init", "setup", total, "ticks"))
            continue
        rows.append(Row("run", "inference", total, "ticks", position=runs))
        runs += 1
        if not has_layers_elsewhere and sum(own) == total:
            rows += [Row("op", tag, own[at], "ticks", position=at) for at, tag in enumerate(tags)]
    is_open = text.rfind("Input CRC32") > text.rfind("Output CRC32")
    return Frames.of(rows, failure=cut_short("in the middle of an inference") if is_open else None)
