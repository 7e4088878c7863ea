"""Unchanged emulator runs of the shipped benchmarks, while every core is kept busy.

python figures/false_alarms.py [runs]
"""

import contextlib
import os
import subprocess
import sys
from collections import Counter

import goals
import hil
from hil.system import process
from hil.system.paths import SHIPPED

SUITES = ["keyword", "person_detection"]


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    outcomes: Counter[tuple[str, str, float | None]] = Counter()
    with contextlib.ExitStack() as held:
        for _ in range(os.cpu_count() or 1):
            spin = [sys.executable, "-c", "while True: pass"]
            held.enter_context(process.spawn(spin, stdout=subprocess.DEVNULL))
        for at in range(runs):
            result = hil.run_benchmark(SHIPPED / "suites" / SUITES[at % 2], samples=4)
            latency = result.measurement.latency.median if result.measurement else None
            outcomes[result.benchmark, result.outcome, latency] += 1
    for (name, outcome, ticks), count in outcomes.items():
        print(f"{name}: {outcome} {count} times, with {ticks} instructions")
    alarms = sum(count for (_, outcome, _), count in outcomes.items() if outcome != "passed")
    goals.at_most("runs that did not pass", alarms, 0)


if __name__ == "__main__":
    goals.run(main)
