"""The time on an ESP32-S3, from the cycles that its twin tallies, with a range.

The twin's timing/ has the rules. Like a chip, it takes its clocks and caches from the firmware.
"""

from collections.abc import Callable
from typing import NamedTuple

from hil.devices.protocols.boot import boot
from hil.devices.twins.bridge import Bridge
from hil.devices.twins.device import TwinDevice
from hil.devices.twins.twin import Twin
from hil.errors import FarmError
from hil.images.builders.table import BUILDERS
from hil.images.image import Image
from hil.measurement import Estimate
from hil.targets.target import Runtime, Target
from hil.tracing.attribution import Code
from hil.tracing.profile import window_in

CPU = "esp32s3"
SPAN = 0.85, 1.21
"""The least and the most of the published times over their estimates: see docs/estimates.md."""
_NOTABLE_STAND_INS = 0.1
_SLOWDOWN = 30
"""An inference may take so many times as long while it is timed."""


class Tally(NamedTuple):
    """The cycles of some code, by their cause."""

    instructions: int
    stand_ins: int
    """The instructions that the stand-ins for the ROM's routines count for, at one cycle each."""
    stalls: int
    jumps: int
    code_misses: int
    data_misses: int

    @property
    def cycles(self) -> int:
        return sum(self)

    @property
    def counted(self) -> int:
        """Return the instructions that a twin counts when it is not timed."""
        return self.instructions + self.stand_ins


def tally_of(bridge: Bridge, first: int, last: int, run: Callable[[], object]) -> Tally:
    """Return the cycles from one address to another, on a twin that has been told to `time`."""
    bridge.ask("count", first, last)
    run()
    bridge.ask("counted")
    pairs = (word.split("=") for word in bridge.ask("timed").split())
    tally = Tally(**{cause: int(cycles) for cause, cycles in pairs})
    if not tally.instructions:
        raise FarmError("the twin saw no inference run, so there is nothing to time.")
    return tally


def time_inference(image: Image, target: Target, timeout: float | None) -> tuple[Tally, float]:
    """Time the inference that latency is measured on, after one that warms the caches up.

    Returns its tally, and the clock that the image has set, in MHz.
    """
    assert image.elf is not None
    first, last = window_in(Code(image.elf))
    # A twin stays timed, so it is none that a farm would hand out again.
    with Twin(target.board) as twin, TwinDevice(target, "", twin) as device:
        harness = boot(device, image, timeout)
        harness.timeout *= _SLOWDOWN
        twin.bridge.ask("time")
        harness.warm_up_for(None)
        tally = tally_of(twin.bridge, first, last, lambda: harness.run_once(None))
        return tally, twin.bridge.instructions_a_second() / 1e6


def estimate_from(tally: Tally, clock_mhz: float) -> Estimate:
    """Give the tallied cycles their range, and say what they rest on."""
    low, high = SPAN
    waits = (tally.code_misses + tally.data_misses) / tally.cycles
    basis = (
        f"It is timed on the twin, with the image's own clocks and caches, and waits {waits:.0%} "
        "of the time for the flash and the PSRAM. The range is from Espressif's published times."
    )
    if (share := tally.stand_ins / tally.cycles) > _NOTABLE_STAND_INS:
        high += share
        basis += (
            f" It is wider because {share:.0%} of the time is in routines of the ROM, which may "
            "take twice as long as their stand-ins."
        )
    return Estimate(
        cycles=tally.cycles,
        instructions=tally.counted,
        clock_mhz=clock_mhz,
        span=(low, high),
        basis=basis,
    )


def lack(runtime: Runtime) -> str:
    """Say why this runtime's time is no product's, or return ""."""
    if BUILDERS[runtime.toolchain].sdk:
        return ""
    return (
        f"{runtime.name} is built with no SDK, so it runs from RAM at the ROM's slow clock, with "
        "neither the vector unit nor the FPU. Install ESP-IDF, source its activation script, and "
        "use the runtime tflm"
    )
