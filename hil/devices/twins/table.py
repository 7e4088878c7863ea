"""The seam of the emulators that twins run on."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from hil.devices.twins.bridge import Session
from hil.devices.twins.interpreter import Interpreter
from hil.devices.twins.renode import Renode
from hil.targets.board import Board


class TwinEmulator(Protocol):
    title: str
    boots_sdks: bool
    """Whether it runs the images of a vendor's SDK, which call the chip's ROM."""
    start_seconds: float
    """About what it costs to start one more, to run samples on another core of the host."""
    provenance: Mapping[str, str]
    """What a result from it must say about it."""

    def install_command(self, environment: str) -> str:
        """Return the command that puts it into a Python environment, or "" if hil brings it."""

    def serves(self, board: Board) -> bool:
        """Say whether it has this board's chip."""

    def find(self) -> object:
        """Return where it is. Raises SetUpError if it is not installed."""

    def start(self, board: Board, folder: Path) -> contextlib.AbstractContextManager[Session]:
        """Start the chip, paused and blank, with its sockets in `folder`."""

    def counts_per_instruction(self, board: Board) -> int:
        """Return how far the core's cycle counter advances for each instruction."""

    def instructions_a_second(self, board: Board, clock_hz: int) -> int:
        """Return the core's speed in its own time, while its port states this clock."""


TWIN_EMULATORS: tuple[TwinEmulator, ...] = (Interpreter(), Renode())
"""The first that serves a board runs its twin."""


def has_twin(board: Board) -> bool:
    return any(emulator.serves(board) for emulator in TWIN_EMULATORS)


def twin_cpu(board: Board) -> str:
    """Return the core of the board's twin, for which that twin's images are built.

    Renode 1.16 lacks some of Armv8.1-M, and runs other code for it wrongly and with no fault.
    """
    is_lacking = not board.has_uart and board.cpu.startswith(("cortex-m55", "cortex-m85"))
    return "cortex-m33" if is_lacking else board.cpu


def twin_emulator_of(board: Board) -> TwinEmulator:
    return next(emulator for emulator in TWIN_EMULATORS if emulator.serves(board))
