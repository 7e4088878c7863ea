"""What a command costs."""

import os
import subprocess
import time
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of its largest process."""


def cost(
    command: Sequence[str | Path], cwd: Path | None = None, statuses: Container[int] = (0,)
) -> Cost:
    """It must end with one of `statuses`."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL) as process:
        _, ending, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(ending)) not in statuses:
        raise subprocess.CalledProcessError(code, command)
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1000)
