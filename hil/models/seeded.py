"""Seeded inputs, the same as firmware/harness/inputs.c makes on the device."""

import numpy as np

from hil.models.model import Array, Model

LATENCY_SEED = 0


def _mix(x: Array) -> Array:
    x = (x ^ x >> np.uint32(16)) * np.uint32(0x85EBCA6B)
    x = (x ^ x >> np.uint32(13)) * np.uint32(0xC2B2AE35)
    return np.asarray(x ^ x >> np.uint32(16))


def seeded_input(model: Model, seed: int) -> bytes:
    counter = _mix(np.array([seed], np.uint32))
    parts = []
    for tensor in model.inputs:
        words = _mix(counter + np.arange(-(-tensor.nbytes // 4), dtype=np.uint32))
        counter = counter + np.uint32(len(words))
        if tensor.type == "float32":
            words = words & np.uint32(0x81FFFFFF) | np.uint32(0x3E000000)
        elif tensor.type == "float64":
            words[1::2] = words[1::2] & np.uint32(0x803FFFFF) | np.uint32(0x3FC00000)
        elif tensor.type == "bool":
            words &= np.uint32(0x01010101)
        parts.append(words.astype("<u4").tobytes()[: tensor.nbytes])
    return b"".join(parts)
