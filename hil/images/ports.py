"""Says what is wrong with a board's port, in place of the linker."""

import re

from hil.errors import InputError
from hil.system.paths import SHIPPED
from hil.targets.board import Board
from hil.targets.target import Target

_FUNCTION = r"hil_port_(?:init|read|write|clock_hz|facts|timer_start|timer_stop)\b"
# The words are LLD's, and then those of GNU ld.
_MISSING = re.compile(rf"undefined (?:symbol: |reference to .)({_FUNCTION})")
_TWICE = re.compile(rf"(?:duplicate symbol: |multiple definition of .)({_FUNCTION})")


def _way_out(board: Board) -> str:
    place = board.folders[-1]
    advice = f"a C file in {place}, as docs/porting.md describes"
    if board.arch == "cortex-m" and board.flasher == "pyOCD":
        return f'To run with no port, set link = "probe" in its board.toml. Or else write {advice}.'
    return f"Write {advice}."


def check_has_port(target: Target) -> None:
    """Raise InputError if hil's images for the board need a port, and it has no C at all."""
    board = target.board
    has_code = any(file for folder in board.folders for file in folder.glob("*.c"))
    # A copy of the firmware's folder may hold anything.
    is_copy = not target.runtime.firmware.is_relative_to(SHIPPED / "firmware")
    if board.has_uart and not (has_code or is_copy or board.is_host):
        raise InputError(f"{board.name} has no port for hil's images. {_way_out(board)}")


def port_failure(board: Board, log: str) -> InputError | None:
    """Return the error for a build that failed because of the port's functions, if it did."""
    if missing := sorted(set(_MISSING.findall(log))):
        return InputError(f"the port of {board.name} lacks {', '.join(missing)}. {_way_out(board)}")
    twice = ", ".join(sorted(set(_TWICE.findall(log))))
    if twice and not board.has_uart:
        return InputError(
            f'{board.name} has link = "probe", and also a port that defines {twice}. Set '
            'link = "serial" to use that port, or keep only a hil_clock_init.'
        )
    if "hil_port_timer" in twice and not board.defines.get("OWN_STOPWATCH"):
        return InputError(
            f"the port of {board.name} has a stopwatch, and so has hil. To use the port's, set "
            "OWN_STOPWATCH = 1 under [defines] in its board.toml."
        )
    if twice:
        return InputError(
            f"the port of {board.name} defines {twice} twice. To replace a file of the board "
            "that it extends, give yours the same name."
        )
    return None
