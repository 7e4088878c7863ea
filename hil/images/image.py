"""What a device is loaded with, and the part that a runtime's engine adds to it."""

from dataclasses import dataclass, field
from pathlib import Path

from hil.images.elf import Sizes
from hil.images.segments import Segment
from hil.models.code import Code
from hil.models.model import Model
from hil.units import Unit

Sources = dict[str, bytes]
"""The contents of files, by their path in the build folder."""


@dataclass(frozen=True)
class Part:
    sources: Sources
    provenance: dict[str, str]
    least_arena: int
    is_arena_exact: bool = False
    cmake_variables: dict[str, str] = field(default_factory=dict)
    kconfig: tuple[str, ...] = ()
    least_stack: int = 0
    trees: dict[str, Path] = field(default_factory=dict)
    """The user's checkouts of its source, by name."""
    libraries: tuple[Path, ...] = ()
    """The archives that the user has built from those checkouts."""
    headers: tuple[Path, ...] = ()
    """The folders of its headers, some of which may be in repositories of their own."""
    includes: tuple[Path, ...] = ()
    """Those of them that the user named, whose files "what changed" lists one by one."""
    recipe_files: tuple[Path, ...] = ()
    """Files of the user's that steer the build, and that no compiler reads."""
    guard_bytes: int = 0
    """How much of `least_arena` is there only to catch a write past a tensor."""
    flash_advice: str = ""
    """What would make it smaller, to tell when the image is too large."""
    functions: tuple[Code, ...] = ()
    """The function of each of its models, if it is an engine that compiles them."""
    runtime_folders: tuple[str, ...] = ()
    """The folders of firmware/runtime that it needs, if they are not just its engine's."""
    unused: tuple[str, ...] = ()
    """The sources in those folders that it never calls, as long as they are hil's own."""

    def folders(self, engine: str) -> tuple[str, ...]:
        return self.runtime_folders or (engine,)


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
    libraries: tuple[Path, ...] = ()
    """The archives that the user has built from those checkouts."""


def host_image(model: Model) -> Image:
    return Image(build_id=model.digest, model=model, provenance={"model": model.digest})
