"""Refuses a log whose figures are not fit to be judged or recorded."""

import statistics
from collections.abc import Sequence

from hil.config.job import Job, Purpose
from hil.errors import FarmError
from hil.gate.limits import LatencyBudgets
from hil.gate.metrics import Metric
from hil.logs.frames import Ends, Frames
from hil.measure.dialects.log.figures import LogFigures
from hil.measurement import LogReading, Timing
from hil.store.baselines import baseline_to_replace
from hil.text import counted

_OPEN_START = (
    "the log begins with one of its figures, so that number may lack its first digits. If it is "
    "whole, put a line before it."
)
_OPEN_END = (
    "the log ends in one of its figures, with no line end, so that number may be cut short. If it "
    "is whole, add a line end."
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


def _check_closed(job: Job, open_ends: Ends, layers: str) -> None:
    """Raise FarmError if the log stops where its layers do, and the time matters."""
    has_budget = any(getattr(job.limits.budgets, key) for key in LatencyBudgets.model_fields)
    if open_ends and (has_budget or job.purpose is not Purpose.MEASURE):
        side = "before" if Ends.FIRST in open_ends else "after"
        raise FarmError(
            f"the log's inference of {layers} has no total, and no whole line comes {side} the "
            "layers, so some may be missing. Capture several inferences with a line between them, "
            f"or if the log is complete, put a line with its line end {side} the layers."
        )


def checked_for_cuts(
    job: Job, frames: Frames, figures: LogFigures, *, is_saved: bool
) -> LogFigures:
    """Raise FarmError if a figure that may be cut short would be recorded or held to a limit."""
    is_gated = job.purpose is not Purpose.MEASURE or job.limits.has_budgets
    if frames.may_lack_digits and is_gated:
        raise FarmError(_OPEN_START)
    if frames.may_be_cut and is_saved and is_gated:
        raise FarmError(_OPEN_END)
    if job.purpose is Purpose.JUDGE and job.baseline_path.exists():
        # The gate doubts a sum of other layers than the baseline's.
        return figures
    if frames.open_ends is None or not figures.printing.is_summed:
        return figures
    ops = [layer.op for layer in figures.timing.layers]
    previous = baseline_to_replace(job.baseline_path) if job.purpose is Purpose.RECORD else None
    if previous and [layer.op for layer in previous.layers] == ops:
        return figures
    layers = counted(len(ops), "layer")
    _check_closed(job, frames.open_ends, layers)
    reading = figures.printing.reading or LogReading()
    doubt = {f"whether the model has only {layers}": "the log shows no total to check that by"}
    reading = reading.changed(unjudged=reading.unjudged | doubt)
    return figures._replace(printing=figures.printing.changed(reading=reading))
