"""The verdicts on the time of all the calls: the slowest, the mean, and set-up."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from hil.gate.baseline import Baseline, timed_samples
from hil.gate.comparison import Comparison, decide
from hil.gate.functions import function_causes
from hil.gate.limits import Tolerance
from hil.gate.metrics import Metric
from hil.gate.verdict import Status, Unjudged, Verdict
from hil.measurement import UNMEASURED_CONSTRUCTORS, Measurement, Peak
from hil.units import Unit

SET_UP_SHARE = 0.05
"""Set-up may grow by this share of the time from the start to the first result."""
NOISY_SHARE = 0.02
"""The least tolerance for figures of single calls on a device whose counts are not exact."""
SINGLE_SHARE = 0.25
"""The least tolerance for a call that cannot be repeated, which no usual interrupt reaches."""
PROFILED_SHARE = 0.01
"""The slowest sample has a profile of its own if its time is so far from the latency."""
_LEAST_CHANGE = {Unit.INSTRUCTIONS: 16}
_LEAST_NOISY_CHANGE = 200
_WHAT = "the slowest sample, set-up, the samples' stack and heap, and how far outputs move"


def needs_own_profile(measurement: Measurement) -> bool:
    worst, latency = measurement.worst, measurement.latency.median
    return bool(worst and abs(worst.time.value - latency) > PROFILED_SHARE * latency)


def for_single_calls(tolerance: Tolerance, measurement: Measurement) -> Tolerance:
    """Widen a tolerance of the latency, which is a median, to suit the time of single calls."""
    least = _LEAST_CHANGE.get(measurement.unit, _LEAST_NOISY_CHANGE)
    return tolerance.at_least(max(least, measurement.latency.resolution), least_share(measurement))


def least_share(measurement: Measurement) -> float:
    """Return the share by which a single call may differ through no fault of the code's."""
    if measurement.worst and measurement.worst.is_single:
        return SINGLE_SHARE
    return 0 if measurement.unit is Unit.INSTRUCTIONS else NOISY_SHARE


def judge_peak(
    comparison: Comparison,
    before: Peak | None,
    now: Peak,
    baseline: Baseline | None,
    measurement: Measurement,
) -> Verdict:
    """Judge the most that a call took. A run that leaves samples out has not improved on it."""
    if before is None or baseline is None:
        comparison = replace(comparison, tolerance=None)
    else:
        comparison = replace(comparison, before=before.value)
    was = f"; at the baseline it was {before.at}" if before and before.at != now.at else ""
    superlative = "slowest" if comparison.metric is Metric.LATENCY else "largest"
    verdict = decide(replace(comparison, basis=f"the {superlative} is {now.at}{was}"))
    if verdict.status is Status.IMPROVED and not has_all_samples(measurement, baseline):
        return Verdict(metric=comparison.metric, status=Status.PASSED)
    is_new = baseline is not None and not baseline.has_timed(now)
    if verdict.status is Status.REGRESSED and is_new and not verdict.over_budget:
        reason = f"{now.at} takes {comparison.show(now.value)}, which is more than any that the "
        return decide(replace(comparison, obstacle=f"{reason}baseline has measured"))
    return verdict


def has_all_samples(measurement: Measurement, baseline: Baseline | None) -> bool:
    if measurement.worst and measurement.worst.is_single:
        # A log does not say which inputs it is of.
        return False
    stored = baseline.timed_samples.split() if baseline else ()
    return set(stored) <= set(timed_samples(measurement).split())


def _profile_causes(baseline: Baseline, measurement: Measurement) -> list[str]:
    now = measurement.worst_functions if needs_own_profile(measurement) else measurement.functions
    if measurement.functions and not now:
        return ["no function can be named, because that call was not slow when it ran alone"]
    before = baseline.worst_functions or baseline.functions
    return function_causes(baseline.changed(functions=before), measurement.changed(functions=now))


def judge_calls(
    measurement: Measurement, baseline: Baseline | None, tolerance: Tolerance | None, whole: Verdict
) -> Iterator[Verdict]:
    """Yield the verdicts that say more than `whole`, the one on the seeded input, does.

    `baseline` is None if there is none that counts as this device does.
    """
    now, before, unit = measurement.worst, baseline.worst if baseline else None, measurement.unit
    if now is None or tolerance is None:
        return
    compare = partial(Comparison, Metric.LATENCY, unit)
    limit = for_single_calls(tolerance, measurement)
    of_slowest = compare(now.time.value, whole.budget, limit, name="the worst latency")
    if baseline:
        of_slowest = replace(of_slowest, explain=lambda _: _profile_causes(baseline, measurement))
    was = before.time if before else None
    slowest = judge_peak(of_slowest, was, now.time, baseline, measurement)
    if adds_to(slowest, whole):
        yield slowest
    if not (baseline and before):
        return

    if now.mean and before.mean and baseline.timed_samples == timed_samples(measurement):
        of_mean = limit if now.is_exact else limit.at_least(0, NOISY_SHARE)
        name = "the samples' mean latency"
        mean = decide(compare(now.mean, None, of_mean, before.mean, name=name))
        if adds_to(mean, whole) and adds_to(mean, slowest):
            yield mean
    if now.set_up is None and before.set_up is not None:
        passed = Verdict(metric=Metric.LATENCY, status=Status.PASSED)
        yield passed.with_gap("set-up", "the baseline has it, and this run does not")
    if now.set_up is None or before.set_up is None:
        return
    least = max(SET_UP_SHARE, limit.relative) * (before.set_up + (baseline.latency or 0))
    of_set_up = Tolerance.model_construct(relative=0, absolute=max(limit.absolute, round(least)))
    basis = "that is the time of constructors, `init` and a reset, and the first call's extra"
    basis = "" if measurement.reading else basis
    yield decide(compare(now.set_up, None, of_set_up, before.set_up, name="set-up", basis=basis))


def adds_to(part: Verdict, whole: Verdict) -> bool:
    """Say whether a verdict tells what another does not, as a much larger change does."""
    if (part.status, part.over_budget) != (whole.status, whole.over_budget):
        return part.status is not Status.IMPROVED or whole.status is Status.PASSED
    if part.over_budget:
        return (part.value or 0) > (1 + PROFILED_SHARE) * (whole.value or 0)
    own, other = (abs((x.value or 0) - (x.baseline or 0)) for x in (part, whole))
    return part.status is Status.REGRESSED and own > 2 * other


def unmeasured_constructors(measurement: Measurement) -> list[Unjudged]:
    """List the libraries whose constructors are in no figure of set-up."""
    if not (libraries := measurement.provenance.get(UNMEASURED_CONSTRUCTORS)):
        return []
    reason = "on this chip, ESP-IDF runs them before hil can measure. Use ESP-IDF 5.3 or later"
    return [Unjudged(what=f"the constructors of {libraries}", reason=reason, asked=True)]


def unmeasured(measurement: Measurement, baseline: Baseline | None) -> list[Unjudged]:
    """Say in one line what an earlier hil's baseline or harness leaves out of the gate."""
    if measurement.lacks_costs:
        reason = (
            "the image has the harness of an earlier hil, which measures only the seeded input. "
            "Renew your copy of firmware/, or run `hil export-harness --force DIR`"
        )
        what, is_lost = "the samples' time, stack and heap", baseline and baseline.worst
        return [Unjudged(what=what, reason=reason, asked=not is_lost)]
    if measurement.worst and baseline and not baseline.worst:
        reason = "the baseline is of an earlier hil. Record it again to gate them"
        what = "the slowest run and set-up" if measurement.reading else _WHAT
        return [Unjudged(what=what, reason=reason, asked=True)]
    return []
