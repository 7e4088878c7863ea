"""The integer part of Zig's support library, which is all that most images take from it.

Zig compiles the whole library at the first link for each CPU, which takes seconds. This part is
made from the same files with the same options, so it is the same code, in a tenth of the time.
"""

import re
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

from hil.errors import SetUpError
from hil.images.toolchain import TIMEOUT, zig
from hil.system import process
from hil.system.cache import COMPILERS, use
from hil.system.files import read_text, write_atomically
from hil.text import digest

_FILES = "count0bits", "shift", "int", "mulXi3", "arm"
"""They are in the library's own order, which is that of the routines in an image."""
_OPTIONS = "-OReleaseFast", "-fno-builtin", "-ffunction-sections", "-fdata-sections"
_EXPORTS = re.compile(r"(?ms)^comptime \{.*?^\}")
"""The block of compiler_rt.zig that lists what the library holds."""


def integer_routines(triple: str, cpu: str) -> Path:
    """Return an object with the routines, as Zig makes them for an image that is built with -O2."""
    library = zig().with_name("lib")
    imports = "".join(f'_ = @import("compiler_rt/{name}.zig");' for name in _FILES)
    root = _EXPORTS.sub(f"comptime {{ {imports} }}", read_text(library / "compiler_rt.zig"), 1)
    options = [*_OPTIONS, "-fomit-frame-pointer", "-target", triple, f"-mcpu={cpu}"]
    key = digest(root.encode(), bytes(library), *map(str.encode, options))
    kept = use(COMPILERS) / "integers" / f"{key}.o"
    with FileLock(kept.with_suffix(".lock")):
        if not kept.is_file():
            write_atomically(kept, _compile(library, root, options))
    return kept


def _compile(library: Path, root: str, options: list[str]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="hil-") as name:
        # Each file imports the root by its relative path, so they must lie beside the new one.
        shutil.copytree(
            library / "compiler_rt", Path(name, "compiler_rt"), copy_function=shutil.copyfile
        )
        Path(name, "compiler_rt.zig").write_text(root, encoding="utf-8")
        caches = {"ZIG_GLOBAL_CACHE_DIR": str(use(COMPILERS)), "ZIG_LOCAL_CACHE_DIR": name}
        command: process.Command = [zig(), "build-obj", "compiler_rt.zig", *options]
        result = process.run(command, timeout=TIMEOUT, cwd=Path(name), env=caches)
        if result.returncode:
            raise SetUpError(
                f"Zig's support routines do not compile:{process.last_lines(result.stdout)}"
            )
        return Path(name, "compiler_rt.o").read_bytes()
