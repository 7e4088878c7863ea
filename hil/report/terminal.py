"""Tables and closing lines for a terminal, and two measurements side by side."""

import io
import shlex
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hil.gate.fallbacks import explained
from hil.gate.metrics import PLAIN, Metric, shown_for
from hil.gate.review import Change
from hil.gate.statistics import interval
from hil.gate.verdict import Status, Unjudged, output_fault
from hil.gate.worst import needs_own_profile
from hil.measurement import FunctionResult, Measurement
from hil.report import details, figures
from hil.report.figures import DASH, caveat, cell, energy_facts, listing, sample_spread, show
from hil.store.result import Result
from hil.text import counted, printable, some_of
from hil.units import Unit

if TYPE_CHECKING:
    import pandas as pd


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], align: str = "") -> str:
    """Lay rows out with no cell cut. `align` has an "r" for each column that is set right."""
    grid = Table.grid(padding=(0, 2))
    for side in align.ljust(len(headings)):
        grid.add_column(justify="right" if side == "r" else "left", no_wrap=True)
    for row in (headings, *rows):
        grid.add_row(*(Text(printable(text).replace("\n", " ")) for text in row))
    text = io.StringIO()
    Console(file=text, width=sys.maxsize, color_system=None).print(grid)
    return "\n".join(map(str.rstrip, text.getvalue().splitlines()))


def function_table(functions: Sequence[FunctionResult], limit: int) -> str:
    """List the first functions, and the others as one row, so that the column adds up."""
    total, rest = sum(x.instructions for x in functions), functions[limit:]
    parts = [
        (x.instructions, f"{x.name} (inlined)" if x.inlined else x.name, x.place())
        for x in functions
    ]
    if rest:
        parts[limit:] = [(sum(x.instructions for x in rest), counted(len(rest), "other"), "")]
    rows = [(f"{count:,}", f"{count / total:.1%}", *names) for count, *names in parts]
    return table(["instructions", "share", "function", "defined at"], rows, "rr")


def _row(result: Result, metrics: Sequence[Metric]) -> list[str]:
    cells = [cell(result, metric) for metric in metrics]
    figures = [f"{c.value} ({c.change})" if c.change else c.value for c in cells]
    fault = output_fault(result.verdicts)
    return [result.benchmark, *figures, f"{result.outcome}: {fault}" if fault else result.outcome]


def _remarks(measurements: Sequence[Measurement]) -> list[str]:
    """Tell what a table of results has no column for, one kind of remark after another."""
    energies, spreads, estimates, notes = [], [], [], []
    for m in measurements:
        energies += [f"{m.benchmark}: {name}: {text}" for name, text in energy_facts(m).items()]
        if needs_own_profile(m):
            spreads.append(f"{m.benchmark}: its samples take {sample_spread(m)}")
        if m.estimate:
            estimates.append(f"on the board, {m.benchmark} would take {m.estimate}")
        notes += [f"note: {m.benchmark}: {note}." for note in m.log_notes]
    return energies + spreads + estimates + notes


def results_tables(results: Sequence[Result]) -> str:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(f"{result.label} ({result.standing})", []).append(result)
    blocks = []
    for title, group in groups.items():
        units = [result.measurement.unit for result in group if result.measurement]
        metrics = shown_for(result.verdicts for result in group)
        headings = ["benchmark", *(metric.noun for metric in metrics), "verdict"]
        if Unit.ESTIMATED_CYCLES in units:
            headings[headings.index(Metric.ACCURACY.noun)] = "accuracy on the host"
        caption = f"{title}: latency in {units[0]}, sizes in bytes" if units else title
        caption += "".join(f", {x.noun} in {x.row.unit}" for x in metrics if x.row.needs)
        rows = [_row(result, metrics) for result in group]
        lines = [caption, table(headings, rows, "l" + "r" * len(metrics))]
        lines += map(printable, _remarks([x.measurement for x in group if x.measurement]))
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def caveats(measurements: Iterable[Measurement]) -> list[str]:
    """Warn of figures that are not those of what a team would ship."""
    return list(dict.fromkeys(filter(None, map(caveat, measurements))))


def unjudged_lines(
    results: Sequence[Result], of_run: Sequence[Unjudged], strict: bool
) -> list[str]:
    gaps, notes = listing(results, of_run)
    heading = f"not judged, which {'fails' if strict else 'would fail'} the run under --hil-strict:"
    lines = [heading, *(f"  {line}" for line in gaps)] if gaps else []
    return list(map(printable, lines + [f"note: not judged: {line}" for line in notes]))


def changes_text(title: str, changes: Sequence[Change]) -> str:
    """Set the figures of a new baseline beside those of the old one."""
    rows = [(change.name, change.before, change.after, change.remark) for change in changes]
    body = textwrap.indent(table(["", "before", "after", ""], rows, "lrr"), "  ")
    return f"{printable(title)}:\n{body}"


def advice(results: Sequence[Result], arguments: Sequence[str]) -> list[str]:
    """Say what the tables leave the reader to do. `arguments` selected the run."""
    lines = [x.message(verdict) for x in results for verdict in x.having(Status.IMPROVED)]
    lines += [
        printable(f"{result.title}: {verdict.metric.noun}: {verdict.basis}.")
        for result in results
        for verdict in result.verdicts.values()
        if verdict.is_basis_news and verdict.status in (Status.PASSED, Status.NOT_COMPARABLE)
    ]
    lines += [printable(f"{r.title}: {r.retraining}.") for r in results if r.retraining]
    lines += [printable(f"{r.title}: {step}") for r in results for step in r.steps]
    lines += caveats(result.measurement for result in results if result.measurement)
    lines += [printable(f"{r.title}: not recorded: {r.refusal}") for r in results if r.refusal]
    if recorded := [result for result in results if result.recorded]:
        lines += [changes_text(result.title, result.changes) for result in recorded]
        lines.append(
            f"recorded {counted(len(recorded), 'baseline')}; review and commit the changes"
        )
        if worrying := [r.title for r in recorded if any(c.is_worrying for c in r.changes)]:
            lines.append(printable(f"look at the remarks in capitals first: {', '.join(worrying)}"))
    judged = [result for result in results if result.verdicts and not result.refusal]
    if missing := [result for result in judged if result.baseline is None]:
        gated = len(missing) < len(judged)
        problem = f"{len(missing)} of {len(judged)} not gated" if gated else "nothing was gated"
        selection = shlex.join(["pytest", *arguments])
        commands = [result.command for result in missing] if gated else [selection]
        lines.append(f"{problem}: no baseline yet. To record:")
        lines += [printable(f"  {command} --update-baselines") for command in commands]
    return lines


def _interval(measurement: Measurement) -> str:
    outcomes = [sample.is_right for sample in measurement.samples if sample.label is not None]
    if not outcomes or "accuracy" in measurement.scores:
        return ""
    low, high = interval(sum(outcomes), len(outcomes))
    return f" of {len(outcomes):,} (95% interval {low:.1%} to {high:.1%})"


def _outputs(m: Measurement) -> str:
    nans = sum(bool(sample.nans) for sample in m.samples)
    text = f"NaN on {counted(nans, 'sample')}" if nans else show(Metric.OUTPUTS, m.mismatches)
    if m.references:
        text += f" (held against {some_of(m.references)})"
    elif m.kept_outputs and not nans:
        text = "not checked: with no `reference`, only a baseline can hold them"
    return "; ".join([text, *m.reference_notes, *m.unwritten])


def _costs(m: Measurement) -> dict[str, str]:
    latency = m.latency
    time = f", {m.milliseconds:.3f} ms" if m.milliseconds else ""
    spread = f"median of {len(latency.runs)}; {latency.min:,} to {latency.max:,}"
    facts = {"latency": f"{latency.median:,} {m.unit}{time} ({spread})" if latency.runs else DASH}
    if m.is_only_compiled and latency.runs:
        facts["latency"] = f"{latency.median:,} {m.unit}"
    if m.unestimated:
        facts["estimate"] = f"none, because {m.unestimated}"
    elif m.estimate:
        facts["estimate"] = f"{m.estimate}. {m.estimate.basis}"
    set_up = m.worst.set_up if m.worst else m.setup_ticks
    facts["set-up"] = DASH if set_up is None else f"{set_up:,} {m.unit}"
    for metric in PLAIN:
        if (size := metric.figure(m)) is not None:
            facts[metric.noun] = f"{size:,} {metric.row.unit}"
    if m.arena_pools:
        pools = ", ".join(f"{size:,} {name}" for name, size in m.arena_pools.items())
        facts[Metric.ARENA.noun] += f" ({pools})"
    facts |= energy_facts(m)
    facts["stack"] = DASH if m.stack_bytes is None else f"{m.stack_bytes:,} bytes"
    if m.heap_bytes is not None:
        facts["heap"] = f"{m.heap_bytes:,} bytes"
    return facts


def _quality(m: Measurement) -> dict[str, str]:
    facts = {"samples": ", in ".join(filter(None, [f"{len(m.samples):,}", sample_spread(m)]))}
    if m.data_remark:
        facts["data"] = m.data_remark
    facts["accuracy"] = show(Metric.ACCURACY, m.accuracy) + _interval(m)
    for name, score in m.scores.items():
        facts[name] = show(Metric.ACCURACY, score.value, score.is_share)
    if m.stream:
        facts["stream"] = str(m.stream)
    if m.stride_share:
        facts["stride"] = f"the slowest inference takes {m.stride_share:.1%} of it"
    facts["outputs"] = _outputs(m)
    return facts


def measurement_text(m: Measurement) -> str:
    figures = _costs(m) | _quality(m)
    total = sum(layer.ticks or 0 for layer in m.layers)
    rows = []
    for layer in m.layers:
        ticks = DASH if layer.ticks is None else f"{layer.ticks:,}"
        share = f"{layer.ticks / total:.1%}" if layer.ticks is not None and total else DASH
        op = details.placed_op(m, layer)
        rows.append((str(layer.index), op, layer.shape, ticks, share))
    lines = [m.title]
    lines += [f"  {name:8} {text}" for name, text in figures.items()]
    if m.unscored:
        lines.append(f"not judged: accuracy: {m.unscored}.")
    lines += [f"note: {note}." for note in m.log_notes]
    unused = m.reading.unjudged.items() if m.reading else ()
    lines += [f"not judged: {what}: {reason}." for what, reason in unused]
    lines += explained(m.fallbacks)
    lines += caveats([m])
    grids = details.stage_table(m), details.sharing_table(m)
    blocks = [table(grid.headings, grid.rows, "lrrr") for grid in grids if grid.rows]
    if rows:
        blocks.append(table(["layer", "op", "output", m.unit, "share"], rows, "rllrr"))
    return "\n\n".join([printable("\n".join(lines)), *blocks])


def frame_table(frame: "pd.DataFrame") -> str:
    """Lay out a log's figures. There may be a million, which is too many for Rich."""
    if frame.empty:
        return table(list(frame.columns[:5]), [])
    values = frame["value"].map("{:,.12g}".format).where(frame["value"].notna(), DASH)
    cells = frame.iloc[:, :5].assign(value=values).astype(str).map(printable)
    left = {key: f"{{:<{cells[key].str.len().max()}}}".format for key in ("kind", "name", "unit")}
    return cells.to_string(index=False, formatters=cast(Any, left), justify="left")


def _figure(result: Result, metric: Metric) -> str:
    is_bare = metric is not Metric.LATENCY
    return cell(result, metric).value if is_bare else figures.with_unit(result, metric)


def _ticks(ticks: int | None, share: float) -> list[str]:
    return [figures.DASH, ""] if ticks is None else [f"{ticks:,}", f"{share:.1%}"]


def _grid(grid: details.Grid, align: str, title: str = "") -> str:
    if not grid.rows:
        return ""
    lines = [table([title or grid.headings[0], *grid.headings[1:]], grid.rows, align)]
    if grid.rest:
        lines.append(f"and {grid.rest_title}; --html lists them")
    return "\n".join(lines)


def _times(before: Result, after: Result) -> list[str]:
    """Give each side's time in its own words, if either has only an estimate of it."""
    sides = [(x.title, x.measurement) for x in (before, after) if x.measurement]
    if not any(m.estimate for _, m in sides):
        return []
    return [
        f"{title}: {m.estimate or f'{m.milliseconds:.4g} ms, measured'}"
        for title, m in sides
        if m.estimate or m.milliseconds
    ]


def comparison_text(before: Result, after: Result, names: Sequence[str]) -> str:
    metrics = [
        (m.noun, _figure(before, m), _figure(after, m), figures.change(v), figures.word(after, v))
        for m, v in after.verdicts.items()
    ]
    layers = [
        [
            *(str(row.layer.index), f"{row.layer.op} {row.note}".strip()),
            *_ticks(row.before, row.before_share),
            *_ticks(row.after, row.after_share),
            *(f"{row.change:+,}" if row.change else "", row.percent),
        ]
        for row in details.layer_rows(after)
    ]
    headings = ["layer", "op", names[0], "share", names[1], "share", "change", ""]
    remarks = [
        line for v in after.verdicts.values() if v.summary for line in (v.summary, *v.details)
    ]
    told = "\n".join(remarks)
    remarks += [f"not judged: {gap}" for gap in after.unjudged if gap.reason not in told]
    remarks += filter(None, [figures.no_credit(after)])
    if not details.counts_alike(after):
        remarks.append("the ticks are of two kinds, so compare the layers' shares")
    title = after.title if before.title == after.title else f"{after.title} against {before.title}"
    blocks = [
        printable(title),
        table(["", *names, "change", "verdict"], metrics, "lrrr"),
        printable("\n".join(_times(before, after))),
        _grid(details.stage_grid(after), "lrrrr"),
        table(headings, layers, "rlrrrrrr") if layers else "",
        _grid(details.function_grid(after), "llrrrrr"),
        _grid(details.symbol_grid(after, Metric.FLASH), "lrrr", "in flash"),
        printable("\n".join(dict.fromkeys(remarks))),
    ]
    return "\n\n".join(filter(None, blocks))
