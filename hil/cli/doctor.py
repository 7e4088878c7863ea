"""hil doctor"""

import argparse

from hil.cli import EXIT_FARM
from hil.cli.arguments import Once
from hil.device.discovery import usb_ports
from hil.farm.doctor import examine
from hil.project import Project
from hil.report.terminal import table


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--board", action="append", help="what must work; repeatable")
    parser.add_argument("--runtime", action=Once, help="the default is each board's")
    parser.add_argument("--virtual", action="store_true", help="use the real boards' twins")
    parser.epilog = "It fails only for what these boards, or an attached device, need."


def execute(arguments: argparse.Namespace) -> int:
    project = Project.find()
    boards = arguments.board or [None]
    targets = [project.target(board, arguments.runtime, arguments.virtual) for board in boards]
    checks = examine(project, targets, usb_ports())
    rows = [
        (
            "ok" if check.passed else "FIX" if check.is_needed else "optional",
            check.subject,
            check.text,
        )
        for check in checks
    ]
    print(table(["state", "what", "details"], rows))
    return EXIT_FARM if any(check.is_needed and not check.passed for check in checks) else 0
