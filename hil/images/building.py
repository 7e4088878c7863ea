"""Firmware images, cached by the content of all that goes into them."""

import contextlib
import json
import os
import secrets
import shlex
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from hil.errors import DoesNotFitError, FarmError, InputError, SubjectError
from hil.images import cache, fork, links
from hil.images.builders.table import builder_of, find_toolchain
from hil.images.cache import Built, Tree, kept_tree
from hil.images.elf import Sizes, read_sizes
from hil.images.failures import DamagedCacheError
from hil.images.image import Image, Part, Sources
from hil.images.ports import check_has_port
from hil.images.reads import Inputs, Reads, environment, recall, rooted_flags
from hil.images.sources import (
    BOARD_HEADER,
    MEMORY_SCRIPT,
    board_sources,
    identity_source,
    written_sources,
)
from hil.images.survey import dependencies, survey
from hil.images.toolchain import Toolchain
from hil.measurement import HARNESS_SOURCES
from hil.models.model import Model
from hil.system.files import write_atomically
from hil.system.paths import SHIPPED, cache_folder
from hil.system.progress import Progress
from hil.targets.target import Target
from hil.text import digest

_MAX_PASSES = 4
_SPARE_RAM = 32 << 10
_NOT_OF_THE_KIND = ("model", "plan", "source")


@dataclass(frozen=True)
class _Order:
    target: Target
    toolchain: Toolchain
    part: Part
    fixed: Sources
    """The sources that do not depend on the model."""
    key: str
    kind: str
    """What builds must have in common to share their objects."""
    nonce: str = field(default_factory=secrets.token_hex)
    """It stands for the files that cannot be watched, so that such an image is used only once."""

    def build_id(self, inputs: Inputs, reads: Reads) -> str:
        facts = [vars(inputs), reads, self.nonce if inputs.opaque else ""]
        return digest(self.key.encode(), json.dumps(facts).encode())

    @property
    def named_places(self) -> list[Path]:
        return [*rooted_flags(self.target.runtime.flags, self.target.root)[1], *self.part.includes]


def build(model: Model, target: Target, part: Part, progress: Progress) -> Image:
    """Build an image, or take it from the cache. Raises SubjectError if it cannot fit the board."""
    check_has_port(target)
    board, memory = target.board, target.board.memory
    if memory and memory.flash and memory.may_run_from_ram and not board.has_uart:
        in_ram = board.changed(memory=memory.changed(flash=None, vectors=None))
        # The model alone may show that there is no need to try.
        if len(model.content) + part.least_arena < memory.ram.size:
            with contextlib.suppress(DoesNotFitError):
                image = _image(model, replace(target, board=in_ram), part, progress)
                if _has_room_to_grow(image, part):
                    return image
    return _image(model, target, part, progress)


def _has_room_to_grow(image: Image, part: Part) -> bool:
    """Say whether the RAM beside an image is sure to hold an arena and a heap of unknown size."""
    assert image.sizes is not None
    if part.is_arena_exact and not image.keeps_memory:
        return True
    return (image.sizes.arena_capacity or 0) >= 2 * part.least_arena + _SPARE_RAM


def _image(model: Model, target: Target, part: Part, progress: Progress) -> Image:
    runtime, toolchain = target.runtime, find_toolchain(target)
    written = written_sources(target, part.folders(runtime.engine))
    configuration, settings = builder_of(runtime).configuration(target, part)
    configuration = board_sources(target, part.least_stack) | configuration
    provenance = {
        "model": model.digest,
        **{f"model {other.name}": other.digest for other in model.beside},
        **part.provenance,
        **toolchain.provenance(runtime),
        "compiler flags": shlex.join(runtime.flags),
        "cpu flags": shlex.join(toolchain.cpu_flags),
        "board settings": digest(*configuration.values(), length=8),
        **settings,
        **{f"source {name}": digest(content, length=8) for name, content in written.items()},
    }
    order = _order(target, toolchain, part, written | configuration, provenance)
    try:
        inputs, reads, built = _cached_or_built(order, progress)
    except SubjectError as error:
        raise _unusable_place(order, error) or error from None
    except OSError as error:
        place = error.filename or cache_folder()
        raise FarmError(f"cannot build in {place}: {error.strerror}.") from None
    _check_fit(target, built.sizes, part)
    repositories = fork.repositories(part, target.root)
    provenance |= fork.provenance(repositories, target.root)
    return Image(
        repositories=repositories,
        libraries=part.libraries,
        build_id=order.build_id(inputs, reads),
        model=model,
        provenance=provenance | built.provenance | _users_files(order, inputs, reads),
        elf=built.elf,
        sizes=built.sizes,
        segments=built.segments,
        sources=order.fixed | part.sources,
        guard_bytes=part.guard_bytes,
        keeps_memory=runtime.has_functions,
        arena_bytes=part.least_arena if part.is_arena_exact else None,
    )


def _unusable_place(order: _Order, error: SubjectError) -> InputError | None:
    """Blame a failed build on a path that no link can stand in for, if it may be that."""
    places = [
        (cache_folder().resolve(), "Set HIL_CACHE to a folder without it."),
        (Path(sys.prefix), "Install hil into a Python environment without it."),
        *((Path(name), "Rename the file.") for name in order.fixed),
    ]
    refusal = None if isinstance(error, DoesNotFitError) else links.refusal(places)
    return refusal and InputError(f"{refusal} As it is, {error}")


def _order(
    target: Target, toolchain: Toolchain, part: Part, fixed: Sources, provenance: dict[str, str]
) -> _Order:
    board, runtime = target.board, target.runtime
    # The recipe is part of the key, so that a release that builds differently builds again.
    recipe = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    flags, _ = rooted_flags(runtime.flags, target.root)
    how = [provenance, flags, toolchain.link_flags, board.name, runtime.name, board.espressif_chip]
    how += [environment(), part.cmake_variables]
    key = digest(json.dumps(how).encode(), *(fixed | part.sources).values(), *recipe)
    facts = [fact for fact in provenance.items() if fact[0].split()[0] not in _NOT_OF_THE_KIND]
    # CMake and Ninja are those of this Python's environment.
    tools = [toolchain, sys.prefix, environment()]
    parts = [part.cmake_variables, part.trees, part.includes, list(part.sources)]
    # An edit of C keeps the kind, so that only what it touches is compiled again. The shipped
    # sources have a folder apart, or each change between them and a user's would be such an edit.
    steering = {name: content for name, content in fixed.items() if not _is_written_code(name)}
    if not board.has_uart:
        # One tree serves every chip with this core, for an image in RAM or in flash.
        facts = [fact for fact in facts if fact[0] != "board settings"]
        del steering[MEMORY_SCRIPT], steering[BOARD_HEADER]
    names = [list(fixed), runtime.firmware.is_relative_to(SHIPPED)]
    kind = digest(repr([facts, flags, tools, parts, names]).encode(), *steering.values(), *recipe)
    return _Order(target, toolchain, part, fixed, key, kind)


def _is_written_code(name: str) -> bool:
    return name.endswith((".c", ".cc", ".h")) and not name.startswith("generated/")


def _users_files(order: _Order, inputs: Inputs, reads: Reads) -> dict[str, str]:
    """Name each file that the runtime's own settings brought in, as "what changed" needs it."""
    folders = [place if place.is_dir() else place.parent for place in order.named_places]
    return {
        f"source {os.path.relpath(path, order.target.root)}": reads[path]
        for path in sorted({*inputs.compiled, *inputs.unreported})
        if any(map(Path(path).is_relative_to, folders))
    }


def _cached_or_built(order: _Order, progress: Progress) -> tuple[Inputs, Reads, Built]:
    """Find or build the image. The last build of its kind says which files make its id."""
    note = cache_folder() / "reads" / f"{order.kind}.json"
    with FileLock(cache_folder() / "locks" / order.key):
        inputs = recall(note)
        reads = inputs.state()
        if built := cache.load(order.build_id(inputs, reads)):
            return inputs, reads, built
        progress("building")
        with kept_tree(order.kind, order.fixed, inputs, reads) as tree:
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
        write_atomically(note, json.dumps(vars(tree.inputs)).encode())
        return tree.inputs, tree.reads, built


def _build(order: _Order, tree: Tree) -> Built:
    """Build until the id in the image stands for the very files that the build read."""
    target, folder, log = order.target, tree.folder, ""
    builder = builder_of(target.runtime)
    tree.write(order.part.sources)
    for _ in range(_MAX_PASSES):
        tree.write(identity_source(order.build_id(tree.inputs, tree.reads), target))
        elf, output = builder.build(folder, target, order.toolchain, order.part)
        log, objects = log + output, dependencies(elf.parent)
        named = {*filter(Path.is_file, order.named_places), *order.part.recipe_files}
        assumed = tree.inputs, tree.reads
        tree.inputs = survey(elf, objects, named, known=(folder, *order.toolchain.pinned))
        tree.reads = tree.inputs.state()
        if (tree.inputs, tree.reads) == assumed:
            break
        if any(tree.reads.get(path, then) != then for path, then in assumed[1].items()):
            # A file was edited during the build, so an object may hold either of its versions.
            tree.start_again(order.fixed | order.part.sources)
    else:
        raise FarmError("the firmware's sources keep changing while it is built. Try again.")

    # By name, because ESP-IDF puts the components that it downloads among these folders.
    names = [name for name in order.fixed if name.startswith(HARNESS_SOURCES)]
    sources = {folder / name for name in (*names, "generated/identity.c")}
    ours = [made for made, read in objects.items() if not sources.isdisjoint(read[:1])]
    sizes = read_sizes(elf, ours)
    # Now, because esptool makes no image of a program that is beyond the chip's memory.
    _check_fit(target, sizes, order.part)
    segments, versions = builder.results(folder, elf, target.board)
    build_id = order.build_id(tree.inputs, tree.reads)
    return cache.save(build_id, Built(elf, segments, sizes, versions), log)


def _check_fit(target: Target, sizes: Sizes, part: Part) -> None:
    assert target.board.memory is not None
    flash, ram = target.board.memory.flash, target.board.memory.ram
    capacity, arena_bytes = sizes.arena_capacity, part.least_arena
    if capacity is None and not builder_of(target.runtime).has_external_arena(target.runtime):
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
        # An image with no flash lies in RAM.
        advice = part.flash_advice if excesses[0][0] == "flash" or not flash else ""
        raise DoesNotFitError(
            f"does not fit: it needs {details} "
            f"(image {sizes.flash_bytes:,} bytes, arena {arena_bytes:,}). {advice}".rstrip()
        )
