"""Asks an image of the user's for its tensors, and completes them.

The image need only give each tensor's bytes and kind of element. What benchmark.toml declares must
agree with all that it gives. The reference fills in the rest, where it has the same type.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hil.config.job import Job
from hil.config.model import TensorSettings
from hil.devices.device import Device
from hil.devices.protocols.boot import connect
from hil.errors import InputError, SubjectError
from hil.images.image import Firmware, Image
from hil.images.own_firmware import sizes_without
from hil.logs.records import Record, Reply
from hil.measure.dialects import Ask, wire_model
from hil.measure.dialects.harness.stopwatch import own_unit
from hil.measure.subjects import Subject
from hil.models.model import Model, Tensor
from hil.references.table import reference_file
from hil.text import counted
from hil.units import Unit

Form = dict[str, Any]
"""Those keys of a declared tensor that one source knows."""

_READERS: Mapping[str, Any] = {
    "type": lambda text: np.dtype(text).name,
    "shape": lambda text: tuple(map(int, text.split("x"))),
    "scale": float,
    "zero_point": int,
}


@dataclass(frozen=True)
class _Handshake:
    """The errand that asks an image for its tensors, and for where its arena and its stack lie."""

    job: Job
    image: Image

    def drive(self, device: Device, log: bytearray, must_load: bool) -> tuple[Reply, Unit | None]:
        harness = connect(device, self.image, self.job.tuning.timeout, log, must_load=must_load)
        unit = own_unit(harness)
        return harness.describe(), unit


def introduced(subject: Subject, firmware: Firmware, ask: Ask) -> Image:
    """Take a device for long enough to learn what model a firmware runs."""
    job, settings = subject.job, subject.settings
    benchmark, named = job.benchmark, settings.reference
    reference = reference_file(benchmark, named)
    image = Image(**vars(firmware), model=wire_model(benchmark, (), (), ""), keeps_memory=True)
    reply, unit = ask(_Handshake(job, image))

    def records(kind: str) -> Reply:
        return [record for record in reply if record.kind == kind]

    if not records("place"):
        raise InputError(
            f"{benchmark.file}: the image has the harness of an earlier hil. Renew it with "
            "`hil export-harness --force DIR`."
        )
    inputs, outputs = (
        tuple(tensors_of(side, records(side), declared, reference, benchmark.file))
        for side, declared in (("input", settings.inputs), ("output", settings.outputs))
    )
    model = wire_model(benchmark, inputs, outputs, named)
    [place], [arena] = records("place"), records("arena")
    offered = [
        range(place.number("arena"), place.number("arena") + arena.number("capacity")),
        range(place.number("stack"), place.number("stack_end")),
    ]
    sizes = sizes_without(firmware, job.target.board, offered)
    provenance = image.provenance | {"model": model.digest}
    return replace(image, model=model, sizes=sizes, unit=unit, provenance=provenance)


def tensors_of(
    side: str,
    records: Sequence[Record],
    declared: Sequence[TensorSettings],
    reference: Model | None,
    place: object,
) -> Iterator[Tensor]:
    """Yield the tensors of one side, "input" or "output". Raises HilError on a contradiction."""
    if not records:
        raise SubjectError(f"the image has no {side}. Check hil_runtime_{side}_count.")
    has = f"{place}: the image has {counted(len(records), side)}"
    if declared and len(declared) != len(records):
        raise InputError(f"{has}, but `{side}s` declares {len(declared)}.")
    theirs: Sequence[Tensor] = getattr(reference, f"{side}s", ())
    if reference and len(theirs) != len(records):
        raise InputError(f"{has}, but the reference {reference.path.name} has {len(theirs)}.")
    for at, record in enumerate(records):
        name = f"{side} {at}"
        subject = f"{place}: the image's {name}"
        if not record.number("bytes"):
            raise SubjectError(f"the image's {name} has no bytes. Check hil_runtime_{side}.")
        form = _described(record, name)
        form = _agreed(form, declared[at], subject) if declared else form
        form = _completed(form, record, theirs[at] if theirs else None)
        if "type" not in form:
            other = f", and the reference's is {theirs[at]}" if theirs else ""
            raise InputError(
                f"{subject} is {record.number('bytes'):,} bytes of integers of a type that it does "
                f'not name{other}. Declare it, as in {side}s = [{{ type = "int8", shape = '
                f"[{record.number('bytes')}] }}]."
            )
        tensor = TensorSettings.parse(form, subject).tensor(name)
        _check(tensor, record, subject, "`" + side + "s`" if declared else "hil_runtime_describe")
        if reference and tensor.size != theirs[at].size:
            raise InputError(
                f"{subject} is {tensor}, but that of the reference {reference.path.name} is "
                f"{theirs[at]}."
            )
        yield tensor


def _described(record: Record, name: str) -> Form:
    form = {}
    for key in (key for key in _READERS if key in record.fields):
        try:
            form[key] = _READERS[key](record.fields[key])
        except (ValueError, TypeError, SyntaxError):
            raise SubjectError(
                f"hil_runtime_describe gives {key}={record.fields[key]} for {name}, which cannot "
                "be read. Write it as in type=int8 shape=1x49x10 scale=0.5 zero_point=83."
            ) from None
    # Engines give a scale of 0 for a tensor that is not quantised.
    return form if form.get("scale") else {k: form[k] for k in ("type", "shape") if k in form}


def _agreed(described: Form, declared: TensorSettings, subject: str) -> Form:
    given = declared.model_dump(exclude_unset=True)
    for key in (key for key in described if key in given):
        ours, theirs = described[key], given[key]
        if key == "shape":
            agree = [x for x in ours if x != 1] == [x for x in theirs if x != 1]
            ours, theirs = list(ours), list(theirs)
        else:
            agree = math.isclose(ours, theirs, rel_tol=1e-3) if key == "scale" else ours == theirs
        if not agree:
            raise InputError(f"{subject} has the {key} {ours}, but is declared with {theirs}.")
    return described | given


def _element(type: str) -> str:
    return "integer" if type.startswith(("int", "uint")) else type


def _completed(form: Form, record: Record, theirs: Tensor | None) -> Form:
    """Add what neither the image nor benchmark.toml says, as far as it can be known."""
    element, size, found = record.fields["element"], record.number("bytes"), dict(form)
    if element != "integer":
        found.setdefault("type", element)
    elif theirs and (_element(theirs.type), theirs.nbytes) == (element, size):
        found.setdefault("type", theirs.type)
    if "type" in found:
        count = max(size // max(np.dtype(found["type"]).itemsize, 1), 1)
        found.setdefault("shape", theirs.shape if theirs and theirs.size == count else (count,))
    if theirs and theirs.scale and theirs.type == found.get("type") and "scale" not in found:
        found |= {"scale": float(theirs.scale), "zero_point": theirs.zero_point}
    return found


def _check(tensor: Tensor, record: Record, subject: str, source: str) -> None:
    element, size = record.fields["element"], record.number("bytes")
    if element != _element(tensor.type):
        raise InputError(
            f"{subject} has the element HIL_{element.upper()}, but {source} says {tensor.type}."
        )
    if size % tensor.dtype.itemsize:
        raise InputError(
            f"{subject} has {size:,} bytes, which is no whole number of {tensor.type}."
        )
    if size != tensor.nbytes:
        raise InputError(
            f"{subject} has {size:,} bytes, but {source} says {tensor}, which has "
            f"{tensor.nbytes:,}."
        )
