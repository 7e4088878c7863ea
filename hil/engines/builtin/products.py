"""Sums of products in the forms that filters.py leaves: float, int16, transposed and batched."""

import math
from typing import Any

import numpy as np
import tflite

from hil.engines.builtin import filters, step
from hil.engines.builtin.c_source import Table
from hil.engines.builtin.fixed_point import to_scale
from hil.engines.builtin.step import Step, UnsupportedError
from hil.models.model import Layer, Tensor

_MAX_WIDE_SHIFT = 14


def operands(source: Tensor | None, weights: Tensor | None, *others: str) -> tuple[Tensor, Tensor]:
    """Check a layer's input and weights. The weights of an int16 may have one of `others` too."""
    source = step.numeric(source)
    allowed = ("float32",) if source.type == "float32" else ("int8", *others)
    if weights and weights.type not in allowed:
        raise UnsupportedError(f"on {source.type} with {weights.type} weights")
    return source, step.numeric(weights)


def _integers(layer: Layer, source: Tensor, weights: Tensor, bias: Tensor | None) -> dict[str, Any]:
    output, is_matrix = layer.outputs[0], layer.op in ("FULLY_CONNECTED", "BATCH_MATMUL")
    products = filters.scale_products(source, weights)
    may_be_asymmetric = is_matrix and len(products) == 1
    if (weights.zero_point and not may_be_asymmetric) or len(products) not in (1, output.shape[-1]):
        raise UnsupportedError("with weights that are not symmetric for each output channel")
    scales = [to_scale(product / float(output.scale)) for product in products]
    # Only these two operators of TFLM can keep an int16's sum in 32 bits.
    may_be_narrow = layer.op in ("CONV_2D", "FULLY_CONNECTED")
    asks_for_narrow = layer.options.get("QuantizedBiasType") == tflite.TensorType.INT32
    is_narrow = may_be_narrow and (bias.type == "int32" if bias else asks_for_narrow)
    is_wide = source.type == "int16" and not is_narrow
    if bias and bias.type != ("int64" if is_wide else "int32"):
        raise UnsupportedError(f"on {source.type} with {bias.type} biases")
    if is_wide and max(scale.shift for scale in scales) > _MAX_WIDE_SHIFT:
        raise UnsupportedError("with an output scale that is too fine")
    biases = step.constant(bias, bias.type).reshape(output.shape[-1]) if bias else None
    return {
        "input_zero_point": source.zero_point,
        "weight_zero_point": weights.zero_point,
        "biases": 0 if biases is None else biases.astype(np.int64),
        "scales": Table("hil_scale", scales),
        "scale_step": len(scales) > 1,
        "is_wide": is_wide,
        "range": step.activation_range(layer),
    }


def _products(
    layer: Layer, source: Tensor, weights: Tensor, bias: Tensor | None, depth: int
) -> dict[str, Any]:
    output = step.alike(layer.outputs[0], source)
    channels = output.shape[-1]
    common = {
        "input": source,
        "weights": weights,
        "output": output,
        "channels": channels,
        "depth": depth,
    }
    if source.type != "float32":
        return common | _integers(layer, source, weights, bias)
    return common | {
        "float_biases": step.float_biases(bias, channels),
        "bounds": step.activation_bounds(layer),
    }


def convolution(layer: Layer) -> Step:
    is_transposed, is_depthwise = layer.op == "TRANSPOSE_CONV", layer.op == "DEPTHWISE_CONV_2D"
    source, weights = operands(layer.inputs[2 if is_transposed else 0], layer.inputs[1])
    output, bias = layer.outputs[0], step.optional(layer, 3 if is_transposed else 2)
    depth = 1 if is_depthwise else weights.shape[3]
    if is_transposed:
        # Its padding is that of the convolution that would lead from its output to its input.
        forward = filters.window(layer, output, weights.shape[1:3], None)
        axes = {
            name: (source.shape[axis], size, *rest)
            for axis, (name, (size, _, *rest)) in enumerate(forward.items(), start=1)
        }
    else:
        axes = filters.window(layer, source, weights.shape[1:3], output)
    parameters = {
        "products": _products(layer, source, weights, bias, depth),
        **axes,
        "batches": source.shape[0],
        "input_channels": source.shape[3],
        "group_size": output.shape[3] // (source.shape[3] // depth),
        "channel_step": 1 if is_depthwise else math.prod(weights.shape[1:]),
        "tap_step": weights.shape[3],
        "is_transposed": is_transposed,
    }
    return Step(f"hil_convolve_{step.kind(source)}", "hil_convolution", parameters)


def fully_connected(layer: Layer) -> Step:
    source, weights = operands(layer.inputs[0], layer.inputs[1])
    if source.type == "int8" and weights.data and not weights.zero_point:
        return filters.fully_connected(layer)
    if layer.options.get("WeightsFormat"):
        raise UnsupportedError("with shuffled weights")
    units, depth = weights.shape
    parameters = {
        "products": _products(layer, source, weights, step.optional(layer, 2), depth),
        "walk": step.walk([(layer.outputs[0].size // units, depth, 0), (units, 0, depth)]),
        "step": (1, 1),
    }
    return Step(f"hil_matmul_{step.kind(source)}", "hil_matmul", parameters)


def batch_matmul(layer: Layer) -> Step:
    left, right = operands(layer.inputs[0], layer.inputs[1], "int16")
    if len(step.alike(right, left).scales) > 1:
        raise UnsupportedError("with a scale for each channel")
    shape = layer.outputs[0].shape
    (*left_batches, row, left_step), (*right_batches, right_step, column) = (
        step.broadcast_steps(tensor, shape) for tensor in (left, right)
    )
    if is_turned := bool(layer.options.get("AdjX")):
        row, left_step = left_step, row
    if layer.options.get("AdjY"):
        column, right_step = right_step, column
    loops = zip(shape, [*left_batches, row, 0], [*right_batches, 0, column], strict=True)
    parameters = {
        "products": _products(layer, left, right, None, left.shape[-1 - is_turned]),
        "walk": step.walk(loops),
        "step": (left_step, right_step),
    }
    kind = "int16_by_int16" if left.type == "int16" else step.kind(left)
    return Step(f"hil_matmul_{kind}", "hil_matmul", parameters)
