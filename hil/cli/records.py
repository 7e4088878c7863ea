"""Arguments of the subcommands that read run records."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from hil.cli.options import Options
from hil.store.history import History
from hil.store.result import Result
from hil.targets.board import target_name
from hil.text import printable


def add_selection(parser: argparse.ArgumentParser) -> None:
    add = Options(parser)
    add.repeated(
        "--runs DIR", "Read the run records in this folder, in place of reports/runs.", type=Path
    )
    add.repeated("--board NAME", "Take only the results of this board.")
    add.repeated("--runtime NAME", "Take only the results of this runtime.")
    add.repeated("--benchmark --hil-benchmark NAME", "Take only the results of this benchmark.")


def is_selected(arguments: argparse.Namespace, result: Result) -> bool:
    boards = [target_name(name) for name in arguments.board or ()]
    return all(
        not wanted or name in wanted
        for wanted, name in (
            (boards, target_name(result.label)),
            (arguments.runtime, result.runtime),
            (arguments.benchmark, result.benchmark),
        )
    )


def history_of(root: Path, folders: Sequence[Path] | None) -> History:
    usual = root / "reports" / "runs"
    return History(folders or [usual] * usual.exists())


def name_damaged(history: History) -> None:
    for line in history.damaged:
        print(f"hil: {printable(line)}", file=sys.stderr)
