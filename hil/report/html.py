"""Reports as self-contained HTML pages."""

import base64
import functools
import hashlib
import importlib.metadata
import shlex
from pathlib import Path

import jinja2
import numpy as np

from hil.gate import causes
from hil.gate.metrics import Metric
from hil.report import details, figures
from hil.report.overview import Entry, Overview
from hil.report.timeline import run_name
from hil.store.changes import Floats
from hil.system.files import read_text
from hil.system.paths import SHIPPED
from hil.text import ends_of, printable

TEMPLATES = SHIPPED / "reports" / "templates"
LOG_BYTES = 64 << 10
ALL_LOGS_BYTES = 1 << 20
"""What the logs on one page share."""
PICTURED_RESULTS = 20


def _log_excerpt(log: bytes, limit: int) -> str:
    return ends_of(log, limit).decode(errors="replace").replace("\r\n", "\n")


def _repeats(values: Floats) -> list[float | None]:
    rounded = np.nan_to_num(values.round(6), nan=np.inf)
    starts = np.flatnonzero(np.r_[True, rounded[1:] != rounded[:-1]])
    short = [None if v == np.inf else v if v % 1 else int(v) for v in rounded[starts].tolist()]
    counts = np.diff(starts, append=len(values)).tolist()
    return [part for pair in zip(short, counts, strict=True) for part in pair]


def _charts(entries: list[Entry]) -> dict[str, object]:
    runs = {run.id: run for entry in entries for run in entry.timeline.runs}
    numbers = {key: at for at, key in enumerate(runs)}
    results = [
        {
            "runs": [numbers[run.id] for run in entry.timeline.runs],
            **{
                trend.metric: {
                    "figures": [
                        _repeats(column)
                        for column in (trend.values, trend.baselines, trend.allowances)
                    ],
                    "accepted": trend.accepted,
                    "steps": [first for _, first in trend.steps],
                    "share": entry.result.verdicts[trend.metric].is_share,
                }
                for trend in entry.timeline.trends
            },
        }
        for entry in entries
    ]
    return {"runs": list(map(run_name, runs.values())), "results": results}


def _chart_library(name: str) -> str:
    home = importlib.metadata.distribution("uplot-python").locate_file("uplot/static")
    return read_text(Path(str(home), name))


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str else value


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"excerpt": _log_excerpt, "command": shlex.join}
    environment.globals |= {
        "figures": figures,
        "details": details,
        "causes": causes,
        "Metric": Metric,
    }
    return environment


def page(template: str, *, with_charts: bool = False, **values: object) -> bytes:
    """Render a page whose policy lets it run its own script and load nothing."""
    script, style = read_text(TEMPLATES / "report.js"), read_text(TEMPLATES / "style.css")
    if with_charts:
        script = f"{_chart_library('uPlot.iife.js')}\n{script}"
        style = f"{_chart_library('uPlot.min.css')}\n{style}"
    script = script.replace("\r\n", "\n")
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    values |= {"script": script, "style": style, "script_checksum": checksum}
    return _environment().get_template(template).render(values).encode(errors="replace")


def report_page(overview: Overview, sides: tuple[str, str] | None = None) -> bytes:
    """Render a report. With `sides`, it compares two things, and the first is the baseline."""
    has_trends = any(entry.timeline.trends for entry in overview.entries)
    return page(
        "report.html",
        with_charts=has_trends,
        overview=overview,
        sides=sides,
        charts=_charts(overview.entries) if has_trends else None,
        anchors={entry.result.title: at for at, entry in enumerate(overview.entries)},
        log_bytes=min(LOG_BYTES, ALL_LOGS_BYTES // (len(overview.entries) or 1)),
        pictured=PICTURED_RESULTS,
    )
