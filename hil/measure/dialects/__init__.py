"""The seam of the dialects: how hil talks to an image, and what it makes of the answers.

A dialect is a module of this package with a `prepare`. A subject says which one it has.
"""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, Self, TypeVar

from hil.config.benchmark import Benchmark
from hil.config.job import Job
from hil.data.dataset import Dataset
from hil.devices.device import Device
from hil.devices.protocols.boot import boot
from hil.devices.protocols.harness import Harness
from hil.farm.recovery import Errand
from hil.images.image import Firmware, Image
from hil.images.segments import size_of
from hil.images.sources import source_paths
from hil.measure.subjects import Subject
from hil.measurement import Measurement, Memory, Origin
from hil.models import code
from hil.models.model import Model, Tensor
from hil.units import Unit

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Raw:
    """What a device gave. Each dialect adds its own. The lease has ended before it is read."""

    log: bytes
    unit: Unit
    provenance: dict[str, str] = field(default_factory=dict)
    """What the device and its port say about themselves."""
    flashed: bool | None = None
    retries: int = 0
    has_meter: bool = False


@dataclass(frozen=True)
class Measured:
    measurement: Measurement
    expected: Mapping[str, str] = field(default_factory=dict)
    """The digests that the reference gave, by input, to store with the benchmark."""
    image: Image | None = None
    dataset: Dataset | None = None
    trace: Errand[str] | None = None
    """The errand that finds the layer where the outputs go wrong, if they do."""
    slowest_input: bytes | None = None

    def adding(self, **fields: Any) -> Self:
        """Return it with these fields of its measurement set."""
        return replace(self, measurement=self.measurement.changed(**fields))


@dataclass(frozen=True)
class Question(Generic[T]):
    """The errand that starts an image, and gives its harness to a function."""

    job: Job
    image: Image
    put: Callable[[Harness], T]

    def drive(self, device: Device, log: bytearray, must_load: bool) -> T:
        return self.put(boot(device, self.image, self.job.tuning.timeout, log, must_load=must_load))


class Prepared(Protocol):
    """A job with all its work done that needs no device."""

    @property
    def job(self) -> Job: ...

    @property
    def firmware(self) -> Firmware: ...

    @property
    def raw(self) -> Raw | None:
        """Return what is known with no device. If there is any, none is leased."""

    def drive(self, device: Device, log: bytearray, must_load: bool) -> Raw:
        """Run it on a device."""

    def analyse(self, raw: Any) -> Measured:
        """Turn what `drive` has returned into a measurement."""


class Ask(Protocol):
    def __call__(self, errand: Errand[T], /) -> T:
        """Lease a device for a question that only the running image can answer."""


def prepare(subject: Subject, ask: Ask) -> Prepared:
    """Make a subject ready in its dialect. Only the dialects that a run uses are imported."""
    dialect = importlib.import_module(subject.dialect)
    prepared: Prepared = dialect.prepare(subject, ask)
    return prepared


def origin_of(job: Job, firmware: Firmware, raw: Raw, facts: Mapping[str, str]) -> Origin:
    """Say what was measured. `facts` are the dialect's part of the provenance."""
    return Origin(
        benchmark=job.benchmark.name,
        board=job.target.board.name,
        virtual=job.target.virtual,
        runtime=job.target.runtime.name,
        build_id=firmware.build_id,
        provenance={**raw.provenance, **firmware.provenance, **facts},
        source_paths=source_paths(job.target),
        retries=raw.retries,
        flashed=raw.flashed,
        serial_log=raw.log,
    )


def static_memory(firmware: Firmware) -> Memory:
    """Return the sizes that an image's files show, with no harness to measure its stack."""
    flash, sizes = size_of(firmware.segments) or None, firmware.sizes
    if sizes is None:
        return Memory(flash_bytes=flash)
    return Memory(
        flash_bytes=flash,
        ram_bytes=sizes.static_ram_bytes,
        flash_symbols=sizes.flash_symbols,
        ram_symbols=sizes.ram_symbols,
    )


def wire_model(
    benchmark: Benchmark, inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...], reference: str
) -> Model:
    """Describe a firmware as a model, by what crosses the serial link."""
    tensors = *inputs, *outputs
    # Stored outputs are keyed by this, so it holds nothing that a rebuild changes.
    forms = " ".join(f"{x} {x.scale} {x.zero_point}" for x in tensors).encode()
    model = Model(benchmark.file, forms, tensors, (), inputs, outputs, format=code.FORMAT)
    return replace(model, name=benchmark.name, reference=reference)
