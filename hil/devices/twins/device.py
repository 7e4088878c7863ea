"""A twin as a device of the farm."""

import contextlib
from typing import Any, Self

from hil.devices.links import discovery
from hil.devices.links.discovery import Address, UsbPort
from hil.devices.twins.twin import Twin
from hil.devices.wired import WiredDevice
from hil.images.image import Firmware
from hil.targets.target import Target


class TwinDevice(WiredDevice):
    """The twin's time passes only while this is entered."""

    def __init__(
        self, target: Target, name: str, twin: Twin, *, erase_if_locked: bool = False
    ) -> None:
        super().__init__(target, name, self._find_port, erase_if_locked=erase_if_locked)
        self._target, self._twin = target, twin
        self._running = contextlib.ExitStack()
        self.start_seconds = twin.emulator.start_seconds

    def __enter__(self) -> Self:
        self._running.enter_context(self._twin.running())
        self.bridge = self._twin.bridge
        return self

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)
        self._running.__exit__(*exception)

    def load(self, image: Firmware) -> None:
        self._twin.is_blank = False
        super().load(image)

    def may_hold_firmware(self) -> bool:
        return super().may_hold_firmware() and not self._twin.is_blank

    def sibling(self) -> "TwinDevice | None":
        """One that the inventory lists has none, as its jobs are held to the listed number."""
        return None if self.name else _Sibling(self._target, self._twin)

    def ready_siblings(self) -> int:
        return len(self._twin.spares)

    def _find_port(self) -> Address:
        twin = self._twin
        usb = UsbPort(str(twin.port), twin.usb_id, twin.probe)
        return discovery.follow(Address(usb.path, twin.probe, usb), twin.usb_ports)


class _Sibling(TwinDevice):
    """One of the first twin's spares, with a copy of its flash if the image is there."""

    def __init__(self, target: Target, first: Twin) -> None:
        super().__init__(target, "", first)
        self._first = first

    def __enter__(self) -> Self:
        self._twin = self._running.enter_context(self._first.spares.lend())
        if self._first.board.has_uart:
            self._twin.chip.copy_flash_of(self._first.chip)
            self._twin.is_blank = False
            self._twin.reset()
        return super().__enter__()
