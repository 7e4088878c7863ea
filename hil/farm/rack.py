"""The devices that a target can use: those of the inventory, or else the one that is plugged in."""

import contextlib
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from hil.config.project import Project
from hil.devices.links.discovery import UsbPort, find_address, fits, settings_of
from hil.devices.links.serial_numbers import same_serial
from hil.errors import InputError, SetUpError
from hil.farm.lease import meter_slot_of
from hil.farm.locks import Slot
from hil.targets.inventory import DeviceSettings
from hil.targets.target import Target
from hil.text import some_of


@dataclass(frozen=True)
class Member:
    """A device on this machine, or an entry that stands for labgrid places."""

    name: str
    settings: DeviceSettings
    slot: Slot
    is_listed: bool = True
    """Whether it is in the inventory. The farm leaves the quarantine of any other alone."""
    meter_slot: Slot | None = None

    @property
    def is_off_when_free(self) -> bool:
        """Say whether its meter gives it power only in a lease, so that its port may be absent."""
        return bool(self.settings.meter and self.settings.meter.switches_power)

    @contextlib.contextmanager
    def locked(self, purpose: str) -> Iterator[bool]:
        """Take the locks of the device and of its meter, or give False."""
        with contextlib.ExitStack() as held:
            slots = filter(None, (self.meter_slot, self.slot))
            yield all(held.enter_context(slot.locked(purpose)) for slot in slots)

    def holder(self) -> str | None:
        if (own := self.slot.holder()) or not self.meter_slot:
            return own
        other = self.meter_slot.holder()
        return other and f"{other}, who has its meter"

    @property
    def quarantine(self) -> str | None:
        note = self.slot.read("quarantine") if self.is_listed else None
        return f"quarantined by {note.user} on {note.when}: {note.text}" if note else None


def _identity(name: str, device: DeviceSettings, ports: Sequence[UsbPort]) -> str:
    if usb := next((port for port in ports if device.url and fits(port, device)), None):
        device = settings_of(device.board, usb, ports).changed(probe=device.probe)
    number = (device.probe or device.serial or "").lstrip("0").casefold()
    if device.location and not device.probe:
        return f"{number}@{device.location.partition(':')[0]}"
    if device.url and not number:
        return device.url if "://" in device.url else os.path.realpath(device.url)
    return number or f"{device.board} {name}"


def inventory(project: Project, ports: Sequence[UsbPort]) -> list[Member]:
    members = []
    for name, device in project.settings.devices.items():
        board, where = project.board(device.board), f"{project.inventory_file}: devices.{name}"
        if not board.flasher and (device.has_address or device.labgrid or device.virtual):
            raise InputError(f"{where}: {board.name} is emulated, so it takes only `tags`.")
        if board.flasher and not (device.has_address or device.labgrid or device.virtual):
            raise InputError(f"{where}: give its `serial`, its `url` or its `labgrid` tags.")
        if board.needs_probe and device.url and "://" in device.url and not device.probe:
            raise InputError(f"{where}: give its `probe` as well.")
        slot = Slot(_identity(name, device, ports))
        members.append(Member(name, device, slot, meter_slot=meter_slot_of(device.meter, ports)))
    return members


def members_for(
    target: Target,
    listed: Sequence[Member],
    ports: Sequence[UsbPort],
    tags: Collection[str] = (),
    override: tuple[str | None, str | None] = (None, None),
) -> list[Member]:
    """Empty if it is an emulator, of which anyone may start one. Raises SetUpError."""
    board, is_real = target.board, target.board.flasher and not target.virtual
    alike = [
        member
        for member in listed
        if (member.settings.board, member.settings.virtual) == (board.name, target.virtual)
    ]
    if is_real and (any(override) or not (alike or tags)):
        address = find_address(board, ports, *override)
        usb, probe = address.usb, address.probe
        found = (
            settings_of(board.name, usb, ports)
            if usb
            else DeviceSettings(board=board.name, url=address.url or None)
        )
        found = found.changed(probe=None if probe == found.serial else probe)
        slot = Slot(_identity("", found, ports))
        for member in (member for member in listed if usb and fits(usb, member.settings)):
            if member.settings.board != board.name:
                raise SetUpError(
                    f"{usb} is {member.name}, a {member.settings.board}. "
                    "Choose another device, or correct its `board` in the inventory."
                )
            slot, found = member.slot, found.changed(meter=member.settings.meter)
            # Leave to erase is for the listed chip, and --hil-probe may lead to another.
            if probe and usb and same_serial(probe, member.settings.probe or usb.serial):
                found = found.changed(erase_if_locked=member.settings.erase_if_locked)
        return [Member(str(address), found, slot, False, meter_slot_of(found.meter, ports))]
    tagged = [member for member in alike if set(tags) <= {member.name, *member.settings.all_tags}]
    if not tagged and (alike or is_real):
        message = (
            f"no device in the inventory has the tags {some_of(sorted(tags))}. "
            "Check --hil-tag and the benchmark's `tags` against [devices] in hil.toml."
        )
        if not alike and any(member.settings.board == board.name for member in listed):
            message += f" It lists only a twin of {board.name}, which needs --virtual."
        raise SetUpError(message)
    return tagged


def narrowed_to(members: list[Member], name: str) -> list[Member]:
    """Return the member that is the device or the labgrid place of this name, or else all."""
    local = [member for member in members if member.name == name and not member.settings.labgrid]
    remote = []
    for member in members:
        tags = member.settings.labgrid
        if tags and tags.get("name", name) == name:
            settings = member.settings.changed(labgrid=tags | {"name": name})
            remote.append(replace(member, settings=settings))
    return local or remote or members
