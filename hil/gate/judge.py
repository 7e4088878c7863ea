"""From a measurement, a baseline and limits to verdicts."""

from collections.abc import Collection
from dataclasses import replace

from hil.errors import FarmError
from hil.gate import causes
from hil.gate.baseline import Baseline
from hil.gate.comparison import Comparison, decide
from hil.gate.limits import Budgets, Tolerance, Tolerances, default_tolerances
from hil.gate.metrics import PLAIN, Metric
from hil.gate.plain import judge_figure
from hil.gate.quality import judge_quality
from hil.gate.verdict import Status, Unjudged, Verdict
from hil.measurement import Latency, Measurement
from hil.text import counted, some_of
from hil.units import Unit


def judge(
    measurement: Measurement,
    baseline: Baseline | None,
    tolerances: Tolerances,
    budgets: Budgets,
    may_lack: Collection[Metric] = (),
) -> dict[Metric, Verdict]:
    """Give each metric a verdict, which also lists what it could not judge.

    `may_lack` has the metrics that the user has agreed to go without in this run. Raises FarmError
    when the runs are too scattered for a latency verdict to mean anything.
    """
    limits = default_tolerances(measurement.unit).overridden_by(tolerances)
    limit = latency_tolerance(measurement.latency, measurement.unit, tolerances)
    found = {
        Metric.LATENCY: _latency(measurement, baseline, limit, budgets),
        Metric.ACCURACY: judge_quality(
            measurement, baseline, tolerances, budgets, Metric.ACCURACY in may_lack
        ),
        Metric.OUTPUTS: judge_outputs(measurement, baseline),
        **{
            m: judge_figure(m, measurement, baseline, limits, budgets, m in may_lack) for m in PLAIN
        },
    }
    verdicts = {metric: found[metric] for metric in Metric}
    for metric in (*PLAIN, Metric.OUTPUTS):
        verdict = verdicts[metric]
        if getattr(tolerances, metric) and verdict.status is Status.NOT_APPLICABLE:
            reason = "it has a tolerance, but this run does not measure it"
            gap = Unjudged(what=metric.noun, reason=reason, asked=metric in may_lack)
            verdicts[metric] = verdict.with_unjudged([gap])
    changes = causes.what_changed(baseline, measurement) if baseline else []
    context = (f"what changed: {'; '.join(changes) or 'nothing that hil records'}",)
    return {
        metric: verdict.changed(details=verdict.details + context)
        if baseline and verdict.status in (Status.REGRESSED, Status.IMPROVED)
        else verdict
        for metric, verdict in verdicts.items()
    }


def latency_tolerance(latency: Latency, unit: Unit, given: Tolerances) -> Tolerance | None:
    """Return the tolerance that holds. Raises FarmError if the runs are too scattered for it."""
    tolerance = given.latency or default_tolerances(unit).latency
    if tolerance and tolerance.absolute < latency.resolution:
        tolerance = tolerance.changed(absolute=latency.resolution)
    if tolerance and latency.spread > (allowed := tolerance.allowance(latency.median)):
        raise FarmError(
            f"the runs are too scattered to judge: their middle half spans {latency.spread:,.0f} "
            f"{unit}, and the tolerance is {allowed:,.0f}. "
            "Look for interrupts or an unsteady clock."
        )
    return tolerance


def _latency_budgets(measurement: Measurement, budgets: Budgets) -> dict[str, float | None]:
    """Return each budget that is set in the device's ticks, or None if it is in another unit."""
    unit, rate, stream = measurement.unit, measurement.tick_rate, measurement.stream
    ticks_in_one = {
        "latency_instructions": 1 if unit is Unit.INSTRUCTIONS else None,
        "latency_cycles": 1 if unit is Unit.CYCLES else None,
        "latency_ms": rate / 1000 if rate else None,
        "stride_share": rate * stream.stride if rate and stream and unit is Unit.CYCLES else None,
    }
    return {
        key: ticks and budget * ticks
        for key, ticks in ticks_in_one.items()
        if (budget := getattr(budgets, key)) is not None
    }


def _clock(unit: Unit, clock_hz: int | None) -> str:
    return f"{unit} at {clock_hz / 1e6:g} MHz" if clock_hz else unit


def _latency(
    measurement: Measurement,
    baseline: Baseline | None,
    tolerance: Tolerance | None,
    budgets: Budgets,
) -> Verdict:
    limits = _latency_budgets(measurement, budgets)
    budget = min((limit for limit in limits.values() if limit is not None), default=None)
    reasons = dict.fromkeys(limits, f"this device counts {measurement.unit}")
    reasons |= {} if measurement.stream else {"stride_share": "no stream has run"}
    gaps = [
        Unjudged(what=f"budget.{key}", reason=reasons[key], asked=True)
        for key, limit in limits.items()
        if limit is None
    ]
    if tolerance is None:
        reason = "this computer's time is gated only by a tolerance under [board.host]"
        gaps.append(Unjudged(what="latency", reason=reason, asked=True))
    figures = (Metric.LATENCY, measurement.unit, measurement.latency.median, budget, tolerance)
    if baseline is None or (tolerance is None and budget is None):
        comparison = Comparison(*figures)
    elif (baseline.unit, baseline.clock_hz) != (measurement.unit, measurement.clock_hz):
        then, now = (_clock(side.unit, side.clock_hz) for side in (baseline, measurement))
        obstacle = f"the baseline counts {then}, and the device {now}"
        comparison = Comparison(*figures, obstacle=obstacle)
    else:
        comparison = Comparison(
            *figures,
            before=baseline.latency,
            explain=lambda change: causes.latency_causes(baseline, measurement, change),
        )
    if (share := measurement.stride_share) and measurement.stream:
        stride = f"{1000 * measurement.stream.stride:g} ms"
        basis = f"an inference takes {share:.1%} of the stride of {stride}"
        comparison = replace(comparison, basis=basis, is_basis_news=True)
    return decide(comparison).with_unjudged(gaps)


def judge_outputs(measurement: Measurement, baseline: Baseline | None) -> Verdict:
    """Judge the outputs. A NaN is no answer, even when the reference gives the same one."""
    samples = measurement.samples
    if not (names := [sample.name for sample in samples if sample.nans]):
        return _against_reference(measurement)
    amount = f"{len(names):,} of {counted(len(samples), 'sample')}"
    # Seeded inputs can lie outside a sound model's range, as a negative one does for a logarithm.
    is_known = not baseline or baseline.provenance.get("model") == measurement.provenance.get(
        "model"
    )
    if measurement.is_seeded and is_known and all(sample.nans != "all" for sample in samples):
        reason = f"some values are NaN on {amount}. Give it [data] in place of seeded inputs"
        gap = Unjudged(what="outputs", reason=reason, asked=True)
        return _against_reference(measurement).with_unjudged([gap])
    return Verdict(
        metric=Metric.OUTPUTS,
        status=Status.REGRESSED,
        value=len(names),
        summary=f"outputs are NaN or infinite on {amount}",
        details=(*measurement.reference_notes, f"samples: {some_of(names)}"),
    )


def _against_reference(measurement: Measurement) -> Verdict:
    count, notes = measurement.mismatches, measurement.reference_notes
    if not measurement.samples:
        return Verdict(metric=Metric.OUTPUTS, status=Status.NOT_APPLICABLE)
    if count is None:
        reason = "; ".join(notes)
        return Verdict(
            metric=Metric.OUTPUTS,
            status=Status.NO_REFERENCE,
            summary=f"outputs have no reference: {reason}",
            unjudged=(Unjudged(what="outputs", reason=reason),),
        )
    if count == 0:
        return Verdict(metric=Metric.OUTPUTS, status=Status.PASSED, value=0)
    names = [sample.name for sample in measurement.samples if sample.matches is False]
    return Verdict(
        metric=Metric.OUTPUTS,
        status=Status.REGRESSED,
        value=count,
        summary=f"outputs differ from the host reference on {count:,} of "
        + counted(len(measurement.samples), "sample"),
        details=(*notes, f"samples: {some_of(names)}"),
    )


def judge_against(
    measurement: Measurement, other: Measurement, tolerances: Tolerances
) -> dict[Metric, Verdict]:
    return judge(measurement, Baseline.of(other), tolerances, Budgets())
