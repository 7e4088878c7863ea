"""What a device is loaded with."""

from dataclasses import dataclass, field
from pathlib import Path

from hil.images.elf import Sizes
from hil.images.part import Sources
from hil.images.segments import Segment
from hil.models.model import Model
from hil.units import Unit


@dataclass(frozen=True, kw_only=True)
class Firmware:
    """What a device can be loaded with."""

    build_id: str
    provenance: dict[str, str]
    """What it was made from, in the words of "what changed"."""
    elf: Path | None = None
    sizes: Sizes | None = None
    segments: tuple[Segment, ...] = field(default=(), repr=False)


@dataclass(frozen=True, kw_only=True)
class Image(Firmware):
    """The harness with a model. On `host` it is the model file alone."""

    model: Model
    arena_bytes: int | None = None
    """What the runtime needs, where that is known before it runs."""
    guard_bytes: int = 0
    """How much of that is there only to catch a write past a tensor."""
    keeps_memory: bool = False
    """Whether it has variables and a heap that only starting it again puts back."""
    unit: Unit | None = None
    """What its port counts, if that is not the device's unit."""
    sources: Sources = field(default_factory=dict, repr=False)
    """The files that hil built it from, by the paths that its debugging information has."""
    repositories: dict[str, Path] = field(default_factory=dict)
    """The checkouts of the engine's source, by the key of their revision in `provenance`."""


def host_image(model: Model) -> Image:
    return Image(build_id=model.digest, model=model, provenance={"model": model.digest})
