"""A user's own format: regular expressions whose named groups say what each figure is."""

import re
from collections import Counter
from collections.abc import Sequence

from hil.errors import InputError
from hil.logs.diagnosis import Finding
from hil.logs.frames import Frames, Row
from hil.text import suggestion

_FIGURES = {
    "latency": ("run", "inference", "ticks"),
    "run": ("run", "inference", "ticks"),
    "init": ("init", "setup", "ticks"),
    "op": ("op", "layer", "ticks"),
    "arena": ("arena", "used", "bytes"),
    "accuracy": ("score", "accuracy", ""),
    "score": ("score", "score", ""),
}
"""The kind of row that each group gives, with its default name and unit."""
_GROUPS = {*_FIGURES, "fault", "name", "unit", "iterations"}


def compile_pattern(text: str) -> re.Pattern[str]:
    try:
        pattern = re.compile(text, re.MULTILINE)
    except re.error as error:
        raise InputError(f"the pattern {text} is not a regular expression: {error}.") from None
    for name in pattern.groupindex.keys() - _GROUPS:
        raise InputError(f"the pattern {text} has a group {name}. {suggestion(name, _GROUPS)}")
    if not pattern.groupindex.keys() & {*_FIGURES, "fault"}:
        raise InputError(f"the pattern {text} names no figure, as (?P<latency>\\d+) would.")
    return pattern


def _number(text: str, line: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"a pattern takes {text!r:.40} for a number, in {line!r:.80}.") from None


def parse_patterns(text: str, patterns: Sequence[str]) -> Frames:
    matches = [match for pattern in patterns for match in compile_pattern(pattern).finditer(text)]
    rows: list[Row] = []
    counts: Counter[str] = Counter()
    for match in sorted(matches, key=re.Match.start):
        groups = {key: value for key, value in match.groupdict().items() if value is not None}
        if "fault" in groups:
            return Frames.of(
                rows, failure=Finding("fault", f"the firmware says: {groups['fault']}")
            )
        for key in (key for key in groups if key in _FIGURES):
            kind, name, unit = _FIGURES[key]
            is_timed = kind in ("run", "op")
            iterations = int(_number(groups.get("iterations", "1"), match[0])) if is_timed else 1
            unit = unit if kind == "arena" else groups.get("unit", unit)
            position = counts[kind] if is_timed else None
            value = _number(groups[key], match[0])
            rows.append(
                Row(kind, groups.get("name", name), value, unit, max(iterations, 1), position)
            )
            counts[kind] += 1
            counts["op"] *= kind != "run"
    return Frames.of(rows)
