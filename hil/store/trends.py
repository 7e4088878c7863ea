"""One metric of one benchmark on one board over the runs, with its steps and its drift. Pure."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from hil.gate.conditions import Conditions
from hil.gate.metrics import Metric
from hil.gate.verdict import Status
from hil.store.history import PARTS, Columns, score_columns, scores_in

Floats = npt.NDArray[np.float64]

_NEIGHBOURS = 3
_STEP_SIGMAS = 4
_SHORTEST_LEVEL = 2
_COARSE = 8
_DRIFT_WINDOWS = (30, 1000)
_DRIFT_POINTS = 6
_DRIFT_SHARE = 0.2
_DRIFT_CHANCE = 0.005
_MOST_EXACT = 33


def _median(values: Floats) -> float:
    """Return the median. NumPy's own takes ten times as long on a short series."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def _without_spikes(values: Floats) -> Floats:
    """Replace each value with the median of itself and its two neighbours."""
    before, after = np.append(values[1], values[:-1]), np.append(values[1:], values[-2])
    return np.clip(values, np.minimum(before, after), np.maximum(before, after))


def _noise(values: Floats) -> float:
    """Estimate the standard deviation from neighbours' differences, which steps leave alone."""
    return _median(np.abs(np.diff(values))) / 0.954


def _partition(values: Floats, cuts: list[int], penalty: float) -> set[int]:
    """Choose the cuts that give the least squared error, when each costs `penalty`."""
    edges = np.array([0, *cuts, len(values)])
    sums = np.append(0, np.cumsum(values))[edges]
    lengths = edges[:, None] - edges
    # The sum of the squared values is the same for every choice, so it is left out.
    costs = penalty - (sums[:, None] - sums) ** 2 / np.maximum(lengths, 1)
    costs[lengths < _SHORTEST_LEVEL] = np.inf
    best, before = np.zeros(len(edges)), [0]
    for end in range(1, len(edges)):
        totals = best[:end] + costs[end, :end]
        before.append(int(totals.argmin()))
        best[end] = totals[before[-1]]
    chosen, end = set(), len(edges) - 1
    while end := before[end]:
        chosen.add(int(edges[end]))
    return chosen


def change_points(values: Floats) -> list[int]:
    """Find where a level begins that lasts for two points or more (optimal partitioning)."""
    count = len(values)
    if count < 4 or (values == values[0]).all() or not np.ptp(smooth := _without_spikes(values)):
        return []
    noise = max(_noise(values), float(np.ptp(smooth)) * 1e-4)
    scaled = (smooth - smooth[0]) / noise
    # A slope is cut into levels too, but has no jump where they meet.
    jumps = [
        at
        for at in (np.flatnonzero(np.abs(np.diff(scaled)) > _STEP_SIGMAS / 2) + 1).tolist()
        if abs(_median(scaled[at:][:_NEIGHBOURS]) - _median(scaled[:at][-_NEIGHBOURS:]))
        > _STEP_SIGMAS
    ]
    if not jumps:
        return []
    # Only jumps are reported, so far from them a coarse choice of cuts will do.
    near = {at + offset for at in jumps for offset in range(-_NEIGHBOURS, _NEIGHBOURS + 1)}
    cuts = sorted(at for at in near.union(range(0, count, _COARSE)) if 0 < at < count)
    return sorted(_partition(scaled, cuts, 3 * math.log(count)).intersection(jumps))


def _chance_of_rising(values: Floats) -> float:
    """Return the one-sided p-value of the Mann-Kendall test.

    It is that of SciPy's kendalltau, whose import takes a fifth of a night's report.
    """
    count = len(values)
    earlier, later = np.triu_indices(count, 1)
    rises, falls = (int(np.sum(sign * (values[later] - values[earlier]) > 0)) for sign in (1, -1))
    if count <= _MOST_EXACT and rises + falls == len(earlier):
        # The chance of each number of falls, among all the orders of so many values.
        chances = np.ones(1)
        for length in range(2, count + 1):
            chances = np.convolve(chances, np.ones(length) / length)
        return float(chances[: falls + 1].sum())
    _, ties = np.unique(values, return_counts=True)
    whole, tied = (int(np.sum(n * (n - 1) * (2 * n + 5))) for n in (count, ties))
    return 1 - statistics.NormalDist(0, math.sqrt((whole - tied) / 18)).cdf(rises - falls)


def drift(values: Floats, allowance: float) -> tuple[float, int] | None:
    """Find how far the latest figures have crept up, and over how many (Mann-Kendall)."""
    for recent in (values[-count:] for count in _DRIFT_WINDOWS if len(values) >= _DRIFT_POINTS):
        end = max(len(recent) // 10, _NEIGHBOURS)
        rise = _median(recent[-end:]) - _median(recent[:end])
        if rise <= _DRIFT_SHARE * allowance or rise <= 2 * _noise(recent):
            continue
        is_one_step = np.diff(_without_spikes(recent)).max() > 0.9 * rise > 8 * _noise(recent)
        if not is_one_step and _chance_of_rising(recent) < _DRIFT_CHANCE:
            return rise, len(recent)
    return None


MAX_POINTS = 1000


@dataclass(frozen=True)
class Trend:
    """Its positions count the rows of the series. A figure that cannot be compared is NaN."""

    metric: Metric
    score: str
    """The name of the score that it follows, unless that is the accuracy or it follows none."""
    is_share: bool
    more_is_better: bool
    values: Floats
    baselines: Floats
    allowances: Floats
    accepted: list[int]
    steps: list[tuple[int, int]]
    """The last position of each level, and the first of the next."""
    drift: tuple[float, int] | None
    """A change for the worse inside the tolerance, and how many runs it took."""
    red_since: tuple[int | None, int] | None
    """The last good position and the first bad one, if the series ends in regressions."""
    lost: int | None = None
    """The position of an improvement that was never accepted, and has been lost since."""

    @property
    def key(self) -> str:
        return trend_key(self.metric, self.score)

    @property
    def noun(self) -> str:
        return self.score or self.metric.noun


def trend_key(metric: Metric, score: str) -> str:
    """Return what tells a trend from a result's others. A score may have a metric's name."""
    return str(metric) if score in ("", Metric.ACCURACY) else f"score {score}"


def _conditions(series: Columns) -> list[Conditions]:
    """Return the conditions of each row, or only once if they are all the same."""
    columns = [series[name].tolist() for name in Conditions._fields]
    if all(column.count(column[-1]) == len(column) for column in columns):
        columns = [column[-1:] for column in columns]
    return list(map(Conditions._make, zip(*columns, strict=True)))


def _like_the_last(
    series: Columns, conditions: list[Conditions], metric: Metric
) -> npt.NDArray[np.bool_]:
    """Say of each row whether its figure can be compared with the last one's."""
    is_fit = {own: not metric.row.obstacle(own, conditions[-1]) for own in set(conditions)}
    is_alike = np.full(len(series[metric]), [is_fit[own] for own in conditions])
    if metric is Metric.ACCURACY:
        # The gate pairs samples, but the history has only their total.
        is_alike &= series["samples"] == series["samples"][-1]
    return is_alike


def trends(series: Columns, *metrics: Metric) -> Iterator[Trend]:
    """Follow metrics through rows of the history, the last of which is the result at hand.

    The metric of accuracy also gives a trend for each of that result's other scores.
    """
    conditions = _conditions(series)
    recorded = int(max(np.flatnonzero(series["outcome"] == "recorded"), default=0))
    for metric in metrics:
        is_alike = _like_the_last(series, conditions, metric)
        scores = scores_in(series["scores"][-1]) if metric is Metric.ACCURACY else {}
        for score in ("", *scores):
            if found := _trend(series, metric, score, is_alike, recorded):
                yield found


def _trend(
    series: Columns, metric: Metric, score: str, is_alike: npt.NDArray[np.bool_], recorded: int
) -> Trend | None:
    """`recorded` is the last position at which the result was made the baseline."""
    own = {part: series[metric + part] for part in PARTS}
    is_share, more_is_better = metric is Metric.ACCURACY, metric.row.more_is_better
    if score:
        own, last = score_columns(series["scores"], score), scores_in(series["scores"][-1])[score]
        is_share, more_is_better = last.is_share, last.more_is_better
    *figures, verdicts = own.values()
    is_alike = is_alike & ~np.isnan(figures[0])
    known = np.flatnonzero(is_alike)
    if len(known) < 2 or not is_alike[-1]:
        return None
    values, baselines, allowances = (np.where(is_alike, column, np.nan) for column in figures)
    is_gated = verdicts[-1] != Status.NOT_APPLICABLE
    is_red = verdicts[known] == Status.REGRESSED.value
    based = np.flatnonzero(~np.isnan(baselines))
    accepted = based[1:][np.diff(baselines[based]) != 0]

    creep, sign = None, -1 if more_is_better else 1
    if verdicts[-1] == Status.PASSED and allowances[-1] > 0:
        quiet = known[~is_red & (known >= max(accepted, default=0))]
        creep = drift(sign * values[quiet], allowances[-1])
    since = max([recorded, *accepted])
    recent = known[known >= since]
    gains = recent[verdicts[recent] == Status.IMPROVED.value]
    best = min(gains[::-1], key=lambda at: sign * values[at], default=None)
    slack = 0 if math.isnan(allowances[-1]) else allowances[-1]
    is_lost = best is not None and sign * (values[-1] - values[best]) > slack
    good = known[~is_red]
    last_good = int(good[-1]) if len(good) else None
    first_bad = known[known > (-1 if last_good is None else last_good)]
    steps = change_points(values[known]) if is_gated else []
    return Trend(
        metric,
        score,
        is_share,
        more_is_better,
        values,
        baselines,
        allowances,
        accepted=list(map(int, accepted)),
        steps=[(int(known[at - 1]), int(known[at])) for at in steps],
        drift=creep and (sign * creep[0], creep[1]),
        red_since=(last_good, int(first_bad[0])) if len(first_bad) else None,
        lost=int(best) if best is not None and is_lost and not is_red[-1] else None,
    )
