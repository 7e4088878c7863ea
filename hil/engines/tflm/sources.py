"""Generates what TFLM needs of a model: its flatbuffer, and a resolver with its operators."""

from hil.engines.tflm.operators import METHODS
from hil.errors import SubjectError
from hil.images.part import Sources
from hil.models.model import Model
from hil.text import some_of

_OCTAL = [f"\\{byte:o}" for byte in range(256)]


def _resolver(operators: set[str], variables: int) -> str:
    methods = sorted(METHODS[op] for op in operators)
    lines = [
        '#include "model.h"',
        f"const int model_resource_variables = {variables};",
        *(f"HIL_OPERATOR({method})" for method in methods),
        "const tflite::MicroOpResolver &hil_resolver() {",
        f"  static tflite::MicroMutableOpResolver<{len(methods)}> resolver;",
        "  static bool is_filled;",
        "  if (is_filled) return resolver;",
        "  is_filled = true;",
        *(f"  hil_{method}(resolver, 0);" for method in methods),
        "  return resolver;",
        "}",
    ]
    return "".join(f"{line}\n" for line in lines)


def _flatbuffer(content: bytes) -> str:
    text = "".join(map(_OCTAL.__getitem__, content))
    return f'__attribute__((aligned(16))) const unsigned char model_flatbuffer[] = "{text}";\n'


def model_sources(model: Model, with_all_operators: bool) -> Sources:
    layers = (*model.layers, *model.inner_layers)
    used = {layer.op for layer in layers}
    if missing := sorted(used - METHODS.keys()):
        raise SubjectError(f"missing operator: TFLM has no {some_of(missing)}.")
    variables = {
        (layer.options.get("Container"), layer.options.get("SharedName"))
        for layer in layers
        if layer.op == "VAR_HANDLE"
    }
    resolver = _resolver(set(METHODS) if with_all_operators else used, len(variables))
    return {
        "generated/model.c": _flatbuffer(model.content).encode(),
        "generated/resolver.cc": resolver.encode(),
    }
