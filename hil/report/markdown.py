"""A summary for a CI job's page or a pull request."""

import re
from collections.abc import Sequence

from hil.report.overview import Entry, Overview
from hil.report.timeline import run_name
from hil.text import printable

MAX_CHARACTERS = 60_000
"""GitHub takes a comment of up to 65,536."""
MAX_ITEMS = 25
_MAX_LINE = 300
_MAX_ITEM = 2000
"""An item may list many benchmarks before it gives its reason."""


def _code(text: str, limit: int = _MAX_LINE) -> str:
    """Put text in a code span, where it cannot become a link, a mention or markup."""
    text = " ".join(printable(text).split())[:limit]
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(re.sub(r"\\*\|", r"\\|", cell) for cell in cells) + " |"


def _cell(content: Entry | str) -> str:
    if isinstance(content, str):
        return content
    word = f"**{content.result.outcome}**" if content.is_red else content.result.outcome
    return f"{word} {_code(content.brief)}" if content.brief else word


def _section(title: str, items: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    lines = [f"### {title}", ""]
    for name, story in items[:MAX_ITEMS]:
        lines += [f"- {_code(name, _MAX_ITEM)}", *(f"  - {_code(line)}" for line in story)]
    lines += [f"- and {len(items) - MAX_ITEMS:,} more"] * (len(items) > MAX_ITEMS)
    return [*lines, ""] if items else []


def summary(overview: Overview) -> str:
    benchmarks, rows = overview.matrix
    when = f" ({_code(run_name(overview.runs[-1]))})" if overview.runs else ""
    lines = [f"## tinyml-hil: {overview.headline}", "", f"{overview.tally}{when}", ""]
    lines += _section("Regressions", overview.regressions)
    lines += _section("Errors, which say nothing about the code", overview.errors)
    gaps, asked = overview.unjudged
    lines += _section("Not judged", [(line, []) for line in gaps])
    lines += _section("Recorded, and worth a look", overview.accepted)
    lines += _section("Warnings", overview.warnings)
    notes = [*overview.notes, *(f"not judged: {line}" for line in asked)]
    lines += _section("Notes", [(note, []) for note in notes])
    if benchmarks:
        lines += [_row(["board", *map(_code, benchmarks)]), "|---" * (len(benchmarks) + 1) + "|"]
        lines += [
            _row([_code(board), *(_cell(cells.get(name, "")) for name in benchmarks)])
            for board, cells in rows.items()
        ]
    text = "\n".join(lines) + "\n"
    if len(text) > MAX_CHARACTERS:
        return text[: text.rfind("\n", 0, MAX_CHARACTERS)] + "\n\nThe HTML report has the rest.\n"
    return text
