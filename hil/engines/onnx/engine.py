"""emx-onnx-cgen as a member of the table."""

import functools
from collections.abc import Callable, Mapping

from hil.engines.compiled import Compiled
from hil.engines.onnx.generator import GENERATOR, generated
from hil.engines.onnx.source import fitted
from hil.errors import SubjectError
from hil.models.code import Code
from hil.models.model import ONNX, Layer, Model
from hil.models.onnx.workers import version_of
from hil.targets.target import Target
from hil.text import some_of

_C_TYPES = (
    "bool",
    "float32",
    "float64",
    *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)),
)
"""The generator writes others, such as float16 and int4, in C that the boards' compilers lack."""


class GeneratedOnnx(Compiled):
    format = ONNX
    runtimes: Mapping[str, str] = {GENERATOR: "gcc"}

    def refusal(self, model: Model, layer: Layer) -> str | None:
        for tensor in (*layer.inputs, *layer.outputs):
            if tensor and tensor.type not in _C_TYPES:
                return f"on {tensor.type}"
        return generated(model).refusals.get(layer.index)

    def code(self, model: Model, symbol: str) -> Code:
        forms = {layer: self.refusal(model, layer) for layer in model.layers}
        if lacking := [f"{x} {form}".strip() for x, form in forms.items() if form is not None]:
            raise SubjectError(
                f"{model.path.name}: {GENERATOR} has no C for {some_of(lacking)}. Export the model "
                "without that, or run code of your own for it as a [model] with `sources`."
            )
        return Code(
            symbol,
            generated={f"{symbol}.c": fitted(model, generated(model).source, symbol)},
            provenance={GENERATOR: version_of(GENERATOR)},
        )

    def checks(self, target: Target) -> Mapping[str, Callable[[], object]]:
        packages = ("onnx", "onnxruntime", GENERATOR)
        return {package: functools.partial(version_of, package) for package in packages}
