"""How much of this computer is free."""

import contextlib
import os
from pathlib import Path

import psutil

_GLANCE_SECONDS = 0.1
_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def idle_cores() -> int:
    """Count the idle cores that this process may use, within its container's quota."""
    loads = psutil.cpu_percent(_GLANCE_SECONDS, percpu=True)
    own = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(loads))
    idle: float = sum(1 - load / 100 for core, load in enumerate(loads) if core in own)
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, _QUOTA.read_text().split())
        idle = min(idle, quota / period)
    return round(idle)
