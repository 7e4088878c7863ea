"""The tidy tables that every log format is parsed into.

pandas is imported when the first is made, because that takes a quarter of a short command's time.
"""

import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from hil.energy.figures import Energy
from hil.logs.diagnosis import Finding, cut_short

if TYPE_CHECKING:
    import pandas as pd

NPU_CYCLES = "NPU cycles"
OF_A_MODEL = " of "
"""It joins a figure's name to that of its model, for each model of a log but the first."""
FIRST_LINE_CUT = "left out, as cut short: the log's first line"
DECIMAL = r"\d{1,20}(?:\.\d{1,20})?"


class Ends(enum.Flag):
    """The ends of a log, or of an inference in it."""

    NEITHER = 0
    FIRST = 1
    LAST = 2
    BOTH = FIRST | LAST


class Row(NamedTuple):
    kind: str
    """What it is a figure of, such as `run`, `op`, `arena`, `score` or `energy`."""
    name: str
    value: float | None
    unit: str
    iterations: int = 1
    """How many inferences `value` is the sum of."""
    position: int | None = None


def table_of(rows: Iterable[Row]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(list(rows), columns=list(Row._fields))
    return table.astype({"value": "float64", "iterations": "int64", "position": "Int64"})


def joined(tables: "Iterable[pd.DataFrame]") -> "pd.DataFrame":
    import pandas as pd

    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else table_of([])


@dataclass(frozen=True, eq=False)
class Frames:
    table: "pd.DataFrame"
    outputs: "pd.DataFrame"

    failure: Finding | None = None
    """Why the figures cannot be trusted, if so. The table then has a `fault` row for it."""
    formats: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was left out or assumed in reading the log. Each is a sentence with no full stop."""
    may_be_cut: bool = False
    """Whether the log ends in one of its figures, with no line end to show that it is whole."""
    may_lack_digits: bool = False
    """Whether the log begins with a figure, and has no other like it to show that it is whole."""
    open_ends: Ends | None = None
    """The ends at which the log stops with layers that may be no whole inference, if any may."""
    with_decimals: frozenset[tuple[str, str]] = frozenset()
    """The kind and name of each figure that was printed like 2.0, and so is not coarse."""
    energy: Energy | None = None
    """The windows of the trace that was saved beside the log."""

    @classmethod
    def of(
        cls,
        rows: Iterable[Row] = (),
        outputs: Iterable[tuple[int, int, bytes]] = (),
        failure: Finding | None = None,
        notes: Iterable[str] = (),
    ) -> "Frames":
        import pandas as pd

        tensors = pd.DataFrame(list(outputs), columns=["sample", "output", "data"])
        return cls(table_of(rows), tensors, failure, notes=tuple(notes))

    @property
    def runs(self) -> "pd.DataFrame":
        """The timed inferences, with the columns `run`, `name`, and the `ticks` of one."""
        columns = {"position": "run", "name": "name", "value": "ticks", "iterations": "n"}
        runs = self._of_kind("run", columns)
        return runs.assign(ticks=runs["ticks"] / runs.pop("n"))

    @property
    def layers(self) -> "pd.DataFrame":
        """The timed layers, with the columns `layer`, `op` and `ticks`."""
        return self._of_kind("op", {"position": "layer", "name": "op", "value": "ticks"})

    def value(self, kind: str, name: str) -> int | None:
        """Return the last figure of this kind and name."""
        values = self.table["value"][(self.table["kind"] == kind) & (self.table["name"] == name)]
        return int(values.iloc[-1]) if len(values) else None

    def _of_kind(self, kind: str, columns: dict[str, str]) -> "pd.DataFrame":
        rows = self.table[self.table["kind"] == kind]
        return rows[list(columns)].rename(columns=columns).reset_index(drop=True)


def of_reports(rows: Sequence[Row], cut: int, tool: str, notes: Iterable[str] = ()) -> Frames:
    """Return the whole reports' rows. Those cut short are noted, or fail a log with no other."""
    if not cut:
        return Frames.of(rows, notes=notes)
    if not any(row.kind == "run" for row in rows):
        return Frames.of(rows, failure=cut_short(f"in the report of {tool}"), notes=notes)
    left_out = f"{cut} of the reports of {tool} {'is' if cut == 1 else 'are'} cut short"
    return Frames.of(rows, notes=[*notes, f"{left_out} and left out"])


def layer_rows(layers: Iterable[tuple[str, float]], unit: str) -> list[Row]:
    return [Row("op", name, time, unit, position=at) for at, (name, time) in enumerate(layers)]
