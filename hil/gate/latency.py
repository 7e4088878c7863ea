"""The verdict on time: that of a whole inference, of each stage, and of the estimate."""

import statistics
from dataclasses import replace
from functools import partial

from hil.errors import FarmError
from hil.gate import causes, worst
from hil.gate.baseline import Baseline
from hil.gate.comparison import Comparison, decide, unless_omitted
from hil.gate.functions import function_causes, profile_remarks, slower_functions
from hil.gate.limits import Budgets, LatencyBudgets, Limits, Tolerance
from hil.gate.metrics import Metric
from hil.gate.verdict import Part, Status, Unjudged, Verdict
from hil.measurement import CPU_ESTIMATOR, VELA, Latency, Measurement, StageResult
from hil.units import Unit

_LEAST_STAGE_CHANGE = {Unit.INSTRUCTIONS: 16, Unit.CYCLES: 2000, Unit.MICROSECONDS: 5}
"""A stage of a few ticks moves by more than its share of them, with the stopwatch or a cache."""
_ESTIMATE_KEY = "budget.estimated_ms"
_UNESTIMATED = {
    True: "this board has no [timing]. Use a twin, or give that to a board that extends this one",
    False: "only an emulator's time is estimated",
}
"""Why no estimate is due, by whether the device counts instructions."""


def judge_latency(measurement: Measurement, baseline: Baseline | None, limits: Limits) -> Verdict:
    """Judge the whole and each stage. A stage that regressed is not excused by a faster one."""
    unused = measurement.reading.unjudged if measurement.reading else {}
    gaps = [Unjudged(what=what, reason=reason, asked=True) for what, reason in unused.items()]
    gaps += worst.unmeasured_constructors(measurement)
    if not measurement.latency.runs:
        return _untimed(measurement, baseline, limits.budgets).with_unjudged(gaps)

    check_scatter(measurement.latency, measurement.unit, limits)
    whole = _whole(measurement, baseline, limits)
    is_comparable = baseline and not Metric.LATENCY.obstacle(baseline, measurement)
    alike = baseline if is_comparable and whole.compared is None else None
    tolerance = limits.tolerance(Metric.LATENCY, measurement.unit)
    of_calls = list(worst.judge_calls(measurement, alike, tolerance, whole))
    of_stages = [_stage(stage, measurement, alike, limits) for stage in measurement.stages]
    verdict = whole.with_parts([*of_calls, *of_stages])
    of_stages_only = {x.status for x in of_stages} - {x.status for x in (whole, *of_calls)}
    if baseline and is_comparable and Status.REGRESSED in of_stages_only:
        # The change of the whole would name the wrong functions.
        details = (*verdict.details, *slower_functions(baseline, measurement))
        verdict = verdict.changed(details=details)
    verdict = verdict.with_unjudged(_absent_stages(measurement, baseline, limits))
    verdict = verdict.with_unjudged(worst.unmeasured(measurement, baseline))
    return judge_estimate(verdict, measurement, limits.budgets.estimated_ms).with_unjudged(gaps)


def check_scatter(latency: Latency, unit: Unit, limits: Limits) -> None:
    """Raise FarmError if the runs are too scattered for the tolerance that holds."""
    tolerance = limits.tolerance(Metric.LATENCY, unit)
    if tolerance is None:
        return
    allowed = max(tolerance.allowance(latency.median), latency.resolution)
    if latency.spread > allowed:
        raise FarmError(
            f"the runs are too scattered to judge: their middle half spans {latency.spread:,.0f} "
            f"{unit}, and the tolerance is {allowed:,.0f}. "
            "Look for interrupts or an unsteady clock."
        )


def _step(now: Latency, before: float | None) -> float:
    """Allow one step of a coarse log, unless the baseline is known to be below its first step."""
    return 0 if before and before < now.resolution <= now.min else now.resolution


def _for_the_whole(tolerance: Tolerance, now: Latency, baseline: Baseline | None) -> Tolerance:
    """Widen a tolerance by a log's step, and by what rounding may have done to the baseline."""
    before = baseline.latency if baseline else None
    has_fractions = any(ticks % 1 for ticks in (*now.runs, now.median))
    if baseline and baseline.omissions.is_rounded and has_fractions:
        rounding = max(0.5, abs(now.median - round(statistics.median(map(round, now.runs)))))
        tolerance = tolerance.at_least(tolerance.allowance(before or 0) + rounding)
    return tolerance.at_least(_step(now, before))


def _untimed(now: Measurement, baseline: Baseline | None, budgets: Budgets) -> Verdict:
    """Judge a result that has no time, which is right only if nothing expects a time."""
    budget, idle = _budget(now, budgets)
    is_expected = (baseline and baseline.latency is not None) or budget is not None or idle
    why = now.unestimated if now.is_only_compiled else "this log times no inference"
    gaps = []
    if is_expected or (now.is_only_compiled and budgets.estimated_ms is not None):
        gaps = [Unjudged(what="latency", reason=f"it has a baseline or a budget, but {why}")]
    elif now.is_only_compiled:
        gaps = [Unjudged(what="latency", reason=why, asked=True)]
    return Verdict(metric=Metric.LATENCY, status=Status.NOT_APPLICABLE).with_unjudged(gaps)


def _budget(
    measurement: Measurement, budgets: LatencyBudgets, whose: str = ""
) -> tuple[float | None, list[Unjudged]]:
    """Return the tightest budget in the device's ticks, and list those that are in other units."""
    unit, rate, stream = measurement.unit, measurement.tick_rate, measurement.stream
    ticks_in_one = {
        "latency_instructions": 1 if unit is Unit.INSTRUCTIONS else None,
        "latency_cycles": 1 if unit is Unit.CYCLES else None,
        "latency_ms": rate / 1000 if rate else None,
        "stride_share": rate * stream.stride if rate and stream and unit.is_of_silicon else None,
    }
    in_ticks, gaps = [], []
    for key, ticks in ticks_in_one.items():
        budget = getattr(budgets, key, None)
        if budget is not None and ticks is not None:
            in_ticks.append(budget * ticks)
        elif budget is not None:
            lacks_stream = key == "stride_share" and not stream
            reason = "no stream has run" if lacks_stream else f"this device counts {unit}"
            gaps.append(Unjudged(what=f"budget.{key}{whose}", reason=reason, asked=True))
    return min(in_ticks, default=None), gaps


def _whole(measurement: Measurement, baseline: Baseline | None, limits: Limits) -> Verdict:
    unit, latency = measurement.unit, measurement.latency
    budget, gaps = _budget(measurement, limits.budgets)
    tolerance = limits.tolerance(Metric.LATENCY, unit)
    if tolerance:
        tolerance = _for_the_whole(tolerance, latency, baseline)
    else:
        reason = "this computer's time is gated only by a tolerance under [board.host]"
        gaps.append(Unjudged(what="latency", reason=reason, asked=True))
    comparison = Comparison(Metric.LATENCY, unit, latency.median, budget, tolerance)
    if baseline and baseline.latency is not None and (tolerance or budget is not None):
        comparison = _with_baseline(comparison, measurement, baseline)
    share = measurement.stride_share
    if share and measurement.stream:
        stride = f"{1000 * measurement.stream.stride:g} ms"
        basis = f"the slowest inference takes {share:.1%} of the stride of {stride}"
        basis = "; ".join(filter(None, [basis, comparison.basis]))
        comparison = replace(comparison, basis=basis, is_basis_news=True)
    return decide(comparison).with_unjudged(gaps)


def _with_baseline(alone: Comparison, measurement: Measurement, baseline: Baseline) -> Comparison:
    obstacle = Metric.LATENCY.obstacle(baseline, measurement)
    if obstacle := obstacle or _other_estimator(alone, measurement, baseline):
        return replace(alone, obstacle=obstacle)
    hidden = causes.hidden_slowdowns(baseline, measurement)
    return replace(
        alone,
        before=baseline.latency,
        now=_on_a_repeated_input(measurement, baseline, alone.tolerance),
        explain=partial(_explain, baseline, measurement),
        basis=hidden,
        is_basis_news=bool(hidden),
    )


def _other_estimator(alone: Comparison, measurement: Measurement, baseline: Baseline) -> str:
    """Say that an estimate may have moved only because another tool has made it."""
    then, now, before = baseline.provenance, measurement.provenance, baseline.latency or 0
    if alone.tolerance and abs(alone.value - before) <= alone.tolerance.allowance(before):
        return ""
    for tool in (x for x in (VELA, CPU_ESTIMATOR) if x in then and x in now and then[x] != now[x]):
        return (
            f"the estimate has moved from {before:,} to {alone.value:,} cycles, but so has its "
            f"maker ({tool} {then[tool]} -> {now[tool]}). Record the baseline again"
        )
    return ""


def _on_a_repeated_input(
    measurement: Measurement, baseline: Baseline, tolerance: Tolerance | None
) -> int | None:
    """Return the time of a repeated input, if a baseline with no worst case holds that."""
    repeated = measurement.worst.shortcut if measurement.worst and not baseline.worst else None
    if repeated is None or tolerance is None or baseline.latency is None:
        return None
    is_same = abs(repeated - baseline.latency) <= tolerance.allowance(baseline.latency)
    return repeated if is_same else None


def _explain(baseline: Baseline, measurement: Measurement, change: float) -> list[str]:
    return [
        *function_causes(baseline, measurement),
        *causes.layer_causes(baseline, measurement, change),
        *causes.kind_causes(baseline, measurement, change),
        *profile_remarks(baseline, measurement),
    ]


def _explain_stage(name: str, baseline: Baseline, now: Measurement, change: float) -> list[str]:
    old, new = (
        tuple(layer for layer in side.layers if layer.op.partition("/")[0] == name)
        for side in (baseline, now)
    )
    return causes.layer_causes(baseline.changed(layers=old), now.changed(layers=new), change)


def _stage_tolerance(stage: StageResult, unit: Unit, limits: Limits) -> Tolerance | None:
    own = (limits.tolerances.stages or {}).get(stage.name)
    if own and own.latency:
        return own.latency
    least = max(_LEAST_STAGE_CHANGE.get(unit, 0), stage.latency.spread)
    of_whole = limits.tolerance(Metric.LATENCY, unit)
    return of_whole and of_whole.at_least(least)


def _stage(
    stage: StageResult, measurement: Measurement, baseline: Baseline | None, limits: Limits
) -> Verdict:
    """Judge a stage on the seeded input, and then on the sample that it takes longest on."""
    name, unit = f"stage {stage.name}", measurement.unit
    budgets = (limits.budgets.stages or {}).get(stage.name, LatencyBudgets())
    budget, gaps = _budget(measurement, budgets, f" of {name}")
    tolerance = _stage_tolerance(stage, unit, limits)
    # With no baseline, the verdict on the whole says that there is nothing to compare with.
    seeded = Comparison(Metric.LATENCY, unit, stage.latency.median, budget, None, name=name)
    if baseline:
        before = baseline.stage_ticks.get(stage.name)
        widened = tolerance and tolerance.at_least(_step(stage.latency, before))
        explain = partial(_explain_stage, stage.name, baseline, measurement)
        seeded = replace(seeded, before=before, tolerance=widened, explain=explain)
    verdict = unless_omitted(decide(seeded), baseline).with_unjudged(gaps)
    peak = measurement.worst.stages.get(stage.name) if measurement.worst else None
    if peak is None:
        return verdict
    limit = tolerance and worst.for_single_calls(tolerance, measurement)
    name = f"the worst latency of {name}"
    comparison = Comparison(Metric.LATENCY, unit, peak.value, budget, limit, name=name)
    was = baseline.worst.stages.get(stage.name) if baseline and baseline.worst else None
    slowest = worst.judge_peak(comparison, was, peak, baseline, measurement)
    return verdict.with_parts([slowest]) if worst.adds_to(slowest, verdict) else verdict


def _absent_stages(now: Measurement, baseline: Baseline | None, limits: Limits) -> list[Unjudged]:
    """List the stages that a baseline or a limit expects, and that did not run."""
    names = {stage.name for stage in now.stages}
    gone = set(baseline.stage_ticks if baseline else ()) - names
    reason = "the baseline has it, and this run does not"
    gaps = [Unjudged(what=f"stage {name}", reason=reason) for name in sorted(gone)]
    if now.reading:
        limited = {*(limits.tolerances.stages or ()), *(limits.budgets.stages or ())}
        reason = "it has a tolerance or a budget, but the log has no such stage"
        gaps += [Unjudged(what=f"stage {x}", reason=reason) for x in sorted(limited - gone - names)]
    return gaps


def judge_estimate(verdict: Verdict, measurement: Measurement, budget: float | None) -> Verdict:
    """Return the verdict on latency, with what the budget says of the estimate."""
    estimate = measurement.estimate
    if budget is None:
        return verdict
    if estimate is None:
        reason = measurement.unestimated or _UNESTIMATED[measurement.unit is Unit.INSTRUCTIONS]
        return verdict.with_gap(_ESTIMATE_KEY, reason, asked=not measurement.unestimated)
    figures = str(estimate)
    if measurement.worst and worst.needs_own_profile(measurement):
        # The estimate is of the seeded input, and a budget is for the slowest.
        scale = measurement.longest / measurement.latency.median
        estimate = estimate.changed(cycles=round(estimate.cycles * scale))
        figures = f"{estimate} for {measurement.worst.time.at}" if scale > 1 else figures
    figures += f"; {_ESTIMATE_KEY} is {budget:g}"
    status = Status.REGRESSED if estimate.ms > budget else Status.PASSED
    part = Part(name="estimated time", status=status, value=estimate.ms, budget=budget, unit="ms")
    verdict = verdict.changed(parts=(*verdict.parts, part))
    if status is Status.REGRESSED:
        over = Verdict(
            metric=Metric.LATENCY,
            status=Status.REGRESSED,
            over_budget=True,
            summary=f"latency is over its budget ({figures})",
            details=(estimate.basis,),
        )
        return verdict.with_parts([over])
    if estimate.ms_high > budget:
        reason = f"the figure is within it, but the real time may not be ({figures})"
        return verdict.with_gap(f"{_ESTIMATE_KEY} on silicon", reason, asked=True)
    return verdict
