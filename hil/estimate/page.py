"""The page of `hil estimate`. Places in its plots are percentages from the top left."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hil.estimate.choice import Choice, Deadline, Quality, best_trade_offs
from hil.estimate.text import (
    NAMES,
    choice_grid,
    core,
    grounds,
    milliseconds,
    problems,
    quality,
    span,
    verdict,
)
from hil.report.html import page
from hil.text import some_of

_MARGIN = 0.08
_MOST_TICKS = 6
_LABEL_WIDTH, _LABEL_HEIGHT = 5.5, 7
"""The room that a point's number needs on a phone's screen."""


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    is_logarithmic: bool = False
    show: Callable[[float], str] = lambda value: f"{value:,.10g}"

    def place(self, value: float) -> float:
        scale = math.log if self.is_logarithmic else float
        share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(100 * min(max(share, 0), 1), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Return the places and the texts of some round values."""
        size = math.floor(math.log10(self.high - self.low))
        steps = [m * 10.0**e for e in (size - 1, size) for m in (1, 2, 5)]
        series = [
            [n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
            for step in steps
        ]
        if self.is_logarithmic and self.high > 8 * self.low:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
            rounds = ([m * 10.0**e for e in powers for m in ms] for ms in ((1, 2, 5), (1, 3), (1,)))
            series = [[x for x in values if self.low <= x <= self.high] for values in rounds]
        values = next((x for x in series if len(x) <= _MOST_TICKS), series[-1])
        return [(self.place(value), self.show(value)) for value in values]


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    model: str
    text: str
    is_usable: bool
    is_best: bool
    ends: tuple[float, float] | None
    """The ends of its range of time."""
    label: tuple[float, float] = 0, 0
    """Where its number stands."""


@dataclass(frozen=True)
class Plot:
    title: str
    x: Axis
    y: Axis
    marks: list[Mark]
    """They are numbered in this order."""
    deadline: float | None


@dataclass(frozen=True)
class _Figure:
    """What one axis shows."""

    axis: Axis
    of: Callable[[Choice], float]
    sign: int = 1
    """It is -1 where more is better."""
    margin: float = 0.05
    """A difference of no more than this share makes no pair better than another."""


def time_axis(choices: Sequence[Choice], max_ms: float | None) -> Axis:
    estimates = [choice.estimate for choice in choices if choice.estimate]
    ends = [*(ms for x in estimates for ms in (x.ms, x.ms_low, x.ms_high)), max_ms]
    values = [value for value in ends if value] or [1.0]
    room = max((max(values) / min(values)) ** _MARGIN, 1.1)
    return Axis("estimated ms (logarithmic)", min(values) / room, max(values) * room, True)


def _ms(choice: Choice) -> float:
    assert choice.estimate is not None
    return choice.estimate.ms


def _kilobytes(choice: Choice) -> float:
    # The same model takes a few bytes more or less on another core, and should be one mark.
    return float(f"{(choice.ram_bytes or 0) / 1000:.2g}")


def _ram(choices: Sequence[Choice]) -> _Figure:
    top = max(map(_kilobytes, choices)) * (1 + 2 * _MARGIN)
    return _Figure(Axis("RAM in kB", 0, top or 1), _kilobytes)


def _score(choices: Sequence[Choice], first: Quality) -> _Figure:
    values = [choice.quality.value for choice in choices if choice.quality]
    least_room = 0.02 * (first.is_share or abs(first.value))
    room = max((max(values) - min(values)) * 2 * _MARGIN, least_room) or 1
    low, high = min(values) - room, max(values) + room
    axis = Axis(first.name, low, high)
    if first.is_share:
        low, high = max(low, -0.005), min(high, 1.005)
        axis = Axis(first.name, low, high, show=lambda x: f"{100 * x:.4g}%")
    sign = -1 if first.more_is_better else 1
    return _Figure(axis, lambda x: x.quality.value if x.quality else 0, sign, margin=0)


def _describe(choices: Sequence[Choice], is_timed: bool, max_ms: float | None) -> str:
    """Describe the pairs of one model that fall on one point."""
    first = choices[0]
    boards = ", ".join(dict.fromkeys(choice.board for choice in choices))
    runtimes = some_of(list(dict.fromkeys(choice.runtime for choice in choices)))
    facts = []
    if is_timed:
        facts.append(f"{milliseconds(_ms(first))} ms estimated ({span(first)})")
    if first.quality:
        facts.append(quality(first))
    facts.append(f"about {_kilobytes(first):,g} kB of RAM")
    if first.needs_psram:
        facts.append("it needs PSRAM")
    if not first.is_usable:
        facts.append("it cannot be used")
    elif first.fits_only_here:
        facts.append("it does not fit under TFLM")
    elif first.deadline(max_ms) is Deadline.MISSES:
        facts.append("it misses the deadline")
    return f"{first.model} on {boards} ({runtimes}): {', '.join(facts)}"


def _with_labels(marks: Sequence[Mark]) -> list[Mark]:
    """Put each mark's number into the nearest cell of a grid that has no mark and no number."""
    cells = [
        ((column + 0.5) * _LABEL_WIDTH, (row + 0.5) * _LABEL_HEIGHT)
        for column in range(int(100 / _LABEL_WIDTH))
        for row in range(int(100 / _LABEL_HEIGHT))
    ]

    def is_covered(x: float, y: float) -> bool:
        near = (mark for mark in marks if abs(x - mark.x) < 0.7 * _LABEL_WIDTH)
        return any(abs(y - mark.y) < _LABEL_HEIGHT for mark in near)

    free, labelled = [cell for cell in cells if not is_covered(*cell)], []
    for mark in marks:
        # A plot is about twice as wide as it is high.
        place = min(free or cells, key=lambda at: math.hypot(2 * (at[0] - mark.x), at[1] - mark.y))
        free = [cell for cell in free if cell != place]
        labelled.append(replace(mark, label=place))
    return labelled


def _plot(
    title: str, choices: Sequence[Choice], x: _Figure, y: _Figure, max_ms: float | None
) -> Plot:
    def costs(choice: Choice) -> tuple[float, float]:
        return x.sign * x.of(choice), y.sign * y.of(choice)

    is_timed = x.of is _ms
    best = best_trade_offs(choices, costs, (x.margin, y.margin), max_ms)
    points = defaultdict(list)
    for choice in sorted(choices, key=x.of):
        is_best = any(choice is other for other in best)
        standing = (
            choice.is_usable,
            choice.needs_psram,
            choice.fits_only_here,
            choice.deadline(max_ms),
        )
        points[is_best, choice.model, x.of(choice), y.of(choice), standing].append(choice)
    marks = []
    for (is_best, model, across, up, _), alike in points.items():
        own, ends = alike[0].estimate, None
        if is_timed and own:
            ends = x.axis.place(own.ms_low), x.axis.place(own.ms_high)
        place = x.axis.place(across), round(100 - y.axis.place(up), 2)
        text = _describe(alike, is_timed, max_ms)
        marks.append(Mark(*place, model, text, alike[0].is_usable, is_best, ends))
    deadline = x.axis.place(max_ms) if max_ms and is_timed else None
    return Plot(title, x.axis, y.axis, _with_labels(marks), deadline)


def plots(choices: Sequence[Choice], max_ms: float | None) -> list[Plot]:
    """Plot each set of models that share their samples, and RAM against time if some have none."""
    timed = [choice for choice in choices if choice.estimate]
    groups = defaultdict(list)
    for choice in timed:
        if choice.quality:
            groups[choice.quality.data, choice.quality.name].append(choice)
    found = []
    for group in groups.values():
        first = group[0].quality
        assert first is not None
        score, name = _score(group, first), f"{first.name[:1].upper()}{first.name[1:]}"
        models = list(dict.fromkeys(choice.model for choice in group))
        whose = f", for {some_of(models)}" if len(groups) > 1 else ""
        for noun, x in (("time", _Figure(time_axis(group, max_ms), _ms)), ("RAM", _ram(group))):
            found.append(_plot(f"{name} against {noun}{whose}", group, x, score, max_ms))
    if not all(choice.quality for choice in timed):
        time = _Figure(time_axis(timed, max_ms), _ms)
        found.append(_plot("RAM against time", timed, time, _ram(timed), max_ms))
    return found


def choice_page(choices: Sequence[Choice], notes: Sequence[str], max_ms: float | None) -> bytes:
    return page(
        "choice.html",
        choices=choices,
        max_ms=max_ms,
        models=list(dict.fromkeys(choice.model for choice in choices)),
        verdict=verdict(choices, max_ms),
        in_time=[
            (choice, core(choice), span(choice), quality(choice) if choice.quality else "")
            for choice in choices
            if choice.deadline(max_ms) is Deadline.MEETS
        ],
        plots=plots(choices, max_ms),
        grid=choice_grid(choices, max_ms),
        names=NAMES,
        time=time_axis(choices, max_ms),
        problems=[*problems(choices), *notes],
        grounds=list(grounds(choices)),
    )
