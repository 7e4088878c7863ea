"""Compilers, and the flags that aim them at a board's CPU."""

import functools
import importlib.metadata
import importlib.util
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hil import process
from hil.boards import Board
from hil.errors import InputError, SetUpError
from hil.project import Target
from hil.text import suggestion

IDF_GUIDE = "https://docs.espressif.com/projects/esp-idf/en/stable/esp32s3/get-started/"

# GCC's names for an FPU, which board.toml uses, and LLVM's features for the same.
_LLVM_FPUS = {
    "auto": "",
    "fpv4-sp-d16": "+vfp4d16sp",
    "fpv5-sp-d16": "+fp_armv8d16sp-fp64",
    "fpv5-d16": "+fp_armv8d16",
}


@dataclass(frozen=True)
class Toolchain:
    name: str
    """The compiler and its version, as baselines record it."""
    compiler: tuple[str, ...]
    cpu_flags: tuple[str, ...]
    link_flags: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    cxx: str | None = None
    """The C++ compiler. An image without one is freestanding."""
    pinned: tuple[Path, ...] = ()
    """Folders whose content `name` settles, so that their headers need not be watched."""


def find_toolchain(target: Target) -> Toolchain:
    board, runtime = target.board, target.runtime
    if board.fpu is not None and board.fpu not in _LLVM_FPUS:
        raise InputError(
            f"{board.name}: unknown fpu {board.fpu}. {suggestion(board.fpu, _LLVM_FPUS)}"
        )
    if runtime.toolchain == "idf":
        return _idf()
    if runtime.toolchain == "clang":
        return _clang(board)
    if board.arch == "xtensa":
        return _xtensa_gcc(board, runtime.compiler)
    toolchain = _arm_gcc(board, runtime.compiler)
    return _with_libraries(toolchain) if runtime.engine == "tflm" else toolchain


def _clang(board: Board) -> Toolchain:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise SetUpError("the ziglang package, which holds Clang, is missing. Install hil again.")
    abi, features = ("eabihf", _LLVM_FPUS[board.fpu]) if board.fpu else ("eabi", "+soft_float")
    return Toolchain(
        name=f"clang (ziglang {importlib.metadata.version('ziglang')})",
        compiler=(str(Path(spec.origin).with_name("zig")), "cc"),
        cpu_flags=(
            f"--target=thumb-freestanding-{abi}",
            f"-mcpu={board.cpu.replace('-', '_')}{features}",
            # Zig's driver turns these on where Clang's would not.
            "-fomit-frame-pointer",
            "-fno-sanitize=undefined",
        ),
        pinned=(Path(spec.origin).parent, Path(spec.origin).parent.resolve()),
    )


def _which(chosen: str | None, usual: Sequence[str], package: str) -> str:
    if path := next(filter(None, map(shutil.which, [chosen] if chosen else usual)), None):
        return path
    if chosen:
        raise InputError(f"hil.toml: there is no compiler {chosen}.")
    raise SetUpError(f"{usual[0]} is not on PATH. Install it: apt install {package}")


def _arm_gcc(board: Board, chosen: str | None) -> Toolchain:
    compiler = _which(chosen, ["arm-none-eabi-gcc"], "gcc-arm-none-eabi")
    floats = ("-mfloat-abi=hard", f"-mfpu={board.fpu}") if board.fpu else ("-mfloat-abi=soft",)
    return Toolchain(
        name=_gcc_name(compiler),
        compiler=(compiler,),
        cpu_flags=("-mthumb", f"-mcpu={board.cpu}", *floats),
        link_flags=("-nostdlib",),
        libraries=("-lgcc",),
    )


def _with_libraries(gcc: Toolchain) -> Toolchain:
    """With C++ and the C library."""
    cxx = re.sub(r"gcc([-.\d]*)$", r"g++\1", gcc.compiler[0])
    if not Path(_output(gcc.compiler[0], "-print-file-name=libstdc++.a")).is_absolute():
        raise SetUpError(
            "arm-none-eabi-gcc has no C++ library. Install it: "
            "apt install libstdc++-arm-none-eabi-newlib"
        )
    return replace(gcc, cxx=cxx, link_flags=("-nostartfiles", "--specs=nosys.specs"), libraries=())


def _xtensa_gcc(board: Board, chosen: str | None) -> Toolchain:
    """The ESP8266's compiler serves, because the later cores have all of its instructions."""
    usual = ["xtensa-lx106-elf-gcc", f"xtensa-{board.cpu}-elf-gcc"]
    compiler = _which(chosen, usual, "gcc-xtensa-lx106")
    is_lx106 = "lx106" in Path(compiler).name
    return Toolchain(
        name=_gcc_name(compiler),
        compiler=(compiler,),
        cpu_flags=() if is_lx106 else ("-mabi=call0",),
        link_flags=("-nostdlib",),
        libraries=("-lgcc",) if is_lx106 else (),
    )


def _idf() -> Toolchain:
    script = shutil.which("idf.py")
    if script is None:
        raise SetUpError(
            f"ESP-IDF is not set up: idf.py is not on PATH. Install 5.1 or later ({IDF_GUIDE}) "
            "and source its export.sh, or use --runtime builtin."
        )
    # Its first line would find hil's Python, if that environment was activated last.
    environment = os.environ.get("IDF_PYTHON_ENV_PATH")
    command = (str(Path(environment, "bin", "python")), script) if environment else (script,)
    output = _output(*command, "--version")
    match = re.search(r"ESP-IDF v(\d+)\.(\d+)\S*", output)
    if match is None:
        raise SetUpError(f"idf.py does not work. Source export.sh.{process.last_lines(output, 3)}")
    if (int(match[1]), int(match[2])) < (5, 1):
        raise SetUpError(f"{match[0]} is too old. Install 5.1 or later ({IDF_GUIDE}).")
    return Toolchain(name=match[0], compiler=command, cpu_flags=())


@functools.cache
def _output(*command: str) -> str:
    return process.run(command, timeout=60).stdout.strip()


def _gcc_name(compiler: str) -> str:
    return f"{Path(compiler).name} {_output(compiler, '-dumpfullversion')}"
