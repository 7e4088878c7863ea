"""Finds what a user's stopwatch counts. Only a count of instructions may be called one."""

import filecmp
from dataclasses import dataclass, replace
from pathlib import Path

from hil.config.job import Job
from hil.devices.device import Device
from hil.devices.protocols.boot import connect
from hil.devices.protocols.harness import Harness
from hil.images.image import Image
from hil.measure.dialects import Ask
from hil.system.paths import SHIPPED
from hil.targets.target import Target
from hil.units import Unit

_FEW_ROUNDS = 256
"""A loop so short that one of five tries has no interrupt in it."""
_MANY_ROUNDS = 8192
"""A loop so long that it tells a timer from a count of instructions that is nearly as fast."""
_MOST_UNROLLING = 8


def own_unit(harness: Harness, rounds: int = _FEW_ROUNDS) -> Unit | None:
    """Return what the port's stopwatch counts, if that is not the device's unit."""
    if harness.device.unit is Unit.INSTRUCTIONS:
        return None if _counts_instructions(harness, rounds) else Unit.TICKS
    return Unit.MICROSECONDS if harness.facts.get("counts") == Unit.MICROSECONDS else None


def _counts_instructions(harness: Harness, rounds: int) -> bool:
    """Say whether the stopwatch gains as much in a loop as a count of instructions would.

    A round of the harness's busy loop has 4 to 10 instructions, and may be unrolled.
    """
    short, long = (min(harness.spin(x) for _ in range(5)) for x in (rounds, 2 * rounds))
    likely = range(4 * rounds, 10 * rounds + 1, rounds // _MOST_UNROLLING)
    return any(abs(long - short - count) <= 2 for count in likely)


@dataclass(frozen=True)
class _Trial:
    """The errand that tries the stopwatch of an image in which no interrupt runs."""

    job: Job
    image: Image

    def drive(self, device: Device, log: bytearray, must_load: bool) -> Unit | None:
        harness = connect(device, self.image, self.job.tuning.timeout, log, must_load=must_load)
        return own_unit(harness, _MANY_ROUNDS)


def with_unit(job: Job, image: Image, ask: Ask) -> Image:
    """Give an image that hil has built its unit, if that may not be the device's."""
    if not _is_in_doubt(job.target):
        return image
    return replace(image, unit=ask(_Trial(job, image)))


def _is_in_doubt(target: Target) -> bool:
    """Say whether an emulator's count may come from a stopwatch that the user has written."""
    if not (target.is_emulated and target.board.defines.get("OWN_STOPWATCH")):
        return False
    files = (path for folder in target.board.folders for path in folder.glob("*.c"))
    return not all(map(_is_as_shipped, files))


def _is_as_shipped(path: Path) -> bool:
    shipped = SHIPPED / "boards" / path.parent.name / path.name
    return shipped.is_file() and filecmp.cmp(path, shipped, shallow=False)
