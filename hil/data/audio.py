"""Sound, and the features that keyword models take."""

import io
import math
import struct
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hil.config.data import Mfcc, Preprocess
from hil.errors import InputError
from hil.models.model import Array, Model, Tensor
from hil.system.files import read_bytes

MAX_SOUND_BYTES = 1 << 30

_FULL_SCALE = 1 << 15
_LOG_FLOOR = 1e-6


@dataclass(frozen=True)
class RunningFrontEnd:
    model: Model
    infer: Callable[[bytes, bool], bytes]
    """Runs one frame, and is told whether to keep the state that the last frame left."""


def read_sound(path: Path, rate: int) -> Array:
    """Read a WAV file as one channel from -1 to 1, at this rate."""
    from scipy.io import wavfile

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", wavfile.WavFileWarning)
            warnings.filterwarnings("error", "Reached EOF")
            own_rate, samples = wavfile.read(io.BytesIO(read_bytes(path, MAX_SOUND_BYTES)))
        if not (samples.size and own_rate):
            raise ValueError("it is empty")
    except (
        ValueError,
        EOFError,
        struct.error,
        UnboundLocalError,
        ArithmeticError,
        Warning,
    ) as error:
        raise InputError(f"cannot be read as a WAV file ({str(error).rstrip('.')}).") from None
    sound: Array = samples.reshape(len(samples), -1).mean(axis=1, dtype=np.float32)
    if samples.dtype.kind != "f":
        full_scale = 2.0 ** (8 * samples.dtype.itemsize - 1)
        sound = sound / full_scale - (samples.dtype.kind == "u")
    if own_rate != rate:
        from scipy.signal import resample_poly

        sound = resample_poly(sound, rate, own_rate)
    return sound


def _mel(hertz: Array | float) -> Array:
    return np.asarray(1127 * np.log1p(hertz / 700))


def mfcc(frames: Array, rate: int, settings: Mfcc, coefficients: int) -> Array:
    """Compute MFCCs as tf.signal does: periodic Hann window, magnitudes, HTK's mel, DCT-II."""
    from scipy.fft import dct

    length = 1 << (settings.window - 1).bit_length()
    spectrum = np.abs(np.fft.rfft(frames * np.hanning(settings.window + 1)[:-1], length))
    bins = _mel(np.fft.rfftfreq(length, 1 / rate))[:, None]
    edges = np.linspace(_mel(settings.low), _mel(settings.high), settings.bands + 2)
    triangles = np.maximum(0, 1 - np.abs(bins - edges[1:-1]) / (edges[1] - edges[0]))
    log_mel: Array = np.log(spectrum @ triangles + _LOG_FLOOR)
    if settings.log_mel:
        return log_mel
    return np.asarray(dct(log_mel)[:, :coefficients] / math.sqrt(2 * settings.bands))


class Listener:
    """Turns the start of a sound into a model's input. A sound that is too short is padded."""

    def __init__(self, tensor: Tensor, settings: Preprocess, front_end: RunningFrontEnd | None):
        self._tensor, self._settings, self._front_end = tensor, settings, front_end
        self._mfcc = settings.mfcc or (Mfcc() if len(tensor.extents) == 2 else None)
        self._window, self._stride, self._features = tensor.size, 1, tensor.size
        if front_end and settings.front_end:
            self._window, self._stride = front_end.model.input_size, settings.front_end.stride
            self._features = front_end.model.outputs[0].size
        elif own := self._mfcc:
            self._window, self._stride = own.window, own.stride
            usual = own.coefficients or (tensor.extents or (1,))[-1]
            self._features = own.bands if own.log_mel else min(usual, own.bands)
        if tensor.size % self._features:
            raise InputError(f"frames of {self._features} features do not fill {tensor}.")
        self.length = (tensor.size // self._features - 1) * self._stride + self._window
        """How many samples of sound one input covers."""

    def __call__(self, sound: Array) -> Array:
        if mode := self._settings.normalise:
            sound = sound / ((np.abs(sound) if mode == "peak" else sound).max() or 1)
        if len(sound) > 4 * self.length and self._window == self.length:
            raise InputError(
                f"{len(sound):,} samples of sound, but the model takes {self._tensor}. "
                "Give [preprocess] an `mfcc` or a `front_end`."
            )
        sound = np.pad(sound[: self.length], (0, max(self.length - len(sound), 0)))
        frames = sliding_window_view(sound, self._window)[:: self._stride]
        if self._front_end:
            return self._through(self._front_end, frames).ravel()
        if self._mfcc:
            return mfcc(frames, self._settings.rate, self._mfcc, self._features).ravel()
        return _pcm(sound) if self._tensor.type == "int16" and not self._tensor.scale else sound

    @staticmethod
    def _through(front_end: RunningFrontEnd, frames: Array) -> Array:
        source, result = front_end.model.inputs[0], front_end.model.outputs[0]
        frames = _pcm(frames) if source.type == "int16" else frames.astype(source.dtype)
        outputs = [front_end.infer(frame.tobytes(), at > 0) for at, frame in enumerate(frames)]
        return np.array([(result.real_values if result.scale else result.view)(o) for o in outputs])


def _pcm(sound: Array) -> Array:
    return np.round(sound * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16)
