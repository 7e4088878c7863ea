"""Ties a figure of energy to the device that drew it, because no two boards draw alike."""

import contextlib
from collections.abc import Mapping

from hil.config.job import Job
from hil.config.project import Project
from hil.devices.links import discovery
from hil.errors import FarmError
from hil.farm.pool import Farm
from hil.gate.baseline import Baseline
from hil.measure.dialects import Measured
from hil.targets.inventory import DeviceSettings


def preferred_device(job: Job, baseline: Baseline | None) -> str:
    """Return the name of the device that a baseline's energy was measured on, if it has one."""
    if not (baseline and baseline.power and baseline.power.device):
        return ""
    # With that device out of service, the farm would ask labgrid for a place of its name.
    alike = (x for x in _inventory(job).values() if x.board == job.target.board.name)
    return "" if any(device.labgrid for device in alike) else baseline.power.device


def with_device(farm: Farm, job: Job, measured: Measured, leased: str) -> Measured:
    """Note the device in what a real meter has measured on it."""
    energy = measured.measurement.energy
    if energy is None or energy.power.is_synthetic or not leased:
        return measured
    devices = _inventory(job)
    name = leased if leased in devices else _given_by_address(farm, job, devices)
    if name is None:
        return measured
    serial = devices[name].serial or devices[name].probe or ""
    power = energy.power.changed(device=name, serial=serial)
    return measured.adding(energy=energy.changed(power=power))


def _inventory(job: Job) -> Mapping[str, DeviceSettings]:
    return Project.find(job.target.root).settings.devices


def _given_by_address(farm: Farm, job: Job, devices: Mapping[str, DeviceSettings]) -> str | None:
    """Return the inventory's name of the device that --hil-port or --hil-probe leads to."""
    with contextlib.suppress(FarmError):
        ports = discovery.usb_ports()
        if usb := discovery.find_address(job.target.board, ports, farm.port, farm.probe).usb:
            return next((name for name in devices if discovery.fits(usb, devices[name])), None)
    return None
