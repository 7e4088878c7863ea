"""Checks of this machine, each with its fix."""

import contextlib
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hil.boards import Board
from hil.build.tflm.library import find_library
from hil.build.toolchain import find_toolchain
from hil.device import qemu
from hil.device.discovery import Address, UsbPort, consoles, fits, locate
from hil.device.flashers import PyOcdFlasher
from hil.device.host import HostDevice, require_wheel
from hil.errors import FarmError, HilError, SetUpError
from hil.farm.locks import Slot
from hil.farm.rack import inventory, members_for
from hil.paths import SHIPPED, cache_folder
from hil.project import Project, Target
from hil.virtual.renode import find_renode

RULES = SHIPPED / "boards" / "70-tinyml-hil.rules"
_JLINK_VENDOR = "1366:"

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


def _compiler(target: Target) -> str:
    return find_toolchain(target).name


def _library(target: Target) -> str:
    runtime = target.runtime
    if runtime.build and runtime.tflm_lib and not runtime.tflm_lib.exists():
        return f"not built yet, so not checked. Each run starts with `{shlex.join(runtime.build)}`"
    return str(find_library(target, find_toolchain(target)).path)


def _compilers(
    project: Project, boards: Sequence[Board], chosen: Sequence[Target]
) -> Iterator[Check]:
    """One check for each toolchain that any board can use."""
    possible = list(chosen)
    for board in boards:
        for name in project.runtime_names():
            with contextlib.suppress(HilError):
                possible.append(project.target(board.name, name))
    seen = set()
    for target in possible:
        runtime = target.runtime
        subject = (
            "ESP-IDF"
            if runtime.toolchain == "idf"
            else f"{runtime.compiler or runtime.toolchain} for {target.board.arch}"
        )
        if subject not in seen and not target.board.is_host:
            seen.add(subject)
            yield _check(subject, partial(_compiler, target), target in chosen)


def _wheel() -> str:
    require_wheel()
    return HostDevice().provenance()["library"]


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


def _has_jlink_library() -> bool:
    """Look for the library as pyOCD does. JLinkExe can be there without it, and the other way."""
    from pylink.library import Library

    return Library().dll() is not None


def _probe(board: Board, probe: str, slot: Slot) -> str:
    with slot.locked("hil doctor") as is_ours:
        if not is_ours:
            return "its probe is in use, and was not opened"
        try:
            return f"pyOCD opens its {PyOcdFlasher(board).open_probe(Address('', probe))}"
        except FarmError as error:
            cause = " ".join(str(error).split()).removesuffix(" Run `hil doctor`.")
            raise SetUpError(
                f"{cause.rstrip('.')}. Close other debuggers, install the udev rules, and plug the "
                "probe in again."
            ) from None


def _device(
    project: Project, port: UsbPort, boards: Sequence[Board], ports: Sequence[UsbPort]
) -> str:
    if not os.access(port.path, os.R_OK | os.W_OK):
        raise SetUpError(
            "permission denied. Install the udev rules, run `sudo usermod -aG dialout $USER`, and "
            "log in again."
        )
    if port.usb_id.startswith(_JLINK_VENDOR) and not _has_jlink_library():
        raise SetUpError(
            "pyOCD cannot load SEGGER's library, libjlinkarm. Install the J-Link software in "
            "/opt/SEGGER, or add its folder to LD_LIBRARY_PATH."
        )
    possible = [board for board in boards if port.usb_id in board.usb]
    found = ["could be " + ", ".join(board.name for board in possible)]
    if possible[0].pyocd and port.serial:
        listed = [member for member in inventory(project, ports) if fits(port, member.settings)]
        board = project.board(listed[0].settings.board) if listed else possible[0]
        target = project.target(board.name)
        [member] = members_for(target, listed, ports, override=(port.path, None))
        found += (
            [_probe(board, member.settings.probe or port.serial, member.slot)]
            if board.pyocd
            else []
        )
    return "; ".join(found)


def _devices(project: Project, target: Target, ports: Sequence[UsbPort], override: Override) -> str:
    members = members_for(target, inventory(project, ports), ports, override=override)
    for member in (member for member in members if member.settings.has_address):
        address = locate(member.settings, lambda: ports)
        # A probe that is its own serial port has been opened with that port.
        if (
            target.board.pyocd
            and address.probe
            and not (address.usb and address.usb.usb_id in target.board.usb)
        ):
            _probe(target.board, address.probe, member.slot)
    return ", ".join(member.name for member in members)


def examine(
    project: Project,
    chosen: Sequence[Target],
    ports: Sequence[UsbPort],
    root: Path = Path("/"),
    override: Override = (None, None),
) -> list[Check]:
    """`root` is where /etc and /proc are. `override` is the port and the probe that were given."""
    boards = [project.board(name) for name in project.board_names()]
    attached = [port for port in consoles(ports) if any(port.usb_id in b.usb for b in boards)]
    real = [target for target in chosen if target.board.flasher and not target.virtual]
    return [
        *_compilers(project, boards, chosen),
        *(
            _check(f"TFLM for {target.board.name}", partial(_library, target), True)
            for target in chosen
            if target.runtime.engine == "tflm" and target.board.arch == "cortex-m"
        ),
        _check("QEMU", qemu.version, any(target.board.qemu for target in chosen)),
        _check("Renode", lambda: find_renode()[0], any(target.virtual for target in chosen)),
        _check("host reference", _wheel, any(target.board.is_host for target in chosen)),
        _check("image cache", _cache, True),
        _check("udev rules", partial(_installed_rules, root), False),
        _check("ModemManager", partial(_modem_manager, root), bool(attached)),
        *(
            _check(str(port), partial(_device, project, port, boards, ports), True)
            for port in attached
        ),
        *(_check(t.board.name, partial(_devices, project, t, ports, override), True) for t in real),
        *([] if attached or real else [Check("devices", True, "none is attached", False)]),
    ]
