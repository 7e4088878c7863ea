"""Finding the samples and their labels in data as people keep it. No sample is decoded yet."""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hil.config.benchmark import Benchmark
from hil.config.data import Data
from hil.data import tables
from hil.data.arrays import IDX_NAME, Stack, read_archive, read_array, usual_arrays
from hil.data.edge_impulse import read_export
from hil.data.folders import in_folder, of_export
from hil.data.labels import Label, label_of
from hil.data.listings import Found, Item, check_count, files_below, placed
from hil.data.pictures import PICTURES
from hil.data.rows import READINGS, cut_up, read_table
from hil.data.splits import choose, members, named, places, stem
from hil.errors import InputError
from hil.models.model import Array, Model, Tensor
from hil.text import some_of

SUFFIXES = PICTURES | {".bin", ".wav", ".npy"}

_BLOCK = 1024
_MOST_ARRAYS = 6
"""Three splits have so many files of samples and of labels."""
_X = re.compile(r"^[xX]|(?<![^\W_])[xX](?![a-z])|(?<=[a-z])X(?![a-z])")
_SAMPLES_WORD = re.compile(r"(?i)(?<![a-z])(?:features?|data|images?|inputs?|samples?)(?![a-z])")
_LABELS_WORDS = ("y", "Y", "labels", "label", "Labels", "targets", "target")
_LABEL_FILE = re.compile(r"(.*[\W_])?labels?([\W_].*)?\.[ct]sv", re.IGNORECASE)


def find_samples(benchmark: Benchmark, data: Data, model: Model) -> Found:
    path = benchmark.resolve(data.path)
    if not path.exists():
        raise InputError(
            f"{path}: no such file or folder of samples. "
            "Check --data, or `path` under [data], which is relative to benchmark.toml."
        )
    if path.is_dir():
        return _in_folder(benchmark, path, data, model)
    return _in_file(benchmark, path, data, model)


def _in_folder(benchmark: Benchmark, folder: Path, data: Data, model: Model) -> Found:
    labels = benchmark.resolve(data.labels) if data.labels else None
    definition = benchmark.definition
    classes = max(model.outputs[0].size, 2)
    own = {"." + suffix.lower().lstrip(".") for suffix in data.suffixes}
    if not labels and (entries := read_export(folder)):
        found = of_export(folder, entries, data, bool(definition.score.function))
    elif (names := files_below(folder, SUFFIXES | own)) and not _are_pairs(folder, names):
        files = placed(folder, names, data)
        return in_folder(folder, files, labels, data, classes, definition.score)
    else:
        readings = _readings(folder, labels)
        if whole := _only_file(folder, readings, data):
            return _of_split(benchmark, *whole, data, model)
        if not readings:
            kinds = ", ".join(sorted(SUFFIXES | READINGS))
            raise InputError(
                f"{folder}: holds no samples ({kinds}). "
                "Name the folder that has them, or give `suffixes` under [data] and a "
                "`function` under [preprocess] that reads them."
            )
        # Above folders of recordings, a table is a list of them.
        readings = [name for name in readings if "/" in name] or readings
        files = placed(folder, readings, data, are_tables=True)
        found = in_folder(folder, files, labels, data, classes, definition.score)
    if own & READINGS:
        return found
    return cut_up(folder, found, data, None if definition.preprocess.function else model)


def _readings(folder: Path, labels: Path | None) -> list[str]:
    """List the files that may hold readings, without the label files and the notes beside them."""
    names = [name for name in files_below(folder, READINGS) if folder / name != labels]
    has_archive = any(folder.glob("*.npz")) or any(folder.glob("*.csv.gz"))
    if has_archive or any(name.lower().endswith(".csv") for name in names):
        names = [name for name in names if name.lower().endswith(".csv")]
    flat = [name for name in names if "/" not in name]
    homes = {name.partition("/")[0] for name in names if "/" in name}
    if has_archive or (len(flat) == 1 == len(homes) and not _is_list(flat[0])):
        return flat
    return [name for name in names if not _LABEL_FILE.fullmatch(name)] or names


def _is_list(name: str) -> bool:
    return bool(_LABEL_FILE.fullmatch(name) or named(stem(name)).split or "meta" in name)


def _are_pairs(folder: Path, names: Sequence[str]) -> bool:
    """Say whether the files are a few arrays of many samples, with their labels."""
    if not all(name.endswith(".npy") for name in names):
        return False
    paths = [folder / name for name in names]
    if all(map(_is_half_of_pair, paths)):
        return True
    pairs = [(x, _labels_beside(x)) for x in paths] if len(paths) <= _MOST_ARRAYS else []
    return {path for pair in pairs if pair[1] for path in pair} == set(paths)


def _is_half_of_pair(path: Path) -> bool:
    """Say whether a file is named as x_test.npy or test_labels.npy is, and so has many samples."""
    split, rest = named(path.stem)
    return bool(split) and rest.lower() in ("x", "y", "") and not re.search(r"\d", path.stem)


def _only_file(folder: Path, readings: Sequence[str], data: Data) -> tuple[Path, str] | None:
    """Return the file that has all the samples of a split, with that split, if there is one."""
    files = files_below(folder, None)
    paired = [n for n in files if Path(n).suffix in (".npy", ".csv", ".txt") or IDX_NAME.match(n)]
    tops = [n for n in files if n.lower().endswith((".npz", ".csv.gz"))] + list(readings)
    names = [n for n in paired if _labels_beside(folder / n)] or tops
    names = names or [n for n in files if IDX_NAME.fullmatch(n) and "images" in n]
    if not names:
        return None
    if len(flat := [name for name in names if "/" not in name]) == 1 == len(names):
        return folder / flat[0], choose(folder, [named(stem(flat[0])).split], data.split)
    found = places(names, data.classes, are_tables=True)
    splits = [found[name].split for name in names]
    split, kept = members(folder, splits, data.split) if any(splits) else ("", range(len(names)))
    chosen = [names[at] for at in kept]
    is_whole = all(len(found[name].parts) == 1 for name in chosen)
    if len(chosen) == 1 and is_whole and len(names) <= len(set(splits)) + splits.count(""):
        return folder / chosen[0], split
    if set(chosen) <= set(readings) and names == tops:
        return None
    raise InputError(f"{folder}: name one of {some_of(chosen)} as the data.")


def _of_split(benchmark: Benchmark, path: Path, split: str, data: Data, model: Model) -> Found:
    found = _in_file(benchmark, path, data.changed(split=None) if split else data, model)
    # The label file of one split must not be written down as that of all.
    return replace(found, split=split, guesses={}) if split else found


def _in_file(benchmark: Benchmark, path: Path, data: Data, model: Model) -> Found:
    labels = benchmark.resolve(data.labels) if data.labels else None
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind in tables.SUFFIXES:
        return _in_table(benchmark, path, labels, data, model)
    if kind == ".npz":
        arrays = list(data.arrays) or usual_arrays(path, data.split)
        stack, *rest = read_archive(path, arrays)
        given = _label_list(labels) if labels else rest[0][:] if rest else None
        items = _of_stack(path, stack, given)
        own = named(arrays[0]).split
        split = choose(path, [own], data.split or (own if data.arrays else None) or None)
        return Found(items, own or split, guesses={"arrays": arrays})
    split = choose(path, (), data.split)
    if kind == ".npy" or IDX_NAME.fullmatch(path.name):
        labels = labels or _labels_beside(path)
        stack = read_array(path, is_dataset=True)
        items = _of_stack(path, stack, _label_list(labels) if labels else None)
        return Found(items, split, guesses={"labels": str(labels)} if labels else {})
    if kind in SUFFIXES | READINGS:
        found = Found([Item(path.name, None, path)], split)
        has_function = benchmark.definition.preprocess.function
        return cut_up(path, found, data, None if has_function else model)
    raise InputError(f"{path}: not a folder of samples, nor a CSV, .npy, .npz or IDX file.")


def _in_table(
    benchmark: Benchmark, path: Path, labels: Path | None, data: Data, model: Model
) -> Found:
    size = None if benchmark.definition.preprocess.function else model.input_size
    table = read_table(path, data, size, max(model.outputs[0].size, 2))
    if not (labels or table.labels):
        labels = _labels_beside(path)
    as_pixels = bool(size) and _holds_pixels(table.stack, model.inputs[0])
    items = _of_stack(path, table.stack, _label_list(labels) if labels else table.labels, as_pixels)
    split, kept = members(path, table.splits or [""] * len(items), data.split)
    guesses = {"label_column": table.label_column} if table.label_column else {}
    all_labels = frozenset(table.labels or ())
    return Found([items[at] for at in kept], split, all_labels, table.columns, guesses=guesses)


def _labels_beside(path: Path) -> Path | None:
    """Find the file whose name differs as that of labels does from that of their samples.

    Examples are t10k-labels-idx1 beside t10k-images-idx3, and door-y.npy beside door-X.npy.
    """
    name = path.name
    names = [name.replace("images", "labels").replace("idx3", "idx1")]
    is_array = path.suffix.lower() == ".npy"
    for x in _X.finditer(name):
        before, after = name[: x.start()], name[x.end() :]
        # Beside a z, the x and the y are a sensor's axes.
        if not any(path.with_name(before + z + after).is_file() for z in "zZ"):
            names += [before + word + after for word in (_LABELS_WORDS if is_array else "yY")]
    if is_array:
        names += [_SAMPLES_WORD.sub(word, name, count=1) for word in _LABELS_WORDS]
        names += [f"{path.stem}{gap}labels.npy" for gap in "_-."]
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
        raise InputError(
            f"{path}: {len(stack):,} samples, but {len(labels):,} labels. "
            "Check that the labels are those of these samples."
        )
    given: list[Label | Array | None] = [None] * len(stack) if labels is None else list(labels)
    if isinstance(labels, np.ndarray) and labels.size == len(labels):
        given = [v if isinstance(v, str) else float(v) for v in labels.ravel().tolist()]

    def read(at: int) -> Array:
        return stack[at].astype(np.uint8) if as_pixels else stack[at]

    return [
        Item(f"row {at + 1}", label, functools.partial(read, at)) for at, label in enumerate(given)
    ]
