"""The folder of pages: latest.html, a page for every run and every night, and the index of runs.

A page is written once. Later, only its links to the runs before and after it are renewed.

Reading and rendering a year of whole records takes minutes, so most older runs get a brief page
that is made from their summary. A full page is never shortened or deleted. Pages share no script or
data, because each must work alone. Trends are drawn as SVG by a small script of ours, so that they
print and a point is a link.
"""

import codecs
import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pydantic
from filelock import FileLock

from hil.errors import FarmError
from hil.report.html import Rendered, cut_logs, report_page, templates_version
from hil.report.latest import newest_commit
from hil.report.links import INDEX, LATEST, Links, anchor_of, neighbours, with_navigation
from hil.report.nights import Night, nights_of
from hil.report.overview import Overview, of_run
from hil.report.summarised import Drifts, Summarised
from hil.report.timeline import WORTH_A_PROCESS, Timelines
from hil.store.history import History
from hil.store.run import Run
from hil.system.files import write_atomically
from hil.system.forks import side_by_side
from hil.text import digest

BRIEF_MARK = b"<table id=brief "
CONTENTS = "pages.json"
PAGED_RESULTS = 200
"""The newest runs get a full page until they hold so many results, and so do the newest red."""
_BATCH = 50
"""How many whole records are held at once."""


class Written(NamedTuple):
    """How a page was made."""

    is_full: bool
    made_of: str
    """The version of the templates, and the size of the record or a digest of the night's."""
    before: str = ""
    after: str = ""
    night: str = ""
    drifts: Drifts = {}

    @property
    def links(self) -> tuple[str, str, str]:
        return self.before, self.after, self.night

    def is_like(self, other: "Written") -> bool:
        return (self.made_of, self.links) == (other.made_of, other.links)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for the site. Read the history after this, so that the last to write has every run."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            yield
    except OSError as error:
        raise FarmError(f"cannot write {error.filename or folder}: {error.strerror}.") from None


class _Site:
    def __init__(self, history: History, overview: Overview, folder: Path) -> None:
        self._history, self._overview, self._folder = history, overview, folder
        self._runs = dict(history.headers)
        self._present = {name.removesuffix(".html") for name in os.listdir(folder)}  # noqa: PTH208
        nights = nights_of(list(self._runs.values()))
        pages = {*self._runs, *(night.name for night in nights)}
        self._links = Links(pages, True, neighbours(history), nights)
        self._latest_runs = {run.id: run for run in overview.runs}
        self._rendered: Rendered = {}
        self._contents = pydantic.TypeAdapter(dict[str, Written])
        self._written: dict[str, Written] = {}
        with contextlib.suppress(OSError, ValueError):
            listed = self._contents.validate_json((folder / CONTENTS).read_bytes())
            self._written = {key: how for key, how in listed.items() if key in self._present}

    def _due(self, key: str, is_full: bool) -> Written:
        before, after = (run.id if run else "" for run in self._links.around[key])
        made_of = f"{templates_version()} {self._runs[key].record_bytes}"
        night = self._links.nights[self._links.night_numbers[key]]
        return Written(is_full, made_of, before, after, night.name)

    def _write(self, key: str, content: bytes, how: Written) -> None:
        _put(self._folder / f"{key}.html", content)
        self._written[key] = how

    def write_full(self, keys: Iterable[str]) -> None:
        """Give these runs full pages. Two processes share each batch, if it is worth that."""
        overviews = self._overviews(key for key in dict.fromkeys(keys) if self._lacks_full(key))
        while batch := list(itertools.islice(overviews, _BATCH)):
            if _is_large(batch[1::2]):
                _, theirs = side_by_side(
                    partial(self._render, batch[::2]), partial(self._render, batch[1::2])
                )
                self._rendered |= theirs
            else:
                self._render(batch)
            for overview in batch:
                drifting = [entry for entry in overview.entries if entry.timeline.drifts]
                drifts = {anchor_of(x.result): tuple(x.timeline.drifts) for x in drifting}
                key = overview.runs[0].id
                self._written[key] = self._due(key, True)._replace(drifts=drifts)

    def _lacks_full(self, key: str) -> bool:
        was, due = self._written.get(key), self._due(key, True)
        return not (was and was.is_full and (was.made_of, was.before) == (due.made_of, due.before))

    def _overviews(self, keys: Iterable[str]) -> Iterator[Overview]:
        timelines = self._overview.timelines or Timelines(self._history)
        for key in keys:
            if run := self._latest_runs.get(key) or self._history.load(key):
                yield of_run(run, timelines, root=self._overview.root)

    def _render(self, overviews: Iterable[Overview]) -> Rendered:
        """Write the pages of some runs, and return the parts that the latest page can use."""
        for overview in overviews:
            key = overview.runs[0].id
            shared = self._rendered if key in self._latest_runs else None
            _write_logs(overview, self._folder)
            _put(self._folder / f"{key}.html", report_page(overview, self._links, shared))
        return self._rendered

    def finish(self) -> None:
        """Write the pages that are made from summaries, and the latest page."""
        if _is_large([self._overview]):
            side_by_side(self._write_summarised, self._write_latest)
        else:
            self._write_summarised()
            self._write_latest()

    def _write_latest(self) -> None:
        latest = report_page(self._overview, self._links, self._rendered, is_latest=True)
        write_atomically(self._folder / LATEST, latest)

    def _write_summarised(self) -> None:
        """Write the latest page's logs, a page for every other run and night, and the index."""
        _write_logs(self._overview, self._folder)
        entries = self._overview.entries
        trended = {anchor_of(e.result): e.run.id for e in entries if e.timeline.trends}
        drifts = {key: how.drifts for key, how in self._written.items() if how.drifts}
        summarised = Summarised(self._history, self._links, trended, drifts)
        for key, run in self._runs.items():
            written, due = self._written.get(key), self._due(key, False)
            if written and written.is_like(due):
                continue
            old = (self._folder / f"{key}.html").read_bytes() if key in self._present else b""
            if old.rstrip().endswith(b"</html>") and BRIEF_MARK not in old:
                self._renew(key, old, due)
            else:
                self._write(key, summarised.brief_page(run), due)
        for night in self._links.nights:
            if self._written.get(night.name) != (due := self._night_due(night, drifts)):
                commit = newest_commit(night.runs, self._overview.root)
                self._write(night.name, summarised.night_page(night, commit), due)
        write_atomically(self._folder / INDEX, summarised.index_page())
        write_atomically(self._folder / CONTENTS, self._contents.dump_json(self._written))

    def _night_due(self, night: Night, drifts: dict[str, Drifts]) -> Written:
        runs = [(run.id, run.record_bytes, drifts.get(run.id)) for run in night.runs]
        shown = f"{night.label} {runs} {self._links.of_night(night.runs[-1])}"
        return Written(False, f"{templates_version()} {digest(shown.encode())}")

    def _renew(self, key: str, old: bytes, due: Written) -> None:
        """Keep a full page, whatever templates made it, because it says more than a brief one."""
        written = self._written.get(key, Written(True, ""))
        made_of = written.made_of if written.is_full else ""
        due = due._replace(is_full=True, made_of=made_of, drifts=written.drifts)
        if due.links != written.links or key not in self._written:
            self._write(key, with_navigation(old, self._links.of_run(self._runs[key])), due)
        self._written[key] = due


def _is_large(overviews: Iterable[Overview]) -> bool:
    return sum(len(overview.entries) for overview in overviews) >= WORTH_A_PROCESS


def _put(path: Path, content: bytes) -> None:
    # Waiting for the disk would take longer than making the page.
    unfinished = path.with_name(f".{path.name}.partial")
    unfinished.write_bytes(content)
    unfinished.replace(path)


def _write_logs(overview: Overview, folder: Path) -> None:
    """Put beside a page the logs that it has cut, because a site may travel without its records."""
    for address, log in cut_logs(overview):
        if not (path := folder / address).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Without the mark, a browser has to guess the encoding.
            _put(path, codecs.BOM_UTF8 + log)


def _within_budget(history: History, keys: Iterable[str]) -> Iterator[str]:
    left = PAGED_RESULTS
    for key in dict.fromkeys(keys):
        if left <= 0:
            return
        left -= history.spans[key].stop - history.spans[key].start or 1
        yield key


def write_run_page(run: Run, runs: Path, folder: Path, root: Path | None = None) -> Overview:
    """Add a run that has just ended to the site, under its id and again as the latest."""
    with locked(folder):
        history = History([runs])
        overview = of_run(run, Timelines(history), history.damaged, root)
        site = _Site(history, overview, folder)
        site.write_full(history.headers.keys() & {run.id})
        site.finish()
    return overview


def write_site(history: History, overview: Overview, folder: Path, full: bool = False) -> None:
    """Write what the site lacks. With `full`, no run is left with a brief page."""
    newest = list(reversed(history.headers))
    turning = [key for entry in overview.entries for key in entry.timeline.turning_points]
    red = [key for key in newest if history.headers[key].outcome in ("failed", "error")]
    chosen = [run.id for run in overview.runs]
    for keys in (newest, turning, red):
        chosen += _within_budget(history, keys)
    site = _Site(history, overview, folder)
    site.write_full(filter(history.headers.__contains__, newest if full else chosen))
    site.finish()


def write_one_page(history: History, overview: Overview, path: Path) -> None:
    """Write a run's full page and nothing else. It leads to the pages that are beside it."""
    pages = {other.stem for other in path.parent.glob("*.html")} | {path.stem}
    nights = nights_of(list(history.headers.values()))
    links = Links(pages, (path.parent / INDEX).exists(), neighbours(history), nights)
    write_atomically(path, report_page(overview, links))
    with locked(path.parent):
        _write_logs(overview, path.parent)
