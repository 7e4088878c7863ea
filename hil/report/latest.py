"""Chooses from the history the runs and the results that make the latest night."""

import datetime
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from hil.report.nights import LONGEST
from hil.report.overview import Overview, entries_of, with_past
from hil.report.timeline import Timelines
from hil.store.commits import newest_of
from hil.store.history import History
from hil.store.run import Run, RunHeader
from hil.text import natural

REMEMBERED = datetime.timedelta(days=30)


def newest_commit(runs: Iterable[RunHeader], root: Path | None) -> str:
    """Return the latest commit of some runs. Where git cannot tell, it is that of the last run."""
    ordered = sorted(runs, key=lambda run: run.started)
    commits = [run.commit for run in ordered if run.commit]
    known = newest_of(root, sorted(set(commits))) if root and len(set(commits)) > 1 else None
    return known or "".join(commits[-1:])


def _latest(history: History, runs: Iterable[RunHeader]) -> dict[tuple[str, str, str], RunHeader]:
    """Find the last of some runs that has each board, runtime and benchmark."""
    return {key: run for run in runs for key in history.series[history.spans[run.id]]}


def _has_results(history: History, run: RunHeader) -> bool:
    span = history.spans[run.id]
    return bool(span.start != span.stop)


def _recent(history: History, longest: datetime.timedelta) -> list[RunHeader]:
    """List the runs from so long before the last one that has results."""
    runs = [run for run in history.headers.values() if _has_results(history, run)]
    return [run for run in runs if runs[-1].started - run.started <= longest]


def _load(history: History, ids: set[str]) -> list[Run | None]:
    return [history.load(key) for key in list(history.headers) if key in ids]


def of_history(
    history: History, batch: str = "", expected: Sequence[str] = (), root: Path | None = None
) -> Overview:
    """Gather the latest result of each benchmark on each board, in `batch` or the last night."""
    while True:
        of_batch = [run for run in history.headers.values() if batch and run.batch == batch]
        current = _latest(history, of_batch if batch else _recent(history, LONGEST))
        ids, timelines = {run.id for run in current.values()}, Timelines(history)
        loaded = timelines.prepare_during(partial(_load, history, ids), current)
        if len(runs := [run for run in loaded if run]) == len(loaded):
            break
    # A run that measured nothing has no row, and must not leave an older result standing for it.
    newest = list(history.headers.values())[-1:]
    for header in of_batch if batch else newest:
        if not _has_results(history, header):
            runs += filter(None, [history.load(header.id)])
    entries = entries_of(runs, {(run.id, *key) for key, run in current.items()})
    commit = newest_commit(runs, root)
    for entry in entries:
        entry.newer_commit = commit if entry.run.commit not in (None, commit) else ""
    reported = {entry.result.label for entry in entries}
    missing = [board for board in dict.fromkeys(expected) if board not in reported]
    stale = {
        key: run
        for key, run in _latest(history, _recent(history, REMEMBERED)).items()
        if key not in current and key[0] not in missing
    }
    entries = with_past(entries, timelines)
    notes = [*dict.fromkeys(note for run in runs for note in run.notes), *history.damaged]
    starts = [run.started for run in runs]
    damaged = history.damaged_since(min(*starts, max(starts) - LONGEST)) if runs else {}
    missing.sort(key=natural)
    return Overview(entries, runs, missing, stale, notes, timelines, damaged, root)
