"""Lowers the operators that only move values to one strided copy."""

from typing import Any

import numpy as np

from hil.engines.builtin import step
from hil.engines.builtin.c_source import ARENA, Offset, Place, Table
from hil.engines.builtin.copies import background, copies
from hil.engines.builtin.step import Step, UnsupportedError
from hil.models.model import Array, Layer, Tensor

MOVABLE = ("int8", "uint8", "int16", "int32", "int64", "float32", "bool")


class _Memory:
    """Gives each tensor an array that is never read, and says where a view of one begins."""

    def __init__(self) -> None:
        self._arrays: dict[Tensor, Array] = {}

    def view(self, tensor: Tensor | None) -> Array:
        tensor = step.typed(tensor, *MOVABLE)
        return self._arrays.setdefault(tensor, np.empty(tensor.shape, tensor.dtype))

    def place(self, view: Array) -> Place:
        [place] = (
            Place(tensor, view.ctypes.data - whole.ctypes.data)
            for tensor, whole in self._arrays.items()
            if np.may_share_memory(view, whole)
        )
        return place


def _move(output: Tensor | str, pieces: list[dict[str, Any]], **fill: int) -> Step:
    table = Table("hil_piece", pieces)
    parameters = {"output": output, **fill, "piece_count": len(pieces), "pieces": table}
    return Step("hil_rearrange", "hil_move", parameters)


def nothing(layer: Layer) -> Step:
    """Lower a layer whose work was done when the plan was made."""
    return _move(ARENA, [])


def reshape(layer: Layer) -> Step:
    if step.typed(layer.inputs[0], *MOVABLE).nbytes != layer.outputs[0].nbytes:
        raise UnsupportedError("to another size")
    return _move(layer.outputs[0], [])


def move(layer: Layer) -> Step:
    memory, pieces, has_one_output = _Memory(), [], len(layer.outputs) == 1
    for source, target in copies(layer, memory.view):
        loops = zip(source.shape, source.strides, target.strides, strict=True)
        place = memory.place(target)
        pieces.append(
            {
                "input": memory.place(source),
                "output_offset": place.offset if has_one_output else Offset(place),
                "walk": step.walk([*loops, (source.itemsize, 1, 1)]),
            }
        )
    if not has_one_output:
        return _move(ARENA, pieces)
    output = step.typed(layer.outputs[0], *MOVABLE)
    if (fill := background(layer)) is None:
        return _move(output, pieces)
    return _move(output, pieces, fill_bytes=output.nbytes, fill=fill)
