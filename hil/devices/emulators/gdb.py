"""Just enough of GDB's remote protocol to reach into an emulated Arm core."""

import contextlib
import re
import socket
from collections.abc import Iterator
from pathlib import Path

_PACKET = re.compile(rb"\$([^#]*)#..")
_INTERRUPT = b"\x03"
_CHUNK = 2000
"""The bytes of one write. In hex they must fit QEMU's packet of 4,096 characters."""
_PC = 15


class GdbClient:
    """Its methods raise OSError when the stub has gone or refuses."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._received = b""

    def write_memory(self, address: int, data: bytes) -> None:
        with self._halted():
            for at in range(0, len(data), _CHUNK):
                chunk = data[at : at + _CHUNK]
                self._send(f"M{address + at:x},{len(chunk):x}:{chunk.hex()}")
                if self._receive() != b"OK":
                    raise OSError(f"no memory at {address + at:#x}")

    def program_counter(self) -> int:
        with self._halted():
            self._send("g")
            registers = bytes.fromhex(self._receive().decode())
        return int.from_bytes(registers[4 * _PC : 4 * _PC + 4], "little")

    def resume_after_connecting(self) -> None:
        """Let the core run on. Connecting stops it, and the stub says so unasked."""
        self._receive()
        self._send("c")

    @contextlib.contextmanager
    def _halted(self) -> Iterator[None]:
        self._connection.sendall(_INTERRUPT)
        self._receive()
        try:
            yield
        finally:
            self._send("c")

    def _send(self, packet: str) -> None:
        body = packet.encode()
        self._connection.sendall(b"$%s#%02x" % (body, sum(body) % 256))

    def _receive(self) -> bytes:
        while not (match := _PACKET.search(self._received)):
            if not (chunk := self._connection.recv(65536)):
                raise OSError("the GDB stub closed its socket")
            self._received += chunk
        self._received = self._received[match.end() :]
        self._connection.sendall(b"+")
        return match[1]


@contextlib.contextmanager
def connect_gdb(path: Path) -> Iterator[GdbClient]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(30)
        connection.connect(str(path))
        client = GdbClient(connection)
        client.resume_after_connecting()
        yield client
