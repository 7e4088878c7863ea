import argparse
import atexit
import contextlib
import gc
import os
from pathlib import Path

from hil.cli import EXIT_FARM, EXIT_SUBJECT
from hil.cli.options import Options, names
from hil.cli.records import history_of, name_damaged
from hil.errors import InputError
from hil.report import latest, markdown, overview, site
from hil.report.links import LATEST
from hil.report.timeline import Timelines
from hil.store.history import History
from hil.system.files import append_text, write_atomically
from hil.system.paths import project_root
from hil.text import counted, printable


def configure(parser: argparse.ArgumentParser) -> None:
    add = Options(parser)
    add.path(
        "DIR",
        "Read the run records in these folders. The default is reports/runs.",
        dest="runs",
        nargs="*",
    )
    add.path("--out -o DIR", "Write the pages to this folder. The default is reports/html.")
    add.value("--run ID", "Write only the page of this run.")
    add.flag("--full", "Give older runs a full page too, in place of a brief one.")
    add.value(
        "--batch NAME",
        "Report on the runs that had this HIL_BATCH. The default is the value of that variable.",
        default=os.environ.get("HIL_BATCH", ""),
    )
    add.value(
        "--expect A,B",
        "Report each of these boards as missing if it has no results.",
        action="extend",
        type=names,
        default=[],
    )
    add.path("--markdown FILE", "Append a summary in Markdown to this file. Give - to print it.")
    add.value("--link URL", "Make the summary link to the report at this address.", default="")
    add.value(
        "--accept-with COMMAND",
        "Make the summary give this command for accepting the results.",
        default="",
    )
    add.path("--csv FILE", "Also write the whole history to this file.")
    add.flag(
        "--check",
        "Exit with 1 for a regression or if nothing was gated, and with 3 for errors alone. A "
        "damaged record of the night is an error.",
    )


def _write_pages(
    arguments: argparse.Namespace, history: History, out: Path, root: Path
) -> tuple[overview.Overview, Path]:
    if arguments.run:
        run = history.require(arguments.run)[-1]
        found, path = overview.of_run(run, Timelines(history), root=root), out / f"{run.id}.html"
        site.write_one_page(history, found, path)
        return found, path
    if not (history.headers or arguments.expect):
        raise InputError("there are no run records. Run pytest, or name their folder.")
    found = latest.of_history(history, arguments.batch, arguments.expect, root)
    site.write_site(history, found, out, arguments.full)
    return found, out / LATEST


def execute(arguments: argparse.Namespace) -> int:
    # Looking for cycles among a year of figures would take a third of the time.
    if not arguments.full:
        gc.disable()
    atexit.register(gc.freeze)
    root = project_root()
    out = arguments.out or root / "reports" / "html"
    has_runs = arguments.runs or arguments.expect or (root / "reports" / "runs").exists()
    with site.locked(out) if has_runs and not arguments.run else contextlib.nullcontext():
        history = history_of(root, arguments.runs)
        try:
            found, path = _write_pages(arguments, history, out, root)
        finally:
            name_damaged(history)
    if arguments.csv:
        # Only this needs pandas, whose import is slow.
        from hil.report.export import frame_csv
        from hil.store.tables import results_table

        write_atomically(arguments.csv, frame_csv(results_table(history)).encode(errors="replace"))
    setting = markdown.Setting(root, arguments.link, arguments.accept_with)
    if arguments.markdown == Path("-"):
        print(markdown.summary(found, setting), end="")
    else:
        if arguments.markdown:
            append_text(arguments.markdown, markdown.summary(found, setting))
        print(f"{found.headline}: {found.tally or 'no results'}")
        runs = counted(len(history.headers), "run")
        print(printable(f"report: {os.path.relpath(path)}, from {runs}"))
    gc.freeze()
    if not arguments.check or found.outcome == "passed":
        return 0
    return EXIT_FARM if found.outcome == "error" else EXIT_SUBJECT
