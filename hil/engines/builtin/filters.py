"""The pools, and the int8 operators with weights that have kernels of their own.

Whether scales are combined in float32 or in double follows TFLM case by case, since it decides
the last bit of a multiplier.
"""

from typing import Any

import tflite

from hil.engines.builtin import step
from hil.engines.builtin.c_source import Table
from hil.engines.builtin.fixed_point import to_scale
from hil.engines.builtin.step import Step, UnsupportedError, int8
from hil.models.model import Layer, Tensor


def window(
    layer: Layer, source: Tensor, taps: tuple[int, ...], output: Tensor | None
) -> dict[str, Any]:
    """Return a hil_axis for y and for x. With no `output`, the window covers the whole source."""
    axes = {}
    for axis, (name, letter) in enumerate((("y", "H"), ("x", "W")), start=1):
        size, stride = source.shape[axis], layer.options[f"Stride{letter}"]
        count = output.shape[axis] if output else -(-size // stride)
        dilation = layer.options.get(f"Dilation{letter}Factor", 1)
        overhang = (count - 1) * stride + (taps[axis - 1] - 1) * dilation + 1 - size
        padding = max(overhang, 0) // 2 if layer.options["Padding"] == tflite.Padding.SAME else 0
        axes[name] = (size, count, taps[axis - 1], stride, dilation, padding)
    return axes


def _filter(layer: Layer, channels: int, products: list[float]) -> dict[str, Any]:
    """Return a hil_filter. `products` is the input's scale times each of the weights' scales."""
    weights = int8(layer.inputs[1])
    if weights.zero_point or len(products) not in (1, channels):
        raise UnsupportedError("with weights that are not symmetric for each output channel")
    output_scale = float(int8(layer.outputs[0]).scale)
    return {
        "weights": step.constant(weights, "int8"),
        "biases": step.biases(layer, 2, channels),
        "scales": Table("hil_scale", [to_scale(product / output_scale) for product in products]),
        "scale_step": len(products) > 1,
    }


def scale_products(source: Tensor, weights: Tensor) -> list[float]:
    return [float(source.scale) * scale for scale in weights.scales.tolist()]


def convolution(layer: Layer) -> Step:
    source, weights, output = int8(layer.inputs[0]), int8(layer.inputs[1]), int8(layer.outputs[0])
    depthwise = layer.op == "DEPTHWISE_CONV_2D"
    parameters = {
        "input": source,
        "output": output,
        **window(layer, source, weights.shape[1:3], output),
        "batches": source.shape[0],
        "input_channels": source.shape[3],
        "output_channels": output.shape[3],
        "groups": 1 if depthwise else source.shape[3] // weights.shape[3],
        "input_zero_point": source.zero_point,
        "filter": _filter(layer, output.shape[3], scale_products(source, weights)),
        "range": step.activation_range(layer),
    }
    return Step("hil_depthwise_conv_2d" if depthwise else "hil_conv_2d", "hil_conv", parameters)


def fully_connected(layer: Layer) -> Step:
    source, weights, output = int8(layer.inputs[0]), int8(layer.inputs[1]), int8(layer.outputs[0])
    if layer.options.get("WeightsFormat"):
        raise UnsupportedError("with shuffled weights")
    units, depth = weights.shape
    products = scale_products(source, weights)
    parameters = {
        "input": source,
        "output": output,
        "batches": output.size // units,
        "depth": depth,
        "units": units,
        "input_zero_point": source.zero_point,
        "filter": _filter(layer, units, products),
        "range": step.activation_range(layer),
    }
    return Step("hil_fully_connected", "hil_dense", parameters)


def pool(layer: Layer) -> Step:
    source = step.numeric(layer.inputs[0])
    output = step.alike(layer.outputs[0], source)
    taps = layer.options["FilterHeight"], layer.options["FilterWidth"]
    parameters = {
        "input": source,
        "output": output,
        **window(layer, source, taps, output),
        "batches": source.shape[0],
        "channels": source.shape[3],
        "average": layer.op == "AVERAGE_POOL_2D",
    }
    if source.type == "float32":
        bounds = step.activation_bounds(layer)
        return Step("hil_pool_float", "hil_pooling", {"pool": parameters, "bounds": bounds})
    parameters["range"] = step.activation_range(layer)
    if source.type == "int16":
        return Step("hil_pool_int16", "hil_pooling", {"pool": parameters})
    return Step("hil_pool_2d", "hil_pool", parameters)


def svdf(layer: Layer) -> Step:
    """Lower an SVDF. TFLM's integer one applies no activation, whatever the options say."""
    source, features, output = int8(layer.inputs[0]), int8(layer.inputs[1]), int8(layer.outputs[0])
    state = step.quantised(layer.inputs[4], "int8", "int16")
    time = step.quantised(layer.inputs[2], state.type)
    parameters = {
        "input": source,
        "output": output,
        "state": state,
        "batches": source.shape[0],
        "depth": source.shape[1],
        "units": output.shape[1],
        "rank": layer.options["Rank"],
        "memory": time.shape[1],
        "input_zero_point": source.zero_point,
        "state_zero_point": state.zero_point,
        "state_type": f"HIL_{state.type.upper()}",
        "feature_weights": step.constant(features, "int8"),
        "time_weights": step.constant(time, state.type),
        "biases": step.biases(layer, 3, output.shape[1]),
        "feature_scale": to_scale(float(source.scale * features.scale / state.scale)),
        "scale": to_scale(float(state.scale * time.scale / output.scale)),
        "range": step.full_range(output),
    }
    return Step("hil_svdf", "hil_recurrent", parameters)
