import argparse
import json

from hil.cli import EXIT_FARM
from hil.config.project import Project
from hil.devices.links.discovery import usb_ports
from hil.errors import InputError
from hil.farm import upkeep
from hil.report.terminal import table
from hil.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_subparsers(dest="verb", required=True).add_parser
    discover = add("discover", help="Add the devices that are plugged in to the inventory.")
    discover.add_argument(
        "--board",
        metavar="NAME",
        help="Say which board the new devices are, so that their chips are not asked.",
    )
    status = add("status", help="Show who holds each device, its health and its meter.")
    status.add_argument("--json", action="store_true", help="Print the devices as a JSON list.")
    status.add_argument(
        "--check", action="store_true", help="Exit with 3 if a device is not healthy."
    )
    quarantine = add("quarantine", help="Take a device out of service.")
    quarantine.add_argument(
        "device", metavar="DEVICE", help="Name the device as `hil farm status` shows it."
    )
    quarantine.add_argument(
        "why",
        nargs="*",
        metavar="REASON",
        help="Say why, for whoever finds the device quarantined.",
    )
    quarantine.add_argument("--reason", default="", help="Give the reason as an option instead.")
    release = add("release", help="Put a quarantined device back into service.")
    release.add_argument(
        "device", metavar="DEVICE", help="Name the device as `hil farm status` shows it."
    )


def _status(project: Project, arguments: argparse.Namespace) -> int:
    states = list(upkeep.states(project, usb_ports()))
    if arguments.json:
        print(json.dumps([state._asdict() for state in states]))
    elif states:
        width = upkeep.State._fields.index("meter") + any(state.meter for state in states)
        print(table(upkeep.State._fields[:width], [state[:-1][:width] for state in states]))
    else:
        print("The inventory is empty. Run `hil farm discover`.")
    return EXIT_FARM if arguments.check and not all(state.is_healthy for state in states) else 0


def execute(arguments: argparse.Namespace) -> int:
    project = Project.find()
    if arguments.verb == "status":
        return _status(project, arguments)
    if arguments.verb == "discover":
        print(printable("\n".join(upkeep.discover(project, usb_ports(), arguments.board))))
        return 0
    is_sick = arguments.verb == "quarantine"
    reason = " ".join([*arguments.why, arguments.reason]).strip() if is_sick else ""
    if is_sick and not reason:
        raise InputError("say why, for whoever finds it: hil farm quarantine DEVICE REASON")
    upkeep.set_quarantine(project, usb_ports(), arguments.device, reason)
    print(printable(f"{arguments.device} is {'quarantined' if is_sick else 'in service'}."))
    return 0
