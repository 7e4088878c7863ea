"""Arrays kept on disk, from NumPy's .npy and .npz files and MNIST's IDX. Nothing is unpickled."""

import contextlib
import gzip
import math
import os
import re
import struct
import tempfile
import tokenize
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from hil.data.listings import check_count
from hil.data.splits import choose, named
from hil.errors import FarmError, InputError
from hil.models.model import Array
from hil.text import some_of, suggestion


class Spool:
    """A temporary file with no name, which goes with its last user or with the process."""

    def __init__(self) -> None:
        self.file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def read(self, start: int, size: int) -> bytes:
        """Return some of what was appended. Any number of threads may do so at once."""
        return os.pread(self.file.fileno(), size, start)

    def append(self, content: bytes) -> None:
        try:
            self.file.write(content)
            self.file.flush()
        except OSError as error:
            raise FarmError(
                f"cannot write in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder that has room."
            ) from None


@dataclass(frozen=True)
class Stack:
    spool: Spool
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    order: Literal["C", "F"] = "C"

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int | slice) -> Array:
        if isinstance(index, int) and self.order == "C":
            size = math.prod(self.shape[1:]) * self.dtype.itemsize
            item = np.frombuffer(self.spool.read(range(len(self))[index] * size, size), self.dtype)
            return item.reshape(self.shape[1:]).astype(self.dtype.newbyteorder("="))
        # The file is mapped anew each time, so that the pages of earlier items do not stay.
        mapped = np.memmap(self.spool.file, self.dtype, "r", 0, self.shape, self.order)
        return np.array(mapped[index], self.dtype.newbyteorder("="))


MAX_ARRAY_BYTES = 8 << 30
IDX_NAME = re.compile(r".*idx\d?(-\w+)?(\.gz)?", re.IGNORECASE)

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_SAMPLES = ("x_test", "test_images", "x", "inputs", "images", "features", "data", "arr_0")
_LABELS = ("y_test", "test_labels", "y", "labels", "label", "targets", "target", "arr_1")
_CHUNK = 1 << 20
_DAMAGE = (ValueError, KeyError, EOFError, struct.error, tokenize.TokenError, zlib.error)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, zipfile.BadZipFile, gzip.BadGzipFile):
        raise InputError(f"{path}: truncated or damaged, or not what its name says.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def _stack(path: Path, file: IO[bytes] | gzip.GzipFile, is_idx: bool, is_dataset: bool) -> Stack:
    if is_idx:
        _, kind, rank = struct.unpack(">HBB", file.read(4))
        shape = struct.unpack(f">{rank}I", file.read(4 * rank))
        dtype, is_fortran = np.dtype(_IDX_TYPES[kind]), False
    elif np.lib.format.read_magic(file) == (1, 0):
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, is_fortran, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.kind not in "biufU":
        raise InputError(f"{path}: it holds Python objects or records. Save plain arrays.")
    left = math.prod(shape) * dtype.itemsize
    if not 0 < left <= MAX_ARRAY_BYTES:
        raise InputError(f"{path}: an array of {left:,} bytes; the limit is {MAX_ARRAY_BYTES:,}.")
    if is_dataset and shape:
        check_count(path, shape[0])
    spool = Spool()
    while left:
        if not (chunk := file.read(min(left, _CHUNK))):
            raise EOFError
        spool.append(chunk)
        left -= len(chunk)
    return Stack(spool, dtype, shape or (1,), "F" if is_fortran else "C")


def read_array(path: Path, *, is_dataset: bool = False) -> Stack:
    """Read an array. A dataset of too many samples is refused by its header alone."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with _reading(path), opener(path, "rb") as file:
        return _stack(path, file, is_idx=path.suffix.lower() != ".npy", is_dataset=is_dataset)


def read_archive(path: Path, chosen: Sequence[str]) -> list[Stack]:
    with _reading(path), zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        for name in set(chosen) - set(names):
            raise InputError(f"{path}: no array is called {name}. {suggestion(name, names)}")
        stacks = []
        for name in chosen or usual_arrays(path):
            with archive.open(f"{name}.npy") as file:
                stacks.append(_stack(path, file, is_idx=False, is_dataset=True))
        return stacks


def usual_arrays(path: Path, split: str | None = None) -> list[str]:
    """Return the names of an archive's samples and labels, if they are among the usual ones."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
    by_case = {name.lower(): name for name in names}
    found = [next((by_case[n] for n in usual if n in by_case), "") for usual in (_SAMPLES, _LABELS)]
    splits = [named(name).split for name in names]
    if len(set(splits) - {""}) > 1:
        if (chosen := choose(path, splits, split)) == "all":
            raise InputError(f"{path}: its splits are arrays of their own. Choose one of them.")
        own = [name for name in names if named(name).split == chosen]
        words = {re.sub(r"_?(val|test|train|dev|eval)[a-z]*_?", "", n.lower()): n for n in own}
        found = [next((words[n] for n in usual if n in words), "") for usual in (_SAMPLES, _LABELS)]
    if len(names) != 1 and not all(found):
        raise InputError(
            f"{path}: cannot tell the samples and the labels among {some_of(names)}. "
            'Name them under [data], as in arrays = ["x", "y"].'
        )
    return names if len(names) == 1 else found
