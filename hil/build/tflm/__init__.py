"""TensorFlow Lite Micro as an image's engine: the model, a resolver, and where TFLM comes from."""

from dataclasses import replace

from hil.build.engine import Engine
from hil.build.tflm import component
from hil.build.tflm.library import find_library
from hil.build.tflm.operators import METHODS
from hil.build.toolchain import Toolchain
from hil.errors import SubjectError
from hil.project import Target
from hil.text import some_of
from hil.workload.model import Model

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


def tflm_engine(model: Model, target: Target, toolchain: Toolchain) -> Engine:
    runtime, layers = target.runtime, (*model.layers, *model.inner_layers)
    used = {layer.op for layer in layers}
    if missing := sorted(used - METHODS.keys()):
        raise SubjectError(f"missing operator: TFLM has no {some_of(missing)}.")
    variables = {
        (layer.options.get("Container"), layer.options.get("SharedName"))
        for layer in layers
        if layer.op == "VAR_HANDLE"
    }
    resolver = _resolver(set(METHODS) if runtime.operators == "all" else used, len(variables))
    engine = Engine(
        sources={
            "generated/model.c": _flatbuffer(model.content).encode(),
            "generated/resolver.cc": resolver.encode(),
        },
        provenance={"operators": runtime.operators},
        least_arena=max(sum(t.nbytes for t in set(layer.activations)) for layer in model.layers),
    )
    if runtime.toolchain == "idf":
        manifest = component.manifest(runtime)
        return replace(
            engine,
            sources=engine.sources | {"firmware/runtime/tflm/idf_component.yml": manifest},
            provenance=engine.provenance | {"ESP-NN": "on" if runtime.esp_nn else "off"},
            least_stack=component.least_stack(model),
            trees=component.checkouts(runtime),
            recipe_files=component.recipe_files(runtime),
        )
    library = find_library(target, toolchain)
    return replace(
        engine,
        provenance=engine.provenance | library.provenance,
        trees={"TFLM": library.includes[0]},
        headers=library.includes,
        cmake_variables={
            "HIL_TFLM_LIBRARY": str(library.path),
            "HIL_TFLM_INCLUDES": ";".join(map(str, library.includes)),
            "HIL_TFLM_DEFINES": ";".join(library.defines),
        },
    )
