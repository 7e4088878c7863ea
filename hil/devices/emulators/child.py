"""A device that is a child process, with its serial link on standard input and output."""

import abc
import contextlib
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import ClassVar, Self

from hil.devices.device import Device
from hil.devices.links.link import LinkLostError, open_link, pseudo_terminal
from hil.errors import HilError
from hil.images.image import Firmware
from hil.system import process
from hil.targets.board import Board, Table

_NO_THREADS = {"OPENBLAS_NUM_THREADS": "1"}
"""NumPy would start a thread for each core, which spins at first and is never used."""


class ChildDevice(Device):
    settings: ClassVar[type[Table]]
    title: ClassVar[str]

    def __init__(self, board: Board | None = None) -> None:
        super().__init__()
        self._board = board

    @staticmethod
    @abc.abstractmethod
    def version() -> str:
        """Return the emulator's name and version. Raises SetUpError if it is not installed."""

    @abc.abstractmethod
    def _command(self, image: Firmware) -> process.Command:
        """Return the command, which runs in the private folder `self._folder`."""

    @abc.abstractmethod
    def _ended(self, how: str, complaints: str) -> HilError:
        """Return the error for a process that ended by itself, given its standard error."""

    def sibling(self) -> Self | None:
        """An emulator that has a name is in the inventory, which says how many may run."""
        return None if self.name else type(self)(self._board)

    def load(self, image: Firmware) -> None:
        self._held.close()
        hold = self._held.enter_context
        self._folder = Path(hold(tempfile.TemporaryDirectory(prefix="hil-")))
        stderr = hold((self._folder / "stderr").open("wb"))
        # The pty is closed here once both sides have it, so the child's end shows as a lost link.
        with pseudo_terminal() as (end, path):
            self._link = hold(open_link(path))
            command = self._command(image)
            self._process = hold(
                process.spawn(
                    command, stdin=end, stdout=end, stderr=stderr, cwd=self._folder, env=_NO_THREADS
                )
            )

    def read(self) -> bytes:
        try:
            return self._link.read()
        except LinkLostError as error:
            raise self._cause(error) from None

    def write(self, data: bytes) -> None:
        try:
            self._link.write(data)
        except LinkLostError as error:
            raise self._cause(error) from None

    def _cause(self, symptom: HilError) -> HilError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self._process.wait(timeout=2)
            how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            return self._ended(how, (self._folder / "stderr").read_text(errors="replace"))
        return symptom
