"""esptool and pyOCD, each as a subprocess with a timeout. Both verify what they write."""

import json
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from hil import process
from hil.boards import Board
from hil.build.elf import entry_point
from hil.build.image import Firmware
from hil.build.segments import ESPTOOL, Segment, save_segments
from hil.device.discovery import Address
from hil.device.link import SAFE_BAUD
from hil.errors import EXIT_WRONG_SET_UP, FlasherError, InputError, SetUpError

WORKER = "hil.device.pyocd_worker"

Note = Callable[[str], None]
_GARBLED = re.compile(
    r"Invalid head of packet|serial noise or corruption|chip stopped responding", re.I
)
"""What esptool says when the link cannot keep its rate."""


class Flasher(Protocol):
    needs_port: bool
    """Whether the serial port must be closed while it works."""

    def flash(self, address: Address, image: Firmware, *, start: bool = True) -> None:
        """Write the image, verify it and start it. Only a probe can leave the core halted."""

    def reset(self, address: Address, image: Firmware | None = None) -> None:
        """An image that is in RAM must be given, or the chip boots from its flash."""

    def identify(self, address: Address) -> str:
        """Check that the chip is the board's, and describe it."""


def flasher_for(board: Board, note: Note) -> Flasher:
    """`note` is told of each mishap that the flasher gets over by itself."""
    return EsptoolFlasher(board, note) if board.esptool else PyOcdFlasher(board, note)


def _size(segments: Sequence[Segment]) -> int:
    return sum(len(segment.data) for segment in segments)


class EsptoolFlasher:
    needs_port = True

    def __init__(self, board: Board, note: Note) -> None:
        self._board, self._note = board, note

    def flash(self, address: Address, image: Firmware, *, start: bool = True) -> None:
        with tempfile.TemporaryDirectory(prefix="hil-") as folder:
            files = save_segments(image.segments, Path(folder))
            pairs = [word for at, path in files.items() for word in (f"{at:#x}", str(path))]
            baud, size = self._board.baud, _size(image.segments)
            try:
                output = self._run(address, f"--baud={baud}", "write-flash", *pairs, size=size)
            except FlasherError as error:
                if baud <= SAFE_BAUD or not _GARBLED.search(str(error)):
                    raise
                self._note(f"esptool's link fails at {baud:,} baud. Next: flash at {SAFE_BAUD:,}.")
                output = self._run(address, f"--baud={SAFE_BAUD}", "write-flash", *pairs, size=size)
        if "Hash of data verified" not in output:
            raise FlasherError(f"esptool did not verify the flash.{process.last_lines(output, 3)}")

    def reset(self, address: Address, image: Firmware | None = None) -> None:
        self._run(address, "--no-stub", "read-mac")

    def identify(self, address: Address) -> str:
        output = self._run(address, "--no-stub", "read-mac")
        found = re.findall(r"^(?:Chip type|Features|MAC): +(.+)", output, re.MULTILINE)
        return "; ".join(dict.fromkeys(map(str.strip, found)))

    def _run(self, address: Address, *arguments: str, size: int = 0) -> str:
        assert self._board.esptool is not None
        # Over USB-Serial/JTAG, a reset by RTS can leave the chip in download mode.
        options = [
            f"--chip={self._board.esptool.chip}",
            f"--port={address.url}",
            "--after=watchdog-reset",
        ]
        result = process.run(
            [*ESPTOOL, *options, *arguments],
            timeout=self._board.flash_seconds(size),
            name="esptool",
            too_slow=FlasherError,
            env={"NO_COLOR": "1", "COLUMNS": "300"},
        )
        if result.returncode:
            kind = SetUpError if "Wrong chip argument" in result.stdout else FlasherError
            raise kind(f"esptool failed:{process.last_lines(result.stdout, 3)}")
        return result.stdout


class PyOcdFlasher:
    needs_port = False

    def __init__(self, board: Board, note: Note = lambda step: None) -> None:
        self._board, self._note = board, note

    def flash(self, address: Address, image: Firmware, *, start: bool = True) -> None:
        self._run("load", address, image.segments, self._entry(image), start)

    def reset(self, address: Address, image: Firmware | None = None) -> None:
        self._run("load", address, (), self._entry(image) if image else None)

    def identify(self, address: Address) -> str:
        return self._run("identify", address)

    def open_probe(self, address: Address) -> str:
        """Open the probe and describe it. The target is left alone."""
        return self._run("open", address)

    def _entry(self, image: Firmware) -> int | None:
        """Where an image in RAM starts. Without an ELF file, its vector table says."""
        if self._board.memory and self._board.memory.flash:
            return None
        return (
            entry_point(image.elf)
            if image.elf
            else int.from_bytes(image.segments[0].data[4:8], "little")
        )

    def _run(
        self,
        verb: str,
        address: Address,
        segments: Sequence[Segment] = (),
        entry: int | None = None,
        start: bool = True,
    ) -> str:
        """Return the worker's last line."""
        board, settings = self._board, self._board.pyocd
        assert settings is not None
        pack = settings.pack and board.file(settings.pack)
        if settings.pack and not pack:
            raise InputError(f"{board.folders[-1] / 'board.toml'}: there is no {settings.pack}.")
        with tempfile.TemporaryDirectory(prefix="hil-") as folder:
            files = save_segments(segments, Path(folder))
            request = settings.model_dump() | {
                "verb": verb,
                "pack": pack,
                "probe": address.probe,
                "entry": entry,
                "start": start,
            }
            result = process.run(
                [sys.executable, "-m", WORKER, json.dumps(request | {"files": files}, default=str)],
                timeout=board.flash_seconds(_size(segments)),
                name="pyOCD",
                too_slow=FlasherError,
                cwd=Path(folder),
            )
        if result.returncode:
            kind = SetUpError if result.returncode == EXIT_WRONG_SET_UP else FlasherError
            raise kind(f"pyOCD failed:{process.last_lines(result.stdout, 3)}")
        for line in re.findall("^attached with .+", result.stdout, re.MULTILINE):
            self._note(f"pyOCD {line}")
        return result.stdout.strip().rpartition("\n")[2]
