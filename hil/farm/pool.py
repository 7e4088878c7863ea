"""Getting a device for a target."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Self, TypeVar

from hil.config.project import Project
from hil.devices.device import Device
from hil.devices.emulators.table import emulator_of
from hil.devices.flashers.table import flasher_for
from hil.devices.links import discovery
from hil.devices.meters.instrument import Instrument
from hil.devices.meters.virtual.sampler import Faults
from hil.devices.twins.device import TwinDevice
from hil.devices.twins.table import twin_emulator_of
from hil.devices.twins.twin import Twin
from hil.devices.wired import WiredDevice
from hil.errors import FarmError, InputError
from hil.farm import labgrid
from hil.farm.lease import Lease, NoDeviceError, attached_meter
from hil.farm.rack import Member, inventory, members_for, narrowed_to
from hil.farm.recovery import Attempts, Errand, Journal, Remedy
from hil.system.progress import Progress
from hil.targets.board import check_can_run
from hil.targets.inventory import FarmSettings
from hil.targets.target import Target
from hil.text import printable

T = TypeVar("T")
_POLL = 0.05


class Farm:
    """The devices of one run. Use it as a context manager.

    `port` and `probe` choose the device of the one real board. `project` has the inventory, of
    which only devices with all of `tags` are used.
    """

    def __init__(
        self,
        port: str | None = None,
        probe: str | None = None,
        project: Project | None = None,
        tags: Collection[str] = (),
    ) -> None:
        self.port, self.probe, self.tags = port, probe, tags
        self._project, self.root = project, project.root if project else None
        self._settings = project.settings.farm if project else FarmSettings()
        self._held = contextlib.ExitStack()
        self._twin: Twin | None = None
        self.meter_faults = Faults()
        """What goes wrong with the virtual meters of this run."""
        self.slowed: set[str] = set()
        """The boards whose link has needed a lower rate in this run."""
        self.busy: set[str] = set()
        """The boards that this process has several jobs for, which repay a spare twin."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._twin = None
        self._held.close()

    def _members(
        self, target: Target, tags: Collection[str], avoid: Collection[str]
    ) -> list[Member]:
        ports = discovery.usb_ports() if target.board.flasher else []
        listed = inventory(self._project, ports) if self._project else []
        members = members_for(target, listed, ports, {*self.tags, *tags}, (self.port, self.probe))
        troubles = {
            m.name: m.quarantine or ("failed" if m.name in avoid else None) for m in members
        }
        if members and all(troubles.values()):
            lines = "".join(f"\n  {name}: {trouble}" for name, trouble in troubles.items())
            raise NoDeviceError(
                f"no healthy device. Mend one, then run `hil farm release DEVICE`.{lines}"
            )
        return [member for member in members if not troubles[member.name]]

    def check(self, target: Target, tags: Collection[str] = ()) -> None:
        """Raise SetUpError if a device or its flasher is missing, before anything is built."""
        check_can_run(target.board)
        members = self._members(target, tags, ())
        if target.virtual and not any(
            m.settings.has_address or m.settings.labgrid for m in members
        ):
            twin_emulator_of(target.board).find()
        elif not target.board.flasher:
            emulator_of(target.board).version()
        elif not target.virtual:
            for check in flasher_for(target).checks().values():
                check()

    def count(self, target: Target) -> int | None:
        """Return how many jobs can run at once, or None if only this machine's CPUs limit them."""
        try:
            members = self._members(target, (), ())
            places = [
                place
                for tags in filter(None, (member.settings.labgrid for member in members))
                for place in labgrid.places(self._settings, tags)
                if not place.quarantine
            ]
        except FarmError:
            return 1
        local = sum(not member.settings.labgrid for member in members)
        return max(local + len(places), 1) if members else None

    def has_meter(self, target: Target) -> bool:
        """Say whether the inventory gives a meter to any device of this target."""
        devices = self._project.settings.devices if self._project else {}
        wanted = target.board.name, target.virtual
        metered = [
            device
            for name, device in devices.items()
            if device.meter
            and (device.board, device.virtual) == wanted
            and set(self.tags) <= {name, *device.all_tags}
        ]
        if metered and (self.port or self.probe) and not target.virtual:
            with contextlib.suppress(FarmError):
                return any(member.settings.meter for member in self._members(target, (), ()))
        return bool(metered)

    def twin(self, target: Target) -> Twin:
        """Return the board's twin. The last one is kept, because Renode is slow to start."""
        if (
            self._twin is None
            or self._twin.board.folders != target.board.folders
            or self._twin.has_stopped
        ):
            self.close()
            with_spare = target.board.name in self.busy and self.count(target) is None
            self._twin = self._held.enter_context(Twin(target.board, with_spare=with_spare))
        return self._twin

    def run(
        self, errand: Errand[T], journal: Journal, progress: Progress, first: Remedy = Remedy.NONE
    ) -> T:
        """Lease a device for an errand, and get over its mishaps. A job keeps to one device."""
        target, benchmark = errand.job.target, errand.job.benchmark
        tags, last = benchmark.definition.tags, journal.device
        take = functools.partial(self._hold, target, benchmark.name, tags, preferred=last)
        with Attempts(take, self.root, journal, progress) as attempts:
            return attempts.run(errand, first)

    @contextlib.contextmanager
    def lease(self, target: Target, purpose: str = "a tool") -> Iterator[Device]:
        with self.take(target, purpose) as lease:
            yield lease.device

    @contextlib.contextmanager
    def take(
        self,
        target: Target,
        purpose: str,
        tags: Collection[str] = (),
        avoid: Collection[str] = (),
        waiting: Callable[[str], None] | None = None,
        preferred: str = "",
    ) -> Iterator[Lease]:
        """Lease the preferred device, or the first to be free. `waiting` is told who holds it."""
        with self._hold(target, purpose, tags, avoid, waiting, preferred) as lease:
            lease.connect()
            yield lease

    @contextlib.contextmanager
    def _hold(
        self,
        target: Target,
        purpose: str,
        tags: Collection[str],
        avoid: Collection[str],
        waiting: Callable[[str], None] | None,
        preferred: str,
    ) -> Iterator[Lease]:
        """Lease a device whose meter is not connected yet, so that recovery sees it fail."""
        deadline, waiting = time.monotonic() + self._settings.wait, waiting or _say_once()
        while members := self._members(target, tags, avoid):
            if preferred and preferred not in avoid:
                members = narrowed_to(members, preferred)
            local = [member for member in members if not member.settings.labgrid]
            for member in local:
                with member.locked(purpose) as is_ours:
                    if is_ours and not member.quarantine:
                        with (
                            self._device(target, member) as device,
                            self._meter(target, member) as meter,
                        ):
                            device.meter = meter
                            yield _lease_of(member, device, meter)
                        return
            with contextlib.ExitStack() as held:
                # With devices here to wait for, only a place that is free now will do.
                until = 0 if local else deadline
                for entry in (member.settings for member in members if member.settings.labgrid):
                    try:
                        reservation = labgrid.reserve(
                            self._settings, entry, target, avoid, until, waiting
                        )
                        lease = held.enter_context(reservation)
                    except FarmError:
                        if not local and entry is members[-1].settings:
                            raise
                    else:
                        yield lease
                        return
            holders = "; ".join(f"{m.name}, held by {m.holder() or 'nobody'}" for m in local)
            if time.monotonic() > deadline:
                raise FarmError(
                    f"no device was free in {self._settings.wait:g} s: {holders}. "
                    "Try again later, or raise `wait` under [farm]."
                )
            waiting(holders)
            time.sleep(_POLL if len(local) == len(members) else 5)
        with self._device(target, None) as device:
            yield Lease(device)

    def _meter(
        self, target: Target, member: Member
    ) -> contextlib.AbstractContextManager[Instrument | None]:
        if not (meter := member.settings.meter):
            return contextlib.nullcontext()
        twin = self._twin if target.virtual else None
        return attached_meter(meter, target, self.root or Path(), twin, self.meter_faults)

    def _device(self, target: Target, member: Member | None) -> Device:
        board, name = target.board, member.name if member else ""
        may_erase = bool(member and member.settings.erase_if_locked)
        if member and member.settings.has_address:
            locate = functools.partial(
                discovery.locate, member.settings, board, discovery.usb_ports
            )
            return WiredDevice(target, name, locate, erase_if_locked=may_erase)
        if target.virtual:
            return TwinDevice(target, name, self.twin(target), erase_if_locked=may_erase)
        device = emulator_of(board)(board)
        device.name = name
        return device


def _say_once() -> Callable[[str], None]:
    @functools.cache
    def say(holders: str) -> None:
        logging.getLogger("hil").warning("waiting for %s", printable(holders))

    return say


def _lease_of(member: Member, device: Device, meter: Instrument | None) -> Lease:
    slot = member.slot
    quarantine = functools.partial(slot.write, "quarantine") if member.is_listed else None
    report = functools.partial(slot.try_to_write, "outcome")
    return Lease(device, member.settings.power, quarantine, report, meter, member.is_off_when_free)


def check_override(targets: Sequence[Target], port: str | None, probe: str | None) -> None:
    real = {target.board.name for target in targets if target.board.flasher and not target.virtual}
    if (port or probe) and len(real) != 1:
        raise InputError(
            "--hil-port and --hil-probe are for one real board, "
            f"but {len(real) or 'none'} {'are' if real else 'is'} selected. "
            "Name one with --board, and leave --virtual out."
        )


def override_arguments(port: str | None, probe: str | None) -> list[str]:
    given = {"--hil-port": port, "--hil-probe": probe}
    return [f"{flag}={value}" for flag, value in given.items() if value]
