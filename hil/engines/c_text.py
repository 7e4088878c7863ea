"""Pieces of the C source that engines generate."""

from collections.abc import Iterable

from hil.models.model import Tensor

_OCTAL = [f"\\{byte:o}" for byte in range(256)]
_ELEMENTS = {"float32": "HIL_FLOAT32", "float64": "HIL_FLOAT64", "bool": "HIL_BOOL"}


def string_of(content: bytes) -> str:
    """Write bytes as a string, which compiles many times faster than a list of numbers."""
    return '"' + "".join(map(_OCTAL.__getitem__, content)) + '"'


def byte_array(name: str, content: bytes) -> bytes:
    declaration = f"__attribute__((aligned(16))) const unsigned char {name}[]"
    return f"{declaration} = {string_of(content)};\n".encode()


def braces(items: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"


def element_of(tensor: Tensor) -> str:
    """Return the tensor's `hil_element`."""
    return _ELEMENTS.get(tensor.type, "HIL_INTEGER")
