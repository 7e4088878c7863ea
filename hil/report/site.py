"""The folder of pages: latest.html, a page for each recent run, and the index of runs."""

from collections import defaultdict
from pathlib import Path

from hil.report.html import page, report_page
from hil.report.overview import Overview, of_run
from hil.report.timeline import Timelines
from hil.store.history import History
from hil.store.run import Run
from hil.system.files import write_atomically
from hil.text import some_of

LATEST = "latest.html"
PAGED_RESULTS = 40
"""Going back from the newest, runs get a page of their own until they hold so many results."""


def write_run_page(run: Run, runs: Path, folder: Path) -> Overview:
    """Write the page of a run that has just ended, under its id and again as the latest."""
    history = History([runs])
    overview = of_run(run, Timelines(history), history.damaged)
    content = report_page(overview)
    for name in (f"{run.id}.html", LATEST):
        write_atomically(folder / name, content)
    return overview


def write_site(history: History, overview: Overview, folder: Path) -> None:
    write_atomically(folder / LATEST, report_page(overview))
    timelines, left = Timelines(history), PAGED_RESULTS
    for key in list(reversed(history.headers)):
        if left <= 0:
            break
        if run := history.load(key):
            left -= len(run.results) or 1
            write_atomically(folder / f"{key}.html", report_page(of_run(run, timelines)))
    write_atomically(folder / "index.html", _index(history, folder))


def _index(history: History, folder: Path) -> bytes:
    outcomes: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
    columns = (history.frame[key].tolist() for key in ("run", "board", "benchmark", "outcome"))
    for key, board, benchmark, outcome in zip(*columns, strict=True):
        outcomes[key].append((board, benchmark, outcome))
    rows = [
        {
            "run": run,
            "boards": ", ".join(dict.fromkeys(board for board, _, _ in outcomes[key])),
            "count": len(outcomes[key]),
            "notable": some_of(
                [f"{b} {o}" for _, b, o in outcomes[key] if o != "passed"] or ["-"], 3
            ),
        }
        for key, run in reversed(history.headers.items())
    ]
    paged = {path.stem for path in folder.glob("*.html")}
    return page("index.html", rows=rows, paged=paged, damaged=history.damaged)
