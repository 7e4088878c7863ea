"""The rack of the fault campaign: twins, a project that uses them, and a watch on both."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from hil.config.project import Project
from hil.devices.twins.twin import Twin
from hil.farm.rack import inventory
from hil.system.paths import SHIPPED

DEVICES = {"esp-1": "esp32s3", "esp-2": "esp32s3", "nrf-1": "nrf52840dk"}
MARK = "HIL_CAMPAIGN_JOB"


def write_inventory(root: Path, twins: dict[str, Twin]) -> None:
    tables = [
        f'[devices.{name}]\nboard = "{twin.board.name}"\nvirtual = true\nurl = "{twin.port}"\n'
        f'probe = "{twin.probe}"\npower = ["touch", "{name}.power"]\n'
        for name, twin in twins.items()
    ]
    (root / "hil.toml").write_text("".join(tables))


def processes(root: Path) -> Iterator[tuple[Path, bytes]]:
    """The folder in /proc of each process that a job started, and that job's mark."""
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            _, found, rest = (folder / "environ").read_bytes().partition(f"{MARK}={root}".encode())
            if found:
                yield folder, rest.partition(b"\0")[0]


class Watch(threading.Thread):
    """Runs each twin while it is leased, works its power switch, and sees who has its port open."""

    def __init__(self, root: Path, twins: dict[str, Twin]) -> None:
        super().__init__(daemon=True)
        self.root, self.twins = root, twins
        self.slots = {member.name: member.slot for member in inventory(Project.find(root), [])}
        self.shared: set[str] = set()
        self.seen_in_use: set[str] = set()
        self.stop = threading.Event()

    def _jobs_by_file(self) -> dict[str, set[bytes]]:
        found: dict[str, set[bytes]] = {}
        for folder, job in processes(self.root):
            with contextlib.suppress(OSError):
                for descriptor in (folder / "fd").iterdir():
                    found.setdefault(str(descriptor.readlink()), set()).add(job)
        return found

    def run(self) -> None:
        running = dict.fromkeys(self.twins, False)
        while not self.stop.wait(0.1):
            jobs = self._jobs_by_file()
            for name, twin in self.twins.items():
                port = os.path.realpath(twin.port)
                self.seen_in_use |= {name} if port in jobs else set()
                # A look at /proc takes time, in which one job may hand over to the next.
                if len(jobs.get(port, ())) > 1 and len(self._jobs_by_file().get(port, ())) > 1:
                    self.shared.add(name)
                if (is_held := bool(self.slots[name].holder())) != running[name]:
                    twin.bridge.ask("start" if is_held else "pause")
                    running[name] = is_held
                if (switch := self.root / f"{name}.power").exists():
                    switch.unlink()
                    twin.reset()


@contextlib.contextmanager
def twins() -> Iterator[dict[str, Twin]]:
    with contextlib.ExitStack() as held:
        boards = {name: Project.find(SHIPPED).board(board) for name, board in DEVICES.items()}
        yield {name: held.enter_context(Twin(board)) for name, board in boards.items()}
