"""Builds the image of a model whose members each come from their own engine, and links it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hil.engines.pipeline.chains import Chains, Passing, passing_of
from hil.errors import SubjectError
from hil.images import building
from hil.images.builders.table import find_toolchain
from hil.images.elf import signatures
from hil.images.image import Image, Part, Sources
from hil.images.links import plain, plain_library
from hil.images.suitability import check_library
from hil.measurement import UNMEASURED_CONSTRUCTORS
from hil.models.code import Code
from hil.models.model import Model
from hil.system.progress import Progress
from hil.targets.target import Target

_CODE_FOLDER = "generated/code"
_CXX = (".cc", ".cpp", ".cxx", ".c++")
_MAY_CONSTRUCT = re.compile(rb"\.(ctors|init_array)[.\0]|\A!<thin>|\.gnu\.lto_")
"""The name of a section of constructors, or the sign of a library that does not show its own."""
_MANGLED = {
    "int8": "a",
    "uint8": "h",
    "int16": "s",
    "uint16": "t",
    "int32": "l",
    "uint32": "m",
    "int64": "x",
    "float32": "f",
    "float64": "d",
    "bool": "b",
}
"""The Itanium C++ ABI's letters for the types, as these compilers define them."""


def _names(code: Code) -> list[str]:
    return [name for name in (code.function, code.init, code.reset) if name]


def kept_apart(codes: Sequence[Code]) -> list[Code]:
    """Rename the functions that other sources define too, as two benchmarks' `predict` are."""
    homes: dict[str, set[Path]] = {}
    renamed = []
    for index, code in enumerate(codes):
        own = {*code.sources, *code.libraries}
        taken = [x for x in _names(code) if code.sources and own.isdisjoint(homes.get(x, own))]
        for name in _names(code):
            homes.setdefault(name, own)
        new = {name: f"{name}_{index}" for name in taken}
        function, init, reset = (new.get(x, x) for x in (code.function, code.init, code.reset))
        defines = (*code.defines, *(f"{old}={name}" for old, name in new.items()))
        renamed.append(replace(code, function=function, init=init, reset=reset, defines=defines))
    return renamed


def _aliases(model: Model, code: Code) -> Iterable[str]:
    """Let a C++ function serve that lacks extern "C", if it takes one input and one output."""
    if not any(path.suffix.lower() in _CXX for path in code.sources):
        return
    typed = (_MANGLED.get(side[0].type, "v") for side in (model.inputs, model.outputs))
    forms = {
        code.function: ["PKvPv", "PK{}P{}".format(*typed)],
        code.init: ["v"],
        code.reset: ["v"],
    }
    for name in _names(code):
        mangled = [f"_Z{len(name)}{name}{form}" for form in forms[name]]
        choices = "".join(f"DEFINED({symbol}) ? {symbol} : " for symbol in mangled[:-1])
        yield f"PROVIDE({name} = {choices}{mangled[-1]});\n"


def _quoted(items: Iterable[object]) -> str:
    return f"[==[{';'.join(map(str, dict.fromkeys(items)))}]==]"


def code_sources(functions: Mapping[Model, Code]) -> Sources:
    """Return code.cmake, and the files that it names which are not the user's."""
    sources: Sources = {}
    users: dict[str, list[Code]] = defaultdict(list)
    for code in functions.values():
        sources |= {f"{_CODE_FOLDER}/{name}": content for name, content in code.generated.items()}
        for path in code.sources:
            users[_quoted([plain(path)])].append(code)
        for name in (name for name in code.generated if not name.endswith(".h")):
            users[f"${{root}}/{_CODE_FOLDER}/{name}"].append(code)
    libraries = [
        _quoted([plain_library(path)]) for code in functions.values() for path in code.libraries
    ]
    if aliases := "".join(line for pair in functions.items() for line in _aliases(*pair)):
        sources[f"{_CODE_FOLDER}/aliases.ld"] = aliases.encode()
        libraries.append(f"${{root}}/{_CODE_FOLDER}/aliases.ld")
    lines = [f"set(code_sources {' '.join(users)})", f"set(code_libraries {' '.join(libraries)})"]
    for source, codes in users.items():
        includes = [plain(path) for code in codes for path in code.include]
        files = [path for code in codes for path in code.sources]
        # A link to a source lies apart from the headers beside that source.
        apart = [plain(x.parent) for x in files if plain(x).parent != plain(x.parent)]
        folders = [*includes, *(plain(path).parent for path in files), *apart]
        # The names in assertions must not make an image's size depend on the project's place.
        options = [f"-fmacro-prefix-map={folder}/=" for folder in folders]
        options += [f"-iquote{folder}" for folder in apart]
        lines.append(
            f"set_source_files_properties({source} PROPERTIES"
            f" INCLUDE_DIRECTORIES {_quoted(includes)}"
            f" COMPILE_DEFINITIONS {_quoted(text for code in codes for text in code.defines)}"
            f" COMPILE_OPTIONS {_quoted(options)})"
        )
    return sources | {"generated/code.cmake": os.fsencode("\n".join([*lines, ""]))}


_FOLDER = "pipeline"


class Share(NamedTuple):
    """What one engine brings for its models."""

    engine: str
    models: Sequence[Model]
    part: Part


def build(model: Model, target: Target, shares: Sequence[Share], progress: Progress) -> Image:
    """Build the image.

    Only the compiler knows how a function takes its tensors. So an image with one that does not
    take a pointer to each is linked a second time.
    """
    members = [member for share in shares if share.part.functions for member in share.models]
    codes = kept_apart([code for share in shares for code in share.part.functions])
    functions = dict(zip(members, codes, strict=True))
    inner = next((share for share in shares if not share.part.functions), None)
    libraries = [path for code in codes for path in code.libraries]
    for library in libraries:
        check_library(library, target.board, find_toolchain(target))
    facts = _unmeasured_constructors(libraries, target)

    def link(passing: Mapping[Model, Passing]) -> Image:
        part = _part(model, inner, functions, passing)
        part = replace(part, provenance=part.provenance | facts)
        return building.build(model, target, part, progress)

    try:
        image = link({})
    except SubjectError as error:
        raise _missing_function(functions, str(error)) or error from None
    assert image.elf is not None
    sources = [plain(path) for code in codes for path in code.sources]
    found = signatures(image.elf, sources) if sources else {}
    passing = {
        member: passing_of(member, code.function, found[code.function])
        for member, code in functions.items()
        if code.function in found
    }
    if set(passing.values()) <= {Passing.EACH}:
        return image
    return link(passing)


def _unmeasured_constructors(libraries: Sequence[Path], target: Target) -> dict[str, str]:
    """Return the fact that names the libraries whose constructors the harness would miss."""
    if not (libraries and find_toolchain(target).misses_library_constructors):
        return {}
    names = {path.name for path in libraries if _MAY_CONSTRUCT.search(path.read_bytes())}
    return {UNMEASURED_CONSTRUCTORS: ", ".join(sorted(names))} if names else {}


def _part(
    model: Model,
    inner: Share | None,
    functions: Mapping[Model, Code],
    passing: Mapping[Model, Passing],
) -> Part:
    part = inner.part if inner else Part({}, {}, 0, True)
    chains, codes = Chains(model, functions, passing), functions.values()
    table = chains.source(part.least_arena if part.is_arena_exact else 0)
    return replace(
        part,
        sources={
            **part.sources,
            **code_sources(functions),
            "generated/code/chains.c": table,
        },
        provenance=part.provenance | {k: v for code in codes for k, v in code.provenance.items()},
        least_arena=part.least_arena + chains.buffer_bytes,
        guard_bytes=chains.buffer_bytes - chains.tensor_bytes,
        least_stack=max([part.least_stack, *(code.stack for code in codes)]),
        cmake_variables=part.cmake_variables
        | {"HIL_SHARED": str(len(inner.models) if inner else 0)},
        includes=(
            *part.includes,
            *(path for code in codes for path in (*code.sources, *code.libraries, *code.include)),
        ),
        runtime_folders=(*part.folders(inner.engine), _FOLDER) if inner else (_FOLDER,),
    )


def _missing_function(functions: Mapping[Model, Code], complaint: str) -> SubjectError | None:
    for member, code in functions.items():
        for key, name in (("function", code.function), ("init", code.init), ("reset", code.reset)):
            undefined = rf"undefined (reference to|symbol) .(_Z\d+)?{name}(P\w+|v)?'"
            if name and re.search(undefined, complaint):
                return SubjectError(
                    f"{member.path}: `{key}` is {name}, but no source or library defines that "
                    'function. It must not be static, and in C++ it may need extern "C".'
                )
    return None
