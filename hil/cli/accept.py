import argparse
import os

from hil.cli import EXIT_SUBJECT
from hil.cli.records import add_selection, history_of, is_selected
from hil.config.project import Project
from hil.errors import HilError, InputError
from hil.report.terminal import changes_text
from hil.store.accept import accept
from hil.text import printable, some_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="+", help="an id, a batch, a record's folder, or `latest`")
    add_selection(parser)
    parser.epilog = "Wrong outputs, a broken budget and a farm error are refused."


def execute(arguments: argparse.Namespace) -> int:
    project = Project.find()
    history = history_of(project, arguments.runs)
    runs = [run for name in arguments.run for run in history.require(name)]
    latest = {r.title: r for run in sorted(runs, key=lambda run: run.started) for r in run.results}
    if not (results := [r for r in latest.values() if is_selected(arguments, r)]):
        raise InputError(f"the options select none of {some_of(list(latest))}.")
    status = 0
    for result in results:
        try:
            path, changes, remark = accept(result, project.root)
            print(changes_text(result.title, changes))
            print(printable(f"wrote {os.path.relpath(path)}{remark and f', but {remark}'}"))
        except HilError as error:
            print(printable(f"{result.title}: not accepted: {error}"))
            status = EXIT_SUBJECT
    return status
