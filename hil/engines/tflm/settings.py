"""The keys of a runtime in hil.toml that are TFLM's."""

from pathlib import Path
from typing import Literal

from hil.schema import Schema


class TflmSettings(Schema):
    tflm_lib: Path | None = None
    tflm_root: Path | None = None
    include: tuple[Path, ...] = ()
    operators: Literal["model", "all"] = "model"
    esp_nn: bool = True
    component_version: str = "^1.3.3"
    component_root: Path | None = None
    esp_nn_root: Path | None = None
