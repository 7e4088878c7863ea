"""An application's own figures: its numbers and units, and the patterns that name them."""

import functools
import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace

from hil.errors import InputError
from hil.logs.diagnosis import Finding
from hil.logs.frames import FIRST_LINE_CUT, Frames, Row
from hil.text import suggestion


def _spellings(short: str, prefix: str, factor: float) -> dict[str, float]:
    words = [short + ending for ending in ("s", "sec", "secs")]
    words += [prefix + ending for ending in ("sec", "secs", "second", "seconds")]
    return dict.fromkeys(words, factor)


MICROSECONDS = {
    **_spellings("n", "nano", 1e-3),
    **_spellings("u", "micro", 1),
    **_spellings("m", "milli", 1e3),
    **_spellings("", "", 1e6),
    "nanos": 1e-3,
    "micros": 1,
    "millis": 1e3,
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 6e7),
}
COUNTS = {
    **dict.fromkeys(("cycles", "cycle", "cyc", "cpu cycles", "clock cycles"), "cycles"),
    **dict.fromkeys(("ticks", "tick"), "ticks"),
    "instructions": "instructions",
    "npu cycles": "NPU cycles",
}
TIMES = {*MICROSECONDS, *COUNTS}
BYTES = {
    **dict.fromkeys(("b", "byte", "bytes"), 1),
    **dict.fromkeys(("k", "kb", "kib", "kbyte", "kbytes", "kilobytes"), 1 << 10),
    **dict.fromkeys(("mb", "mib", "mbyte", "mbytes", "megabytes"), 1 << 20),
}
"""Firmware that prints kB has divided by 1,024, however it spells the unit."""
MICROJOULES = {"nj": 1e-3, "uj": 1, "mj": 1e3, "j": 1e6}
SHARES = {"%": "%", "percent": "%", "pct": "%", "share": "share"}
UNITS = {*TIMES, *BYTES, *MICROJOULES, *SHARES}

NUMBER = r"\d+(?:[.,'_]\d+)*(?:[eE][-+]?\d+)?"
_GROUPED = {
    point: re.compile(
        rf"[-+]?[1-9]\d{{0,2}}([{mark}'\u2019_ \u202f])\d{{3}}(\1\d{{3}})*(\{point}\d+)?"
    )
    for point, mark in (".,", ",.")
}


def spelled(unit: str) -> str:
    """Return a unit as the tables of this module spell it."""
    return unit.strip(" .()[]").casefold().replace("\N{GREEK SMALL LETTER MU}", "u")


def readings(text: str) -> dict[str, float]:
    """Return what a number means with each decimal mark that it can have. 1,234 has both."""
    text, found = text.strip().rstrip(".,"), {}
    for point, grouped in _GROUPED.items():
        match = grouped.fullmatch(text)
        digits = text.replace(match[1], "") if match else text
        if point == "," and "." in digits:
            continue
        try:
            value = float(digits.replace(point, "."))
        except ValueError:
            continue
        if math.isfinite(value):
            found[point] = value
    return found


def decimal_mark(numbers: Iterable[str]) -> str | None:
    """Return the decimal mark of a log's numbers, if some of them show it and none disagrees."""
    marks = {next(iter(found)) for found in map(readings, numbers) if len(found) == 1}
    return marks.pop() if len(marks) == 1 else None


_FIGURES: dict[str, tuple[str, str, str, Container[str]]] = {
    "latency": ("run", "inference", "ticks", TIMES),
    "run": ("run", "inference", "ticks", TIMES),
    "init": ("init", "setup", "ticks", TIMES),
    "stage": ("stage", "stage", "ticks", TIMES),
    "op": ("op", "layer", "ticks", TIMES),
    "arena": ("arena", "used", "bytes", BYTES),
    "energy": ("energy", "inference", "", MICROJOULES),
    "accuracy": ("score", "accuracy", "", SHARES),
    "accuracy_percent": ("score", "accuracy", "%", SHARES),
    "accuracy_share": ("score", "accuracy", "share", SHARES),
    "score": ("score", "score", "", ()),
}
"""The kind of row that each group gives, its default name and unit, and the units it can have."""
_GROUPS = {*_FIGURES, "fault", "name", "unit", "iterations"}
_UNIT_AFTER = re.compile(r"[ \t]*[(\[]?(%|(?i:(?:[CN]PU|clock) cycles)|[^\W\d_]+(?![\w/=]))")
_OUT_OF = re.compile(r" ?(?:/|of|out of) ?([1-9]\d*)")
_NUMBER = re.compile(NUMBER)
_OPENING = re.compile(r"[\d.,:'_]*\d")
"""With its colons, the start of a time stamp is not taken for a figure that has the same digits."""
_HEAD = re.compile(r"(?<![\w.,])\d[\d.,]*[.,]$")
SCORE_NAME = re.compile(r"(?i).*accuracy|top-\d+|auc")
"""The names of the scores that are gated."""

_ACCURACY = re.compile(
    r"(?:ccuracy|CCURACY)(?: is)?[ \t:=]{1,20}(\d{1,9}(?:[.,]\d+)?) ?(?:(%)|(?:/|of) ?([1-9]\d*))?"
)
_GIVE_A_PATTERN = (
    "Give a pattern with the group accuracy, accuracy_share or accuracy_percent to gate it"
)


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


def _number(text: str, line: str, mark: Callable[[], str | None]) -> float:
    """Read a number. `mark` gives the decimal mark, and is asked only about the like of 1,234."""
    if text.isdecimal() and len(text) < 300:
        return float(text)
    found = readings(text)
    if not found:
        raise InputError(f"a pattern takes {text!r:.40} for a number, in {line!r:.80}.")
    if len(set(found.values())) == 1 or "," not in text:
        return next(iter(found.values()))
    if point := mark():
        return found[point]
    raise InputError(
        f"{text} could be {found['.']:g} or {found[',']:g}, in {line!r:.80}. "
        "Have the firmware print it with no separator, or with a decimal point."
    )


def _with_unit(match: re.Match[str], key: str, units: Container[str]) -> tuple[str, str]:
    """Return a group's number, and the unit that follows it in the log if there is one.

    Where `\\d+` has taken only a part of 12.5 ms or of 1,250 us, the number is the whole.
    """
    log, (start, end) = match.string, match.span(key)
    if end == match.end() and (whole := _NUMBER.match(log, start)):
        end = max(end, whole.end())
    after = _UNIT_AFTER.match(log, end)
    if not (after and spelled(after[1]) in units):
        return match[key], ""
    if start == match.start() and (head := _HEAD.search(log, max(start - 24, 0), start)):
        is_csv = head[0][-1] == "," and log[head.start() - 1] == "\n"
        start = start if is_csv else head.start()
    return log[start:end], after[1]


def _figure(match: re.Match[str], key: str, mark: Callable[[], str | None]) -> tuple[Row, bool]:
    """Return a group's row, and whether its number is printed with decimals."""
    kind, name, usual, units = _FIGURES[key]
    groups = match.groupdict()
    text, after = _with_unit(match, key, units)
    given = groups.get("unit") or ""
    if units and spelled(given) not in units and (spelled(given) in UNITS or kind == "arena"):
        given = ""  # It is the unit of another figure of the line.
    unit = after or given or usual
    spelling = spelled(unit)
    is_count = spelling in COUNTS or BYTES.get(spelling) == 1
    point = "." if is_count and (after or given or kind == "arena") else None
    point = "," if units is SHARES else point
    value = _number(text, match[0], lambda: point or mark())
    name = groups.get("name") or name
    has_decimals = not text.isdecimal() and value != float(re.sub(r"\D", "", text))
    if kind == "arena":
        value, unit = round(value * BYTES[spelling]), "bytes"
    elif kind == "energy":
        if spelling not in MICROJOULES:
            raise InputError(f"the energy in {match[0]!r:.80} needs a unit: nJ, uJ, mJ or J.")
        value, unit = value * MICROJOULES[spelling], "uJ"
    elif units is SHARES:
        name = name if SCORE_NAME.fullmatch(name) else f"{name} accuracy"
        unit = SHARES.get(spelling, "")
        if not after and (total := _OUT_OF.match(match.string, match.end(key))):
            value, unit = value / float(total[1]), "share"
    iterations = 1
    if kind in ("run", "stage", "op", "energy"):
        iterations = int(_number(groups.get("iterations") or "1", match[0], lambda: "."))
    return Row(kind, name, value, unit, max(iterations, 1)), has_decimals


def opening_number(text: str) -> str:
    """Return the number, or the end of one, with which a text begins."""
    return found[0] if (found := _OPENING.match(text)) else ""


def _opening_group(match: re.Match[str], number: str) -> str | None:
    """Return the group that reads the number with which the log begins, if one does."""
    # A cleaned log begins with a line end.
    if match.start() > len(number) or not match.string.startswith(number, 1):
        return None
    groups = (key for key in match.re.groupindex if key in {*_FIGURES, "iterations"})
    return next((key for key in groups if 0 <= match.start(key) <= len(number)), None)


def _alike(match: re.Match[str], key: str, matches: Iterable[re.Match[str]]) -> list[str]:
    """Return the other numbers that this group reads for the same figure."""
    name = match.groupdict().get("name")
    others = (x for x in matches if x.re is match.re and x is not match and x[key])
    return [_with_unit(x, key, UNITS)[0] for x in others if x.groupdict().get("name") == name]


def _looks_whole(number: str, others: Sequence[str]) -> bool:
    """A number that loses its start is less than half of what it was, or has lost its point."""
    if not number[0].isdigit() or (number.isdecimal() and not any(map(str.isdecimal, others))):
        return False
    own, *usual = (min(readings(text).values(), default=0) for text in (number, *others))
    return 2 * own > statistics.median(usual)


def _without_a_cut_start(
    matches: list[re.Match[str]], number: str
) -> tuple[list[re.Match[str]], bool]:
    """Leave out a first figure that is unlike the others. Say whether one has no others."""
    cut, is_alone = [], False
    for match in matches:
        if key := _opening_group(match, number):
            others = _alike(match, key, matches)
            is_alone |= not others
            if others and not _looks_whole(_with_unit(match, key, UNITS)[0], others):
                cut.append(match)
    return [match for match in matches if match not in cut], is_alone


def parse_patterns(text: str, patterns: Sequence[str], opening: str = "") -> Frames:
    """Read the patterns' figures. `opening` is a first number that may have lost its start."""
    every = [match for pattern in patterns for match in compile_pattern(pattern).finditer(text)]
    matches, is_alone = _without_a_cut_start(every, opening) if opening else (every, False)
    figures = [
        (match, key)
        for match in sorted(matches, key=re.Match.start)
        for key, found in match.groupdict().items()
        if found is not None and (key in _FIGURES or key == "fault")
    ]

    @functools.cache
    def mark() -> str | None:
        return decimal_mark(match[key] for match, key in figures if key != "fault")

    rows: list[Row] = []
    has_decimals: dict[tuple[str, str], bool] = {}
    counts: Counter[str] = Counter()
    for match, key in figures:
        if (fault := match.groupdict().get("fault")) is not None:
            return Frames.of(rows, failure=Finding("fault", f"the firmware says: {fault}"))
        row, is_fine = _figure(match, key, mark)
        has_decimals[row.kind, row.name] = is_fine
        series = f"stage {row.name}" if row.kind == "stage" else row.kind
        is_counted = row.kind in ("run", "op", "stage")
        rows.append(row._replace(position=counts[series]) if is_counted else row)
        counts[series] += 1
        if row.kind == "run":
            counts["op"] = 0
    used = {match.re.pattern for match in matches}
    idle = [x for x in patterns if x not in used and "fault" not in compile_pattern(x).groupindex]
    notes = [f"the pattern {pattern} matches no line" for pattern in idle]
    if is_alone:
        notes.append(f"the log begins with {opening}, which may be the end of a longer number")
    if len(matches) < len(every):
        notes.append(FIRST_LINE_CUT)
    with_decimals = frozenset(key for key in has_decimals if has_decimals[key])
    frames = Frames.of(rows, notes=notes)
    return replace(frames, with_decimals=with_decimals, may_lack_digits=is_alone)


def parse_accuracy(text: str) -> Frames:
    """Read `Accuracy: 99/100` and `accuracy 99%`, unless it is in doubt which figure is meant.

    Of counts that go on growing, as 9/10 and 18/20 do, the last is the result.
    """
    found = list(dict.fromkeys(_ACCURACY.findall(text)))
    if not found:
        return Frames.of()
    totals = [float(total) for _, _, total in found if total]
    is_running = len(totals) == len(found) and totals == sorted(set(totals))
    number, percent, total = found[-1]
    value = float(number.replace(",", "."))
    doubt = ""
    if len(found) > 1 and not is_running:
        doubt = "accuracy is not judged, as the log has several"
    elif not (percent or total) or value > float(total or 100):
        doubt = f"the accuracy of {number} is not judged, as its unit is unclear"
    if doubt:
        return Frames.of(notes=[f"{doubt}. {_GIVE_A_PATTERN}"])
    return Frames.of([Row("score", "accuracy", value / float(total or 1), percent or "share")])
