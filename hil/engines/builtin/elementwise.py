"""The int8 operators without weights that have kernels of their own, and changes of type."""

from typing import Any

import numpy as np

from hil.engines.builtin import rearrange, step
from hil.engines.builtin.fixed_point import logistic_table, softmax_exponentials, to_scale
from hil.engines.builtin.step import Step, UnsupportedError, int8
from hil.models.model import Layer, Tensor

_HEADROOM = 2**20
_INTEGERS = ("int8", "uint8", "int16", "int32")
_MAX_SOFTMAX_DEPTH = 4095
"""Above it, the sum of the exponentials can overflow."""


def binary(layer: Layer) -> Step:
    left, right, output = int8(layer.inputs[0]), int8(layer.inputs[1]), int8(layer.outputs[0])
    a, b, result = (float(tensor.scale) for tensor in (left, right, output))
    common = 2 * max(a, b)
    scale = a * b / result if layer.op == "MUL" else common / (_HEADROOM * result)
    steps = (step.broadcast_steps(tensor, output.shape) for tensor in (left, right))
    parameters = {
        "inputs": [left, right],
        "output": output,
        "walk": step.walk(zip(output.shape, *steps, strict=True)),
        "zero_points": [left.zero_point, right.zero_point],
        "input_scales": [to_scale(a / common), to_scale(b / common)],
        "scale": to_scale(scale),
        "range": step.activation_range(layer),
    }
    return Step(f"hil_{layer.op.lower()}", "hil_binary", parameters)


def softmax(layer: Layer) -> Step:
    source, output = int8(layer.inputs[0]), step.typed(layer.outputs[0], "int8", "int16")
    depth = source.shape[-1]
    if depth > _MAX_SOFTMAX_DEPTH:
        raise UnsupportedError(f"over more than {_MAX_SOFTMAX_DEPTH:,} values")
    exponentials = softmax_exponentials(float(source.scale), layer.options["Beta"])
    parameters = {
        "input": source,
        "output": output,
        "rows": source.size // depth,
        "depth": depth,
        "output_bits": 8 * output.dtype.itemsize,
        "exponentials": np.array(exponentials, np.int32),
    }
    return Step("hil_softmax", "hil_normalise", parameters)


def logistic(layer: Layer) -> Step:
    source = int8(layer.inputs[0])
    parameters = {
        "input": source,
        "output": int8(layer.outputs[0]),
        "count": source.size,
        "table": np.array(logistic_table(float(source.scale), source.zero_point), np.int8),
    }
    return Step("hil_lookup", "hil_table", parameters)


def _side(name: str, tensor: Tensor) -> dict[str, Any]:
    if tensor.type == "float32":
        return {name: tensor}
    integer = {
        name: step.quantised(tensor, *_INTEGERS),
        f"{name}_type": f"HIL_{tensor.type.upper()}",
    }
    if name == "input":
        return integer | {"input_zero_point": tensor.zero_point}
    return integer | {"range": step.full_range(tensor)}


def convert(layer: Layer) -> Step:
    source, output = step.typed(layer.inputs[0], "float32", *_INTEGERS), layer.outputs[0]
    parameters = {"count": source.size, **_side("input", source), **_side("output", output)}
    if layer.op == "DEQUANTIZE":
        step.typed(source, "int8", "uint8", "int16")
        return Step("hil_dequantize", "hil_convert", parameters | {"step": source.scale})
    if source.type == "float32":
        step.typed(output, "int8", "uint8", "int16")
        return Step("hil_quantize", "hil_convert", parameters | {"step": output.scale})
    scale = to_scale(float(source.scale) / float(output.scale))
    return Step("hil_requantize", "hil_convert", parameters | {"scale": scale})


def cast(layer: Layer) -> Step:
    if (source := layer.inputs[0]) and source.type == layer.outputs[0].type:
        return rearrange.move(layer)
    source = step.typed(source, *step.NUMERIC, "int32", "bool")
    output = step.typed(layer.outputs[0], *step.NUMERIC, "int32")
    parameters: dict[str, Any] = {"input": source, "output": output, "count": source.size}
    for name, tensor in (("input_type", source), ("output_type", output)):
        if tensor.type != "float32":
            parameters[name] = step.integer_type(tensor)
    if output.type == "float32":
        return Step("hil_dequantize", "hil_convert", parameters | {"step": np.float32(1)})
    return Step(
        "hil_truncate" if source.type == "float32" else "hil_cast", "hil_convert", parameters
    )
