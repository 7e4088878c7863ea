"""Places tensors in the arena, and writes them and other Python values as C constants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hil.engines.builtin.step import unrolled
from hil.engines.c_text import string_of
from hil.engines.placement import aligned, lives_of, place
from hil.models.model import Layer, Model, Tensor

ALIGNMENT = 4
RESHAPES = ("EXPAND_DIMS", "RESHAPE", "SQUEEZE")


@dataclass(frozen=True)
class Arena:
    offsets: dict[Tensor, int]
    aliases: dict[Tensor, Tensor]
    """A reshaped tensor, and the one whose memory it is."""
    persistent_bytes: int
    scratch_bytes: int

    def moved(self, persistent_at: int, persistent_bytes: int, scratch_bytes: int) -> "Arena":
        """Return its place in a larger arena, where all persistent parts come first."""
        scratch_shift = persistent_bytes - self.persistent_bytes
        offsets = {
            tensor: offset + (persistent_at if tensor.is_variable else scratch_shift)
            for tensor, offset in self.offsets.items()
        }
        return Arena(offsets, self.aliases, persistent_bytes, scratch_bytes)


def plan_arena(model: Model, buffers: Mapping[Layer, Tensor] | None = None) -> Arena:
    """Place the state first, and then the rest from the largest down, each in the lowest gap.

    `buffers` has the memory that a layer's kernel needs only while it runs.
    """
    aliases: dict[Tensor, Tensor] = {}
    layers = list(unrolled(model.layers))
    for layer in layers:
        if layer.op in RESHAPES and (source := layer.inputs[0]):
            aliases[layer.outputs[0]] = aliases.get(source, source)

    own = {layer: (buffer,) for layer, buffer in (buffers or {}).items()}
    steps = [model.inputs, *((*x.activations, *own.get(x, ())) for x in layers), model.outputs]
    lives = lives_of([aliases.get(tensor, tensor) for tensor in tensors] for tensors in steps)

    offsets: dict[Tensor, int] = {}
    persistent = 0
    for state in [tensor for tensor in lives if tensor.is_variable]:
        offsets[state] = persistent
        persistent += aligned(state.nbytes, ALIGNMENT)
        del lives[state]

    scratch, scratch_bytes = place(lives, ALIGNMENT)
    offsets |= {tensor: persistent + offset for tensor, offset in scratch.items()}
    return Arena(offsets, aliases, persistent, scratch_bytes)


_NOT_FINITE = {"nan": '__builtin_nanf("")', "inf": "__builtin_inff()", "-inf": "-__builtin_inff()"}
ARENA = "{0, 0}"
"""A hil_ref to the start of the arena."""


class Place(NamedTuple):
    """A hil_ref to so many bytes into a tensor."""

    tensor: Tensor
    offset: int


class Offset(NamedTuple):
    """The distance of a place from the start of the arena."""

    place: Place


class Table(NamedTuple):
    type: str
    rows: Sequence[Any]


class CSource:
    """Collects definitions. Every symbol starts with "model_", which sizes are sorted by."""

    def __init__(self, arena: Arena, header: str = "kernels.h") -> None:
        self._arena = arena
        self._lines = [f'#include "{header}"']
        self._constants: dict[Tensor, str] = {}

    def __str__(self) -> str:
        return "\n".join(self._lines) + "\n"

    def define(self, declaration: str, value: Any) -> None:
        text = self._value(value)
        self._lines.append(f"{declaration} = {text};")

    def _array(self, c_type: str, items: str) -> str:
        name = f"model_data{len(self._lines)}"
        alignment = 8 if c_type == "int64_t" else 4
        self._lines.append(f"static const _Alignas({alignment}) {c_type} {name}[] = {{{items}}};")
        return name

    def _bytes(self, values: np.ndarray) -> str:
        """Define an array of single bytes. Its size leaves out the zero that ends the string."""
        name = f"model_data{len(self._lines)}"
        declaration = f"static const _Alignas(4) {values.dtype.name}_t {name}[{values.size}]"
        text = string_of(values.tobytes())
        self._lines.append(f"__attribute__((nonstring)) {declaration} = {text};")
        return name

    def _offset(self, place: Place) -> int:
        tensor = self._arena.aliases.get(place.tensor, place.tensor)
        return self._arena.offsets[tensor] + place.offset

    def _reference(self, tensor: Tensor, offset: int = 0) -> str:
        tensor = self._arena.aliases.get(tensor, tensor)
        if not tensor.data:
            return f"{{0, {self._offset(Place(tensor, offset))}}}"
        if tensor not in self._constants:
            self._constants[tensor] = self._value(np.frombuffer(tensor.data, np.uint8))
        return f"{{{self._constants[tensor]}, {offset}}}"

    def _value(self, value: Any) -> str:
        """Write a value as C. Arrays and tables become pointers, and tensors become hil_ref."""
        match value:
            case Tensor():
                return self._reference(value)
            case Place(tensor, offset):
                return self._reference(tensor, offset)
            case Offset(place):
                return str(self._offset(place))
            case np.ndarray(itemsize=1) if value.size:
                return self._bytes(value)
            case np.ndarray():
                items = ",".join(map(str, value.ravel().tolist()))
                return self._array(f"{value.dtype.name}_t", items)
            case Table(c_type, rows):
                return self._array(c_type, ",\n".join(map(self._value, rows))) if rows else "0"
            case Mapping():
                fields = (f".{key} = {self._value(item)}" for key, item in value.items())
                return f"{{{', '.join(fields)}}}"
            case list() | tuple():
                return f"{{{', '.join(map(self._value, value))}}}"
            case str():
                return value
            case np.floating() if not np.isfinite(value):
                return _NOT_FINITE[str(value)]
            case np.floating():
                return f"{float(value).hex()}f"
            case _:
                return str(int(value))
