"""What a runtime's engine adds to an image."""

from dataclasses import dataclass, field
from pathlib import Path

from hil.models.code import Code

Sources = dict[str, bytes]
"""The contents of files, by their path in the build folder."""


@dataclass(frozen=True)
class Part:
    sources: Sources
    provenance: dict[str, str]
    least_arena: int
    is_arena_exact: bool = False
    cmake_variables: dict[str, str] = field(default_factory=dict)
    kconfig: tuple[str, ...] = ()
    least_stack: int = 0
    trees: dict[str, Path] = field(default_factory=dict)
    """The user's checkouts of its source, by name."""
    headers: tuple[Path, ...] = ()
    """The folders of its headers, some of which may be in repositories of their own."""
    includes: tuple[Path, ...] = ()
    """Those of them that the user named, whose files "what changed" lists one by one."""
    recipe_files: tuple[Path, ...] = ()
    """Files of the user's that steer the build, and that no compiler reads."""
    guard_bytes: int = 0
    """How much of `least_arena` is there only to catch a write past a tensor."""
    functions: tuple[Code, ...] = ()
    """The function of each of its models, if it is an engine that compiles them."""
    runtime_folders: tuple[str, ...] = ()
    """The folders of firmware/runtime that it needs, if they are not just its engine's."""

    def folders(self, engine: str) -> tuple[str, ...]:
        return self.runtime_folders or (engine,)
