"""The memory that TFLM would need for a model on a 32-bit core, from the model's file alone.

The arena has two ends. The head holds the tensors and the kernels' scratch buffers, placed as
TFLM's greedy planner places them. The tail holds what lasts: state, TFLM's structures for each
tensor and layer, and a multiplier and a shift for each channel. The sizes of the structures are
those under arm-none-eabi-gcc.
"""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hil.engines.builtin import helium
from hil.engines.placement import aligned, lives_of, place
from hil.engines.tflm import cmsis_nn
from hil.engines.tflm.sources import METHODS
from hil.errors import InputError
from hil.models.model import Layer, Model, Subgraph, Tensor
from hil.models.offline_plan import offline_plan
from hil.targets.board import Board

_ALIGNMENT = 16
_OF_THE_INTERPRETER = 148
_OF_A_TENSOR = 12
_OF_A_LAYER = 32
_OF_AN_INPUT_OR_OUTPUT = 64
_OF_A_VARIABLE = 20
_OF_AN_OPERATOR = {
    "ADD": 66,
    "AVERAGE_POOL_2D": 72,
    "CONCATENATION": 40,
    "CONV_2D": 92,
    "DEPTHWISE_CONV_2D": 92,
    "DEQUANTIZE": 32,
    "FULLY_CONNECTED": 53,
    "MAX_POOL_2D": 72,
    "MEAN": 49,
    "MUL": 49,
    "PAD": 64,
    "QUANTIZE": 32,
    "SOFTMAX": 68,
    "STRIDED_SLICE": 120,
    "SUB": 66,
    "SVDF": 56,
    "TRANSPOSE_CONV": 92,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": 704,
}
"""The bytes of a layer's options and of its kernel's own data."""
_OF_ANOTHER_OPERATOR = 16
_INT16_SOFTMAX_TABLES = 2 * aligned(513 * 2, _ALIGNMENT)

_CODE_BYTES, _CODE_BYTES_OF_AN_OPERATOR, _VARIABLE_BYTES = 61_000, 5_000, 3_300
"""About what the harness and TFLM with its reference kernels take, at -O2 on a Cortex-M4."""

_TO_PLAN_A_TENSOR = 72
"""What TFLM notes of each tensor while it sets up, in the part of the arena that the head gets."""
_TO_PREPARE_A_LAYER = 1024
_ARENA_ERROR, _FLASH_ERROR = 1024, 16_000
"""More than either figure has been found to be wrong by."""
_OF_ESP_IDF = 100_000
"""More than ESP-IDF keeps of the internal RAM, with the heap's blocks that the arena is not in."""
_ON_ESP_NN = ("CONV_2D", "DEPTHWISE_CONV_2D", "SOFTMAX")
"""The operators for which ESP-NN asks for scratch buffers. They can exceed all the tensors."""


class Kernels(enum.Enum):
    REFERENCE = enum.auto()
    CMSIS_NN = enum.auto()
    HELIUM = enum.auto()
    """CMSIS-NN on a core with Helium."""
    ESP_NN = enum.auto()

    @property
    def are_arms(self) -> bool:
        return self in (Kernels.CMSIS_NN, Kernels.HELIUM)


def kernels_for(board: Board) -> Kernels:
    """Return the kernels that a product would have on a board."""
    if board.espressif_chip:
        return Kernels.ESP_NN
    return Kernels.HELIUM if helium.is_on(board) else Kernels.CMSIS_NN


@dataclass(frozen=True)
class Footprint:
    arena_bytes: int
    flash_bytes: int
    static_ram_bytes: int
    most_ram_bytes: int
    """What is sure to hold the variables and the arena, also while TFLM sets up."""
    flash_error: int = _FLASH_ERROR
    uncounted: tuple[str, ...] = ()
    """The operators whose own buffers are not counted, which makes the arena a lower bound."""


def _scratch(layer: Layer, kernels: Kernels) -> list[int]:
    """Return the sizes of the buffers that a kernel needs only while it runs."""
    own = cmsis_nn.scratch(layer, kernels is Kernels.HELIUM) if kernels.are_arms else None
    return _reference_scratch(layer) if own is None else [size for size in own if size]


def _reference_scratch(layer: Layer) -> list[int]:
    source, weights, *_ = (*layer.inputs, None, None)
    if not (source and layer.outputs):
        return []
    output = layer.outputs[0]
    sums = [4 * output.size] if source.dtype.kind == "i" else []
    if layer.op == "SVDF" and weights and weights.shape and source.shape:
        return [4 * source.shape[0] * weights.shape[0], *sums]
    if layer.op == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        states = [tensor.nbytes for tensor in layer.inputs if tensor and tensor.is_variable]
        return 4 * states[-1:]
    if layer.op == "TRANSPOSE_CONV":
        return [4 * output.nbytes] if output.dtype.kind == "i" else []
    if layer.op in ("MEAN", "SUM"):
        return [_ALIGNMENT, _ALIGNMENT, *sums]
    # Weights of four bits are unpacked for each inference.
    return [weights.size] if weights and weights.type == "int4" else []


def _lasting(layer: Layer, kernels: Kernels) -> int:
    """Return what a layer keeps in the arena's tail."""
    source, weights, *_ = (*layer.inputs, None, None)
    size = _OF_A_LAYER + _OF_AN_OPERATOR.get(layer.op, _OF_ANOTHER_OPERATOR)
    size += 4 * len(_scratch(layer, kernels))
    if kernels.are_arms:
        size += cmsis_nn.lasting(layer, kernels is Kernels.HELIUM)
    channels = 0
    if layer.op in ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV") and layer.outputs:
        channels = sum(layer.outputs[0].shape[-1:])
    elif layer.op == "FULLY_CONNECTED" and weights and len(weights.scales) > 1:
        channels = len(weights.scales)
    elif layer.op == "SOFTMAX" and source and source.type == "int16":
        size += _INT16_SOFTMAX_TABLES
    elif layer.op == "BATCH_MATMUL" and source and weights:
        if not layer.options.get("AdjY"):
            size += weights.nbytes
        if layer.options.get("AdjX"):
            size += source.nbytes
    return size + 2 * aligned(4 * channels, _ALIGNMENT)


def _steps(
    graphs: Sequence[Model | Subgraph], kernels: Kernels, at: int, callers: set[int]
) -> Iterator[list[Tensor]]:
    """Yield the tensors in use at each step of a subgraph, and of those that it calls."""
    yield list(graphs[at].inputs)
    for layer in graphs[at].layers:
        buffers = [
            replace(layer.outputs[0], type="int8", shape=(size,))
            for size in _scratch(layer, kernels)
        ]
        yield [*layer.activations, *buffers]
        for key, called in layer.options.items():
            if key.endswith("SubgraphIndex") and called in set(range(len(graphs))) - callers:
                yield from _steps(graphs, kernels, called, callers | {called})
                yield layer.activations
    yield list(graphs[at].outputs)


def _head(model: Model, kernels: Kernels) -> int:
    """Return the size of the arena's head. What the file's own plan leaves out goes in its gaps."""
    graphs: list[Model | Subgraph] = [model, *model.subgraphs]
    plan, steps = offline_plan(model) or {}, list(_steps(graphs, kernels, 0, {0}))
    state = [tensor for tensor in plan if tensor.is_variable]
    lives = lives_of([*state, *(x for x in used if not x.is_variable)] for used in steps)
    # Of two tensors that are as large, the planner places the later one first.
    order = dict.fromkeys([*(x for graph in graphs for x in graph.tensors if x in lives), *lives])
    padded = {
        x: replace(x, type="int8", shape=(aligned(x.nbytes, _ALIGNMENT),)) for x in reversed(order)
    }
    fixed = {padded[x]: offset for x, offset in plan.items() if x in padded}
    return place({padded[x]: lives[x] for x in padded}, _ALIGNMENT, fixed)[1]


def scratch_bytes(model: Model, kernels: Kernels) -> int:
    """Return how far the kernels' buffers reach beyond the plan in a model's file."""
    planned = (aligned(at + x.nbytes, _ALIGNMENT) for x, at in (offline_plan(model) or {}).items())
    return max(_head(model, kernels) - max(planned, default=0), 0)


def _resource_variables(layers: Sequence[Layer]) -> int:
    names = {
        layer.outputs[0]: (layer.options.get("Container"), layer.options.get("SharedName"))
        for layer in layers
        if layer.op == "VAR_HANDLE" and layer.outputs
    }
    assignments = ((*x.inputs, None, None)[:2] for x in layers if x.op == "ASSIGN_VARIABLE")
    sizes = {names[x]: value.nbytes for x, value in assignments if x in names and value}
    return sum(_OF_A_VARIABLE + aligned(size, _ALIGNMENT) for size in sizes.values())


def lasting_bytes(model: Model, kernels: Kernels) -> int:
    """Return the size of the arena's tail."""
    tensors, plan = model.every_tensor, offline_plan(model) or {}
    return (
        _OF_THE_INTERPRETER
        + _OF_A_TENSOR * len(tensors)
        + _OF_AN_INPUT_OR_OUTPUT * (len(model.inputs) + len(model.outputs))
        + sum(
            aligned(tensor.nbytes, _ALIGNMENT)
            for tensor in tensors
            if tensor.is_variable and tensor not in plan
        )
        + sum(_lasting(layer, kernels) for layer in model.every_layer)
        + _resource_variables(model.every_layer)
    )


def footprint(model: Model, kernels: Kernels = Kernels.REFERENCE) -> Footprint | None:
    """Work out what TFLM would need, or return None if it refuses an operator or the plan."""
    operators = {layer.op for layer in model.every_layer}
    if not operators <= METHODS.keys():
        return None
    try:
        head, tail = _head(model, kernels), lasting_bytes(model, kernels)
    except InputError:
        return None
    to_set_up = _TO_PREPARE_A_LAYER + _TO_PLAN_A_TENSOR * len(model.every_tensor)
    most_ram = _VARIABLE_BYTES + max(head, to_set_up) + tail + _ARENA_ERROR
    flash = len(model.content) + _CODE_BYTES + _CODE_BYTES_OF_AN_OPERATOR * len(operators)
    if kernels.are_arms:
        flash += sum(cmsis_nn.code_bytes(x, kernels is Kernels.HELIUM) for x in operators)
    uncounted = {x for x in operators if x.startswith(("Signal", "TFL"))}
    if kernels is Kernels.ESP_NN:
        most_ram += _OF_ESP_IDF
        layers = (x for x in model.every_layer if any(y.type == "int8" for y in x.outputs))
        uncounted |= {f"ESP-NN's {layer.op}" for layer in layers if layer.op in _ON_ESP_NN}
    return Footprint(
        arena_bytes=head + tail,
        flash_bytes=flash,
        static_ram_bytes=_VARIABLE_BYTES,
        most_ram_bytes=most_ram,
        uncounted=tuple(sorted(uncounted)),
    )
