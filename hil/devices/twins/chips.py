"""What stands between the serial port and the core."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

from hil.devices.twins.bridge import Bridge
from hil.devices.twins.cable import Cable
from hil.devices.twins.esp_rom import FLASH_FILE, SYNC, BadImageError, FlashChip, Loader, read_image
from hil.targets.board import Board

Send = Callable[[bytes], object]

_POWER_ON = 0x1
_RESET_CAUSES = {
    _POWER_ON: "POWERON",
    0x3: "RTC_SW_SYS_RST",
    0x7: "TG0WDT_SYS_RST",
    0x8: "TG1WDT_SYS_RST",
    0x9: "RTCWDT_SYS_RST",
    0xC: "RTC_SW_CPU_RST",
}
"""What an Espressif ROM calls them in its banner."""


class Chip:
    """A Cortex-M: its UART gets every byte, and its probe is a plugin in pyOCD's process."""

    def __init__(
        self, board: Board, bridge: Bridge, to_uart: Send, cable: Cable, folder: Path
    ) -> None:
        self._bridge = bridge
        self._to_uart = to_uart
        self._cable = cable

    def receive(self, data: bytes) -> None:
        self._to_uart(data)

    def reset(self) -> None:
        self._bridge.ask("reset", 0)

    def boot(self, cause: int) -> None:
        """Do what the chip's ROM does after a reset. A Cortex-M starts by itself."""

    def leave_hole(self, offset: int, length: int, times: int) -> None:
        self._bridge.ask("hole", offset, length, times)

    def copy_flash_of(self, other: Self) -> None:
        """Spare the flasher its work."""
        self._bridge.ask("program", other._bridge.ask("flash"))


class EspChip(Chip):
    """A pty has no DTR and RTS, so esptool's first SYNC stands for its reset into download mode."""

    def __init__(
        self, board: Board, bridge: Bridge, to_uart: Send, cable: Cable, folder: Path
    ) -> None:
        super().__init__(board, bridge, to_uart, cable, folder)
        self._rom = board.virtual.rom
        self.flash = FlashChip(folder / FLASH_FILE)
        self.stuck_resets = 0
        self.lost_flashes = 0
        """How many times the flash will lose what was written and verified, at the next reset."""
        self._loader: Loader | None = None
        self._former = b""

    def receive(self, data: bytes) -> None:
        if self._loader is None and SYNC in data:
            self._enter_download_mode()
        if self._loader is None:
            self._to_uart(data)
            return
        self._loader.feed(data)
        if self._loader.wants_reset:
            self._cable.hold()
            self.reset()

    def reset(self) -> None:
        if self.stuck_resets:
            self.stuck_resets -= 1
            self._enter_download_mode()
            return
        if self._loader and self.lost_flashes and self.flash.cells[:] != self._former:
            self.lost_flashes -= 1
            self.flash.cells[:] = self._former
        self._loader = None
        self._bridge.ask("reset", 1)
        self.boot(_POWER_ON)

    def boot(self, cause: int) -> None:
        if self._loader:
            return
        self._print_banner(cause, "0x8 (SPI_FAST_FLASH_BOOT)")
        try:
            entry, segments = read_image(bytes(self.flash.cells), self._rom)
        except BadImageError as error:
            self._cable.send(f"{error}\r\n".encode())
            return
        for address, data in segments:
            self._bridge.write(address, data)
        self._cable.send(f"entry {entry:#010x}\r\n".encode())
        self._bridge.ask("jump", entry)

    def leave_hole(self, offset: int, length: int, times: int) -> None:
        self.flash.leave_hole(offset, length, times)

    def copy_flash_of(self, other: Self) -> None:
        self.flash.cells[:] = other.flash.cells

    def _enter_download_mode(self) -> None:
        self._bridge.ask("reset", 1)
        self._print_banner(_POWER_ON, "0x0 (DOWNLOAD(USB/UART0))\r\nwaiting for download")
        self._former = bytes(self.flash.cells)
        self._loader = Loader(self._rom, self.flash, self._cable.send)

    def _print_banner(self, cause: int, mode: str) -> None:
        reset = f"rst:{cause:#x} ({_RESET_CAUSES[cause]})"
        self._cable.send(f"{self._rom.banner}\r\n{reset},boot:{mode}\r\n".encode())
