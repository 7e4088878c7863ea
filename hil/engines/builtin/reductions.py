"""Operators that sum over axes, find extremes along them, or normalise rows."""

import math
from typing import Any

import numpy as np

from hil.engines.builtin import step, tables
from hil.engines.builtin.fixed_point import Scale, to_scale
from hil.engines.builtin.step import Step, UnsupportedError
from hil.models.model import Layer, Tensor

REDUCERS = {
    **dict.fromkeys(("MEAN", "SUM"), "HIL_SUM"),
    **dict.fromkeys(("ARG_MAX", "REDUCE_MAX"), "HIL_LARGEST"),
    **dict.fromkeys(("ARG_MIN", "REDUCE_MIN"), "HIL_SMALLEST"),
}
_MAX_INT16_DEPTH = 65535
"""Above it, the sum of a softmax's exponentials can overflow."""


def _scaling(source: Tensor, output: Tensor, count: int, divisor: int) -> dict[str, Any]:
    # The division is folded into the multiplier, after as much shift as it can take.
    scale = to_scale(float(source.scale) / float(output.scale))
    shift = min(divisor.bit_length() - 1, 31 + scale.shift)
    return {
        "bias": -source.zero_point * count,
        "scale": Scale((scale.multiplier << shift) // divisor, scale.shift - shift),
        "range": step.full_range(output),
    }


def reduction(layer: Layer) -> Step:
    source, reducer = step.numeric(layer.inputs[0]), REDUCERS[layer.op]
    wants_index, output = layer.op.startswith("ARG"), layer.outputs[0]
    if wants_index and output.type != "int32":
        raise UnsupportedError(f"to {output.type}")
    axes = {axis % len(source.shape) for axis in step.constant(layer.inputs[1], "int32").flat}
    loops = list(zip(source.shape, step.strides(source.shape), strict=True))
    count = math.prod(source.shape[axis] for axis in axes)
    divisor = count if layer.op == "MEAN" else 1
    reduce = {
        "input": source,
        "output": output if wants_index else step.alike(output, source),
        "kept": step.walk((*loop, 0) for axis, loop in enumerate(loops) if axis not in axes),
        "reduced": step.walk((*loop, 0) for axis, loop in enumerate(loops) if axis in axes),
    }
    parameters = {"reduce": reduce, "reducer": reducer, "wants_index": wants_index}
    if source.type == "float32":
        parameters["divisor"] = np.float32(divisor)
        return Step("hil_reduce_float", "hil_reduction", parameters)
    if reducer == "HIL_SUM":
        reduce |= _scaling(source, output, count, divisor)
        if source.type == "int8":
            return Step("hil_mean", "hil_reduce", reduce)
    elif not wants_index and (source.scale, source.zero_point) != (output.scale, output.zero_point):
        raise UnsupportedError("to another scale")
    parameters["type"] = step.integer_type(source)
    return Step("hil_reduce_integer", "hil_reduction", parameters)


def rows(layer: Layer) -> Step:
    types = ("float32", "int16") if layer.op == "SOFTMAX" else ("float32",)
    source = step.numeric(step.typed(layer.inputs[0], *types))
    if layer.options.get("FusedActivationFunction"):
        raise UnsupportedError("with a fused activation")
    depth, beta = source.shape[-1], layer.options["Beta"] if layer.op == "SOFTMAX" else 1
    parameters = {
        "input": source,
        "output": step.alike(layer.outputs[0], source),
        "rows": source.size // depth,
        "depth": depth,
    }
    if source.type == "float32":
        parameters["beta"] = np.float32(beta)
    elif depth > _MAX_INT16_DEPTH:
        raise UnsupportedError(f"over more than {_MAX_INT16_DEPTH:,} values")
    else:
        parameters["scale"] = to_scale(float(source.scale) * beta / (10 / 65535))
        parameters |= tables.softmax_int16()
    return Step(f"hil_{layer.op.lower()}_{step.kind(source)}", "hil_rows", parameters)
