"""The verdict on the outputs."""

from collections.abc import Sequence

from hil.gate import held
from hil.gate.baseline import Baseline
from hil.gate.limits import Tolerances
from hil.gate.metrics import Metric
from hil.gate.verdict import Status, Unjudged, Verdict
from hil.measurement import Measurement
from hil.text import counted, some_of

_MOST_LISTED = 25


def judge_outputs(
    measurement: Measurement,
    baseline: Baseline | None,
    tolerances: Tolerances | None = None,
    is_retrained: bool = False,
) -> Verdict:
    """Judge the outputs. A NaN is no answer, even when the reference gives the same one."""
    samples, tolerances = measurement.samples, tolerances or Tolerances()
    is_known = not baseline or (baseline.has_model_of(measurement) and not is_retrained)
    verdict = _against_reference(measurement)
    verdict = _with_allowance(verdict, measurement, baseline if is_known else None, tolerances)
    if measurement.kept_outputs and is_retrained and not measurement.lacks_reference:
        verdict = _of_a_retrained_model(verdict, measurement)
    elif measurement.kept_outputs:
        stored = _against_baseline(measurement, baseline, tolerances)
        if not measurement.lacks_reference:
            verdict = _joined(verdict, stored) if measurement.references else stored
        elif is_known and stored.status is Status.REGRESSED and not measurement.mismatches:
            # Nothing has shown these outputs to be right, but the same model must repeat them.
            verdict = stored
    can_have_changed = measurement.held_outputs or measurement.is_only_compiled
    if baseline and can_have_changed and verdict.status is not Status.REGRESSED:
        verdict = _with_held(verdict, measurement, baseline, tolerances)
    for reason in measurement.unwritten:
        verdict = verdict.with_gap("outputs", reason, asked=True)
    names = [sample.name for sample in samples if sample.nans]
    if not names:
        return verdict
    amount = _amount(len(names), measurement)
    # Seeded inputs can lie outside a sound model's range, as a negative one does for a logarithm.
    if measurement.is_seeded and is_known and all(sample.nans != "all" for sample in samples):
        reason = f"some values are NaN on {amount}. Give it [data] in place of seeded inputs"
        return verdict.with_gap("outputs", reason, asked=True)
    summary = f"outputs are NaN or infinite on {amount}"
    return _regressed(summary, names, measurement.reference_notes)


def _amount(count: int, measurement: Measurement) -> str:
    return f"{count:,} of {counted(len(measurement.samples), 'sample')}"


def _regressed(summary: str, names: list[str], notes: Sequence[str]) -> Verdict:
    return Verdict(
        metric=Metric.OUTPUTS,
        status=Status.REGRESSED,
        value=len(names),
        summary=summary,
        details=(*notes, f"samples: {some_of(names)}"),
    )


def _changed(measurement: Measurement, names: list[str], notes: list[str], why: str) -> Verdict:
    amount = _amount(len(names), measurement)
    summary = f"outputs differ from those stored with the baseline on {amount}"
    verdict = _regressed(summary, names, notes)
    return verdict.changed(details=(*verdict.details, why), is_from_baseline=True)


def _against_reference(measurement: Measurement) -> Verdict:
    count, notes = measurement.mismatches, measurement.reference_notes
    if measurement.is_only_compiled or not measurement.samples:
        return Verdict(metric=Metric.OUTPUTS, status=Status.NOT_APPLICABLE)
    if count is None:
        reason = "; ".join(notes)
        gaps = (Unjudged(what="outputs", reason=reason),)
        summary, status = f"outputs have no reference: {reason}", Status.NO_REFERENCE
        return Verdict(metric=Metric.OUTPUTS, status=status, summary=summary, unjudged=gaps)
    if count == 0:
        basis = measurement.references and f"held against {some_of(measurement.references)}"
        return Verdict(metric=Metric.OUTPUTS, status=Status.PASSED, value=0, basis=basis or "")
    names = [sample.name for sample in measurement.samples if sample.matches is False]
    summary = f"outputs differ from the host reference on {_amount(count, measurement)}"
    return _regressed(summary, names, notes)


def _with_allowance(
    verdict: Verdict, measurement: Measurement, baseline: Baseline | None, tolerances: Tolerances
) -> Verdict:
    """Pass the mismatches that the benchmark allows. The baseline's model must repeat its own."""
    wrong, share = [x for x in measurement.samples if x.matches is False], tolerances.mismatches
    if not (wrong and share):
        return verdict
    allowed = round(share * (len(measurement.samples) + measurement.left_out), 9)
    if len(wrong) > allowed:
        return verdict.changed(summary=f"{verdict.summary}, and {100 * share:g}% may")
    if baseline:
        moved = {
            x.sample for y in held.movements(measurement, baseline, tolerances) for x in y.moves
        }
        agreed = set(baseline.timed_samples.split()) - set(baseline.mismatched)
        if names := [x.name for x in wrong if x.name in moved or x.key in agreed]:
            why = "some samples may differ from the reference, but not otherwise than they did"
            return _changed(measurement, names, list(measurement.reference_notes), why)
    basis = (
        f"{_amount(len(wrong), measurement)} differ from the reference, as {100 * share:g}% may: "
        f"{some_of([x.name for x in wrong], _MOST_LISTED)}"
    )
    passed = Verdict(metric=Metric.OUTPUTS, status=Status.PASSED, value=len(wrong))
    if unchecked := sum(sample.matches is None for sample in measurement.samples):
        reason = f"nothing on this machine can check {_amount(unchecked, measurement)}"
        gap = Unjudged(what="outputs", reason=reason)
        passed = passed.with_unjudged([gap], Status.NO_REFERENCE)
    return passed.changed(basis=basis, is_basis_news=True)


def _of_a_retrained_model(referenced: Verdict, measurement: Measurement) -> Verdict:
    """Leave outputs that have no reference to the scores. The baseline's are another model's."""
    idle = Verdict(metric=Metric.OUTPUTS, status=Status.NOT_APPLICABLE)
    is_scored = bool(measurement.scores) or measurement.accuracy is not None
    judges = "only its scores judge them" if is_scored else "no labelled [data] judges them"
    reason = f"the retrained model has no `reference`, so {judges}"
    verdict = referenced if measurement.references else idle
    return verdict.with_gap("outputs", reason, asked=is_scored)


def _against_baseline(
    measurement: Measurement, baseline: Baseline | None, tolerances: Tolerances
) -> Verdict:
    """Judge the outputs that have no reference. They can be shown to have changed, but no more."""
    stages = [stage.name for stage in measurement.stages if not stage.reference]
    whose = f"stage {some_of(stages)} has" if stages else "there is"
    lack = "the reference cannot run" if measurement.lacks_reference else f"{whose} no `reference`"
    basis = f"{lack}, so the outputs stored with the baseline are the reference"
    verdict = Verdict(metric=Metric.OUTPUTS, status=Status.PASSED, basis=basis, is_basis_news=True)
    if baseline is None:
        gap = Unjudged.for_lack_of_baseline("outputs")
        return verdict.with_unjudged([gap], Status.NO_BASELINE)
    found = list(held.differences(measurement, baseline.kept_outputs, tolerances))
    changed = list(dict.fromkeys(difference.sample for difference in found if difference.what))
    verdict = verdict.changed(value=0)
    if changed:
        first = next(difference.what for difference in found if difference.what)
        verdict = _changed(measurement, changed, [first], basis)
        verdict = verdict.changed(basis=basis, is_basis_news=True)
    new = list(dict.fromkeys(difference.sample for difference in found if not difference.what))
    reason = f"the baseline has none for {counted(len(new), 'sample')} ({some_of(new, 3)})"
    gaps = [Unjudged(what="outputs", reason=reason)] if new else []
    return verdict.with_unjudged(gaps, Status.NO_BASELINE)


def _with_held(
    verdict: Verdict, measurement: Measurement, baseline: Baseline, tolerances: Tolerances
) -> Verdict:
    """Add what the baseline's outputs show, and the reference cannot."""
    found = list(held.movements(measurement, baseline, tolerances))
    moves, changed = [move for movement in found for move in movement.moves], "the model"
    if baseline.has_model_of(measurement):
        if faults := [move for move in moves if move.must_repeat]:
            names = list(dict.fromkeys(move.sample for move in faults))
            notes = [str(x) for x in found if any(move.must_repeat for move in x.moves)]
            is_unchecked = faults[0].now.reference == held.UNCHECKED
            lack = "cannot run" if is_unchecked else "allows more than this"
            basis = f"the reference {lack}, but the same model must repeat its baseline's outputs"
            return _changed(measurement, names, notes, basis)
        if not any(move.has_another_reference for move in moves):
            return verdict
        changed = "the code with its reference"

    # A changed model is left unjudged, unless a score can tell whether it is still as good.
    if measurement.scores or measurement.accuracy is not None:
        return verdict
    if measurement.unscored and (baseline.scores or baseline.samples):
        # The verdict on accuracy tells of the missing data, which the user may have allowed.
        return verdict
    advice = "Give it labelled [data], or record the baseline again if the change is meant"
    if not measurement.samples:
        distance = "; ".join(measurement.reference_notes)
        advice = "If the change is meant, record the baseline again"
    elif moved := [str(movement) for movement in found if movement.moves]:
        distance = some_of(moved, 2)
    elif found:
        distance = "its stored outputs have not moved"
    else:
        distance = "the baseline holds no outputs that could show how far they moved"
    reason = f"{changed} has changed, and nothing scores it: {distance}. {advice}"
    return verdict.with_gap("outputs", reason)


def _joined(referenced: Verdict, stored: Verdict) -> Verdict:
    """Join the verdicts on the stages that have a reference and on those that have none."""
    is_worse = stored.status.rank < referenced.status.rank
    first, second = (stored, referenced) if is_worse else (referenced, stored)
    basis = "; ".join(filter(None, (referenced.basis, stored.basis)))
    return first.with_parts([second]).changed(basis=basis, is_basis_news=True)
