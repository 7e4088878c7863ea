"""A meter's samples, and the energy in their windows. A trace in doubt gives no figure."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Protocol

import numpy as np
import numpy.typing as npt

from hil.energy.figures import Energy, Power, Window, amount
from hil.errors import FarmError
from hil.text import counted

WINDOWS = 5
CLOCK_ERROR = 0.02
"""How far the meter's clock and the device's may be apart. An RC oscillator is good to 1%."""
CLOCK_DRIFT = 0.002
"""How far they may move apart between the windows of one trace."""
FEWEST_SAMPLES = 200
"""An edge is known to one sample, which is half a percent of a window of so many."""
LEAST_WATTS = 10e-6
"""No microcontroller computes on less."""
MOST_SCATTER = 0.05
PIECE = 1 << 18
"""The most samples that are worked on at a time, so that a long trace needs no more memory."""
_PARTS = 360

Numbers = npt.NDArray[np.floating]


class Samples(Protocol):
    """Numbers that are read a slice at a time."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> Numbers: ...


@dataclass(frozen=True)
class FileSamples:
    """Numbers that stay in an open file."""

    file: IO[bytes]
    count: int
    dtype: str = "=f8"
    offset: int = 0
    scale: float = 1

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, span: slice, /) -> Numbers:
        wanted, size = range(self.count)[span], np.dtype(self.dtype).itemsize
        self.file.seek(self.offset + size * wanted.start)
        content = self.file.read(size * len(wanted))
        if len(content) != size * len(wanted):
            raise FarmError("its trace was cut short while it was read.")
        return np.frombuffer(content, self.dtype).astype(np.float64) * self.scale


def pieces(samples: Samples, span: range | None = None) -> Iterator[Numbers]:
    """Yield the samples of a span, or all of them, in pieces."""
    span = range(len(samples)) if span is None else span
    for start in span[::PIECE]:
        yield samples[start : min(start + PIECE, span.stop)]


def median_of(parts: Iterable[Numbers], count: int) -> float:
    """Return the median of `count` numbers, without NaN. Of very many, a seeded draw is taken."""
    # Every Nth sample could be in step with a ripple.
    random, share = np.random.default_rng(0), 4 * PIECE / max(count, 1)
    drawn = [part if share >= 1 else part[random.random(len(part)) < share] for part in parts]
    values = np.concatenate([np.empty(0), *drawn])
    values = values[~np.isnan(values)]
    return float(np.median(values)) if len(values) else math.nan


@dataclass(frozen=True)
class Recording:
    """A meter's samples and the marker's edges."""

    rate: float
    """The samples a second."""
    watts: Samples
    """The mean power in each sample. One that was lost, and whose place is known, is NaN."""
    edges: Sequence[float]
    """The seconds from the first sample at which, by turns, a window begins and ends."""
    volts: float | None = None
    meter: str = ""
    is_synthetic: bool = False
    dropped: int = 0
    """How many samples were lost and are not in `watts`."""
    ceiling: float = math.inf
    """The watts at which the meter's range ends."""
    may_hide_losses: bool = False
    """Whether some losses are not in `dropped`, and show only in the length of a window."""

    @property
    def seconds(self) -> float:
        return len(self.watts) / self.rate

    def between(self, start: float, end: float) -> range:
        """Return the places of the samples between two times."""
        return range(len(self.watts))[round(start * self.rate) : round(end * self.rate)]


@dataclass(frozen=True)
class Trace(Recording):
    """A recording whose samples are one array, as a meter gives it."""

    watts: Numbers


def _extent(trace: Recording, span: range) -> tuple[float, float, float]:
    """Return the least, the mean and the most watts of some samples."""
    least, total, most = math.inf, 0.0, -math.inf
    for piece in pieces(trace.watts, span):
        least, most = min(least, float(piece.min())), max(most, float(piece.max()))
        total += float(piece.sum(dtype=np.float64))
    return least, total / len(span), most


def _dropped(count: int) -> FarmError:
    return FarmError(
        f"the meter dropped {counted(count, 'sample')}, so there is no energy figure. "
        "Give it a USB port of its own, on a runner that is less busy."
    )


def _check_whole(trace: Recording, windows: int) -> None:
    missing = sum(int(np.count_nonzero(~np.isfinite(piece))) for piece in pieces(trace.watts))
    if lost := trace.dropped + missing:
        raise _dropped(lost)
    if not len(trace.edges):
        raise FarmError(
            "the meter saw no marker. Wire the board's marker pin and its ground to the meter's "
            "digital input, and check that the firmware drives that pin."
        )
    if len(trace.edges) != 2 * windows:
        raise FarmError(
            f"the meter saw {counted(len(trace.edges), 'edge')} of the marker, but "
            f"{counted(windows, 'window')} would give {2 * windows}. Look for a loose wire, or "
            "for other code that drives the pin."
        )
    times = [0, *trace.edges, trace.seconds + 1 / trace.rate]
    if not all(np.diff(times) >= 0):
        raise FarmError(
            f"the marker's edges are out of order, or outside the {trace.seconds:.4g} s of the "
            "trace. The trace may be cut short."
        )


def _window(trace: Recording, number: int, inferences: int, timed: float | None) -> Window:
    start, end = trace.edges[2 * number : 2 * number + 2]
    name, seconds, span = f"window {number + 1}", end - start, trace.between(start, end)
    if timed is not None and abs(seconds - timed) > CLOCK_ERROR * timed + 2 / trace.rate:
        raise FarmError(
            f"{name} lasted {seconds:.4g} s by the meter and {timed:.4g} s by the device's timer. "
            "Check that the marker comes from this device, and the clock that its port states."
        )
    if len(span) < FEWEST_SAMPLES:
        raise FarmError(
            f"{name} has only {counted(len(span), 'sample')}, and needs {FEWEST_SAMPLES}. "
            "Make the windows longer, with `seconds` under [energy]."
        )
    clipped = sum(int(np.count_nonzero(x >= trace.ceiling)) for x in pieces(trace.watts, span))
    if clipped:
        raise FarmError(
            f"the meter's range was clipped in {counted(clipped, 'sample')} of {name}, at "
            f"{amount(1000 * trace.ceiling)} mW. Look for a short circuit, or use a wider range."
        )
    _, mean, _ = _extent(trace, span)
    if mean < LEAST_WATTS:
        raise FarmError(
            f"the meter saw {amount(1e6 * mean)} uW in {name}, which is too little for a running "
            "chip. Check that the board is supplied through the meter alone, and the polarity."
        )
    return Window(
        start=start, seconds=seconds, inferences=inferences, microjoules=1e6 * mean * seconds
    )


def _check_in_step(rate: float, windows: Sequence[Window], timed: Sequence[float]) -> None:
    """Raise FarmError for a window that lacks samples. An error of a clock is the same in all."""
    pairs = list(zip(windows, timed, strict=True))
    fullest = max(window.seconds / seconds for window, seconds in pairs)
    for window, seconds in pairs:
        lacking = fullest * seconds - window.seconds
        if lacking > CLOCK_DRIFT * seconds + 4 / rate:
            raise _dropped(round(lacking * rate))


def _milliwatts(watts: float | np.floating) -> float:
    return float(f"{1000 * float(watts):.5g}")


def _outline(trace: Recording) -> tuple[tuple[float, float, float], ...]:
    parts = min(_PARTS, len(trace.watts))
    size, longer = divmod(len(trace.watts), parts)
    bounds = [at * size + min(at, longer) for at in range(parts + 1)]
    extents = (_extent(trace, range(*pair)) for pair in itertools.pairwise(bounds))
    return tuple((_milliwatts(x), _milliwatts(y), _milliwatts(z)) for x, y, z in extents)


def energy_of(
    trace: Recording, inferences: Sequence[int], timed: Sequence[float] | None = None
) -> Energy:
    """Integrate each window, or raise FarmError if the trace cannot be trusted.

    `inferences` and `timed` give each window's count, and its seconds by the device's own timer.
    """
    _check_whole(trace, len(inferences))
    windows = tuple(
        _window(trace, number, count, None if timed is None else timed[number])
        for number, count in enumerate(inferences)
    )
    if timed is not None and trace.may_hide_losses:
        _check_in_step(trace.rate, windows, timed)
    edges = trace.edges
    gaps = [trace.between(*pair) for pair in zip(edges[1::2], edges[2::2], strict=False)]
    idle_samples = sum(map(len, gaps))
    idle = median_of((piece for gap in gaps for piece in pieces(trace.watts, gap)), idle_samples)
    peak = max(_extent(trace, trace.between(x.start, x.start + x.seconds))[2] for x in windows)
    total, seconds = sum(x.microjoules for x in windows), sum(x.seconds for x in windows)
    power = Power(
        mean_mw=_milliwatts(total / seconds / 1e6),
        peak_mw=_milliwatts(peak),
        idle_mw=_milliwatts(idle) if idle_samples else None,
        volts=trace.volts and round(trace.volts, 3),
        is_synthetic=trace.is_synthetic,
    )
    return Energy(
        windows=windows,
        power=power,
        meter=trace.meter,
        seconds=trace.seconds,
        outline=_outline(trace),
    )


def _is_scattered(values: Iterable[float]) -> bool:
    """Say whether the values disagree, apart from the lowest and the highest."""
    ordered = sorted(values)
    inner = ordered[1:-1]
    return bool(inner) and inner[-1] - inner[0] > MOST_SCATTER * float(np.median(ordered))


def check_steady(energy: Energy) -> None:
    """Raise FarmError if windows of the same work disagree.

    One that is longer at the same power has had more work, as when every eighth call costs more.
    """
    power = (window.microjoules / window.seconds for window in energy.windows)
    if _is_scattered(window.each for window in energy.windows) and _is_scattered(power):
        raise FarmError(
            f"the windows' energy is too scattered to judge: {energy}. Look for something else "
            "that the meter supplies, such as a radio or an LED."
        )
