"""Finds the files of kernels that a plan has no use for, so that they need not be compiled."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hil.system.paths import SHIPPED

_NAME = re.compile(rb"\bhil_\w+")
_DEFINED = re.compile(rb"^(?!static|typedef|HIL_INLINE)\w[\w *]*\b(hil_\w+)\(", re.MULTILINE)
_CALLED_IN_A_BODY = re.compile(rb"^ .*?\b(hil_\w+)\(", re.MULTILINE)
_ENTRY = "runtime.c"


class _File(NamedTuple):
    defined: frozenset[bytes]
    named: frozenset[bytes]


@functools.cache
def _files_of(folder: str) -> dict[str, _File]:
    """Describe a folder's sources. Each is taken to call what the headers beside it call."""
    place = SHIPPED / "firmware" / "runtime" / folder
    headers = b"".join(path.read_bytes() for path in place.glob("*.h"))
    inlined = _CALLED_IN_A_BODY.findall(headers)
    texts = {f"{folder}/{path.name}": path.read_bytes() for path in sorted(place.glob("*.c"))}
    return {
        name: _File(frozenset(_DEFINED.findall(text)), frozenset(_NAME.findall(text) + inlined))
        for name, text in texts.items()
    }


def unused_files(plans: Iterable[bytes], folders: Sequence[str]) -> tuple[str, ...]:
    """Return the files of hil's own firmware/runtime that the plans do not call, even in turn."""
    left = {name: file for folder in folders for name, file in _files_of(folder).items()}
    named = {name for plan in plans for name in _NAME.findall(plan)}
    del left[f"{folders[0]}/{_ENTRY}"]
    while needed := [name for name, file in left.items() if file.defined & named]:
        for name in needed:
            named |= left.pop(name).named
    return tuple(left)
