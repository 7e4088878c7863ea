"""What the cache keeps of builds: each image by its build id, and the folders they are built in."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from hil.errors import DoesNotFitError, FarmError
from hil.images.elf import Sizes
from hil.images.image import Sources
from hil.images.reads import Inputs, Reads
from hil.images.segments import Segment, save_segments, saved_segments
from hil.images.sources import MEMORY_SCRIPT
from hil.images.survey import dependencies
from hil.schema import Schema
from hil.system.cache import make_room, use
from hil.system.files import write_atomically
from hil.system.paths import cache_folder
from hil.text import digest


class Built(NamedTuple):
    elf: Path
    segments: tuple[Segment, ...]
    sizes: Sizes
    provenance: dict[str, str]
    """What only the build could tell, such as the versions that a component manager chose."""


class _Entry(Schema):
    """The content of built.json, which is written last."""

    sizes: Sizes
    provenance: dict[str, str]
    checksum: str


def _folder(build_id: str) -> Path:
    return use("images", build_id)


def _checksum(built: Built) -> str:
    return digest(built.elf.read_bytes(), *(b"%d:%s" % segment for segment in built.segments))


def load(build_id: str) -> Built | None:
    """Return the kept image, or None if there is none or any of its files is damaged."""
    folder = _folder(build_id)
    try:
        entry = _Entry.model_validate_json((folder / "built.json").read_bytes())
        kept = Built(folder / "firmware.elf", saved_segments(folder), entry.sizes, entry.provenance)
        return kept if _checksum(kept) == entry.checksum else None
    except (OSError, ValueError):
        return None


def save(build_id: str, built: Built, log: str) -> Built:
    """Keep an image, and return it as it is kept."""
    folder = _folder(build_id)
    for stale in folder.glob("*.bin"):
        stale.unlink()
    save_segments(built.segments, folder)
    write_atomically(folder / "build.log", log.encode())
    write_atomically(folder / "firmware.elf", built.elf.read_bytes())
    if (link_map := built.elf.with_suffix(".map")).is_file():
        write_atomically(folder / "firmware.map", link_map.read_bytes())
    entry = _Entry(sizes=built.sizes, provenance=built.provenance, checksum=_checksum(built))
    write_atomically(folder / "built.json", entry.model_dump_json().encode())
    return built._replace(elf=folder / "firmware.elf")


@dataclass
class Tree:
    folder: Path
    inputs: Inputs
    """What its objects depend on outside it."""
    reads: Reads
    """The state of those inputs."""
    is_reused: bool = False

    def write(self, sources: Sources) -> None:
        """Lay the sources out, and remove whatever was made from their earlier content."""
        sources = {k: v for k, v in sources.items() if not _holds(self.folder / k, v)}
        # Ninja goes by the files' times, and a runner's clock can step back.
        made = {"firmware.elf", *(f"{Path(name).name}.obj" for name in sources)}
        for stale in [path for path in (self.folder / "build").rglob("*") if path.name in made]:
            stale.unlink()
        for path, content in sources.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(content)

    def start_again(self, sources: Sources) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.is_reused = False
        self.write(sources)


@contextlib.contextmanager
def kept_tree(kind: str, fixed: Sources, inputs: Inputs, reads: Reads) -> Iterator[Tree]:
    """Give the folder of the last build of this kind, if that one ended well.

    Only what the caller then writes, and what was made from a file that has changed, is compiled
    again. `reads` is the present state of `inputs`, which the next build is expected to have.
    """
    trees = cache_folder().resolve() / "trees"
    # CMake refuses a folder that has been moved, so the place is part of the key.
    folder = trees / digest(bytes(trees), kind.encode())
    sound = folder / "sound"
    use("trees", folder.name)
    make_room()
    trees.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        tree = Tree(folder, inputs, reads, is_reused=True)
        edited = {name: text for name, text in fixed.items() if not _holds(folder / name, text)}
        try:
            fields, then = json.loads(sound.read_bytes())
            sound.unlink()
            _remove_stale(folder, Inputs.of(fields), dict(then), edited)
            tree.write(edited)
        except (OSError, ValueError, TypeError, FarmError):
            tree.start_again(fixed)
        try:
            yield tree
        except DoesNotFitError:
            sound.write_text(json.dumps([vars(tree.inputs), tree.reads]))
            raise
        sound.write_text(json.dumps([vars(tree.inputs), tree.reads]))


def _remove_stale(folder: Path, inputs: Inputs, then: Reads, edited: Sources) -> None:
    """Remove the objects whose files have changed. Raises ValueError if that could be any."""
    for name in inputs.opaque:
        (folder / "build" / name).unlink(missing_ok=True)
    now = inputs.state()
    differing = {path for path, _ in then.items() ^ now.items()}
    if not all(then.get(path) and now.get(path) for path in differing):
        raise ValueError("a file has appeared or vanished")
    if not differing.isdisjoint(inputs.unreported):
        raise ValueError("a file that no compiler reports has changed")
    changed = set(map(Path, differing))
    # Only the linker reads the memory's script, and whatever is written makes that run again.
    changed |= {folder / name for name in edited if name != MEMORY_SCRIPT}
    if not changed:
        return
    objects = dependencies(folder / "build")
    if changed.difference(*objects.values()):
        raise ValueError("a file that steers the build has changed")
    # Ninja does not say what an object was made from if the last build had no use for it.
    for made in (folder / "build").rglob("*.obj"):
        if made not in objects or not changed.isdisjoint(objects[made]):
            made.unlink()


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
