"""Finding the samples and their labels in data as people keep it. No sample is decoded yet."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from hil.config.benchmark import Benchmark
from hil.config.data import Data
from hil.data import tables
from hil.data.arrays import IDX_NAME, read_archive, read_array, usual_arrays
from hil.data.labels import Label, label_of, read_labels
from hil.data.pictures import PICTURES
from hil.data.rows import label_column, read_samples
from hil.data.spool import Stack
from hil.errors import InputError
from hil.models.model import Array, Model, Tensor
from hil.text import folded, some_of

MAX_SAMPLES = 1_000_000
SUFFIXES = PICTURES | {".bin", ".wav", ".npy"}

_BLOCK = 1024


class Item(NamedTuple):
    name: str
    label: Label | Array | None
    source: Path | Callable[[], Array]


def find_items(benchmark: Benchmark, data: Data, model: Model) -> list[Item]:
    path = benchmark.resolve(data.path)
    labels = benchmark.resolve(data.labels) if data.labels else None
    if not path.exists():
        raise InputError(f"{path}: no such file or folder of samples.")
    if path.is_dir():
        if items := _in_folder(path, labels, data):
            return items
        path = _only_file(path)
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind in tables.SUFFIXES:
        size = None if benchmark.definition.preprocess.function else model.input_size
        stack, own = read_samples(path, data, size, max(model.outputs[0].size, 2))
        as_pixels = bool(size) and _holds_pixels(stack, model.inputs[0])
        return _of_stack(path, stack, _label_list(labels) if labels else own, as_pixels)
    if kind == ".npz":
        stack, *rest = read_archive(path, data.arrays)
        return _of_stack(
            path, stack, _label_list(labels) if labels else rest[0][:] if rest else None
        )
    if kind == ".npy" or IDX_NAME.fullmatch(path.name):
        labels = labels or _labels_beside(path)
        return _of_stack(path, read_array(path), _label_list(labels) if labels else None)
    if kind in SUFFIXES:
        return [Item(path.name, None, path)]
    raise InputError(f"{path}: not a folder of samples, nor a CSV, .npy, .npz or IDX file.")


def guesses(benchmark: Benchmark, data: Data, model: Model) -> dict[str, object]:
    """Return the keys of [data] that `find_items` works out for itself when they are left out."""
    path = benchmark.resolve(data.path)
    if path.is_dir() and (names := files_below(path, SUFFIXES)):
        labels = _label_file(path, len({n.split("/")[0] for n in names if "/" in n}) > 1)
        return {"labels": str(labels)} if labels else {}
    path = _only_file(path) if path.is_dir() else path
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind in tables.SUFFIXES:
        column = label_column(path, data, model.input_size, max(model.outputs[0].size, 2))
        return {"label_column": column} if column else {}
    if kind == ".npz":
        return {"arrays": usual_arrays(path)}
    return {"labels": str(labels)} if (labels := _labels_beside(path)) else {}


def check_count(path: Path, count: int) -> None:
    if count > MAX_SAMPLES:
        raise InputError(f"{path}: {count:,} samples is over the limit of {MAX_SAMPLES:,}.")


def _only_file(folder: Path) -> Path:
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    images = [f for f in files if IDX_NAME.fullmatch(f.name) and "images" in f.name]
    found = images or [f for f in files if f.name.lower().endswith((".npz", ".csv", ".csv.gz"))]
    if not found:
        raise InputError(f"{folder}: holds no samples ({', '.join(sorted(SUFFIXES))}).")
    if len(found) > 1:
        raise InputError(f"{folder}: name one of {some_of([f.name for f in found])} as the data.")
    return found[0]


def _labels_beside(path: Path) -> Path | None:
    """Find t10k-labels-idx1 beside t10k-images-idx3, or y_test.npy beside x_test.npy."""
    name = path.name.replace("images", "labels").replace("idx3", "idx1")
    names = [name, *(letter + name[1:] for letter in "yY" if name[0] in "xX")]
    return next((f for f in map(path.with_name, names) if f != path and f.is_file()), None)


def _label_list(path: Path) -> Sequence[Label] | Array:
    if path.suffix.lower() not in tables.SUFFIXES:
        return read_array(path)[:]
    rows = list(tables.read_rows(path))
    column = tables.labelled_column(path, rows[0].cells) if rows else None
    if column is None and any(len(row.cells) > 1 for row in rows):
        raise InputError(f"{path}: expected one label a line, or a column that is headed `label`.")
    return [label_of(row.cell(column or 0)) for row in rows[column is not None :]]


def _holds_pixels(stack: Stack, tensor: Tensor) -> bool:
    """Say whether a table holds pixels: whole numbers up to 255 that the input cannot mean."""
    most = 0
    for at in range(0, len(stack), _BLOCK):
        block = stack[at : at + _BLOCK]
        if (block != block.clip(0, 255).round()).any():
            return False
        most = max(most, block.max())
    if tensor.dtype.kind == "f":
        return len(tensor.shape) > 2 and most > 127
    return bool(0 < 2 * (np.iinfo(tensor.dtype).max - tensor.zero_point) * tensor.scale < most)


def _of_stack(
    path: Path, stack: Stack, labels: Sequence[Label] | Array | None, as_pixels: bool = False
) -> list[Item]:
    check_count(path, len(stack))
    if labels is not None and len(labels) != len(stack):
        raise InputError(f"{path}: {len(stack):,} samples, but {len(labels):,} labels.")
    given: list[Label | Array | None] = [None] * len(stack) if labels is None else list(labels)
    if isinstance(labels, np.ndarray) and labels.size == len(labels):
        given = [v if isinstance(v, str) else float(v) for v in labels.ravel().tolist()]

    def read(at: int) -> Array:
        return stack[at].astype(np.uint8) if as_pixels else stack[at]

    return [
        Item(f"row {at + 1}", label, functools.partial(read, at)) for at, label in enumerate(given)
    ]


def files_below(folder: Path, suffixes: Collection[str]) -> list[str]:
    """List the files of some kinds by their paths in the folder, but for hidden ones."""
    names = sorted(
        path.relative_to(folder).as_posix()
        for top in folder.iterdir()
        for path in (top.rglob("*") if top.is_dir() else [top])
        if path.suffix.lower() in suffixes
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    )
    check_count(folder, len(names))
    return names


def _in_folder(folder: Path, labels: Path | None, data: Data) -> list[Item]:
    suffixes = SUFFIXES | {"." + suffix.lower().lstrip(".") for suffix in data.suffixes}
    names = files_below(folder, suffixes)
    nested = [name for name in names if "/" in name]
    if names and (
        labels := labels or _label_file(folder, len({n.split("/")[0] for n in nested}) > 1)
    ):
        return _listed(folder, names, labels, data)
    return [
        Item(name, name.partition("/")[0] if nested else None, folder / name)
        for name in nested or names
    ]


def _label_file(folder: Path, has_class_folders: bool) -> Path | None:
    files = [f for f in sorted(folder.iterdir()) if not f.name.startswith((".", "~"))]
    files = [f for f in files if f.suffix.lower() in (".csv", ".tsv")]
    found = [f for f in files if "label" in f.name.lower()] or ([] if has_class_folders else files)
    if len(found) > 1:
        raise InputError(
            f"{folder}: name one of {some_of([f.name for f in found])} as `labels` under [data]."
        )
    return found[0] if found else None


def file_finder(names: Sequence[str]) -> Callable[[str], set[str]]:
    """Return a search for a listed file, in any letter case and without its folder or suffix."""
    index = defaultdict(set)
    for name in names:
        path = PurePosixPath(folded(name))
        for key in (str(path), str(path.with_suffix("")), path.name, path.stem):
            index[key].add(name)

    def candidates(listed: str) -> set[str]:
        parts = PurePosixPath(folded(listed).replace("\\", "/")).parts
        found = next(
            filter(None, (index.get("/".join(parts[at:])) for at in range(len(parts)))), set()
        )
        return {listed} if listed in found else found

    return candidates


def _listed(folder: Path, names: list[str], labels: Path, data: Data) -> list[Item]:
    candidates = file_finder(names)
    items: dict[str, Item] = {}
    for listed, label in read_labels(labels, data.label_column, candidates).items():
        if len(found := candidates(listed)) != 1:
            raise InputError(
                f"{labels}: {len(found) or 'no'} files in {folder} are called {listed}."
            )
        [name] = found
        if name in items:
            raise InputError(f"{labels}: {name} is listed twice.")
        items[name] = Item(name, label, folder / name)
    return sorted(items.values(), key=lambda item: item.name)
