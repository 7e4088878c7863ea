"""The builtin engine, which writes the whole model as C source."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from hil.engines.builtin import dsp, helium, rearrange
from hil.engines.builtin.c_source import ARENA, Arena, CSource, Place, Table, plan_arena
from hil.engines.builtin.operators import OPERATORS
from hil.engines.builtin.step import MISFITS, Loop, Step, UnsupportedError, typed
from hil.engines.builtin.unused import unused_files
from hil.engines.builtin.wiring import is_folded, wire
from hil.engines.c_text import element_of
from hil.engines.engine import Interpreter, Provenance
from hil.errors import InputError, SubjectError
from hil.images.image import Part, Sources
from hil.models.model import TFLITE, Layer, Model, Tensor
from hil.schema import Schema
from hil.targets.board import Board
from hil.targets.target import Runtime, Target
from hil.text import digest, some_of


class KernelSet(NamedTuple):
    header: str
    folders: tuple[str, ...]
    """Its folders of firmware/runtime."""
    choose: Callable[[Step], Step]
    """Takes the step of a portable kernel, and returns the step to run in its place."""
    lacking: Callable[[Board], str]
    """Says why a board cannot run it, or returns ""."""


PORTABLE = KernelSet("kernels.h", ("builtin",), lambda step: step, lambda board: "")
DSP = KernelSet("dsp_kernels.h", ("builtin", "builtin-dsp"), dsp.on_dsp, dsp.lacking)
HELIUM = KernelSet(
    "helium_kernels.h", (*DSP.folders, "builtin-helium"), helium.on_helium, dsp.lacking
)


class BuiltinSettings(Schema):
    kernels: Literal["portable", "dsp"] = "portable"


def kernels_of(runtime: Runtime, board: Board) -> KernelSet:
    if runtime.settings(BuiltinSettings).kernels == "portable":
        return PORTABLE
    return HELIUM if helium.is_on(board) else DSP


class Plan(NamedTuple):
    source: str
    arena_bytes: int


class _Lowering:
    """Lowers a model's layers to a set of kernels, and notes the memory that those ask for."""

    def __init__(self, model: Model, kernels: KernelSet) -> None:
        self._model, self._kernels, self._wiring = model, kernels, wire(model)
        self._buffers: dict[Layer, Tensor] = {}

    def arena(self) -> Arena:
        """Place the tensors, and the buffers of the layers that have been lowered."""
        return plan_arena(self._wiring.model, self._buffers)

    def _block(self, layers: Sequence[Layer]) -> tuple[int, Table]:
        calls = []
        for layer in layers:
            try:
                step = self.step(layer)
            except UnsupportedError as error:
                raise UnsupportedError(f"that runs {layer.op} {error}".strip()) from None
            calls.append((step.kernel, Table(step.structure, [step.parameters])))
        return len(calls), Table("hil_call", calls)

    def step(self, layer: Layer) -> Step:
        layer = self._wiring.layers.get(layer, layer)
        if is_folded(layer):
            return rearrange.nothing(layer)
        if isinstance(layer, Loop):
            blocks = {"entry": layer.entry, "condition": layer.condition, "body": layer.body}
            parameters: dict[str, Any] = {name: self._block(x) for name, x in blocks.items()}
            parameters["proceed"] = typed(layer.inputs[-1], "bool")
            return Step("hil_while", "hil_loop", parameters)
        if layer.op not in OPERATORS or layer in self._wiring.refusals:
            raise UnsupportedError(self._wiring.refusals.get(layer, ""))
        try:
            with np.errstate(all="raise", under="ignore"):
                step = self._kernels.choose(OPERATORS[layer.op](layer))
        except MISFITS:
            raise InputError(
                f"{self._model.path}: {layer} has shapes, scales or options that do not fit "
                "together."
            ) from None
        if step.scratch:
            self._buffers[layer] = step.scratch
        return step

    def steps(self) -> list[Step]:
        steps = []
        refused: dict[str, list[str]] = {}
        for layer in self._model.layers:
            try:
                steps.append(self.step(layer))
            except UnsupportedError as error:
                refused.setdefault(f"{layer.op} {error}".strip(), []).append(str(layer.index))
        if refused:
            listing = ", ".join(f"{what} (layer {some_of(at, 3)})" for what, at in refused.items())
            raise SubjectError(f"the builtin runtime has no {listing}.")
        return steps


def refusal(model: Model, layer: Layer) -> str | None:
    try:
        _Lowering(model, PORTABLE).step(layer)
    except UnsupportedError as error:
        return str(error)
    return None


def _buffer(tensor: Tensor) -> tuple[Any, ...]:
    return tensor, tensor.nbytes, element_of(tensor)


def _states(tensor: Tensor, initial: bytes | None) -> Iterator[tuple[Place, int, int]]:
    """Yield a hil_state for each run of equal bytes in a variable's initial content."""
    if initial is None:
        yield Place(tensor, 0), tensor.nbytes, tensor.zero_point if tensor.type == "int8" else 0
        return
    offset = 0
    for fill, run in itertools.groupby(memoryview(initial).cast("b")):
        yield Place(tensor, offset), (size := len(list(run))), fill
        offset += size


def lower(model: Model, kernels: KernelSet = PORTABLE) -> Plan:
    """Lower a model to C. Raises SubjectError, which names every layer that cannot be run."""
    lowering = _Lowering(model, kernels)
    steps = lowering.steps()
    return _write(model, steps, lowering.arena(), "hil_model_plan", kernels)


def lower_together(models: Sequence[Model], kernels: KernelSet = PORTABLE) -> list[Plan]:
    """Lower models that have one arena. Their states are stacked, and they share the rest."""
    lowerings = [_Lowering(model, kernels) for model in models]
    steps = [lowering.steps() for lowering in lowerings]
    arenas = [lowering.arena() for lowering in lowerings]
    *starts, persistent = itertools.accumulate((x.persistent_bytes for x in arenas), initial=0)
    scratch = max(arena.scratch_bytes for arena in arenas)
    arenas = [x.moved(start, persistent, scratch) for x, start in zip(arenas, starts, strict=True)]
    return [
        _write(model, steps[at], arenas[at], f"hil_plan{at}", kernels)
        for at, model in enumerate(models)
    ]


def _write(
    model: Model, steps: Sequence[Step], arena: Arena, symbol: str, kernels: KernelSet
) -> Plan:
    wiring = wire(model)
    model = wiring.model
    source = CSource(arena, kernels.header)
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


def _part(sources: Sources, arena_bytes: int, kernels: KernelSet) -> Part:
    return Part(
        sources,
        {"plan": digest(*sources.values())},
        arena_bytes,
        is_arena_exact=True,
        runtime_folders=kernels.folders,
        unused=unused_files(sources.values(), kernels.folders),
    )


class Builtin(Interpreter):
    format = TFLITE
    settings = BuiltinSettings
    runtimes = {
        "builtin": "clang",
        "builtin-gcc": "gcc",
        "builtin-idf": "idf",
        "builtin-dsp": "clang",
    }
    presets = {"builtin-dsp": {"kernels": "dsp"}}
    is_hosted = False
    knows_its_refusals = True
    refusal = staticmethod(refusal)

    def toolchain_for(self, board: Board, runtime: Runtime) -> str | None:
        if reason := kernels_of(runtime, board).lacking(board):
            raise InputError(
                f"{board.name} cannot use the runtime {runtime.name}. {reason} Try {board.runtime}."
            )
        return None if board.is_host else runtime.toolchain

    def is_tuned(self, model: Model, layer: Layer, target: Target, facts: Provenance) -> bool:
        # hil's own kernels are never chosen in vain, so any but a portable one is tuned.
        kernels = kernels_of(target.runtime, target.board)
        own, portable = (_Lowering(model, x).step(layer) for x in (kernels, PORTABLE))
        return own.kernel != portable.kernel

    def part(self, model: Model, target: Target) -> Part:
        kernels = kernels_of(target.runtime, target.board)
        text, arena = lower(model, kernels)
        return _part({"generated/model.c": text.encode()}, arena, kernels)

    def shared_part(self, models: Sequence[Model], target: Target) -> Part:
        kernels = kernels_of(target.runtime, target.board)
        plans = lower_together(models, kernels)
        sources = {f"generated/model{at}.c": x.source.encode() for at, x in enumerate(plans)}
        names = [f"hil_plan{at}" for at in range(len(plans))]
        sources["generated/plans.c"] = (
            f'#include "plan.h"\nextern const hil_plan {", ".join(names)};\n'
            f"const hil_plan *const hil_model_plans[] = {{&{', &'.join(names)}}};\n"
        ).encode()
        return _part(sources, plans[0].arena_bytes, kernels)
