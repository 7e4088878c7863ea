"""Any number of run records, from any number of runners, in folders or in a zip file.

Their summaries are held as columns, of which the cache has a copy.

Reading a year of summaries takes seconds, and reading the copy a tenth of one.
"""

import contextlib
import datetime
import functools
import io
import itertools
import json
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt
import pydantic

from hil.errors import FarmError, InputError
from hil.gate.metrics import Metric
from hil.gate.verdict import JudgedScore
from hil.store.record import FILE_NAME, read_run, read_summary
from hil.store.run import Run
from hil.store.stored import MAX_STORED_BYTES
from hil.store.summary import Row, Summary
from hil.system.cache import use
from hil.system.files import write_atomically
from hil.text import digest, some_of

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, npt.NDArray[Any]]

OF_ROW = [key for key in Row.model_fields if key not in ("figures", "score", "scores")]
PARTS = "", "_baseline", "_tolerance", "_verdict"
NAMES = [*OF_ROW, "scores", *(metric + part for metric in Metric for part in PARTS)]
_NUMBERS = {metric + part for metric in Metric for part in PARTS[:-1]}
_SCORES = pydantic.TypeAdapter(dict[str, JudgedScore])
_METRICS = list(Metric)


@dataclass(frozen=True)
class Digest:
    stamps: list[str]
    """Each record's path, size and time of writing."""
    headers: list[Summary]
    """The summaries without their rows."""
    counts: list[int]
    """How many rows of the columns belong to each record."""
    columns: Columns


def cells(row: Row) -> list[object]:
    """Return a result's cell in each of the columns NAMES."""
    found = [getattr(row, key) for key in OF_ROW]
    found.append(_SCORES.dump_json(row.scores).decode() if row.scores else "")
    for metric in _METRICS:
        found += row.figures.get(metric, (None,) * 4)
    return found


@functools.lru_cache(1 << 14)
def scores_in(cell: str) -> dict[str, JudgedScore]:
    """Read a cell of the column `scores`. It is text, because each benchmark has other scores."""
    return _SCORES.validate_json(cell or "{}")


def score_columns(cells: Iterable[str], name: str) -> Columns:
    """Return a column for each of the PARTS of one score, by that part."""
    found = [scores_in(cell).get(name) for cell in cells]
    kinds = {"value": float, "baseline": float, "allowance": float, "status": object}
    return {
        part: np.array([getattr(score, key, None) for score in found], kind)
        for part, (key, kind) in zip(PARTS, kinds.items(), strict=True)
    }


def columns_of(rows: list[list[object]]) -> Columns:
    table = np.array(rows, dtype=object).reshape(len(rows), len(NAMES))
    return {
        name: column.astype(float) if name in _NUMBERS else column
        for name, column in zip(NAMES, table.T, strict=True)
    }


def digest_path(roots: list[Path]) -> Path:
    """Name the copy after the folders and the layout, so that another hil keeps its own."""
    key = json.dumps([[str(root.resolve()) for root in roots], NAMES, list(Summary.model_fields)])
    return use("history", f"{digest(key.encode())}.npz")


def read_digest(path: Path) -> Digest:
    """Read the copy. One that is absent or damaged holds no records."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            stamps, counts, words = json.loads(stored["index"].tobytes())
            headers = pydantic.TypeAdapter(list[Summary]).validate_json(stored["headers"].tobytes())
            columns = {name: stored[name] for name in NAMES}
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return Digest([], [], [], columns_of([]))
    for name, known in words.items():
        columns[name] = np.array([*known, None], dtype=object).take(columns[name])
    return Digest(stamps, headers, counts, columns)


def write_digest(path: Path, content: Digest) -> None:
    """Write the copy, if the cache can be written."""
    arrays: dict[str, Any] = dict(content.columns)
    words = {}
    for name in arrays.keys() - _NUMBERS:
        cells = arrays[name].tolist()
        codes = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
        arrays[name] = np.array([codes[x] for x in cells], np.min_scalar_type(len(codes)))
        words[name] = list(codes)
    index = json.dumps([content.stamps, content.counts, words]).encode()
    headers = pydantic.TypeAdapter(list[Summary]).dump_json(content.headers)
    arrays |= {"index": np.frombuffer(index, np.uint8), "headers": np.frombuffer(headers, np.uint8)}
    np.savez(buffer := io.BytesIO(), **arrays)
    with contextlib.suppress(FarmError):
        write_atomically(path, buffer.getvalue())


SERIES = ["board", "runtime", "benchmark"]
"""The columns that tell what was measured."""
WORTH_CACHING = 200
"""The cache's copy of the summaries is renewed when so many records were not in it."""

_MOST_LOADED = 200
OF_RUN = ["started", "commit", "dirty", "runner", "batch"]
_ID = re.compile(r"\d{8}T\d{6}Z-\w+")
_TAKEN = {"run", *OF_RUN, *NAMES} - {Metric.ACCURACY}


def score_column(name: str) -> str:
    """Return a score's name, unless a user's function has given it that of another column."""
    return f"score_{name}" if name in _TAKEN else name


def _subfolders(folder: str) -> list[str]:
    """Name the folders in a folder, but for links and hidden ones."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    return [name for name in names if not name.startswith(".")]


def _records(folder: str) -> Iterator[tuple[str, str]]:
    """Find each record's folder, and a stamp that changes when its run.json does."""
    try:
        state = os.stat(f"{folder}/{FILE_NAME}")  # noqa: PTH116 (pathlib takes five times as long)
    except OSError:
        if _ID.fullmatch(Path(folder).name):
            yield folder, ""
            return
        for name in sorted(_subfolders(folder)):
            yield from _records(f"{folder}/{name}")
    else:
        yield folder, f"{folder} {state.st_size} {state.st_mtime_ns}"


def _start_of(folder: str) -> datetime.datetime | None:
    """Return the time that a record's name holds, if it is still named by its id."""
    try:
        return datetime.datetime.strptime(Path(folder).name[:16], "%Y%m%dT%H%M%S%z")
    except ValueError:
        return None


def _all_records(roots: list[Path]) -> Iterator[tuple[str, str]]:
    for root in roots:
        if not root.exists():
            raise InputError(f"{root}: there is no such folder of run records. Run pytest first.")
        yield from _records(str(root.parent if root.name == FILE_NAME else root))


def _joined(ranges: list[range]) -> slice | npt.NDArray[Any]:
    """Return an index that takes these ranges in turn. If it is a slice, nothing is copied."""
    if ranges and all(one.stop == other.start for one, other in itertools.pairwise(ranges)):
        return slice(ranges[0].start, ranges[-1].stop)
    return np.fromiter(itertools.chain.from_iterable(ranges), int)


def _frame(headers: list[Summary], counts: list[int], columns: Columns) -> "pd.DataFrame":
    # The pages need no frame, and this import would add a sixth to their time.
    import pandas as pd

    runs = pd.DataFrame(
        [[header.id, *(getattr(header, key) for key in OF_RUN)] for header in headers],
        columns=["run", *OF_RUN],
    )
    runs["started"] = pd.to_datetime(runs["started"], utc=True)
    runs = runs.iloc[np.repeat(np.arange(len(headers)), counts)].reset_index(drop=True)
    rest = pd.DataFrame(columns | {"clock_hz": columns["clock_hz"].tolist()})
    return pd.concat([runs, rest.astype({"samples": int})], axis=1)


class History:
    """The records at or below some folders. One that is there twice counts once."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self.damage: dict[str, str] = {}
        """Why each record that is passed over cannot be read, by its folder."""
        self._folders: dict[str, str] = {}
        self._loaded: dict[str, Run] = {}
        found = self._read(list(roots))
        self.headers: dict[str, Summary] = {header.id: header for header in found.headers}
        self._found = found
        self.columns = found.columns
        """The results' own columns as arrays. They keep the rows of a record that `load` drops."""
        ends = np.cumsum(found.counts).tolist()
        self.spans = {
            header.id: slice(end - count, end)
            for header, count, end in zip(found.headers, found.counts, ends, strict=True)
        }
        """Where each run's results are in `columns`."""

    @property
    def frame(self) -> "pd.DataFrame":
        """Return a row for each result, the oldest first."""
        frame = self._whole_frame
        is_whole = len(self.headers) == len(self.spans)
        return frame if is_whole else frame[frame["run"].isin(self.headers)]

    @functools.cached_property
    def _whole_frame(self) -> "pd.DataFrame":
        return _frame(self._found.headers, self._found.counts, self._found.columns)

    @functools.cached_property
    def series(self) -> list[tuple[str, str, str]]:
        """The board, the runtime and the benchmark of each row of `columns`."""
        return list(zip(*(self.columns[name].tolist() for name in SERIES), strict=True))

    def _read(self, roots: list[Path]) -> Digest:
        """Take each record's summary from the cache or else from its folder, the oldest first."""
        cached = read_digest(path := digest_path(roots))
        starts = np.cumsum([0, *cached.counts]).tolist()
        known = {
            stamp: (header, range(starts[at], starts[at + 1]))
            for at, (stamp, header) in enumerate(zip(cached.stamps, cached.headers, strict=True))
        }
        records: list[tuple[str, Summary, range]] = []
        rows: list[list[object]] = []
        for folder, stamp in _all_records(roots):
            if stamp in known:
                header, places = known[stamp]
            else:
                try:
                    summary = read_summary(Path(folder))
                except InputError as error:
                    self.damage[folder] = str(error)
                    continue
                first = starts[-1] + len(rows)
                header, places = summary.changed(rows=()), range(first, first + len(summary.rows))
                rows += map(cells, summary.rows)
            if header.id not in self._folders:
                self._folders[header.id] = folder
                records.append((stamp, header, places))
        records.sort(key=lambda record: (record[1].started, record[1].id))
        order = _joined([places for _, _, places in records])
        found = Digest(
            [stamp for stamp, _, _ in records],
            [header for _, header, _ in records],
            [len(places) for _, _, places in records],
            {
                name: np.concatenate([cached.columns[name], column])[order]
                for name, column in columns_of(rows).items()
            },
        )
        if sum(stamp not in known for stamp in found.stamps) >= WORTH_CACHING:
            write_digest(path, found)
        return found

    @property
    def damaged(self) -> list[str]:
        """Tell of each record that is passed over."""
        return [f"passed over {reason}" for reason in self.damage.values()]

    def damaged_since(self, moment: datetime.datetime) -> dict[str, str]:
        """Return what is wrong with each damaged record, by its name, unless it is older."""
        # A name holds whole seconds.
        moment = moment.replace(microsecond=0)
        return {
            Path(folder).name: reason
            for folder, reason in self.damage.items()
            if (_start_of(folder) or moment) >= moment
        }

    def load(self, run_id: str) -> Run | None:
        """Return the whole record. One that proves to be damaged leaves the history."""
        if run_id not in self._loaded and run_id in self.headers:
            if len(self._loaded) >= _MOST_LOADED:
                del self._loaded[next(iter(self._loaded))]
            try:
                self._loaded[run_id] = read_run(self._folders[run_id])
            except InputError as error:
                self.damage[self._folders[run_id]] = str(error)
                del self.headers[run_id]
        return self._loaded.get(run_id)

    def find(self, name: str) -> list[str]:
        """Find the runs that `name` stands for: "latest", a batch, or an id or its ends."""
        ids = list(self.headers)
        if name == "latest" and ids:
            name = self.headers[ids[-1]].batch
            if not name:
                return ids[-1:]
        if batch := [key for key in ids if name and self.headers[key].batch == name]:
            return batch
        found = [x for x in ids if len(name) > 5 and (x.startswith(name) or x.endswith(name))]
        if len(found) > 1:
            raise InputError(
                f"{name} could be any of the runs {some_of(found)}. Give more of the id."
            )
        return found

    def require(self, name: str) -> list[Run]:
        """Load the runs that `name` stands for. It may also be the path of records."""
        if name and Path(name).exists():
            source = History([Path(name)])
            ids, reasons = list(source.headers), list(source.damage.values())
        else:
            source, ids = self, self.find(name)
            reasons = [reason for reason in self.damage.values() if name in reason]
            if name == "latest" and ids:
                reasons = list(self.damaged_since(self.headers[ids[0]].started).values())
        runs = [run for run in map(source.load, ids) if run]
        if len(runs) < len(ids) and not reasons:
            reasons = list(source.damage.values())
        if reasons:
            raise InputError(reasons[-1])
        if not runs:
            advice = "`hil report` writes an index of the runs."
            raise InputError(
                f"no run is called {name}. {advice if self.headers else 'Run pytest first.'}"
            )
        return runs


_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)


@contextlib.contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                files = [x for x in archive.infolist() if Path(x.filename).name == FILE_NAME]
                if sum(file.file_size for file in files) > MAX_STORED_BYTES:
                    raise InputError(f"{path}: its records are too large. Unpack those you need.")
                archive.extractall(folder, files)
        except _UNREADABLE as error:
            raise InputError(f"{path}: cannot be unpacked: {error}. Download it again.") from None
        yield Path(folder)


def runs_at(path: Path) -> list[Run]:
    """Load every record in a folder or a zip file. Those of a zip file come without their logs."""
    is_zip = path.is_file() and path.suffix.lower() == ".zip"
    with _unpacked(path) if is_zip else contextlib.nullcontext(path) as folder:
        history = History([folder])
        runs = [run for run in map(history.load, list(history.headers)) if run]
    if history.damage:
        *_, reason = history.damage.values()
        raise InputError(reason.replace(str(folder), str(path)))
    if not runs:
        raise InputError(
            f"{path} holds no run records. Of a workflow's artifacts, take one called runs-..."
        )
    return runs
