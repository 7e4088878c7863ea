"""TFLM as a member of the table."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hil.engines.engine import Interpreter, Provenance
from hil.engines.tflm import component, library
from hil.engines.tflm.footprint import Footprint, Kernels, footprint, kernels_for
from hil.engines.tflm.settings import TflmSettings
from hil.engines.tflm.sources import METHODS, model_sources, shared_sources
from hil.errors import InputError
from hil.images.builders.table import builder_of
from hil.images.image import Part, Sources
from hil.models.exporting import unusable_form
from hil.models.model import TFLITE, Layer, Model
from hil.targets.board import Board
from hil.targets.target import Runtime, Target


def _part(models: Sequence[Model], target: Target, sources: Callable[[bool], Sources]) -> Part:
    settings = target.runtime.settings(TflmSettings)
    layers = [layer for model in models for layer in model.layers]
    part = Part(
        sources=sources(settings.operators == "all"),
        provenance={"operators": settings.operators},
        least_arena=max(sum(t.nbytes for t in set(layer.activations)) for layer in layers),
        includes=settings.include,
    )
    if builder_of(target.runtime).sdk:
        return component.added_to(part, models, settings)
    return library.added_to(part, target)


class Tflm(Interpreter):
    format = TFLITE
    settings = TflmSettings
    runtimes = {"tflm": "gcc"}
    variables = ("HIL_TFLM_LIB", "HIL_TFLM_ROOT")

    def toolchain_for(self, board: Board, runtime: Runtime) -> str | None:
        if board.espressif_chip:
            return "idf"
        if runtime.toolchain == "clang":
            raise InputError(f"hil.toml: the runtime {runtime.name} links TFLM, which needs gcc.")
        return runtime.toolchain

    def refusal(self, model: Model, layer: Layer) -> str | None:
        return unusable_form(layer) if layer.op in METHODS else ""

    def is_tuned(self, model: Model, layer: Layer, target: Target, facts: Provenance) -> bool:
        if builder_of(target.runtime).sdk:
            return target.runtime.settings(TflmSettings).esp_nn
        return "CMSIS_NN" in facts.get("library defines", "").split()

    def footprints(self, model: Model, board: Board) -> list[Footprint]:
        """Work out what it would take of the board's memory, or nothing if it cannot run the model.

        There is one for each kind of kernels, and the last is for those that a product would have.
        """
        if not model.is_one_tflite or model.beside:
            return []
        if any(self.refusal(model, layer) is not None for layer in model.layers):
            return []
        if board.espressif_chip:
            # It runs from a flash chip beside it, which board.toml does not describe.
            needs = footprint(model, kernels_for(board))
            return [replace(needs, flash_bytes=0, flash_error=0)] if needs else []
        kinds = Kernels.REFERENCE, kernels_for(board)
        return [needs for kernels in kinds if (needs := footprint(model, kernels))]

    def part(self, model: Model, target: Target) -> Part:
        return _part([model], target, partial(model_sources, model))

    def shared_part(self, models: Sequence[Model], target: Target) -> Part:
        return _part(models, target, partial(shared_sources, models))

    def folders(self, runtime: Runtime) -> Iterable[Path]:
        own = runtime.settings(TflmSettings)
        tflm_root = own.tflm_root or os.environ.get("HIL_TFLM_ROOT")
        roots = tflm_root, own.component_root, own.esp_nn_root
        return [Path(root).expanduser() for root in roots if root]

    def checks(self, target: Target) -> Mapping[str, Callable[[], object]]:
        if target.board.is_host or builder_of(target.runtime).sdk:
            return {}
        return {f"TFLM for {target.board.name}": partial(library.check, target)}
