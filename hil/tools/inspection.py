"""What a model is made of, and whether a target can run it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hil.config.job import check_reserve
from hil.engines.table import (
    ENGINES,
    INTERPRETERS,
    VELA,
    Compilation,
    build_image,
    refusals,
    trial,
)
from hil.errors import InputError, LayerError, SetUpError, SubjectError
from hil.gate.limits import Reserve
from hil.measure.subjects.compiled import check_compilation
from hil.measurement import NOT_RUN, Fallback
from hil.models.ethos_u import accelerator_of, plan_of
from hil.models.exporting import how_to_export
from hil.models.model import Layer, Model, Tensor
from hil.targets.target import Target
from hil.text import as_clause, some_of


def _tensor(tensor: Tensor) -> dict[str, Any]:
    scale = {"scale": float(tensor.scale), "zero_point": tensor.zero_point} if tensor.scale else {}
    return {"name": tensor.name, "type": tensor.type, "shape": tensor.shape, **scale}


def _support(model: Model, name: str, target: Target) -> list[str]:
    """Say of each layer whether an engine runs it."""
    try:
        lacking = dict.fromkeys(ENGINES[name].lacking(model, target), "") | refusals(model, name)
    except (SetUpError, InputError):
        return ["unknown"] * len(model.layers)
    needs_trial = name in INTERPRETERS and not INTERPRETERS[name].knows_its_refusals
    tried = trial(model, name) if needs_trial and not lacking else None
    if isinstance(tried, LayerError):
        lacking = {layer: "in this form" for layer in model.layers if layer.index == tried.layer}
    words = {layer: f"not {form}" if form else "no" for layer, form in lacking.items()}
    return [words.get(layer, "yes") for layer in model.layers]


class Fit(NamedTuple):
    fits: bool | None
    verdict: str
    fallbacks: Sequence[Fallback] | None = None
    """The layers that an NPU leaves to the CPU, if the model was compiled for one."""


def fit(model: Model, target: Target, reserve: Reserve | None = None) -> Fit:
    """Say whether the model fits. Raises SetUpError if this machine cannot build it."""
    fallbacks, reserve = None, reserve or Reserve()
    try:
        if target.runtime.makes_images:
            return Fit(*_fit_as_an_image(model, target, reserve))
        compilation = VELA.compile(model, target)
        fallbacks = compilation.fallbacks
        return Fit(*_fit_on_npu(compilation, target, reserve), fallbacks)
    except SubjectError as error:
        return Fit(False, str(error), fallbacks)
    except SetUpError as error:
        raise SetUpError(f"cannot tell whether it fits: {error}") from None


def _fit_as_an_image(model: Model, target: Target, reserve: Reserve) -> tuple[bool | None, str]:
    """Build the image, or raise SubjectError. TFLM plans its arena only as it runs."""
    image = build_image(model, target)
    if model.is_one_tflite and (lacking := refusals(model, target.runtime.engine)):
        return False, f"it cannot run {some_of(list(map(str, lacking)))}. {how_to_export(lacking)}"
    if image.sizes is None:
        # The host has no image that could show it, and a kernel may refuse a layer as it runs.
        if failure := trial(model, target.runtime.engine):
            return False, f"it cannot run it: {as_clause(failure)}."
        return True, "fits."
    arena = image.arena_bytes - image.guard_bytes if image.arena_bytes else 0
    least_ram = image.sizes.static_ram_bytes + arena
    check_reserve(target.board, reserve, image.sizes.flash_bytes, least_ram)
    sizes = f"image {image.sizes.flash_bytes:,} bytes"
    if (free := image.sizes.arena_capacity) is not None:
        sizes += f", {free:,} free for the arena"
    if image.arena_bytes is None:
        return None, f"the image fits ({sizes}). `hil arena MODEL` finds what the arena needs."
    later = " Only `hil run MODEL` can tell its stack and its heap." if image.keeps_memory else ""
    if model.is_one_tflite and (failure := trial(model, target.runtime.engine)):
        later += f" Its outputs have no reference, because on the host {as_clause(failure)}."
    return True, f"fits: {sizes}, which needs {arena:,}.{later}"


def _fit_on_npu(compilation: Compilation, target: Target, reserve: Reserve) -> tuple[bool, str]:
    """Raise SubjectError if it does not fit."""
    sizes = compilation.memory
    check_compilation(compilation, target.board)
    check_reserve(target.board, reserve, sizes.flash_bytes, sizes.ram_bytes)
    return True, (
        f"{NOT_RUN}. It fits: {sizes.flash_bytes:,} bytes of flash, and {sizes.ram_bytes:,} of "
        f"SRAM. Its arena is {sizes.arena_bytes:,}."
    )


def _placed(layers: list[dict[str, Any]], fallbacks: Sequence[Fallback]) -> dict[str, Any]:
    """Return the layers with the place of each, and the reasons for those on the CPU."""
    on_cpu = {fallback.index for fallback in fallbacks}
    return {
        "layers": [x | {"place": "CPU" if x["index"] in on_cpu else "NPU"} for x in layers],
        "fallbacks": [fallback.model_dump() for fallback in fallbacks],
    }


def _weights(layer: Layer) -> str:
    if not layer.weights:
        return ""
    tensor = layer.weights[0]
    if not len(tensor.scales):
        return str(tensor)
    return f"{tensor}, {'per channel' if len(tensor.scales) > 1 else 'per tensor'}"


def _layers(model: Model, stage: str, target: Target) -> list[dict[str, Any]]:
    engine = target.runtime.engine
    names = [name for name in ENGINES if ENGINES[name].format == model.format]
    names = [name for name in names if ENGINES[name].makes_images]
    support = {name: _support(model, name, target) for name in names}
    return [
        {
            "stage": stage,
            "index": layer.index,
            "op": layer.op,
            "outputs": list(map(_tensor, layer.outputs)),
            "weights": _weights(layer),
            "macs": layer.macs,
            "parameters": layer.parameters,
            "supported": support.get(engine, support[names[0]])[layer.index],
            "engines": {name: words[layer.index] for name, words in support.items()},
        }
        for layer in model.layers
    ]


def inspect_model(model: Model, target: Target, reserve: Reserve | None = None) -> dict[str, Any]:
    models = [stage.model for stage in model.chain]
    try:
        fits, verdict, fallbacks = fit(model, target, reserve)
    except SetUpError as error:
        fits, verdict, fallbacks = Fit(None, str(error))
    # Only now has the runtime's `build` made the library that says which layers it has.
    layers = []
    for own in models:
        layers += _layers(own, own.name if model.stages else "", target)
    plan = {"planned_bytes": size} if (size := sum(own.planned_bytes for own in models)) else {}
    of_npu = {} if fallbacks is None else _placed(layers, fallbacks)
    if accelerator := accelerator_of(model):
        of_npu = _placed(layers, VELA.fallbacks(model, model, ""))
        of_npu |= {"compiled_for": accelerator, "arena_bytes": plan_of(model).arena_bytes}
    return {
        **plan,
        "bytes": sum(len(own.content) for own in models if not own.code),
        "macs": sum(x.repeats * layer.macs for x in model.chain for layer in x.model.layers),
        "parameters": sum(layer.parameters for layer in model.layers),
        "inputs": list(map(_tensor, model.inputs)),
        "outputs": list(map(_tensor, model.outputs)),
        "layers": layers,
        "board": target.board.name,
        "runtime": target.runtime.name,
        "fits": fits,
        "verdict": verdict,
        **of_npu,
    }
