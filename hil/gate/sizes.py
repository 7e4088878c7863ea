"""The verdicts on arena, flash and RAM, with the share of hil's own harness told apart."""

import re

from hil.gate import causes
from hil.gate.baseline import Baseline
from hil.gate.comparison import Comparison, decide
from hil.gate.limits import Budgets, Tolerances
from hil.gate.verdict import Metric, Status, Unjudged, Verdict
from hil.measurement import HARNESS_SOURCES, Measurement

_HARNESS_OF_FORMAT_1 = re.compile(
    r"hil_(command|record|meter|inputs|layer|port)_\w+|hil_(serve|crc|prompt|report_fault|start)"
    r"|prepare|put_hex|report|(hil_serve\.)?command(\.\d+)?"
)
"""Its larger symbols, which a later harness may no longer have."""


def judge_size(
    metric: Metric,
    measurement: Measurement,
    baseline: Baseline | None,
    tolerances: Tolerances,
    budgets: Budgets,
    may_lack: bool,
) -> Verdict:
    """`tolerances` has the defaults filled in. `may_lack` excuses a budget that has no figure."""
    key = f"{metric}_bytes"
    value, budget = getattr(measurement, key), getattr(budgets, key)
    before = getattr(baseline, key) if baseline else None
    if value is None:
        reason = "this run does not measure it, but {} {:,} bytes"
        gaps = [
            Unjudged(what=metric.noun, reason=reason.format(source, figure), asked=asked)
            for source, figure, asked in (
                ("the baseline has", before, False),
                ("its budget is", budget, may_lack),
            )
            if figure is not None
        ]
        return Verdict(metric=metric, status=Status.NOT_APPLICABLE).with_unjudged(gaps)

    tolerance = getattr(tolerances, metric)
    figures = (metric, "bytes", value, budget, tolerance)
    if baseline is None or before is None:
        return decide(Comparison(*figures))
    growth = 0 if metric is Metric.ARENA else harness_growth(metric, baseline, measurement)
    gaps = []
    if budget is not None and value - growth <= budget < value:
        reason = f"only the growth of hil's harness puts it over, at {value:,} bytes. Raise it"
        gaps.append(Unjudged(what=f"{metric.noun} budget", reason=reason, asked=True))
        figures = (metric, "bytes", value, None, tolerance)
    remark = f"hil's harness has changed by {growth:+,} bytes, which are not counted"
    remark += "" if baseline.harness else " (an estimate, until the baseline is recorded again)"
    comparison = Comparison(
        *figures,
        before=before,
        now=value - growth if growth else None,
        explain=lambda change: causes.BY_METRIC[metric](baseline, measurement, change),
        basis=remark if growth else "",
        is_basis_news=abs(growth) > tolerance.allowance(before),
    )
    return decide(comparison).with_unjudged(gaps)


def harness_growth(metric: Metric, baseline: Baseline, measurement: Measurement) -> int:
    """Return the bytes of flash or RAM that a change of hil's harness has added since the baseline.

    While the harness is the same, all growth is the user's, be it from their port or their flags.
    """
    key = f"{metric}_bytes"
    if not (measurement.harness and _has_another_harness(baseline, measurement)):
        return 0
    share: int = getattr(measurement.harness, key)
    if baseline.harness:
        return share - int(getattr(baseline.harness, key))

    # Format 1 has the larger symbols but no share. Whatever has a name that is not the harness's
    # is the user's. The rest is put down to the harness, up to what that can have grown by.
    def is_ours(name: str) -> bool:
        assert measurement.harness is not None
        return name in measurement.harness.symbols or bool(_HARNESS_OF_FORMAT_1.fullmatch(name))

    def users_share(side: Baseline | Measurement) -> int:
        symbols: dict[str, int] = getattr(side, f"{metric}_symbols")
        named = sum(size for name, size in symbols.items() if not is_ours(name))
        if metric is Metric.RAM:
            return named + (side.arena_bytes or 0)
        if all("(model)" in other.flash_symbols for other in (baseline, measurement)):
            return named
        return named - symbols.get("(model)", 0) + sum(x.weight_bytes for x in side.layers)

    now, before = (getattr(side, key) - users_share(side) for side in (measurement, baseline))
    old_symbols = getattr(baseline, f"{metric}_symbols")
    return int(min(now - before, share - sum(old_symbols[n] for n in old_symbols if is_ours(n))))


def _has_another_harness(baseline: Baseline, measurement: Measurement) -> bool:
    """The port of a board in the user's project is not hil's."""
    changed = {key for key, _ in baseline.provenance.items() ^ measurement.provenance.items()}
    names = {key.removeprefix("source ") for key in changed if key.startswith("source ")}
    return any(name.startswith(HARNESS_SOURCES) for name in names - measurement.source_paths.keys())
