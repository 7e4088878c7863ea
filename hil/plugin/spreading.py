"""pytest-xdist: a worker for each device, and all the tests of a job on one worker."""

import functools
import json
import os
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest
from xdist.scheduler import LoadScopeScheduling

from hil.config.job import Job
from hil.errors import InputError
from hil.plugin.selection import Selection
from hil.system.files import write_atomically

SHARED = "hil_jobs"
"""The key, in a worker's input, of the file that tells the controller each test's job."""


def _pools(selection: Selection) -> dict[str, int | None]:
    """Return how many devices each board has, with None for an emulator."""
    try:
        return {target.label: selection.farm.count(target) for target in selection.targets}
    except InputError:
        # The workers meet it too, and report it.
        return {}


def worker_count(config: pytest.Config) -> int | None:
    """Return the number of workers. None leaves it to xdist, which counts the CPUs."""
    counts = list(_pools(Selection(config)).values())
    emulators = (os.cpu_count() or 1) * (None in counts)
    return sum(filter(None, counts)) + emulators if any(counts) else None


def join(worker_input: Mapping[str, Any], jobs: Mapping[str, Job]) -> None:
    table = {test: (job.target.label, repr(job.key)) for test, job in jobs.items()}
    write_atomically(Path(worker_input[SHARED]), json.dumps(table).encode())

    def end_with(controller: int) -> None:
        """End this worker with its controller, or it would hold its device for nobody."""
        while os.getppid() == controller:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=end_with, args=[os.getppid()], daemon=True).start()


class _Scheduler(LoadScopeScheduling):  # type: ignore[misc]
    """A worker gets a job of the board whose devices have the least to do."""

    def __init__(self, config: pytest.Config, log: Any, file: Path, selection: Selection) -> None:
        super().__init__(config, log)
        self._file, self._selection = file, selection
        self._working_on: dict[object, str] = {}

    @functools.cached_property
    def _jobs(self) -> dict[str, list[str]]:
        return json.loads(self._file.read_bytes()) if self._file.exists() else {}

    @functools.cached_property
    def _boards(self) -> dict[str, str]:
        return {job: board for board, job in self._jobs.values()}

    @functools.cached_property
    def _devices(self) -> dict[str, int | None]:
        return _pools(self._selection) if self._jobs else {}

    def _split_scope(self, nodeid: str) -> str:
        return self._jobs[nodeid][1] if nodeid in self._jobs else nodeid

    def _assign_work_unit(self, node: Any) -> None:
        if self._jobs:
            last = self._working_on.pop(node, None)
            busy = [board for other, board in self._working_on.items() if other in self.nodes]

            def load(scope: str) -> tuple[float, bool]:
                """Rank a job by its board's load. On a tie a worker keeps its running twin."""
                board = self._boards.get(scope, "")
                devices = self._devices.get(board) or os.cpu_count() or 1
                return busy.count(board) // devices, board != last

            chosen = min(self.workqueue, key=load)
            self.workqueue.move_to_end(chosen, last=False)
            self._working_on[node] = self._boards.get(chosen, "")
        super()._assign_work_unit(node)


class Controller:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._folder = tempfile.TemporaryDirectory(prefix="hil-")
        self._file = Path(self._folder.name, "jobs.json")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[SHARED] = str(self._file)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> _Scheduler:
        return _Scheduler(config, log, self._file, self._selection)

    def pytest_unconfigure(self) -> None:
        self._folder.cleanup()
