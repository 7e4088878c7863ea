"""TFLM's reports on its arena."""

import re

from hil.logs.frames import Frames, Row

_NAMES = {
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
_TITLE = re.compile(r"\[\[ \w+ \]\]: (Arena|Allocations)")
_ROW = re.compile(r'"?([A-Za-z][\w ]*?)"? *[|,] *(\d+) *[|,] *([\d.]+)')


def parse_memory(text: str) -> Frames:
    figures = [("capacity", size) for size in _CONFIGURED.findall(text)]
    figures += [(_NAMES.get(part, name), size) for part, name, size in _RECORDED.findall(text)]
    for title in _TITLE.finditer(text):
        figures += _table(title[1], text[title.end() : title.end() + 2000].split("[[")[0])
    return Frames.of(Row("arena", name, int(size), "bytes") for name, size in figures)


def _table(title: str, text: str) -> list[tuple[str, str]]:
    rows = [row for row in map(_ROW.match, text.splitlines()) if row]
    if title == "Arena":
        return [(_NAMES[row[1].lower()], row[2]) for row in rows if row[1].lower() in _NAMES]
    return [(row[1], row[3]) for row in rows if row[3].isdecimal()]
