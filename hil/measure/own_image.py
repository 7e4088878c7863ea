"""Measures an image of the user's that has hil's harness in it."""

from dataclasses import dataclass, replace
from typing import Self

from hil.config.firmware import OwnFirmware
from hil.config.job import Job
from hil.devices.device import Device
from hil.devices.protocols.boot import connect
from hil.devices.protocols.harness import Harness
from hil.errors import InputError
from hil.farm.pool import Farm
from hil.farm.recovery import Journal
from hil.images.image import Image
from hil.images.own_firmware import sizes_without
from hil.logs.records import Reply
from hil.measure.harnessed import PreparedModel
from hil.measure.own_build import build_firmware
from hil.measure.own_tensors import tensors_of
from hil.measure.stages import Measured, Raw
from hil.models import code
from hil.models.model import Model
from hil.models.table import load_model
from hil.system.progress import Progress
from hil.units import Unit

_ROUNDS = 256
_LIKELY_COUNTS = range(4 * _ROUNDS, 10 * _ROUNDS + 1, _ROUNDS // 8)
"""The instructions in so many rounds of the harness's busy loop, unrolled up to eight times."""


@dataclass(frozen=True)
class _Handshake:
    """The errand that asks an image for its tensors, and for where its arena and its stack lie."""

    job: Job
    image: Image

    def drive(self, device: Device, log: bytearray, must_load: bool) -> tuple[Reply, Unit | None]:
        harness = connect(device, self.image, self.job.tuning.timeout, log, must_load=must_load)
        is_mislabelled = device.unit is Unit.INSTRUCTIONS and not _counts_instructions(harness)
        return harness.describe(), Unit.TICKS if is_mislabelled else None


def _counts_instructions(harness: Harness) -> bool:
    """Say whether the port's stopwatch gains as much in a loop as a count of instructions would.

    The loop is short and the least of five tries counts, so that no interrupt is in it.
    """
    short, long = (min(harness.spin(x) for _ in range(5)) for x in (_ROUNDS, 2 * _ROUNDS))
    return any(abs(long - short - count) <= 2 for count in _LIKELY_COUNTS)


def own_image(
    farm: Farm, job: Job, settings: OwnFirmware, journal: Journal, progress: Progress
) -> Image:
    """Build the user's image, and take a device for long enough to learn what model it runs."""
    benchmark, named = job.benchmark, settings.reference
    is_file = named and ".py:" not in named and not named.lower().endswith(".py")
    reference = load_model(benchmark.resolve(named)) if is_file else None
    firmware = build_firmware(job, settings, progress)
    unknown = Model(benchmark.file, b"", (), (), (), (), format=code.FORMAT, name=benchmark.name)
    image = Image(**vars(firmware), model=unknown, keeps_memory=True)
    progress("starting")
    reply, unit = farm.run(_Handshake(job, image), journal, progress)
    # The log of a measurement is that of one start.
    journal.log.clear()

    def records(kind: str) -> Reply:
        return [record for record in reply if record.kind == kind]

    if not records("place"):
        raise InputError(
            f"{benchmark.file}: the image has the harness of an earlier hil. Renew it with "
            "`hil export-harness --force`."
        )
    inputs, outputs = (
        tuple(tensors_of(side, records(side), declared, reference, benchmark.file))
        for side, declared in (("input", settings.inputs), ("output", settings.outputs))
    )
    # Stored outputs are keyed by this, so it holds nothing that a rebuild changes.
    forms = " ".join(f"{x} {x.scale} {x.zero_point}" for x in (*inputs, *outputs))
    model = replace(unknown, content=forms.encode(), reference=named)
    model = replace(model, tensors=(*inputs, *outputs), inputs=inputs, outputs=outputs)
    [place], [arena] = records("place"), records("arena")
    offered = [
        range(place.number("arena"), place.number("arena") + arena.number("capacity")),
        range(place.number("stack"), place.number("stack_end")),
    ]
    sizes = sizes_without(firmware, job.target.board, offered)
    provenance = image.provenance | {"model": model.digest}
    return replace(image, model=model, sizes=sizes, unit=unit, provenance=provenance)


class PreparedImage(PreparedModel):
    def at_baud(self, baud: int) -> Self:
        """Return itself, because the rate is the firmware's own."""
        return self

    def drive(self, device: Device, log: bytearray, must_load: bool) -> Raw:
        return replace(super().drive(device, log, must_load), unit=self.image.unit or device.unit)

    def analyse(self, raw: Raw) -> Measured:
        """Leave out what cannot be known: a heap that is not reported, and RAM with no ELF file."""
        measured = super().analyse(raw)
        whole = measured.measurement
        ram = whole.ram_bytes if self.image.elf else None
        known = whole.changed(heap_bytes=whole.heap_bytes or None, ram_bytes=ram)
        return replace(measured, measurement=known)
