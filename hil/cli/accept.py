import argparse
import os
from pathlib import Path

from hil.cli import EXIT_SUBJECT
from hil.cli.options import Options
from hil.cli.records import add_selection, history_of, is_selected
from hil.config.project import Project
from hil.errors import HilError, InputError
from hil.measure.present_sources import check_sources
from hil.report.terminal import changes_text
from hil.store.baselines import accept, is_of_this_checkout
from hil.store.history import runs_at
from hil.store.run import Run
from hil.text import printable, some_of


def configure(parser: argparse.ArgumentParser) -> None:
    add = Options(parser)
    add.value(
        "RUN",
        "Take the results from this run. Give its id, a batch, a folder or zip file of records, "
        "or `latest`.",
        nargs="+",
    )
    add_selection(parser)
    add.flag("--changed", "Leave the baselines of the results that passed as they are.")
    add.flag(
        "--other-sources",
        "Accept a result even if it measured other sources than the project has now.",
    )
    parser.epilog = (
        "A result is refused if it has wrong outputs, is over a budget, ended in a farm error or "
        "measured other sources than the project has now."
    )


def _runs(project: Project, arguments: argparse.Namespace) -> list[Run]:
    history, runs = history_of(project.root, arguments.runs), []
    for name in arguments.run:
        runs += runs_at(Path(name)) if name and Path(name).exists() else history.require(name)
    return sorted(runs, key=lambda run: run.started)


def execute(arguments: argparse.Namespace) -> int:
    project = Project.find()
    runs = _runs(project, arguments)
    latest = {result.title: result for run in runs for result in run.results}
    run_of = {result.title: run for run in runs for result in run.results}
    if not (results := [r for r in latest.values() if is_selected(arguments, r)]):
        raise InputError(f"the options select none of {some_of(list(latest))}.")
    if arguments.changed and not (results := [r for r in results if r.has_changed]):
        print("Nothing to accept: every result passed against its baseline.")
        return 0
    status = 0
    for result in results:
        try:
            if not arguments.other_sources:
                check_sources(project, run_of[result.title], result)
            path, changes, remark = accept(result, project.root)
            print(changes_text(result.title, changes))
            print(printable(f"wrote {os.path.relpath(path)}{remark and f', but {remark}'}"))
        except HilError as error:
            print(printable(f"{result.title}: not accepted: {error}"))
            status = EXIT_SUBJECT
    of_commit = {run.merged or run.commit or "": run for run in runs}
    for commit, run in of_commit.items():
        if not is_of_this_checkout(run, project.root):
            lacks = f"this checkout lacks {commit[:10]}, which the run measured"
            print(printable(f"warning: {lacks}. Check its branch out, or pull, before you commit."))
    return status
