"""Where each inference begins and ends, in a log that has only the times of layers.

A model runs the same layers in the same order each time, so the repetition is the evidence. Other
lines are only hints: they may part two inferences, or be another task's in the middle of one.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from hil.text import counted

_MAX_LAYERS = 4096
"""TFLM's profiler holds no more events."""
_ALIKE = 0.1
"""The share by which the times of the same layers may differ between inferences."""
_CHANCE = 0.02
_MOST_BLOCKS = 16
"""The most blocks of the same layers and times that a small model is taken to have in a row."""
_LAST = ("SOFTMAX", "LOG_SOFTMAX", "ARG_MAX", "TFLite_Detection_PostProcess")
_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE", "RESHAPE")


@dataclass(frozen=True)
class Layers:
    """The layers of a log, in its order."""

    codes: np.ndarray
    """Each one's index in `names`."""
    names: list[str]
    ticks: np.ndarray
    gaps: np.ndarray
    """Whether other lines come before each."""

    def __getitem__(self, part: slice) -> "Layers":
        return Layers(self.codes[part], self.names, self.ticks[part], self.gaps[part])

    def __len__(self) -> int:
        return len(self.codes)

    def are(self, names: tuple[str, ...]) -> np.ndarray:
        return np.isin(self.codes, [at for at, name in enumerate(self.names) if name in names])

    def repeat_after(self, period: int) -> bool:
        return np.array_equal(self.codes[period:], self.codes[:-period])

    def take_as_long_after(self, period: int) -> bool:
        early, late = self.ticks[:-period], self.ticks[period:]
        shares = np.abs(early - late) / np.maximum(np.maximum(early, late), 1)
        return bool(shares.mean() <= _ALIKE)


@dataclass(frozen=True)
class Inferences:
    starts: np.ndarray
    ends: np.ndarray
    notes: tuple[str, ...] = ()
    may_be_blocks: bool = False
    """Whether they could as well be the equal blocks of one inference, which is cut short."""


def _phase(layers: Layers, period: int) -> tuple[int, bool] | None:
    """Return where the first inference of this length starts, and whether lines part them all.

    The result is None if too little speaks for this length.
    """
    count, is_last = len(layers), layers[:period].are(_LAST)
    follows_last = np.roll(is_last, 1) & (is_last.sum() == 1)
    follows_last |= np.roll(follows_last & layers[:period].are(_CONVERSIONS), 1)
    repeats = count >= 2 * period
    if not ((repeats and follows_last.any()) or layers.take_as_long_after(period)):
        return None
    places = np.arange(1, count)
    boundaries = np.bincount(places % period, minlength=period)
    parted = np.bincount(places % period, layers.gaps[1:], period) == boundaries
    if not (repeats or (parted | follows_last).any()):
        return None
    evidence = 2.0 * parted * np.minimum(boundaries, 3) + 3.5 * follows_last
    evidence[0] += 0.6
    evidence[count % period] += 0.5
    phase = int(evidence.argmax())
    if not (repeats or parted[phase] or follows_last[phase]):
        return None
    # An autoencoder's first and last layers are alike, and any line may come beside one.
    is_one_kind = (layers.codes == layers.codes[0]).all()
    if is_one_kind and count < min(period + 3, 2 * period) and (phase or not layers.gaps[0]):
        return None
    return phase, bool(parted[phase])


def _is_no_accident(layers: Layers, period: int, phase: int) -> bool:
    """Say whether other tasks' lines could hardly have fallen on all these boundaries by chance."""
    boundaries = np.count_nonzero(np.arange(1, len(layers)) % period == phase)
    is_whole = phase == len(layers) % period == 0 and layers.gaps[1:].sum() == boundaries
    return bool(is_whole or period * layers.gaps[1:].mean() ** boundaries < _CHANCE)


def _by_repetition(layers: Layers) -> Inferences | None:
    sample = layers[: 3 * _MAX_LAYERS]
    periods = np.flatnonzero(sample.codes[1 : _MAX_LAYERS + 1] == sample.codes[0]) + 1
    best = None
    for period in map(int, periods):
        if sample.repeat_after(period) and (found := _phase(sample, period)):
            # Equal layers repeat within a model too, so a length that lines confirm comes first.
            is_confirmed = found[1] and len(sample) > 2 * period
            if best is None or (is_confirmed and _is_no_accident(sample, period, found[0])):
                best = period, *found
            if best[2] or not sample.gaps[1:].any() or sample[:period].are(_LAST).any():
                break
    if best is None or not layers.repeat_after(best[0]):
        return None
    period, phase, is_parted = best
    starts = np.arange(phase, len(layers) - period + 1, period)
    guess = (
        f"no line parts the inferences, so each is taken to be the {counted(period, 'layer')} "
        "after which the log repeats itself"
    )
    if is_parted:
        return Inferences(starts, starts + period)
    # Each block of a transformer has a SOFTMAX too.
    has_an_end = layers[:period].are(_LAST).any() and not layers.are(("BATCH_MATMUL",)).any()
    may_be_blocks = len(starts) <= _MOST_BLOCKS and not has_an_end
    return Inferences(starts, starts + period, (guess,), may_be_blocks)


def _split(layers: Layers, before: np.ndarray) -> tuple[Inferences, list[bytes]]:
    starts = np.r_[0, np.flatnonzero(before[1:]) + 1]
    ends = np.r_[starts[1:], len(layers)]
    orders = [layers.codes[start:end].tobytes() for start, end in zip(starts, ends, strict=True)]
    return Inferences(starts, ends), orders


def _by_majority(layers: Layers, before: np.ndarray, is_parted: bool) -> Inferences | None:
    """Keep the groups with the usual layers, if the others only lack some, as lines get lost."""
    groups, orders = _split(layers, before)
    usual, count = Counter(orders).most_common(1)[0]
    if count < 2 or len(usual) < max(map(len, orders)) or 2 * count < len(orders):
        return None
    # The blocks of one transformer have a SOFTMAX each, but its first and last layers differ.
    if not is_parted and usual not in (orders[0], orders[-1]):
        return None
    # One line in the middle of a stack of equal layers does not make two inferences of it.
    is_stack = len(orders) == 2 and not layers.gaps[0] and (layers.codes == layers.codes[0]).all()
    if is_stack and not layers.take_as_long_after(len(layers) // 2):
        return None
    kept = np.array([order == usual for order in orders])
    if not kept.all() and len(usual) == layers.codes.itemsize:
        return None
    return Inferences(groups.starts[kept], groups.ends[kept])


def _found(layers: Layers, may_be_clipped: bool) -> Inferences:
    repeated = _by_repetition(layers)
    first = layers.names[layers.codes[0]]
    is_clipped = any(name != first and name.endswith(first) for name in layers.names)
    if not repeated and may_be_clipped and is_clipped and (rest := _by_repetition(layers[1:])):
        repeated = replace(rest, starts=rest.starts + 1, ends=rest.ends + 1)
    if repeated and len(repeated.starts) > 1:
        return repeated
    follows_last = np.r_[False, layers.are(_LAST)[:-1]]
    found = _by_majority(layers, layers.gaps, True) or _by_majority(layers, follows_last, False)
    # What is left is one inference, or those of different models with lines between them all.
    starts = follows_last & ~layers.are(_CONVERSIONS)
    return found or repeated or _split(layers, starts & layers.gaps[starts].all())[0]


def find_inferences(layers: Layers, may_be_clipped: bool) -> Inferences:
    """Find the whole inferences. With `may_be_clipped`, the first name may lack its beginning."""
    found = _found(layers, may_be_clipped)
    if not len(found.starts):
        return found
    lost = {
        "at the start of the log": found.starts[0],
        "in the middle of the log": (found.starts[1:] - found.ends[:-1]).sum(),
        "at the end of the log": len(layers) - found.ends[-1],
    }
    notes = [
        f"left out, as no whole inference: {counted(int(count), 'layer')} {where}"
        for where, count in lost.items()
        if count
    ]
    return replace(found, notes=(*found.notes, *notes))
