"""The whole model as C source."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hil.engines.builtin import rearrange
from hil.engines.builtin.arena import Arena, plan_arena
from hil.engines.builtin.c_source import ARENA, CSource, Place, Table
from hil.engines.builtin.loop import Loop
from hil.engines.builtin.operators import OPERATORS
from hil.engines.builtin.step import MISFITS, Step, UnsupportedError, typed
from hil.engines.builtin.wiring import is_folded, wire
from hil.errors import InputError, SubjectError
from hil.models.model import Layer, Model, Tensor
from hil.text import some_of

_ELEMENTS = {"float32": "HIL_FLOAT32", "bool": "HIL_BOOL"}


class Plan(NamedTuple):
    source: str
    arena_bytes: int


def _block(model: Model, layers: Sequence[Layer]) -> tuple[int, Table]:
    calls = []
    for layer in layers:
        try:
            kernel, structure, parameters = _lower_layer(model, layer)
        except UnsupportedError as error:
            raise UnsupportedError(f"that runs {layer.op} {error}".strip()) from None
        calls.append((kernel, Table(structure, [parameters])))
    return len(calls), Table("hil_call", calls)


def _lower_layer(model: Model, layer: Layer) -> Step:
    wiring = wire(model)
    layer = wiring.layers.get(layer, layer)
    if is_folded(layer):
        return rearrange.nothing(layer)
    if isinstance(layer, Loop):
        blocks = (_block(model, x) for x in (layer.entry, layer.condition, layer.body))
        parameters: dict[str, Any] = dict(zip(("entry", "condition", "body"), blocks, strict=True))
        parameters["proceed"] = typed(layer.inputs[-1], "bool")
        return Step("hil_while", "hil_loop", parameters)
    if layer.op not in OPERATORS or layer in wiring.refusals:
        raise UnsupportedError(wiring.refusals.get(layer, ""))
    try:
        with np.errstate(all="raise", under="ignore"):
            return OPERATORS[layer.op](layer)
    except MISFITS:
        raise InputError(
            f"{model.path}: {layer} has shapes, scales or options that do not fit together."
        ) from None


def refusal(model: Model, layer: Layer) -> str | None:
    try:
        _lower_layer(model, layer)
    except UnsupportedError as error:
        return str(error)
    return None


def _lower_layers(model: Model) -> list[Step]:
    steps = []
    refused: dict[str, list[str]] = {}
    for layer in model.layers:
        try:
            steps.append(_lower_layer(model, layer))
        except UnsupportedError as error:
            refused.setdefault(f"{layer.op} {error}".strip(), []).append(str(layer.index))
    if refused:
        listing = ", ".join(f"{what} (layer {some_of(at, 3)})" for what, at in refused.items())
        raise SubjectError(f"the builtin runtime has no {listing}.")
    return steps


def _buffer(tensor: Tensor) -> tuple[Any, ...]:
    return tensor, tensor.nbytes, _ELEMENTS.get(tensor.type, "HIL_INTEGER")


def _states(tensor: Tensor, initial: bytes | None) -> Iterator[tuple[Place, int, int]]:
    """Yield a hil_state for each run of equal bytes in a variable's initial content."""
    if initial is None:
        yield Place(tensor, 0), tensor.nbytes, tensor.zero_point if tensor.type == "int8" else 0
        return
    offset = 0
    for fill, run in itertools.groupby(memoryview(initial).cast("b")):
        yield Place(tensor, offset), (size := len(list(run))), fill
        offset += size


def lower(model: Model) -> Plan:
    """Lower a model to C. Raises SubjectError, which names every layer that cannot be run."""
    return _write(model, _lower_layers(model), plan_arena(wire(model).model), "hil_model_plan")


def lower_together(models: Sequence[Model]) -> list[Plan]:
    """Lower models that have one arena. Their states are stacked, and they share the rest."""
    steps = list(map(_lower_layers, models))
    arenas = [plan_arena(wire(model).model) for model in models]
    *starts, persistent = itertools.accumulate((x.persistent_bytes for x in arenas), initial=0)
    scratch = max(arena.scratch_bytes for arena in arenas)
    return [
        _write(model, steps[at], arenas[at].moved(starts[at], persistent, scratch), f"hil_plan{at}")
        for at, model in enumerate(models)
    ]


def _write(model: Model, steps: Sequence[Step], arena: Arena, symbol: str) -> Plan:
    wiring = wire(model)
    model = wiring.model
    source = CSource(arena)
    layers = []
    for layer, step in zip(model.layers, steps, strict=True):
        name = f"model_layer{layer.index}"
        source.define(f"static const {step.structure} {name}", step.parameters)
        output = _buffer(layer.outputs[0]) if layer.outputs else (ARENA, 0, "HIL_INTEGER")
        layers.append((f'"{layer.op}"', step.kernel, f"&{name}", output))
    states = [
        state
        for tensor in arena.offsets
        if tensor.is_variable
        for state in _states(tensor, wiring.initial.get(tensor))
    ]
    source.define(
        f"const hil_plan {symbol}",
        {
            "persistent_bytes": arena.persistent_bytes,
            "scratch_bytes": arena.scratch_bytes,
            "layer_count": len(layers),
            "input_count": len(model.inputs),
            "output_count": len(model.outputs),
            "state_count": len(states),
            "layers": Table("hil_layer", layers),
            "inputs": Table("hil_buffer", [_buffer(tensor) for tensor in model.inputs]),
            "outputs": Table("hil_buffer", [_buffer(tensor) for tensor in model.outputs]),
            "states": Table("hil_state", states),
        },
    )
    return Plan(str(source), arena.persistent_bytes + arena.scratch_bytes)
