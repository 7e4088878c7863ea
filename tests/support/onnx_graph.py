"""Small ONNX models for tests, and those that PyTorch exported."""

import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

EXPORTED = Path(__file__).parents[1] / "models/cases/onnx"
FLOAT = onnx.TensorProto.FLOAT


def node(op, inputs, outputs, **attributes):
    """The names of its inputs and outputs are parted by commas."""
    return helper.make_node(op, inputs.split(","), outputs.split(","), **attributes)


def model_of(nodes, shape, given=FLOAT, made=FLOAT, opset=18, **weights):
    """A model from x to y."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", given, shape)],
        [helper.make_tensor_value_info("y", made, None)],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()],
    )
    domains = {each.domain for each in nodes} - {""}
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(name, 1) for name in domains)]
    return helper.make_model(graph, ir_version=9, opset_imports=opsets)


def save(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def random(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def dense(widths, batch="batch"):
    """Fully connected layers, between which the batch size is read from the tensor's shape."""
    nodes, weights, last = [], {"rest": [-1], "first": [0]}, "x"
    for at, shape in enumerate(zip(widths[1:], widths, strict=False)):
        weights[f"w{at}"], made = random(*shape), "y" if at == len(widths) - 2 else f"h{at}"
        nodes += [
            node("Shape", last, f"shape{at}"),
            node("Gather", f"shape{at},first", f"count{at}"),
            node("Concat", f"count{at},rest", f"flat{at}", axis=0),
            node("Reshape", f"{last},flat{at}", f"rows{at}"),
            node("Gemm", f"rows{at},w{at}", made, transB=1),
        ]
        last = made
    return model_of(nodes, [batch, widths[0], 1], **weights)


def copy_exported(name, folder):
    """Copy a model with its external weights."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in EXPORTED.glob(f"{name}.onnx*"):
        shutil.copy(path, folder)
    return folder / f"{name}.onnx"
