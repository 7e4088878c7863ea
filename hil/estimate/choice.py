"""One model on one board: whether it fits, what energy it takes, and which such pairs are best."""

import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hil.energy.figures import Battery, Life, life_of
from hil.engines.table import TFLM
from hil.estimate.espressif import psram_bytes
from hil.gate.limits import Reserve
from hil.gate.statistics import interval
from hil.measurement import Estimate, Fallback, Measurement, share_right
from hil.models.model import Model
from hil.targets.board import Board
from hil.targets.power import BoardPower
from hil.text import digest

MOST_CYCLES_AN_INSTRUCTION = 100
"""Code takes about half of this if no fetch finds its line in the cache before a serial flash."""


class Deadline(enum.StrEnum):
    MEETS = "meets"
    """The whole range is within it."""
    MAY_MEET = "may meet"
    UNKNOWN = "unknown"
    """hil lacks the timings of the board, or the kernels that a product would have on it."""
    MISSES = "misses"


@dataclass(frozen=True)
class Quality:
    """A model's accuracy, or its first score if it has none."""

    name: str
    value: float
    samples: int
    data: str
    """A digest of the samples. Only figures of the same samples are set against each other."""
    is_share: bool = True
    more_is_better: bool = True
    interval: tuple[float, float] | None = None
    errors: str = ""
    """The misses and false alarms of a stream, of which either alone can be made perfect."""

    @classmethod
    def of(cls, measurement: Measurement) -> "Quality | None":
        samples, scores = measurement.samples, measurement.scores
        data = digest(*sorted((sample.id or sample.name).encode() for sample in samples))
        if "accuracy" not in scores and (share := share_right(samples)) is not None:
            count = sum(sample.label is not None for sample in samples)
            ends = interval(round(share * count), count)
            return cls("accuracy", share, count, data, interval=ends)
        if not scores:
            return None
        name = "accuracy" if "accuracy" in scores else next(iter(scores))
        score = scores[name]
        errors = measurement.stream.errors if measurement.stream else ""
        is_up = score.better == "higher"
        return cls(name, score.value, len(samples), data, score.is_share, is_up, errors=errors)


@dataclass(frozen=True)
class UnderTflm:
    arena_bytes: int
    fits: bool | None
    """It is None if that depends on the kernels, on PSRAM, or on what is not counted."""
    reason: str = ""
    is_measured: bool = False
    uncounted: tuple[str, ...] = ()
    """The operators whose own buffers are not in the arena's figure."""


@dataclass(frozen=True)
class EstimatedEnergy:
    """The estimated time, multiplied by a power that somebody has stated."""

    microjoules: float
    active_mw: float
    source: str
    life: Life | None = None
    hours: tuple[float, float] | None = None
    """The life at each end of the time's range."""


@dataclass(frozen=True)
class Choice:
    model: str
    board: str
    runtime: str
    core: str = ""
    npu: str = ""
    """The NPU that it is compiled for. It has then not run."""
    fallbacks: tuple[Fallback, ...] = ()
    clock_mhz: float | None = None
    is_users_runtime: bool = True
    estimate: Estimate | None = None
    unknown: str = ""
    """Why hil cannot know its time, although it has run or is only too big to."""
    instructions: int | None = None
    untuned_share: float = 0
    """The share of its time in layers that a product would have quicker kernels for."""
    fits: bool | None = None
    """It is None if the model did not run, unless a product would be too large as well."""
    needs_psram: bool = False
    reason: str = ""
    """Why it does not fit, has no estimate or cannot be trusted."""
    arena_bytes: int | None = None
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    quality: Quality | None = None
    tflm: UnderTflm | None = None
    outputs_right: bool | None = None
    """It is None if no reference has checked them."""
    is_farm_error: bool = False
    energy: EstimatedEnergy | None = None
    wants_battery: bool = False

    @property
    def is_usable(self) -> bool:
        return bool(self.fits and self.outputs_right is not False)

    @property
    def fits_only_here(self) -> bool:
        """Say whether it fits with a runtime that the user has not chosen, and not under TFLM."""
        return not self.is_users_runtime and self.tflm is not None and self.tflm.fits is False

    @property
    def most_ms(self) -> float | None:
        """Return a time that no chip with this clock would need, whatever its timings are."""
        if not (self.unknown and self.instructions and self.clock_mhz):
            return None
        return MOST_CYCLES_AN_INSTRUCTION * self.instructions / self.clock_mhz / 1000

    def deadline(self, max_ms: float | None) -> Deadline | None:
        """Hold its time against a deadline. A pair that cannot be used meets none."""
        if max_ms is None or (self.fits is None and not self.unknown):
            return None
        if self.outputs_right is False or not (self.fits or self.unknown):
            return Deadline.MISSES
        if (own := self.estimate) is None:
            is_sure = self.fits and self.most_ms is not None and self.most_ms <= max_ms
            return Deadline.MEETS if is_sure else Deadline.UNKNOWN
        if own.ms_high <= max_ms:
            return Deadline.MEETS
        if own.ms_low <= max_ms:
            return Deadline.MAY_MEET
        could_be_tuned = own.ms_low * (1 - self.untuned_share) <= max_ms
        return Deadline.UNKNOWN if could_be_tuned else Deadline.MISSES

    def rank(self, max_ms: float | None) -> tuple[int, bool, float]:
        """Sort the pairs that meet the deadline first, then those that fit, the quickest first."""
        outcome = list(Deadline).index(self.deadline(max_ms) or Deadline.MISSES)
        return outcome, not self.is_usable, self.estimate.ms if self.estimate else math.inf


def best_trade_offs(
    choices: Sequence[Choice],
    costs: Callable[[Choice], tuple[float, float]],
    margins: tuple[float, float],
    max_ms: float | None,
) -> list[Choice]:
    """Return the pairs that no other beats in one cost without losing in the other.

    Two costs are as good as each other while they differ by no more than the margin, which is a
    share. Only pairs that fit, and that meet the deadline or may do so, take part.
    """

    def beats(one: tuple[float, float], other: tuple[float, float]) -> bool:
        gains = [
            b - a
            for a, b, margin in zip(one, other, margins, strict=True)
            if abs(b - a) > margin * min(abs(a), abs(b))
        ]
        return bool(gains) and min(gains) > 0

    in_time = (None, Deadline.MEETS, Deadline.MAY_MEET)
    fitting = [x for x in choices if x.is_usable and not x.fits_only_here]
    rivals = [(x, costs(x)) for x in fitting if x.deadline(max_ms) in in_time]
    return [choice for choice, own in rivals if not any(beats(other, own) for _, other in rivals)]


@dataclass(frozen=True)
class Duty:
    """What the command line says, which goes before benchmark.toml and board.toml."""

    battery: Battery | None = None
    active_mw: float | None = None


def with_energy(choice: Choice, power: BoardPower, battery: Battery | None, duty: Duty) -> Choice:
    """Add the energy, if it is asked for and the power is known."""
    battery, time = duty.battery or battery, choice.estimate
    if not (battery or duty.active_mw) or time is None:
        return choice
    if (mw := duty.active_mw or power.active_mw) is None:
        return replace(choice, wants_battery=True)
    source = "--active-mw" if duty.active_mw else f"{power.source}, at {power.volts:g} V"
    energy = EstimatedEnergy(mw * time.ms, mw, source)
    if battery:
        # The board's voltage goes with the board's power, and not with one that the user gives.
        volts = None if duty.active_mw else power.volts
        life, shortest, longest = (
            life_of(battery, mw * ms, ms / 1000, volts)
            for ms in (time.ms, time.ms_high, time.ms_low)
        )
        ends = [x.hours for x in (shortest, longest) if x.hours]
        energy = replace(energy, life=life, hours=(ends[0], ends[1]) if ends[1:] else None)
    return replace(choice, energy=energy, wants_battery=bool(battery))


_STACK_OF_TFLM = 2048
"""About what an inference uses of the stack. It counts only beside a `reserve`."""


def shortfall(board: Board, reserve: Reserve, flash: int, data: int, stack: int) -> str:
    """Say what the board lacks, or return "". `data` is all the RAM in use but the stack.

    An image keeps the board's whole stack free. A reserve is held against what is really used,
    as it is when the board is measured.
    """
    memory = board.memory
    assert memory is not None
    loaded = 0 if memory.flash else flash
    kept = {
        "the stack": max(memory.stack, stack),
        "the stack and the reserve": stack + (reserve.ram or 0),
    }
    noun = max(kept, key=kept.__getitem__)
    parts = f"{kept[noun]:,} for {noun}"
    if loaded:
        parts += f" and {loaded:,} for the image"
    needs = [("RAM", data + loaded + kept[noun], memory.ram.size, f", with {parts}")]
    if memory.flash:
        parts = f", with {reserve.flash:,} reserved" if reserve.flash else ""
        needs.insert(0, ("flash", flash + (reserve.flash or 0), memory.flash.size, parts))
    excesses = [
        f"{need - size:,} bytes more {name} than the board's {size:,} ({need:,}{parts})"
        for name, need, size, parts in needs
        if need > size
    ]
    return f"does not fit: it needs {' and '.join(excesses)}." if excesses else ""


def measured_shortfall(board: Board, reserve: Reserve, measurement: Measurement) -> str:
    flash, ram, stack = measurement.flash_bytes, measurement.ram_bytes, measurement.stack_bytes
    assert flash is not None
    assert ram is not None
    return shortfall(board, reserve, flash, ram - (stack or 0), stack or 0)


def under_tflm(model: Model, board: Board, reserve: Reserve) -> UnderTflm | None:
    """Work out what TFLM would need for one .tflite model, if it has all its operators."""
    if not (kinds := TFLM.footprints(model, board)):
        return None
    lacks = partial(shortfall, board, reserve, stack=_STACK_OF_TFLM)
    shipped = kinds[-1]
    row = partial(UnderTflm, shipped.arena_bytes, uncounted=shipped.uncounted)
    least_flash = min(x.flash_bytes - x.flash_error for x in kinds)
    if lacking := lacks(least_flash, min(x.static_ram_bytes + x.arena_bytes for x in kinds)):
        if shipped.arena_bytes <= psram_bytes(board):
            return row(None, "its arena needs a module with PSRAM.")
        return row(False, lacking)
    most_flash = max(x.flash_bytes + x.flash_error for x in kinds)
    if lacks(most_flash, max(x.most_ram_bytes for x in kinds)):
        return row(None, "it is too close to the board's memory to tell without a build of TFLM.")
    return row(None if shipped.uncounted else True)
