"""What TFLM's kernels with CMSIS-NN take of the arena and of flash, in a build by GCC.

Where CMSIS-NN chooses among kernels by the padding, the larger buffer is counted.
"""

from hil.engines.placement import aligned
from hil.models.model import Layer, Tensor

_MORE_DATA = {"CONV_2D": 4, "DEPTHWISE_CONV_2D": 4, "FULLY_CONNECTED": 32, "SOFTMAX": 8, "SVDF": 8}
"""The bytes by which a kernel's own data is larger than the reference kernel's."""
_MORE_KILOBYTES = {
    "ADD": (4, 4),
    "BATCH_MATMUL": (4, 5),
    "CONV_2D": (23, 13),
    "DEPTHWISE_CONV_2D": (12, 14),
    "FULLY_CONNECTED": (12, 5),
    "SVDF": (6, 5),
    "TRANSPOSE_CONV": (7, 8),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (13, 14),
}
"""About how much larger an operator's code is than the reference's, without Helium and with it."""
_HELIUM_BLOCK = 124
"""How many channels the depthwise kernel for Helium takes at a time."""
_MOST_CHANNELS_ROLLED = 16
"""A transposed convolution of more input channels runs as a plain one, if its strides allow."""


def _columns(window: int, source: Tensor, has_helium: bool) -> int:
    """Return the buffer into which a convolution copies windows: four, or two of 16 bits each."""
    if has_helium:
        return 4 * aligned(window * source.dtype.itemsize, 16)
    return 4 * (aligned(window, 4) if source.type == "int8" else window)


def _is_dilated(layer: Layer) -> bool:
    return any(layer.options.get(f"Dilation{axis}Factor", 1) > 1 for axis in "HW")


def _convolution(layer: Layer, source: Tensor, weights: Tensor, has_helium: bool) -> int:
    _, height, width, _ = weights.shape
    is_pointwise = weights.shape[1:] == (1, 1, source.shape[-1]) and not _is_dilated(layer)
    if is_pointwise and source.type == "int8":
        return 0
    return _columns(height * width * source.shape[-1], source, has_helium)


def _depthwise(layer: Layer, source: Tensor, weights: Tensor, has_helium: bool) -> int:
    _, height, width, outputs = weights.shape
    channels, taps = source.shape[-1], height * width
    if source.type != "int8":
        return 0
    if has_helium and channels == 1 < outputs:
        # It runs as a plain convolution, on a copy of its weights in another order.
        return _columns(taps, source, has_helium) + weights.size
    if channels != outputs or source.shape[0] > 1 or _is_dilated(layer):
        return 0
    if has_helium:
        return 4 * _HELIUM_BLOCK * taps
    return 0 if (height, width) == (3, 3) else 2 * channels * taps


def _transposed(layer: Layer, source: Tensor, weights: Tensor, has_helium: bool) -> list[int]:
    outputs, height, width, channels = weights.shape
    down, across = layer.options.get("StrideH", 1), layer.options.get("StrideW", 1)
    if max(down, across) <= 2 and channels > _MOST_CHANNELS_ROLLED:
        return [_columns(height * width * channels, source, has_helium), weights.size]
    row = (source.shape[2] - 1) * across + max(width, down)
    return [4 * row * outputs * max(height, down)]


def scratch(layer: Layer, has_helium: bool) -> list[int] | None:
    """Return the sizes of a layer's scratch buffers, or None if they are the reference kernel's."""
    source, weights, third, *_ = (*layer.inputs, None, None, None)
    source = third if layer.op == "TRANSPOSE_CONV" else source
    if not (source and source.dtype.kind == "i" and source.shape and layer.outputs):
        return None
    if layer.op == "AVERAGE_POOL_2D":
        return [] if has_helium else [4 * source.shape[-1]]
    if not (weights and weights.shape):
        return None
    if len(source.shape) == len(weights.shape) == 4:
        if layer.op == "CONV_2D":
            return [_convolution(layer, source, weights, has_helium)]
        if layer.op == "DEPTHWISE_CONV_2D":
            return [_depthwise(layer, source, weights, has_helium)]
        if layer.op == "TRANSPOSE_CONV" and source.type == "int8":
            return _transposed(layer, source, weights, has_helium)
    if _is_dense_as_convolution(layer, weights) and len(weights.scales) == 1:
        return [8 * weights.shape[0]]
    if layer.op == "BATCH_MATMUL" and has_helium:
        return [4 * sum(layer.outputs[0].shape[-1:])]
    return None


def _is_dense_as_convolution(layer: Layer, weights: Tensor) -> bool:
    output = layer.outputs[0]
    is_dense = layer.op == "FULLY_CONNECTED" and output.type == weights.type == "int8"
    return is_dense and len(output.shape) > 2 and weights.shape[-1] % 4 == 0


def lasting(layer: Layer, has_helium: bool) -> int:
    """Return what a layer keeps in the arena's tail, beyond what the reference kernel does."""
    size = _MORE_DATA.get(layer.op, 0)
    source, weights, second, *_ = (*layer.inputs, None, None, None)
    if not (source and source.dtype.kind == "i" and layer.outputs):
        return size
    # Some kernels sum each row of their weights once, as they set up.
    if layer.op == "UNIDIRECTIONAL_SEQUENCE_LSTM" and second and second.shape:
        return size + 8 * aligned(4 * source.dtype.itemsize * second.shape[0], 16)
    has_sums = has_helium and layer.op in ("FULLY_CONNECTED", "SVDF") and source.type == "int8"
    if has_sums and weights and weights.shape and not _is_dense_as_convolution(layer, weights):
        return size + aligned(4 * weights.shape[0], 16)
    return size


def code_bytes(operator: str, has_helium: bool) -> int:
    """Return what an operator takes of flash, beyond what the reference kernel does."""
    return 1000 * _MORE_KILOBYTES.get(operator, (0, 0))[has_helium]
