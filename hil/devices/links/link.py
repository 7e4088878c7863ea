"""Serial links, through pyserial."""

import contextlib
import errno
import os
import termios
import time
import tty
from collections.abc import Iterator

import serial

from hil.errors import FarmError

SAFE_BAUD = 115_200
"""The rate to fall back to, which every probe and bridge takes without flow control."""
READ_WAIT = 0.05
WRITE_WAIT = 2.0
_PIECE = 1024
"""So many bytes leave within WRITE_WAIT even at 9,600 baud."""

_PACKET = 64
_PACKET_PAUSE = 0.003
_SHORT_WRITES = {"1366:1015", "1366:1025"}
"""J-Links with mass storage on. The older ones garble a write of more than one packet."""
_PORT_ERRORS = (OSError, termios.error)
"""pyserial lets the second through when a port vanishes while it is set up or flushed."""

_ADVICE = {
    errno.EACCES: "permission denied. Run `hil doctor`.",
    errno.EBUSY: "another program has it open.",
    errno.EAGAIN: "another program has it open.",
    errno.ENOENT: "it does not exist.",
}


class LinkLostError(FarmError):
    blames_device = True


class PortRefusedError(LinkLostError):
    """The port is there, but not for this user, or not now."""

    blames_device = False


class LinkRestoredError(FarmError):
    """The port went and came back, so bytes may be missing."""


class SerialLink:
    def __init__(self, port: serial.Serial, usb_id: str = "") -> None:
        self._port = port
        self._piece = _PACKET if usb_id in _SHORT_WRITES else _PIECE

    def read(self) -> bytes:
        try:
            return self._port.read(max(1, self._port.in_waiting))
        except _PORT_ERRORS as error:
            raise LinkLostError(f"lost the serial port {self._port.port}: {error}") from None

    def write(self, data: bytes) -> None:
        """Send bytes. What a device does not take in time is dropped, and the protocol notices."""
        try:
            for at in range(0, len(data), self._piece):
                self._port.write(data[at : at + self._piece])
                if self._piece == _PACKET:
                    # The packet must be off the wire before the next, or the two would be joined.
                    time.sleep(10 * _PACKET / self._port.baudrate + _PACKET_PAUSE)
        except serial.SerialTimeoutException:
            return
        except _PORT_ERRORS as error:
            raise LinkLostError(f"lost the serial port {self._port.port}: {error}") from None

    def pulse_reset(self) -> None:
        """Restart an ESP32 by RTS, where the port has that line, and drop what it sent before."""
        with contextlib.suppress(*_PORT_ERRORS):
            self._port.rts = True
            time.sleep(0.1)
            self._port.reset_input_buffer()
            self._port.rts = False

    def release_lines(self) -> None:
        """Release DTR and RTS, which opening asserts. RTS goes first, as it resets an ESP32."""
        with contextlib.suppress(*_PORT_ERRORS):
            self._port.rts = False
            self._port.dtr = False


@contextlib.contextmanager
def open_link(url: str, baud: int = SAFE_BAUD, usb_id: str = "") -> Iterator[SerialLink]:
    """Open a port by its path or any pyserial URL."""
    # pyserial has no write timeout for RFC 2217.
    write_wait = None if url.startswith("rfc2217:") else WRITE_WAIT
    try:
        port = serial.serial_for_url(
            url, baud, timeout=READ_WAIT, write_timeout=write_wait, exclusive=True
        )
    except (OSError, termios.error, ValueError) as error:
        code = getattr(error, "errno", 0)
        kind = PortRefusedError if code in _ADVICE and code != errno.ENOENT else LinkLostError
        raise kind(f"cannot open the serial port {url}: {_ADVICE.get(code, error)}") from None
    try:
        yield SerialLink(port, usb_id)
    finally:
        with contextlib.suppress(*_PORT_ERRORS):
            port.close()


@contextlib.contextmanager
def pseudo_terminal() -> Iterator[tuple[int, str]]:
    """Open a raw pty, and give the descriptor of the device's end and the path of the host's."""
    device_end, host_end = os.openpty()
    try:
        tty.setraw(host_end)
        yield device_end, os.ttyname(host_end)
    finally:
        os.close(device_end)
        os.close(host_end)
