"""Builds a bare-metal image with CMake and Ninja."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import ninja

from hil.images.architectures.table import ARCHITECTURES
from hil.images.failures import DamagedCacheError, build_failure
from hil.images.image import Part, Sources
from hil.images.integer_routines import integer_routines
from hil.images.links import is_any_in, plain
from hil.images.ports import port_failure
from hil.images.reads import rooted_flags
from hil.images.segments import Segment, program_segments
from hil.images.suitability import check_flags
from hil.images.toolchain import Toolchain
from hil.schema import Schema
from hil.system import process
from hil.system.cache import COMPILERS, use
from hil.system.paths import SHIPPED
from hil.targets.board import Board
from hil.targets.target import Runtime, Target

TIMEOUT = 900
_INTEGERS = "../compiler_rt.o"
"""Where the integer routines are, from the folder in which the linker runs."""


class CMakeBuilder:
    settings: type[Schema] = Schema
    sdk: str | None = None

    def toolchain_for(self, board: Board, wanted: str) -> str | None:
        return ARCHITECTURES[board.arch].toolchains.get(wanted)

    def toolchain(self, target: Target) -> Toolchain:
        return ARCHITECTURES[target.board.arch].toolchain(target.board, target.runtime)

    def firmware_folders(self, board: Board) -> tuple[str, ...]:
        return "", f"arch/{board.arch}"

    def has_external_arena(self, runtime: Runtime) -> bool:
        return False

    def configuration(self, target: Target, part: Part) -> tuple[Sources, dict[str, str]]:
        return {}, {}

    def build(
        self, folder: Path, target: Target, toolchain: Toolchain, part: Part
    ) -> tuple[Path, str]:
        check_flags(target, toolchain)
        own = {"HIL_ENGINE": ";".join(part.folders(target.runtime.engine)), **part.cmake_variables}
        if target.runtime.firmware == SHIPPED / "firmware":
            own["HIL_UNUSED"] = ";".join(f"runtime/{name}" for name in part.unused)
        if toolchain.integers_for:
            routines = integer_routines(*toolchain.integers_for)
            shutil.copyfile(routines, folder / Path(_INTEGERS).name)
        return _build(folder, target.board, _variables(folder, target, toolchain, part) | own)

    def results(
        self, folder: Path, elf: Path, board: Board
    ) -> tuple[tuple[Segment, ...], dict[str, str]]:
        return program_segments(elf, board.espressif_chip), {}


def _variables(folder: Path, target: Target, toolchain: Toolchain, part: Part) -> dict[str, object]:
    flags = [
        *toolchain.cpu_flags,
        *([] if toolchain.cxx else ["-ffreestanding"]),
        f"-ffile-prefix-map={folder}/=",
        *rooted_flags(target.runtime.flags, target.root)[0],
    ]
    if not toolchain.pinned and is_any_in([*flags, *part.cmake_variables.values()]):
        # GCC would report a system header by its real path, where that is shorter than the link's.
        flags.append("-fno-canonical-system-headers")
    variables: dict[str, object] = {
        "CMAKE_MAKE_PROGRAM": Path(ninja.BIN_DIR, "ninja"),
        "CMAKE_SYSTEM_NAME": "Generic",
        "CMAKE_BUILD_TYPE": "",
        # Without -g here, Zig's driver strips an image that is linked with -Os or -Oz.
        "CMAKE_EXE_LINKER_FLAGS": shlex.join(["-g", *toolchain.link_flags]),
        "CMAKE_C_STANDARD_LIBRARIES": shlex.join(toolchain.libraries),
        "HIL_ARCH": target.board.arch,
        "HIL_BOARD": folder / "board",
        "HIL_GENERATED": folder / "generated",
    }
    program, *arguments = toolchain.compiler
    compilers = {
        "C": ";".join([str(plain(Path(program))), *arguments]),
        "CXX": toolchain.cxx and str(plain(Path(toolchain.cxx))),
    }
    for language, compiler in compilers.items():
        if compiler:
            variables |= {
                f"CMAKE_{language}_COMPILER": compiler,
                # Probing the compiler would cost more than the build, and tell nothing of use.
                f"CMAKE_{language}_COMPILER_ID_RUN": "1",
                f"CMAKE_{language}_COMPILER_FORCED": "1",
                f"CMAKE_{language}_FLAGS": shlex.join(flags),
                f"CMAKE_DEPFILE_FLAGS_{language}": "-MD -MT <DEP_TARGET> -MF <DEP_FILE>",
                f"CMAKE_{language}_DEPFILE_FORMAT": "gcc",
                f"CMAKE_{language}_LINK_EXECUTABLE": _link_command(language, toolchain),
            }
    return variables


def _link_command(language: str, toolchain: Toolchain) -> str:
    link = f"<CMAKE_{language}_COMPILER> <FLAGS> <LINK_FLAGS> <OBJECTS> -o <TARGET>"
    # Zig's driver refuses -Map, but passes --print-map on as GCC's does.
    rest = "<LINK_LIBRARIES> -Wl,--print-map > firmware.map"
    if not toolchain.integers_for:
        return f"{link} {rest}"
    # An image that needs any other routine does not link so, and then gets the whole library.
    return f"{link} -nostdlib {_INTEGERS} {rest} 2> /dev/null || {link} {rest}"


def _build(folder: Path, board: Board, variables: Mapping[str, object]) -> tuple[Path, str]:
    output = folder / "build"
    configure = ["-G", "Ninja", "-S", str(folder / "firmware"), "-B", str(output)]
    configure += [f"-D{name}={value}" for name, value in variables.items()]
    commands: list[process.Command] = [[Path(ninja.BIN_DIR, "ninja")]]
    note, settings = folder / "configured", os.fsencode(shlex.join(configure))
    if not (note.exists() and note.read_bytes() == settings):
        # Its import takes long, and a folder that is configured already can do without it.
        import cmake

        commands.insert(0, [Path(cmake.CMAKE_BIN_DIR, "cmake"), *configure])
    output.mkdir(exist_ok=True)
    log = ""
    with tempfile.TemporaryDirectory(prefix="hil-zig-") as scratch:
        caches = {"ZIG_GLOBAL_CACHE_DIR": str(use(COMPILERS)), "ZIG_LOCAL_CACHE_DIR": scratch}
        for command in commands:
            result = process.run(command, timeout=TIMEOUT, cwd=output, env=caches)
            log += result.stdout.replace(f"{folder}/", "")
            if result.returncode:
                if caches["ZIG_GLOBAL_CACHE_DIR"] in result.stdout:
                    # The linker has met a damaged library there, which Zig would never renew.
                    shutil.rmtree(caches["ZIG_GLOBAL_CACHE_DIR"], ignore_errors=True)
                    raise DamagedCacheError(
                        f"the compiler's cache was damaged:{process.last_lines(log)}"
                    )
                raise port_failure(board, log) or build_failure(log)
    note.write_bytes(settings)
    return output / "firmware.elf", log
