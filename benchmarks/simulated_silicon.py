"""The gate, with its second measurement and its retries, on synthetic cycle counts.

Each inference has 0.3% of Gaussian noise, and one in 20 an interrupt of 1% to 20%. Each boot shifts
all of its inferences by 0.2% of Gaussian noise. Each trial has a baseline of its own, recorded with
the same noise.

python benchmarks/simulated_silicon.py
"""

import contextlib
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import goals
from hil.device.base import Device
from hil.errors import FarmError
from hil.farm.devices import Farm
from hil.farm.job import Job
from hil.farm.lease import Lease
from hil.farm.measure import RUNS, Measured, measure_and_confirm
from hil.farm.recovery import Attempts, Journal
from hil.gate.baseline import Baseline
from hil.gate.judge import judge
from hil.gate.verdict import Metric, Status
from hil.measurement import Latency, Measurement
from hil.progress import silent
from hil.project import Project
from hil.units import Unit
from hil.workload.benchmark import model_benchmark

TRIALS = 20_000
JOB = Job(model_benchmark(Path("none")), Project.find().target("esp32s3"))


class Simulated(Farm):
    device = mock.Mock(unit=Unit.CYCLES, is_wired=True, reset=lambda: None)

    @contextlib.contextmanager
    def take(self, *arguments: object, **options: object) -> Iterator[Lease]:
        yield Lease(self.device)


def measured(cycles: float, baseline: Baseline | None) -> tuple[Measurement, bool]:
    """The measurement that stands, and whether it regressed."""

    def work(device: Device, must_load: bool) -> Measured:
        boot = cycles * random.gauss(1, 0.002)
        runs = tuple(
            round(
                boot
                * (random.gauss(1, 0.003) + (random.random() < 0.05) * random.uniform(0.01, 0.2))
            )
            for _ in range(RUNS[Unit.CYCLES])
        )
        names = dict.fromkeys(["benchmark", "board", "runtime", "build_id"], "")
        figures = {"unit": Unit.CYCLES, "latency": Latency(runs=runs)}
        return Measured(Measurement.model_validate(names | figures), {})

    def regressions(measurement: Measurement) -> set[Metric]:
        verdicts = judge(measurement, baseline, JOB.tuning.tolerance, JOB.tuning.budget)
        return {metric for metric in verdicts if verdicts[metric].status is Status.REGRESSED}

    attempts = Attempts(Simulated(), JOB, Journal(), silent)
    measurement = measure_and_confirm(attempts, work, regressions).measurement
    return measurement, bool(regressions(measurement))


def main() -> None:
    random.seed(0)
    for slowdown in (0, 0.015, 0.02):
        outcomes: Counter[str] = Counter()
        for _ in range(TRIALS):
            try:
                baseline = Baseline.of(measured(1e7, None)[0])
                is_red = measured(1e7 * (1 + slowdown), baseline)[1]
                outcomes["regressed" if is_red else "passed"] += 1
            except FarmError:
                outcomes["farm error"] += 1
        print(f"{slowdown:.1%} slower, {TRIALS:,} trials: {dict(outcomes)}")
        if not slowdown:
            goals.at_most("false alarms in 1,000", 1000 * (1 - outcomes["passed"] / TRIALS), 1)
    goals.at_least("percent caught", 100 * outcomes["regressed"] / TRIALS, 99)


if __name__ == "__main__":
    goals.run(main)
