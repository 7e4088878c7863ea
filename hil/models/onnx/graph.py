"""Describes a static ONNX graph as tensors and layers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hil.models.model import ONNX, Model, Tensor
from hil.models.onnx.node import Node

_UNSCALED = np.zeros(0, np.float32)
_NUMBERS = (onnx.AttributeProto.INT, onnx.AttributeProto.FLOAT)


def describe(path: Path, content: bytes, static: bytes) -> Model:
    graph = onnx.ModelProto.FromString(static).graph
    tensors = {value.name: _computed(value) for value in (*graph.input, *graph.value_info)}
    tensors |= {value.name: _computed(value) for value in graph.output}
    tensors |= {tensor.name: _constant(tensor) for tensor in graph.initializer}
    for node in graph.node:
        _note_scale(node, tensors)
    layers = tuple(
        Node(
            index=index,
            op=node.op_type,
            inputs=tuple(tensors[name] if name else None for name in node.input),
            outputs=tuple(tensors[name] for name in node.output if name),
            options={
                attribute.name: helper.get_attribute_value(attribute)
                for attribute in node.attribute
                if attribute.type in _NUMBERS
            },
        )
        for index, node in enumerate(graph.node)
    )
    inputs, outputs = (tuple(tensors[v.name] for v in side) for side in (graph.input, graph.output))
    return Model(path, content, tuple(tensors.values()), layers, inputs, outputs, format=ONNX)


def _type(element: int) -> str:
    is_text = element == onnx.TensorProto.STRING
    return "string" if is_text else helper.tensor_dtype_to_np_dtype(element).name


def _computed(value: onnx.ValueInfoProto) -> Tensor:
    kind = value.type.tensor_type
    shape = tuple(dim.dim_value for dim in kind.shape.dim)
    return Tensor(str(value.name), _type(kind.elem_type), shape, _UNSCALED, 0, b"", False)


def _constant(tensor: onnx.TensorProto) -> Tensor:
    kind = _type(tensor.data_type)
    data = b"".join(tensor.string_data) or numpy_helper.to_array(tensor).tobytes()
    return Tensor(str(tensor.name), kind, tuple(tensor.dims), _UNSCALED, 0, data, False)


def _note_scale(node: onnx.NodeProto, tensors: dict[str, Tensor]) -> None:
    """Give a quantised tensor the scale and zero point that ONNX keeps in the node beside it."""
    if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
        return
    name = node.output[0] if node.op_type == "QuantizeLinear" else node.input[0]
    found = [tensors[x] for x in node.input[1:] if x]
    if not all(x.data for x in found):
        return
    scales, *zero = (x.view(x.data).ravel() for x in found)
    # An input with a scale for each channel cannot be filled by one scale, so it is left raw.
    if len(scales) == 1 or tensors[name].data:
        point = int(zero[0][0]) if zero else 0
        tensors[name] = replace(tensors[name], scales=scales.astype(np.float32), zero_point=point)
