"""Checks of this machine, each with its fix."""

import contextlib
import itertools
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hil.config.project import Project
from hil.devices.emulators.table import emulator_of
from hil.devices.flashers.table import flasher_for
from hil.devices.links.discovery import (
    Address,
    UsbPort,
    consoles,
    fits,
    locate,
    may_be,
)
from hil.devices.links.serial_numbers import same_serial
from hil.devices.meters.table import METERS
from hil.devices.twins.table import TWIN_EMULATORS, twin_emulator_of
from hil.engines.table import engine_of
from hil.errors import HilError, SetUpError
from hil.farm.lease import examine_meter
from hil.farm.locks import Slot
from hil.farm.rack import inventory, members_for
from hil.images.builders.table import builder_of, find_toolchain
from hil.images.ports import check_has_port
from hil.system.paths import SHIPPED, cache_folder
from hil.targets.board import Board
from hil.targets.target import Target

RULES = SHIPPED / "boards" / "70-tinyml-hil.rules"


Override = tuple[str | None, str | None]


@dataclass(frozen=True)
class Check:
    subject: str
    passed: bool
    text: str
    """What was found, or what is wrong and its fix."""
    is_needed: bool
    """Whether the selected targets, or a device that is attached, depend on it."""


def _check(subject: str, probe: Callable[[], object], is_needed: bool) -> Check:
    try:
        return Check(subject, True, str(probe()), is_needed)
    except HilError as error:
        return Check(subject, False, str(error), is_needed)


def _wanted_by(target: Target, is_chosen: bool) -> dict[str, Callable[[], object]]:
    """Collect the checks that the target's builder, engine, flasher and emulator bring."""
    board, runtime = target.board, target.runtime
    checks: dict[str, Callable[[], object]] = {}
    if not board.is_host:
        compiler = f"{runtime.compiler or runtime.toolchain} for {board.arch}"
        checks[builder_of(runtime).sdk or compiler] = lambda: find_toolchain(target).name
    if is_chosen:
        checks |= engine_of(runtime).checks(target)
    if not board.flasher:
        return checks | {emulator_of(board).title: emulator_of(board).version}
    return checks | dict(flasher_for(target).checks())


def _tools(project: Project, boards: Sequence[Board], chosen: Sequence[Target]) -> Iterator[Check]:
    """Check what the chosen targets need, and then what any other could use."""
    possible, seen = list(chosen), set()
    for board, name in itertools.product(boards, project.runtime_names()):
        with contextlib.suppress(HilError):
            possible.append(project.runnable_on(board, name))
    for target in possible:
        for subject, probe in _wanted_by(target, target in chosen).items():
            if subject not in seen:
                seen.add(subject)
                yield _check(subject, probe, target in chosen)


def _ports(chosen: Sequence[Target]) -> Iterator[Check]:
    """Name each board that has no port. A firmware of the user's can run on it all the same."""
    for target in chosen:
        check = _check(f"port of {target.board.name}", partial(check_has_port, target), False)
        if not check.passed:
            yield check


def _cache() -> Path:
    folder = next(path for path in (cache_folder(), *cache_folder().parents) if path.exists())
    if not os.access(folder, os.W_OK) or not folder.is_dir():
        raise SetUpError(f"{folder} is not writable. Name another folder in HIL_CACHE.")
    return cache_folder()


def _installed_rules(root: Path) -> Path:
    for folder in ("etc", "usr/lib", "lib"):
        if (path := root / folder / "udev/rules.d" / RULES.name).exists():
            return path
    raise SetUpError(
        f"not installed. Run: sudo cp {shlex.quote(str(RULES))} /etc/udev/rules.d/ && "
        "sudo udevadm control --reload && sudo udevadm trigger"
    )


def _modem_manager(root: Path) -> str:
    names = []
    for path in root.glob("proc/[0-9]*/comm"):
        with contextlib.suppress(OSError):
            names.append(path.read_bytes().strip())
    if b"ModemManager" not in names:
        return "not running"
    with contextlib.suppress(SetUpError):
        return f"running, and kept off the boards by {_installed_rules(root)}"
    raise SetUpError(
        "running, and it sends AT commands to new serial ports. Install the udev rules, or run: "
        "sudo systemctl disable --now ModemManager"
    )


def _probe(target: Target, address: Address, slot: Slot) -> str:
    with slot.locked("hil doctor") as is_ours:
        return flasher_for(target).examine(address) if is_ours else "it is in use, so not opened"


def _device(
    project: Project, port: UsbPort, boards: Sequence[Board], ports: Sequence[UsbPort]
) -> str:
    if not os.access(port.path, os.R_OK | os.W_OK):
        raise SetUpError(
            "permission denied. Install the udev rules, run `sudo usermod -aG dialout $USER`, and "
            "log in again."
        )
    possible = [board.name for board in boards if board.usb and may_be(port, board)]
    listed = [member for member in inventory(project, ports) if fits(port, member.settings)]
    target = project.target(listed[0].settings.board if listed else possible[0])
    found = ["could be " + ", ".join(possible)]
    if port.serial:
        [member] = members_for(target, listed, ports, override=(port.path, None))
        address = Address(port.path, member.settings.probe or port.serial, port)
        found.append(_probe(target, address, member.slot))
    return "; ".join(filter(None, found))


def _devices(project: Project, target: Target, ports: Sequence[UsbPort], override: Override) -> str:
    members = members_for(target, inventory(project, ports), ports, override=override)
    for member in (member for member in members if member.settings.has_address):
        if member.is_off_when_free and not any(fits(port, member.settings) for port in ports):
            continue
        address = locate(member.settings, target.board, lambda: ports)
        # A probe that is its own serial port has been opened with that port.
        if not (address.usb and address.usb.usb_id in target.board.usb):
            _probe(target, address, member.slot)
    return ", ".join(member.name for member in members)


def meter_checks(
    project: Project, chosen: Sequence[Target], ports: Sequence[UsbPort]
) -> Iterator[Check]:
    """Check each meter of the inventory, and list those on USB that it lacks."""
    wanted, listed = {(target.board.name, target.virtual) for target in chosen}, []
    for name, device in project.settings.devices.items():
        if meter := device.meter:
            listed.append(meter.address or "")
            probe = partial(examine_meter, meter, project.board(device.board), project.root, ports)
            yield _check(f"meter of {name}", probe, (device.board, device.virtual) in wanted)
    for port, (kind, row) in itertools.product(consoles(ports), METERS.items()):
        if port.usb_id == row.usb_id and not any(
            x and (same_serial(x, port.serial) or os.path.realpath(x) == port.path) for x in listed
        ):
            yield Check(
                str(port), True, f"could be a meter of kind {kind}; no device has it", False
            )


def examine(
    project: Project,
    chosen: Sequence[Target],
    ports: Sequence[UsbPort],
    root: Path = Path("/"),
    override: Override = (None, None),
) -> list[Check]:
    """Run the checks. `root` has /etc and /proc, and `override` the given port and probe."""
    boards = [project.board(name) for name in project.board_names()]
    attached = [port for port in consoles(ports) if any(b.usb and may_be(port, b) for b in boards)]
    real = [target for target in chosen if target.board.flasher and not target.virtual]
    emulators = [twin_emulator_of(target.board) for target in chosen if target.virtual]
    return [
        *_tools(project, boards, chosen),
        *_ports(chosen),
        *(_check(x.title, x.find, x in emulators) for x in TWIN_EMULATORS),
        _check("image cache", _cache, True),
        _check("udev rules", partial(_installed_rules, root), False),
        _check("ModemManager", partial(_modem_manager, root), bool(attached)),
        *(
            _check(str(port), partial(_device, project, port, boards, ports), True)
            for port in attached
        ),
        *(_check(t.board.name, partial(_devices, project, t, ports, override), True) for t in real),
        *meter_checks(project, chosen, ports),
        *([] if attached or real else [Check("devices", True, "none is attached", False)]),
    ]
