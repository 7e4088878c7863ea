"""The tables of one result: stages, layers, functions, symbols and classes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hil.gate.baseline import Baseline
from hil.gate.causes import MUCH_SLOWER, match_layers, symbol_changes
from hil.gate.functions import match_functions
from hil.gate.metrics import Metric
from hil.gate.verdict import JudgedScore, Part, Status, Verdict
from hil.images.cxx_names import demangled
from hil.measurement import Latency, LayerResult, Measurement, SampleResult, Stream
from hil.measurement.quality import FIRST_DIFFERS
from hil.report import figures
from hil.report.drawings import Curve, curve_of, rate_text
from hil.report.figures import DASH, difference, show
from hil.store.record import log_name
from hil.store.result import Result
from hil.store.run import Run
from hil.text import counted

SYMBOLS_EACH_WAY = 8
MAX_FUNCTIONS = 12
MAX_CLASSES = 24


class LayerRow(NamedTuple):
    layer: LayerResult
    note: str
    before: int | None
    after: int | None
    before_share: float
    after_share: float
    change: int | None

    @property
    def percent(self) -> str:
        return difference(self.before, self.after) if self.change and not self.note else ""

    @property
    def per_mac(self) -> float | None:
        return self.after / self.layer.macs if self.after and self.layer.macs else None


class Grid(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    rest: Sequence[list[str]] = ()
    """The rows that a page folds away, and a terminal only counts."""
    rest_title: str = ""


def stage_table(measurement: Measurement, before: Mapping[str, float] | None = None) -> Grid:
    """List a pipeline's stages. `before` has the baseline's ticks of each."""
    before, rate = before or {}, measurement.tick_rate
    rows = []
    for stage in measurement.stages:
        ticks, was = stage.latency.median, before.get(stage.name)
        time = f" ({1000 * ticks / rate:.4g} ms)" if rate else ""
        # A log's stages may lie outside its latency, and their outputs are not checked.
        share = DASH if measurement.reading else f"{ticks / measurement.latency.median:.1%}"
        reference = DASH if measurement.reading else stage.reference or "the baseline"
        row = [stage.name, f"{ticks:,}{time}", share]
        if before:
            row += ["new", ""] if was is None else [f"{was:,}", difference(was, ticks)]
        rows.append([*row, reference])
    names = {stage.name for stage in measurement.stages}
    rows += [[x, "gone", "", f"{was:,}", "", ""] for x, was in before.items() if x not in names]
    moves = ["before", "change"] if before else []
    return Grid(["stage", measurement.unit, "share", *moves, "outputs held against"], rows)


def stage_grid(result: Result) -> Grid:
    assert result.measurement is not None
    baseline = comparable(result, Metric.LATENCY)
    return stage_table(result.measurement, baseline.stage_ticks if baseline else None)


def sharing_table(measurement: Measurement) -> Grid:
    """Set the sizes of an image with several models against those of an image for each."""
    keys = "arena_bytes", "flash_bytes", "ram_bytes"
    sizes = {f"{x.benchmark} alone": [getattr(x, key) for key in keys] for x in measurement.alone}
    if sizes:
        sizes["sum"] = list(map(sum, zip(*sizes.values(), strict=True)))
        sizes["together"] = [getattr(measurement, key) for key in keys]
    rows = [[name, *(f"{size:,}" for size in own)] for name, own in sizes.items()]
    return Grid(["bytes", "arena", "flash", "RAM"], rows)


def comparable(result: Result, metric: Metric) -> Baseline | None:
    """Return the baseline, if its figures of this metric may be set against the result's."""
    baseline, measurement = result.baseline, result.measurement
    if not (baseline and measurement) or metric.obstacle(baseline, measurement):
        return None
    # The gate may know of more, such as that the sides of a comparison are of two architectures.
    verdict = result.verdicts.get(metric)
    is_refused = verdict and verdict.status is Status.NOT_COMPARABLE and verdict.baseline is None
    return None if is_refused else baseline


def counts_alike(result: Result) -> bool:
    return comparable(result, Metric.LATENCY) is not None


class MetricRow(NamedTuple):
    name: str
    unit: str
    word: str
    now: str
    before: str
    change: str
    tolerance: str
    budget: str
    remark: str = ""


def _metric_row(
    result: Result, metric: Metric, name: str, own: Verdict | JudgedScore | Part
) -> MetricRow:
    is_share = not isinstance(own, Part) and own.is_share
    now, before, allowance, budget = (
        show(metric, figure, is_share)
        for figure in (own.value, own.baseline, own.allowance, own.budget)
    )
    if is_share and own.allowance is not None:
        allowance = f"{100 * own.allowance:.1f} pt"
    return MetricRow(
        name,
        (isinstance(own, Part) and own.unit) or figures.unit(result, metric),
        figures.credited(result, metric, own.status) if own.status else "",
        now,
        before,
        difference(own.baseline, own.value, is_share),
        DASH if own.allowance is None else f"±{allowance}",
        budget,
    )


def metric_rows(result: Result) -> Iterator[MetricRow]:
    """Give each metric, every other score, and each part that has a budget or has regressed."""
    for metric, verdict in result.verdicts.items():
        name = verdict.score or metric.noun
        row, blamed = _metric_row(result, metric, name, verdict), figures.blamed_part(verdict)
        yield row._replace(
            remark=f"in {blamed.name}" if blamed else "",
            now=figures.value(verdict),
            before=figure_before(result, metric),
            change=figures.change(verdict),
        )
        for other, score in verdict.scores.items():
            if other != name:
                yield _metric_row(result, metric, other, score)
        for part in verdict.parts:
            if part.budget is not None or part.status is Status.REGRESSED:
                yield _metric_row(result, metric, part.name, part)


def figure_before(result: Result, metric: Metric) -> str:
    """Return the baseline's figure, even where it can only stand beside the run's."""
    verdict, old = result.verdicts[metric], result.baseline
    if old is None or comparable(result, metric):
        return show(metric, verdict.baseline, verdict.is_share)
    if metric is Metric.LATENCY:
        return "-" if old.latency is None else f"{old.latency:,} {old.unit}"
    if metric is Metric.ACCURACY:
        score = old.scores.get(verdict.score)
        return show(metric, score.value if score else old.accuracy, verdict.is_share)
    return show(metric, metric.figure(old))


def placed_op(measurement: Measurement, layer: LayerResult) -> str:
    """Name a layer's operator, and mark one that an NPU leaves to the CPU."""
    if not measurement.fallbacks:
        return layer.op
    is_left = any(fallback.index == layer.index for fallback in measurement.fallbacks)
    return f"{layer.op} (CPU)" if is_left and layer in measurement.layers else layer.op


def first_wrong_layer(measurement: Measurement) -> LayerResult | None:
    notes = [note for note in measurement.reference_notes if note.startswith(FIRST_DIFFERS)]
    named = (x for note in notes for x in measurement.layers if f" {x}:" in note)
    return next(named, None)


def layer_rows(result: Result) -> list[LayerRow]:
    before = result.baseline.layers if result.baseline else ()
    after = result.measurement.layers if result.measurement else ()
    totals = [sum(layer.ticks or 0 for layer in layers) or 1 for layers in (before, after)]
    rows, is_alike = [], counts_alike(result)
    for old, new in match_layers(before, after) if after else ():
        layer = new or old
        assert layer is not None
        was, now = (side.ticks if side else None for side in (old, new))
        note = "removed" if not new else "new" if before and not old else ""
        change = (now or 0) - (was or 0) if before and is_alike else None
        shares = (was or 0) / totals[0], (now or 0) / totals[1]
        rows.append(LayerRow(layer, note, was, now, *shares, change))
    return rows


def is_worse(result: Result, row: LayerRow) -> bool:
    """Say whether a layer grew by more than the whole may, or by much of its own time."""
    if not (result.measurement and row.change and row.change > 0):
        return False
    allowance = result.verdicts[Metric.LATENCY].allowance
    least = MUCH_SLOWER.get(result.measurement.unit)
    is_much = least and row.before and row.change > least * row.before
    return bool(is_much) or row.change > (allowance or row.change)


def function_grid(result: Result) -> Grid:
    """List the functions that moved most since the baseline, and then the busiest."""
    measurement = result.profiled
    after = measurement.functions if measurement else ()
    baseline = comparable(result, Metric.LATENCY)
    has_moved = baseline and after and set(baseline.functions) != set(after)
    before = baseline.functions if baseline and has_moved else ()
    changes = match_functions(before, after)
    if before:
        changes.sort(key=lambda x: -abs(x.change))
    total, rows = sum(function.instructions for function in after), []
    for x in changes:
        notes = ["inlined"] if x.function.inlined else []
        if before and x.note:
            notes.append(x.note)
        was, now = (side.instructions if side else 0 for side in x)
        name = f"{x.function.name} ({', '.join(notes)})" if notes else x.function.name
        row = [name, x.function.place(x.line), f"{now:,}", f"{now / total:.1%}"]
        if before:
            percent = difference(was, now) if was and now else ""
            row += [f"{was:,}", f"{x.change:+,}" if x.change else "", percent]
        rows.append(row)
    headings = ["function", "line", "instructions", "share"]
    if before:
        headings += ["before", "change", "%"]
    rest = changes[MAX_FUNCTIONS:]
    count = sum(x.new.instructions for x in rest if x.new)
    title = f"{counted(len(rest), 'more function')}, with {count:,} instructions"
    change = sum(x.change for x in rest)
    if before and change:
        title += f" ({change:+,})"
    return Grid(headings, rows[:MAX_FUNCTIONS], rows[MAX_FUNCTIONS:], title)


def symbol_grid(result: Result, metric: Metric) -> Grid:
    """List what changed size in flash or RAM. The largest gains and savings are both in view."""
    if not comparable(result, metric):
        return Grid([], [])
    before, after = (getattr(x, f"{metric}_symbols") for x in (result.baseline, result.measurement))
    changes = {name: size for name, size in symbol_changes(before, after).items() if size}
    names = sorted(changes, key=lambda name: -changes[name])
    grown = [name for name in names[:SYMBOLS_EACH_WAY] if changes[name] > 0]
    saved = [name for name in names[-SYMBOLS_EACH_WAY:] if changes[name] < 0]
    rest = names[len(grown) : len(names) - len(saved)]

    def row(name: str) -> list[str]:
        sizes = (f"{side[name]:,}" if name in side else "-" for side in (after, before))
        return [demangled(name) or name, *sizes, f"{changes[name]:+,}"]

    title = f"{counted(len(rest), 'more symbol')}, {sum(changes[x] for x in rest):+,} bytes in all"
    headings = ["symbol", "bytes", "before", "change"]
    return Grid(headings, list(map(row, grown + saved)), list(map(row, rest)), title)


def provenance_grid(result: Result) -> Grid:
    """List all that went into the image and is not the baseline's. A sentence names only some."""
    assert result.measurement is not None
    baseline, after = result.baseline, result.measurement.provenance
    rows = []
    if baseline and after:
        keys = baseline.other_inputs(result.measurement)
        rows = [[key, after.get(key, DASH), baseline.provenance.get(key, DASH)] for key in keys]
    title = f"What went into the image: {counted(len(rows), 'difference')}"
    return Grid(["input", "now", "before"], [], rows, title)


def position(run: Run, result: Result) -> int:
    return [(other.folder, other.title) for other in run.results].index(
        (result.folder, result.title)
    )


def log_path(run: Run, result: Result) -> str:
    """Return where a result's whole serial log is in the folder of run records."""
    return f"{run.id}/{log_name(position(run, result), result)}"


def run_marks(latency: Latency) -> list[int]:
    """Return each percent of the way from the fastest run to the slowest at which there is one."""
    least = latency.min
    span = (latency.max - least) or 1
    return sorted({round(100 * (ticks - least) / span) for ticks in latency.runs})


def sample_marks(measurement: Measurement) -> list[int]:
    """Return the same for the samples' times."""
    times = tuple(sample.ticks for sample in measurement.samples if sample.ticks is not None)
    return run_marks(Latency(runs=times))


def stream_curve(stream: Stream) -> tuple[Curve, Grid]:
    """Return a wake word's curve, and its points as a table."""
    rows = [
        [f"{at:g}", f"{missed:,} of {stream.said:,}", f"{n:,}", rate_text(stream, n)]
        for at, missed, n in stream.curve
    ]
    headings = ["from threshold", "misses", "false alarms", "an hour"]
    title = "Each threshold at which the outcome changes"
    return curve_of(stream), Grid(headings, [], rows, title)


def faulty_samples(measurement: Measurement) -> tuple[list[str], list[str]]:
    """Name the samples whose outputs differ from the reference, and those with a NaN."""
    samples = measurement.samples
    return [x.name for x in samples if x.matches is False], [x.name for x in samples if x.nans]


def confusion_moves(flipped: Sequence[SampleResult]) -> Counter[tuple[str, str]]:
    """Count the new mistakes in each cell of the matrix, and the net change of its diagonal.

    A baseline keeps whether a sample was right, and not its answer. So the cell that a sample has
    left is not known, if it was wrong.
    """
    moves: Counter[tuple[str, str]] = Counter()
    for sample in flipped:
        label = sample.label or ""
        moves[label, label] += 1 if sample.is_right else -1
        if not sample.is_right:
            moves[label, sample.answer or ""] += 1
    return moves


def class_grid(measurement: Measurement, moves: Counter[tuple[str, str]]) -> Grid:
    """List every class with all its mistakes, which a matrix has no room for."""
    counts: Counter[str] = Counter()
    mistakes: dict[str, list[str]] = {}
    for (label, answer), count in measurement.confusion.most_common():
        counts[label] += count
        mistakes.setdefault(label, [])
        if label != answer:
            new = f", {moves[label, answer]:,} new" if moves[label, answer] else ""
            mistakes[label].append(f"{answer} ({count:,}{new})")
    rows = []
    for label, recall in sorted(measurement.recall.items(), key=lambda item: item[1]):
        change = difference(0, moves[label, label] / counts[label], is_share=True)
        shown = f"{recall:.1%} ({change})" if change else f"{recall:.1%}"
        rows.append([label, f"{counts[label]:,}", shown, ", ".join(mistakes[label])])
    title = f"Recall and mistakes of each class ({len(rows):,})"
    return Grid(["label", "samples", "recall", "taken for"], [], rows, title)


def confusion_classes(measurement: Measurement, moves: Counter[tuple[str, str]]) -> list[str]:
    """Choose the classes that have moved, and then the most confused."""
    errors: Counter[str] = Counter()
    for (label, answer), count in measurement.confusion.items():
        errors.update(dict.fromkeys((label, answer), 0 if label == answer else count))
    moved = {name for cell in moves for name in cell}
    return sorted(sorted(errors, key=lambda x: (x not in moved, -errors[x]))[:MAX_CLASSES])


def class_count(measurement: Measurement) -> int:
    return len({name for pair in measurement.confusion for name in pair})
