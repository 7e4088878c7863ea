"""What a model is made of, and whether a target can run it."""

from typing import Any

from hil.engines.table import build_image, engine_of
from hil.errors import SetUpError, SubjectError
from hil.models.model import Layer, Model, Tensor
from hil.targets.target import Target


def _tensor(tensor: Tensor) -> dict[str, Any]:
    scale = {"scale": float(tensor.scale), "zero_point": tensor.zero_point} if tensor.scale else {}
    return {"name": tensor.name, "type": tensor.type, "shape": tensor.shape, **scale}


def _support(model: Model, layer: Layer, target: Target) -> str:
    reason = engine_of(target.runtime).refusal(model, layer)
    return "yes" if reason is None else f"not {reason}" if reason else "no"


def _fit(model: Model, target: Target) -> tuple[bool | None, str]:
    """Say whether the model fits, by building its image. TFLM plans its arena only as it runs."""
    try:
        image = build_image(model, target)
    except SubjectError as error:
        return False, str(error)
    except SetUpError as error:
        return None, f"cannot tell whether it fits: {error}"
    if image.sizes is None:
        return True, "fits."
    sizes = f"image {image.sizes.flash_bytes:,} bytes"
    if (free := image.sizes.arena_capacity) is not None:
        sizes += f", {free:,} free for the arena"
    if image.arena_bytes is None:
        return None, f"the image fits ({sizes}). `hil arena` finds what the arena needs."
    return True, f"fits: {sizes}, which needs {image.arena_bytes:,}."


def inspect_model(model: Model, target: Target) -> dict[str, Any]:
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
            "supported": _support(model, layer, target),
        }
        for layer in model.layers
    ]
    fits, verdict = _fit(model, target)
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
