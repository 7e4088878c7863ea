"""What accepting a measurement would change, for the person who accepts it."""

from collections import Counter
from collections.abc import Iterator

from hil.gate import statistics
from hil.gate.baseline import Baseline
from hil.gate.held import differences
from hil.gate.limits import Tolerances
from hil.gate.metrics import PLAIN, Metric
from hil.gate.plain import harness_growth, unseen_memory
from hil.gate.worst import SET_UP_SHARE, needs_own_profile
from hil.measurement import Measurement, Score
from hil.schema import Schema
from hil.text import counted

_NONE = "-"


class Change(Schema):
    name: str
    before: str
    after: str
    remark: str = ""
    is_worrying: bool = False

    def __str__(self) -> str:
        return f"{self.name} {self.before} -> {self.after}" + (self.remark and f": {self.remark}")


def review(before: Baseline | None, measurement: Measurement) -> tuple[Change, ...]:
    """Set every metric and score of the measurement beside the baseline that it replaces."""
    latency = measurement.latency.median if measurement.latency.runs else None
    changes = [
        _time("latency", before.latency if before else None, latency, before, measurement),
        *_calls(before, measurement),
        *_stages(before, measurement),
        *_outputs(before, measurement),
        *_accuracy(before, measurement),
        *_scores(before, measurement),
        *(_plain(metric, before, measurement) for metric in PLAIN),
        *_pools(before, measurement),
    ]
    return tuple(change for change in changes if (change.before, change.after) != (_NONE, _NONE))


def _change(name: str, before: str, after: str, worse_by: float = 0, size: str = "") -> Change:
    remark = f"{'WORSE' if worse_by > 0 else 'better'} by {size}" if worse_by else ""
    is_lost = after == _NONE
    remark = "NO LONGER GATED" if is_lost else remark
    is_worrying = is_lost or worse_by > 0
    return Change(name=name, before=before, after=after, remark=remark, is_worrying=is_worrying)


def _with_remark(change: Change, remark: str, is_worrying: bool = False) -> Change:
    remarks = "; ".join(filter(None, [change.remark, remark]))
    is_worrying = is_worrying or change.is_worrying
    return change.changed(remark=remarks, is_worrying=is_worrying)


def _relative(change: float, before: float) -> str:
    return f"{abs(change / before):.2%}" if before else f"{abs(change):,g}"


def _not_compared(name: str, before: str, after: str, obstacle: str) -> Change:
    return _with_remark(_change(name, before, after), f"NOT COMPARED, because {obstacle}", True)


def _time(
    name: str, old: float | None, new: float | None, before: Baseline | None, now: Measurement
) -> Change:
    after = _NONE if new is None else f"{new:,} {now.unit}"
    if before is None or old is None:
        return _change(name, _NONE, after)
    sides = name, f"{old:,} {before.unit}", after
    if new is None:
        return _change(*sides)
    if obstacle := Metric.LATENCY.obstacle(before, now):
        return _not_compared(*sides, obstacle)
    return _change(*sides, new - old, _relative(new - old, old))


def _calls(before: Baseline | None, measurement: Measurement) -> Iterator[Change]:
    """Tell of the slowest call if it is not about the latency, and of set-up if it has moved."""
    old = before.worst if before else None
    new = Baseline.of(measurement, before).worst
    if new is None:
        return
    if needs_own_profile(measurement) or (before and before.worst_functions):
        was = old.time.value if old else None
        slowest = _time("worst latency", was, new.time.value, before, measurement)
        yield _with_remark(slowest, new.time.at)
    if not old or old.set_up is None or new.set_up is None:
        return
    if abs(new.set_up - old.set_up) > SET_UP_SHARE * (old.set_up + measurement.latency.median):
        yield _time("set-up", old.set_up, new.set_up, before, measurement)


def _stages(before: Baseline | None, measurement: Measurement) -> Iterator[Change]:
    olds = before.stage_ticks if before else {}
    news = {stage.name: stage.latency.median for stage in measurement.stages}
    for name in news | olds:
        yield _time(f"stage {name}", olds.get(name), news.get(name), before, measurement)


def _outputs(before: Baseline | None, measurement: Measurement) -> Iterator[Change]:
    """Tell of outputs that become their own reference."""
    if not measurement.kept_outputs:
        return
    stored = before.kept_outputs if before else {}
    found = differences(measurement, stored, Tolerances())
    changed = {difference.sample for difference in found if difference.what}
    change = _change("outputs", "stored" if stored else _NONE, "stored")
    if changed:
        yield _with_remark(change, f"CHANGED on {counted(len(changed), 'sample')}", True)
    elif measurement.lacks_reference:
        yield _with_remark(change, "NOT CHECKED, because the reference cannot run", True)
    elif before and not stored:
        yield _with_remark(change, "NO REFERENCE any more; they become their own", True)
    else:
        yield _with_remark(change, "with no `reference`, they are their own")


def _plain(metric: Metric, before: Baseline | None, measurement: Measurement) -> Change:
    old, new = (metric.figure(side) for side in (before, measurement))
    was, now = (_NONE if size is None else f"{size:,} {metric.row.unit}" for size in (old, new))
    if before is None or old is None or new is None:
        return _change(metric.noun, was, now)
    if obstacle := metric.obstacle(before, measurement):
        return _not_compared(metric.noun, was, now, obstacle)
    ours = harness_growth(metric, before, measurement)
    unseen = 0 if before.worst else unseen_memory(metric, before, measurement)[0]
    theirs = (new - old - ours - unseen) * (-1 if metric.row.more_is_better else 1)
    change = _change(metric.noun, was, now, theirs, _relative(theirs, old))
    change = _with_remark(change, f"the samples add {unseen:,} bytes" if unseen else "")
    return _with_remark(change, f"hil's harness {ours:+,} bytes" if ours else "")


def _pools(before: Baseline | None, measurement: Measurement) -> Iterator[Change]:
    olds, news = before.pools if before else {}, measurement.pools
    for name in news | olds:
        old, new = olds.get(name), news.get(name)
        was, now = (_NONE if size is None else f"{size:,} bytes" for size in (old, new))
        if old is None or new is None:
            yield _change(f"pool {name}", was, now)
        else:
            yield _change(f"pool {name}", was, now, new - old, _relative(new - old, old))


def _accuracy(before: Baseline | None, measurement: Measurement) -> Iterator[Change]:
    labelled = [sample for sample in measurement.samples if sample.label is not None]
    sides = [list(before.samples.values()) if before else [], [s.is_right for s in labelled]]
    old, new = (f"{sum(x) / len(x):.1%} of {len(x):,}" if x else _NONE for x in sides)
    kept = len(Baseline.of(measurement, before).samples) - len(labelled)
    if not labelled:
        unchanged = _with_remark(_change("accuracy", old, old), "kept, because it did not run")
        yield unchanged if kept else _change("accuracy", old, new)
        return
    change = _change("accuracy", old, new)
    if before and before.samples:
        pairing, (was, now) = before.pair(measurement), (sum(x) / len(x) for x in sides)
        fall = was - now
        if kept and pairing.pairs:
            fall = (len(pairing.now_wrong) - len(pairing.now_right)) / len(pairing.pairs)
        change = _change("accuracy", old, new, fall, f"{100 * abs(fall):.1f} points")
        if obstacle := Metric.ACCURACY.obstacle(before, measurement):
            change = _not_compared("accuracy", old, new, obstacle)
        dropped = len(pairing.absent) - kept
        if dropped > 0:
            change = _with_remark(change, f"{counted(dropped, 'stored sample')} DROPPED", True)
    if kept:
        change = _with_remark(change, f"the other {counted(kept, 'sample')} stay as they were")
    elif measurement.is_subset:
        change = _with_remark(change, f"{measurement.left_out:,} more samples did not run")
    chance = max(Counter(sample.label for sample in labelled).values()) / len(labelled)
    if not statistics.beats_chance(sum(sides[1]), len(labelled), chance):
        remark = f"NO BETTER THAN CHANCE: always naming the commonest class gives {chance:.1%}"
        change = _with_remark(change, remark, True)
    yield change


def _shown(score: Score | None) -> str:
    return Metric.ACCURACY.row.show(score.value, score.is_share) if score else _NONE


def _scores(before: Baseline | None, measurement: Measurement) -> Iterator[Change]:
    olds = before.scores_like(measurement).scores if before else {}
    accepted = Baseline.of(measurement, before)
    is_kept = accepted.scored_on != measurement.scored_on
    for name in olds | measurement.scores:
        old, new = olds.get(name), measurement.scores.get(name)
        change = _change(name, _shown(old), _shown(new))
        obstacle = before.score_obstacle(name, measurement) if before and old and new else ""
        if obstacle:
            change = _with_remark(change, f"NOT COMPARED, because {obstacle}", not is_kept)
        elif old and new:
            fall = (old.value - new.value) * (1 if new.better == "higher" else -1)
            size = f"{100 * abs(fall):.1f} points" if new.is_share else _relative(fall, old.value)
            change = _change(name, _shown(old), _shown(new), fall, size)
        elif old and name in accepted.scores:
            change = _change(name, _shown(old), _shown(old))
        if old and is_kept:
            change = _with_remark(change, "the score of the larger set is kept")
        if new and name == "AUC" and new.value <= 0.5:
            change = _with_remark(change, "NO BETTER THAN CHANCE", True)
        yield change
