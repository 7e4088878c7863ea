"""A labgrid coordinator and exporter on loopback, with twins behind them."""

import contextlib
import http.server
import json
import socket
import subprocess
import sys
import threading

from hil.system import process
from support.project import wait_until

# labgrid's exporter, with a plain path in place of udev, and with its ser2net kept on loopback.
_EXPORTER = """
import os, subprocess
from labgrid.remote import exporter
from labgrid.resource import RawSerialPort

def poll(port):
    port.link = getattr(port, "link", port.port)
    port.avail, port.port = os.path.exists(port.link), os.path.realpath(port.link)

class OnLoopback(subprocess.Popen):
    def __init__(self, command, **options):
        super().__init__([w.replace(",tcp,", ",tcp,127.0.0.1,") for w in command], **options)

RawSerialPort.poll, subprocess.Popen = poll, OnLoopback
exporter.main()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Lab:
    def __init__(self, folder, held):
        self.folder, self.held = folder, held
        self.address = f"127.0.0.1:{free_port()}"
        self.switched = []
        """What the power switch was told."""
        self._start(
            "coordinator", sys.executable, "-m", "labgrid.remote.coordinator", "-l", self.address
        )
        assert wait_until(lambda: "listening" in (folder / "coordinator.log").read_text(), 60)

    def _start(self, name, *command):
        log = self.held.enter_context((self.folder / f"{name}.log").open("wb"))
        self.held.enter_context(process.spawn(command, stdout=log, cwd=self.folder))

    def client(self, *arguments):
        command = [sys.executable, "-m", "labgrid.remote.client", "-x", self.address, *arguments]
        return subprocess.check_output(command, text=True)

    def serial_port(self, twin):
        """The exporter starts ser2net for it, on another port each time that it comes back."""
        return {"RawSerialPort": {"port": str(twin.port)}}

    def probe_server(self, twin):
        port = free_port()
        server = ["pyocd", "server", "--uid", twin.probe, "--port", str(port)]
        self._start(f"pyocd-{port}", sys.executable, "-m", *server)
        return {
            "pyocd": {"cls": "NetworkService", "address": "127.0.0.1", "port": port, "username": ""}
        }

    def power_switch(self):
        switched = self.switched

        class Switch(http.server.BaseHTTPRequestHandler):
            def do_PUT(self):
                switched.append(self.rfile.read(1))
                self.send_response(200)
                self.end_headers()

        server = self.held.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Switch))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.held.callback(server.shutdown)
        url = f"http://127.0.0.1:{server.server_port}/{{index}}"
        return {"NetworkPowerPort": {"model": "rest", "host": url, "index": 1}}

    def export(self, places):
        """`places` has each one's board and resources, by its name."""
        groups = {name: resources for name, (_, resources) in places.items()}
        (self.folder / "exporter.yaml").write_text(json.dumps(groups, indent=1))
        exporter = ["-c", self.address, "-n", "lab", "--hostname", "127.0.0.1", "exporter.yaml"]
        self._start("exporter", sys.executable, "-c", _EXPORTER, *exporter)
        for name, (board, _) in places.items():
            for words in (
                ["create"],
                ["add-match", f"lab/{name}/*"],
                ["set-tags", f"board={board}"],
            ):
                self.client("-p", name, *words)
        assert wait_until(lambda: all(name in self.client("resources") for name in places), 30)

    def is_idle(self):
        return len(self.client("who").splitlines()) == 1 and not self.client("reservations")


@contextlib.contextmanager
def lab_in(folder):
    with contextlib.ExitStack() as held:
        yield Lab(folder, held)
