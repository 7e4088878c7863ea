"""Refuses a log whose times are not fit to be judged or recorded."""

import statistics
from collections.abc import Sequence

from hil.config.job import Job, Purpose
from hil.errors import FarmError
from hil.gate.metrics import Metric
from hil.measurement import (
    Timing,
)


def _last_stretch(runs: Sequence[float], allowed: float) -> Sequence[float]:
    """Return the last runs, if they are a minority whose times all differ from all before them."""
    middle = statistics.median(runs)
    side = 1 if runs[-1] > middle else -1
    start = len(runs)
    while start and side * (runs[start - 1] - middle) > allowed:
        start -= 1
    if len(runs) - start < 2:
        return ()
    # Earlier runs of that length show interrupts, but for the first, which is often the slowest.
    nearest = min(side * ticks for ticks in runs[start:])
    return () if any(side * ticks >= nearest for ticks in runs[1:start]) else runs[start:]


def check_steady(job: Job, timing: Timing) -> None:
    """Raise FarmError if the runs to be judged are not all of one model in one firmware."""
    latency, unit = timing.latency, timing.unit
    try:
        job.check_steady(latency, unit)
    except FarmError as error:
        raise FarmError(f"{error} The log may also hold two models, or two boots.") from None
    tolerance = job.limits.tolerance(Metric.LATENCY, unit)
    if job.purpose is Purpose.MEASURE or not (tolerance and latency.runs):
        return
    allowed = max(tolerance.allowance(latency.median), latency.resolution)
    if last := _last_stretch(latency.runs, allowed):
        raise FarmError(
            f"the log's last {len(last):,} runs take {statistics.median(last):,.0f} {unit}, and "
            f"those before them {latency.median:,.0f}. If a terminal has appended one boot to "
            "another, keep only the last."
        )
