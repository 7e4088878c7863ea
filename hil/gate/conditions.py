"""The one rule for whether two figures can be compared.

Each function returns why they cannot be, or nothing. A metric's row names the one that it goes by.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

from hil.energy.figures import Power
from hil.measurement import MEASURED_CLOCK, NPU_CLOCK, Measurement, split_name
from hil.units import Unit

SAME_CLOCK = 0.05
"""A chip's own oscillator differs by a few percent, and so do the host's measurements of it."""
SAME_SUPPLY = 0.03
"""A measured supply wanders by less, and the usual voltages are further apart."""


class Conditions(NamedTuple):
    """What figures were measured under. The history has a column for each field."""

    unit: str
    clock_hz: int | None
    split: str
    volts: float | None = None
    is_synthetic: bool | None = None
    """Whether a virtual meter made the energy up. It is None if no meter was read."""
    is_clock_measured: bool = False
    code_in: str = ""
    """Where the code ran, "ram" or "flash", on a board that lets hil choose."""
    drawn_by: str = ""
    """The very device whose energy was measured, if that is known."""

    @classmethod
    def of(cls, measurement: Measurement) -> Self:
        power = measurement.energy.power if measurement.energy else None
        conditions = cls(measurement.unit, measurement.clock_hz, measurement.split)
        return conditions.drawing(power).knowing(measurement.provenance)

    def knowing(self, provenance: Mapping[str, str]) -> Self:
        is_measured = MEASURED_CLOCK.items() <= provenance.items()
        npu_clock = provenance.get(NPU_CLOCK)
        return self._replace(
            clock_hz=round(float(npu_clock)) if npu_clock else self.clock_hz,
            is_clock_measured=is_measured,
            code_in=provenance.get("code", ""),
        )

    def drawing(self, power: Power | None) -> Self:
        if power is None:
            return self
        return self._replace(
            volts=power.volts, is_synthetic=power.is_synthetic, drawn_by=power.drawn_by
        )

    @property
    def ticks(self) -> str:
        return f"{self.unit} at {self.clock_hz / 1e6:g} MHz" if self.clock_hz else self.unit


def time_obstacle(old: Conditions, new: Conditions) -> str:
    """This holds for every time: the latency, stages, layers, functions and the worst case."""
    if old.unit != new.unit or not _is_same_clock(old, new):
        return f"the baseline counts {old.ticks}, and the device {new.ticks}"
    if new.unit == Unit.CYCLES and old.code_in and new.code_in and old.code_in != new.code_in:
        return f"the code ran from {old.code_in} at the baseline, and now from {new.code_in}"
    return ""


def _is_same_clock(old: Conditions, new: Conditions) -> bool:
    if old.clock_hz and new.clock_hz and (old.is_clock_measured or new.is_clock_measured):
        return abs(new.clock_hz / old.clock_hz - 1) <= SAME_CLOCK
    return old.clock_hz == new.clock_hz


def energy_obstacle(old: Conditions, new: Conditions) -> str:
    if old.is_synthetic is None or new.is_synthetic is None:
        return ""
    if old.is_synthetic != new.is_synthetic:
        side = "the baseline's" if old.is_synthetic else "this"
        return f"{side} figure is synthetic, and the other is from a real meter"
    if old.volts and new.volts and abs(new.volts / old.volts - 1) > SAME_SUPPLY:
        return f"the supply was {old.volts:.3g} V at the baseline, and is {new.volts:.3g} V"
    if old.drawn_by and new.drawn_by and old.drawn_by != new.drawn_by:
        return (
            f"the baseline was measured on {old.drawn_by}, and this run on {new.drawn_by}, and no "
            "two boards draw alike"
        )
    return ""


def split_obstacle(old: Conditions, new: Conditions) -> str:
    if not (old.split and new.split) or old.split == new.split:
        return ""
    return f"the baseline scored {split_name(old.split)}, and this run {split_name(new.split)}"
