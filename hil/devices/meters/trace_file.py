"""A trace in a CSV file, as instruments and spreadsheets save it."""

import contextlib
import csv
import io
import itertools
import math
import re
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from hil.devices.meters.instrument import edge_indices
from hil.devices.meters.meter import Marking
from hil.energy.trace import PIECE, FileSamples, Numbers, Trace, median_of, pieces
from hil.errors import InputError
from hil.system.files import needing_memory

_NAMES = {
    "time": r"t|time|timestamp|time stamp|elapsed|elapsed time",
    "current": r"i|(main )?current",
    "power": r"p|(main )?power",
    "voltage": r"[uv]|(main )?voltage|supply",
}
_MARKER = r"marker|d0|gpi ?0?|gpio|in0|digital|sync|trigger"
_BASES = {
    "time": r"s|sec|secs|seconds?",
    "current": r"a|amps?|amperes?",
    "power": r"w|watts?",
    "voltage": r"v|volts?",
}
_PREFIXES = {"": 1, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "micro": 1e-6, "n": 1e-9, "nano": 1e-9}
_LEVELS = {"true": "1", "high": "1", "false": "0", "low": "0"}
_TITLE_LINES = 100
_MOST_VOLTS = 60
_BLOCK_CHARACTERS = 1 << 20
_LONGEST_LINE = 1 << 16
_FLAT_SHARE, _FLAT_SAMPLES = 0.005, 10
"""How many of the windows' samples it takes to make a flat top."""
_FEWEST_LEVELS = 16
"""A trace with fewer different values is too coarse to show noise, and is flat wherever it is."""


@dataclass(frozen=True)
class Reading:
    """What the inventory says of a trace, beyond its own headings."""

    volts: float | None = None
    marker: str | None = None
    unit: str | None = None
    max_amps: float = math.inf


class _Column(NamedTuple):
    at: int
    heading: str
    unit: str


def _words(heading: str) -> str:
    plain = unicodedata.normalize("NFKC", heading).casefold().replace("\u03bc", "u")
    return " ".join(re.findall(r"[^\W_]+", plain))


def _columns(headings: Sequence[str], marker: str | None) -> dict[str, list[_Column]]:
    names = {"marker": re.escape(_words(marker)) if marker else _MARKER} | _NAMES
    found: dict[str, list[_Column]] = {}
    for at, heading in enumerate(headings):
        for kind, name in names.items():
            if match := re.fullmatch(rf"(?:{name})(?: in)?(?: (?P<unit>[a-z]+))?", _words(heading)):
                found.setdefault(kind, []).append(_Column(at, heading.strip(), match["unit"] or ""))
                break
    return found


def _heading(stream: IO[str], marker: str | None) -> tuple[int, str, int, dict[str, _Column]]:
    """Return the number of lines before the samples, the separator, the width and the columns."""
    lines = [*(stream.readline(_LONGEST_LINE) for _ in range(_TITLE_LINES)), ""]
    for (at, line), separator in itertools.product(enumerate(lines[:-1]), ",;\t|"):
        cells, below = (
            next(csv.reader([x[:4096]], delimiter=separator), []) for x in (line, lines[at + 1])
        )
        found = _columns(cells, marker)
        if "time" not in found or not {"current", "power"} & set(found):
            continue
        has_units = any(map(_words, below)) and not any(re.search(r"\d", cell) for cell in below)
        if has_units:
            pairs = itertools.zip_longest(cells, below, fillvalue="")
            joined = [
                x if _words(unit) in _words(x).split() else f"{x} {unit}" for x, unit in pairs
            ]
            found = _columns(joined, marker)
        for kind, alike in found.items():
            if len(alike) > 1:
                advice = "Name one with `marker`" if kind == "marker" else "Keep one"
                raise InputError(
                    f"{alike[0].heading!r} and {alike[1].heading!r} could both be the {kind}. "
                    f"{advice}."
                )
        if "time" in found and {"current", "power"} & set(found):
            return at + 1 + has_units, separator, len(cells), {k: x[0] for k, x in found.items()}
    raise InputError("no line has headings such as: time (s), current (mA), marker.")


def _unit(kind: str, unit: str) -> re.Match[str] | None:
    return re.fullmatch(rf"({'|'.join(_PREFIXES)})(?:{_BASES[kind]})", unit)


def _scale(kind: str, column: _Column, default: str | None) -> float:
    if not (unit := column.unit or _words(default or "")):
        raise InputError(f"{column.heading!r} has no unit. Add one, or give the meter a `unit`.")
    if not (match := _unit(kind, unit)):
        raise InputError(f"{column.heading!r}: {unit!r} is not a unit of {kind}.")
    return _PREFIXES[match[1]]


class _Spool:
    """A column's numbers, kept in a file as its blocks of cells are read."""

    def __init__(self, heading: str, file: IO[bytes]) -> None:
        self._heading, self._file, self._count = heading, file, 0
        # Whether a comma or a point groups thousands shows only in the whole column.
        self._first: dict[str, str] = {}

    def add(self, cells: "pd.Series[str]") -> None:
        """Read cells whose index is their line numbers. An empty cell or NaN is a lost sample."""
        codes, distinct = pd.factorize(cells)
        text = pd.Series(distinct).str.strip().str.lower().str.replace("\u2212", "-")
        text = text.replace(_LEVELS)
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(np.float64)
        forms: dict[str, pd.Series[bool]] = {
            "comma": text.str.contains(",", regex=False),
            "point": text.str.contains(".", regex=False),
            "wrong": ~text.isin(["", "nan", "-nan"]) & np.isnan(values),
            "number": pd.Series(values).notna(),
        }
        if "ungrouped" not in self._first:
            grouped = text.str.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}")
            forms |= {
                "grouped": grouped,
                "ungrouped": ~(grouped | text.str.fullmatch(r"-?\d{0,3}")),
                "hundreds": text.str.fullmatch(r"\d{3}"),
                "thousands": grouped & text.str.match(r"\d\D"),
            }
        for form, has_it in forms.items():
            if form not in self._first and has_it.any():
                row = int(np.argmax(has_it.to_numpy()[codes]))
                self._first[form] = f"line {cells.index[row]}: {cells.iloc[row][:40]!r}"
        self._file.write(values[codes].tobytes())
        self._count += len(codes)

    def numbers(self, scale: float = 1) -> FileSamples:
        """Return the whole column, or raise InputError if a cell is in doubt."""
        first, advice = self._first, "may have a thousands separator. Save the numbers without one"
        if "comma" in first and "point" in first:
            raise InputError(f"{first['comma']} under {self._heading!r} {advice}.")
        if "hundreds" in first and "thousands" in first and "ungrouped" not in first:
            raise InputError(f"{first['grouped']} under {self._heading!r} {advice}.")
        if "wrong" in first:
            raise InputError(f"{first['wrong']} under {self._heading!r} is not a number.")
        if "number" not in first:
            raise InputError(f"the column {self._heading!r} is empty.")
        return FileSamples(self._file, self._count, scale=scale)


def _table(block: str, separator: str, width: int) -> pd.DataFrame:
    try:
        # The column after the last shows a row that has too many cells.
        table = pd.read_csv(
            io.StringIO(block),
            sep=separator,
            names=range(width + 1),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
        is_too_wide = not isinstance(table.index, pd.RangeIndex) or (table[width] != "").any()
    except pd.errors.ParserError as error:
        if "out of memory" in str(error):
            raise MemoryError from None
        is_too_wide = True
    if is_too_wide:
        raise InputError(
            "a row has more cells than there are headings. With decimal commas, separate the "
            "cells by semicolons."
        )
    return table


def _tables(stream: IO[str], skipped: int, separator: str, width: int) -> Iterator[pd.DataFrame]:
    """Yield the rows of samples in blocks, each with its line numbers as its index."""
    stream.seek(0)
    for _ in range(skipped):
        stream.readline(_LONGEST_LINE)
    line = skipped + 1
    while block := stream.read(_BLOCK_CHARACTERS):
        block += stream.readline(_LONGEST_LINE)
        table = _table(block, separator, width)
        table.index += line
        line += len(table)
        table = table[(table != "").any(axis=1)]
        if len(table) and not block.endswith("\n") and not table.iloc[-1, width - 1]:
            # A command that is stopped may leave half a line.
            table = table[:-1]
        if len(table):
            yield table


def _steps(times: FileSamples) -> Iterator[Numbers]:
    for start in range(0, len(times) - 1, PIECE):
        yield np.diff(times[start : start + PIECE + 1])


def _timing(times: FileSamples, lines: FileSamples) -> tuple[float, int]:
    """Return the samples a second, and how many are missing from the gaps."""
    for piece, numbers in zip(pieces(times), pieces(lines), strict=True):
        if not np.isfinite(piece).all():
            raise InputError(f"line {numbers[np.argmin(np.isfinite(piece))]:.0f}: it has no time.")
    for steps, numbers in zip(_steps(times), pieces(lines, range(1, len(lines))), strict=True):
        if not (steps > 0).all():
            raise InputError(
                f"line {numbers[np.argmin(steps > 0)]:.0f}: the time does not go forward. "
                "Save every sample once, in order, with enough digits."
            )
    usual, dropped = median_of(_steps(times), len(times) - 1), 0
    for steps in _steps(times):
        dropped += int((np.round(steps[steps > 1.5 * usual] / usual) - 1).sum())
    return (len(times) - 1 + dropped) / float(times[-1:][0] - times[:1][0]), dropped


def _watts(
    columns: Mapping[str, FileSamples], reading: Reading, ceiling: float
) -> Iterator[Numbers]:
    """Yield the power in pieces, from its own column or else from the current."""
    for parts in zip(*map(pieces, columns.values()), strict=True):
        piece = dict(zip(columns, parts, strict=True))
        if "power" in piece:
            watts = piece["power"]
        elif "voltage" in piece:
            watts = piece["current"] * piece["voltage"]
        elif reading.volts is not None:
            watts = piece["current"] * reading.volts
        else:
            raise InputError("it has a current but no voltage. Add that column, or give `volts`.")
        if reading.max_amps < math.inf and "current" in piece:
            # A supply that sags must not hide a current at the end of the range.
            is_clipped = piece["current"] >= reading.max_amps * (1 - 1e-9)
            watts = np.where(is_clipped, np.maximum(watts, ceiling), watts)
        yield watts


def _shows_noise(samples: FileSamples) -> bool:
    levels: set[float] = set()
    for piece in pieces(samples):
        levels.update(np.unique(piece[np.isfinite(piece)])[:_FEWEST_LEVELS].tolist())
        if len(levels) >= _FEWEST_LEVELS:
            return True
    return False


def _check_top(samples: FileSamples, edges: Sequence[int]) -> None:
    """Raise InputError if the windows' samples pile up at their highest value, as clipped ones do.

    Noise makes the highest value of any other trace rarer than the one below it.
    """
    counts: Counter[float] = Counter()
    spans = [range(*pair) for pair in zip(edges[::2], edges[1::2], strict=False)]
    for piece in (piece for span in spans for piece in pieces(samples, span)):
        values, times = np.unique(piece[np.isfinite(piece)], return_counts=True)
        counts.update(dict(zip(values[-2:].tolist(), times[-2:].tolist(), strict=True)))
    top, below, *_ = [*(counts[value] for value in sorted(counts, reverse=True)), 0, 0]
    total = sum(map(len, spans))
    is_flat = top > below and top >= max(_FLAT_SAMPLES, _FLAT_SHARE * total)
    if is_flat and _shows_noise(samples):
        raise InputError(
            f"{top / total:.1%} of the windows' samples sit flat at their maximum, so the range "
            "seems clipped. Use a wider one, or say where it ends with `max_amps` and `volts`."
        )


def _mapped(parts: Iterator[Numbers]) -> Numbers:
    """Join pieces into an array that lies in a file, so that the system can page it out."""
    with tempfile.TemporaryFile() as file:
        file.writelines(part.tobytes() for part in parts)
        file.flush()
        return np.asarray(np.memmap(file, np.float64, mode="r"))


def read_trace(source: Path | str, marking: Marking, reading: Reading, meter: str) -> Trace:
    """Read a trace's file or its text. Raises InputError, whose message does not name the file."""
    with contextlib.ExitStack() as held, needing_memory(f"read the trace of {meter}"):
        content = source.open("rb") if isinstance(source, Path) else io.BytesIO(source.encode())
        stream = held.enter_context(io.TextIOWrapper(content, "utf-8-sig"))
        try:
            columns, lines = _read_columns(stream, reading, held)
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text. Save it as UTF-8.") from None
        return _trace(columns, lines, marking, reading, meter)


def _read_columns(
    stream: IO[str], reading: Reading, held: contextlib.ExitStack
) -> tuple[dict[str, FileSamples], FileSamples]:
    """Return each column that is needed in SI units, and the line of each sample."""
    skipped, separator, width, columns = _heading(stream, reading.marker)
    if "marker" not in columns:
        raise InputError(
            f"no column is called {reading.marker or 'marker'}. Record the marker pin, and name "
            "its column with `marker`."
        )
    if "current" in columns and "power" in columns:
        if not columns["power"].unit:
            del columns["power"]
        elif reading.max_amps == math.inf and not _unit("current", columns["current"].unit):
            del columns["current"]
    spools = {
        kind: _Spool(column.heading, held.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
        for kind, column in columns.items()
    }
    lines, count = held.enter_context(tempfile.TemporaryFile()), 0  # noqa: SIM115
    for table in _tables(stream, skipped, separator, width):
        lines.write(table.index.to_numpy(np.float64).tobytes())
        count += len(table)
        for kind, spool in spools.items():
            spool.add(table[columns[kind].at])
    if count < 2:
        raise InputError("it has no samples.")
    units = {"time": "s", "voltage": "V", "current": reading.unit, "power": reading.unit}
    numbers = {
        kind: spool.numbers(_scale(kind, columns[kind], units[kind]) if kind in units else 1)
        for kind, spool in spools.items()
    }
    return numbers, FileSamples(lines, count)


def _trace(
    columns: dict[str, FileSamples],
    lines: FileSamples,
    marking: Marking,
    reading: Reading,
    meter: str,
) -> Trace:
    rate, dropped = _timing(columns.pop("time"), lines)
    levels, supply = columns.pop("marker"), reading.volts
    if "voltage" in columns:
        supply = median_of(pieces(columns["voltage"]), len(lines))
    if supply is not None and not 0 < supply <= _MOST_VOLTS:
        raise InputError(f"its supply is {supply:g} V. Give the voltage's unit in its heading.")
    ceiling = reading.max_amps * (supply or math.inf)
    watts = _mapped(_watts(columns, reading, ceiling))
    for level, power in zip(pieces(levels), pieces(watts), strict=True):
        dropped += int(np.count_nonzero(np.isnan(level) & np.isfinite(power)))
    # The marker may be 0 and 1, or the pin's voltage.
    threshold = max(0.4, *(np.nan_to_num(level).max() / 2 for level in pieces(levels)))
    is_high = np.concatenate([level > threshold for level in pieces(levels)])
    edges = edge_indices(is_high, marking)
    if ceiling == math.inf:
        _check_top(columns["current" if "current" in columns else "power"], edges.tolist())
    return Trace(
        rate=rate,
        watts=watts,
        edges=(edges / rate).tolist(),
        volts=supply,
        meter=meter,
        dropped=dropped,
        ceiling=ceiling,
    )
