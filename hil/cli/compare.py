import argparse
from functools import partial

from hil.cli import EXIT_SUBJECT
from hil.cli.options import Options
from hil.cli.records import add_selection, history_of, is_selected, name_damaged
from hil.config.project import Project
from hil.gate.verdict import Status
from hil.report.details import counts_alike
from hil.report.html import comparison_page
from hil.report.terminal import comparison_text
from hil.system.files import write_atomically
from hil.text import printable
from hil.tools.compare import compare

EXIT_NOT_COMPARABLE = 4


def configure(parser: argparse.ArgumentParser) -> None:
    add = Options(parser)
    add.value(
        "A",
        "Take this as the baseline: a run, a commit, a runtime, a toolchain, a board or a "
        "benchmark.",
    )
    add.value(
        "B",
        "Judge this against A. If a name could mean two things, write its kind first, as in "
        "`commit:NAME`.",
    )
    add_selection(parser)
    add.path("--html FILE", "Also write the comparison to this file as a page.")
    parser.epilog = (
        "It exits with 1 if B is worse than A. Otherwise it exits with 4 if a metric "
        "is not comparable."
    )


def execute(arguments: argparse.Namespace) -> int:
    project, names = Project.find(), (arguments.a, arguments.b)
    history = history_of(project.root, arguments.runs)
    try:
        pairs, alone = compare(project, history, names, partial(is_selected, arguments))
    finally:
        name_damaged(history)
    pairs.sort(key=lambda pair: pair[1].urgency)
    blocks = [comparison_text(before, entry.result, names) for before, entry in pairs]
    if alone:
        blocks.append(printable("\n".join(alone)))
    print("\n\n\n".join(blocks))
    entries = [entry for _, entry in pairs]
    if arguments.html:
        write_atomically(arguments.html, comparison_page(pairs, names, alone))
    statuses = {verdict.status for e in entries for verdict in e.result.verdicts.values()}
    if Status.REGRESSED in statuses:
        return EXIT_SUBJECT
    if Status.NOT_COMPARABLE in statuses or not all(counts_alike(e.result) for e in entries):
        return EXIT_NOT_COMPARABLE
    return 0
