"""What a runtime's engine adds to an image."""

from dataclasses import dataclass, field
from pathlib import Path

from hil.build.lowering import lower
from hil.build.sources import Sources
from hil.text import digest
from hil.workload.model import Model


@dataclass(frozen=True)
class Engine:
    sources: Sources
    provenance: dict[str, str]
    least_arena: int
    is_arena_exact: bool = False
    cmake_variables: dict[str, str] = field(default_factory=dict)
    least_stack: int = 0
    trees: dict[str, Path] = field(default_factory=dict)
    """The user's checkouts of its source, by name."""
    headers: tuple[Path, ...] = ()
    """The folders of its headers, some of which may be in repositories of their own."""
    recipe_files: tuple[Path, ...] = ()
    """Files of the user's that steer the build, and that no compiler reads."""


def builtin_engine(model: Model) -> Engine:
    plan = lower(model)
    source = plan.source.encode()
    return Engine({"generated/model.c": source}, {"plan": digest(source)}, plan.arena_bytes, True)
