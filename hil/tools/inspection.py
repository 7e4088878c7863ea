"""What a model is made of, and whether a target can run it."""

import re
from typing import Any

from hil.engines.table import ENGINES, build_image, refusals, trial
from hil.errors import SetUpError, SubjectError
from hil.models.exporting import how_to_export
from hil.models.model import Model, Tensor
from hil.targets.target import Target
from hil.text import some_of


def _tensor(tensor: Tensor) -> dict[str, Any]:
    scale = {"scale": float(tensor.scale), "zero_point": tensor.zero_point} if tensor.scale else {}
    return {"name": tensor.name, "type": tensor.type, "shape": tensor.shape, **scale}


def _support(model: Model, name: str) -> list[str]:
    """Say of each layer whether an engine runs it."""
    lacking = refusals(model, name)
    if not lacking and (match := re.search(r"layer (\d+)", trial(model, name) or "")):
        lacking = {layer: "in this form" for layer in model.layers if layer.index == int(match[1])}
    words = {layer: f"not {form}" if form else "no" for layer, form in lacking.items()}
    return [words.get(layer, "yes") for layer in model.layers]


def fit(model: Model, target: Target) -> tuple[bool | None, str]:
    """Say whether the model fits, by building its image. TFLM plans its arena only as it runs."""
    try:
        image = build_image(model, target)
    except SubjectError as error:
        return False, str(error)
    except SetUpError as error:
        return None, f"cannot tell whether it fits: {error}"
    if lacking := refusals(model, target.runtime.engine):
        return False, f"it cannot run {some_of(list(map(str, lacking)))}. {how_to_export(lacking)}"
    if image.sizes is None:
        return True, "fits."
    sizes = f"image {image.sizes.flash_bytes:,} bytes"
    if (free := image.sizes.arena_capacity) is not None:
        sizes += f", {free:,} free for the arena"
    if image.arena_bytes is None:
        return None, f"the image fits ({sizes}). `hil arena` finds what the arena needs."
    return True, f"fits: {sizes}, which needs {image.arena_bytes:,}."


def inspect_model(model: Model, target: Target) -> dict[str, Any]:
    support = {name: _support(model, name) for name in ENGINES}
    layers = [
        {
            "index": layer.index,
            "op": layer.op,
            "outputs": list(map(_tensor, layer.outputs)),
            "weights": next(
                (
                    f"{tensor}, {'per channel' if len(tensor.scales) > 1 else 'per tensor'}"
                    if len(tensor.scales)
                    else str(tensor)
                    for tensor in layer.constants
                    if layer.parameters
                ),
                "",
            ),
            "macs": layer.macs,
            "parameters": layer.parameters,
            "supported": support[target.runtime.engine][layer.index],
            "engines": {name: words[layer.index] for name, words in support.items()},
        }
        for layer in model.layers
    ]
    fits, verdict = fit(model, target)
    return {
        "bytes": len(model.content),
        "macs": sum(layer.macs for layer in model.layers),
        "parameters": sum(layer.parameters for layer in model.layers),
        "inputs": list(map(_tensor, model.inputs)),
        "outputs": list(map(_tensor, model.outputs)),
        "layers": layers,
        "board": target.board.name,
        "runtime": target.runtime.name,
        "fits": fits,
        "verdict": verdict,
    }
