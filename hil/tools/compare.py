"""Two runs, commits, runtimes, toolchains or boards, from the stored records."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from hil.config.project import Project
from hil.errors import InputError
from hil.gate.baseline import Baseline
from hil.gate.judge import judge_against
from hil.gate.limits import Tolerances
from hil.report.overview import Entry
from hil.store.accept import benchmark_of
from hil.store.history import SERIES, History
from hil.store.result import Result
from hil.system import process
from hil.text import some_of

KINDS = ("run", "board", "runtime", "toolchain", "commit")

_PAIRINGS: list[Callable[[Result], object]] = [
    lambda result: result.title,
    lambda result: (result.label, result.benchmark),
    lambda result: (result.runtime, result.benchmark),
    lambda result: result.benchmark,
]


def _stored(project: Project, history: History, kind: str, name: str) -> list[Entry]:
    if kind == "run":
        runs = history.require(name) if history.find(name) or _is_record(name) else []
        latest = {r.title: Entry(r, run) for run in runs for r in run.results if r.verdicts}
        return list(latest.values())
    frame = history.frame[history.frame["unit"] != ""]
    if kind == "commit":
        full = process.git(project.root, "rev-parse", "--verify", "--end-of-options", f"{name}^0")
        start = full or (name if len(name) > 5 else "?")
        fits = frame["commit"].astype(str).str.startswith(start, na=False) & ~frame["dirty"]
    elif kind == "toolchain":
        fits = frame["compiler"].str.contains(rf"\b{re.escape(name)}\b", case=False)
    else:
        fits = frame[kind] == name
    rows = frame[fits].drop_duplicates(SERIES, keep="last")
    wanted = set(rows[["run", *SERIES]].itertuples(index=False, name=None))
    return [
        Entry(result, run)
        for run in filter(None, map(history.load, rows["run"].unique()))
        for result in run.results
        if (run.id, result.label, result.runtime, result.benchmark) in wanted
    ]


def _is_record(name: str) -> bool:
    return (
        Path(name).name == "run.json"
        or Path(name, "run.json").exists()
        or (Path(name).is_dir() and any(Path(name).glob("*/run.json")))
    )


def _side(project: Project, history: History, text: str) -> list[Entry]:
    kind, _, name = text.partition(":")
    kinds, name = ([kind], name) if kind in KINDS and name else (list(KINDS), text)
    for kind in kinds:
        if entries := _stored(project, history, kind, name):
            return entries
    if name.removesuffix("-virtual") in project.board_names():
        advice = f"Run pytest --board {name.replace('-virtual', ' --virtual')}"
    elif name in project.runtime_names():
        advice = f"Run pytest --runtime {name}"
    else:
        advice = "For a commit, run pytest on a clean checkout of it"
    raise InputError(f"no stored run has a measurement of {name}. {advice}.")


def compare(
    project: Project,
    history: History,
    names: Sequence[str],
    is_wanted: Callable[[Result], bool] = lambda result: True,
) -> tuple[list[tuple[Result, Entry]], list[str]]:
    """Judge the second side's results against the first's, and list those left over."""
    sides = [[e for e in _side(project, history, name) if is_wanted(e.result)] for name in names]
    pairs = []
    for key in _PAIRINGS:
        # The newest wins, where several fit.
        first, second = ({key(entry.result): entry for entry in side} for side in sides)
        if pairs := [(first[k].result, second[k]) for k in second if k in first]:
            break
    else:
        found = [some_of(sorted({entry.result.benchmark for entry in side})) for side in sides]
        raise InputError(f"they have no benchmark in common: {found[0]}, against {found[1]}.")
    paired = {id(result) for before, entry in pairs for result in (before, entry.result)}
    alone = [
        f"{entry.result.title} is only in {name}"
        for name, side in zip(names, sides, strict=True)
        for entry in side
        if id(entry.result) not in paired
    ]
    return [(before, _judged(project, before, entry)) for before, entry in pairs], alone


def _judged(project: Project, before: Result, entry: Entry) -> Entry:
    result = entry.result
    assert before.measurement is not None
    assert result.measurement is not None
    benchmark = benchmark_of(result, project.root)
    limits = benchmark.tuning(result.board, result.virtual).tolerance if benchmark else Tolerances()
    changes = {
        "baseline": Baseline.of(before.measurement),
        "verdicts": judge_against(result.measurement, before.measurement, limits),
        "recorded": False,
        "refusal": "",
    }
    run = entry.run.changed(passed=True, strict=False)
    return Entry(result.changed(**changes), run)
