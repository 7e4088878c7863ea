"""Tells a retrained model from changed code, and says how good it is and what it costs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Self

from hil.gate import held, statistics
from hil.gate.baseline import Baseline
from hil.gate.limits import Limits, Retrained, Tolerances
from hil.gate.metrics import PLAIN, Metric
from hil.gate.verdict import JudgedScore, Status, Unjudged, Verdict
from hil.measurement import (
    COMPILED_FILES,
    CPU_ESTIMATOR,
    HARNESS_SOURCES,
    MACHINE_CODE,
    Measurement,
)
from hil.text import some_of

_SOURCE = "source "
_FOLLOW_THE_MODEL = ("plan", "samples", "image", COMPILED_FILES, CPU_ESTIMATOR)
"""The keys of a provenance that change with the model, though its code stays the same."""


@dataclass(frozen=True)
class Retraining:
    limits: Limits
    """Those that hold for the retrained model."""
    doubt: str
    """Why a figure may have moved for another reason than the model, if it may."""

    @classmethod
    def of(cls, measurement: Measurement, baseline: Baseline | None, limits: Limits) -> Self | None:
        """Return None unless the benchmark allows for retraining, and the model is another."""
        if baseline is None or (allowed := limits.retrained) is None:
            return None
        changed = baseline.other_inputs(measurement)
        of_the_model = [key for key in changed if _is_of_the_model(key, allowed)]
        if not (of_the_model or _is_an_image_with_another_reference(measurement, baseline)):
            return None
        # A source that only one side has is the kernel of an operator that only that one uses.
        others = [
            key.removeprefix(_SOURCE)
            for key in changed
            if key not in (*of_the_model, *_FOLLOW_THE_MODEL, MACHINE_CODE)
            and not key.removeprefix(_SOURCE).startswith(HARNESS_SOURCES)
            and (not key.startswith(_SOURCE) or _both_have(key, measurement, baseline))
        ]
        doubt = _doubt_of_an_image(measurement, baseline)
        if others:
            doubt = (
                f"besides the model, {some_of(others, 3)} changed too. Record the baseline with "
                "only the model changed"
            )
        own = Tolerances.model_construct(**{k: v for k, v in allowed if k != "files"})
        tolerances = limits.tolerances.overridden_by(own)
        return cls(replace(limits, tolerances=tolerances, is_retrained=True), doubt)

    def settled(
        self, lenient: Mapping[Metric, Verdict], strict: Mapping[Metric, Verdict]
    ) -> dict[Metric, Verdict]:
        """Keep what a model may cost from hiding what the code's change has cost."""
        verdicts = dict(lenient)
        reason = f"it has moved by more than code may, and {self.doubt}"
        for metric in (x for x in strict if strict[x].status is Status.REGRESSED):
            verdicts[metric] = verdicts[metric].with_gap(metric.noun, reason)
        return verdicts


def _both_have(key: str, measurement: Measurement, baseline: Baseline) -> bool:
    return key in measurement.provenance and key in baseline.provenance


def _doubt_of_an_image(measurement: Measurement, baseline: Baseline) -> str:
    """Say why the code in an image of the user's may not be the baseline's, unless it is."""
    before, now = baseline.provenance, measurement.provenance
    if before.get("image") == now.get("image"):
        return ""
    unknown = "hil cannot tell whether the image's code changed too"
    if MACHINE_CODE not in now:
        return f"{unknown}. Let `image` name an ELF file that has its symbols"
    if MACHINE_CODE not in before:
        return f"{unknown}, because the baseline does not say. Record it again"
    if before[MACHINE_CODE] == now[MACHINE_CODE]:
        return ""
    return (
        "the image's machine code changed too. Record the baseline with only the model changed, "
        "or now if that code is the model's"
    )


def _matches(key: str, pattern: str) -> bool:
    """Say whether a source's path ends as the pattern does."""
    parts = [part for part in pattern.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    ending = key.removeprefix(_SOURCE).split("/")[-len(parts) :]
    is_alike = len(ending) == len(parts) and all(map(fnmatchcase, ending, parts))
    return key.startswith(_SOURCE) and is_alike


def _is_of_the_model(key: str, allowed: Retrained) -> bool:
    return key.split()[0] == "model" or any(_matches(key, pattern) for pattern in allowed.files)


def _is_an_image_with_another_reference(measurement: Measurement, baseline: Baseline) -> bool:
    """Only its reference can tell that an image of the user's holds another model."""
    if "image" not in measurement.provenance:
        return False
    movements = held.movements(measurement, baseline, Tolerances())
    return any(move.has_another_reference for movement in movements for move in movement.moves)


def unmatched_files(measurement: Measurement, limits: Limits) -> list[Unjudged]:
    """List the patterns of `files` that name nothing, so that no retraining could be told."""
    return [
        Unjudged(what="retrained.files", reason=f"the image is not made from any {pattern}")
        for pattern in (limits.retrained.files if limits.retrained else ())
        if not any(_matches(key, pattern) for key in measurement.provenance)
    ]


def summary(
    verdicts: Mapping[Metric, Verdict], measurement: Measurement, baseline: Baseline
) -> str:
    """Say whether the retrained model is better, the same or worse, and what shows that."""
    scores = verdicts[Metric.ACCURACY].scores
    compared = {name: own for name, own in scores.items() if own.baseline is not None}
    statuses = {own.status for own in compared.values()}
    word = "better" if Status.IMPROVED in statuses else "the same"
    word = "worse" if Status.REGRESSED in statuses else word
    evidence = [_score_change(name, own) for name, own in compared.items()]
    if (pairing := baseline.pair(measurement)).pairs:
        wrong, right = len(pairing.now_wrong), len(pairing.now_right)
        evidence.append(
            f"of {len(pairing.pairs):,} samples {right:,} are now right and {wrong:,} now wrong "
            f"(p = {statistics.paired_test(wrong, right):.2g})"
        )
    opening = f"is {word}: {'; '.join(evidence)}" if compared else "has no score to compare"
    costs = [_cost(verdicts[x]) for x in (Metric.LATENCY, *PLAIN) if x in verdicts]
    return f"the retrained model {opening}. It costs {', '.join(filter(None, costs)) or 'the same'}"


def _score_change(name: str, own: JudgedScore) -> str:
    sides = (Metric.ACCURACY.row.show(x or 0, own.is_share) for x in (own.baseline, own.value))
    return f"{name} {' -> '.join(sides)}"


def _cost(verdict: Verdict) -> str:
    now = verdict.value if verdict.compared is None else verdict.compared
    if not verdict.baseline or now in (None, verdict.baseline) or verdict.allowance is None:
        return ""
    change, allowed = (x / verdict.baseline for x in (now - verdict.baseline, verdict.allowance))
    return f"{100 * change:+.3g}% of {verdict.metric.noun} ({100 * allowed:.3g}% allowed)"
