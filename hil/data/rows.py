"""A CSV file with a sample in each row."""

import itertools
import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hil.config.data import Column, Data
from hil.data.labels import Label, label_of
from hil.data.spool import Spool, Stack
from hil.data.tables import Row, find_column, heading, labelled_column, number, read_rows
from hil.errors import InputError
from hil.models.model import Array

_GLANCE = 50
_BOOKKEEPING = {"", "id", "index", "unnamed 0", "time", "timestamp", "name", "file"}


def _filled(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell]


def _names_labels(cells: Sequence[str]) -> bool:
    return any(heading(cell) in ("label", "class", "target") for cell in cells)


def _is_header(row: Row, width: int) -> bool:
    """Say whether a row is a header. pandas numbers the columns that have no name."""
    cells = _filled(row)
    numbered = [cell for cell in cells if number(cell) is not None]
    counts_up = numbered == [str(at) for at in range(len(numbered))]
    is_named = _names_labels(cells)
    return len(cells) >= width - 1 and counts_up and (is_named or len(numbered) not in (1, 2, 3))


def _body_start(rows: Sequence[Row]) -> tuple[int, list[str]]:
    """Return the row at which the samples begin, and the header if there is one."""
    width = statistics.mode(len(_filled(row)) for row in reversed(rows))
    start = 0
    header: list[str] = []
    for row in rows:
        cells = _filled(row)
        tops_header = any(_is_header(below, width) for below in rows[start + 1 : start + 3])
        longest_title = max(width - (1 if tops_header else 2), 1)
        if _is_header(row, width):
            # Units may follow the row that names the labels.
            header = header if _names_labels(header) else row.cells
        elif header or number(cells[0]) is not None or len(cells) > longest_title:
            break
        start += 1
    return start, header


def _numbers(path: Path, row: Row, columns: Sequence[int]) -> Array:
    values = [number(row.cell(at)) for at in columns]
    if None in values:
        at = columns[values.index(None)]
        raise InputError(
            f"{path}, line {row.line}, column {at + 1}: {row.cell(at)!r:.40} is no number."
        )
    return np.array(values, np.float64)


def _end_with_labels(path: Path, first_line: int, ends: Sequence[int], classes: int) -> int:
    """Return whichever of the first and the last column has words, or else class numbers."""
    columns: dict[int, set[Label]] = {at: set() for at in ends}
    # All of it, because a file that is sorted by class starts with only one label.
    for row in read_rows(path):
        for at in ends if row.line >= first_line else ():
            columns[at].add(label_of(row.cell(at)))
    worded = [at for at in ends if all(isinstance(label, str) for label in columns[at])]
    numbered = [at for at in ends if columns[at] <= set(range(classes + 1)) and columns[at] != {0}]
    if len(candidates := worded or numbered or ends[1:]) > 1:
        raise InputError(
            f"{path}: the first column or the last could have the labels. "
            "Give its number as `label_column` under [data]."
        )
    return candidates[0]


def _columns(
    path: Path, header: list[str], rows: Sequence[Row], data: Data, size: int | None, classes: int
) -> tuple[list[int], int | None]:
    used = sorted({at for row in rows for at, cell in enumerate(row.cells) if cell})
    ignored = {find_column(path, header, column) for column in data.ignore_columns}
    label = find_column(path, header, data.label_column) if data.label_column else None
    columns = [at for at in used if at not in ignored and at != label]
    if len(columns) != size and header:
        columns = [at for at in columns if heading(Row(0, header).cell(at)) not in _BOOKKEEPING]
    if label is None and header:
        label = labelled_column(path, header)
        # Among x, y and z, it is an axis.
        if (
            label is not None
            and heading(header[label]) == "y"
            and ("z" in map(heading, header) or len(columns) == size)
        ):
            label = None
    if label is None and size is not None and len(columns) == size + 1:
        label = _end_with_labels(path, rows[0].line, [columns[0], columns[-1]], classes)
    columns = [at for at in columns if at != label]
    if size is not None and len(columns) != size:
        raise InputError(
            f"{path}, line {rows[0].line}: {len(columns):,} values in a row, but the model takes "
            f"{size:,}. See `label_column` and `ignore_columns` under [data]."
        )
    return columns, label


def label_column(path: Path, data: Data, size: int, classes: int) -> Column | None:
    """Return the column that is taken for the labels, by its heading if it has one of its own."""
    head = list(itertools.islice(read_rows(path), _GLANCE))
    start, header = _body_start(head)
    if (at := _columns(path, header, head[start:], data, size, classes)[1]) is None:
        return None
    name = Row(0, header).cell(at)
    return (
        name if heading(name) and list(map(heading, header)).count(heading(name)) == 1 else at + 1
    )


def read_samples(
    path: Path, data: Data, size: int | None, classes: int
) -> tuple[Stack, list[Label] | None]:
    """Read the samples and labels. `size` is how many values the model takes, if that is known."""
    rows = read_rows(path)
    head = list(itertools.islice(rows, _GLANCE))
    start, header = _body_start(head) if head else (0, [])
    if not (head := head[start:]):
        raise InputError(f"{path}: it has no rows of numbers.")
    columns, label = _columns(path, header, head, data, size, classes)
    known = {at for row in head for at, cell in enumerate(row.cells) if cell}
    spool, labels, marks = Spool(), [], set()
    for row in itertools.chain(head, rows):
        spool.append(_numbers(path, row, columns).tobytes())
        text = "".join(row.cell(at) for at in columns)
        marks |= {mark for mark in ".," if mark in text}
        if len(marks) > 1:
            raise InputError(f"{path}, line {row.line}: numbers have both points and commas.")
        if any(row.cells[max(known) + 1 :]):
            raise InputError(f"{path}, line {row.line}: it is longer than the rows above it.")
        if label is not None and not row.cell(label):
            raise InputError(f"{path}, line {row.line}: it has no label.")
        labels.append(0 if label is None else label_of(row.cell(label)))
    stack = Stack(spool, np.dtype(np.float64), (len(labels), len(columns)))
    return stack, None if label is None else labels
