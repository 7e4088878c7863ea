"""A board's virtual twin. To a flasher and to pyserial it is a device like any other."""

import contextlib
import select
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from hil.devices.links.discovery import UsbPort
from hil.devices.meters.meter import PinReading
from hil.devices.twins import PROBE_KIND
from hil.devices.twins.bridge import DebugLink
from hil.devices.twins.cable import Cable
from hil.devices.twins.chips import Chip, EspChip
from hil.devices.twins.spares import Spares
from hil.devices.twins.table import twin_emulator_of
from hil.devices.twins.unmodelled import UnmodelledError
from hil.errors import FarmError
from hil.targets.board import Board

_POLL = 0.05
_MOST_BYTES = 1 << 18
"""No socket holds more than this."""


class Twin:
    """A context manager. It starts blank and paused.

    The methods after `after` inject faults.
    """

    def __init__(self, board: Board, *, with_spare: bool = False) -> None:
        self.board = board
        self.emulator = twin_emulator_of(board)
        self.usb_id = (*board.usb, "0000:0000")[0]
        self.is_blank = True
        """Whether hil has yet to write an image to it."""
        self._lock = threading.RLock()
        self._stop = threading.Event()
        self._triggers: list[tuple[bytes, Callable[[], object]]] = []
        self._recent = b""
        self._is_powered = True
        self._failure: FarmError | None = None
        self._with_spare = with_spare
        self.spares = Spares(lambda: Twin(board))

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as held:
            held.callback(self.spares.close)
            if self._with_spare:
                self.spares.start_one()
            self.folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="hil-")))
            self.set_probe(access_port=self.board.virtual.access_port)
            self._session = held.enter_context(self.emulator.start(self.board, self.folder))
            self.bridge = self._session.bridge
            self._uart = held.enter_context(socket.socket(socket.AF_UNIX))
            self._uart.connect(str(self.folder / "uart"))
            self._cable = held.enter_context(contextlib.closing(Cable(self.port)))
            kind = EspChip if self.board.espressif_chip else Chip
            self.chip = kind(self.board, self.bridge, self._uart.sendall, self._cable, self.folder)
            pump = threading.Thread(target=self._pump, daemon=True)
            pump.start()
            held.callback(pump.join)
            held.callback(self._stop.set)
            self._held = held.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    @property
    def port(self) -> Path:
        """Return a name for its serial port that outlasts unplugging, as udev gives one."""
        return self.folder / "port"

    @property
    def probe(self) -> str:
        return f"{PROBE_KIND}:{self.folder}"

    def usb_ports(self) -> list[UsbPort]:
        """List its USB serial port. Raises the error that stopped the twin, if any."""
        if self._failure:
            raise self._failure
        path = self._cable.path
        return [UsbPort(path, self.usb_id, self.probe)] if path else []

    @property
    def has_stopped(self) -> bool:
        return self._failure is not None

    @contextlib.contextmanager
    def running(self) -> Iterator[Self]:
        self.bridge.ask("start")
        try:
            yield self
        finally:
            try:
                self.bridge.ask("pause")
            except FarmError as error:
                # What it has measured stands, but the next lease needs a new twin.
                self._failure = self._failure or error

    def read_marker(self) -> PinReading:
        """Return the twin's time, and how the marker pin has changed since the last call."""
        rate, now, *changes = self.bridge.ask("marker").split()
        pairs = (change.split(":") for change in changes)
        return PinReading(
            int(now) / int(rate), [(int(at) / int(rate), level == "1") for at, level in pairs]
        )

    def set_power(self, is_on: bool) -> None:
        """Stop the chip, or start it from reset. Its flash is kept, and its serial port stays."""
        with self._lock:
            if is_on != self._is_powered:
                self._is_powered = is_on
                self.bridge.ask("power", int(is_on))
                if is_on:
                    self.chip.reset()

    def after(self, text: bytes, fault: Callable[[], object]) -> None:
        """Call `fault` once, as soon as the firmware has printed `text`."""
        with self._lock:
            self._triggers.append((text, fault))

    def reset(self) -> None:
        with self._lock:
            self.chip.reset()

    def unplug(self, seconds: float) -> None:
        """Make the port vanish and return. The chip keeps its power."""
        with self._lock:
            self._cable.unplug(seconds)

    def spoil(self, drop: int = 0, damage: int = 0) -> None:
        """Lose some of the next bytes to the host, and flip a bit in some of those after them."""
        with self._lock:
            self._cable.bytes_to_drop, self._cable.bytes_to_damage = drop, damage

    def leave_hole(self, offset: int, length: int = 32, times: int = 1) -> None:
        """Leave these bytes of flash erased, the next so many times that they are written."""
        self.chip.leave_hole(offset, length, times)

    def hang_probe(self, times: int = 1) -> None:
        """Make the probe leave its next so many connections unanswered."""
        self.bridge.ask("hang", times)

    def set_probe(self, **changes: object) -> None:
        """Change the fields of its DebugLink, from the probe's next connection on."""
        DebugLink.change(self.folder, **changes)

    def limit_link(self, baud: int | None = None, write_bytes: int | None = None) -> None:
        """Garble all that crosses above this rate, and what the host writes beyond this length."""
        with self._lock:
            self._cable.fastest_baud, self._cable.longest_write = baud, write_bytes

    def _pump(self) -> None:
        try:
            while not self._stop.is_set():
                self._wait()
                with self._lock:
                    self._carry()
        except UnmodelledError as error:
            self._failure = error
        except (FarmError, OSError) as error:
            self._failure = FarmError(f"the twin of {self.board.name} stopped: {error}")
        if self._failure:
            self._cable.close()

    def _wait(self) -> None:
        ends = [] if self._cable.descriptor is None else [self._cable.descriptor]
        # Another thread may unplug the cable meanwhile.
        with contextlib.suppress(OSError):
            readers = [self._uart.fileno(), *self._session.descriptors, *ends]
            select.select(readers, ends if self._cable.waiting else [], [], _POLL)

    def _carry(self) -> None:
        # These are asked for first, so that all that was printed before them is passed on below.
        resets = self._session.own_resets()
        if (data := self._cable.receive()) and self._is_powered:
            self.chip.receive(data)
        with contextlib.suppress(BlockingIOError):
            if not (data := self._uart.recv(_MOST_BYTES, socket.MSG_DONTWAIT)):
                self._session.own_resets()
                raise FarmError("its emulator has ended.")
            for piece in data.splitlines(keepends=True):
                self._cable.send(piece)
                self._fire_triggers(piece)
        for cause in resets:
            self.chip.boot(cause)
        self._cable.tend()

    def _fire_triggers(self, piece: bytes) -> None:
        self._recent = self._recent[-256:] + piece
        for trigger in [trigger for trigger in self._triggers if trigger[0] in self._recent]:
            self._triggers.remove(trigger)
            self._recent = b""
            trigger[1]()
        if piece.endswith(b"\n"):
            self._recent = b""
