"""Firmware images, cached by the content of all that goes into them."""

import json
import os
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from hil.build import cache, fork
from hil.build.cache import Built
from hil.build.cmake import DamagedCacheError, build_with_cmake
from hil.build.elf import Sizes, read_sizes
from hil.build.engine import Engine, builtin_engine
from hil.build.idf import build_with_idf, component_versions, idf_settings
from hil.build.reads import Reads, dependencies, fingerprint, recall, remember, rooted_flags
from hil.build.segments import Segment, elf_segments, idf_segments, rom_image
from hil.build.sources import Sources, board_sources, identity_source, written_sources
from hil.build.tflm import tflm_engine
from hil.build.toolchain import Toolchain, find_toolchain
from hil.build.tree import Tree, kept_tree
from hil.errors import DoesNotFitError, FarmError, SubjectError
from hil.measurement import HARNESS_SOURCES
from hil.paths import cache_folder
from hil.progress import Progress, silent
from hil.project import Target
from hil.text import digest
from hil.workload.model import Model

_MAX_PASSES = 4
_RECIPE = ("cmake", "elf", "idf", "image", "reads", "segments")
_OF_THE_MODEL = ("model", "plan")


@dataclass(frozen=True, kw_only=True)
class Firmware:
    """What a device can be loaded with."""

    build_id: str
    provenance: dict[str, str]
    """What it was made from, in the words of "what changed"."""
    elf: Path | None = None
    sizes: Sizes | None = None
    segments: tuple[Segment, ...] = field(default=(), repr=False)
    """What a flasher writes."""


@dataclass(frozen=True, kw_only=True)
class Image(Firmware):
    """The harness with a model. On `host` it is the model file alone."""

    model: Model
    arena_bytes: int | None = None
    """What the runtime needs, where that is known before it runs."""
    repositories: dict[str, Path] = field(default_factory=dict)
    """The checkouts of the engine's source, by the key of their revision in `provenance`."""


@dataclass(frozen=True)
class _Order:
    """All that is known of an image before it is built."""

    target: Target
    toolchain: Toolchain
    engine: Engine
    fixed: Sources
    """The sources that do not depend on the model."""
    key: str
    kind: str
    """What builds must have in common to share their objects."""

    def build_id(self, reads: Reads) -> str:
        return digest(self.key.encode(), json.dumps(reads).encode())

    @property
    def named_places(self) -> list[Path]:
        """The files and folders that the runtime's settings lead the compiler to."""
        runtime = self.target.runtime
        return [*rooted_flags(runtime.flags, self.target.root)[1], *runtime.include]


def host_image(model: Model) -> Image:
    return Image(build_id=model.digest, model=model, provenance={"model": model.digest})


def build_image(model: Model, target: Target, progress: Progress = silent) -> Image:
    """Build, or take from the cache. Raises SubjectError if the result cannot fit the board."""
    if target.board.is_host:
        return host_image(model)
    runtime = target.runtime
    toolchain = find_toolchain(target)
    fork.run_build_command(target, progress)
    engine = (
        tflm_engine(model, target, toolchain) if runtime.engine == "tflm" else builtin_engine(model)
    )
    written = written_sources(target)
    configuration = board_sources(target, engine.least_stack)
    if runtime.toolchain == "idf":
        configuration |= idf_settings(target)
    provenance = {
        "model": model.digest,
        **engine.provenance,
        "compiler": toolchain.name,
        "compiler flags": shlex.join(runtime.flags),
        "cpu flags": shlex.join(toolchain.cpu_flags),
        "board settings": digest(*configuration.values(), length=8),
        **dict(line.split("=", 1) for line in runtime.sdkconfig),
        **{f"source {name}": digest(content, length=8) for name, content in written.items()},
    }
    order = _order(target, toolchain, engine, written | configuration, provenance)
    try:
        reads, built = _cached_or_built(order, progress)
    except OSError as error:
        place = error.filename or cache_folder()
        raise FarmError(f"cannot build in {place}: {error.strerror}.") from None
    _check_fit(target, built.sizes, engine.least_arena)
    repositories = fork.repositories(engine, target.root)
    provenance |= fork.provenance(repositories, target.root)
    return Image(
        repositories=repositories,
        build_id=order.build_id(reads),
        model=model,
        provenance=provenance | built.provenance | _users_headers(order, reads),
        elf=built.elf,
        sizes=built.sizes,
        segments=built.segments,
        arena_bytes=engine.least_arena if engine.is_arena_exact else None,
    )


def _order(
    target: Target, toolchain: Toolchain, engine: Engine, fixed: Sources, provenance: dict[str, str]
) -> _Order:
    board, runtime = target.board, target.runtime
    # The recipe is part of the key, so that a release that builds differently builds again.
    recipe = [Path(__file__).with_name(f"{name}.py").read_bytes() for name in _RECIPE]
    flags, _ = rooted_flags(runtime.flags, target.root)
    how = [provenance, flags, toolchain.link_flags, board.name, runtime.name, board.flasher]
    key = digest(json.dumps(how).encode(), *(fixed | engine.sources).values(), *recipe)
    facts = [fact for fact in provenance.items() if fact[0] not in _OF_THE_MODEL]
    # CMake and Ninja are those of this Python's environment.
    tools = [toolchain, sys.prefix]
    parts = [engine.cmake_variables, engine.trees, list(engine.sources)]
    kind = digest(repr([facts, flags, tools, parts]).encode(), *fixed.values(), *recipe)
    return _Order(target, toolchain, engine, fixed, key, kind)


def _users_headers(order: _Order, reads: Reads) -> dict[str, str]:
    """Name each file that the runtime's own settings brought in, as "what changed" needs it."""
    folders = [place if place.is_dir() else place.parent for place in order.named_places]
    return {
        f"source {os.path.relpath(path, order.target.root)}": content
        for path, content in reads.items()
        if any(map(Path(path).is_relative_to, folders))
    }


def _cached_or_built(order: _Order, progress: Progress) -> tuple[Reads, Built]:
    """The last build of this kind says which outside files go into the build id."""
    note = cache_folder() / "reads" / f"{order.kind}.json"
    with FileLock(cache_folder() / "locks" / order.key):
        reads = fingerprint(recall(note))
        if built := cache.load(order.build_id(reads)):
            return reads, built
        progress("building")
        with kept_tree(order.kind, order.fixed, reads) as tree:
            try:
                built = _build(order, tree)
            except DoesNotFitError:
                raise
            except (SubjectError, DamagedCacheError) as error:
                # What an earlier build left may be damaged, and that is not the subject's fault.
                if isinstance(error, SubjectError) and not tree.is_reused:
                    raise
                tree.start_again(order.fixed)
                built = _build(order, tree)
        remember(note, tree.reads)
        return tree.reads, built


def _build(order: _Order, tree: Tree) -> Built:
    """Build until the id in the image stands for the very files that the compiler read."""
    target, folder, log = order.target, tree.folder, ""
    with_idf = target.runtime.toolchain == "idf"
    tree.write(order.engine.sources)
    for _ in range(_MAX_PASSES):
        tree.write(identity_source(order.build_id(tree.reads), target))
        elf, output = (
            build_with_idf(folder, target, order.toolchain)
            if with_idf
            else build_with_cmake(folder, target, order.toolchain, order.engine.cmake_variables)
        )
        log, objects = log + output, dependencies(elf.parent)
        named = {*filter(Path.is_file, order.named_places), *order.engine.recipe_files}
        files = named.union(*objects.values())
        known = (folder, *order.toolchain.pinned)
        assumed = tree.reads
        tree.reads = fingerprint(str(f) for f in files if not any(map(f.is_relative_to, known)))
        if tree.reads == assumed:
            break
    else:
        raise FarmError("the firmware's sources keep changing while it is built. Try again.")

    # By name, because ESP-IDF puts the components that it downloads among these folders.
    names = [name for name in order.fixed if name.startswith(HARNESS_SOURCES)]
    sources = {folder / name for name in (*names, "generated/identity.c")}
    ours = [made for made, read in objects.items() if not sources.isdisjoint(read[:1])]
    sizes = read_sizes(elf, ours)
    if with_idf:
        built = Built(elf, idf_segments(elf.parent), sizes, component_versions(folder))
    else:
        esptool = target.board.esptool
        if esptool:
            # Now, because esptool makes no image of a program that is beyond the chip's memory.
            _check_fit(target, sizes, order.engine.least_arena)
        built = Built(
            elf, rom_image(elf, esptool.chip) if esptool else elf_segments(elf), sizes, {}
        )
    return cache.save(order.build_id(tree.reads), built, log)


def _check_fit(target: Target, sizes: Sizes, arena_bytes: int) -> None:
    assert target.board.memory is not None
    flash, ram = target.board.memory.flash, target.board.memory.ram
    capacity = sizes.arena_capacity
    if capacity is None and target.runtime.arena == "internal":
        # The arena comes from a heap, which cannot be larger than this.
        capacity = ram.size - sizes.static_ram_bytes
    excesses = []
    if flash and sizes.flash_bytes > flash.size:
        excesses.append(("flash", sizes.flash_bytes - flash.size, flash.size))
    if capacity is not None and arena_bytes > capacity:
        excesses.append(("RAM", arena_bytes - capacity, ram.size))
    if excesses:
        details = " and ".join(
            f"{excess:,} bytes more {memory} than the board's {size:,}"
            for memory, excess, size in excesses
        )
        raise DoesNotFitError(
            f"does not fit: it needs {details} "
            f"(image {sizes.flash_bytes:,} bytes, arena {arena_bytes:,})."
        )
