"""Any number of run records, from any number of runners."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from hil.errors import InputError
from hil.gate.metrics import Metric
from hil.store.record import FILE_NAME, read_run, read_summary
from hil.store.run import Run, RunHeader
from hil.store.summary import Row, Summary
from hil.text import some_of

SERIES = ["board", "runtime", "benchmark"]
"""The columns that tell what was measured."""

_OF_RUN = ["started", "commit", "dirty", "runner", "batch"]
_OF_ROW = [key for key in Row.model_fields if key != "figures"]
_NUMBERS = [metric + part for metric in Metric for part in ("", "_baseline", "_tolerance")]
_COLUMNS = ["run", *_OF_RUN, *_OF_ROW] + [
    metric + part for metric in Metric for part in ("", "_baseline", "_tolerance", "_verdict")
]
_ID = re.compile(r"\d{8}T\d{6}Z-\w+")


def _record_folders(root: Path) -> Iterator[Path]:
    if not root.exists():
        raise InputError(f"{root}: there is no such folder of run records. Run pytest first.")
    for folder, children, files in os.walk(root.parent if root.name == FILE_NAME else root):
        children[:] = sorted(name for name in children if not name.startswith("."))
        if FILE_NAME in files or _ID.fullmatch(Path(folder).name):
            children.clear()
            yield Path(folder)


def _rows(summary: Summary) -> Iterator[list[object]]:
    head = [summary.id, *(getattr(summary, key) for key in _OF_RUN)]
    metrics, absent = list(Metric), (None,) * 4
    for row in summary.rows:
        cells = head + [getattr(row, key) for key in _OF_ROW]
        for metric in metrics:
            cells += row.figures.get(metric, absent)
        yield cells


class History:
    """The records at or below some folders. One that is there twice counts once."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self.damaged: list[str] = []
        """Why each record that is passed over cannot be read."""
        self._folders: dict[str, Path] = {}
        self._loaded: dict[str, Run] = {}
        headers = []
        rows: list[list[object]] = []
        for folder in (folder for root in roots for folder in _record_folders(root)):
            try:
                summary = read_summary(folder)
            except InputError as error:
                self.damaged.append(f"passed over {error}")
                continue
            if summary.id not in self._folders:
                self._folders[summary.id] = folder
                headers.append(summary.changed(rows=()))
                rows += _rows(summary)
        headers.sort(key=lambda header: (header.started, header.id))
        self.headers: dict[str, RunHeader] = {header.id: header for header in headers}
        frame = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_NUMBERS, float))
        frame["started"] = pd.to_datetime(frame["started"], utc=True)
        self.frame = frame.sort_values(["started", "run"], kind="stable", ignore_index=True)
        """A row for each result, the oldest first."""

    def load(self, run_id: str) -> Run | None:
        """Return the whole record. One that proves to be damaged leaves the history."""
        if run_id not in self._loaded and run_id in self.headers:
            try:
                self._loaded[run_id] = read_run(self._folders[run_id])
            except InputError as error:
                self.damaged.append(f"passed over {error}")
                del self.headers[run_id]
                self.frame = self.frame[self.frame["run"] != run_id]
        return self._loaded.get(run_id)

    def find(self, name: str) -> list[str]:
        """Find the runs that `name` stands for: "latest", a batch, or an id or its ends."""
        ids = list(self.headers)
        if name == "latest" and ids and not (name := self.headers[ids[-1]].batch):
            return ids[-1:]
        if batch := [key for key in ids if name and self.headers[key].batch == name]:
            return batch
        found = [
            key for key in ids if len(name) > 5 and (key.startswith(name) or key.endswith(name))
        ]
        if len(found) > 1:
            raise InputError(f"{name} could be any of the runs {some_of(found)}.")
        return found

    def require(self, name: str) -> list[Run]:
        """Load the runs that `name` stands for. It may also be the path of records."""
        if name and Path(name).exists():
            source = History([Path(name)])
            ids, complaints = list(source.headers), source.damaged
        else:
            source, ids = self, self.find(name)
            complaints = [line for line in self.damaged if name in line]
        runs = [run for run in map(source.load, ids) if run]
        if complaints or not runs or len(runs) < len(ids):
            why = (complaints or [line for line in source.damaged if ids] or [""])[-1]
            raise InputError(
                why.removeprefix("passed over ")
                or f"no run is called {name}. `hil report` writes an index of the runs."
            )
        return runs
