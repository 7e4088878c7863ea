"""A program that runs emx-onnx-cgen on a static graph: `generator_worker MODEL RESULT`.

The result is JSON, with the C as "source", or else the reason for each refused node as "refusals".
"""

import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
from emx_onnx_cgen.compiler import Compiler, CompilerOptions
from emx_onnx_cgen.lowering.registry import get_lowering_registry

Shapes = Mapping[str, tuple[int, ...]]
"""The shapes of the weights, by their names."""

_OPTIONS = CompilerOptions(
    model_name="generated", large_temp_threshold_bytes=0, large_weight_threshold=0
)
"""A threshold of 0 keeps the weights in the source, and the temporaries off the heap."""
_CONTEXT = re.compile(r"\s*\((?:while|during) .*?node_index=(\d+).*")


def _rename(graph: onnx.GraphProto) -> None:
    """Give each node a name that C takes as it is, and each output one that tells its place.

    Output 1 of node 7 becomes n7o1.
    """
    others = (*graph.input, *graph.initializer)
    names = {"": ""} | {value.name: f"t{at}" for at, value in enumerate(others)}
    for index, node in enumerate(graph.node):
        names |= {name: f"n{index}o{at}" for at, name in enumerate(filter(None, node.output))}
        node.name = f"n{index}"
        node.input[:] = [names[name] for name in node.input]
        node.output[:] = [names[name] for name in node.output]
    for value in (*others, *graph.value_info, *graph.output):
        value.name = names[value.name]


def _drop_defaults(node: onnx.NodeProto, shapes: Shapes) -> None:
    """Leave out what a node need not state, where the generator stumbles over it."""
    for attribute in list(node.attribute):
        if (attribute.name, attribute.s) == ("direction", b"forward"):
            node.attribute.remove(attribute)
    if node.op_type == "Resize":
        node.input[:] = ["" if shapes.get(name) == (0,) else name for name in node.input]


def _refusal(node: onnx.NodeProto, shapes: Shapes) -> str | None:
    if node.op_type not in get_lowering_registry():
        return ""
    for attribute in node.attribute:
        if attribute.HasField("g"):
            return "with a subgraph"
        # The generator's LSTM writes the outputs of a reverse pass in the wrong order.
        if attribute.name == "direction" and node.op_type in ("GRU", "LSTM", "RNN"):
            return "in reverse or both directions"
    # The generator accepts this, and writes C that does not compile.
    if node.op_type == "ArrayFeatureExtractor" and len(shapes.get(node.input[0], ())) == 1:
        return "on a list of labels"
    return None


def generate(model: onnx.ModelProto) -> dict[str, Any]:
    compiler, refusals = Compiler(_OPTIONS), {}
    shapes = {tensor.name: tuple(tensor.dims) for tensor in model.graph.initializer}
    for index, node in enumerate(model.graph.node):
        _drop_defaults(node, shapes)
        if (form := _refusal(node, shapes)) is not None:
            refusals[index] = form
    if refusals:
        return {"refusals": refusals}
    _rename(model.graph)
    try:
        return {"source": compiler.compile(model)}
    except Exception as error:
        complaint = " ".join(str(error).split())
        if not (context := _CONTEXT.search(complaint)):
            sys.exit(complaint[:400] or type(error).__name__)
        reason = complaint[: context.start()].rstrip(".")
        return {"refusals": {context[1]: f"in this form ({reason})"}}


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    target.write_text(json.dumps(generate(onnx.ModelProto.FromString(source.read_bytes()))))
