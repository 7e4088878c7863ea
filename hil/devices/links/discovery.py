"""Finding a board's devices by their USB identity."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from serial.tools import list_ports

from hil.devices.links.link import LinkLostError
from hil.devices.links.serial_numbers import same_serial
from hil.errors import SetUpError
from hil.targets.board import Board
from hil.targets.inventory import DeviceSettings

SYSFS = Path("/sys/bus/usb/devices")
_PROBE_IDS = re.compile(r"0483:37(4[8abef]|5[23457])|1366:....|2e8a:0004")
"""ST-LINKs, J-Links and the first Picoprobe. Any other probe has CMSIS-DAP in a name of its."""
_OLD_STLINK, _OLD_STLINK_ID_BYTES = "0483:3748", 12


@dataclass(frozen=True)
class UsbPort:
    path: str
    """It can change whenever the device resets; the other fields do not."""
    usb_id: str
    serial: str = ""
    location: str = ""
    """The hub's port, then after a colon the device's interface."""
    is_probe: bool = False
    is_serial: bool = True
    """It is false for a debug probe with no serial port, whose `path` is its USB node."""

    @property
    def identity(self) -> tuple[str, str, str]:
        """Return what identifies it. Cheap bridges share a serial number, so the socket counts."""
        return self.usb_id, self.serial, self.location

    @property
    def socket(self) -> str:
        return self.location.partition(":")[0]

    def __str__(self) -> str:
        return f"{self.path} ({self.usb_id}, serial number {self.serial or 'none'})"


Listing = Callable[[], Sequence[UsbPort]]


@dataclass(frozen=True)
class Address:
    url: str
    probe: str | None = None
    """The probe's full id. A probe and its serial port share a serial number."""
    usb: UsbPort | None = None

    def __str__(self) -> str:
        return self.probe or self.url


def usb_ports() -> list[UsbPort]:
    """List the serial ports, and the debug probes that have none. Nothing is opened for this."""
    probes = {probe.socket: probe for probe in _probes()}
    ports = [
        UsbPort(p.device, f"{p.vid:04x}:{p.pid:04x}", p.serial_number or "", p.location or "")
        for p in list_ports.comports()
        if p.vid is not None
    ]
    taken = {port.socket for port in ports}
    return [
        *(replace(port, is_probe=port.socket in probes) for port in ports),
        *(probe for socket, probe in probes.items() if socket not in taken),
    ]


def _attribute(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_bytes().decode(errors="replace").removesuffix("\n")
    return ""


def _probes() -> Iterator[UsbPort]:
    for folder in (path.parent for path in SYSFS.glob("*/idVendor")):
        vendor, product, serial, bus, number = (
            _attribute(folder / name)
            for name in ("idVendor", "idProduct", "serial", "busnum", "devnum")
        )
        usb_id, names = f"{vendor}:{product}", [folder / "product", *folder.glob("*/interface")]
        if _PROBE_IDS.fullmatch(usb_id) or any("CMSIS-DAP" in _attribute(x) for x in names):
            if usb_id == _OLD_STLINK and len(serial) == _OLD_STLINK_ID_BYTES:
                # Its number is raw bytes, which pyOCD writes in hex.
                serial = "".join(f"{ord(character):02X}" for character in serial)
            node = f"/dev/bus/usb/{bus:0>3}/{number:0>3}"
            yield UsbPort(node, usb_id, serial, folder.name, is_probe=True, is_serial=False)


def may_be(port: UsbPort, board: Board) -> bool:
    """Say whether a port could be a board's. One with no port and no USB ids takes any probe."""
    if board.has_uart:
        return port.is_serial and port.usb_id in board.usb
    return port.usb_id in board.usb if board.usb else port.is_probe


def usable_by(board: Board, ports: Sequence[UsbPort]) -> list[UsbPort]:
    return [port for port in ports if port.is_serial or not board.has_uart]


def is_remote(probe: str | None) -> bool:
    """Say whether a probe is named with its kind, as in remote:host:port, and so is not on USB."""
    return ":" in (probe or "")


def consoles(ports: Iterable[UsbPort]) -> list[UsbPort]:
    first: dict[object, UsbPort] = {}
    for port in sorted(ports, key=lambda port: (port.location, port.path)):
        device = port.socket or port.serial or port.path
        first.setdefault((port.usb_id, port.serial, device), port)
    return list(first.values())


def find_address(
    board: Board, ports: Sequence[UsbPort], url: str | None = None, probe: str | None = None
) -> Address:
    """Find the one device that fits what is given. Raises SetUpError for none or several."""
    ports = usable_by(board, ports)
    if url:
        return _given(board, ports, url, probe)
    if is_remote(probe) and not board.has_uart:
        return Address("", probe)
    if probe:
        found = [port for port in consoles(ports) if same_serial(port.serial, probe)]
        problem = f"no serial port belongs to {probe}. Give its full id, or --hil-port as well."
        problem = problem if board.has_uart else f"no probe has the id {probe}. Give its full id."
        problem += _listed(consoles(ports))
    else:
        found = [port for port in consoles(ports) if may_be(port, board)]
        option = "--hil-port" if board.has_uart else "--hil-probe"
        problem = f"no device found. Plug one in, give {option}, or try --virtual."
    if not found:
        raise SetUpError(problem)
    if len(found) > 1:
        raise SetUpError(
            f"{len(found)} devices could be it. Choose one with --hil-port or --hil-probe:"
            + _listed(found)
        )
    return _given(board, ports, found[0].path, probe, found[0])


def follow(address: Address, ports: Listing) -> Address:
    """Return where the device is now. Raises LinkLostError."""
    if not (usb := address.usb):
        return address
    found = next((port for port in ports() if port.identity == usb.identity), None)
    if found is None:
        raise LinkLostError(f"{usb} has gone. Check its cable and its power.")
    return replace(address, url=found.path)


def fits(port: UsbPort, device: DeviceSettings) -> bool:
    if device.url:
        return port.path == os.path.realpath(device.url)
    serial = device.serial or (None if device.location else device.probe)
    return (
        bool(serial or device.location)
        and (not serial or same_serial(port.serial, serial))
        and device.location in (None, port.location, port.socket)
    )


def locate(device: DeviceSettings, board: Board, ports: Listing) -> Address:
    """Return where a device of the inventory is now. Raises LinkLostError."""
    if is_remote(device.probe) and not (board.has_uart or device.url):
        return Address("", device.probe)
    listed = usable_by(board, ports())
    found = [port for port in consoles(listed) if fits(port, device)]
    found = found or [port for port in listed if fits(port, device)]
    if len(found) > 1:
        raise SetUpError(f"{len(found)} devices could be it. Give its `location`:{_listed(found)}")
    if not (found or device.url):
        identity = device.serial or device.location or device.probe
        raise LinkLostError(f"{identity} is not on USB. Check its cable and its power.")
    usb = found[0] if found else None
    return Address(device.url or found[0].path, device.probe or (usb.serial if usb else None), usb)


def settings_of(board: str, usb: UsbPort, ports: Sequence[UsbPort]) -> DeviceSettings:
    """Return the fewest settings that tell this device from the others."""
    is_own = usb.serial and [port.serial for port in consoles(ports)].count(usb.serial) == 1
    location = None if is_own else usb.socket or None
    url = None if usb.serial or location else usb.path
    return DeviceSettings(board=board, serial=usb.serial or None, location=location, url=url)


def _given(
    board: Board, ports: Sequence[UsbPort], url: str, probe: str | None, usb: UsbPort | None = None
) -> Address:
    usb = usb or next((port for port in ports if port.path == os.path.realpath(url)), None)
    if usb is None and "://" not in url and not Path(url).exists():
        raise SetUpError(f"there is no serial port {url}.{_listed(consoles(ports))}")
    if board.needs_probe and not probe and not (usb and usb.serial and may_be(usb, board)):
        raise SetUpError(f"{url} is not a probe's own port. Give --hil-probe as well.")
    return Address(url, probe or (usb.serial if usb else None) or None, usb)


def _listed(ports: Iterable[UsbPort]) -> str:
    return "".join(f"\n  {port}" for port in ports)
