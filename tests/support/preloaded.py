"""What the fork server does once, so that no fork has to."""

import contextlib
import gc
import importlib

import pydantic
from _pytest.config import default_plugins

from hil.schema import Schema
from hil.system import process
from support import warm_programs

for name in ("pytest", "cmake", "hil.cli", "hil.plugin.session"):
    importlib.import_module(name)
for name in default_plugins:
    importlib.import_module(f"_pytest.{name}")


def _build(schema):
    with contextlib.suppress(pydantic.PydanticUndefinedAnnotation):
        schema.model_rebuild()
    for subclass in schema.__subclasses__():
        _build(subclass)


_build(Schema)
process.spawn = warm_programs.spawn
gc.freeze()
