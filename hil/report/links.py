"""The addresses within a site: of runs, nights, results and logs, and of their neighbours."""

import functools
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

from markupsafe import Markup, escape

from hil.report.nights import Night
from hil.store.history import History
from hil.store.result import Result
from hil.store.run import RunHeader
from hil.text import printable

LATEST, INDEX = "latest.html", "index.html"
_RELATIONS = "prev", "next"
_MENTION = re.compile(r"(?<=\brun )[A-Za-z0-9][\w+-]*")
_NAVIGATION = re.compile(rb"<main>(\s*<nav id=site\b.*?</nav>)?", re.DOTALL)


def anchor(board: str, runtime: str, benchmark: str) -> str:
    """Name a result in an address. No two series share a name, because slashes are escaped."""
    return "/".join(quote(x, safe="", errors="surrogatepass") for x in (board, runtime, benchmark))


def anchor_of(result: Result) -> str:
    return anchor(result.label, result.runtime, result.benchmark)


def log_address(run: RunHeader, position: int) -> str:
    """Name the file of a result's whole log. A browser shows a .txt, and would download a .log."""
    return f"logs/{run.id}.{position}.txt"


def _link(run_id: str, place: str) -> Markup:
    # A run's id and an anchor are of letters, digits and signs that need no escaping.
    return Markup(f'<a href="{run_id}.html{"#" if place else ""}{place}">{run_id}</a>')


class Neighbours(NamedTuple):
    before: RunHeader | None = None
    after: RunHeader | None = None


def neighbours(history: History) -> dict[str, Neighbours]:
    """Find for each run the nearest runs that share a board with it."""
    headers, boards = list(history.headers.values()), history.columns["board"].tolist()
    before: dict[int, int] = {}
    after: dict[int, int] = {}
    last: dict[str, int] = {}
    for at, header in enumerate(headers):
        for board in set(boards[history.spans[header.id]]):
            if board in last:
                before[at] = max(before.get(at, 0), last[board])
                after.setdefault(last[board], at)
            last[board] = at
    return {
        header.id: Neighbours(*(headers[x[at]] if at in x else None for x in (before, after)))
        for at, header in enumerate(headers)
    }


@dataclass(frozen=True)
class Links:
    """What a page can lead to. With the defaults, it stands alone."""

    pages: Container[str] = ()
    """The runs and nights that have a page beside it."""
    has_index: bool = False
    around: dict[str, Neighbours] = field(default_factory=dict)
    nights: Sequence[Night] = ()

    @functools.cached_property
    def night_numbers(self) -> dict[str, int]:
        return {run.id: at for at, night in enumerate(self.nights) for run in night.runs}

    def run(self, run_id: str, place: str = "") -> Markup:
        """Show a run's id, as a link if it has a page."""
        if run_id not in self.pages:
            return escape(run_id)
        return _link(run_id, place)

    def text(self, line: str, place: str = "") -> Markup:
        """Escape a line, and link each run that it mentions."""
        return Markup(_MENTION.sub(lambda id_: self.run(id_[0], place), escape(printable(line))))

    def night_near(self, run: RunHeader, step: int = 0) -> Night | None:
        """Return a run's night, or the one so many later, if that has a page."""
        own = self.night_numbers.get(run.id)
        if own is None or not 0 <= own + step < len(self.nights):
            return None
        night = self.nights[own + step]
        return night if night.name in self.pages else None

    def of_run(self, run: RunHeader) -> Markup:
        """Lead to a run's night, and to the runs before and after it."""
        night = self.night_near(run)
        parts = [f'<a href="{night.name}.html">Its night</a>'] if night else []
        around = self.around.get(run.id, Neighbours())
        for other, word, relation in zip(around, ["Before", "After"], _RELATIONS, strict=True):
            if other and other.id in self.pages:
                text = f"{word}: {other.started.date()} <small>{other.id}</small>"
                parts.append(f'<a rel={relation} href="{other.id}.html">{text}</a>')
        return self._bar(parts)

    def of_night(self, run: RunHeader) -> Markup:
        """Lead to the nights before and after that of a run."""
        parts = []
        for step, word, relation in zip([-1, 1], ["before", "after"], _RELATIONS, strict=True):
            if night := self.night_near(run, step):
                text = f"The night {word}: {night.label}"
                parts.append(f'<a rel={relation} href="{night.name}.html">{text}</a>')
        return self._bar(parts)

    def navigation(self, runs: Sequence[RunHeader]) -> Markup:
        if len(runs) > 1:
            return self.of_night(max(runs, key=lambda run: run.started))
        return self.of_run(runs[0]) if runs else self._bar([])

    def _bar(self, parts: list[str]) -> Markup:
        if self.has_index:
            parts = [f'<a href="{INDEX}">All runs</a> <a href="{LATEST}">Latest</a>', *parts]
        # A run's id is of letters, digits and signs that need no escaping.
        return Markup(f'<nav id=site aria-label="Runs">{" ".join(parts)}</nav>' if parts else "")


def with_navigation(page: bytes, navigation: str) -> bytes:
    """Renew the links at the top of a written page, and leave the rest as it is."""
    return _NAVIGATION.sub(lambda _: f"<main>\n{navigation}".encode(), page, count=1)
