"""What the farm needs of any device."""

import abc
import contextlib
from collections.abc import Callable
from typing import Self

from hil.devices.links.mailbox import Mailbox
from hil.devices.meters.meter import Meter
from hil.devices.twins.bridge import Bridge
from hil.errors import FarmError
from hil.images.image import Firmware
from hil.units import Unit

Note = Callable[[str], None]
"""It is told of each mishap that a device or its flasher gets over by itself."""


class Device(abc.ABC):
    """One instance of a board. Use it as a context manager; nothing is opened before that."""

    unit: Unit
    name = ""
    counts_per_tick = 1
    start_seconds = 0.25
    """About what it costs to start a sibling."""
    is_wired = False
    """Whether it keeps its firmware between leases, and can be reset and flashed again."""
    meter: Meter | None = None
    bridge: Bridge | None = None
    """The way into its emulated chip, if it is a twin that hil has started."""
    mailbox: Mailbox | None = None
    """Its link, if the image that it runs talks through the debugger."""

    def __init__(self) -> None:
        self._held = contextlib.ExitStack()
        self.note: Note = lambda step: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    @abc.abstractmethod
    def load(self, image: Firmware) -> None:
        """Put the image on the device and start it."""

    @abc.abstractmethod
    def read(self) -> bytes:
        """Return what has arrived on the serial link, after a short wait if nothing has."""

    @abc.abstractmethod
    def write(self, data: bytes) -> None: ...

    def load_and_listen(self, image: Firmware, baud: int) -> None:
        """Load a firmware that speaks first, so that its very first byte can be read."""
        self.load(image)

    def reset(self) -> bool:
        """Restart the device. Return False if only loading its image again can do that."""
        return False

    def may_hold_firmware(self) -> bool:
        """Say whether it is worth asking for an image that an earlier lease has left."""
        return self.is_wired

    def sibling(self) -> "Device | None":
        """Return another device of this kind, if one can be had without a lease."""
        return None

    def ready_siblings(self) -> int:
        """Count the siblings that would cost next to nothing to start."""
        return 0

    def let_go(self) -> None:
        """Close its port until it is next needed, so that it can come back under the same name."""
        return

    def provenance(self) -> dict[str, str]:
        return {}

    def write_memory(self, address: int, data: bytes) -> bool:
        """Store data by a way faster than the serial link. False if the device has none."""
        if self.mailbox:
            self.mailbox.core.write_memory(address, data)
        return self.mailbox is not None

    def program_counter(self) -> int | None:
        """Return where the core is now, if the device can tell."""
        with contextlib.suppress(FarmError):
            return self.mailbox.core.program_counter() if self.mailbox else None
        return None
