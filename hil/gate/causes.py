"""Lines that say where a change is and what brought it.

A part's share is taken among the parts that moved in the same direction as the total, so the shares
add up to 100% at most. If the others cancel more than 5% of that, a share is one "of all
increases", and not "of the change".
"""

import difflib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from hil.energy.figures import KEY, amount
from hil.gate.baseline import Baseline, Pairing
from hil.gate.conditions import Conditions, time_obstacle
from hil.gate.flags import flag_changes, is_read_from_the_image
from hil.measurement import CPU_ESTIMATOR, LayerResult, Measurement
from hil.text import counted, some_of, with_paths
from hil.units import Unit

MAX_CULPRITS = 3
MIN_SHARE = 0.05
NOTABLE_SHARE = 0.001
"""The growth of a layer or a function is notable from this share of the whole inference."""

LayerPair = tuple[LayerResult | None, LayerResult | None]

MAX_FLIPS = 10

_LIKENESS: list[Callable[[LayerResult], Hashable]] = [
    lambda layer: (layer.op, layer.shape, layer.weights),
    lambda layer: (layer.op, layer.shape),
    lambda layer: layer.op,
]

MUCH_SLOWER = {Unit.INSTRUCTIONS: 0.1, Unit.CYCLES: 0.25}
"""On silicon a layer is timed once, so it must stand out further. The host's is never told."""
_MAX_KINDS = 5
_NOTABLE_RATIO = 0.002


@dataclass(frozen=True)
class Shares:
    """Shares are of all that moved the way the total did, so they add up to 100% at most."""

    whole: float
    name: str
    unit: str = ""
    """It is given where the changes stand under a figure of another unit."""

    @classmethod
    def of(cls, changes: Iterable[float], total: float, unit: str = "") -> Self:
        along = sum(change for change in changes if change * total > 0)
        whole = max(along, total, key=abs)
        if 1 - total / whole <= MIN_SHARE:
            return cls(whole, "the change", unit)
        return cls(whole, "all increases" if total > 0 else "all decreases", unit)

    def share(self, change: float) -> float:
        """Return the share of a change. It is negative for one that went against the total."""
        return change / self.whole

    def text(self, change: float) -> str:
        share, size = self.share(change), f"{change:+,} {self.unit}".strip()
        return f"{size} ({share:.0%} of {self.name})" if share > 0 else size

    def rest(self, unnamed: Sequence[float], noun: str) -> list[str]:
        """Sum up the parts that moved with the total and were not named, if they matter."""
        along = [change for change in unnamed if self.share(change) > 0]
        if self.share(sum(along)) <= MIN_SHARE:
            return []
        return [f"{counted(len(along), f'more {noun}')} {self.text(sum(along))}"]

    def is_offset(self, changes: Iterable[float]) -> bool:
        """Say whether enough went against the total to be worth a line."""
        return sum(min(self.share(change), 0) for change in changes) < -MIN_SHARE

    def others_against(self, changes: Iterable[float]) -> str:
        """Sum up what went against the total, but for the largest, which the caller names."""
        others = sorted((change for change in changes if self.share(change) < 0), key=abs)[:-1]
        return f", and {len(others):,} more ({self.text(sum(others))})" if others else ""


def match_layers(
    before: Sequence[LayerResult], after: Sequence[LayerResult], level: int = 0
) -> list[LayerPair]:
    """Pair layers in order, the most alike first, so that an inserted layer shifts no others."""
    if level == len(_LIKENESS):
        return [*((layer, None) for layer in before), *((None, layer) for layer in after)]
    old, new = ([_LIKENESS[level](layer) for layer in layers] for layers in (before, after))
    pairs: list[LayerPair] = []
    for tag, a, b, c, d in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "equal":
            pairs += zip(before[a:b], after[c:d], strict=True)
        else:
            pairs += match_layers(before[a:b], after[c:d], level + 1)
    return pairs


def _pair_name(pair: LayerPair) -> str:
    old, new = pair
    if old and new:
        return str(new)
    return f"{new} (new)" if new else f"{old} (removed)"


def _layer_changes(baseline: Baseline, measurement: Measurement, figure: str) -> dict[str, int]:
    return {
        _pair_name((old, new)): (getattr(new, figure, 0) or 0) - (getattr(old, figure, 0) or 0)
        for old, new in match_layers(baseline.layers, measurement.layers)
    }


def without_aliases(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    """Drop the second names in an older baseline: gone now, and as large as one that stays."""
    kept = {size for name, size in before.items() if name in after}
    return {name: size for name, size in before.items() if name in after or size not in kept}


def symbol_changes(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    names = sorted({*without_aliases(before, after), *after})
    return {name: after.get(name, 0) - before.get(name, 0) for name in names}


def _users_symbols(
    before: Mapping[str, int], after: Mapping[str, int], measurement: Measurement
) -> dict[str, int]:
    ours = measurement.harness.symbols if measurement.harness else ()
    return {name: size for name, size in symbol_changes(before, after).items() if name not in ours}


def _blamed(changes: Mapping[str, int], total: float) -> tuple[list[str], list[str]]:
    """Choose the parts that moved most with the total, and the one that went most against it."""
    shares = Shares.of(changes.values(), total)
    ranked = sorted(changes, key=lambda name: -shares.share(changes[name]))
    along = [
        name
        for rank, name in enumerate(ranked[:MAX_CULPRITS])
        if shares.share(changes[name]) > (MIN_SHARE if rank else 0)
    ]
    is_offset = along and shares.is_offset(changes.values())
    return along, ranked[-1:] if is_offset else []


def _culprits(
    changes: Mapping[str, int], total: float, noun: str = "part", unit: str = ""
) -> list[str]:
    """Name the parts that moved most with the total, then the rest, then what went against it."""
    along, against = _blamed(changes, total)
    if not along:
        return []
    shares = Shares.of(changes.values(), total, unit)
    lines = [f"{name} {shares.text(changes[name])}" for name in along]
    lines += shares.rest([changes[name] for name in changes if name not in along], noun)
    others = shares.others_against(changes.values())
    return lines + [f"against that, {x} {shares.text(changes[x])}{others}" for x in against]


def latency_causes(baseline: Baseline, measurement: Measurement, total: float) -> list[str]:
    return _culprits(_layer_changes(baseline, measurement, "ticks"), total, "layer")


def _moved(ratio: float) -> str:
    return f"{ratio - 1:+.1%}" if abs(ratio - 1) > _NOTABLE_RATIO else "unchanged"


def energy_causes(baseline: Baseline, measurement: Measurement, change: float) -> list[str]:
    """Part the change into time and power, and name the layers if time is behind it."""
    before = baseline.figures.get(KEY)
    if not (before and baseline.power and measurement.energy):
        return []
    old, new = baseline.power.mean_mw, measurement.energy.power.mean_mw
    power = new / old
    time = (before + change) / before / power
    lines = [
        f"the time of an inference: {_moved(time)}; "
        f"its mean power: {_moved(power)} ({amount(old)} -> {amount(new)} mW)"
    ]
    if not baseline.latency or time_obstacle(baseline.conditions, Conditions.of(measurement)):
        return lines
    ticks = measurement.latency.median - baseline.latency
    if abs(time - 1) > abs(power - 1) and ticks * change > 0:
        changes = _layer_changes(baseline, measurement, "ticks")
        lines += _culprits(changes, ticks, "layer", measurement.unit)
    return lines


def flash_causes(baseline: Baseline, measurement: Measurement, total: float) -> list[str]:
    symbols = _users_symbols(baseline.flash_symbols, measurement.flash_symbols, measurement)
    weights = _layer_changes(baseline, measurement, "weight_bytes")
    symbols["the model's other data"] = symbols.pop("(model)", 0) - sum(weights.values())
    parts = {f"weights of {name}": size for name, size in weights.items()}
    return _culprits(parts | symbols, total)


def ram_causes(baseline: Baseline, measurement: Measurement, total: float) -> list[str]:
    if measurement.worst and not baseline.worst:
        # What the samples add is no part of the change, as that baseline has not measured it.
        measurement = measurement.changed(
            stack_bytes=(measurement.stack_bytes or 0) - measurement.worst.stack.value,
            heap_bytes=(measurement.heap_bytes or 0) - measurement.worst.heap.value,
            worst=None,
        )
    is_of_calls = measurement.worst and measurement.worst.stack.value
    is_of_set_up = measurement.set_up_stack_bytes and not is_of_calls
    stack = "the stack of set-up" if is_of_set_up else "the stack"
    parts = {
        "the arena": (measurement.arena_bytes or 0) - (baseline.arena_bytes or 0),
        stack: (measurement.stack_bytes or 0) - (baseline.stack_bytes or 0),
        "the heap": (measurement.heap_bytes or 0) - (baseline.heap_bytes or 0),
    }
    symbols = _users_symbols(baseline.ram_symbols, measurement.ram_symbols, measurement)
    return _culprits(parts | symbols, total) + (deepest_calls(measurement) if total > 0 else [])


def deepest_calls(measurement: Measurement) -> list[str]:
    """Name the calls that take more stack or heap than the seeded input does."""
    if not (worst := measurement.worst):
        return []
    peaks = (
        ("stack", measurement.stack_bytes, worst.stack),
        ("heap", measurement.heap_bytes, worst.heap),
    )
    return [
        f"the {noun} reaches {size:,} bytes on {peak.at}"
        for noun, size, peak in peaks
        if peak.value and size
    ]


def arena_causes(baseline: Baseline, measurement: Measurement, total: float) -> list[str]:
    """Name the largest of the layers that changed, because all layers share the arena.

    A RESHAPE only passes on the size that another layer chose.
    """
    if not any(layer.activation_bytes for layer in measurement.layers):
        return []
    changed = []
    for pair in match_layers(baseline.layers, measurement.layers):
        old, new = (layer.activation_bytes if layer else 0 for layer in pair)
        is_reshape = any(layer and "RESHAPE" in layer.op for layer in pair)
        if (new - old) * total > 0:
            line = f"{_pair_name(pair)} needs {new:,} bytes of tensors (was {old:,})"
            changed.append((0 if is_reshape else max(old, new), line))
    if not changed:
        return ["no layer's tensors changed size, so the change is the runtime's own"]
    _, line = max(changed, key=lambda item: item[0])
    return [line]


def flipped_samples(pairing: Pairing) -> list[str]:
    wrong = [f"{s.name} ({s.label}, taken for {s.answer})" for s in pairing.now_wrong]
    right = [sample.name for sample in pairing.now_right]
    groups = (("now wrong", wrong), ("now right", right))
    return [f"{title}: {some_of(names, MAX_FLIPS)}" for title, names in groups if names]


def _model_change(baseline: Baseline, measurement: Measurement) -> str:
    differences = []
    for old, new in match_layers(baseline.layers, measurement.layers):
        if not (old and new):
            differences.append(_pair_name((old, new)))
        elif old.shape != new.shape:
            differences.append(f"{new} {old.shape} -> {new.shape}")
        elif old.weights != new.weights:
            differences.append(f"weights of {new}")
    return f"model ({some_of(differences, MAX_CULPRITS)})" if differences else "model"


def what_changed(baseline: Baseline, measurement: Measurement) -> list[str]:
    before, after = baseline.provenance, measurement.provenance
    keys = baseline.other_inputs(measurement) if after else []
    sources = [key.removeprefix("source ") for key in keys if key.startswith("source ")]
    changes = [_model_change(baseline, measurement)] if "model" in keys else []
    if sources:
        changes.append(with_paths(f"source {some_of(sources)}", measurement.source_paths))
    if read := [key for key in keys if is_read_from_the_image(key, after)]:
        changes += flag_changes(before, after)
    for key in (key for key in keys if not key.startswith("source ") and key not in read):
        if key == "plan" and not any(other.split()[0] == "model" for other in keys):
            changes.append("the plan that hil makes of the model")
        elif key.startswith("model "):
            changes.append(f"the {key} beside it")
        elif key == "samples":
            same_count = before.get(key, "").split()[:1] == after.get(key, "").split()[:1]
            changes += ["the samples or their preprocessing"] if same_count else []
        elif key == CPU_ESTIMATOR and not (key in before and key in after):
            # It comes and goes with the model's layers on the CPU.
            continue
        elif key not in ("model", "plan") and (key in before or not key.endswith(" revision")):
            change = f"{key} {before.get(key) or 'none'} -> {after.get(key) or 'none'}"
            history = measurement.histories.get(change)
            changes.append(f"{change} ({history})" if history else change)
    return changes


def kind_causes(baseline: Baseline, measurement: Measurement, total: float) -> list[str]:
    """Sum the change up by kind of operator."""
    changes: Counter[str] = Counter()
    moved: Counter[str] = Counter()
    for layer, before, after in _moves(baseline, measurement):
        if layer and before != after:
            changes[layer.op] += after - before
            moved[layer.op] += 1
    sums = [
        f"{op} {changes[op]:+,} in {counted(moved[op], 'layer')}"
        for op in sorted(changes, key=lambda op: -changes[op] / total)
    ]
    return [f"by kind of operator: {some_of(sums, _MAX_KINDS)}"] if sums else []


class _Move(NamedTuple):
    layer: LayerResult | None
    before: int
    after: int

    def __str__(self) -> str:
        growth = self.after / self.before - 1
        return f"{self.layer} {growth:+.0%} ({self.before:,} -> {self.after:,})"


def _moves(baseline: Baseline, measurement: Measurement) -> list[_Move]:
    return [
        _Move(new or old, (old and old.ticks) or 0, (new and new.ticks) or 0)
        for old, new in match_layers(baseline.layers, measurement.layers)
    ]


def _much_slower(moves: Sequence[_Move], unit: Unit, notable: float) -> list[_Move]:
    """Return the layers that grew by much of their own time and by over `notable` ticks."""
    least = MUCH_SLOWER.get(unit)
    timed = [x for x in moves if x.before]
    return [x for x in timed if least and x.after - x.before > max(least * x.before, notable)]


def hidden_slowdowns(baseline: Baseline, measurement: Measurement) -> str:
    """Name the layers that got much slower, if the gains of others take much of that back."""
    moves = _moves(baseline, measurement)
    slower = _much_slower(moves, measurement.unit, NOTABLE_SHARE * (baseline.latency or 0))
    slower.sort(key=lambda x: x.before - x.after)
    gain = sum(max(x.before - x.after, 0) for x in moves)
    if not slower or 2 * gain < slower[0].after - slower[0].before:
        return ""
    # The one that grew by the most ticks is first, and then those that grew most for their size.
    slower[1:] = sorted(slower[1:], key=lambda x: x.before / x.after)
    names = some_of(list(map(str, slower)), MAX_CULPRITS)
    return f"slower, though gains elsewhere hide it in the total: {names}"


def layer_causes(baseline: Baseline, measurement: Measurement, total: float) -> list[str]:
    """Name the layers behind a change, and then any other that takes twice as long."""
    changes = _layer_changes(baseline, measurement, "ticks")
    along, against = _blamed(changes, total)
    # A count of instructions is exact, so even the smallest layer's is no noise.
    is_exact = measurement.unit is Unit.INSTRUCTIONS
    notable = 0 if is_exact else NOTABLE_SHARE * (baseline.latency or 0)
    doubled = [
        x
        for x in _much_slower(_moves(baseline, measurement), measurement.unit, notable)
        if x.after >= 2 * x.before and str(x.layer) not in along + against
    ]
    lines = _culprits(changes, total, "layer")
    if doubled:
        names = [str(x) for x in sorted(doubled, key=lambda x: x.before / x.after)]
        lines.append(f"also much slower: {some_of(names, MAX_CULPRITS)}")
    return lines
