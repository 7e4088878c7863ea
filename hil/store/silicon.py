"""The cycles that a team's own boards have measured, from its baselines and its run records."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hil.config.finding import benchmark_folders
from hil.errors import InputError
from hil.gate.baseline import Baseline
from hil.gate.conditions import SAME_CLOCK
from hil.gate.outputs import judge_outputs
from hil.gate.verdict import Status
from hil.measurement import Modelled
from hil.store.baselines import read_baseline
from hil.store.history import History
from hil.system.paths import baseline_path
from hil.targets.board import Board
from hil.units import Unit


@dataclass(frozen=True)
class Witness:
    """What one benchmark took on silicon."""

    folder: Path
    runtime: str
    cycles: int
    provenance: Mapping[str, str]
    modelled: Modelled | None


_Stored = tuple[Path, str, Baseline]
"""A benchmark's folder, a runtime, and what was measured."""


@functools.lru_cache(1)
def _folders(root: Path, run: str) -> list[Path]:
    # A folder that is no project may be a whole home, which takes too long to search.
    return list(benchmark_folders(root if (root / "hil.toml").is_file() else root / "suites"))


@functools.lru_cache(1)
def _history(records: Path, run: str) -> History:
    return History([records])


def _of_baselines(board: Board, root: Path, run: str) -> Iterator[_Stored]:
    for folder in _folders(root, run):
        pattern = baseline_path(folder, board.name, "*")
        for path in sorted(pattern.parent.glob(pattern.name)):
            # A damaged baseline fails the runs that it is for.
            with contextlib.suppress(InputError):
                if baseline := read_baseline(path):
                    yield folder, path.stem.removeprefix(f"{board.name}."), baseline


def _of_records(board: Board, root: Path, records: Path, run: str) -> Iterator[_Stored]:
    history = _history(records, run)
    columns = history.columns
    is_own = (columns["board"] == board.name) & (columns["unit"] == Unit.CYCLES.value)
    latest = {
        history.series[row]: run_id
        for run_id in history.headers
        for row in range(history.spans[run_id].start, history.spans[run_id].stop)
        if is_own[row]
    }
    ids = [run_id for run_id in history.headers if run_id in latest.values()]
    for record in filter(None, map(history.load, ids)):
        for result in (result for result in record.results if result.label == board.name):
            own = result.measurement
            if own and judge_outputs(own, None).status is not Status.REGRESSED:
                yield root / result.folder, result.runtime, Baseline.of(own)


def _is_as_estimated(stored: Baseline, board: Board) -> bool:
    """Say whether it has cycles at the clock, and from the memory, that estimates are for."""
    assert board.timing is not None
    is_misplaced = stored.conditions.code_in == "ram" and board.memory and board.memory.flash
    if stored.unit is not Unit.CYCLES or not (stored.latency and stored.clock_hz) or is_misplaced:
        return False
    return abs(stored.clock_hz / (board.timing.clock_mhz * 1e6) - 1) <= SAME_CLOCK


def witnesses(board: Board, root: Path, records: Path, run: str) -> list[Witness]:
    """Return the latest result of each benchmark and runtime, or else its baseline.

    The folders are read once for each `run`.
    """
    stored = list(_of_baselines(board, root, run))
    if records.is_dir():
        stored += _of_records(board, root, records, run)
    found = {
        (folder, runtime): Witness(folder, runtime, round(x.latency or 0), x.provenance, x.modelled)
        for folder, runtime, x in stored
        if _is_as_estimated(x, board)
    }
    return list(found.values())
