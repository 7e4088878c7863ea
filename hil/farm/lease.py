"""A device that is held, and what can be done to it beyond its flasher."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hil.devices.device import Device
from hil.errors import SetUpError


class NoDeviceError(SetUpError):
    """Every device of the board is quarantined, or has failed this job."""


@dataclass(frozen=True)
class Lease:
    device: Device
    power: Sequence[str] = ()
    quarantine: Callable[[str], None] | None = None
    """Quarantines the device, even after the lease. A device in no inventory has none."""
    report: Callable[[str], None] = lambda outcome: None
    """Tells `hil farm status` how the job went."""
