"""The folders that images are built in."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from hil.build.reads import Reads
from hil.build.sources import Sources
from hil.paths import cache_folder
from hil.text import digest


@dataclass
class Tree:
    folder: Path
    reads: Reads
    """The files outside it that its objects were compiled from."""
    is_reused: bool = False

    def write(self, sources: Sources) -> None:
        """Lay the sources out, and remove whatever was made from their earlier content."""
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
def fresh_tree(fixed: Sources, reads: Reads) -> Iterator[Tree]:
    with tempfile.TemporaryDirectory(prefix="hil-build-") as name:
        (tree := Tree(Path(name).resolve(), reads)).write(fixed)
        yield tree


@contextlib.contextmanager
def kept_tree(kind: str, fixed: Sources, reads: Reads) -> Iterator[Tree]:
    """Give the folder of the last build of this kind, if that ended well and read the same files.

    Only the sources that the caller then writes are compiled again.
    """
    trees = cache_folder().resolve() / "trees"
    # CMake refuses a folder that has been moved, so the place is part of the key.
    folder = trees / digest(bytes(trees), kind.encode())
    sound = folder / "sound"
    trees.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        wanted = fixed | {sound.name: json.dumps(reads).encode()}
        tree = Tree(folder, reads, all(_holds(folder / name, wanted[name]) for name in wanted))
        sound.unlink(missing_ok=True)
        if not tree.is_reused:
            tree.start_again(fixed)
        yield tree
        sound.write_text(json.dumps(tree.reads))


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
