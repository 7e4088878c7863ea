"""Runtimes: named ways to run a model, each with baselines of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from hil.boards import Board
from hil.errors import InputError
from hil.paths import SHIPPED
from hil.schema import Command, Name, Schema
from hil.text import suggestion

ToolchainName = Literal["clang", "gcc", "idf"]
ArenaMemory = Literal["internal", "psram"]
_SdkconfigLine = Annotated[str, pydantic.StringConstraints(pattern=r"^CONFIG_\w+=.*$")]


@dataclass(frozen=True)
class Runtime:
    name: str
    engine: Literal["builtin", "tflm", "own"]
    toolchain: ToolchainName
    flags: tuple[str, ...] = ("-O2",)
    firmware: Path = SHIPPED / "firmware"
    compiler: str | None = None
    """Which GCC, by its name on PATH or its path."""
    arena: ArenaMemory = "internal"
    sdkconfig: tuple[str, ...] = ()
    tflm_lib: Path | None = None
    tflm_root: Path | None = None
    include: tuple[Path, ...] = ()
    operators: Literal["model", "all"] = "model"
    esp_nn: bool = True
    component_version: str = "^1.3.3"
    component_root: Path | None = None
    esp_nn_root: Path | None = None
    build: tuple[str, ...] = ()
    """The user's command, which is run once in each run before the first image is built."""


class RuntimeSettings(Schema):
    """A [runtimes.NAME] table of hil.toml. What it leaves out comes from the one it extends."""

    extends: Name | None = None
    toolchain: ToolchainName | None = None
    flags: tuple[str, ...] | None = None
    firmware: Path | None = None
    compiler: str | None = None
    arena: ArenaMemory | None = None
    sdkconfig: tuple[_SdkconfigLine, ...] | None = None
    tflm_lib: Path | None = None
    tflm_root: Path | None = None
    include: tuple[Path, ...] | None = None
    operators: Literal["model", "all"] | None = None
    esp_nn: bool | None = None
    component_version: str | None = None
    component_root: Path | None = None
    esp_nn_root: Path | None = None
    build: Command | None = None


_TFLM_KEYS = {
    "tflm_lib",
    "tflm_root",
    "include",
    "operators",
    "esp_nn",
    "component_version",
    "component_root",
    "esp_nn_root",
}

OWN = Runtime("own", "own", "gcc")
"""Stands for the runtime of a firmware that hil does not build."""

SHIPPED_RUNTIMES = {
    runtime.name: runtime
    for runtime in (
        Runtime("builtin", "builtin", "clang"),
        Runtime("builtin-gcc", "builtin", "gcc"),
        Runtime("builtin-idf", "builtin", "idf"),
        Runtime("tflm", "tflm", "gcc"),
    )
}


def _rooted(value: Any, root: Path) -> Any:
    if isinstance(value, tuple):
        return tuple(_rooted(item, root) for item in value)
    return (root / value.expanduser()).absolute() if isinstance(value, Path) else value


def resolve_runtime(name: str, settings: Mapping[str, RuntimeSettings], root: Path) -> Runtime:
    """Apply hil.toml's tables to the shipped runtimes. Paths are relative to `root`."""
    if name not in settings:
        if name not in SHIPPED_RUNTIMES:
            known = [*SHIPPED_RUNTIMES, *settings]
            raise InputError(f"no runtime is called {name}. {suggestion(name, known)}")
        return SHIPPED_RUNTIMES[name]
    own = settings[name]
    others = {key: value for key, value in settings.items() if key != name}
    usual = "tflm" if own.model_fields_set & _TFLM_KEYS else "builtin"
    base_name = own.extends or (name if name in SHIPPED_RUNTIMES else usual)
    changes = {k: _rooted(value, root) for k, value in own if k != "extends" and value is not None}
    if "/" in (own.compiler or ""):
        changes["compiler"] = str(root / Path(changes["compiler"]).expanduser())
    return replace(resolve_runtime(base_name, others, root), name=name, **changes)


def fit_to_board(runtime: Runtime, board: Board) -> Runtime:
    """The runtime with the toolchain that it needs on this board."""
    if board.arch == "xtensa" and runtime.engine == "tflm":
        runtime = replace(runtime, toolchain="idf")
    elif board.arch == "xtensa" and runtime.toolchain == "clang":
        runtime = replace(runtime, toolchain="gcc")
    with_idf = runtime.toolchain == "idf"
    if (board.is_host and runtime.engine != "tflm") or (with_idf and not board.esptool):
        raise InputError(
            f"{board.name} cannot use the runtime {runtime.name}. Try {board.runtime}."
        )
    if runtime.engine == "tflm" and runtime.toolchain == "clang":
        raise InputError(f"hil.toml: the runtime {runtime.name} links TFLM, which needs gcc.")
    if not with_idf and (runtime.sdkconfig or runtime.arena != "internal"):
        raise InputError(
            f"hil.toml: the runtime {runtime.name} needs ESP-IDF for `arena` and `sdkconfig`."
        )
    return runtime
