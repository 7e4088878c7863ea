"""The plan of the arena that a .tflite file may bring, and that TFLM takes in place of its own."""

import functools
import struct
from collections.abc import Mapping

import numpy as np
import tflite

from hil.errors import InputError
from hil.models.model import Model, Tensor

_NAME = b"OfflineMemoryAllocation"


@functools.lru_cache(maxsize=1)
def offline_plan(model: Model) -> Mapping[Tensor, int] | None:
    """Return the offset of each tensor that the plan places, or None if the file has no plan."""
    try:
        root = tflite.Model.GetRootAs(model.content, 0)
        entries = (root.Metadata(at) for at in range(root.MetadataLength()))
        plans = [root.Buffers(entry.Buffer()) for entry in entries if entry.Name() == _NAME]
        if not plans:
            return None
        words = np.frombuffer(plans[-1].DataAsNumpy().tobytes(), "<i4").tolist()
        _version, _subgraph, count, *offsets = words
        pairs = zip(model.every_tensor, offsets[:count], strict=True)
        return {tensor: offset for tensor, offset in pairs if offset >= 0}
    except (IndexError, ValueError, TypeError, AttributeError, struct.error):
        raise InputError(
            f"{model.path}: hil cannot read its plan of the arena. Compile the model again."
        ) from None
