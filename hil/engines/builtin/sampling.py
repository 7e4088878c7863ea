"""Operators that read their input at places given by a table: the resizes and GATHER."""

import math
from collections.abc import Iterator

import numpy as np

from hil.engines.builtin import step
from hil.engines.builtin.c_source import Table
from hil.engines.builtin.fixed_point import round_half_away
from hil.engines.builtin.rearrange import MOVABLE
from hil.engines.builtin.step import Step, UnsupportedError
from hil.models.model import Layer

_ONE = 1024
"""An int8's places are counted in so many parts of a pixel."""


def _places(layer: Layer, size: int, count: int) -> Iterator[tuple[int, int, int, np.float32]]:
    """Yield a hil_between for each of `count` outputs along an axis of `size` inputs."""
    is_aligned = bool(layer.options.get("AlignCorners"))
    half = 0.5 if layer.options.get("HalfPixelCenters") else 0
    span, steps = (size - 1, count - 1) if is_aligned and count > 1 else (size, count)
    scale, fixed_scale = np.float32(span) / np.float32(steps), (_ONE * span + steps // 2) // steps
    for index in range(count):
        place = (index + half) * scale
        if layer.op == "RESIZE_NEAREST_NEIGHBOR":
            low = min(round_half_away(float(place)) if is_aligned else int(place), size - 1)
            yield low, low, 0, np.float32(0)
            continue
        fixed = index * fixed_scale + (fixed_scale // 2 - _ONE // 2 if half else 0)
        place = np.float32(fixed / _ONE) if layer.outputs[0].type == "int8" else place - half
        low, high = max(math.floor(place), 0), min(math.ceil(place), size - 1)
        if low >= size:
            raise UnsupportedError("by so large a factor")
        yield low, high, fixed - _ONE * low, place - low


def resize(layer: Layer) -> Step:
    is_nearest = layer.op == "RESIZE_NEAREST_NEIGHBOR"
    source = step.typed(layer.inputs[0], *(step.NUMERIC if is_nearest else ("float32", "int8")))
    output = step.typed(layer.outputs[0], source.type)
    if tuple(step.constant(layer.inputs[1], "int32").flat) != output.shape[1:3]:
        raise UnsupportedError("to a size that is not its output's")
    axes = {
        name: (size, count, Table("hil_between", list(_places(layer, size, count))))
        for name, size, count in zip("yx", source.shape[1:3], output.shape[1:3], strict=True)
    }
    parameters = {
        "input": source,
        "output": output,
        **axes,
        "batches": source.shape[0],
        "pixel_bytes": source.shape[3] * source.dtype.itemsize,
    }
    kernel = "hil_resize_nearest" if is_nearest else f"hil_resize_bilinear_{step.kind(source)}"
    return Step(kernel, "hil_resize", parameters)


def gather(layer: Layer) -> Step:
    source, indices = step.typed(layer.inputs[0], *MOVABLE), step.typed(layer.inputs[1], "int32")
    if layer.options.get("BatchDims"):
        raise UnsupportedError("with batch dimensions")
    axis = range(len(source.shape))[layer.options.get("Axis", 0)]
    output = step.typed(layer.outputs[0], source.type)
    if output.size * source.shape[axis] != source.size * indices.size:
        raise UnsupportedError("to a size that is only known at run time")
    parameters = {
        "input": source,
        "indices": indices,
        "output": output,
        "blocks": math.prod(source.shape[:axis]),
        "slices": source.shape[axis],
        "slice_bytes": step.strides(source.shape, source.dtype.itemsize)[axis],
        "count": indices.size,
    }
    return Step("hil_gather", "hil_selection", parameters)
