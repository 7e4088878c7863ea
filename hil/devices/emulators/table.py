"""The emulators that a board can name. A board that names none is this computer."""

from hil.devices.emulators.child import ChildDevice
from hil.devices.emulators.host import HostDevice
from hil.devices.emulators.qemu import QemuDevice
from hil.targets.board import Board

EMULATORS: dict[str, type[ChildDevice]] = {
    "qemu": QemuDevice,
}


def emulator_of(board: Board) -> type[ChildDevice]:
    kinds = (k for table in board.tables for k in EMULATORS.values() if type(table) is k.settings)
    return next(kinds, HostDevice)
