"""What the network in src/network.c should give."""

import numpy as np
import numpy.typing as npt


def predict(readings: npt.NDArray[np.int8]) -> npt.NDArray[np.int16]:
    slope = int(readings @ np.arange(-7, 8, 2))
    return np.array([400 - abs(slope), max(slope, 0), max(-slope, 0)], np.int16)
