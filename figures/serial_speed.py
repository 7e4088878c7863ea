"""The serial path on a pty: lines into records, and inputs over a link of limited speed.

python figures/serial_speed.py
"""

import contextlib
import os
import select
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import goals
from hil.devices.device import Device
from hil.devices.emulators.host import HostDevice
from hil.devices.links.link import open_link, pseudo_terminal
from hil.devices.protocols.batches import infer_all
from hil.devices.protocols.boot import boot
from hil.devices.protocols.channel import Channel
from hil.images.image import Firmware, host_image
from hil.logs.records import encode_record
from hil.models.table import load_model
from hil.units import Unit
from models import input_only
from scratch import PYTEST

LINES = 20_000
EXPECT = f"""
import time

def test_it(dut):
    start = time.perf_counter()
    dut.write("go 1")
    for _ in range({LINES}):
        dut.expect(r"run ticks=(\\d+) ")
    open("seconds", "w").write(str(time.perf_counter() - start))
"""


class Port(Device):
    unit = Unit.NANOSECONDS

    def __init__(self, path: str) -> None:
        super().__init__()
        self._link = self._held.enter_context(open_link(path))

    def load(self, image: Firmware) -> None:
        """Whatever is behind the port has it."""

    def read(self) -> bytes:
        return self._link.read()

    def write(self, data: bytes) -> None:
        self._link.write(data)


@contextlib.contextmanager
def talker() -> Iterator[str]:
    """A port that answers one command with LINES records, as fast as they are taken."""
    with pseudo_terminal() as (end, path), tempfile.NamedTemporaryFile() as file:
        lines = [encode_record(1, at, "run", {"ticks": 21_516_788}) for at in range(LINES)]
        file.write(b"".join([*lines, encode_record(1, LINES, "done", {})]))
        file.flush()
        script = ["sh", "-c", 'read line; cat "$0"', file.name]
        with subprocess.Popen(script, stdin=end, stdout=end):
            yield path


def lines_a_second() -> None:
    with talker() as path, Port(path) as port:
        channel, start = Channel(port, bytearray(), first_exchange=1), time.perf_counter()
        ours = len(channel.ask("run", dict, 60)) / (time.perf_counter() - start)
    with talker() as path, tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_it.py").write_text(EXPECT)
        command = [*PYTEST, "-pno:hil", "--embedded-services=serial", f"--port={path}"]
        environment = os.environ | {"PYTHONPATH": str(Path(sys.prefix, "embedded"))}
        subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
        theirs = LINES / float(Path(folder, "seconds").read_text())
    print(f"{ours:,.0f} lines a second, against expect's {theirs:,.0f}")
    goals.at_least("times as many", ours / theirs, 20)


def carry(end: int, device: Device, baud: int, stop: threading.Event) -> None:
    """Each command and then its reply, at ten bits a byte."""
    while not stop.is_set():
        if not select.select([end], [], [], 0.1)[0]:
            continue
        start, command, reply = time.perf_counter(), b"", b""
        while not command.endswith(b"\n"):
            command += os.read(end, 65536)
        time.sleep(max(start + 10 * len(command) / baud - time.perf_counter(), 0))
        device.write(command)
        while b" done " not in reply or not reply.endswith(b"\n"):
            reply += device.read()
        time.sleep(10 * len(reply) / baud)
        os.write(end, reply)


def share_of_line(size: int, baud: int) -> float:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(input_only(size))
        image = host_image(load_model(Path(file.name)))
    stop, count = threading.Event(), max(baud // 2 // size, 3)
    with pseudo_terminal() as (end, path), Port(path) as port, HostDevice() as device:
        device.load(image)
        (wire := threading.Thread(target=carry, args=(end, device, baud, stop))).start()
        harness, start = boot(port, image), time.perf_counter()
        infer_all(harness, [partial(os.urandom, size)] * count, lambda done, total: None)
        seconds = time.perf_counter() - start
        stop.set()
        wire.join()
    return 10 * size * count / baud / seconds


def main() -> None:
    lines_a_second()
    for size in (27_648, 9216, 3072, 490):
        for baud in (115_200, 921_600):
            name = f"percent of {baud:,} baud, with inputs of {size:,} bytes"
            goals.at_least(name, 100 * share_of_line(size, baud), 70)


if __name__ == "__main__":
    goals.run(main)
