"""`hil report` on half a year and on a year of synthetic nights: 20 boards, 10 benchmarks.

Each board writes a record a night. The last night's results are copies of a real one, with its
samples and its log; to spare the disk, earlier ones keep only the figures and four layers.

python figures/year_report.py
"""

import datetime
import random
import sys
import tempfile
from pathlib import Path

import goals
import hil
from hil.gate.baseline import Baseline
from hil.gate.judge import judge
from hil.gate.limits import Budgets, Tolerances
from hil.measurement import Latency
from hil.store.record import write_run
from hil.store.result import Result
from hil.store.run import Run
from hil.system.paths import SHIPPED
from hil.units import Unit
from timing import cost

BOARDS, BENCHMARKS, NIGHTS = 20, 10, 365
START = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)


def result_on(night: int, board: int, benchmark: int, real: Result) -> Result:
    """Noisy, with an accepted step a quarter. One series in ten drifts, and one in 20 ends red."""
    assert real.measurement is not None
    series = board * BENCHMARKS + benchmark
    accepted = round(real.measurement.latency.median * 1.03 ** ((night + series) // 90))
    factor = random.gauss(1, 0.001) + (series % 10 == 1) * 8e-5 * ((night + series) % 90)
    factor += 0.05 * (series % 20 == 0 and night > NIGHTS - 4)
    names = {"board": f"board-{board}", "benchmark": f"benchmark-{benchmark}"}
    changes = {"unit": Unit.CYCLES, "clock_hz": 240_000_000, **names}
    before, now = (
        real.measurement.model_copy(update=changes | {"latency": Latency(runs=(ticks,))})
        for ticks in (accepted, round(accepted * factor))
    )
    baseline = Baseline.of(before)
    verdicts = judge(now, baseline, Tolerances(), Budgets())
    return real.model_copy(
        update={"measurement": now, "baseline": baseline, "verdicts": verdicts, **names}
    )


def main() -> None:
    random.seed(0)
    real = hil.run_benchmark(SHIPPED / "suites/person_detection")
    full = real.measurement
    assert full is not None
    less = {"samples": full.samples[:2], "layers": full.layers[:4], "provenance": {}}
    light = full.model_copy(update=less | {"flash_symbols": {}, "ram_symbols": {}})
    early = real.model_copy(update={"measurement": light, "serial_log": b""})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for nights in (range(NIGHTS // 2, NIGHTS), range(NIGHTS // 2)):
            for night, board in ((night, board) for night in nights for board in range(BOARDS)):
                source = real if night == NIGHTS - 1 else early
                run = Run(
                    id=f"night-{night}-board-{board}",
                    started=START + datetime.timedelta(night),
                    seconds=1,
                    runner=f"runner-{board}",
                    hil_version="0",
                    commit=f"{night:04x}" * 10,
                    passed=True,
                    results=tuple(result_on(night, board, at, source) for at in range(BENCHMARKS)),
                )
                write_run(run, folder / "reports/runs")
            count = len(list(folder.glob("reports/runs/*"))) * BENCHMARKS
            seconds, megabytes = cost([sys.executable, "-m", "hil", "report"], folder)
            page = (folder / "reports/html/latest.html").stat().st_size / 1e6
            print(f"{count:,} measurements:")
            goals.at_most("seconds", seconds, 10)
            goals.at_most("megabytes of memory", megabytes, 1000)
            goals.at_most("megabytes of the page", page, 10)


if __name__ == "__main__":
    goals.run(main)
