"""Asks emx-onnx-cgen for a model's C, once for each model."""

import functools
import json
from collections.abc import Mapping
from typing import NamedTuple

from hil.errors import SubjectError
from hil.models.model import Model
from hil.models.onnx.reader import static_graph
from hil.models.onnx.workers import WorkerError, converted

GENERATOR = "emx-onnx-cgen"


class Generated(NamedTuple):
    source: str
    refusals: Mapping[int, str]
    """The layers for which there is no source, each with the form that is lacking or with ""."""


@functools.lru_cache(maxsize=4)
def generated(model: Model) -> Generated:
    graph = static_graph(model.path, model.content)
    try:
        answer = json.loads(converted("hil.engines.onnx.generator_worker", GENERATOR, graph))
    except WorkerError as error:
        raise SubjectError(
            f"{model.path.name}: {GENERATOR} cannot make C of it: {error}."
        ) from None
    refusals = {int(index): form for index, form in answer.get("refusals", {}).items()}
    return Generated(answer.get("source", ""), refusals)
