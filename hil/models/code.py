"""C or C++ code that runs a model, whether the user wrote it or a generator did."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

FORMAT = "c"
"""The format of a model that is the user's own code."""


@dataclass(frozen=True)
class Code:
    function: str
    """It takes a pointer to each input, and then one to each output."""
    init: str = ""
    reset: str = ""
    sources: tuple[Path, ...] = ()
    generated: Mapping[str, bytes] = field(default_factory=dict)
    """More sources and headers, by their file names."""
    libraries: tuple[Path, ...] = ()
    include: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    stack: int = 0
    """The bytes of stack that it needs, if the board's may be too few."""
    provenance: Mapping[str, str] = field(default_factory=dict)
    """What generated it, in the words of "what changed"."""
