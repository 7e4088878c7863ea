"""A Cortex-M board on QEMU."""

import functools
import re
import shutil

from hil.devices.emulators.child import ChildDevice
from hil.devices.emulators.gdb import GdbClient, connect_gdb
from hil.errors import FarmError, HilError, SetUpError, SubjectError
from hil.images.image import Firmware
from hil.images.segments import save_segments
from hil.schema import Name
from hil.system import process
from hil.targets.board import Table
from hil.units import Unit

PROGRAM = "qemu-system-arm"


def _program() -> str:
    if (path := shutil.which(PROGRAM)) is None:
        raise SetUpError(f"{PROGRAM} is not on PATH. Install it: apt install qemu-system-arm")
    return path


class Qemu(Table):
    machine: Name


class QemuDevice(ChildDevice):
    """Inputs go in through the GDB stub, because QEMU's UART takes only about 15 KB a second."""

    unit = Unit.INSTRUCTIONS
    settings = Qemu
    title = "QEMU"
    _gdb: GdbClient | None = None

    @staticmethod
    @functools.cache
    def version() -> str:
        output = process.run([_program(), "--version"], timeout=30).stdout
        match = re.search(r"version (\d+\.\d+)", output)
        return f"QEMU {match[1] if match else 'of unknown version'}"

    def _command(self, image: Firmware) -> process.Command:
        assert self._board is not None
        self._gdb, machine = None, self._board.table(Qemu).machine
        program = ["-kernel", str(image.elf)] if image.elf else []
        for at, path in save_segments(() if image.elf else image.segments, self._folder).items():
            program += ["-device", f"loader,file={path.name},addr={at:#x},force-raw=on"]
        return [
            *(_program(), "-machine", machine, "-nodefaults", "-display", "none"),
            # The port turns its counter into instructions on the strength of this shift.
            *("-icount", "shift=7"),
            *("-chardev", "stdio,id=uart,signal=off", "-serial", "chardev:uart"),
            *("-chardev", "socket,id=gdb,path=gdb,server=on,wait=off", "-gdb", "chardev:gdb"),
            *program,
        ]

    def _ended(self, how: str, complaints: str) -> HilError:
        if "Lockup" in complaints:
            return SubjectError(
                "crashed: the core locked up, with a fault inside its fault handler."
            )
        return FarmError(f"QEMU ended with {how}.{process.last_lines(complaints, 3)}")

    def provenance(self) -> dict[str, str]:
        return {"emulator": self.version()}

    def _debugger(self) -> GdbClient:
        if self._gdb is None:
            self._gdb = self._held.enter_context(connect_gdb(self._folder / "gdb"))
        return self._gdb

    def write_memory(self, address: int, data: bytes) -> bool:
        try:
            self._debugger().write_memory(address, data)
        except OSError as error:
            raise self._cause(FarmError(f"cannot reach QEMU's memory: {error}.")) from None
        return True

    def program_counter(self) -> int | None:
        try:
            return self._debugger().program_counter()
        except OSError:
            return None
