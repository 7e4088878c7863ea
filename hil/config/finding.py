"""Finds the benchmarks below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from hil.config.benchmark import FILE_NAME, Benchmark, load_benchmark
from hil.errors import InputError


def walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Walk as `os.walk` does, through links but not hidden folders or virtual environments."""
    seen = set()
    pending = [root]
    # Linked folders come last, so that a folder which is reached both ways keeps its own name.
    while pending:
        for name, children, files in os.walk(pending.pop(0)):
            folder, place = Path(name), os.path.realpath(name)
            if "pyvenv.cfg" in files or place in seen:
                children.clear()
                continue
            seen.add(place)
            children[:] = sorted(child for child in children if not child.startswith("."))
            yield folder, children, files
            links = (folder / child for child in children if (folder / child).is_symlink())
            pending += [link for link in links if not root.resolve().is_relative_to(link.resolve())]


def benchmark_folders(root: Path) -> Iterator[Path]:
    return (folder for folder, _, files in walk(root) if FILE_NAME in map(str.lower, files))


def find_benchmarks(root: Path | str) -> list[Benchmark]:
    """Load every benchmark below `root`, but for hidden folders and virtual environments."""
    found: dict[str, Benchmark] = {}
    for benchmark in map(load_benchmark, benchmark_folders(Path(root))):
        if other := found.get(benchmark.name):
            raise InputError(f"{other.folder} and {benchmark.folder} share a name. Rename one.")
        found[benchmark.name] = benchmark
    return list(found.values())
