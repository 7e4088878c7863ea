"""The declarations that the symbols of C++ stand for."""

import ctypes
import functools


@functools.cache
def _cxx_library() -> ctypes.CDLL | None:
    """Load the host's C++ library, which numpy needs too. Every target mangles by the same ABI."""
    try:
        return ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return None


def demangled(symbol: str) -> str | None:
    """Return a symbol's declaration, or None if it is not a mangled name."""
    if not (symbol.startswith("_Z") and (library := _cxx_library())):
        return None
    demangle = library["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    if not (text := demangle(symbol.encode(), None, None, None)):
        return None
    name = ctypes.string_at(text).decode(errors="replace")
    library["free"](ctypes.c_void_p(text))
    return name
