"""Runtimes, and targets: a board together with a runtime."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from hil.schema import Schema
from hil.system.paths import SHIPPED
from hil.targets.board import Board

S = TypeVar("S", bound=Schema)


@dataclass(frozen=True)
class Runtime:
    """A named engine with its toolchain and flags. Each has baselines of its own."""

    name: str
    engine: str
    toolchain: str
    is_hosted: bool = False
    """Whether its engine needs C++ and the C library."""
    flags: tuple[str, ...] = ("-O2",)
    firmware: Path = SHIPPED / "firmware"
    compiler: str | None = None
    """The GCC to use, by its name on PATH or its path."""
    build: tuple[str, ...] = ()
    """The user's command, which is run once in each run before the first image is built."""
    options: Mapping[str, object] = field(default_factory=dict, hash=False)
    """The keys of hil.toml that belong to an engine or a builder."""
    makes_images: bool = True
    """Whether what its engine makes can be run."""
    has_functions: bool = False
    """Whether the image has C functions as models, whose heap is measured."""
    shares_support_library: bool = False
    """Whether the compiler's support routines may be fewer, or an older core's, to save a build."""

    @property
    def hosted_toolchain(self) -> str:
        """Return its toolchain, or GCC in place of the pinned Clang, which has no C library."""
        return "gcc" if self.toolchain == "clang" else self.toolchain

    def settings(self, kind: type[S]) -> S:
        """Return the options of one engine or builder, with its defaults for those not given."""
        own: dict[str, Any] = {k: v for k, v in self.options.items() if k in kind.model_fields}
        return kind.model_construct(**own)


OWN = Runtime("own", "own", "gcc")
"""Stands for the runtime of a firmware that hil does not build."""


@dataclass(frozen=True)
class Target:
    board: Board
    runtime: Runtime
    virtual: bool = False
    root: Path = Path()
    """The project's folder, from which the runtime's relative paths start."""
    run: str = field(default="", compare=False)
    """The project's token of this run."""
    stand_ins: Mapping[str, Runtime] = field(default_factory=dict, compare=False, repr=False)
    """The runtimes that take its runtime's place for models of other formats, by the format."""
    over_harness: Mapping[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    """The files of another front end, which are laid over the harness's folder in a build."""
    real_board: Board | None = None
    """The board as it is, if its twin, and so `board`, has another core."""

    def for_format(self, format: str) -> "Target":
        return replace(self, runtime=self.stand_ins.get(format, self.runtime))

    @property
    def is_emulated(self) -> bool:
        """Say whether it is a twin, or a board that exists only in an emulator."""
        return self.virtual or bool(self.board.tables and not self.board.flasher)

    @property
    def label(self) -> str:
        return f"{self.board.name}-virtual" if self.virtual else self.board.name
