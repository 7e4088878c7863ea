"""The time, stack and heap of single inferences, as the harness reports them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from hil.logs.records import Record, Reply

COST_BYTES = 20
"""The most that one part of one inference takes of the device's memory for batches."""

Counts = npt.NDArray[np.int64]


@dataclass(frozen=True)
class Costs:
    """Each of its arrays has a row for each inference."""

    parts: Counts
    """The ticks of each stage, or of the whole as the only part."""
    stack: Counts
    """The bytes that it took below the harness's own frames."""
    heap: Counts
    """The most bytes that had been in use by its end, since the device started."""
    live: Counts
    """The bytes of the heap that it left in use. A harness that cannot tell gives `heap`."""

    @property
    def ticks(self) -> Counts:
        return np.asarray(self.parts.sum(axis=1))

    def __len__(self) -> int:
        return len(self.stack)


def joined(pieces: Sequence[Costs]) -> Costs:
    return Costs(*(np.concatenate([getattr(x, key) for x in pieces]) for key in vars(pieces[0])))


def _series(record: Record, key: str) -> list[int]:
    """Read a list in which an empty item repeats the one before it."""
    values: list[int] = []
    for item in record.fields[key].split(","):
        values.append(int(item) if item else values[-1])
    return values


def _table(rows: Sequence[Sequence[int]]) -> Counts:
    return np.array(rows, np.int64).T


def costs_in(reply: Reply) -> Costs:
    """Return the costs that a reply has. That to `run` gives the most stack and heap for all."""
    if records := [record for record in reply if record.kind == "cost"]:
        ticks, stack, heap = (
            _table([_series(record, key) for record in records])
            for key in ("ticks", "stack", "heap")
        )
        last = records[-1]
        live = np.array(_series(last, "live" if "live" in last.fields else "heap"), np.int64)
        return Costs(ticks, stack.max(axis=1), heap.max(axis=1), live)
    runs = [record.number("ticks") for record in reply if record.kind in ("warmup", "run")]
    stacks = [x.number("used") - _own_stack(x) for x in reply if x.kind == "stack"]
    heaps = [record.number("used") for record in reply if record.kind == "heap"]
    lives = [int(x.fields.get("live", x.number("used"))) for x in reply if x.kind == "heap"]
    memory = (np.full(len(runs), sum(x), np.int64) for x in (stacks, heaps, lives))
    return Costs(_table([runs]), *memory)


def _own_stack(record: Record) -> int:
    return int(record.fields.get("harness", 0))
