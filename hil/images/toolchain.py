"""Compilers: finding each, aiming it at a board's CPU, and compiling hil's own C for this computer.

Espressif's installer makes idf.py a function of the shell, and leaves it off PATH.
"""

import functools
import importlib.metadata
import importlib.util
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from hil.errors import InputError, SetUpError
from hil.images.origins import REVISION
from hil.system import process
from hil.system.cache import COMPILERS, use
from hil.system.files import write_atomically
from hil.targets.target import Runtime
from hil.text import digest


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
    revision: str = ""
    """What a GCC says of who built it."""
    misses_library_constructors: bool = False
    """Whether a library's constructors run before the harness can start to measure."""
    integers_for: tuple[str, str] | None = None
    """Zig's target and CPU, if an image is first linked with only the integer support routines."""

    def provenance(self, runtime: Runtime) -> dict[str, str]:
        """Return what a baseline records of it."""
        facts = {"compiler": self.name}
        if runtime.is_hosted and self.revision:
            facts[REVISION] = self.revision
        return facts


def zig() -> Path:
    """Return the program that holds the pinned Clang."""
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise SetUpError("the ziglang package, which holds Clang, is missing. Install hil again.")
    return Path(spec.origin).with_name("zig")


def clang(triple: str, cpu: str) -> Toolchain:
    """Return the pinned Clang, aimed at a target and a CPU by Zig's names for them."""
    program = zig()
    return Toolchain(
        name=f"clang (ziglang {importlib.metadata.version('ziglang')})",
        compiler=(str(program), "cc"),
        cpu_flags=(
            f"--target={triple}",
            f"-mcpu={cpu}",
            # Zig's driver turns these on where Clang's would not.
            "-fomit-frame-pointer",
            "-fno-sanitize=undefined",
        ),
        pinned=(program.parent, program.parent.resolve()),
    )


def gcc(chosen: str | None, usual: Sequence[str], package: str) -> Toolchain:
    """Find the GCC that the runtime names, or else a usual one. It has no CPU flags yet."""
    if path := next(filter(None, map(shutil.which, [chosen] if chosen else usual)), None):
        name = f"{Path(path).name} {output_of(path, '-dumpfullversion')}"
        maker = re.search(r"\((.*)\)", output_of(path, "--version").partition("\n")[0])
        return Toolchain(
            name=name,
            compiler=(path,),
            cpu_flags=(),
            link_flags=("-nostdlib",),
            libraries=("-lgcc",),
            revision=maker[1] if maker else "",
        )
    if chosen:
        raise InputError(f"hil.toml: there is no compiler {chosen}.")
    raise SetUpError(f"{usual[0]} is not on PATH. Install it: apt install {package}")


def cxx_of(found: Toolchain) -> str:
    return re.sub(r"gcc([-.\d]*)$", r"g++\1", found.compiler[0])


def with_picolibc(found: Toolchain, package: str) -> Toolchain:
    """Add picolibc to a GCC. C++ then has its language, but not its library."""
    compiler = found.compiler[0]
    machine = output_of(compiler, "-dumpmachine")
    # Debian puts the file where one of its compilers looks, and another does not.
    places = output_of(compiler, "-print-file-name=picolibc.specs"), f"/usr/lib/{machine}"
    specs = Path(places[0]) if Path(places[0]).is_absolute() else Path(places[1], places[0])
    if not specs.is_file():
        raise SetUpError(
            f"{Path(compiler).name} has no C library. Install it: apt install {package}"
        )
    return replace(
        found,
        cxx=cxx_of(found),
        cpu_flags=(*found.cpu_flags, f"--specs={specs}"),
        libraries=("-Wl,--start-group", "-lm", "-lc", *found.libraries, "-Wl,--end-group"),
    )


@functools.cache
def output_of(*command: str) -> str:
    return process.run(command, timeout=60).stdout.strip()


TIMEOUT = 600


def compiled(title: str, kind: str, files: Sequence[Path], flags: Sequence[str]) -> Path:
    """Return the program or library that is made of these sources and headers.

    `title` names it in an error, and `kind` is its folder in the cache.
    """
    content = (path.read_bytes() for path in files)
    kept = use(kind, digest(*content, *map(str.encode, flags)))
    if not kept.is_file():
        # Workers that need it at the same time wait for the first.
        with FileLock(kept.with_suffix(".lock")):
            if not kept.is_file():
                _compile(title, files, flags, kept)
    return kept


def _compile(title: str, files: Sequence[Path], flags: Sequence[str], kept: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="hil-") as name:
        sources = [path for path in files if path.suffix == ".c"]
        options = ["-O2", "-fno-sanitize=undefined", *flags, "-o", "result"]
        caches = {"ZIG_GLOBAL_CACHE_DIR": str(use(COMPILERS)), "ZIG_LOCAL_CACHE_DIR": name}
        command: process.Command = [zig(), "cc", *options, *sources]
        result = process.run(command, timeout=TIMEOUT, cwd=Path(name), env=caches)
        if result.returncode:
            raise SetUpError(f"{title} does not compile:{process.last_lines(result.stdout)}")
        write_atomically(kept, Path(name, "result").read_bytes(), mode=0o755)


IDF_PY = "idf.py"


def find_idf_py() -> tuple[str, ...] | None:
    """Return the command that starts it, by the variables that every set-up exports."""
    root = os.environ.get("IDF_PATH")
    script = str(Path(root, "tools", IDF_PY)) if root else shutil.which(IDF_PY)
    if not (script and Path(script).is_file()):
        return None
    # Its first line would find hil's Python, if that environment was activated last.
    environment = os.environ.get("IDF_PYTHON_ENV_PATH")
    return (str(Path(environment, "bin", "python")), script) if environment else (script,)


def with_idf_py(command: Sequence[str]) -> Sequence[str]:
    """Return a command of the user's so that it can run without their shell, if it is idf.py."""
    found = find_idf_py() if command[0] == IDF_PY else None
    return [*found, *command[1:]] if found else command
