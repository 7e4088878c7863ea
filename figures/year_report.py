"""`hil report` on a year of synthetic nights: 20 boards, 10 benchmarks, 7,300 runs.

Each board writes a record a night. Five more nights are then added, in turns with an earlier
commit, which has a year of its own.

python figures/year_report.py [COMMIT]
"""

import datetime
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from everyday_speed import LAST_RELEASE
from playwright.sync_api import sync_playwright

import goals
import scratch
from hil.gate.baseline import Baseline
from hil.gate.judge import judge
from hil.gate.limits import Limits
from hil.measurement import Latency
from hil.store.record import write_run
from hil.store.result import Result
from hil.store.run import Run
from hil.units import Unit
from timing import Cost, cost

BOARDS, BENCHMARKS, NIGHTS, LATER = 20, 10, 365, 5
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
    verdicts = judge(now, baseline, Limits())
    return real.model_copy(
        update={"measurement": now, "baseline": baseline, "verdicts": verdicts, **names}
    )


def write_night(night: int, source: Result, runs: Path) -> None:
    for board in range(BOARDS):
        results = tuple(result_on(night, board, at, source) for at in range(BENCHMARKS))
        run = Run(
            id=f"night-{night}-board-{board}",
            started=START + datetime.timedelta(night),
            seconds=1,
            runner=f"runner-{board}",
            hil_version="0",
            commit=f"{night:04x}" * 10,
            passed=not any(result.fails(strict=False) for result in results),
            results=results,
        )
        write_run(run, runs)


def report(words: Sequence[str], folder: Path) -> Cost:
    return cost([*words, sys.executable, "-m", "hil", "report"], folder)


def add_night(words: Sequence[str], folder: Path, night: Path) -> Cost:
    for record in night.iterdir():
        record.rename(folder / "reports/runs" / record.name)
    return report(words, folder)


def use_index(index: Path) -> None:
    """Time Chromium from opening the index to having filtered it."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        start = time.perf_counter()
        page.goto(index.as_uri())
        page.select_option("#filter [name=board]", "board-7")
        count = page.inner_text("#filter span")
        seconds = time.perf_counter() - start
        spent = {x["name"]: x["value"] for x in session.send("Performance.getMetrics")["metrics"]}
    assert count == f"{NIGHTS + LATER} of {(NIGHTS + LATER) * BOARDS:,} runs"
    name = f"the index opened and filtered, seconds ({spent['TaskDuration']:.2f} of CPU time)"
    goals.at_most(name, seconds, 1)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        scratch.earlier_hil(sys.argv[1] if sys.argv[1:] else LAST_RELEASE) as earlier,
    ):
        sides, wholes = [], []
        for at, hil in enumerate([["env"], earlier]):
            folder = Path(name, f"project{at}")
            words = [*hil, f"HIL_CACHE={folder}/cache"]
            writer = Path(__file__).with_name("year_of_runs.py")
            cost([*words, sys.executable, writer, folder, str(LATER)])
            sides.append((words, folder))
            wholes.append(report(words, folder))
        goals.at_most("the whole site, seconds", wholes[0].seconds, 20)
        nights = [
            [add_night(words, folder, folder / f"later{at}") for words, folder in sides]
            for at in range(LATER)
        ]
        now, before = (statistics.median(night[at].seconds for night in nights) for at in (0, 1))
        goals.at_most("the next night, seconds", now, 3)
        goals.at_most(f"the next night, {now:.2f} s against {before:.2f} s", now / before, 0.5)
        goals.at_most("megabytes of memory", max(wholes[0].megabytes, nights[0][0].megabytes), 1000)
        runs, site = (Path(name, "project0/reports", part) for part in ("runs", "html"))
        assert all((site / f"{record.name}.html").is_file() for record in runs.iterdir())
        use_index(site / "index.html")
        goals.at_most("megabytes of the page", (site / "latest.html").stat().st_size / 1e6, 10)
        print(f"megabytes of the site: {sum(x.stat().st_size for x in site.iterdir()) / 1e6:.0f}")


if __name__ == "__main__":
    goals.run(main)
