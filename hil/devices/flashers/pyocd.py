"""Flashes through pyOCD, in a subprocess with a timeout that reads back what it writes."""

import contextlib
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import pydantic

from hil.devices.chips.built_in import built_in_chips
from hil.devices.chips.catalogue import find_chip
from hil.devices.device import Note
from hil.devices.flashers.pyocd_core import RemoteCore
from hil.devices.links.discovery import Address
from hil.devices.links.mailbox import Core, Signpost
from hil.devices.pyocd_answers import ERASED, EXIT_LOCKED, EXIT_WRONG_IMAGE
from hil.devices.pyocd_targets import OWN_TARGETS
from hil.errors import EXIT_WRONG_SET_UP, FarmError, FlasherError, InputError, SetUpError
from hil.images.elf import entry_point
from hil.images.image import Firmware
from hil.images.segments import Segment, save_segments, size_of
from hil.schema import Name, Schema
from hil.system import process
from hil.targets.board import REMOVABLE, Table, target_name
from hil.targets.target import Target

_WORKER = (
    "from hil.system.imports import import_for_good;"
    "raise SystemExit(import_for_good('hil.devices.flashers.pyocd_worker').main())"
)
_JLINK_VENDOR = "1366:"
_SRAM = range(0x2000_0000, 0x4000_0000)
"""The part of a Cortex-M's address space that the architecture keeps for RAM."""


class ChipId(Schema):
    address: pydantic.NonNegativeInt
    mask: pydantic.PositiveInt = 0xFFFF_FFFF
    value: pydantic.NonNegativeInt


class PyOcd(Table):
    flasher = "pyOCD"

    target: Name
    pack: str | None = None
    """A CMSIS pack in the board's folder, for a target that pyOCD does not know."""
    chip_id: Annotated[ChipId | None, REMOVABLE] = None
    """Read before anything is written, so that another kind of board is left alone."""
    jlink_device: Annotated[str | None, REMOVABLE] = None
    """The chip's name in SEGGER's library. Without it, a J-Link writes about 2 kB a second."""
    frequency: pydantic.PositiveInt = 4_000_000
    connect_mode: Literal["halt", "pre-reset", "under-reset", "attach"] = "halt"

    @property
    def needs_probe(self) -> bool:
        return True

    def platform_values(self) -> dict[str, int]:
        return {"CHIP_ID": self.chip_id.value} if self.chip_id else {}


class PyOcdFlasher:
    settings: ClassVar[type[Table]] = PyOcd
    needs_port = False
    can_reset = True

    def __init__(self, target: Target, note: Note, erase_if_locked: bool) -> None:
        self._board, self._note = target.board, note
        self._erase_if_locked = erase_if_locked
        self._roots = [target.root / "boards"]
        self._is_plain_twin = target.virtual and not target.board.has_uart

    def flash(self, address: Address, image: Firmware, *, start: bool = True) -> None:
        self._check_is_for_ram(image)
        self._run("load", address, image.segments, self._entry(image), start)

    def reset(self, address: Address, image: Firmware | None = None) -> None:
        self._run("load", address, (), self._entry(image) if image else None)

    @contextlib.contextmanager
    def attach(self, address: Address, image: Firmware, signpost: Signpost) -> Iterator[Core]:
        self._check_is_for_ram(image)
        # The core is left halted in the end, because with no debugger a breakpoint is a fault.
        with tempfile.TemporaryDirectory(prefix="hil-") as folder:
            command = self._command(
                "load",
                address,
                files=save_segments(image.segments, Path(folder)),
                entry=signpost.entry or self._entry(image),
                breakpoint=signpost.breakpoint,
                start=False,
            )
            pipe = subprocess.PIPE
            with process.spawn(command, stdin=pipe, stdout=pipe, cwd=Path(folder)) as worker:
                core = RemoteCore(worker)
                has_started = core.next_answer(self._board.flash_seconds(size_of(image.segments)))
                self._conclude(0 if has_started is not None else worker.wait() or 1, core.said)
                with contextlib.closing(core):
                    yield core

    def identify(self, address: Address) -> str:
        return self._run("identify", address)

    def checks(self) -> Mapping[str, Callable[[], object]]:
        name = self._board.table(PyOcd).target
        if self._is_plain_twin or name in OWN_TARGETS or target_name(name) in built_in_chips():
            return {}
        return {f"pack for {name}": self._needed_pack}

    def examine(self, address: Address) -> str:
        # JLinkExe can be there without the library, and the other way round.
        from pylink.library import Library

        if address.usb and address.usb.usb_id.startswith(_JLINK_VENDOR) and not Library().dll():
            raise SetUpError(
                "pyOCD cannot load SEGGER's library, libjlinkarm. Install the J-Link software in "
                "/opt/SEGGER, or add its folder to LD_LIBRARY_PATH."
            )
        try:
            return f"pyOCD opens its {self._run('open', address)}" if address.probe else ""
        except FarmError as error:
            cause = " ".join(str(error).split()).removesuffix(" Run `hil doctor`.").rstrip(".")
            raise SetUpError(
                f"{cause}. Close other debuggers, install the udev rules, and plug the probe in "
                "again."
            ) from None

    def _check_is_for_ram(self, image: Firmware) -> None:
        """Raise InputError if the board is loaded into RAM alone, and the image lies elsewhere."""
        memory = self._board.memory
        if memory is None or memory.flash:
            return
        ram = range(memory.ram.origin, memory.ram.origin + memory.ram.size)
        for address, data in image.segments:
            last = address + len(data) - 1
            if not any(address in place and last in place for place in (ram, _SRAM)):
                raise InputError(
                    f"the image has bytes at {address:#010x}, but {self._board.name} is loaded "
                    f"only into RAM. Link it for the {len(ram):,} bytes at {ram.start:#010x}."
                )

    def _entry(self, image: Firmware) -> int | None:
        """Return where an image in RAM starts. Without an ELF file, its vector table says."""
        memory = self._board.memory
        if (
            memory
            and memory.flash
            and (self._board.has_uart or not memory.ram.holds(image.segments[0].address))
        ):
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
        with tempfile.TemporaryDirectory(prefix="hil-") as folder:
            files = save_segments(segments, Path(folder))
            result = process.run(
                self._command(verb, address, files=files, entry=entry, start=start),
                timeout=self._board.flash_seconds(size_of(segments)),
                name="pyOCD",
                too_slow=FlasherError,
                cwd=Path(folder),
            )
        return self._conclude(result.returncode, result.stdout)

    def _pack(self) -> Path | None:
        """Return the pack that board.toml names, or else any that has the target."""
        board, settings = self._board, self._board.table(PyOcd)
        if settings.pack and (named := board.file(settings.pack)):
            return named
        chip = find_chip(settings.target, self._roots)
        if settings.pack and not (chip and chip.pack):
            raise InputError(
                f"{board.folders[-1] / 'board.toml'}: there is no {settings.pack}. Put the "
                "vendor's pack in the board's folder, or run "
                f"`pyocd pack install {settings.target}`."
            )
        return chip.pack if chip else None

    def _needed_pack(self) -> Path:
        if pack := self._pack():
            return pack
        name = self._board.table(PyOcd).target
        raise SetUpError(
            f"pyOCD knows no target {name} without the vendor's pack. Run "
            f"`pyocd pack install {name}`, or put the .pack file in the project's boards/."
        )

    def _command(self, verb: str, address: Address, **how: object) -> list[str]:
        board, settings = self._board, self._board.table(PyOcd)
        ram = board.memory.ram if board.memory else None
        request = settings.model_dump() | {
            "verb": verb,
            "pack": None if self._is_plain_twin else self._pack(),
            "ram": (ram.origin, ram.end) if ram else (0, 0),
            "probe": address.probe,
            "erase_if_locked": self._erase_if_locked,
            # A board with a port is known by its chip id. Any other has only its core to show.
            "cpu": None if board.has_uart else board.core,
            "fpu": board.fpu,
            "plain_memory": None,
            "breakpoint": None,
        }
        if self._is_plain_twin:
            regions = [(region.origin, region.size) for region in board.twin_memory]
            request |= {"target": "twin", "chip_id": None, "plain_memory": regions}
        return [sys.executable, "-c", _WORKER, json.dumps(request | how, default=str)]

    def _conclude(self, status: int, said: str) -> str:
        """Return the worker's last line, or raise the error that its exit status stands for."""
        board = self._board
        if ERASED in said:
            self._note(f"pyOCD {ERASED}")
        last_line = said.strip().rpartition("\n")[2]
        if status == EXIT_WRONG_IMAGE:
            raise InputError(f"{board.name}: {last_line}")
        if status == EXIT_LOCKED:
            raise SetUpError(f"{board.name}: {last_line}")
        if status:
            kind = SetUpError if status == EXIT_WRONG_SET_UP else FlasherError
            raise kind(f"pyOCD failed:{process.last_lines(said, 3)}")
        for line in re.findall("^attached with .+", said, re.MULTILINE):
            self._note(f"pyOCD {line}")
        return last_line
