"""Counts the weights and the work of an ONNX node."""

from dataclasses import dataclass

from hil.models.model import Layer, Tensor

_CONVOLUTIONS = ("Conv", "ConvInteger", "QLinearConv")
_PRODUCTS = ("Gemm", "QGemm", "MatMul", "MatMulInteger", "QLinearMatMul")
_RECURRENT = ("GRU", "LSTM", "RNN")
_WEIGHT_INPUTS = {
    **dict.fromkeys(("Add", "Sub", "Mul", "MatMul", "MatMulInteger", "ConvInteger"), (0, 1)),
    **dict.fromkeys(("Conv", "ConvTranspose", "Gemm", "PRelu"), (1, 2)),
    **dict.fromkeys(("GroupNormalization", "InstanceNormalization", "LayerNormalization"), (1, 2)),
    **dict.fromkeys(("QLinearAdd", "QLinearMul", "QLinearMatMul"), (0, 3)),
    **dict.fromkeys(("DequantizeLinear", "Gather"), (0,)),
    **dict.fromkeys(_RECURRENT, (1, 2, 3)),
    "BatchNormalization": (1, 2, 3, 4),
    "QGemm": (3, 6),
    "QLinearConv": (3, 8),
}
"""Where an operator takes weights and biases, as opposed to scales, shapes and axes."""


@dataclass(frozen=True, eq=False)
class Node(Layer):
    @property
    def weights(self) -> list[Tensor]:
        """Return its weights and biases. In a QDQ model, they belong to DequantizeLinear."""
        places = _WEIGHT_INPUTS.get(self.op, ())
        return [x for at, x in enumerate(self.inputs) if at in places and x and x.data]

    @property
    def macs(self) -> int:
        """Count the multiply-accumulates of its weights, taps on the padding included."""
        source, weights, recurrent, quantised, *_ = (*self.inputs, None, None, None, None)
        weights = quantised if self.op.startswith("Q") else weights
        if not (source and source.size and weights and weights.size):
            return 0
        if self.op in _CONVOLUTIONS:
            return self.outputs[0].size * weights.size // weights.shape[0]
        if self.op == "ConvTranspose":
            return source.size * weights.size // weights.shape[0]
        if self.op in _PRODUCTS:
            return self.outputs[0].size * source.shape[0 if self.options.get("transA") else -1]
        if self.op in _RECURRENT and recurrent:
            return source.size // source.shape[-1] * (weights.size + recurrent.size)
        return 0
