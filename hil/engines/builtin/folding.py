"""Works out the layers whose results are known when the plan is made, such as SHAPE arithmetic."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hil.engines.builtin import step
from hil.engines.builtin.copies import COPIES, background, copies
from hil.engines.builtin.rearrange import MOVABLE
from hil.engines.builtin.step import UnsupportedError
from hil.models.model import Array, Layer, Tensor

_INTEGERS = ("int32", "int64")
_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "ADD": np.add,
    "CAST": np.asarray,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "MUL": np.multiply,
    "SUB": np.subtract,
}


def _evaluate(layer: Layer) -> list[Array]:
    if layer.op == "SHAPE":
        return [np.array(step.typed(layer.inputs[0], *MOVABLE).shape)]
    arrays = {tensor: step.constant(tensor, *MOVABLE) for tensor in layer.inputs}
    if layer.op in COPIES and layer.op not in _ARITHMETIC:
        for tensor in layer.outputs:
            content = bytearray([(background(layer) or 0) % 256]) * tensor.nbytes
            arrays[tensor] = np.frombuffer(content, tensor.dtype).reshape(tensor.shape)
        for source, target in copies(layer, arrays.__getitem__):
            target[...] = source
        return [arrays[tensor] for tensor in layer.outputs]
    values = [step.constant(tensor, *_INTEGERS) for tensor in layer.inputs]
    if layer.op == "GATHER" and not layer.options.get("BatchDims"):
        return [np.take(values[0], values[1], layer.options.get("Axis", 0))]
    if layer.options.get("FusedActivationFunction") or len(layer.outputs[0].scales):
        raise UnsupportedError
    return [_ARITHMETIC[layer.op](*values)]


def fold(layer: Layer) -> dict[Tensor, Tensor]:
    """Return a constant for each of a layer's outputs, or nothing if it has to be run."""
    try:
        with np.errstate(all="raise"):
            return {
                tensor: replace(
                    tensor, data=np.asarray(values, tensor.dtype).reshape(tensor.shape).tobytes()
                )
                for tensor, values in zip(layer.outputs, _evaluate(layer), strict=True)
            }
    except (UnsupportedError, TypeError, *step.MISFITS):
        return {}
