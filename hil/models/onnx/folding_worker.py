"""A program that writes a model's static graph: `folding_worker MODEL RESULT`.

Exporters leave arithmetic on shapes in the graph, which C with fixed arrays cannot hold. One run on
ONNX Runtime gives every shape, and the value of each node that no input can change.
"""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import onnxruntime
from onnx import helper, numpy_helper

from hil.models.onnx.session import give_up, open_session

_READ_ONLY_THE_SHAPE = {"Shape", "Size"}
_NEVER_FOLDED = ("DequantizeLinear", "Random", "Bernoulli", "Multinomial")
"""The starts of operators' names. Quantised weights stay quantised in flash."""
_SIZING_INPUTS = {
    "Compress": (1,),
    "ConstantOfShape": (0,),
    "Expand": (1,),
    "NonMaxSuppression": (0, 1),
    "NonZero": (0,),
    "OneHot": (1,),
    "Pad": (1,),
    "Range": (0, 1, 2),
    "Reshape": (1,),
    "Resize": (2, 3),
    "Slice": (1, 2, 3, 4),
    "Split": (1,),
    "Tile": (1,),
    "TopK": (1,),
    "Unique": (0,),
}
"""The inputs whose values decide the size of an operator's output."""


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    """Yield the names of what a node reads, which includes what its subgraphs do."""
    yield from filter(None, node.input)
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        yield from (name for inner in graph.node for name in _reads(inner) if name not in own)


def _set_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    copies = onnx.GraphProto(node=nodes)
    graph.ClearField("node")
    graph.node.extend(copies.node)


def _values(model: onnx.ModelProto) -> dict[str, Any]:
    """Run the model on zeros, and return each node's outputs as ONNX Runtime holds them."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output if name]
    listed = {value.name for value in model.graph.output}
    probe.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in listed)
    feed = {}
    for value in model.graph.input:
        kind = value.type.tensor_type
        shape = [dim.dim_value for dim in kind.shape.dim]
        zeros = np.zeros(shape, helper.tensor_dtype_to_np_dtype(kind.elem_type))
        feed[value.name] = onnxruntime.OrtValue.ortvalue_from_numpy(zeros)
    try:
        found = open_session(probe.SerializeToString()).run_with_ort_values(names, feed)
    except Exception as error:
        give_up(error, "Export it again, with standard operators and a batch size of 1.")
    return dict(zip(names, found, strict=True))


def _in_order(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Return the nodes that the outputs need, in the file's order as far as that can run.

    A node that works only on weights comes just before its first reader. Otherwise all the
    dequantised weights of a QDQ model would be in RAM at once.
    """
    nodes = list(graph.node)
    makers = {name: at for at, node in enumerate(nodes) for name in node.output if name}
    sources = [[makers[name] for name in _reads(node) if name in makers] for node in nodes]

    def after_sources(roots: list[int]) -> list[int]:
        done: dict[int, None] = {}
        stack = [(at, False) for at in reversed(roots)]
        while stack:
            at, is_ready = stack.pop()
            if is_ready:
                done[at] = None
            elif at not in done:
                stack += [(at, True), *((source, False) for source in reversed(sources[at]))]
        return list(done)

    last = [makers[value.name] for value in graph.output]
    varying, roots = {value.name for value in graph.input}, []
    for at in after_sources(last):
        if varying.intersection(_reads(nodes[at])):
            varying.update(nodes[at].output)
            roots.append(at)
    return [nodes[at] for at in after_sources(sorted(roots) + last)]


def _taken_branch(graph: onnx.GraphProto, node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Return the nodes that replace an If whose condition is a constant."""
    condition = next(tensor for tensor in graph.initializer if tensor.name == node.input[0])
    side = "then_branch" if numpy_helper.to_array(condition).item() else "else_branch"
    branch = next(attribute.g for attribute in node.attribute if attribute.name == side)
    graph.initializer.extend(branch.initializer)
    pairs = zip(branch.output, node.output, strict=True)
    return [*branch.node, *(helper.make_node("Identity", [a.name], [b]) for a, b in pairs)]


def _fold(graph: onnx.GraphProto, values: Mapping[str, Any]) -> bool:
    """Turn the nodes that no input can change into weights. Return whether an If was opened."""
    fixed = {tensor.name for tensor in graph.initializer}
    outputs = {value.name for value in graph.output}
    kept, has_opened = [], False
    for node in _in_order(graph):
        made = list(filter(None, node.output))
        is_fixed = node.op_type in _READ_ONLY_THE_SHAPE or fixed.issuperset(_reads(node))
        is_plain = all(values[name].is_tensor() for name in made)
        if node.op_type == "If" and node.input[0] in fixed:
            kept += _taken_branch(graph, node)
            has_opened = True
        elif is_fixed and is_plain and outputs.isdisjoint(made) and _can_fold(node, values):
            fixed.update(made)
            graph.initializer.extend(numpy_helper.from_array(values[n].numpy(), n) for n in made)
        else:
            if not has_opened:
                _check_static(node, fixed, is_plain)
            kept.append(node)
    _set_nodes(graph, kept)
    return has_opened


def _can_fold(node: onnx.NodeProto, values: Mapping[str, Any]) -> bool:
    """ONNX Runtime cannot give numpy the types from bfloat16 on, such as int4."""
    kinds = [values[name].element_type() for name in node.output if name]
    return not node.op_type.startswith(_NEVER_FOLDED) and max(kinds) < onnx.TensorProto.BFLOAT16


def _check_static(node: onnx.NodeProto, fixed: set[str], is_plain: bool) -> None:
    name = f"the {node.op_type} node {node.name or node.output[0]!r}"
    if not is_plain:
        sys.exit(f"{name} gives a sequence or a map. Export the model with tensors alone.")
    sizing = _SIZING_INPUTS.get(node.op_type, ())
    if any(x and x not in fixed for at, x in enumerate(node.input) if at in sizing):
        sys.exit(
            f"the size of what {name} gives depends on the data, and every size must be fixed. "
            "Export the model without that step."
        )


def static_graph(model: onnx.ModelProto) -> onnx.ModelProto:
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    graph, values = model.graph, _values(model)
    for value in graph.output:
        if value.name not in values:
            sys.exit(f"no node computes the output {value.name!r}. Export the model without it.")
    while _fold(graph, values):
        values = _values(model)
    _set_nodes(graph, _in_order(graph))

    def described(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(
            name, values[name].element_type(), values[name].shape()
        )

    read = {name for node in graph.node for name in _reads(node)}
    outputs = [value.name for value in graph.output]
    inner = [name for node in graph.node for name in node.output if name and name not in outputs]
    static = helper.make_graph(
        graph.node,
        "static",
        graph.input,
        list(map(described, outputs)),
        [tensor for tensor in graph.initializer if tensor.name in read],
        value_info=list(map(described, inner)),
    )
    return helper.make_model(static, ir_version=model.ir_version, opset_imports=model.opset_import)


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    result = static_graph(onnx.ModelProto.FromString(source.read_bytes()))
    target.write_bytes(result.SerializeToString(deterministic=True))
