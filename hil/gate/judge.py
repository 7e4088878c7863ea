"""From a measurement, a baseline and limits to verdicts, and which of two measurements stands.

Silicon is measured a second time before a regression is declared.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from hil.energy.figures import UNIT, amount
from hil.errors import FarmError
from hil.gate import causes
from hil.gate.baseline import Baseline
from hil.gate.comparison import Comparison, decide
from hil.gate.fallbacks import judge_fallbacks
from hil.gate.latency import judge_latency
from hil.gate.limits import Limits, Tolerances
from hil.gate.metrics import PLAIN, Metric
from hil.gate.outputs import judge_outputs
from hil.gate.plain import judge_figure
from hil.gate.printed import with_answers, with_pools
from hil.gate.quality import judge_quality
from hil.gate.retraining import Retraining, summary, unmatched_files
from hil.gate.verdict import Status, Unjudged, Verdict, has_credit, output_fault, without_gains
from hil.measurement import Measurement
from hil.text import counted
from hil.units import Unit

_OPEN_END = (
    "the log ends in one of its figures, with no line end, so that number may be cut short. "
    "If it is whole, add a line end"
)


def judge(
    measurement: Measurement, baseline: Baseline | None, limits: Limits
) -> dict[Metric, Verdict]:
    """Give each metric a verdict, which also lists what it could not judge.

    Raises FarmError when the runs are too scattered for a latency verdict to mean anything.
    """
    retraining = Retraining.of(measurement, baseline, limits)
    verdicts = _verdicts(measurement, baseline, retraining.limits if retraining else limits)
    if baseline is None:
        return verdicts
    if retraining:
        if retraining.doubt:
            verdicts = retraining.settled(verdicts, _verdicts(measurement, baseline, limits))
        told = summary(verdicts, measurement, baseline)
        verdicts[Metric.ACCURACY] = verdicts[Metric.ACCURACY].changed(retraining=told)
    changes = "; ".join(causes.what_changed(baseline, measurement)) or "nothing that hil records"
    for metric, verdict in verdicts.items():
        if verdict.status in (Status.REGRESSED, Status.IMPROVED):
            details = (*verdict.details, f"what changed: {changes}")
            verdicts[metric] = verdict.changed(details=details)
    return verdicts


def _verdicts(
    measurement: Measurement, baseline: Baseline | None, limits: Limits
) -> dict[Metric, Verdict]:
    verdicts = {}
    for metric in Metric:
        verdict = _JUDGES[metric](measurement, baseline, limits)
        verdict = _doubted(verdict, measurement, baseline)
        verdict = verdict.with_unjudged(_idle_limits(verdict, measurement, limits))
        if not metric.row.needs or verdict.value is not None or verdict.unjudged:
            verdicts[metric] = verdict
    if fault := output_fault(verdicts):
        doubted = {x: verdict for x, verdict in verdicts.items() if not has_credit(x, verdicts)}
        verdicts |= without_gains(doubted, f"the {fault}")
    return verdicts


def _judge_answers(measurement: Measurement, baseline: Baseline | None, limits: Limits) -> Verdict:
    outputs = judge_outputs(measurement, baseline, limits.tolerances, limits.is_retrained)
    return with_answers(outputs, measurement, baseline)


def _judge_arena(measurement: Measurement, baseline: Baseline | None, limits: Limits) -> Verdict:
    verdict = judge_figure(Metric.ARENA, measurement, baseline, limits)
    return with_pools(verdict, measurement, baseline, limits)


_JUDGES: dict[Metric, Callable[[Measurement, Baseline | None, Limits], Verdict]] = {
    **{metric: partial(judge_figure, metric) for metric in PLAIN},
    Metric.LATENCY: judge_latency,
    Metric.ACCURACY: judge_quality,
    Metric.ARENA: _judge_arena,
    Metric.FALLBACKS: judge_fallbacks,
    Metric.OUTPUTS: _judge_answers,
}


def _idle_limits(verdict: Verdict, measurement: Measurement, limits: Limits) -> list[Unjudged]:
    """List the limits on a metric that are set, and that nothing in this run is held to."""
    metric, gaps = verdict.metric, []
    is_unmeasured = metric in (*PLAIN, Metric.OUTPUTS) and verdict.status is Status.NOT_APPLICABLE
    if is_unmeasured and getattr(limits.tolerances, metric):
        reason = "it has a tolerance, but this run does not measure it"
        gaps.append(Unjudged(what=metric.noun, reason=reason, asked=metric in limits.may_lack))
    gaps += limits.unapplied.get(metric, ())
    gaps += unmatched_files(measurement, limits) if metric is Metric.OUTPUTS else []
    is_reserved = getattr(limits.reserve, metric, None)
    if is_reserved and (metric in limits.unsized or not metric.figure(measurement)):
        reason = f"this run cannot tell how much {metric.noun} the board has left"
        gaps.append(Unjudged(what=f"reserve.{metric}", reason=reason, asked=True))
    return gaps


def judge_against(
    measurement: Measurement, other: Measurement, tolerances: Tolerances
) -> dict[Metric, Verdict]:
    """Judge against another measurement, as a comparison and a bisection do."""
    baseline = Baseline.of(other)
    if other.board != measurement.board or not baseline.has_model_of(measurement):
        # Another model was asked for, and another chip may round otherwise.
        measurement = measurement.changed(held_outputs={})
    if other.board != measurement.board and baseline.power:
        # Boards of two kinds are compared for the very reason that they are not one device.
        baseline = baseline.changed(power=baseline.power.changed(device="", serial=""))
    verdicts = judge(measurement, baseline, Limits(tolerances))
    if measurement.is_only_compiled:
        verdicts[Metric.OUTPUTS] = judge_outputs(measurement, None)
    return verdicts


def _other_layers(measurement: Measurement, baseline: Baseline) -> str:
    """Say how the layers differ from the baseline's, if they do."""
    then, now = ([layer.op for layer in side.layers] for side in (baseline, measurement))
    if len(then) != len(now):
        return f"the log has {counted(len(now), 'layer')}, and the baseline {len(then):,}"
    for at, (old, new) in enumerate(zip(then, now, strict=True)):
        if old != new:
            return f"layer {at} is {new}, and in the baseline {old}"
    return ""


def _doubted(verdict: Verdict, measurement: Measurement, baseline: Baseline | None) -> Verdict:
    """Make the verdict not comparable if lost text could explain it. A regression stands."""
    is_summed = measurement.is_summed and verdict.metric is Metric.LATENCY
    difference = _other_layers(measurement, baseline) if baseline and is_summed else ""
    if difference:
        reason = (
            f"the time is a sum of layers that are not the baseline's: {difference}. "
            "Capture a whole inference, or update the baseline if the model has changed"
        )
    elif measurement.may_be_cut and verdict.status is Status.IMPROVED:
        reason = _OPEN_END
    else:
        return verdict
    return verdict.with_gap(verdict.metric.noun, reason)


@dataclass(frozen=True)
class Side:
    measurement: Measurement
    arch: str = ""
    cpu: str = ""
    """The core of a real chip. A board that is only an emulator has no time to be misled about."""


def _across_boards(first: Side, second: Side) -> dict[Metric, str]:
    """Return the metrics whose figures must not be divided, each with the reason."""
    a, b = first.measurement, second.measurement
    if a.board == b.board:
        return {}
    if first.arch != second.arch:
        one, other = (side.arch or "an unknown architecture" for side in (first, second))
        reason = f"{a.label} runs code for {one}, and {b.label} for {other}"
        sizes = [x for x in PLAIN if x.row.unit == "bytes"]
        differing = [x for x in sizes if x.figure(a) != x.figure(b) and x.figure(b) is not None]
        return dict.fromkeys([Metric.LATENCY, *differing], reason)
    is_counted = a.unit is b.unit is Unit.INSTRUCTIONS
    if is_counted and first.cpu and second.cpu and first.cpu != second.cpu:
        reason = f"an instruction takes another time on a {first.cpu} than on a {second.cpu}"
        return {Metric.LATENCY: reason}
    return {}


def judge_sides(first: Side, second: Side, tolerances: Tolerances) -> dict[Metric, Verdict]:
    """Judge the second side with the first as its baseline, in all that both count alike."""
    before, now = first.measurement, second.measurement
    if before.benchmark != now.benchmark:
        # The outputs of another model are no reference for this one's.
        now = now.changed(kept_outputs={})
    if (before.benchmark, before.runtime) != (now.benchmark, now.runtime):
        # Two designs are compared by their inferences, and not by what each does in set-up.
        before, now = before.changed(worst=None), now.changed(worst=None)
    verdicts = judge_against(now, before, tolerances)
    for metric, reason in _across_boards(first, second).items():
        value = verdicts[metric].value
        assert value is not None
        verdicts[metric] = decide(Comparison(metric, "", value, None, None, obstacle=reason))
    if before.benchmark != now.benchmark:
        verdicts[Metric.OUTPUTS] = judge_outputs(now, None, tolerances)
    if fault := output_fault({Metric.OUTPUTS: judge_outputs(before, None, tolerances)}):
        reason = f"the first side's {fault}"
        verdicts = without_gains(verdicts, reason)
        doubt = f"{reason}, so its time says little"
        verdicts[Metric.LATENCY] = verdicts[Metric.LATENCY].with_gap("latency", doubt)
    return verdicts


Judged = tuple[Measurement, set[Metric]]
"""A measurement, and the metrics on which it has regressed."""


def regressions(verdicts: Mapping[Metric, Verdict]) -> set[Metric]:
    return {metric for metric in verdicts if verdicts[metric].status is Status.REGRESSED}


def confirm(first: Judged, second: Judged) -> tuple[Measurement, str]:
    """Return the measurement that stands, and a note on it.

    A disturbance only ever adds time, so one whose times have passed stands, or else the faster
    one, with the lower of the two energies. Only noisy metrics may differ.
    """
    if unsteady := sorted(m.noun for m in first[1] ^ second[1] if not m.row.is_noisy):
        raise FarmError(
            f"the device does not repeat itself: {' and '.join(unsteady)} regressed in only one of "
            "two measurements. Suspect its power, or memory that is read before it is written."
        )
    faster, regressed = min(
        first, second, key=lambda judged: (Metric.LATENCY in judged[1], judged[0].latency.median)
    )
    medians = f"{first[0].latency.median:,} and {second[0].latency.median:,} {faster.unit}"
    if (a := first[0].energy) and (b := second[0].energy):
        lower, of_lower = (a, first[1]) if a.microjoules <= b.microjoules else (b, second[1])
        faster = faster.with_energy(lower)
        regressed = (regressed - {Metric.ENERGY}) | (of_lower & {Metric.ENERGY})
        medians += f"; {amount(a.microjoules)} and {amount(b.microjoules)} {UNIT}"
    outcome = "is confirmed" if regressed else "did not repeat"
    return faster, f"measured again after a reset ({medians}): the regression {outcome}."
