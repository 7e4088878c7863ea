"""Operators that only move values."""

from collections.abc import Sequence
from typing import Any

from hil.engines.builtin import step
from hil.engines.builtin.c_source import Table
from hil.engines.builtin.step import Step, UnsupportedError, int8
from hil.models.model import Layer, Tensor

_MOVABLE = ("int8", "uint8", "int16", "int32", "float32")


def _piece(
    source: Tensor, output: Tensor, corner: Sequence[int], order: Sequence[int] | None = None
) -> dict[str, Any]:
    """Return a hil_piece that puts `source` at `corner` of the output, with axes in `order`."""
    item = source.dtype.itemsize
    source_steps, output_steps = step.strides(source.shape, item), step.strides(output.shape, item)
    axes = range(len(source.shape)) if order is None else order
    loops = [
        (source.shape[axis], source_steps[axis], output_step)
        for axis, output_step in zip(axes, output_steps, strict=True)
    ]
    return {
        "input": source,
        "output_offset": sum(at * size for at, size in zip(corner, output_steps, strict=True)),
        "walk": step.walk([*loops, (item, 1, 1)]),
    }


def _move(output: Tensor, pieces: Sequence[dict[str, Any]], **fill: int) -> Step:
    table = Table("hil_piece", pieces)
    parameters = {"output": output, **fill, "piece_count": len(pieces), "pieces": table}
    return Step("hil_rearrange", "hil_move", parameters)


def reshape(layer: Layer) -> Step:
    if step.typed(layer.inputs[0], *_MOVABLE).nbytes != layer.outputs[0].nbytes:
        raise UnsupportedError("to another size")
    return _move(layer.outputs[0], [])


def transpose(layer: Layer) -> Step:
    source, output = step.typed(layer.inputs[0], *_MOVABLE), layer.outputs[0]
    order = step.constant(layer.inputs[1], "int32").tolist()
    return _move(output, [_piece(source, output, [0] * len(order), order)])


def pad(layer: Layer) -> Step:
    source, output = int8(layer.inputs[0]), int8(layer.outputs[0])
    before = step.constant(layer.inputs[1], "int32", "int64")[:, 0].tolist()
    piece = _piece(source, output, before)
    return _move(output, [piece], fill_bytes=output.nbytes, fill=output.zero_point)


def concatenation(layer: Layer) -> Step:
    output = step.typed(layer.outputs[0], *_MOVABLE)
    if layer.options.get("FusedActivationFunction"):
        raise UnsupportedError("with a fused activation")
    axis = layer.options.get("Axis", 0)
    corner, pieces = [0] * len(output.shape), []
    for source in (step.typed(tensor, output.type) for tensor in layer.inputs):
        if (source.scale, source.zero_point) != (output.scale, output.zero_point):
            raise UnsupportedError("of tensors with different scales")
        pieces.append(_piece(source, output, corner))
        corner[axis] += source.shape[axis]
    return _move(output, pieces)
