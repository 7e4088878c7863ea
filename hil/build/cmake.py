"""Builds a bare-metal image with CMake and Ninja."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import cmake
import ninja

from hil import process
from hil.build.reads import rooted_flags
from hil.build.toolchain import Toolchain
from hil.errors import FarmError, SubjectError
from hil.paths import cache_folder
from hil.project import Target

TIMEOUT = 900

_FARM_FAULT = re.compile(
    r"No space left|NoSpaceLeft|Cannot allocate memory|Killed|Permission denied"
)
_DIAGNOSTIC = re.compile(r"error|undefined|multiple definition|cannot find", re.IGNORECASE)


class DamagedCacheError(FarmError):
    """A build failed on a file of the cache, which has now been removed."""


def build_with_cmake(
    folder: Path, target: Target, toolchain: Toolchain, more: Mapping[str, str] = {}
) -> tuple[Path, str]:
    """Build the sources laid out in `folder`; returns the ELF file and the compiler's output."""
    flags = [
        *toolchain.cpu_flags,
        *([] if toolchain.cxx else ["-ffreestanding"]),
        f"-ffile-prefix-map={folder}/=",
        *rooted_flags(target.runtime.flags, target.root)[0],
    ]
    variables = {
        "CMAKE_MAKE_PROGRAM": Path(ninja.BIN_DIR, "ninja"),
        "CMAKE_SYSTEM_NAME": "Generic",
        "CMAKE_BUILD_TYPE": "",
        "CMAKE_EXE_LINKER_FLAGS": shlex.join(toolchain.link_flags),
        "CMAKE_C_STANDARD_LIBRARIES": shlex.join(toolchain.libraries),
        "HIL_ARCH": target.board.arch,
        "HIL_ENGINE": target.runtime.engine,
        "HIL_BOARD": folder / "board",
        "HIL_GENERATED": folder / "generated",
        **more,
    }
    for language, compiler in (("C", ";".join(toolchain.compiler)), ("CXX", toolchain.cxx)):
        if compiler:
            variables |= {
                f"CMAKE_{language}_COMPILER": compiler,
                # Probing the compiler would cost more than the build, and tell nothing of use.
                f"CMAKE_{language}_COMPILER_ID_RUN": "1",
                f"CMAKE_{language}_COMPILER_FORCED": "1",
                f"CMAKE_{language}_FLAGS": shlex.join(flags),
                f"CMAKE_DEPFILE_FLAGS_{language}": "-MD -MT <DEP_TARGET> -MF <DEP_FILE>",
                f"CMAKE_{language}_DEPFILE_FORMAT": "gcc",
            }
    program, output = Path(cmake.CMAKE_BIN_DIR, "cmake"), folder / "build"
    configure = ["-G", "Ninja", "-S", str(folder / "firmware"), "-B", str(output)]
    configure += [f"-D{name}={value}" for name, value in variables.items()]
    log = ""
    with tempfile.TemporaryDirectory(prefix="hil-zig-") as scratch:
        caches = {
            "ZIG_GLOBAL_CACHE_DIR": str(cache_folder() / "zig"),
            "ZIG_LOCAL_CACHE_DIR": scratch,
        }
        for arguments in (configure, ["--build", str(output)]):
            result = process.run([program, *arguments], timeout=TIMEOUT, cwd=folder, env=caches)
            log += result.stdout.replace(f"{folder}/", "")
            if result.returncode:
                if caches["ZIG_GLOBAL_CACHE_DIR"] in result.stdout:
                    # The linker has met a damaged library there, which Zig would never renew.
                    shutil.rmtree(caches["ZIG_GLOBAL_CACHE_DIR"], ignore_errors=True)
                    raise DamagedCacheError(
                        f"the compiler's cache was damaged:{process.last_lines(log)}"
                    )
                raise build_failure(log)
    return output / "firmware.elf", log


def build_failure(log: str) -> FarmError | SubjectError:
    """The error for a failed build, with the compiler's first complaints."""
    if _FARM_FAULT.search(log):
        return FarmError(f"the build broke down:{process.last_lines(log)}")
    # CMake gives the reason on the lines below its first.
    log = re.sub(
        r"(?m)^CMake Error.*:\n(?:  .*\n|\n){1,6}", lambda m: " ".join(m[0].split()) + "\n", log
    )
    complaints = [
        line for line in log.splitlines() if _DIAGNOSTIC.search(line) and " -o " not in line
    ]
    if any("undefined reference to `tflite::" in line for line in complaints):
        return SubjectError(
            "the TFLM library lacks what its headers declare. Build it from that very source tree:"
            + process.last_lines(complaints[0].rpartition(": ")[2])
        )
    details = process.last_lines("\n".join(complaints[:5]) or log)
    return SubjectError(f"the firmware does not build:{details}")
