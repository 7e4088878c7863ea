"""Looking after the rack: what is plugged in, who holds what, and quarantine."""

import datetime
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hil.config.project import Project
from hil.devices.flashers.table import flasher_for
from hil.devices.links.discovery import UsbPort, consoles, fits, locate, may_be, settings_of
from hil.errors import FarmError, HilError, InputError, SetUpError
from hil.farm import labgrid
from hil.farm.lease import examine_meter
from hil.farm.rack import Member, inventory, members_for
from hil.system.files import read_text, toml_lines, write_atomically
from hil.targets.board import Board
from hil.text import as_clause, suggestion


class State(NamedTuple):
    device: str
    board: str
    tags: str
    holder: str
    health: str
    meter: str
    is_healthy: bool


def _ask(project: Project, port: UsbPort, ports: Sequence[UsbPort], board: Board) -> str:
    """Return why the device is not of this board, or nothing if it is.

    Raises FarmError if its chip cannot be asked.
    """
    target = project.target(board.name)
    [member] = members_for(target, [], ports, override=(port.path, None))
    with member.locked("hil farm discover") as is_ours:
        if not is_ours:
            raise FarmError(f"it is held by {member.holder()}")
        try:
            flasher_for(target).identify(locate(member.settings, board, lambda: ports))
        except SetUpError as error:
            return as_clause(error)
    return ""


def _identified(
    project: Project, port: UsbPort, ports: Sequence[UsbPort], boards: Sequence[Board]
) -> tuple[list[Board], str]:
    """Return the boards that a device may still be once its chip is asked, and any obstacle.

    A USB id is that of a probe or a bridge, which other boards have too.
    """
    # A debugger sets a chip up before it reads its id, so it is not tried with one after another.
    if len(boards) > 1 and any(board.needs_probe for board in boards):
        return list(boards), ""
    try:
        objections = [_ask(project, port, ports, board) for board in boards]
    except HilError as error:
        return list(boards), as_clause(error)
    agreed = [board for board, objection in zip(boards, objections, strict=True) if not objection]
    return (agreed, "") if agreed else (list(boards), objections[0])


def discover(project: Project, ports: Sequence[UsbPort], board: str | None = None) -> list[str]:
    """Add the devices that the inventory lacks to the end of its file, and say what was done."""
    path, devices = project.inventory_file, project.settings.devices
    boards = [project.board(name) for name in ([board] if board else project.board_names())]
    before = read_text(path) if path.exists() else ""
    text, names, said = before, set(devices), []
    for port in consoles(ports):
        if any(fits(port, device) for device in devices.values()):
            continue
        fitting = [kind for kind in boards if may_be(port, kind) and (board or kind.usb)]
        if not fitting:
            if port.is_probe and not board:
                said.append(f"{port} is a debug probe. Add --board with the name of its chip")
            continue
        fitting, obstacle = (fitting, "") if board else _identified(project, port, ports, fitting)
        kinds = [kind.name for kind in fitting]
        numbered = (f"{kinds[0]}-{at}" for at in itertools.count(1))
        name = next(name for name in numbered if name not in names)
        names.add(name)
        fields = settings_of(kinds[0], port, ports).model_dump(exclude_defaults=True)
        table = f"[devices.{name}]\n{toml_lines(fields)}"
        if len(kinds) == 1 and not obstacle:
            text += f"\n{table}"
            said.append(f"added {name}: {port}")
            continue
        doubt = f", but its chip does not confirm that ({obstacle})" if obstacle else ""
        said.append(
            f"{port} could be {' or '.join(kinds)}{doubt}. Add --board, or edit {path.name}"
        )
        table = "".join(f"# {line}" for line in table.splitlines(keepends=True))
        text += "" if table.splitlines()[-1] in before else f"\n# {' or '.join(kinds)}?\n{table}"
    if text != before:
        write_atomically(path, text.encode())
    return said or ["No new device is plugged in."]


def _local_state(
    project: Project, member: Member, ports: Sequence[UsbPort]
) -> tuple[str, str, str, bool]:
    holder, trouble, meter = member.holder(), member.quarantine, member.settings.meter
    board = project.board(member.settings.board)
    try:
        if meter:
            examine_meter(meter, board, project.root, ports)
        if member.settings.has_address and not member.is_off_when_free:
            locate(member.settings, board, lambda: ports)
            if (url := member.settings.url) and "://" not in url and not Path(url).exists():
                raise FarmError(
                    f"there is no serial port {url}. `hil doctor` lists the ports that are there."
                )
    except FarmError as error:
        trouble = trouble or (None if holder else str(error))
    last = member.slot.read("outcome")
    health = trouble or (f"last job, {last.when}: {last.text}" if last else "not used yet")
    return holder or "free", health, str(meter or ""), not trouble


def states(project: Project, ports: Sequence[UsbPort]) -> Iterator[State]:
    for member in inventory(project, ports):
        device = member.settings
        board = f"{device.board}-virtual" if device.virtual else device.board
        tags = ", ".join(device.all_tags)
        if not device.labgrid:
            yield State(member.name, board, tags, *_local_state(project, member, ports))
            continue
        try:
            places = labgrid.places(project.settings.farm, device.labgrid)
            trouble = member.quarantine or ("" if places else "no labgrid place has its tags")
        except FarmError as error:
            places, trouble = [], str(error)
        if trouble:
            yield State(member.name, board, tags, "", trouble, "", False)
        for place in places:
            since = f"{datetime.datetime.fromtimestamp(place.changed):%Y-%m-%d %H:%M:%S}"
            holder = f"{place.holder} since {since}" if place.holder else "free"
            health = f"quarantined: {place.quarantine}" if place.quarantine else "ok"
            yield State(place.name, board, tags, holder, health, "", not place.quarantine)


def set_quarantine(project: Project, ports: Sequence[UsbPort], name: str, reason: str) -> None:
    """Quarantine a device or a labgrid place. An empty reason lifts the quarantine."""
    members = {member.name: member for member in inventory(project, ports)}
    if name in members and reason:
        members[name].slot.write("quarantine", reason)
    elif name in members:
        members[name].slot.erase("quarantine")
    elif name in (known := [state.device for state in states(project, ports)]):
        labgrid.set_quarantine(project.settings.farm, name, reason)
    else:
        raise InputError(f"no device is called {name}. {suggestion(name, known)}")
