"""Reports as self-contained HTML pages."""

import base64
import contextlib
import functools
import hashlib
import importlib.metadata
import itertools
import pickle
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup

from hil.gate import causes
from hil.gate.fallbacks import explained
from hil.gate.metrics import Metric
from hil.measurement import NOT_RUN
from hil.report import details, drawings, figures
from hil.report.layer_table import layer_table
from hil.report.links import Links, anchor, anchor_of, log_address
from hil.report.matrix import Place, Square, matrix_table
from hil.report.overview import OLDER, Entry, Overview, against_baseline
from hil.report.suspects import bisect_commands
from hil.store.result import Result
from hil.store.trends import Trend
from hil.system.files import read_text
from hil.system.paths import SHIPPED, cache_folder
from hil.text import digest, ends_of, printable


@functools.lru_cache(1 << 12)
def _repeats(content: bytes) -> list[float | None]:
    """Return each of a column's floats, followed by the number of times that it stands in a row.

    Most columns are those of another metric, board or page, so they are cached by content.
    """
    values = np.frombuffer(content)
    rounded = np.where(np.isfinite(values), values.round(6), np.inf)
    starts = [0, *(np.flatnonzero(rounded[1:] != rounded[:-1]) + 1).tolist()]
    found: list[float | None] = [None] * (2 * len(starts))
    found[::2] = [None if v == np.inf else v if v % 1 else int(v) for v in rounded[starts].tolist()]
    found[1::2] = [end - at for at, end in zip(starts, [*starts[1:], len(values)], strict=True)]
    return found


def _chart(trend: Trend, result: Result) -> dict[str, object]:
    columns = trend.values, trend.baselines, trend.allowances
    return {
        "figures": [_repeats(column.tobytes()) for column in columns],
        "accepted": trend.accepted,
        "steps": [first for _, first in trend.steps],
        "share": trend.is_share,
        "unit": figures.unit(result, trend.metric),
        "drift": trend.drift and trend.drift[1],
    }


def chart_data(entries: list[Entry], links: Links) -> dict[str, object]:
    runs = {run.id: run for entry in entries for run in entry.timeline.runs}
    numbers = {key: at for at, key in enumerate(runs)}
    results = []
    for entry in entries:
        charts = {x.key: _chart(x, entry.result) for x in entry.timeline.trends}
        results.append({"runs": [numbers[run.id] for run in entry.timeline.runs], **charts})
    names = [(key, run.started.isoformat(" ")[:16], run.short_commit) for key, run in runs.items()]
    unpaged = [key for key in runs if key not in links.pages]
    return {"runs": names, "results": results, "unpaged": unpaged}


TEMPLATES = SHIPPED / "reports" / "templates"
LOG_BYTES = 64 << 10
ALL_LOGS_BYTES = 1 << 20
"""What the logs on one page share."""
PICTURED_RESULTS = 20
OPEN_RESULTS = 10

Rendered = dict[object, str]
"""Parts that a night's page shares with its runs'. They go by the identity of their results."""


def _log_excerpt(log: bytes, limit: int) -> str:
    return ends_of(log, limit).decode(errors="replace").replace("\r\n", "\n")


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str and not value.isprintable() else value


class _Compiled(jinja2.FileSystemBytecodeCache):
    """The compiled templates. Compiling them takes longer than writing a page does."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().load_bytecode(bucket)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        # This file's settings are compiled into the templates.
        bytecode_cache=_Compiled(
            str(cache_folder() / "templates"),
            f"{digest(Path(__file__).read_bytes(), jinja2.__version__.encode())}-%s",
        ),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "excerpt": _log_excerpt,
        "command": shlex.join,
        "against_baseline": against_baseline,
    }
    environment.globals |= {
        "figures": figures,
        "details": details,
        "drawings": drawings,
        "causes": causes,
        "explained": explained,
        "Metric": Metric,
        "OLDER": OLDER,
        "layer_table": layer_table,
        "bisect_commands": bisect_commands,
    }
    return environment


@functools.cache
def templates_version() -> str:
    """Return a digest that changes when the same run would get another page."""
    sources = [path.read_bytes() for path in sorted(TEMPLATES.glob("*.*"))]
    return digest(importlib.metadata.version("tinyml-hil").encode(), *sources, length=8)


def _joined(names: list[str]) -> Markup:
    """Join scripts or styles, without their indents and their lines of comment."""
    text = "\n".join(read_text(TEMPLATES / name) for name in names).replace("\r\n", "\n")
    return Markup(re.sub(r"(?m)^\s*(//.*\n|/\*.*\*/\n)?", "", text))


@functools.cache
def _assets(with_charts: bool) -> dict[str, str]:
    scripts = ["report.js", "filter.js"]
    if with_charts:
        scripts.append("charts.js")
    script = _joined([*scripts, "address.js"])
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = _joined(["style.css", "site.css"])
    return {"script": script, "style": style, "script_checksum": checksum}


def page(template: str, *, with_charts: bool = False, **values: object) -> bytes:
    """Render a page whose policy lets it run its own script and load nothing."""
    values |= _assets(with_charts)
    return _environment().get_template(template).render(values).encode(errors="replace")


def _anchors(overview: Overview) -> list[str]:
    """Name each entry. Two benchmarks of one name in two folders are told apart by a number."""
    seen: Counter[str] = Counter()
    names = []
    for name in (anchor_of(entry.result) for entry in overview.entries):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}/{seen[name]}")
    return names


class Section(NamedTuple):
    """How a page shows one of its results."""

    number: int
    anchor: str
    is_open: bool
    log_bytes: int
    """How much of its log the page has room for."""


def _sections(overview: Overview) -> dict[int, Section]:
    """Return the section of each entry, by the entry's identity."""
    entries, sections = overview.entries, {}
    share = min(LOG_BYTES, ALL_LOGS_BYTES // (len(entries) or 1))
    for number, (entry, name) in enumerate(zip(entries, _anchors(overview), strict=True)):
        is_urgent = entry.is_red and number < OPEN_RESULTS
        room = 4 * share if is_urgent else share
        sections[id(entry)] = Section(number, name, is_urgent or len(entries) == 1, room)
    return sections


def _log_address(entry: Entry) -> str:
    return log_address(entry.run, details.position(entry.run, entry.result))


def cut_logs(overview: Overview) -> Iterator[tuple[str, bytes]]:
    """Yield each log that is too long for the page, with the address at which the page seeks it."""
    for entry, section in zip(overview.entries, _sections(overview).values(), strict=True):
        if len(entry.result.serial_log) > section.log_bytes:
            yield _log_address(entry), entry.result.serial_log


def _square(entry: Entry) -> Square:
    result, drifts = entry.result, tuple(entry.timeline.drifts)
    remarks = [NOT_RUN] if result.measurement and result.measurement.is_only_compiled else []
    if entry.brief != ", ".join(drifts):
        remarks.append(entry.brief)
    if entry.newer_commit:
        remarks.append(f"at the {OLDER} {entry.run.short_commit}")
    return Square(result.outcome, entry.colour, tuple(entry.facts), tuple(remarks), drifts)


def _matrix(overview: Overview, sections: dict[int, Section], links: Links) -> Markup:
    benchmarks, rows = overview.matrix
    squares: dict[Place, tuple[Square, str]] = {}
    for entry in overview.entries:
        address = f"#{sections[id(entry)].anchor}"
        squares[entry.row, entry.result.benchmark] = _square(entry), address
    for (board, runtime, benchmark), run in overview.stale.items():
        row, facts = f"{board} ({runtime})", (board, benchmark, runtime, "not measured")
        address = f"{run.id}.html#{anchor(board, runtime, benchmark)}"
        square = Square(str(rows[row][benchmark]), OLDER, facts)
        squares[row, benchmark] = square, address if run.id in links.pages else ""
    for board, benchmark in itertools.product(overview.missing, benchmarks):
        square = Square("never reported", "error", (board, benchmark, None, "error"))
        squares[board, benchmark] = square, ""
    return matrix_table(list(rows), benchmarks, squares)


def _render(
    template: str, overview: Overview, links: Links, parts: Rendered, **values: object
) -> bytes:
    def once(macro: Callable[..., str], result: Result, *arguments: object) -> str:
        key = repr(macro), id(result), arguments
        if key not in parts:
            parts[key] = macro(result, *arguments)
        return parts[key]

    has_trends = any(entry.timeline.trends for entry in overview.entries)
    sections = _sections(overview)
    return page(
        template,
        with_charts=has_trends,
        overview=overview,
        links=links,
        once=once,
        charts=chart_data(overview.entries, links) if has_trends else None,
        section_of=lambda entry: sections[id(entry)],
        matrix=lambda: _matrix(overview, sections, links),
        log_address=_log_address,
        pictured=PICTURED_RESULTS,
        **values,
    )


def report_page(
    overview: Overview,
    links: Links | None = None,
    rendered: Rendered | None = None,
    is_latest: bool = False,
) -> bytes:
    parts = {} if rendered is None else rendered
    return _render(
        "report.html", overview, links or Links(), parts, sides=None, is_latest=is_latest
    )


def comparison_page(
    pairs: Sequence[tuple[Result, Entry]], sides: tuple[str, str], notes: Sequence[str] = ()
) -> bytes:
    """Render a comparison. Each entry has been judged with the result beside it as its baseline."""
    overview = Overview([entry for _, entry in pairs], [], notes=notes)
    return _render("comparison.html", overview, Links(), {}, sides=sides, pairs=pairs)
