"""What the two C stages must give."""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

UNKNOWN = 11


def mfcc(sound: NDArray[np.int16]) -> NDArray[np.float64]:
    """Return real numbers, which hil quantises as the stage's output is declared."""
    spectrum = np.abs(np.fft.rfft(sound / 32768 * np.hanning(481)[:-1], 512))
    bins = np.log1p(np.fft.rfftfreq(512, 1 / 16_000) / 700)[:, None]
    edges = np.linspace(np.log1p(20 / 700), np.log1p(4000 / 700), 42)
    triangles = np.maximum(0, 1 - np.abs(bins - edges[1:-1]) / (edges[1] - edges[0]))
    return np.asarray(dct(np.log(spectrum @ triangles + 1e-6))[:10] / np.sqrt(80))


def decision(scores: NDArray[np.int8]) -> int:
    return int(scores.argmax()) if scores.max() >= 0 else UNKNOWN
