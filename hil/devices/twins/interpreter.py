"""Starting hil's own ESP32-S3, whose C is in esp32s3/. It is compiled when it is first needed.

The interpreter decodes ahead, and generates no code. Each block becomes a list of small C functions
that jump to each other, which is quick enough and works on any host. Its ROM is C of the host's,
because Espressif does not hand the real one out. It speaks the commands of Renode's bridge, so the
rest of a twin is shared.
"""

import contextlib
import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from hil.devices.twins.bridge import LOG, Bridge, Session
from hil.devices.twins.esp_rom import FLASH_FILE, make_blank_flash
from hil.devices.twins.unmodelled import UnmodelledError
from hil.errors import FarmError, SetUpError
from hil.images.toolchain import compiled, zig
from hil.system import process
from hil.targets.board import Board

SOURCES = Path(__file__).with_name("esp32s3")
FLAGS = (
    "-std=gnu23",
    # The cache may be shared with other machines.
    "-mcpu=baseline",
    "-fwrapv",
    "-fno-strict-aliasing",
    # Each of the chip's operations on floats rounds by itself.
    "-ffp-contract=off",
    "-fomit-frame-pointer",
    "-fno-stack-protector",
    "-s",
)
USB_SERIAL_JTAG = "303a:1001"
"""The USB id of the chip's own serial port. Any other is that of a bridge to UART0."""
_NO_PIN = 255


def program() -> Path:
    files = sorted(SOURCES.rglob("*.[ch]"))
    return compiled("the ESP32-S3's twin", "twins", files, [*FLAGS, f"-I{SOURCES}"])


class _Session(Session):
    """The twin says on its standard output when it has reset itself, and why it ends."""

    def __init__(self, bridge: Bridge, announcements: int) -> None:
        super().__init__(bridge)
        self.descriptors = (announcements,)
        os.set_blocking(announcements, False)

    def own_resets(self) -> list[int]:
        try:
            lines = os.read(self.descriptors[0], 4096).decode().splitlines()
        except BlockingIOError:
            return []
        causes = []
        for line in lines:
            kind, _, rest = line.partition(" ")
            if kind == "unmodelled":
                address, symbol, what = rest.split(" ", 2)
                raise UnmodelledError(what, int(address), int(symbol))
            if kind != "reset":
                raise FarmError(f"{line}.")
            causes.append(int(rest))
        return causes


class Interpreter:
    title = "Clang for the ESP32-S3's twin"
    boots_sdks = True
    start_seconds = 0.25
    provenance: Mapping[str, str] = {"ROM": "stand-in routines"}

    def install_command(self, environment: str) -> str:
        return ""

    def serves(self, board: Board) -> bool:
        return board.espressif_chip == "esp32s3"

    def find(self) -> Path:
        return zig()

    @contextlib.contextmanager
    def start(self, board: Board, folder: Path) -> Iterator[Session]:
        console = "usb" if board.usb[:1] == (USB_SERIAL_JTAG,) else "uart"
        command: process.Command = [
            program(),
            console,
            str(board.defines.get("MARKER_PIN", _NO_PIN)),
        ]
        make_blank_flash(folder / FLASH_FILE)
        with (
            (folder / LOG).open("wb") as log,
            process.spawn(command, stdout=subprocess.PIPE, stderr=log, cwd=folder) as chip,
        ):
            assert chip.stdout is not None
            if (said := chip.stdout.readline().decode().strip()) != "ready":
                raise SetUpError(f"the twin of {board.name} does not start: {said}.")
            with contextlib.closing(Bridge(folder)) as bridge:
                yield _Session(bridge, chip.stdout.fileno())

    def counts_per_instruction(self, board: Board) -> int:
        return 1

    def instructions_a_second(self, board: Board, clock_hz: int) -> int:
        return clock_hz
