"""What a result's past adds to it: trends, since when it is red, steps and drift, in words."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import numpy.typing as npt

from hil.gate import causes
from hil.gate.baseline import Baseline
from hil.gate.functions import function_causes
from hil.gate.metrics import Metric
from hil.gate.verdict import Status
from hil.measurement import Measurement
from hil.report import figures
from hil.store.history import History
from hil.store.result import Result
from hil.store.run import RunHeader
from hil.store.trends import MAX_POINTS, Trend, trend_key, trends
from hil.system.forks import side_by_side

MAX_EXPLAINED = 20
"""How many steps a page explains. To name the cause of one, two whole records are read."""
MAX_STEPS = 3
WORTH_A_PROCESS = 30
"""So many results take longer to follow, or to render, than a second process takes to start."""
_MOST_KEPT = 2000

T = TypeVar("T")
Series = tuple[str, str, str]
"""A board, a runtime and a benchmark."""


@dataclass
class Timeline:
    runs: list[RunHeader] = field(default_factory=list)
    trends: list[Trend] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=dict)
    """Like the next two, it goes by the keys of the trends."""
    since: dict[str, str] = field(default_factory=dict)
    changed: dict[str, str] = field(default_factory=dict)
    """What differs from the last good run, which need not be what differs from the baseline."""
    turn: tuple[RunHeader, RunHeader] | None = None
    """The last run that was good in all that is red now, and the first that was as bad as now."""
    warnings: list[str] = field(default_factory=list)
    drifts: list[str] = field(default_factory=list)
    """Each drift in a few words, for the matrix."""
    turning_points: list[str] = field(default_factory=list)
    """The ids of the first red runs and the last good ones."""


def run_name(run: RunHeader) -> str:
    commit = f"{run.short_commit}, " if run.commit else ""
    return f"{commit}{run.started:%Y-%m-%d %H:%M}"


def mention(run: RunHeader) -> str:
    """Name a run with its id, which a page turns into a link."""
    return f"{run_name(run)} (run {run.id})"


class Timelines:
    def __init__(self, history: History) -> None:
        self._history = history
        self._headers = list(history.headers.values())
        self._numbers = {header.id: at for at, header in enumerate(self._headers)}
        self._run_numbers = np.zeros(len(history.series), int)
        self._rows: dict[Series, list[int]] = defaultdict(list)
        for number, header in enumerate(self._headers):
            span = history.spans[header.id]
            self._run_numbers[span] = number
            for row, key in enumerate(history.series[span], span.start):
                self._rows[key].append(row)
        self._prepared: dict[tuple[str, Series], list[Trend]] = {}
        self._explained: dict[object, list[str]] = {}
        self._made: dict[tuple[str, str, str], Timeline] = {}

    def of(self, run: RunHeader, result: Result) -> Timeline:
        key = run.id, result.folder, result.title
        if key not in self._made:
            if len(self._made) >= _MOST_KEPT:
                del self._made[next(iter(self._made))]
            self._made[key] = self._make(run, result)
        return self._made[key]

    def _rows_up_to(self, run_id: str, series: Series) -> npt.NDArray[np.int_]:
        """Return the rows of a series that end with a run's. There are none if it has no row."""
        rows = np.array(self._rows.get(series, []), int)
        own = np.flatnonzero(self._run_numbers[rows] == self._numbers.get(run_id))
        return rows[: own[0] + 1 if len(own) else 0][-MAX_POINTS:]

    def _trends(self, rows: npt.NDArray[np.int_]) -> list[Trend]:
        columns = {name: column[rows] for name, column in self._history.columns.items()}
        return list(trends(columns, *Metric))

    def prepare_during(self, work: Callable[[], T], results: Mapping[Series, RunHeader]) -> T:
        """Do some work, and meanwhile find the trends of these results, which need no record."""

        def follow() -> dict[tuple[str, Series], list[Trend]]:
            keys = [(run.id, series) for series, run in results.items()]
            return {key: self._trends(self._rows_up_to(*key)) for key in keys}

        if len(results) < WORTH_A_PROCESS:
            return work()
        done, self._prepared = side_by_side(work, follow)
        return done

    def _make(self, run: RunHeader, result: Result) -> Timeline:
        key = run.id, (result.label, result.runtime, result.benchmark)
        if not len(rows := self._rows_up_to(*key)):
            return Timeline()
        every = self._prepared[key] if key in self._prepared else self._trends(rows)
        timeline = Timeline([self._headers[at] for at in self._run_numbers[rows].tolist()])
        timeline.trends = [x for metric in result.verdicts for x in every if x.metric is metric]
        for found in timeline.trends:
            timeline.remarks[found.key] = list(self._remarks(timeline.runs, result, found))
            _add_since(timeline, found)
            self._add_changed(timeline, result, found)
            _add_drift(timeline, found)
            _add_lost(timeline, found)
        timeline.turn = _turn(timeline, result)
        return timeline

    def _add_changed(self, timeline: Timeline, result: Result, found: Trend) -> None:
        last_good = found.red_since[0] if found.red_since else None
        if last_good is None or not (now := result.measurement):
            return
        good = self._measurement(timeline.runs[last_good], result)
        if good and good.provenance and now.provenance:
            what = "; ".join(causes.what_changed(Baseline.of(good), now))
            timeline.changed[found.key] = what or "nothing that hil records"

    def _remarks(self, runs: list[RunHeader], result: Result, found: Trend) -> Iterator[str]:
        is_share = found.is_share
        for last, first in reversed(found.steps[-MAX_STEPS:]):
            before, after = found.values[[last, first]]
            size = figures.difference(before, after, is_share)
            sides = " -> ".join(figures.show(found.metric, v, is_share) for v in (before, after))
            sides = f"{sides} {figures.unit(result, found.metric)}".strip()
            lines = [f"step at {mention(runs[first])}: {size} ({sides})"]
            if runs[last].commit and runs[last].commit != runs[first].commit:
                lines.append(f"the run before was of {runs[last].short_commit}")
            key = (result.title, found.key, runs[first].id)
            if key not in self._explained and len(self._explained) < MAX_EXPLAINED:
                old, new = (self._measurement(runs[at], result) for at in (last, first))
                self._explained[key] = _causes(found.metric, old, new, after - before)
            yield "; ".join(lines + self._explained.get(key, []))
        for at in reversed(found.accepted[-MAX_STEPS:]):
            value = figures.show(found.metric, found.baselines[at], is_share)
            value = f"{value} {figures.unit(result, found.metric)}".strip()
            yield f"accepted at {mention(runs[at])}: {value}"
        if more := sum(len(marks[:-MAX_STEPS]) for marks in (found.steps, found.accepted)):
            yield f"The chart marks {more:,} more, and each opens its run."

    def _measurement(self, header: RunHeader, like: Result) -> Measurement | None:
        run = self._history.load(header.id)
        results = run.results if run else ()
        return next((result.profiled for result in results if result.title == like.title), None)


def _causes(
    metric: Metric, old: Measurement | None, new: Measurement | None, change: float
) -> list[str]:
    if not (old and new and change):
        return []
    before = Baseline.of(old)
    places = function_causes(before, new)[:1] if metric is Metric.LATENCY else []
    places += metric.row.causes(before, new, change)[:1]
    return places + [f"changed at that step: {what}" for what in causes.what_changed(before, new)]


def _add_since(timeline: Timeline, found: Trend) -> None:
    if not found.red_since:
        return
    last_good, first_bad = found.red_since
    bad = timeline.runs[first_bad]
    timeline.since[found.key] = f"{found.noun}: the first red run is {mention(bad)}"
    timeline.turning_points.append(bad.id)
    if last_good is not None:
        good = timeline.runs[last_good]
        timeline.turning_points.append(good.id)
        timeline.since[found.key] += f"; the last good one is {mention(good)}"


def _turn(timeline: Timeline, result: Result) -> tuple[RunHeader, RunHeader] | None:
    by_key = {found.key: found for found in timeline.trends}
    goods, bads = [], []
    for verdict in result.having(Status.REGRESSED):
        found = by_key.get(trend_key(verdict.metric, verdict.score))
        if not (found and found.red_since) or found.red_since[0] is None:
            return None
        good, bad = found.red_since[0], found.red_since[1]
        # A second bad commit may have followed the first, and local changes are committed later.
        has_moved = abs(found.values[-1] - found.values[bad]) > (verdict.allowance or 0)
        goods.append(good)
        bads.append(len(timeline.runs) - 1 if has_moved or timeline.runs[bad].dirty else bad)
    return (timeline.runs[min(goods)], timeline.runs[max(bads)]) if goods else None


def _add_drift(timeline: Timeline, found: Trend) -> None:
    if found.drift:
        (change, count), now = found.drift, found.values[-1]
        size = figures.difference(now - change, now, found.is_share)
        timeline.drifts.append(f"{found.noun} drifts {size}")
        timeline.warnings.append(
            f"{found.noun} has drifted by {size} over {count} runs, inside its tolerance"
        )


def _add_lost(timeline: Timeline, found: Trend) -> None:
    if found.lost is not None:
        is_share = found.is_share
        best, now = (
            figures.show(found.metric, found.values[at], is_share) for at in (found.lost, -1)
        )
        timeline.warnings.append(
            f"{found.noun} had improved to {best} at {mention(timeline.runs[found.lost])} "
            f"and is back at {now}. That was never accepted, so the gate did not hold it"
        )
