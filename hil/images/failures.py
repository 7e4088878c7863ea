"""Turns the output of a failed build into an error that says whose fault it is."""

import re

from hil.errors import FarmError, SubjectError
from hil.system import process

_FARM_FAULT = re.compile(
    r"No space left|NoSpaceLeft|Cannot allocate memory|Killed|Permission denied"
)
_CHATTER = re.compile(r"(?m)^(?:\[\d+/\d+\] |\[ *\d+%\] | *\d+ \| ).*\n?")
"""The progress of Ninja and Make, and the lines of source that a compiler quotes."""
_DIAGNOSTIC = re.compile(
    r"(?<![\w/.'`-])(?i:error|undefined|multiple definition|cannot find|relocation)(?![\w/-]|\.\w)"
    r"|^[\w.]+Error: "
)
"""These words, unless they are part of a file's name or a symbol's, and Python's exceptions."""
_LACKS_A_DEFAULT = re.compile(
    r"undefined (reference to|symbol:?) .?hil_(port_(read|write|timer|stack)|add_tensor|serve_)"
)
_NO_DEFAULTS = (
    "A Cortex-M gets these from the harness: link with hil_defaults, or compile its defaults/*.c. "
    "For another chip, implement hil/port.h. Under ESP-IDF or Zephyr, implement hil/runtime.h."
)


class DamagedCacheError(FarmError):
    """A build failed on a file of the cache, which has now been removed."""


def build_failure(log: str) -> FarmError | SubjectError:
    """Return the error for a failed build, with the compiler's first complaints."""
    log = _CHATTER.sub("", log)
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
    advice = f"\n  {_NO_DEFAULTS}" if _LACKS_A_DEFAULT.search(log) else ""
    return SubjectError(f"the firmware does not build:{details}{advice}")
