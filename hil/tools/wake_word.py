"""Recognises microWakeWord's models, and reads their manifests."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import pydantic

from hil.config.benchmark import Benchmark
from hil.config.data import Data, Scoring
from hil.data.recordings import word_of
from hil.errors import InputError
from hil.models.model import Model
from hil.schema import Schema
from hil.system.files import read_text

_FRAME_MS, _FEATURES = 10, 40


class _Lenient(Schema):
    model_config = pydantic.ConfigDict(extra="ignore")


class _Micro(_Lenient):
    probability_cutoff: Annotated[float, pydantic.Field(ge=0, le=1)]
    sliding_window_size: pydantic.PositiveInt = pydantic.Field(
        validation_alias=pydantic.AliasChoices("sliding_window_size", "sliding_window_average_size")
    )
    feature_step_size: int = 20
    """Manifests of version 1 do not have it, and their models take frames of 20 ms."""


class _Manifest(_Lenient):
    wake_word: Annotated[str, pydantic.Field(min_length=1)]
    model: str
    micro: _Micro


class WakeWord(NamedTuple):
    model: Path
    word: str
    threshold: float = 0.97
    window: int = 5
    """How many outputs are averaged."""


def read_manifest(path: Path) -> WakeWord:
    try:
        manifest = _Manifest.parse(json.loads(read_text(path)), path)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not microWakeWord's JSON manifest: {error}.") from None
    if (step := manifest.micro.feature_step_size) != _FRAME_MS:
        raise InputError(
            f"{path}: its model takes a frame every {step} ms, and hil's front end makes one every "
            f"{_FRAME_MS}. Use a model of version 2."
        )
    # A manifest may name its model by a URL, and hil downloads nothing here.
    named = path.parent / manifest.model
    places = named, path.with_name(named.name), path.with_suffix(".tflite")
    if not (model := next(filter(Path.is_file, places), None)):
        raise InputError(f"{path}: its model {manifest.model} is not there. Put it beside it.")
    micro = manifest.micro
    word = word_of(manifest.wake_word)
    return WakeWord(model, word, micro.probability_cutoff, micro.sliding_window_size)


def guess_wake_word(model: Model, data: Data | None, folder: Path | None) -> WakeWord | None:
    """Take a streaming model of 40 features and one output for one of microWakeWord's."""
    is_streaming = any(layer.op == "VAR_HANDLE" for layer in model.layers)
    has_its_shapes = model.inputs[0].shape[-1:] == (_FEATURES,) and model.outputs[0].size == 1
    if not (is_streaming and has_its_shapes):
        return None
    if (beside := model.path.with_suffix(".json")).is_file():
        return read_manifest(beside)._replace(model=model.path)
    if data is None or folder is None or data.classes:
        return WakeWord(model.path, data.classes[0] if data else word_of(model.path.stem))
    words = sorted(word_of(child.name) for child in folder.glob("*/"))
    named = [word for word in words if f"_{word}_" in f"_{word_of(model.path.stem)}_"]
    if not named:
        raise InputError(
            f"{model.path}: it listens for a wake word. Say which with --classes, or give its "
            "JSON manifest in its place."
        )
    return WakeWord(model.path, max(named, key=len))


def as_stream(benchmark: Benchmark, model: Model, wake_word: WakeWord) -> Benchmark:
    """Give a benchmark the front end, the scoring and the class of a wake word."""
    definition, frames = benchmark.definition, model.input_size // _FEATURES
    average = wake_word.window * frames * _FRAME_MS / 1000
    data = definition.data
    changes = {
        "data": data and data.changed(classes=data.classes or (wake_word.word,)),
        "preprocess": definition.preprocess.changed(micro_frontend=True),
        "score": Scoring(kind="stream", threshold=wake_word.threshold, average=average),
    }
    return replace(benchmark, definition=definition.changed(**changes))
