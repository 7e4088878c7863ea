"""The user's build of ExecuTorch: where it is, what it has, and what of it a model needs.

Kernels and backends register themselves from constructors, to which nothing refers. So their
archives must be linked whole, and hil links only those that have something that the models call.
"""

import functools
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path

from hil.engines.executorch.settings import ExecuTorchSettings
from hil.errors import InputError, SetUpError, SubjectError
from hil.images.architectures.table import ARCHITECTURES
from hil.images.attributes import MAX_LIBRARY_BYTES, attributes_in
from hil.images.builders.table import find_toolchain
from hil.images.directives import thin_members
from hil.images.image import Part
from hil.images.links import plain, plain_library
from hil.images.suitability import check_library
from hil.models.executorch.operators import DELEGATE
from hil.system.files import read_bytes
from hil.targets.target import Runtime, Target
from hil.text import digest, some_of

LIB_VARIABLE = "HIL_EXECUTORCH_LIB"
ROOT_VARIABLE = "HIL_EXECUTORCH_ROOT"
CORE = "libexecutorch_core.a"

_ALL_PORTABLE, _SELECTED = "libportable_ops_lib.a", "libexecutorch_selected_kernels.a"
"""A selective build makes the second beside the first, and a product links it in its place."""
_CPU_PLACEHOLDER = "{cpu}"
_HEADER = Path("runtime/executor/method.h")
_LOGGED = b"Missing operator: "
"""A text that the core holds only if it was built with its log."""


@dataclass(frozen=True)
class Archive:
    path: Path
    is_named: bool
    """Whether the settings name it, and not just its folder."""
    content: bytes = field(repr=False, compare=False)

    @functools.cached_property
    def registers(self) -> bool:
        calls = (b"register_kernel", b"register_backend")
        return self.path.name != CORE and any(call in self.content for call in calls)

    def has(self, op: str) -> bool:
        """Say whether it registers an operator or a backend, whose name it then holds as text."""
        return self.registers and op.removeprefix(DELEGATE).encode() + b"\0" in self.content


@dataclass(frozen=True)
class Library:
    root: Path
    archives: tuple[Archive, ...]

    def has(self, op: str) -> bool:
        return any(archive.has(op) for archive in self.archives)

    def registering(self, ops: Set[str]) -> list[Archive]:
        """Return the archives that register these. Raises SubjectError if one is in none."""
        _refuse([op for op in sorted(ops) if not self.has(op)])
        chosen: dict[Archive, None] = {}
        for op in sorted(ops):
            found = [archive for archive in self.archives if archive.has(op)]
            chosen |= dict.fromkeys([archive for archive in found if archive.is_named] or found)
        for op in sorted(ops):
            if len(found := [archive for archive in chosen if archive.has(op)]) > 1:
                raise InputError(
                    f"{found[0].path} and {found[1].path} both have {op}. Beside the folder in "
                    "`executorch_lib`, list the archives that have the model's operators once each."
                )
        return list(chosen)


def _refuse(missing: Sequence[str]) -> None:
    if backends := [op.removeprefix(DELEGATE) for op in missing if op.startswith(DELEGATE)]:
        raise SubjectError(
            f"missing delegate: the model was lowered to {some_of(backends)}, which the ExecuTorch "
            "library lacks. Export it without that partitioner, or build the library with that "
            "backend."
        )
    if missing:
        raise SubjectError(
            f"missing operator: the ExecuTorch library has no {some_of(missing)}. Build it with "
            "that operator, and from the release that exported the model."
        )


def named_places(runtime: Runtime) -> tuple[list[Path], Path | None]:
    """Return the library's folders and archives, and its source tree, as the user gave them."""
    settings = runtime.settings(ExecuTorchSettings)
    listed = filter(None, os.environ.get(LIB_VARIABLE, "").split(os.pathsep))
    root = settings.executorch_root or os.environ.get(ROOT_VARIABLE)
    places = [Path(place).expanduser().absolute() for place in settings.executorch_lib or listed]
    return places, Path(os.path.normpath(Path(root).expanduser().absolute())) if root else None


def _places_for(target: Target) -> list[Path]:
    places, _ = named_places(target.runtime)
    return [Path(str(place).replace(_CPU_PLACEHOLDER, target.board.cpu)) for place in places]


def _how_to_get_one(target: Target) -> str:
    flags = " ".join(find_toolchain(target).cpu_flags)
    return f"Build it by ExecuTorch's own instructions, with arm-none-eabi-gcc and {flags}."


def find_library(target: Target) -> Library:
    """Raises SetUpError if none is named, and InputError if what is named is not one."""
    places, (_, root) = _places_for(target), named_places(target.runtime)
    if not (places and root):
        raise SetUpError(
            f"ExecuTorch is your own build. {_how_to_get_one(target)} Then name the build's folder "
            "and its source tree as executorch_lib and executorch_root in hil.toml, or in "
            f"{LIB_VARIABLE} and {ROOT_VARIABLE}."
        )
    if not (root / _HEADER).is_file():
        raise InputError(f"{root}: not ExecuTorch's source tree; it has no {_HEADER}.")
    if root.name != "executorch":
        raise InputError(f"{root}: ExecuTorch's headers need this folder to be called executorch.")
    advice = "The runtime's `build` must make it." if target.runtime.build else ""
    for place in (place for place in places if not place.exists()):
        raise InputError(f"{place}: there is no such library. {advice or _how_to_get_one(target)}")
    archives = tuple(_without_copies(_archives(places, target)))
    if not any(archive.path.name == CORE for archive in archives):
        raise InputError(
            f"{places[0]}: no {CORE} for a Cortex-M is there. {advice or _how_to_get_one(target)}"
        )
    if any(archive.path.name == _SELECTED for archive in archives):
        archives = tuple(x for x in archives if x.is_named or x.path.name != _ALL_PORTABLE)
    return Library(root, archives)


def _archives(places: Sequence[Path], target: Target) -> Iterator[Archive]:
    """Yield those that are named, and then those in the folders, but for the build's own tools."""
    machine = ARCHITECTURES[target.board.arch].elf_machine
    for place in sorted(places, key=Path.is_dir):
        for path in sorted(place.rglob("*.a")) if place.is_dir() else [place]:
            code = next(attributes_in(path), None)
            if path == place or (code and code.machine == machine):
                parts = (read_bytes(x, MAX_LIBRARY_BYTES) for x in (path, *thin_members(path)))
                yield Archive(path, path == place, b"".join(parts))


def _without_copies(archives: Iterable[Archive]) -> Iterable[Archive]:
    """Leave out what `cmake --install` has copied. A copy that differs may be an old one."""
    found: dict[str, Archive] = {}
    for archive in archives:
        first = found.setdefault(archive.path.name, archive)
        if first.content != archive.content and not first.is_named:
            raise InputError(
                f"{first.path} and {archive.path} differ. Remove the old one, or name a folder "
                "with only one build in `executorch_lib`."
            )
    return found.values()


def check(target: Target) -> str:
    """Return the library's place if it suits the board, for `hil doctor`."""
    build, places = target.runtime.build, _places_for(target)
    if build and not all(map(Path.exists, places)):
        return f"not built yet, so not checked. Each run starts with `{shlex.join(build)}`"
    added_to(Part({}, {}, 0), set(), target)
    return ", ".join(map(str, places))


def added_to(part: Part, ops: Set[str], target: Target) -> Part:
    """Add what these operators need of the library to an image's part."""
    library, toolchain = find_library(target), find_toolchain(target)
    whole = library.registering(ops)
    portable = [op for op in ops for x in whole if x.path.name == _ALL_PORTABLE and x.has(op)]
    advice = (
        f"{_ALL_PORTABLE} links every portable operator. Build ExecuTorch with only these in "
        f"EXECUTORCH_SELECT_OPS_LIST: {','.join(sorted(portable))}"
    )
    others = [archive for archive in library.archives if not archive.registers]
    for archive in (*whole, *others):
        check_library(archive.path, target.board, toolchain)
    has_log = any(_LOGGED in archive.content for archive in others)
    includes = library.root.parent, library.root / "runtime/core/portable_type/c10"
    provenance = {
        "library": digest(*(archive.content for archive in (*whole, *others))),
        "kernel libraries": " ".join(sorted(archive.path.name for archive in whole)),
    }
    return replace(
        part,
        provenance=part.provenance | provenance,
        flash_advice=advice if portable else "",
        trees={"ExecuTorch": library.root},
        libraries=tuple(archive.path for archive in (*whole, *others)),
        cmake_variables={
            "HIL_EXECUTORCH_WHOLE": _listed(whole),
            "HIL_EXECUTORCH_OTHERS": _listed(others),
            "HIL_EXECUTORCH_INCLUDES": ";".join(str(plain(folder)) for folder in includes),
            "HIL_EXECUTORCH_HAS_LOG": str(int(has_log)),
        },
    )


def _listed(archives: Iterable[Archive]) -> str:
    return ";".join(str(plain_library(archive.path)) for archive in archives)
