"""Reads an ONNX file, if the extra `onnx` is installed."""

from pathlib import Path

from hil.errors import InputError
from hil.models.model import Model
from hil.models.onnx.workers import WorkerError, converted, version_of


def read_onnx(path: Path) -> Model:
    """Return a model whose content is the file's own graph, with the layers of its static one."""
    version_of("onnx")
    from hil.models.onnx import graph, packing

    content = packing.self_contained(path)
    return graph.describe(path, content, static_graph(path, content))


def static_graph(path: Path, content: bytes) -> bytes:
    """Return the model with every shape known, and only the nodes that run at each inference."""
    try:
        return converted("hil.models.onnx.folding_worker", "onnxruntime", content)
    except WorkerError as error:
        raise InputError(f"{path}: {error}.") from None
