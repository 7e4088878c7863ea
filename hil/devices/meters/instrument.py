"""What the farm needs of a meter's driver, and what the drivers share."""

import contextlib
import importlib.metadata
import importlib.util
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import numpy.typing as npt

from hil.devices.links.discovery import UsbPort, consoles
from hil.devices.links.serial_numbers import same_serial
from hil.devices.meters.meter import Marking, Meter
from hil.errors import FarmError, SetUpError
from hil.system import process
from hil.system.extras import require
from hil.targets.power import BoardPower

ANSWER_WAIT = 5.0
TAIL_SECONDS = 0.1
"""How long sampling goes on after the work, so that the last edge has left the instrument."""


class MeterError(FarmError):
    """A meter cannot be reached, or does not do as it is told."""

    blames_device = True


@dataclass(frozen=True)
class Bench:
    """What a meter is connected to."""

    board: str
    power: BoardPower
    root: Path = field(default_factory=Path)
    virtual_port: str | None = None
    """The port of the virtual instrument, if the device is a twin."""

    def check_is_virtual(self, title: str, is_virtual: bool) -> None:
        """Refuse an instrument that says it is virtual on silicon, and a real one on a twin."""
        if is_virtual != bool(self.virtual_port):
            meter, board = ("virtual", "real") if is_virtual else ("real", "virtual")
            raise SetUpError(f"the {title} is {meter}, so it cannot measure a {board} board.")


class Instrument(Meter, Protocol):
    """A meter's driver. Nothing is opened before `connect`."""

    def connect(self) -> None:
        """Open the meter and give the board its power, unless that has been done."""

    def close(self) -> None:
        """Let go of the meter. One that switches the board's power switches it off."""

    def examine(self, ports: Sequence[UsbPort]) -> str:
        """Check for `hil doctor` that it could be used, without opening it."""


def version_of(package: str, title: str, extra: str) -> str:
    """Name a driver's library with its version. Raises SetUpError if it is missing."""
    require(package, extra, f"a {title} needs {package}")
    return f"{package} {importlib.metadata.version(package)}"


def find_port(
    title: str, usb_id: str, serial: str | None, url: str | None, ports: Sequence[UsbPort]
) -> str:
    """Return the path of the serial port that the inventory names."""
    if url:
        if not Path(url).exists():
            raise MeterError(f"there is no serial port {url} for the {title}. Check its cable.")
        found = [port for port in ports if port.path == os.path.realpath(url)]
    else:
        found = [port for port in consoles(ports) if same_serial(port.serial, serial or "")]
        if not found:
            raise MeterError(f"the {title} {serial} is not on USB. Check its cable and its switch.")
    if found and found[0].usb_id != usb_id:
        raise SetUpError(f"{found[0]} is no {title}, which has the USB id {usb_id}.")
    path = url or found[0].path
    if not os.access(path, os.R_OK | os.W_OK):
        raise SetUpError(
            f"permission denied for the {title} at {path}. Install the udev rules that "
            "`hil doctor` names, and join the group dialout."
        )
    return path


class Recording:
    """The bytes that a meter streams, read in a thread so that its buffer does not overflow."""

    def __init__(self, title: str, read: Callable[[], bytes]) -> None:
        self.data = bytearray()
        self.arrivals: list[tuple[float, int]] = []
        """The time of each read by this computer's clock, and how many bytes had come by then."""
        self._title, self._read = title, read
        self._stop = threading.Event()
        self._failure: Exception | None = None

    def _run(self) -> None:
        try:
            while not self._stop.is_set():
                if chunk := self._read():
                    self.data += chunk
                    self.arrivals.append((time.monotonic(), len(self.data)))
        except Exception as error:
            self._failure = error

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        reader = threading.Thread(target=self._run, daemon=True)
        reader.start()
        try:
            yield
        finally:
            self._stop.set()
            reader.join()
        if self._failure:
            raise self._failure

    def wait_for(self, is_there: Callable[[bytearray], object], what: str) -> None:
        deadline = time.monotonic() + ANSWER_WAIT
        while not is_there(self.data):
            if self._failure:
                raise self._failure
            if time.monotonic() > deadline:
                raise MeterError(f"the {self._title} did not send {what}. Plug it in again.")
            time.sleep(0.005)


def edge_indices(is_high: npt.NDArray[np.bool_], marking: Marking) -> npt.NDArray[np.intp]:
    """Return the samples at which, by turns, a window begins and ends."""
    changes = np.flatnonzero(is_high[1:] != is_high[:-1]) + 1
    if marking is Marking.PULSES:
        return changes[~is_high[changes]]
    # A pin that is high from the start has not shown the beginning of a window.
    return changes[1:] if len(changes) and is_high[0] else changes


_SHELL = """
trap '' HUP INT TERM
read dismissal && exit
for command do printf "$command"; sleep 0.2; done
"""
"""It sends its arguments if its input ends with no line, which means that hil has died."""


@contextlib.contextmanager
def cut_out(title: str, port: str, commands: Sequence[bytes]) -> Iterator[None]:
    """Have the commands sent to a serial port if this process dies within the block.

    The sender has a session of its own, so a signal to hil's process group spares it. It keeps the
    locks on the device and its meter, so it cannot cut the power of the next job.
    """
    escaped = ["".join(f"\\{byte:03o}" for byte in command) for command in commands]
    with contextlib.ExitStack() as held:
        try:
            line = os.open(port, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
            held.callback(os.close, line)
            sender = subprocess.Popen(
                ["/bin/sh", "-c", _SHELL, "hil-cut-out", *escaped],
                stdin=subprocess.PIPE,
                stdout=line,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                pass_fds=tuple(process.locks),
            )
        except OSError as error:
            raise MeterError(
                f"the {title} failed: cannot guard its output: {error.strerror}. Check its cable."
            ) from None
        held.callback(sender.communicate, b"\n")
        yield
