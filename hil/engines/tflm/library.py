"""The user's TFLM library: where it is, how it was built, and whether that suits the board."""

import functools
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from hil.engines.tflm.settings import TflmSettings
from hil.errors import InputError, SetUpError
from hil.images.attributes import MAX_LIBRARY_BYTES
from hil.images.builders.table import find_toolchain
from hil.images.directives import thin_members
from hil.images.image import Part
from hil.images.links import plain, plain_library, real
from hil.images.suitability import check_library
from hil.images.toolchain import Toolchain
from hil.system import process
from hil.system.files import read_bytes
from hil.targets.target import Target
from hil.text import digest

INSTRUCTIONS = (
    "https://github.com/tensorflow/tflite-micro/tree/main/tensorflow/lite/micro/cortex_m_generic"
)

_MICRO = Path("tensorflow/lite/micro")
_THIRD_PARTY = ("third_party", _MICRO / "tools/make/downloads")
"""The homes of TFLM's dependencies, in a tree from its project generator and in a checkout."""
_PACKAGES = (
    "flatbuffers/include",
    "gemmlowp",
    "ruy",
    "kissfft",
    "cmsis_nn",
    "cmsis_nn/Include",
    "",
)


def _how_to_get_one(toolchain: Toolchain) -> str:
    return (
        f"Build it by TFLM's own instructions ({INSTRUCTIONS}), with arm-none-eabi-gcc, "
        f"{' '.join(toolchain.cpu_flags)}, TF_LITE_STATIC_MEMORY and its error strings."
    )


def _located(target: Target, toolchain: Toolchain) -> tuple[Path, Path]:
    runtime, settings = target.runtime, target.runtime.settings(TflmSettings)
    library = settings.tflm_lib or os.environ.get("HIL_TFLM_LIB")
    root = settings.tflm_root or os.environ.get("HIL_TFLM_ROOT")
    if not (library and root):
        raise SetUpError(
            "TFLM on Cortex-M is your own build. "
            f"{_how_to_get_one(toolchain)} Then name libtensorflow-microlite.a and its source tree "
            "as tflm_lib and tflm_root in hil.toml, or in HIL_TFLM_LIB and HIL_TFLM_ROOT. With "
            "`build` in hil.toml, hil runs your command before each run."
        )
    library, root = (Path(path).expanduser().absolute() for path in (library, root))
    if not (root / _MICRO / "micro_interpreter.h").is_file():
        raise InputError(f"{root}: not TFLM's source tree; it has no {_MICRO}/micro_interpreter.h.")
    if not library.is_file():
        advice = (
            "The runtime's `build` must make it." if runtime.build else _how_to_get_one(toolchain)
        )
        raise InputError(f"{library}: there is no such library. {advice}")
    return library, root


def check(target: Target) -> str:
    """Return the library's path if it suits the board, for `hil doctor`."""
    build, path = target.runtime.build, target.runtime.settings(TflmSettings).tflm_lib
    if build and path and not path.exists():
        return f"not built yet, so not checked. Each run starts with `{shlex.join(build)}`"
    empty = Part({}, {}, 0, includes=target.runtime.settings(TflmSettings).include)
    return str(real(Path(added_to(empty, target).cmake_variables["HIL_TFLM_LIBRARY"])))


def added_to(part: Part, target: Target) -> Part:
    """Add the library to an image's part. Raises InputError if it cannot work on the board."""
    toolchain = find_toolchain(target)
    path, root = _located(target, toolchain)
    content = digest(*(read_bytes(x, MAX_LIBRARY_BYTES) for x in (path, *thin_members(path))))
    compiler = toolchain.compiler[0]
    symbols = _symbols(compiler, path, content)
    check_library(path, target.board, toolchain)
    folders = [root / home / package for home in _THIRD_PARTY for package in _PACKAGES]
    includes = (root, *part.includes, *filter(Path.is_dir, folders))
    if not any((folder / "flatbuffers/flatbuffers.h").is_file() for folder in includes):
        raise InputError(
            f"{root}: it has no flatbuffers.h. Name that folder as `include` in hil.toml."
        )
    headers = sorted([*(root / _MICRO).glob("*.h"), *root.glob("tensorflow/lite/core/c/*.h")])
    defines = _defines(path, symbols, target.runtime.flags)
    provenance = {
        "library": content,
        "library headers": digest(*(header.read_bytes() for header in headers), length=8),
        "library defines": " ".join(defines),
    }
    return replace(
        part,
        provenance=part.provenance | provenance,
        trees={"TFLM": root},
        libraries=(path,),
        headers=includes,
        cmake_variables={
            "HIL_TFLM_LIBRARY": str(plain_library(path)),
            "HIL_TFLM_INCLUDES": ";".join(str(plain(folder)) for folder in includes),
            "HIL_TFLM_DEFINES": ";".join(defines),
        },
    )


def _tool(compiler: str, name: str, *arguments: str | Path) -> str:
    program = Path(compiler).with_name(re.sub(r"gcc[-.\d]*$", name, Path(compiler).name))
    return process.run([program, *arguments], timeout=120).stdout


@functools.cache
def _symbols(compiler: str, path: Path, content: str) -> str:
    return _tool(compiler, "nm", "--defined-only", "--extern-only", path)


def _defines(path: Path, symbols: str, flags: tuple[str, ...]) -> tuple[str, ...]:
    """Return the defines that change TFLM's headers, told from what the library holds."""
    if "MicroInterpreter" not in symbols:
        raise InputError(f"{path}: not a TFLM library; it has no MicroInterpreter.")
    if "TfLiteIntArrayCreate" in symbols:
        raise InputError(f"{path}: built without TF_LITE_STATIC_MEMORY. Build it with that define.")
    built_with = {
        "TF_LITE_STATIC_MEMORY": True,
        "CMSIS_NN": "Register_CONV_2D_INT8" in symbols,
        "TF_LITE_STRIP_ERROR_STRINGS": "MicroPrintf" not in symbols,
        "USE_TFLM_COMPRESSION": "AllocateCompressedTensorsList" in symbols,
    }
    for name, is_set in built_with.items():
        if any(flag.partition("=")[0] == f"-{'U' if is_set else 'D'}{name}" for flag in flags):
            raise InputError(
                f"{path}: built {'with' if is_set else 'without'} {name}, unlike the runtime's "
                "flags. Leave it out of them."
            )
    return tuple(name for name, is_set in built_with.items() if is_set)
