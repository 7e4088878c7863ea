"""Arm's Cortex-M cores, with Clang or GCC."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hil.errors import InputError, SetUpError
from hil.images.attributes import Attributes
from hil.images.toolchain import Toolchain, clang, cxx_of, gcc, output_of
from hil.targets.board import Board
from hil.targets.target import Runtime
from hil.text import suggestion

# GCC's names for an FPU, which board.toml uses, and LLVM's features for the same.
_LLVM_FPUS = {
    "fpv4-sp-d16": "+vfp4d16sp",
    "fpv5-sp-d16": "+fp_armv8d16sp-fp64",
    "fpv5-d16": "+fp_armv8d16",
}
_SINGLE_FPUS = {
    "cortex-m4": "fpv4-sp-d16",
    **dict.fromkeys(["cortex-m33", "cortex-m35p"], "fpv5-sp-d16"),
}
"""The cores whose largest FPU, which GCC calls "auto", has no doubles."""
# LLVM's names for what may follow a core's name, as in cortex-m33+nodsp.
_LLVM_OPTIONS = {"nodsp": "-dsp", "nomve": "-mve-mve_fp"}
_OLDEST_WITH_AN_FPU = "cortex_m4+vfp4d16sp"
"""Zig compiles its support library at the first link for each CPU, which takes seconds."""

# The tags and their values, from Arm's "Addenda to the ABI", 3.3.
_ARCH, _PROFILE, _FP_ARCH, _FP_MODEL, _FP_USE, _FP_ARGS = 6, 7, 10, 23, 27, 28
_DSP, _MVE = 46, 48
_ARCHES = {
    10: "v7-M",
    11: "v6-M",
    12: "v6-M",
    13: "v7E-M",
    16: "v8-M.baseline",
    17: "v8-M.mainline",
    21: "v8.1-M.mainline",
}
_FIRST_FPV5, _SINGLE_ONLY, _IN_FP_REGISTERS, _EITHER_WAY = 7, 1, 1, 3
_MAINLINE = ("v6-M", "v7-M", "v7E-M", "v8-M.baseline", "v8-M.mainline")
_RUNS = {
    **dict.fromkeys(["cortex-m0", "cortex-m0plus", "cortex-m1"], _MAINLINE[:1]),
    "cortex-m3": _MAINLINE[:2],
    **dict.fromkeys(["cortex-m4", "cortex-m7"], _MAINLINE[:3]),
    "cortex-m23": ("v6-M", "v8-M.baseline"),
    **dict.fromkeys(["cortex-m33", "cortex-m35p"], _MAINLINE),
    **dict.fromkeys(["cortex-m52", "cortex-m55", "cortex-m85"], (*_MAINLINE, "v8.1-M.mainline")),
}
"""The architectures whose code each core runs. Its own is the last."""
_FPUS = ("none", "fpv4-sp-d16", "fpv5-sp-d16", "fpv5-d16")
"""Each runs the code of those before it."""


def _fpu_of(code: Attributes) -> str:
    if not code.number(_FP_ARCH):
        return "none"
    if code.number(_FP_ARCH) < _FIRST_FPV5:
        return "fpv4-sp-d16"
    return "fpv5-sp-d16" if code.number(_FP_USE) == _SINGLE_ONLY else "fpv5-d16"


def _abi_of(code: Attributes) -> str:
    return "hard" if code.number(_FP_ARGS) == _IN_FP_REGISTERS else "soft"


class CortexM:
    elf_machine = "EM_ARM"
    toolchains: Mapping[str, str] = {"clang": "clang", "gcc": "gcc"}
    gcc_package = "gcc-arm-none-eabi"
    library_package = "libstdc++-arm-none-eabi-newlib"

    def instruction_bytes(self, start: bytes) -> int:
        # Armv7-M ARM, A5.1.
        return 4 if start[1] >= 0xE8 else 2

    def misfit(self, code: Attributes, board: Board, *, is_whole: bool) -> str | None:
        if not code.number(_ARCH):
            return None
        core, *options = board.cpu.split("+")
        arch, runs = _ARCHES.get(code.number(_ARCH)), _RUNS.get(core)
        if arch is None or code.number(_PROFILE) not in (0, ord("M")):
            # Assembly or data that names no core is taken for Armv4T.
            return "it is not built for a Cortex-M" if code.number(_FP_MODEL) else None
        if runs and arch not in runs:
            return f"it is built for Arm{arch}, and the CPU is Arm{runs[-1]}"
        needs = {"nodsp": arch == "v7E-M" or code.number(_DSP), "nomve": code.number(_MVE)}
        if lacking := [option for option in options if needs.get(option)]:
            return f"it needs the {lacking[0][2:].upper()} extension, which {board.cpu} lacks"
        # The linker, too, goes only by code that says how it treats floats.
        has_abi = code.number(_FP_MODEL) and code.number(_FP_ARGS) != _EITHER_WAY
        own_abi, own_fpu = "hard" if board.fpu else "soft", board.fpu or "none"
        if has_abi and not is_whole and _abi_of(code) != own_abi:
            return f"its float ABI is {_abi_of(code)}, and the board's is {own_abi}"
        if own_fpu in _FPUS and _FPUS.index(_fpu_of(code)) > _FPUS.index(own_fpu):
            return f"it needs a larger FPU ({_fpu_of(code)}) than the board's ({own_fpu})"
        return None

    def describe(self, code: Attributes) -> str:
        if (arch := _ARCHES.get(code.number(_ARCH))) is None:
            return ""
        floats = f"{_fpu_of(code)} and the {_abi_of(code)} float ABI"
        return f"Arm{arch} with {floats if code.number(_FP_ARCH) else 'no FPU'}"

    def toolchain(self, board: Board, runtime: Runtime) -> Toolchain:
        known = "auto", *_LLVM_FPUS
        if board.fpu is not None and board.fpu not in known:
            raise InputError(
                f"{board.name}: unknown fpu {board.fpu}. {suggestion(board.fpu, known)}"
            )
        if runtime.toolchain == "clang":
            # Zig's cores have no FPU unless one is named.
            unit = _SINGLE_FPUS.get(board.core, "fpv5-d16") if board.fpu == "auto" else board.fpu
            abi, fpu = ("eabihf", _LLVM_FPUS[unit]) if unit else ("eabi", "+soft_float")
            core, *options = board.cpu.replace("-", "_").split("+")
            features = "".join(_LLVM_OPTIONS.get(option, f"+{option}") for option in options)
            return _clang(f"thumb-freestanding-{abi}", core + features + fpu, runtime)
        floats = ("-mfloat-abi=hard", f"-mfpu={board.fpu}") if board.fpu else ("-mfloat-abi=soft",)
        found = gcc(runtime.compiler, ["arm-none-eabi-gcc"], self.gcc_package)
        # For the smallest cores GCC expects inline assembly in the older syntax.
        syntax = ["-masm-syntax-unified"] * board.cpu.startswith(("cortex-m0", "cortex-m23"))
        cpu = board.cpu
        if "m85" in cpu and not _knows(found, board.core):
            # GCC 12.2 does not know the M85, which has the M55's instructions.
            cpu = cpu.replace("m85", "m55")
        found = replace(found, cpu_flags=("-mthumb", f"-mcpu={cpu}", *floats, *syntax))
        if not runtime.is_hosted:
            return found
        found = _with_libraries(found)
        if runtime.has_functions:
            # The full newlib grows its heap by whole pages, which would hide what is used.
            flags = (*found.link_flags, "--specs=nano.specs")
            return replace(found, link_flags=flags, libraries=("-lm",))
        return found


def _clang(triple: str, cpu: str, runtime: Runtime) -> Toolchain:
    found = clang(triple, cpu)
    if not runtime.shares_support_library:
        return found
    if triple.endswith("hf"):
        cpu = _OLDEST_WITH_AN_FPU
        found = replace(found, link_flags=(f"-mcpu={cpu}",))
    # Other flags may make Zig compile its library in another way.
    return replace(found, integers_for=(triple, cpu)) if runtime.flags == ("-O2",) else found


def _knows(found: Toolchain, cpu: str) -> bool:
    """Say whether GCC takes the core's name. If not, it quotes the name in its complaint."""
    return cpu not in output_of(found.compiler[0], f"-mcpu={cpu}", "-print-multi-directory")


def _with_libraries(found: Toolchain) -> Toolchain:
    """Add C++ and the C library."""
    if not Path(output_of(found.compiler[0], "-print-file-name=libstdc++.a")).is_absolute():
        raise SetUpError(
            "arm-none-eabi-gcc has no C++ library. Install it: "
            f"apt install {CortexM.library_package}"
        )
    flags = ("-nostartfiles", "--specs=nosys.specs")
    return replace(found, cxx=cxx_of(found), link_flags=flags, libraries=())
