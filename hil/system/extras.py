"""hil's extras, which are the packages that only some users need."""

import importlib.metadata
import importlib.util
import shlex
import sys
from typing import TYPE_CHECKING

from hil.errors import SetUpError

if TYPE_CHECKING:
    from packaging.requirements import Requirement


def requirements_of(extra: str) -> list["Requirement"]:
    from packaging.requirements import Requirement

    return [
        x
        for x in map(Requirement, importlib.metadata.requires("tinyml-hil") or ())
        if x.marker and x.marker.evaluate({"extra": extra}) and not x.marker.evaluate({"extra": ""})
    ]


def install_command(extra: str) -> str:
    """Return a command that puts an extra's packages beside hil, wherever that came from."""
    own = importlib.metadata.distribution("tinyml-hil")
    packages = [f"{x.name}{x.specifier}" for x in requirements_of(extra)]
    # An environment that uv or pipx has made has no pip of its own.
    if importlib.util.find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *packages])
    if (own.read_text("INSTALLER") or "").strip() == "uv":
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])
    return shlex.join(["pip", "--python", sys.executable, "install", *packages])


def require(module: str, extra: str, need: str) -> None:
    """Raise SetUpError if a module of an extra is missing. `need` says what needs it."""
    if importlib.util.find_spec(module) is None:
        raise SetUpError(f"{need}. Install it: {install_command(extra)}")
