"""What is kept of a measurement of energy, and how long a battery lasts on it."""

import statistics
from typing import Annotated

import pydantic

from hil.schema import Schema

UNIT = "uJ"
KEY = "energy_uj"
"""The name of the figure in a measurement, a baseline and [budget]."""


def amount(value: float) -> str:
    """Return a figure with four digits, or with all its whole ones."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


class Window(Schema):
    """One run of inferences between two edges of the marker."""

    start: float
    """The seconds from the start of the trace."""
    seconds: float
    inferences: int
    microjoules: float
    """The energy of all its inferences together."""

    @property
    def each(self) -> float:
        return self.microjoules / self.inferences


class Power(Schema):
    """What a board drew, and how it was supplied. A baseline keeps this much."""

    mean_mw: float
    """The mean within the windows."""
    peak_mw: float
    idle_mw: float | None = None
    """The median between the windows, while the firmware waits for a command."""
    volts: float | None = None
    """The supply, which a saved run of MLPerf Tiny does not give."""
    is_synthetic: bool = False
    """Whether a virtual meter made it up."""
    device: str = ""
    """The inventory's name of the device that drew it. Two of one kind differ by some percent."""
    serial: str = ""
    """That device's serial number, by which another is told that has taken over its name."""

    @property
    def drawn_by(self) -> str:
        return f"{self.device} ({self.serial})" if self.serial else self.device

    def __str__(self) -> str:
        idle = [] if self.idle_mw is None else [f"idle {amount(self.idle_mw)} mW"]
        mean, peak = (
            f"{amount(mw / self.volts)} mA ({amount(mw)} mW)" if self.volts else f"{amount(mw)} mW"
            for mw in (self.mean_mw, self.peak_mw)
        )
        supply = f" at {self.volts:.3g} V" if self.volts else ""
        return ", ".join([f"mean {mean}", f"peak {peak}", *idle]) + supply


class Energy(Schema):
    windows: tuple[Window, ...]
    power: Power
    meter: str = ""
    seconds: float = 0
    """The length of the trace."""
    outline: tuple[tuple[float, float, float], ...] = ()
    """The least, the mean and the most milliwatts in each of the trace's equal parts."""
    renewing: float = 0
    """The share of a window's time that went into making inputs and state anew."""

    @property
    def microjoules(self) -> float:
        """Return the energy of one inference, which is the median of the windows."""
        return float(f"{statistics.median(window.each for window in self.windows):.7g}")

    @property
    def inference_seconds(self) -> float:
        return statistics.median(window.seconds / window.inferences for window in self.windows)

    def __str__(self) -> str:
        each = sorted(window.each for window in self.windows)
        kind = "synthetic, " * self.power.is_synthetic
        spread = f"median of {len(each)} windows; {amount(each[0])} to {amount(each[-1])}"
        if self.renewing:
            spread += f"; {self.renewing:.0%} of the time went into renewing inputs and state"
        return f"{amount(self.microjoules)} {UNIT} an inference ({kind}{spread})"


_Positive = Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False, strict=True)]


class Battery(Schema):
    """The [battery] table of benchmark.toml."""

    rate_hz: _Positive
    """The inferences a second."""
    sleep_ua: Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False, strict=True)]
    capacity_mah: _Positive
    volts: _Positive | None = None
    """The voltage at which the battery gives its charge. The default is the measured supply."""


def duration(hours: float) -> str:
    for unit, size, least in (("years", 24 * 365.25, 2), ("days", 24, 2)):
        if hours >= least * size:
            return f"{amount(float(f'{hours / size:.3g}'))} {unit}"
    return f"{hours:.3g} hours"


class Life(Schema):
    """The time until the battery is empty, with no self-discharge and no loss in a regulator."""

    battery: Battery
    hours: float | None = None
    mean_ua: float | None = None
    awake: float | None = None
    """The share of the time that inferences take, if their time is known."""
    reason: str = ""
    """Why there are no hours."""

    def __str__(self) -> str:
        if self.hours is None or self.mean_ua is None:
            return f"no life can be given, because {self.reason}"
        b, awake = self.battery, "" if self.awake is None else f", awake {100 * self.awake:.3g}%"
        return (
            f"{duration(self.hours)} on {b.capacity_mah:,g} mAh at {b.rate_hz:g} inferences a "
            f"second and {b.sleep_ua:g} uA asleep (mean {amount(self.mean_ua)} uA{awake})"
        )


def life_of(
    battery: Battery, microjoules: float, seconds: float | None, supply: float | None
) -> Life:
    """Work the life out from the energy and the time of one inference."""
    awake = None if seconds is None else battery.rate_hz * seconds
    if awake and awake > 1:
        most = f"{battery.rate_hz / awake:.3g}"
        reason = f"it manages {most} inferences a second, and not {battery.rate_hz:g}"
        return Life(battery=battery, awake=awake, reason=reason)
    if not (volts := battery.volts or supply):
        return Life(battery=battery, reason="the voltage is not known. Give the battery's `volts`")
    mean = battery.rate_hz * microjoules / volts + battery.sleep_ua * (1 - (awake or 0))
    return Life(
        battery=battery, hours=1000 * battery.capacity_mah / mean, mean_ua=mean, awake=awake
    )
