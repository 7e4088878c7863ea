"""The seam of the engines. Each also has its C sources in firmware/runtime/NAME."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Protocol

from hil.devices.device import Device
from hil.devices.protocols.boot import boot
from hil.engines.builtin.engine import Builtin
from hil.engines.tflm.engine import Tflm
from hil.errors import FarmError, SubjectError
from hil.images import building, fork
from hil.images.builders.table import find_toolchain
from hil.images.image import Image, host_image
from hil.images.part import Part
from hil.models.exporting import how_to_export
from hil.models.model import Layer, Model
from hil.schema import Schema
from hil.system.progress import Progress, silent
from hil.targets.board import Board
from hil.targets.target import Runtime, Target
from hil.text import some_of


class Engine(Protocol):
    settings: type[Schema]
    """The keys that it adds to a runtime's table in hil.toml."""
    runtimes: Mapping[str, str]
    """The runtimes that it ships, each with its toolchain. One has the engine's own name."""
    is_hosted: bool
    """Whether it needs C++ and the C library."""
    variables: tuple[str, ...]
    """The environment variables through which it takes paths."""

    def toolchain_for(self, board: Board, runtime: Runtime) -> str | None:
        """Return the toolchain that it needs on this board, or None if it cannot run there."""

    def refusal(self, model: Model, layer: Layer) -> str | None:
        """Return None if it runs the layer. Otherwise name the form that it lacks, or ""."""

    def part(self, model: Model, target: Target) -> Part:
        """Return what it adds to the model's image. Raises SubjectError if it cannot run it."""

    def reference(self, model: Model) -> tuple[Device, Image]:
        """Return what gives the right outputs. Raises SetUpError if this machine lacks that."""

    def folders(self, runtime: Runtime) -> Iterable[Path]:
        """Return the user's folders that hold its source."""

    def checks(self, target: Target) -> Mapping[str, Callable[[], object]]:
        """Return its checks for `hil doctor`. Each returns what it found, or raises HilError."""


ENGINES: dict[str, Engine] = {
    "builtin": Builtin(),
    "tflm": Tflm(),
}


def engine_of(runtime: Runtime) -> Engine:
    return ENGINES[runtime.engine]


def build_image(model: Model, target: Target, progress: Progress = silent) -> Image:
    """Return the image of the harness with the model on the target's engine."""
    if target.board.is_host:
        return host_image(model)
    find_toolchain(target)
    fork.run_build_command(target, progress)
    try:
        part = engine_of(target.runtime).part(model, target)
    except SubjectError as error:
        raise SubjectError(f"{error} {_way_out(model, target.runtime.engine)}") from None
    return building.build(model, target, part, progress)


def refusals(model: Model, name: str) -> dict[Layer, str]:
    """Return the layers that an engine lacks, each with its form or with ""."""
    found = {layer: ENGINES[name].refusal(model, layer) for layer in model.layers}
    return {layer: form for layer, form in found.items() if form is not None}


def trial(model: Model, name: str) -> str | None:
    """Run an engine's reference on the model, and return why it fails, if it is here and does.

    A list of operators cannot know every type and option that a kernel refuses.
    """
    try:
        device, image = ENGINES[name].reference(model)
        with device:
            boot(device, image).run(warmup=0, count=1)
    except SubjectError as error:
        return " ".join(str(error).split()).rstrip(".")
    except FarmError:
        return None
    return None


def _way_out(model: Model, refusing: str) -> str:
    """Name another engine only if it will not refuse the model as well."""
    reasons, layers = [], list(refusals(model, refusing))
    for name in (name for name in ENGINES if name != refusing):
        if lacking := refusals(model, name):
            kinds = dict.fromkeys(f"{layer.op} {form}".strip() for layer, form in lacking.items())
            reason, layers = f"it has no {some_of(list(kinds))}", list(lacking)
        elif not (reason := trial(model, name) or ""):
            return f"Use --runtime {name} for this one."
        reasons.append(f"The {name} runtime cannot run it either: {reason}.")
    return " ".join([*reasons, how_to_export(layers)])
